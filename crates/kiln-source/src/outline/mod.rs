//! Splits preprocessed C++ into its declarations, and tells what each declares.
//!
//! This is no parser of C++, which would need every header. It goes by brackets and a few keywords,
//! and reads only namespaces and classes: the inside of a function stays a run of tokens. It takes
//! time linear in the text.

mod reader;

use std::ops::Range;

use crate::brackets;
use crate::lex::is_identifier;
use crate::macros::Word;

/// How deep namespaces and classes may nest.
const MAX_NESTING: usize = 64;

pub(crate) const QUALIFIERS: [&str; 12] = [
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

pub(crate) const TYPE_WORDS: [&str; 10] = [
    "void", "bool", "char", "short", "int", "long", "float", "double", "signed", "unsigned",
];

const DEVICE_MARKS: [&str; 5] = [
    "__global__",
    "__device__",
    "__constant__",
    "__managed__",
    "__shared__",
];

pub struct Outline<'a> {
    pub(crate) words: &'a [Word<'a>],
    /// The words' texts.
    pub(crate) tokens: Vec<&'a str>,
    /// See [`brackets::pair`].
    ends: Vec<usize>,
    /// In the order of the text. A class comes before its parts.
    pub(crate) items: Vec<Item<'a>>,
    /// Each namespace as a prefix, such as `ops::detail::`. The first is empty.
    pub(crate) scopes: Vec<String>,
    /// False if brackets do not match or nest too deep. The items are then of no use for pruning.
    pub is_sound: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Kind {
    Function,
    Variable,
    /// A class with its body.
    Class,
    /// Any other declaration of names: an enum, a typedef, `using`, or a class without its body.
    Name,
    /// `static_assert`, `using namespace`, a pragma, or a macro that only the compiler knows.
    #[default]
    Other,
}

/// A declaration in a namespace, or a member function.
#[derive(Clone, Debug, Default)]
pub(crate) struct Item<'a> {
    /// Its tokens.
    pub range: Range<usize>,
    pub kind: Kind,
    /// What it declares, without qualifiers. Every operator is named `operator`.
    pub names: Vec<&'a str>,
    /// The token of its last name.
    pub name_at: usize,
    /// The `a` and `b` of `a::b::name`.
    pub qualifiers: Vec<&'a str>,
    /// Its words outside of all brackets and initialisers, such as `static` and `__device__`.
    head: Vec<&'a str>,
    /// An index into [`Outline::scopes`].
    pub scope: usize,
    /// The outermost class that it is a part of.
    pub parent: Option<usize>,
    /// The `<` of `template <…>`.
    pub template: Option<usize>,
    /// Whether it has `template` with no parameters, as in `template void f<int>();`.
    pub is_instantiation: bool,
    /// Whether it specialises or instantiates a template that is declared elsewhere.
    pub is_specialisation: bool,
    /// The `(` of a function's parameters.
    pub params: Option<usize>,
    /// The `{` of its body, or the `:` of a constructor's initialisers.
    pub body: Option<usize>,
    /// Whether it is a variable that cannot change.
    pub is_constant: bool,
    /// Whether it only announces a class, as `struct A;` does.
    pub is_forward: bool,
    /// Whether it is a constructor or destructor inside its class.
    pub is_constructor: bool,
}

pub(crate) struct TemplateParam<'a> {
    pub name: Option<&'a str>,
    pub is_type: bool,
    pub is_pack: bool,
    pub default: Option<Range<usize>>,
}

impl<'a> Item<'a> {
    pub fn name(&self) -> &'a str {
        self.names.last().copied().unwrap_or_default()
    }

    pub fn has(&self, word: &str) -> bool {
        self.head.contains(&word)
    }

    pub fn has_any(&self, words: &[&str]) -> bool {
        self.head.iter().any(|word| words.contains(word))
    }

    pub fn is_template(&self) -> bool {
        self.template.is_some() || self.is_instantiation
    }

    /// Whether it is marked for the device.
    pub fn is_device(&self) -> bool {
        self.has_any(&DEVICE_MARKS)
    }

    /// Whether it is a function that nvcc would not let device code call.
    pub fn is_host_function(&self) -> bool {
        self.kind == Kind::Function
            && !self.is_device()
            && !self.has_any(&["constexpr", "consteval"])
    }

    /// Whether it defines a variable that nvcc would put in host memory, and that can change.
    pub fn is_host_variable(&self) -> bool {
        self.kind == Kind::Variable && !self.is_device() && !self.is_constant && !self.has("extern")
    }

    /// Whether it is marked `__host__` alone, which NVRTC refuses outright.
    pub fn is_marked_host(&self) -> bool {
        self.has("__host__") && !self.is_device()
    }
}

impl<'a> Outline<'a> {
    pub fn new(words: &'a [Word<'a>]) -> Self {
        let (ends, is_sound) = brackets::pair(words);
        let mut outline = Self {
            words,
            tokens: words.iter().map(|word| &*word.text).collect(),
            ends,
            items: Vec::new(),
            scopes: vec![String::new()],
            is_sound,
        };
        outline.read_namespace(0..words.len(), 0, 0);
        outline
    }

    /// Whether NVRTC would refuse any declaration as the host's, or take it for the device's.
    pub fn has_host_code(&self) -> bool {
        self.items.iter().any(|item| {
            let is_defined = item.body.is_some() && item.parent.is_none() && !item.is_template();
            item.is_marked_host()
                || item.is_host_variable()
                || (item.is_host_function() && is_defined)
        })
    }

    /// Whether any function lacks `__device__`. NVRTC accepts some such, if nothing calls them.
    pub fn has_host_functions(&self) -> bool {
        self.items.iter().any(Item::is_host_function)
    }

    fn read_namespace(&mut self, range: Range<usize>, scope: usize, depth: usize) {
        let mut at = range.start;
        while at < range.end {
            if let Some((name, open)) = self.opened_scope(at) {
                let prefix = self.scopes[scope].clone() + &name;
                if depth < MAX_NESTING && prefix.len() < 1024 {
                    self.scopes.push(prefix);
                    self.read_namespace(self.inside(open), self.scopes.len() - 1, depth + 1);
                } else {
                    self.is_sound = false;
                }
                at = self.after(open);
                continue;
            }
            let (item, variables) = self.read_item(at..range.end);
            at = item.range.end;
            let (parent, class) = (
                self.items.len(),
                (item.kind == Kind::Class).then(|| (item.name(), item.body)),
            );
            self.items.push(Item { scope, ..item });
            if let Some((name, Some(open))) = class {
                self.read_class(name, open, parent, depth + 1);
            }
            self.items
                .extend(variables.map(|variables| Item { scope, ..variables }));
        }
    }

    fn read_class(&mut self, name: &str, open: usize, parent: usize, depth: usize) {
        self.is_sound &= depth <= MAX_NESTING;
        let Range { start: mut at, end } = self.inside(open);
        while at < end && depth <= MAX_NESTING {
            if matches!(self.token(at), "public" | "protected" | "private") {
                at += 2;
                continue;
            }
            let (item, _) = self.read_item(at..end);
            at = item.range.end;
            match (item.kind, item.body) {
                (Kind::Class, Some(open)) => self.read_class(item.name(), open, parent, depth + 1),
                (Kind::Function, _) => self.items.push(Item {
                    parent: Some(parent),
                    scope: self.items[parent].scope,
                    is_constructor: item.name() == name,
                    ..item
                }),
                _ => {}
            }
        }
    }

    /// What `namespace a::b {` or `extern "C" {` adds to the names inside, and where its `{` is.
    fn opened_scope(&self, at: usize) -> Option<(String, usize)> {
        match self.tokens[at..] {
            ["extern", "\"C\"" | "\"C++\"", "{", ..] => Some((String::new(), at + 2)),
            ["namespace", ..] | ["inline", "namespace", ..] => {
                let mut prefix = String::new();
                for at in self.steps(at..self.tokens.len()).take(64) {
                    match self.token(at) {
                        "{" => return Some((prefix, at)),
                        "=" | ";" => return None,
                        "inline" | "namespace" => {}
                        name if is_identifier(name) && self.token(at + 1) != "(" => {
                            prefix.extend([name, "::"])
                        }
                        _ => {}
                    }
                }
                None
            }
            _ => None,
        }
    }

    /// The token at `at`. Outside of the text it is empty.
    pub(crate) fn token(&self, at: usize) -> &'a str {
        self.tokens.get(at).copied().unwrap_or_default()
    }

    /// The token before `at`.
    pub(crate) fn before(&self, at: usize) -> &'a str {
        self.token(at.wrapping_sub(1))
    }

    /// The index past the group that opens at `at`, or else past that token.
    pub(crate) fn after(&self, at: usize) -> usize {
        self.ends.get(at).copied().unwrap_or(at + 1)
    }

    /// The tokens between the brackets of the group that opens at `open`.
    fn inside(&self, open: usize) -> Range<usize> {
        open + 1..(self.after(open) - 1).max(open + 1)
    }

    /// The tokens of `range` that lie in no group of it, and the opening bracket of each group.
    pub(crate) fn steps(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |&at| Some(self.after(at)))
            .take_while(move |&at| at < range.end)
    }

    /// The parts between the commas of the group that opens at `open`.
    ///
    /// Where `>>` ends both the group and its last part, that part is without its `>`.
    pub(crate) fn list(&self, open: usize) -> Vec<Range<usize>> {
        let (inside, mut parts) = (self.inside(open), Vec::new());
        let mut start = inside.start;
        for comma in self
            .steps(inside.clone())
            .filter(|&at| self.token(at) == ",")
        {
            parts.push(start..comma);
            start = comma + 1;
        }
        parts.extend((start < inside.end).then_some(start..inside.end));
        parts
    }

    /// The name of a function with its namespaces.
    pub(crate) fn full_name(&self, item: &Item) -> String {
        let qualifiers = item.qualifiers.iter().flat_map(|name| [name, "::"]);
        self.scopes[item.scope].clone() + &String::from_iter(qualifiers) + item.name()
    }

    pub(crate) fn template_params(&self, item: &Item) -> Vec<TemplateParam<'a>> {
        let read = |param: Range<usize>| {
            let equals = self.steps(param.clone()).find(|&at| self.token(at) == "=");
            let declared = param.start..equals.unwrap_or(param.end);
            // A pointer to a function has its name in brackets.
            let pointer = self
                .steps(declared.clone())
                .find(|&at| (self.token(at), self.token(at + 1)) == ("(", "*"));
            let name = pointer.map_or(self.before(declared.end), |at| self.token(at + 2));
            let is_name =
                is_identifier(name) && !QUALIFIERS.contains(&name) && !TYPE_WORDS.contains(&name);
            TemplateParam {
                name: Some(name).filter(|_| is_name && declared.len() > 1),
                is_type: matches!(self.token(param.start), "class" | "typename" | "template"),
                is_pack: self.steps(declared).any(|at| self.token(at) == "..."),
                default: equals.map(|at| at + 1..param.end),
            }
        };
        item.template.map_or(Vec::new(), |open| {
            self.list(open).into_iter().map(read).collect()
        })
    }
}
