//! Finds the declarations that device code reaches. Each token is looked at once.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::{Depth, Keep, Rejected};
use crate::lex::{self, is_identifier};
use crate::outline::{Item, Kind, Outline, QUALIFIERS};

/// Functions that the language calls with no mention, for range loops and structured bindings.
const CALLED_IMPLICITLY: [&str; 4] = ["begin", "end", "get", "swap"];

/// Words that an expression follows, where any other word would be the type of a declaration.
const BEFORE_EXPRESSIONS: [&str; 6] = ["return", "else", "do", "case", "sizeof", "throw"];

pub(super) struct Reached<'a> {
    pub keeps: Vec<Keep>,
    pub mentioned: HashSet<&'a str>,
    pub called: HashSet<&'a str>,
}

/// A way in which kept code can name something.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Naming {
    Mention,
    /// `f(…)` or `f<…>`, but not `x.f(…)`.
    Call,
    /// The same, with `x.f(…)`.
    AnyCall,
    /// In a device function that has no local or parameter of that name.
    FreeUse,
}

/// When a declaration is kept.
enum Rule<'a> {
    Always,
    Never,
    When(Naming, Vec<&'a str>),
}

struct Search<'a> {
    outline: &'a Outline<'a>,
    depth: Depth,
    keeps: Vec<Keep>,
    /// The most that may be kept of each item.
    ceilings: Vec<Keep>,
    /// Whether each item's rule is met, and whether its class, if it has one, is kept.
    met: Vec<(bool, bool)>,
    waiting: HashMap<(Naming, &'a str), Vec<usize>>,
    /// Members that are defined outside of their class, by the class's name.
    outside_members: HashMap<&'a str, Vec<usize>>,
    unread: Vec<usize>,
    mentioned: HashSet<&'a str>,
    called: HashSet<&'a str>,
}

pub(super) fn search<'a>(
    outline: &'a Outline<'a>,
    depth: Depth,
    wanted: &'a [String],
    rejected: &Rejected,
) -> Reached<'a> {
    let items = &outline.items;
    let mut search = Search {
        outline,
        depth,
        keeps: vec![Keep::Nothing; items.len()],
        ceilings: vec![Keep::Whole; items.len()],
        met: vec![(false, true); items.len()],
        waiting: HashMap::new(),
        outside_members: HashMap::new(),
        unread: Vec::new(),
        mentioned: HashSet::new(),
        called: HashSet::new(),
    };
    let names_of = |is_wanted: &dyn Fn(&Item) -> bool| -> HashSet<&str> {
        let chosen = items
            .iter()
            .filter(|item| item.parent.is_none() && is_wanted(item));
        chosen.flat_map(|item| item.names.iter().copied()).collect()
    };
    let classes = names_of(&|item| item.kind == Kind::Class);
    let primaries = names_of(&|item| !item.is_specialisation);
    for (index, item) in items.iter().enumerate() {
        let class = item.qualifiers.iter().find(|name| classes.contains(*name));
        let rule = match depth {
            Depth::Nothing => Rule::Always,
            Depth::Unmentioned => lenient_rule(item),
            Depth::Unreached => rule(outline, item, class.is_some(), &primaries),
        };
        if depth == Depth::Unreached {
            let most = if item.is_marked_host() && item.is_host_function() {
                Keep::Signature
            } else {
                Keep::Whole
            };
            search.ceilings[index] = rejected
                .ceilings
                .get(&index)
                .map_or(most, |&keep| keep.min(most));
        }
        search.met[index].1 = item.parent.is_none();
        if let Some(class) = class
            .filter(|_| depth == Depth::Unreached && item.parent.is_none() && !is_exported(item))
        {
            search.met[index].1 = false;
            search.outside_members.entry(class).or_default().push(index);
        }
        match rule {
            Rule::Always => search.meet(index, (true, false)),
            Rule::Never => {}
            Rule::When(naming, names) => {
                for name in names {
                    search
                        .waiting
                        .entry((naming, name))
                        .or_default()
                        .push(index);
                }
            }
        }
    }
    let wanted = wanted
        .iter()
        .flat_map(|code| lex::tokens(code))
        .map(|token| token.text);
    for name in wanted.chain(CALLED_IMPLICITLY) {
        search.note(Naming::Mention, name);
    }
    while let Some(index) = search.unread.pop() {
        search.read(index);
    }
    Reached {
        keeps: search.keeps,
        mentioned: search.mentioned,
        called: search.called,
    }
}

fn lenient_rule<'a>(item: &Item<'a>) -> Rule<'a> {
    let is_defined =
        item.kind == Kind::Function && item.body.is_some() && item.name() != "operator";
    let is_free = item.parent.is_none() && item.qualifiers.is_empty() && !item.is_device();
    match is_free && (is_defined || item.is_host_variable()) {
        true => Rule::When(Naming::Mention, item.names.clone()),
        false => Rule::Always,
    }
}

/// `primaries` has every name that the source declares itself, and does not just specialise.
fn rule<'a>(
    outline: &Outline<'a>,
    item: &Item<'a>,
    is_outside_member: bool,
    primaries: &HashSet<&str>,
) -> Rule<'a> {
    let when = |naming| Rule::When(naming, item.names.clone());
    let is_member = item.parent.is_some() || is_outside_member;
    if item.is_host_function() {
        let tokens = &outline.tokens[item.range.clone()];
        let launches = || tokens.windows(2).any(|pair| pair == ["<<", "<"]);
        let streams = || {
            tokens
                .iter()
                .any(|token| matches!(*token, "ostream" | "istream"))
        };
        let is_guide = item.name_at
            == item
                .template
                .map_or(item.range.start, |open| outline.after(open))
            && item.body.is_none();
        return match () {
            _ if item.parent.is_some() && is_implicit(item) && !item.has("friend") => Rule::Always,
            _ if item.is_marked_host() || item.is_instantiation || launches() || streams() => {
                Rule::Never
            }
            _ if is_member
                && (is_implicit(item) || item.qualifiers.last() == Some(&item.name())) =>
            {
                Rule::Always
            }
            _ if is_member => when(Naming::AnyCall),
            _ if item.name() == "operator" => {
                Rule::When(Naming::Mention, parameter_types(outline, item))
            }
            // `const Size size(width, height);` looks like a function, and so does a deduction guide.
            _ if item.body.is_none() && (item.is_constant || is_guide) => when(Naming::Mention),
            _ => when(Naming::Call),
        };
    }
    match item.kind {
        Kind::Function
            if item.has("__global__") && (item.body.is_some() || item.is_instantiation) =>
        {
            Rule::Always
        }
        Kind::Function if is_member || item.name() == "operator" || is_exported(item) => {
            Rule::Always
        }
        Kind::Variable if item.is_device() => Rule::Always,
        Kind::Variable if item.is_host_variable() => when(Naming::FreeUse),
        Kind::Other => Rule::Always,
        // The templates of headers that were not read can use their specialisations.
        _ if item.names.is_empty() || !primaries.contains(item.name()) => Rule::Always,
        _ => when(Naming::Mention),
    }
}

/// Whether it is a device function that another unit could be linked to.
fn is_exported(item: &Item) -> bool {
    let is_local = item.has_any(&[
        "static",
        "inline",
        "__inline__",
        "__inline",
        "__forceinline__",
        "constexpr",
    ]);
    let is_emitted = item.is_instantiation || (item.body.is_some() && item.template.is_none());
    item.kind == Kind::Function && item.is_device() && is_emitted && !is_local
}

pub(super) fn is_virtual(item: &Item) -> bool {
    item.has_any(&["virtual", "override", "final"])
}

/// Whether a member function can be called, or shape its class, without being named.
pub(super) fn is_implicit(item: &Item) -> bool {
    item.is_constructor
        || item.name() == "operator"
        || is_virtual(item)
        || CALLED_IMPLICITLY[..2].contains(&item.name())
}

/// The `Point` and `float3` of `(const geometry::Point& a, float3 b)`.
fn parameter_types<'a>(outline: &Outline<'a>, item: &Item) -> Vec<&'a str> {
    let type_of = |param| {
        let is_type = |&at: &usize| {
            let token = outline.token(at);
            is_identifier(token) && !QUALIFIERS.contains(&token) && outline.token(at + 1) != "::"
        };
        outline
            .steps(param)
            .find(is_type)
            .map(|at| outline.token(at))
    };
    let params = item.params.map_or(Vec::new(), |open| outline.list(open));
    params.into_iter().filter_map(type_of).collect()
}

impl<'a> Search<'a> {
    fn meet(&mut self, index: usize, (rule, class): (bool, bool)) {
        let before = self.met[index];
        self.met[index] = (before.0 || rule, before.1 || class);
        if self.met[index] == (true, true)
            && before != (true, true)
            && self.ceilings[index] != Keep::Nothing
        {
            self.keeps[index] = self.ceilings[index];
            self.unread.push(index);
        }
    }

    fn note(&mut self, naming: Naming, name: &'a str) {
        match naming {
            Naming::Mention if !self.mentioned.insert(name) => return,
            Naming::AnyCall if !self.called.insert(name) => return,
            _ => {}
        }
        for index in self.waiting.remove(&(naming, name)).unwrap_or_default() {
            self.meet(index, (true, false));
        }
        for index in self.outside_members.remove(name).unwrap_or_default() {
            self.meet(index, (false, true));
        }
    }

    /// Notes the names in the kept part of an item.
    fn read(&mut self, index: usize) {
        let items = &self.outline.items;
        let item = &items[index];
        let end = match self.keeps[index] {
            Keep::Placeholder => return,
            Keep::Signature => item.body.unwrap_or(item.range.end),
            _ => item.range.end,
        };
        let is_prototype = item.kind == Kind::Function && item.body.is_none() && !item.is_device();
        if self.depth == Depth::Unmentioned && is_prototype {
            return;
        }
        let mut start = item.range.start;
        let members = items.iter().enumerate().skip(index + 1);
        for (member, Item { range, .. }) in
            members.take_while(|(_, other)| other.parent == Some(index))
        {
            self.read_tokens(item, start..range.start);
            self.meet(member, (false, true));
            start = range.end;
        }
        // The variables of `struct A {} b;` are an item of their own.
        let variables = items[index + 1..]
            .iter()
            .find(|other| other.parent != Some(index));
        let end = variables.map_or(end, |other| end.min(other.range.start));
        self.read_tokens(item, start..end);
        if item.kind == Kind::Function
            && item.is_device()
            && item.parent.is_none()
            && item.qualifiers.is_empty()
        {
            self.read_free_names(item);
        }
        if item.kind == Kind::Variable {
            item.names
                .iter()
                .for_each(|name| self.note(Naming::Mention, name));
        }
    }

    fn read_tokens(&mut self, item: &Item, range: Range<usize>) {
        let outline = self.outline;
        for at in range.filter(|&at| is_identifier(outline.token(at))) {
            let name = outline.token(at);
            self.note(Naming::Mention, name);
            if matches!(outline.token(at + 1), "(" | "<")
                && at != item.name_at
                && !self.follows_type(at)
            {
                self.note(Naming::AnyCall, name);
                if !self.is_member_access(at) {
                    self.note(Naming::Call, name);
                }
            }
        }
    }

    /// Host programs often name their variables like a kernel's parameters. Those are not uses.
    fn read_free_names(&mut self, item: &Item) {
        let outline = self.outline;
        let mut locals = HashSet::new();
        for at in item
            .range
            .clone()
            .filter(|&at| is_identifier(outline.token(at)))
        {
            if self.is_member_access(at)
                || !self
                    .waiting
                    .contains_key(&(Naming::FreeUse, outline.token(at)))
            {
                continue;
            }
            if self.follows_type(at)
                || matches!(
                    outline.before(at),
                    "*" | "&" | "&&" | ">" | ">>" | "," | "{" | "::"
                )
            {
                locals.insert(outline.token(at));
            } else if !locals.contains(outline.token(at)) {
                self.note(Naming::FreeUse, outline.token(at));
            }
        }
    }

    fn follows_type(&self, at: usize) -> bool {
        let before = self.outline.before(at);
        is_identifier(before) && !BEFORE_EXPRESSIONS.contains(&before) && before != "template"
    }

    fn is_member_access(&self, at: usize) -> bool {
        matches!(self.outline.tokens[..at], [.., "."] | [.., "-", ">"])
    }
}
