//! Asks a compiler for the symbols and types of a source's kernels and variables.
//!
//! A question is a C++ expression that takes an address, and its answer is the symbol of what it
//! points to. The types come as the symbol of a template (see [`cxx`]). NVRTC and nvcc both answer.

use std::collections::HashMap;

use kiln_source::declarations::Declarations;
use kiln_source::lex;

use super::describe::{self, Learnt};
use super::{cxx, writes};
use crate::Result;
use crate::format::symbols::KernelSymbol;
use crate::format::{Arch, CompilerOptions, Contents, log, ptx};

/// The symbol for each question that was answered.
pub(super) type Answers = HashMap<String, String>;

/// The macros of either compiler that decide which kernels a source has, and then the user's.
pub(super) fn predefined(
    (major, minor): (i32, i32),
    arch: Arch,
    options: &CompilerOptions,
) -> String {
    let (version, number) = (major * 1000 + minor * 10, arch.number);
    let standard = options
        .standards
        .first()
        .map_or("c++17".to_owned(), ToString::to_string);
    let year = &standard[3..];
    let specific = match arch.suffix {
        Some('a') => format!("#define __CUDA_ARCH_FEAT_SM{number}_ALL 1\n"),
        _ => String::new(),
    };
    format!(
        "#define __CUDACC__ 1\n#define __NVCC__ 1\n\
         #define __cplusplus 20{year}03L\n#define __CUDA_ARCH__ {number}0\n{specific}\
         #define __CUDACC_VER_MAJOR__ {major}\n#define __CUDACC_VER_MINOR__ {minor}\n\
         #define CUDART_VERSION {version}\n#define CUDA_VERSION {version}\n{}",
        options.define_lines()
    )
}

/// The questions about all that a scan of the source found, and about instances of templates.
pub(super) fn questions(declarations: &Declarations, instances: &[String]) -> Vec<String> {
    let kernels =
        describe::unique_kernels(declarations).chain(instances.iter().map(String::as_str));
    let kernels = kernels.flat_map(|name| [address_of(name), cxx::probe_kernel(&global(name))]);
    let variables = declarations.variables.iter().map(|variable| &variable.name);
    let variables = variables.flat_map(|name| [address_of(name), probe_variable(name)]);
    kernels.chain(variables).collect()
}

/// Adds signatures and variables to `contents`, whose code is `ptx`. If that has kernels whose types
/// are still unknown, `ask_again` compiles once more.
pub(super) fn describe(
    contents: Contents,
    ptx: &str,
    (declarations, instances): (&Declarations, &[String]),
    answers: &Answers,
    ask_again: impl FnOnce(&[String]) -> Result<Answers>,
) -> Result<Contents> {
    let probed = |answers: &Answers, probe: &str| cxx::read_probe(answers.get(probe)?);
    let log = contents.log.clone();
    let mut learnt = Learnt {
        usage: log::usage(&log),
        ..Learnt::default()
    };
    for name in describe::unique_kernels(declarations).chain(instances.iter().map(String::as_str)) {
        if let Some(symbol) = answers.get(&address_of(name)) {
            let params = probed(answers, &cxx::probe_kernel(&global(name)));
            learnt
                .params
                .extend(params.map(|params| (symbol.clone(), params)));
            learnt.names.entry(symbol.clone()).or_default().push(name);
        }
    }
    for variable in &declarations.variables {
        let symbol = answers.get(&address_of(&variable.name));
        let pointer =
            probed(answers, &probe_variable(&variable.name)).and_then(|mut params| params.pop());
        if let Some((symbol, pointer)) = symbol.zip(pointer) {
            learnt.variables.insert(symbol.clone(), (variable, pointer));
        }
    }

    let symbols = ptx::read(&contents.name, ptx)?;
    let variables = symbols.variables.iter().map(|variable| &*variable.symbol);
    learnt.read_only = writes::read_only(ptx, variables.collect());
    let missed = symbols
        .kernels
        .iter()
        .filter(|entry| !learnt.params.contains_key(&entry.symbol));
    let probes: HashMap<_, _> = missed
        .filter_map(|entry| Some((late_probe(entry)?, &entry.symbol)))
        .collect();
    if !probes.is_empty() {
        let second = ask_again(&Vec::from_iter(probes.keys().cloned()))?;
        let params = probes
            .iter()
            .filter_map(|(probe, &symbol)| Some((symbol.clone(), probed(&second, probe)?)));
        learnt.params.extend(params);
    }
    Ok(describe::with(contents, &symbols, declarations, &learnt))
}

fn global(name: &str) -> String {
    format!("::{name}")
}

/// The question that gives the symbol of `name`. For a template, it also makes the instance.
pub(super) fn address_of(name: &str) -> String {
    format!("&::{name}")
}

fn probe_variable(name: &str) -> String {
    cxx::probe_types(&format!("decltype(&::{name})"))
}

/// The probe for a kernel that the scan missed. There is none if its symbol gives every type.
fn late_probe(entry: &KernelSymbol) -> Option<String> {
    let Some(function) = cxx::Function::of(&entry.symbol) else {
        return lex::is_identifier(&entry.symbol)
            .then(|| cxx::probe_kernel(&global(&entry.symbol)));
    };
    let is_known = function
        .refine(&entry.params)
        .is_some_and(|params| params.iter().all(describe::is_known));
    // The comment keeps apart the probes of kernels with the same parameters.
    (!is_known).then(|| cxx::probe_types(&format!("{} /* {} */", function.params, entry.symbol)))
}
