//! Finds the instances of kernel templates that host code names, which nvcc would compile.
//!
//! An instance counts if all of its arguments are written out and constant. They may go through
//! local constants and aliases, and through the parameters of host templates that are themselves
//! called with such arguments. Arguments that only the compiler can deduce are not followed, and
//! neither is `if constexpr` in a template.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;

use crate::condition;
use crate::lex::is_identifier;
use crate::outline::{Item, Outline, QUALIFIERS, TYPE_WORDS};

/// The most instances of one source.
pub const MAX_INSTANCES: usize = 1024;
/// The most tokens in one argument.
const MAX_ARGUMENT: usize = 128;
/// Host templates are read once for each set of arguments, up to this many tokens in all.
const BUDGET: usize = 4 << 20;

/// Names that headers declare, apart from types such as `float4` and `uint32_t`.
const KNOWN_NAMES: [&str; 14] = [
    "true",
    "false",
    "nullptr",
    "sizeof",
    "static_cast",
    "size_t",
    "uint",
    "std",
    "cuda",
    "cub",
    "half",
    "nv_half",
    "nv_bfloat16",
    "ptrdiff_t",
];

/// The tokens that a local name stands for, if they are known.
type Value = Option<Vec<String>>;

/// A host function with its template's arguments.
struct Visit<'a> {
    item: &'a Item<'a>,
    arguments: Vec<Value>,
    /// The templates that led here. A template that calls itself is not followed.
    callers: Vec<&'a str>,
}

struct Finder<'a> {
    outline: &'a Outline<'a>,
    /// Kernel and host templates by name. A name with several definitions has `None`.
    templates: HashMap<&'a str, Option<&'a Item<'a>>>,
    /// The namespace of each name that the source declares.
    scopes: HashMap<&'a str, &'a str>,
    /// The local names of the function that is being read, innermost last.
    locals: HashMap<&'a str, Vec<Value>>,
    queue: VecDeque<Visit<'a>>,
    seen: HashSet<(&'a str, Vec<Value>)>,
    found: Vec<String>,
    budget: usize,
}

/// The instances as C++ writes them, such as `ops::fill<float, 7>`.
pub fn instances(outline: &Outline) -> Vec<String> {
    let mut finder = Finder {
        outline,
        templates: HashMap::new(),
        scopes: HashMap::new(),
        locals: HashMap::new(),
        queue: VecDeque::new(),
        seen: HashSet::new(),
        found: Vec::new(),
        budget: BUDGET + outline.tokens.len(),
    };
    for item in outline.items.iter().filter(|item| item.parent.is_none()) {
        let is_kernel = item.has("__global__");
        if item.template.is_some() && item.body.is_some() && (is_kernel || item.is_host_function())
        {
            // A kernel's specialisations are compiled anyway, and do not hide its template.
            if !(is_kernel && item.is_specialisation) {
                let entry = finder.templates.entry(item.name());
                entry.and_modify(|only| *only = None).or_insert(Some(item));
            }
        } else if !item.is_host_function() && !item.is_host_variable() && item.qualifiers.is_empty()
        {
            let scope = &*outline.scopes[item.scope];
            for name in &item.names {
                finder.scopes.entry(name).or_insert(scope);
            }
        }
    }
    if !outline.is_sound
        || !finder
            .templates
            .values()
            .flatten()
            .any(|item| item.has("__global__"))
    {
        return Vec::new();
    }
    for name in outline
        .scopes
        .iter()
        .filter_map(|scope| scope.split("::").next())
    {
        finder.scopes.entry(name).or_insert("");
    }
    for item in &outline.items {
        let is_generic = |item: &Item| {
            item.template
                .is_some_and(|open| outline.token(open + 1) != ">")
        };
        let is_in_template = is_generic(item)
            || item
                .parent
                .is_some_and(|parent| is_generic(&outline.items[parent]));
        if (item.is_host_function() || item.is_host_variable())
            && !is_in_template
            && !item.has("extern")
        {
            finder.queue.push_back(Visit {
                item,
                arguments: Vec::new(),
                callers: Vec::new(),
            });
        }
    }
    while let Some(visit) = finder.queue.pop_front() {
        if finder.spend(visit.item.range.len()).is_none() || finder.found.len() >= MAX_INSTANCES {
            break;
        }
        finder.read(&visit);
    }
    finder.found.truncate(MAX_INSTANCES);
    finder.found
}

impl<'a> Finder<'a> {
    fn spend(&mut self, tokens: usize) -> Option<()> {
        self.budget = self.budget.saturating_sub(tokens);
        (self.budget > 0).then_some(())
    }

    fn read(&mut self, visit: &Visit<'a>) {
        let (outline, item) = (self.outline, visit.item);
        let params = outline
            .template_params(item)
            .into_iter()
            .zip(&visit.arguments);
        self.locals = params
            .filter_map(|(param, value)| Some((param.name?, vec![value.clone()])))
            .collect();
        // The names that each open block declares.
        let mut blocks = vec![Vec::new()];
        let mut at = item.body.unwrap_or(item.range.start);
        while at < item.range.end {
            match outline.token(at) {
                "{" => blocks.push(Vec::new()),
                "}" => {
                    for name in blocks.pop().unwrap_or_default() {
                        self.locals.entry(name).or_default().pop();
                    }
                }
                "if" if outline.token(at + 1) == "constexpr" && item.is_template() => {
                    at = self.end_of_branches(at, item.range.end);
                    continue;
                }
                "const" | "constexpr" | "using" | "typedef"
                    if matches!(outline.before(at), ";" | "{" | "}" | "static") =>
                {
                    if let (Some((name, value)), Some(block)) =
                        (self.read_local(at), blocks.last_mut())
                    {
                        self.locals.entry(name).or_default().push(value);
                        block.push(name);
                    }
                }
                name if outline.before(at) != "." => {
                    if let Some(&Some(template)) = self.templates.get(name) {
                        self.follow(template, at, visit);
                    }
                }
                _ => {}
            }
            at += 1;
        }
    }

    /// The end of an `if constexpr` and all of its `else` branches.
    fn end_of_branches(&self, mut at: usize, end: usize) -> usize {
        let outline = self.outline;
        loop {
            let last = outline
                .steps(at..end)
                .find(|&at| matches!(outline.token(at), "{" | ";"));
            at = last.map_or(end, |last| outline.after(last));
            if at >= end || outline.token(at) != "else" {
                return at;
            }
        }
    }

    /// Reads `const int n = …;`, `using T = …;` or `typedef … T;`.
    fn read_local(&mut self, start: usize) -> Option<(&'a str, Value)> {
        let outline = self.outline;
        let steps = || {
            outline
                .steps(start..outline.tokens.len())
                .take(MAX_ARGUMENT)
        };
        let end = steps().find(|&at| matches!(outline.token(at), ";" | ","))?;
        if outline.token(start) == "typedef" {
            return Some((outline.before(end), self.resolve(start + 1..end - 1, true)));
        }
        let equals = steps()
            .find(|&at| outline.token(at) == "=")
            .filter(|&at| at < end)?;
        let declared = &outline.tokens[start..equals];
        let is_type = declared[0] == "using";
        let is_number = !declared
            .iter()
            .any(|word| matches!(*word, "float" | "double" | "*"));
        let value = self.resolve(equals + 1..end, is_type).filter(|_| is_number);
        Some((outline.before(equals), value))
    }

    /// Follows the mention at `at` of a kernel template or a host template.
    fn follow(&mut self, template: &'a Item<'a>, at: usize, from: &Visit<'a>) -> Option<()> {
        let outline = self.outline;
        self.spend(template.name_at - template.range.start)?;
        let params = outline.template_params(template);
        let has_arguments = outline.token(at + 1) == "<" && outline.after(at + 1) > at + 2;
        self.spend(outline.after(at + 1) - at)?;
        let written = if has_arguments {
            outline.list(at + 1)
        } else {
            Vec::new()
        };
        let is_type = |index: usize| {
            params
                .get(index)
                .or(params.last())
                .is_some_and(|param| param.is_type)
        };
        let resolve = |(index, range)| self.resolve(range, is_type(index));
        let mut arguments: Vec<Value> = written.into_iter().enumerate().map(resolve).collect();
        let missing = params.get(arguments.len()..).unwrap_or_default();
        if template.has("__global__") {
            let is_whole = has_arguments && missing.iter().all(|param| param.default.is_some());
            let spelled: Option<Vec<_>> = arguments
                .iter()
                .map(|value| value.as_deref().map(spell))
                .collect();
            let instance = format!(
                "{}<{}>",
                outline.full_name(template),
                spelled.filter(|_| is_whole)?.join(", ")
            );
            if self.seen.insert((template.name(), arguments)) {
                self.found.push(instance);
            }
        } else if !from.callers.contains(&template.name()) && from.callers.len() < 16 {
            for param in missing {
                // A type may be deduced from the call in spite of its default.
                let default = param.default.clone().filter(|_| !param.is_type);
                let is_literal = |range: &Range<usize>| {
                    outline.tokens[range.clone()]
                        .iter()
                        .all(|token| !is_identifier(token) || is_known(token))
                };
                arguments.push(
                    default
                        .filter(is_literal)
                        .and_then(|range| self.resolve(range, false)),
                );
            }
            for (_, value) in params
                .iter()
                .zip(&mut arguments)
                .filter(|(param, _)| param.is_pack)
            {
                *value = None;
            }
            if self.seen.insert((template.name(), arguments.clone())) {
                let callers = [&from.callers[..], &[template.name()]].concat();
                self.queue.push_back(Visit {
                    item: template,
                    arguments,
                    callers,
                });
            }
        }
        Some(())
    }

    /// A type or a constant, in words that mean the same outside of every function and namespace.
    fn resolve(&mut self, range: Range<usize>, is_type: bool) -> Value {
        let outline = self.outline;
        (range.len() <= MAX_ARGUMENT).then_some(())?;
        let (mut tokens, mut open_angles) = (Vec::<String>::new(), 0);
        for at in range.clone() {
            let token = outline.token(at);
            open_angles += usize::from(token == "<" && outline.after(at) > range.end);
            if !is_identifier(token) || outline.before(at) == "::" {
                tokens.push(token.to_owned());
            } else if let Some(value) = self.locals.get(token).and_then(|values| values.last()) {
                tokens.extend(value.clone()?);
            } else if let Some(scope) = self.scopes.get(token) {
                tokens.push(format!("{scope}{token}"));
            } else {
                tokens.push(is_known(token).then(|| token.to_owned())?);
            }
            (tokens.len() <= MAX_ARGUMENT).then_some(())?;
        }
        self.spend(tokens.len())?;
        tokens.extend(vec![">".to_owned(); open_angles]);
        let texts: Vec<_> = tokens.iter().map(String::as_str).collect();
        let is_arithmetic = |text: &&str| {
            text.parse::<i32>().is_ok() || ["+", "-", "*", "/", "(", ")", "<<"].contains(text)
        };
        let is_name = |text: &&str| is_identifier(&text.replace(':', "_")) || "<>>,".contains(text);
        let needs_brackets = texts.len() > 1 && !is_type && !texts.iter().all(is_name);
        match condition::value(&texts).filter(|_| texts.iter().all(is_arithmetic)) {
            Some(number) if number >= 0 => Some(vec![number.to_string()]),
            _ if needs_brackets => {
                Some([&["(".to_owned()][..], &tokens, &[")".to_owned()]].concat())
            }
            _ => Some(tokens),
        }
    }
}

/// Whether a name that the source does not declare is one of C++ or of CUDA's own headers.
fn is_known(name: &str) -> bool {
    let stem = name
        .trim_end_matches("_t")
        .trim_end_matches(|c: char| c.is_ascii_digit());
    let is_numbered = stem.len() < name.trim_end_matches("_t").len()
        && (TYPE_WORDS.contains(&stem.trim_start_matches('u'))
            || matches!(stem, "half" | "nv_bfloat" | "longlong" | "ulonglong"));
    is_numbered
        || name.starts_with("__half")
        || name.starts_with("__nv_")
        || [&TYPE_WORDS[..], &QUALIFIERS, &KNOWN_NAMES]
            .iter()
            .any(|words| words.contains(&name))
}

/// Joins tokens as people write types: `const Pair<int, 2>*`.
fn spell(tokens: &[String]) -> String {
    let mut text = String::new();
    for token in tokens {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let are_words = text.ends_with(is_word) && token.starts_with(is_word);
        if are_words
            || text.ends_with(',')
            || (text.ends_with(['-', '+']) && token.starts_with(['-', '+']))
        {
            text.push(' ');
        }
        text += token;
    }
    text
}
