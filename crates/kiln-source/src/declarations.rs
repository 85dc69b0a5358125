//! Finds kernels, variables and host functions in preprocessed source.
//!
//! This is the only place where CUDA parameters have names. Their types come from the compiler.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::lex::is_identifier;
use crate::macros::{Span, Word};

#[derive(Debug, Default)]
pub struct Declarations {
    pub kernels: Vec<DeclaredKernel>,
    pub variables: Vec<DeclaredVariable>,
    /// Functions for the host that no device code mentions.
    pub host_only: Vec<Span>,
}

#[derive(Debug)]
pub struct DeclaredKernel {
    /// With its namespaces.
    pub name: String,
    pub is_template: bool,
    pub params: Vec<DeclaredParam>,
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

const DEVICE_MARKS: [&str; 5] = [
    "__global__",
    "__device__",
    "__constant__",
    "__managed__",
    "__shared__",
];

/// Words that take brackets, like a call, but do not name a function.
const ATTRIBUTES: [&str; 14] = [
    "__attribute__",
    "__declspec",
    "__launch_bounds__",
    "__cluster_dims__",
    "__block_size__",
    "__maxnreg__",
    "__align__",
    "alignas",
    "decltype",
    "noexcept",
    "requires",
    "throw",
    "_Pragma",
    "static_assert",
];

const QUALIFIERS: [&str; 12] = [
    "const",
    "volatile",
    "restrict",
    "__restrict",
    "__restrict__",
    "__grid_constant__",
    "struct",
    "class",
    "enum",
    "union",
    "typename",
    "register",
];

const TYPE_WORDS: [&str; 10] = [
    "void", "bool", "char", "short", "int", "long", "float", "double", "signed", "unsigned",
];

/// One declaration at namespace scope.
struct Item<'a> {
    words: Range<usize>,
    /// Its tokens ahead of any body or initialiser, without template parameters and attributes.
    head: Vec<&'a str>,
    is_template: bool,
    is_function: bool,
}

/// Reads `words`, in which any of `kernel_marks` starts a kernel.
pub fn scan(words: &[Word], kernel_marks: &[&str]) -> Declarations {
    let tokens: Vec<&str> = words.iter().map(|word| &*word.text).collect();
    let mut found = Declarations::default();
    let mut handles = HashMap::from([
        ("cudaTextureObject_t", ImageObject::Texture),
        ("CUtexObject", ImageObject::Texture),
        ("cudaSurfaceObject_t", ImageObject::Surface),
        ("CUsurfObject", ImageObject::Surface),
    ]);
    let mut scopes: Vec<String> = Vec::new();
    let mut items = Vec::new();
    let mut at = 0;
    while at < tokens.len() {
        let scope = scopes.last().cloned().unwrap_or_default();
        if let Some((name, length)) = opened_scope(&tokens[at..]) {
            scopes.push(if scopes.len() < 256 {
                scope + &name
            } else {
                String::new()
            });
            at += length;
            continue;
        }
        if tokens[at] == "}" {
            scopes.pop();
            at += 1;
            continue;
        }
        let item = read_item(&tokens, at);
        at = item.words.end;
        let has = |marks: &[&str]| item.head.iter().any(|token| marks.contains(token));
        match (&item.head[..], function(&item.head)) {
            (_, Some((name, params))) if item.is_function && has(kernel_marks) => {
                let params = split_commas(params)
                    .into_iter()
                    .filter(|param| *param != ["void"]);
                found.kernels.push(DeclaredKernel {
                    name: scope + &name,
                    is_template: item.is_template,
                    params: params.map(|param| read_param(param, &handles)).collect(),
                });
            }
            (["typedef", old, new], _) if handles.contains_key(old) => {
                handles.insert(new, handles[old]);
            }
            (["using", new], _) => {
                let old = tokens[item.words.clone()]
                    .get(3)
                    .and_then(|old| handles.get(old));
                handles.extend(old.copied().map(|handle| (*new, handle)));
            }
            (head, None)
                if has(&DEVICE_MARKS[1..4]) && !item.is_template && !has(&["extern", "("]) =>
            {
                let names = split_commas(head)
                    .into_iter()
                    .filter_map(|part| declared_name(part));
                let variable = |name| DeclaredVariable {
                    name: format!("{scope}{name}"),
                };
                found.variables.extend(names.map(variable));
            }
            _ => {}
        }
        items.push(item);
    }
    found.host_only = host_only(&items, &tokens, words);
    found
}

/// What `namespace a::b {` or `extern "C" {` adds to the names inside, and its length in tokens.
fn opened_scope(tokens: &[&str]) -> Option<(String, usize)> {
    match tokens {
        ["extern", "\"C\"" | "\"C++\"", "{", ..] => Some((String::new(), 3)),
        ["namespace", ..] | ["inline", "namespace", ..] => {
            let open = tokens
                .iter()
                .take(64)
                .position(|token| matches!(*token, "{" | "=" | ";"))?;
            let names = tokens[..open]
                .iter()
                .filter(|name| !matches!(**name, "inline" | "namespace" | "::"));
            let prefix = names.map(|name| format!("{name}::")).collect();
            (tokens[open] == "{").then_some((prefix, open + 1))
        }
        _ => None,
    }
}

fn read_item<'a>(tokens: &[&'a str], start: usize) -> Item<'a> {
    let mut item = Item {
        words: start..start,
        head: Vec::new(),
        is_template: false,
        is_function: false,
    };
    let (mut at, mut in_initialiser) = (start, false);
    while let Some(&token) = tokens.get(at) {
        let next = tokens.get(at + 1).copied();
        let mut end = at + group_length(&tokens[at..]);
        match token {
            "}" => break,
            ";" => {
                at = end;
                break;
            }
            "," if in_initialiser => {
                in_initialiser = false;
                item.head.push(token);
            }
            _ if in_initialiser => {}
            "template" => {
                item.is_template = true;
                end += if next == Some("<") {
                    angle_length(&tokens[end..])
                } else {
                    0
                };
            }
            "extern" if next == Some("\"C\"") => end += 1,
            "[" if next == Some("[") => {}
            _ if ATTRIBUTES.contains(&token) && next == Some("(") => {
                end += group_length(&tokens[end..])
            }
            "=" if !item.head.contains(&"operator") => in_initialiser = true,
            "{" if item.head.contains(&"(") && !matches!(item.head[0], "struct" | "class") => {
                item.is_function = true;
                at = end;
                break;
            }
            "{" => {}
            _ => item.head.extend(&tokens[at..end]),
        }
        at = end;
    }
    item.words.end = at;
    item
}

/// The length of the bracketed group that `tokens` starts with, or 1.
fn group_length(tokens: &[&str]) -> usize {
    let mut depth = 0;
    let closes = |token: &&str| {
        depth += i32::from(matches!(*token, "(" | "[" | "{"))
            - i32::from(matches!(*token, ")" | "]" | "}"));
        depth <= 0
    };
    tokens
        .iter()
        .position(closes)
        .map_or(tokens.len(), |last| last + 1)
}

/// The length of the `<...>` that `tokens` starts with.
fn angle_length(tokens: &[&str]) -> usize {
    let (mut at, mut depth) = (0, 0);
    while at < tokens.len() && !matches!(tokens[at], ";" | "{") {
        depth += match tokens[at] {
            "<" => 1,
            ">" => -1,
            ">>" => -2,
            _ => 0,
        };
        at += group_length(&tokens[at..]);
        if depth <= 0 {
            break;
        }
    }
    at
}

fn split_commas<'a, 'b>(tokens: &'a [&'b str]) -> Vec<&'a [&'b str]> {
    let (mut parts, mut start, mut at) = (Vec::new(), 0, 0);
    while at < tokens.len() {
        if tokens[at] == "," {
            parts.push(&tokens[start..at]);
            start = at + 1;
        }
        let length = if tokens[at] == "<" {
            angle_length
        } else {
            group_length
        };
        at += length(&tokens[at..]);
    }
    parts.extend((start < tokens.len()).then(|| &tokens[start..]));
    parts
}

/// The name and the parameter tokens of the function that `head` declares.
fn function<'a, 'b>(head: &'a [&'b str]) -> Option<(String, &'a [&'b str])> {
    let (mut found, mut name, mut at) = (None, String::new(), 0);
    while let Some(&token) = head.get(at) {
        let length = if token == "<" {
            angle_length
        } else {
            group_length
        }(&head[at..]);
        match token {
            "(" if !name.is_empty() && length > 1 => {
                found = Some((std::mem::take(&mut name), &head[at + 1..at + length - 1]));
            }
            "<" => {}
            "::" => name += token,
            _ if is_identifier(token) && name.ends_with("::") => name += token,
            _ if is_identifier(token) && !TYPE_WORDS.contains(&token) => name = token.to_owned(),
            _ => name.clear(),
        }
        at += length;
    }
    found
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

fn read_param(mut tokens: &[&str], handles: &HashMap<&str, ImageObject>) -> DeclaredParam {
    let mut plain = Vec::new();
    while let Some((&token, rest)) = tokens.split_first() {
        tokens = match (token, rest.first()) {
            ("[", Some(&"[")) => &tokens[group_length(tokens)..],
            ("__attribute__", _) => &rest[group_length(rest)..],
            _ => {
                plain.extend((!QUALIFIERS.contains(&token)).then_some(token));
                rest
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

fn host_only(items: &[Item], tokens: &[&str], words: &[Word]) -> Vec<Span> {
    let mut unreached: HashMap<String, Vec<&Item>> = HashMap::new();
    let mut kept = Vec::new();
    for item in items {
        let stays = |token: &&str| DEVICE_MARKS.contains(token) || *token == "operator";
        match function(&item.head) {
            Some((name, _))
                if item.is_function && !item.head.iter().any(stays) && !name.contains(':') =>
            {
                unreached.entry(name).or_default().push(item);
            }
            // A prototype is no use of the function.
            Some(_) if !item.is_function && !tokens[item.words.clone()].contains(&"=") => {}
            _ => kept.push(item),
        }
    }
    let mut needed = HashSet::new();
    while let Some(item) = kept.pop() {
        for at in item.words.clone() {
            kept.extend(unreached.remove(tokens[at]).into_iter().flatten());
        }
        let ends = [item.words.start, item.words.end - 1].map(|at| words[at].origin);
        needed.extend(ends.map(|origin| (origin.file, origin.start)));
    }
    // A macro that makes both device code and a host function has to stay.
    let span = |item: &Item| {
        let ends = [item.words.start, item.words.end - 1].map(|at| words[at].origin);
        let is_free = ends
            .iter()
            .all(|origin| !needed.contains(&(origin.file, origin.start)));
        (is_free && ends[0].file == ends[1].file).then_some(Span {
            end: ends[1].end,
            ..ends[0]
        })
    };
    unreached.into_values().flatten().filter_map(span).collect()
}
