//! Lists the kernels and device variables of a source.
//!
//! This is the only place where CUDA parameters have names. Their types come from the compiler.

use std::collections::HashMap;
use std::ops::Range;

use crate::lex::is_identifier;
use crate::macros::Word;
use crate::outline::{Item, Kind, Outline, QUALIFIERS, TYPE_WORDS};

#[derive(Debug, Default)]
pub struct Declarations {
    pub kernels: Vec<DeclaredKernel>,
    pub variables: Vec<DeclaredVariable>,
}

#[derive(Debug)]
pub struct DeclaredKernel {
    /// With its namespaces.
    pub name: String,
    pub is_template: bool,
    /// The names of a template's parameters, as in `T, N`. A specialisation has none.
    pub template_params: String,
    /// Without a last parameter that is a pack.
    pub params: Vec<DeclaredParam>,
    pub ends_with_pack: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DeclaredParam {
    pub name: Option<String>,
    pub handle: Option<ImageObject>,
}

/// A parameter that names an image. To the compiler, both kinds are `unsigned long long`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ImageObject {
    Texture,
    Surface,
}

#[derive(Debug)]
pub struct DeclaredVariable {
    pub name: String,
}

/// Reads `words`, in which any of `kernel_marks` starts a kernel.
pub fn scan(words: &[Word], kernel_marks: &[&str]) -> Declarations {
    list(&Outline::new(words), kernel_marks)
}

pub fn list(outline: &Outline, kernel_marks: &[&str]) -> Declarations {
    let mut found = Declarations::default();
    let mut handles = HashMap::from([
        ("cudaTextureObject_t", ImageObject::Texture),
        ("CUtexObject", ImageObject::Texture),
        ("cudaSurfaceObject_t", ImageObject::Surface),
        ("CUsurfObject", ImageObject::Surface),
    ]);
    for item in outline.items.iter().filter(|item| item.parent.is_none()) {
        match item.kind {
            Kind::Function if item.body.is_some() && item.has_any(kernel_marks) => {
                found.kernels.push(read_kernel(outline, item, &handles));
            }
            Kind::Variable
                if item.has_any(&["__device__", "__constant__", "__managed__"])
                    && !item.is_template()
                    && !item.has("extern")
                    && item.qualifiers.is_empty() =>
            {
                let scope = &outline.scopes[item.scope];
                let variable = |name| DeclaredVariable {
                    name: format!("{scope}{name}"),
                };
                found.variables.extend(item.names.iter().map(variable));
            }
            _ => {
                if let ["typedef", old, new, ";"] | ["using", new, "=", old, ";"] =
                    outline.tokens[item.range.clone()]
                    && let Some(&handle) = handles.get(old)
                {
                    handles.insert(new, handle);
                }
            }
        }
    }
    found
}

fn read_kernel(
    outline: &Outline,
    item: &Item,
    handles: &HashMap<&str, ImageObject>,
) -> DeclaredKernel {
    let mut params = item.params.map_or(Vec::new(), |open| outline.list(open));
    params.retain(|param| outline.tokens[param.clone()] != ["void"]);
    let is_pack = |param: &mut Range<usize>| {
        outline
            .steps(param.clone())
            .any(|at| outline.tokens[at] == "...")
    };
    let ends_with_pack = params.pop_if(is_pack).is_some();
    let template_params = outline.template_params(item).into_iter().map(|param| {
        let name = param.name.unwrap_or("_");
        if param.is_pack {
            format!("{name}...")
        } else {
            name.to_owned()
        }
    });
    DeclaredKernel {
        name: outline.full_name(item),
        is_template: item.is_template(),
        template_params: Vec::from_iter(template_params).join(", "),
        params: params
            .into_iter()
            .map(|param| read_param(outline, param, handles))
            .collect(),
        ends_with_pack,
    }
}

/// The `x` of `float *x`, `x[4]` or `float (*x)[4]`.
fn declared_name<'a>(tokens: &[&'a str]) -> Option<&'a str> {
    let end = tokens
        .iter()
        .position(|token| matches!(*token, "[" | "="))
        .unwrap_or(tokens.len());
    let mut tokens = &tokens[..end];
    if let Some(open) = tokens.windows(2).position(|pair| pair == ["(", "*"]) {
        tokens = tokens[open..].split(|token| *token == ")").next()?;
    }
    let is_name = |name: &str| {
        is_identifier(name) && !QUALIFIERS.contains(&name) && !TYPE_WORDS.contains(&name)
    };
    match tokens {
        [.., "::", _] | [] => None,
        [.., name] => is_name(name).then_some(name),
    }
}

fn read_param(
    outline: &Outline,
    param: Range<usize>,
    handles: &HashMap<&str, ImageObject>,
) -> DeclaredParam {
    let (mut plain, mut at) = (Vec::new(), param.start);
    while at < param.end {
        at = match (outline.token(at), outline.token(at + 1)) {
            ("[", "[") => outline.after(at),
            ("__attribute__", _) => outline.after(at + 1),
            ("<", _) => {
                plain.push("<");
                outline.after(at)
            }
            (token, _) => {
                plain.extend((!QUALIFIERS.contains(&token)).then_some(token));
                at + 1
            }
        };
    }
    let handle = plain.first().and_then(|first| handles.get(first));
    DeclaredParam {
        name: declared_name(&plain)
            .filter(|name| *name != plain[0])
            .map(str::to_owned),
        handle: handle
            .copied()
            .filter(|_| !plain.contains(&"*") && !plain.contains(&"[")),
    }
}
