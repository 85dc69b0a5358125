//! Reads one declaration.

use std::ops::Range;

use super::{Item, Kind, Outline, QUALIFIERS, TYPE_WORDS};
use crate::lex::is_identifier;

/// Words that take brackets, like a call, but do not name a function.
const ATTRIBUTES: [&str; 20] = [
    "__attribute__",
    "__declspec",
    "__launch_bounds__",
    "__cluster_dims__",
    "__block_size__",
    "__maxnreg__",
    "__align__",
    "__builtin_align__",
    "alignas",
    "decltype",
    "typeof",
    "__typeof__",
    "noexcept",
    "requires",
    "throw",
    "explicit",
    "asm",
    "__asm__",
    "_Pragma",
    "__pragma",
];

/// Other words of a declaration that are not its name.
const SPECIFIERS: [&str; 26] = [
    "__extension__",
    "static",
    "inline",
    "extern",
    "constexpr",
    "consteval",
    "constinit",
    "typedef",
    "using",
    "friend",
    "virtual",
    "explicit",
    "mutable",
    "thread_local",
    "auto",
    "final",
    "override",
    "noexcept",
    "try",
    "__inline__",
    "__forceinline__",
    "__host__",
    "__device__",
    "__constant__",
    "__shared__",
    "__managed__",
];

/// The state of reading a declaration from left to right.
#[derive(Default)]
struct Reader<'a> {
    item: Item<'a>,
    /// The token that would be the declared name if the declarator ended here.
    name: Option<usize>,
    /// The name is settled, as after `[`, `=` or the `:` of a base class.
    is_named: bool,
    in_initialiser: bool,
    is_constexpr: bool,
    /// The `struct`, `class`, `union` or `enum` that a body would belong to.
    class_key: Option<&'a str>,
    /// Where the declarators after a class's body start, and how many names came before them.
    after_class: Option<(usize, usize)>,
    /// The `template <` found no `>`, so a `=` may be a parameter's default.
    is_confused: bool,
}

impl<'a> Outline<'a> {
    /// Reads the declaration that `range` starts with. The `b` of `struct A {} b;` is a second item.
    pub(super) fn read_item(&self, range: Range<usize>) -> (Item<'a>, Option<Item<'a>>) {
        let start = range.start;
        if let Some(end) = self.end_of_other(range.clone()) {
            let range = start..end.min(range.end);
            return (
                Item {
                    range,
                    ..Item::default()
                },
                None,
            );
        }
        let (mut reader, mut at) = (Reader::default(), start);
        while at < range.end {
            let (next, is_last) = reader.step(self, at, range.end);
            at = next;
            if is_last {
                break;
            }
        }
        reader.finish(self, start..at.min(range.end))
    }

    /// The end of an item that declares nothing.
    fn end_of_other(&self, range: Range<usize>) -> Option<usize> {
        let start = range.start;
        let is_macro = |name: &str| is_identifier(name) && !name.contains(char::is_lowercase);
        let after_call = self.after(start + 1);
        match self.tokens[range.clone()] {
            [";", ..] => Some(start + 1),
            ["_Pragma" | "__pragma", "(", ..] => Some(after_call),
            ["static_assert" | "_Static_assert" | "asm" | "__asm__", ..]
            | ["using", "namespace", ..] => {
                let end = self.steps(range.clone()).find(|&at| self.token(at) == ";");
                Some(end.map_or(range.end, |at| at + 1))
            }
            // Macros of headers that were not read, such as `CUB_NAMESPACE_BEGIN` or `REGISTER(f)`.
            [name, "(", ..] if is_macro(name) && name.len() > 3 => {
                let next = self.token(after_call);
                let goes_on = !is_identifier(next) || matches!(next, "noexcept" | "try");
                (!goes_on || after_call >= range.end).then_some(after_call)
            }
            [name, ..]
                if is_macro(name)
                    && ["NAMESPACE_", "_NAMESPACE", "_DECLS"]
                        .iter()
                        .any(|part| name.contains(part)) =>
            {
                (self.token(start + 1) != "::").then_some(start + 1)
            }
            _ => None,
        }
    }
}

impl<'a> Reader<'a> {
    /// Reads the token at `at`. Returns the next one to read, and whether the item has ended.
    fn step(&mut self, outline: &Outline<'a>, at: usize, end: usize) -> (usize, bool) {
        let (token, next) = (outline.token(at), outline.token(at + 1));
        let (item, mut after) = (&mut self.item, outline.after(at));
        match token {
            ";" => return (after, true),
            "," if item.body.is_none() || item.params.is_none() => {
                self.end_declarator(outline);
                (self.is_named, self.in_initialiser) = (false, false);
            }
            _ if self.in_initialiser => {}
            "template" if outline.before(at) == "::" => {}
            "template" if next == "<" => {
                after = outline.after(at + 1);
                self.is_confused |= after == at + 2;
                item.template = Some(at + 1);
                item.is_specialisation |= outline.token(at + 2) == ">";
            }
            "template" => (item.is_instantiation, item.is_specialisation) = (true, true),
            "extern" if next.starts_with('"') => after += 1,
            "[" if next == "[" => {}
            "[" => self.is_named = true,
            _ if next == "(" && ATTRIBUTES.contains(&token) => {
                after = outline.after(at + 1);
                // CUDA's marks are macros for these attributes.
                let is_mark = |word: &&str| matches!(word.trim_matches('_'), "global" | "device");
                if token == "__attribute__" && outline.tokens[at..after].iter().any(is_mark) {
                    item.head.push("__device__");
                }
            }
            "operator" if !self.is_named => {
                self.take_name(outline, at);
                // The first brackets of `operator()` are a part of its name.
                let symbol = if next == "(" {
                    outline.after(at + 1)
                } else {
                    at + 1
                };
                after = outline
                    .steps(symbol..end)
                    .find(|&at| matches!(outline.token(at), "(" | ";"))
                    .unwrap_or(end);
                self.item.params = Some(after).filter(|&at| outline.token(at) == "(");
                self.is_named = true;
            }
            "=" if !self.is_confused => (self.is_named, self.in_initialiser) = (true, true),
            ":" if item.params.is_some() => {
                (item.body, self.is_named) = (item.body.or(Some(at)), true)
            }
            ":" | "requires" => self.is_named |= item.params.is_some() || token == ":",
            "-" if next == ">" => self.is_named = true,
            "(" if !self.is_named => self.read_brackets(outline, at),
            "{" if item.params.is_some() => {
                // In `A() : b{1} {}`, only the last braces are the body.
                let initialises =
                    item.body.is_some() && !matches!(outline.before(at), ")" | "}" | "...");
                item.body.get_or_insert(at);
                if !initialises && outline.token(after) != "catch" {
                    return (after, true);
                }
            }
            "{" => self.read_braces(outline, at),
            "*" if !self.is_named => item.is_constant = self.is_constexpr,
            _ if is_identifier(token) => self.read_word(outline, at),
            _ => {}
        }
        (after, false)
    }

    fn read_word(&mut self, outline: &Outline<'a>, at: usize) {
        let word = outline.token(at);
        self.item.head.push(word);
        match word {
            "const" => self.item.is_constant = true,
            "constexpr" | "concept" => (self.item.is_constant, self.is_constexpr) = (true, true),
            "struct" | "class" | "union" | "enum" => drop(self.class_key.get_or_insert(word)),
            _ if TYPE_WORDS.contains(&word) && !self.is_named && self.item.params.is_none() => {
                self.name = None
            }
            _ if TYPE_WORDS.contains(&word)
                || QUALIFIERS.contains(&word)
                || SPECIFIERS.contains(&word) => {}
            // After the parameters, only another name with brackets shows that they were a macro's.
            _ if self.item.params.is_some() && outline.token(at + 1) != "(" => {}
            _ if !self.is_named => self.take_name(outline, at),
            _ => {}
        }
    }

    fn take_name(&mut self, outline: &Outline<'a>, at: usize) {
        let start = if outline.before(at) == "~" {
            at - 1
        } else {
            at
        };
        match self.name.filter(|_| outline.before(start) == "::") {
            Some(outer) => self.item.qualifiers.push(outline.token(outer)),
            None => self.item.qualifiers.clear(),
        }
        self.name = Some(at);
    }

    /// Reads a function's parameters, or the `(*name)` of a pointer.
    fn read_brackets(&mut self, outline: &Outline<'a>, open: usize) {
        let inside = outline.inside(open);
        let is_followed = matches!(outline.token(inside.end + 1), "(" | "[");
        if is_followed
            && outline
                .steps(inside.clone())
                .any(|at| matches!(outline.token(at), "*" | "&"))
        {
            let names = outline
                .steps(inside)
                .filter(|&at| is_identifier(outline.token(at)));
            let (constant, names): (Vec<_>, Vec<_>) =
                names.partition(|&at| QUALIFIERS.contains(&outline.token(at)));
            self.item.is_constant = self.is_constexpr || !constant.is_empty();
            (self.name, self.is_named) = (names.last().copied(), true);
            self.item.qualifiers.clear();
            // `void (*f(int))(int) { … }` is a function that returns a pointer.
            self.item.params = self
                .name
                .map(|at| at + 1)
                .filter(|&at| outline.token(at) == "(");
        } else if outline
            .token(open + 1)
            .starts_with(|c: char| c.is_ascii_digit() || "\"'-{".contains(c))
            && outline.token(inside.end + 1) != "{"
        {
            // `dim3 block(16, 16);` is a variable.
            self.is_named = matches!(outline.token(inside.end + 1), ";" | ",");
        } else if self.name.is_some() {
            self.item.params = Some(open);
        }
    }

    /// Reads the body of a class or an enum, or a variable's initialiser.
    fn read_braces(&mut self, outline: &Outline<'a>, open: usize) {
        let Some(key) = self.class_key.filter(|_| self.after_class.is_none()) else {
            self.is_named = true;
            return;
        };
        self.end_declarator(outline);
        let item = &mut self.item;
        if key == "enum" {
            let firsts = outline
                .steps(outline.inside(open))
                .filter(|&at| matches!(outline.before(at), "{" | ","));
            item.names.extend(firsts.map(|at| outline.token(at)));
        } else {
            (item.kind, item.body) = (Kind::Class, Some(open));
        }
        self.after_class = Some((outline.after(open), item.names.len()));
        self.is_named = false;
    }

    fn end_declarator(&mut self, outline: &Outline<'a>) {
        if let Some(at) = self.name.take() {
            self.item.names.push(outline.token(at));
            self.item.name_at = at;
            self.item.is_specialisation |=
                outline.token(at) != "operator" && outline.token(at + 1) == "<";
        }
    }

    fn finish(
        mut self,
        outline: &Outline<'a>,
        range: Range<usize>,
    ) -> (Item<'a>, Option<Item<'a>>) {
        self.end_declarator(outline);
        let mut item = Item { range, ..self.item };
        let only_names = item.has_any(&["typedef", "using", "namespace"]);
        if let Some((start, own_names)) = self.after_class {
            item.kind = if item.kind == Kind::Class {
                Kind::Class
            } else {
                Kind::Name
            };
            if only_names || item.names.len() == own_names {
                return (item, None);
            }
            let variables = Item {
                range: start..item.range.end.saturating_sub(1).max(start),
                kind: Kind::Variable,
                names: item.names.split_off(own_names),
                body: None,
                ..item.clone()
            };
            // A device variable's marks may stand ahead of the class, which must then stay with it.
            item.names.extend(&variables.names);
            return (item, Some(variables));
        }
        item.is_forward = !only_names
            && item.params.is_none()
            && self.class_key.is_some()
            && QUALIFIERS.contains(&outline.before(item.name_at));
        item.kind = match item.params {
            _ if item.names.is_empty() => Kind::Other,
            _ if only_names => Kind::Name,
            Some(_) => Kind::Function,
            None if item.is_forward => Kind::Name,
            None => Kind::Variable,
        };
        (item, None)
    }
}
