//! Joins what the code, the probes and the source text say into signatures and variables.

use std::collections::{HashMap, HashSet};

use kiln_source::declarations::{Declarations, DeclaredKernel, DeclaredVariable, ImageObject};

use super::cxx::{self, Function};
use crate::format::signature::{Param, ParamKind, Scalar, Signature, Type};
use crate::format::symbols::{KernelSymbol, Symbols, VariableSymbol};
use crate::format::{Arch, Contents, Format, Usage, Variable, cubin, log, names};

/// What a compile revealed about its kernels and variables, by symbol.
#[derive(Default)]
pub(super) struct Learnt<'a> {
    /// Kernels' names as the user spells them. One instance of a template can have several.
    pub names: HashMap<String, Vec<&'a str>>,
    pub params: HashMap<String, Vec<Param>>,
    /// Each variable, and the type of a pointer to it.
    pub variables: HashMap<String, (&'a DeclaredVariable, Param)>,
    pub usage: HashMap<&'a str, Usage>,
    /// The variables that the code is known never to write.
    pub read_only: HashSet<&'a str>,
}

/// The kernels whose name alone identifies them: no templates, and no overloads.
pub(super) fn unique_kernels(declarations: &Declarations) -> impl Iterator<Item = &str> {
    let counts = count(declarations.kernels.iter().map(|kernel| &*kernel.name));
    let plain = declarations
        .kernels
        .iter()
        .filter(|kernel| !kernel.is_template);
    plain
        .map(|kernel| &*kernel.name)
        .filter(move |name| counts[name] == 1)
}

fn count<'a>(names: impl Iterator<Item = &'a str>) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    counts
}

pub(super) fn is_known(param: &Param) -> bool {
    let data = match param.kind {
        ParamKind::Value(data) | ParamKind::Pointer { target: data, .. } => data,
        _ => return true,
    };
    data != Type::Unknown || param.type_name.ends_with("void*")
}

/// Describes code whose source is not at hand.
pub(crate) fn describe(contents: Contents, symbols: &Symbols) -> Contents {
    let target = symbols
        .target
        .as_ref()
        .and_then(|target| target.parse::<Arch>().ok());
    let is_ptx = contents.format == Format::Ptx;
    let arch = target.map(|arch| if is_ptx { arch.ptx() } else { arch });
    // The type of an ELF file is 1 if it is still to be linked.
    let is_relocatable = !is_ptx && contents.image.get(0x10) == Some(&1);
    let contents = Contents {
        arch,
        is_relocatable,
        ..contents
    };
    let mut contents = with(
        contents,
        symbols,
        &Declarations::default(),
        &Learnt::default(),
    );
    for signature in &mut contents.signatures {
        // Without the source, a texture object cannot be told from this.
        let is_ambiguous = |param: &Param| param.type_name == "unsigned long long";
        for param in signature
            .params
            .iter_mut()
            .filter(|param| is_ambiguous(param))
        {
            (param.kind, signature.typed) = (ParamKind::Value(Type::Unknown), false);
        }
    }
    contents
}

pub(super) fn with(
    mut contents: Contents,
    symbols: &Symbols,
    declarations: &Declarations,
    learnt: &Learnt,
) -> Contents {
    let mut declared: HashMap<&str, Vec<&DeclaredKernel>> = HashMap::new();
    for kernel in &declarations.kernels {
        let same_name = declared.entry(&kernel.name).or_default();
        if kernel.is_template && !same_name.iter().any(|other| other.is_template) {
            let DeclaredKernel {
                name,
                template_params,
                ..
            } = kernel;
            contents
                .templates
                .push(format!("{name}<{template_params}>"));
        }
        same_name.push(kernel);
    }
    let functions: Vec<_> = symbols
        .kernels
        .iter()
        .map(|entry| Function::of(&entry.symbol))
        .collect();
    let overloads = count(functions.iter().flatten().map(|function| &*function.name));
    for (entry, function) in symbols.kernels.iter().zip(&functions) {
        let own_name = match function {
            Some(Function { name, params }) if overloads[&**name] > 1 => {
                format!("{name}({params})")
            }
            Some(function) => function.name.clone(),
            None => entry.symbol.clone(),
        };
        let spellings = learnt
            .names
            .get(&entry.symbol)
            .cloned()
            .unwrap_or_else(|| vec![&own_name]);
        let (mut params, typed) = typed_params(entry, function.as_ref(), learnt);
        add_names(
            &mut params,
            declared
                .get(names::stem(spellings[0]))
                .map_or(&[], Vec::as_slice),
        );
        let bound = |usage: &Usage| Usage {
            max_block_threads: entry.max_block_threads,
            ..*usage
        };
        for name in spellings {
            let signature = Signature {
                name: name.to_owned(),
                params: params.clone(),
                typed,
            };
            contents.add_kernel(
                &entry.symbol,
                signature,
                learnt.usage.get(&*entry.symbol).map(bound),
            );
        }
    }
    contents.variables = symbols
        .variables
        .iter()
        .filter_map(|global| variable(global, learnt))
        .collect();
    Contents {
        is_described: true,
        ..contents
    }
}

/// A kernel's parameters, and whether they have types. Types that disagree with the sizes in the
/// code are not used.
fn typed_params(
    entry: &KernelSymbol,
    function: Option<&Function>,
    learnt: &Learnt,
) -> (Vec<Param>, bool) {
    let sizes = |params: &[Param]| Vec::from_iter(params.iter().map(|param| param.size));
    let probed = learnt
        .params
        .get(&entry.symbol)
        .filter(|params| sizes(params) == sizes(&entry.params));
    match probed.cloned().or_else(|| function?.refine(&entry.params)) {
        Some(params) => (params, true),
        None => (entry.params.clone(), entry.params.is_empty()),
    }
}

/// Names the parameters, where all declarations with that many parameters agree.
fn add_names(params: &mut [Param], declared: &[&DeclaredKernel]) {
    let count = params.len();
    for (index, param) in params.iter_mut().enumerate() {
        let fitting = declared.iter().filter(|kernel| {
            kernel.params.len() == count || (kernel.ends_with_pack && kernel.params.len() < count)
        });
        let mut versions = fitting.map(|kernel| kernel.params.get(index));
        let Some(Some(agreed)) = versions
            .next()
            .filter(|first| versions.all(|other| other == *first))
        else {
            continue;
        };
        param.name.clone_from(&agreed.name);
        if let Some(handle) = agreed
            .handle
            .filter(|_| param.kind == ParamKind::Value(Type::Scalar(Scalar::U64)))
        {
            let writable = handle == ImageObject::Surface;
            param.kind = ParamKind::Image {
                dimensions: None,
                writable,
            };
            param.type_name = format!("cuda{handle:?}Object_t");
        }
    }
}

fn variable(global: &VariableSymbol, learnt: &Learnt) -> Option<Variable> {
    // String literals, tables of the maths library, and the empty objects of CUDA's C++ libraries.
    const NOT_STATE: [&str; 8] = [
        "$",
        "_$_",
        "__unnamed_",
        "__cudart_",
        "__const",
        "cuda::",
        "thrust::",
        "cub::",
    ];
    let symbol = global.symbol.clone();
    let is_writable = !global.in_constant_memory;
    let may_be_written = !learnt.read_only.contains(&*symbol);
    if let Some((declared, pointer)) = learnt.variables.get(&symbol)
        && let ParamKind::Pointer { target, is_const } = pointer.kind
    {
        // A `const` struct may have `mutable` members.
        let has_members = !matches!(target, Type::Scalar(_) | Type::Vector(..));
        let is_mutable = is_writable && (!is_const || (has_members && may_be_written));
        return Some(Variable {
            name: declared.name.clone(),
            symbol,
            element: target,
            is_mutable,
        });
    }
    let name = cxx::demangle(&symbol).unwrap_or_else(|| symbol.clone());
    let internal = name
        .strip_prefix("_INTERNAL_")
        .and_then(|rest| rest.split_once("::"));
    let name = internal.map_or(&*name, |(_, name)| name).to_owned();
    let is_state = !NOT_STATE.iter().any(|start| name.starts_with(start));
    is_state.then_some(Variable {
        name,
        symbol,
        element: Type::Unknown,
        is_mutable: is_writable && may_be_written,
    })
}

/// Describes the result of linking `units`.
pub(super) fn linked(units: &[&Contents], cubin: Vec<u8>, link_log: &str) -> Contents {
    let names: Vec<_> = units.iter().map(|unit| &*unit.name).collect();
    let mut linked = Contents {
        name: names.join(" + "),
        image: cubin,
        ..Contents::default()
    };
    let symbols = cubin::read(&linked.image).unwrap_or_default();
    let from_code = describe(
        Contents {
            name: String::new(),
            ..Contents::default()
        },
        &symbols,
    );
    let usage = log::usage(link_log);
    let (mut described_by, mut places) = (HashMap::new(), HashMap::new());
    for (index, unit) in units.iter().copied().chain([&from_code]).enumerate() {
        for (entry, signature) in unit.kernels.iter().zip(&unit.signatures) {
            if *described_by.entry(&entry.symbol).or_insert(index) == index {
                let own = entry.usage.unwrap_or_default();
                let merged = |usage: &Usage| Usage {
                    max_block_threads: own.max_block_threads,
                    ..*usage
                };
                linked.add_kernel(
                    &entry.symbol,
                    signature.clone(),
                    usage.get(&*entry.symbol).map(merged),
                );
            }
        }
        // The linked code alone cannot show that a variable is only read.
        let knows_less = index == units.len() && units.iter().all(|unit| unit.is_described);
        for variable in &unit.variables {
            match places.get(&variable.symbol) {
                Some(_) if knows_less => {}
                Some(&place) => {
                    let known: &mut Variable = &mut linked.variables[place];
                    known.is_mutable |= variable.is_mutable;
                }
                None => {
                    places.insert(&variable.symbol, linked.variables.len());
                    linked.variables.push(variable.clone());
                }
            }
        }
        linked.templates.extend(unit.templates.iter().cloned());
    }
    let mut arch = from_code.arch;
    // The emulator's linker gives PTX, with a NUL at its end.
    if !linked.image.starts_with(b"\x7fELF") {
        linked.image.pop_if(|last| *last == 0);
        linked.format = crate::format::Format::Ptx;
        arch = units.iter().filter_map(|unit| unit.arch).max();
    }
    Contents {
        arch,
        is_described: true,
        ..linked
    }
}
