//! A preprocessor whose output is read, and never compiled.
//!
//! NVRTC cannot show preprocessed text and does not tell parameter names, and many kernels are made
//! by macros. This expands the user's own files well enough to see their declarations. It does not
//! read the toolkit's headers, and it gives up quietly on runaway input: what it yields is a guess
//! that the compiler then confirms or corrects.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::condition;
use crate::includes::{MAX_DEPTH, Target, Tree};
use crate::lex::{self, Piece, Token};

/// Tokens that may be read or made, in all.
const BUDGET: usize = 4 << 20;
/// How deep the arguments of macros may nest.
const MAX_NESTING: usize = 100;

/// A token after expansion.
#[derive(Clone, Debug)]
pub struct Word<'a> {
    pub text: Cow<'a, str>,
    /// Where it stands, or where the outermost macro that made it was used.
    pub origin: Span,
    /// It named a macro inside that macro's own expansion, and so stays as it is.
    is_final: bool,
}

/// Bytes of one file of the tree.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span {
    pub file: u32,
    pub start: u32,
    pub end: u32,
}

impl<'a> Word<'a> {
    fn new(text: impl Into<Cow<'a, str>>, origin: Span) -> Self {
        Self {
            text: text.into(),
            origin,
            is_final: false,
        }
    }

    fn of(token: &Token<'a>, file: usize) -> Self {
        let (file, start, end) = (file as u32, token.start as u32, token.end() as u32);
        Self::new(token.text, Span { file, start, end })
    }
}

/// The code of `tree` after the directives in `predefined` and its own.
pub fn expand<'a>(tree: &'a Tree, predefined: &'a str) -> Vec<Word<'a>> {
    let mut preprocessor = Preprocessor {
        tree,
        macros: HashMap::new(),
        expanding: HashSet::new(),
        once: HashSet::new(),
        guards: HashMap::new(),
        visits: vec![0; tree.computed.len()],
        waiting: Vec::new(),
        output: Vec::new(),
        budget: BUDGET,
    };
    for piece in lex::pieces(predefined) {
        if let Piece::Directive(tokens) = piece {
            preprocessor.define(tokens.get(1..).unwrap_or_default());
        }
    }
    preprocessor.read(0, 0);
    preprocessor.flush();
    preprocessor.output
}

struct Macro<'a> {
    name: &'a str,
    parameters: Option<Vec<&'a str>>,
    is_variadic: bool,
    body: Vec<&'a str>,
}

/// What is still to be scanned, last first.
enum Pending<'a> {
    Word(Word<'a>),
    EndOf(&'a str),
}

#[derive(Clone, Copy, PartialEq)]
enum Branch {
    Taken,
    NotYet,
    Passed,
}

struct Preprocessor<'a, 't> {
    tree: &'a Tree<'t>,
    macros: HashMap<&'a str, Rc<Macro<'a>>>,
    expanding: HashSet<&'a str>,
    once: HashSet<usize>,
    /// The macro of each file that lies wholly within one `#ifndef`.
    guards: HashMap<usize, &'a str>,
    visits: Vec<usize>,
    /// Code since the macros last changed.
    waiting: Vec<Word<'a>>,
    output: Vec<Word<'a>>,
    budget: usize,
}

impl<'a> Preprocessor<'a, '_> {
    fn spend(&mut self, tokens: usize) -> Option<()> {
        self.budget = self.budget.saturating_sub(tokens);
        (self.budget > 0).then_some(())
    }

    fn read(&mut self, file: usize, depth: usize) -> Option<()> {
        if self
            .guards
            .get(&file)
            .is_some_and(|guard| self.macros.contains_key(guard))
        {
            return Some(());
        }
        let (mut branches, mut guard) = (Vec::new(), None);
        for (index, piece) in lex::pieces(&self.tree.files[file].text.content).enumerate() {
            self.spend(1)?;
            guard = match &piece {
                Piece::Directive(tokens) => match &tokens[..] {
                    [Token { text: "ifndef", .. }, name] if index == 0 => Some(name.text),
                    [first, ..] if branches.len() == 1 && first.text.starts_with("el") => None,
                    _ => guard.filter(|_| !branches.is_empty()),
                },
                Piece::Code(_) => guard.filter(|_| !branches.is_empty()),
            };
            let is_live = branches
                .last()
                .is_none_or(|&branch| branch == Branch::Taken);
            let tokens = match piece {
                Piece::Code(token) => {
                    self.waiting.extend(is_live.then(|| Word::of(&token, file)));
                    continue;
                }
                Piece::Directive(tokens) => tokens,
            };
            let Some((directive, rest)) = tokens.split_first() else {
                continue;
            };
            match (directive.text, rest) {
                ("if" | "ifdef" | "ifndef", _) if !is_live => branches.push(Branch::Passed),
                ("if" | "ifdef" | "ifndef", _) => {
                    branches.push(self.test(directive.text, rest, file))
                }
                ("elif" | "elifdef" | "elifndef" | "else", _) => match branches.last_mut() {
                    Some(branch @ Branch::NotYet) => {
                        *branch = self.test(directive.text, rest, file)
                    }
                    Some(branch) => *branch = Branch::Passed,
                    None => {}
                },
                ("endif", _) => drop(branches.pop()),
                _ if !is_live => {}
                ("define", _) => self.define(rest),
                ("undef", [name, ..]) => {
                    self.flush();
                    self.macros.remove(name.text);
                }
                ("pragma", [Token { text: "once", .. }]) => drop(self.once.insert(file)),
                ("include" | "include_next", [operand, ..]) => {
                    if let Some(header) = self.header_at(file, operand.start) {
                        (depth < MAX_DEPTH).then_some(())?;
                        self.read(header, depth + 1)?;
                    }
                }
                _ => {}
            }
        }
        self.guards.extend(guard.map(|guard| (file, guard)));
        Some(())
    }

    fn target_at(&self, file: usize, offset: usize) -> Option<Target> {
        let sites = &self.tree.files[file].sites;
        let index = sites
            .binary_search_by_key(&offset, |site| site.operand.start)
            .ok()?;
        Some(sites[index].target)
    }

    fn header_at(&mut self, file: usize, offset: usize) -> Option<usize> {
        let mut target = self.target_at(file, offset)?;
        if let Target::Computed(site) = target {
            self.visits[site] += 1;
            target = self.tree.computed[site]
                .visits
                .get(self.visits[site] - 1)?
                .1;
        }
        match target {
            Target::File(header) if !self.once.contains(&header) => Some(header),
            _ => None,
        }
    }

    fn test(&mut self, directive: &str, tokens: &[Token<'a>], file: usize) -> Branch {
        let is_defined = tokens
            .first()
            .is_some_and(|name| self.macros.contains_key(name.text));
        let holds = match directive {
            "else" => true,
            "ifdef" | "elifdef" => is_defined,
            "ifndef" | "elifndef" => !is_defined,
            _ => self.evaluate(tokens, file),
        };
        if holds { Branch::Taken } else { Branch::NotYet }
    }

    fn evaluate(&mut self, mut tokens: &[Token<'a>], file: usize) -> bool {
        let truth = |holds| Word::new(if holds { "1" } else { "0" }, Span::default());
        let mut words = Vec::new();
        while let Some(token) = tokens.split_off_first() {
            let (word, used) = match (token.text, tokens) {
                ("defined", [Token { text: "(", .. }, name, _, ..]) => {
                    (truth(self.macros.contains_key(name.text)), 3)
                }
                ("defined", [name, ..]) => (truth(self.macros.contains_key(name.text)), 1),
                (_, [Token { text: "(", .. }, operand, ..])
                    if self.target_at(file, operand.start).is_some() =>
                {
                    let target = self.target_at(file, operand.start);
                    let close = tokens.iter().position(|token| token.text == ")");
                    let exists = !matches!(target, Some(Target::Unavailable(_)));
                    (truth(exists), close.map_or(tokens.len(), |close| close + 1))
                }
                _ => (Word::of(token, file), 0),
            };
            words.push(word);
            tokens = &tokens[used..];
        }
        let words = self.expand(words, 0);
        condition::holds(&words.iter().map(|word| &*word.text).collect::<Vec<_>>())
    }

    fn define(&mut self, tokens: &[Token<'a>]) {
        self.flush();
        let Some((name, rest)) = tokens.split_first() else {
            return;
        };
        let mut body: Vec<_> = rest.iter().map(|token| token.text).collect();
        let (mut parameters, mut is_variadic) = (None, false);
        if rest
            .first()
            .is_some_and(|open| open.text == "(" && open.start == name.end())
            && let Some(close) = body.iter().position(|&text| text == ")")
        {
            let list: Vec<_> = body.drain(..=close).collect();
            is_variadic = list.contains(&"...");
            let named = list[1..close]
                .split(|&text| text == ",")
                .filter_map(|p| p.first());
            parameters = Some(
                named
                    .map(|&p| if p == "..." { "__VA_ARGS__" } else { p })
                    .collect(),
            );
        }
        let name = name.text;
        self.macros.insert(
            name,
            Rc::new(Macro {
                name,
                parameters,
                is_variadic,
                body,
            }),
        );
    }

    fn flush(&mut self) {
        let waiting = std::mem::take(&mut self.waiting);
        let expanded = self.expand(waiting, 0);
        self.output.extend(expanded);
    }

    fn expand(&mut self, words: Vec<Word<'a>>, depth: usize) -> Vec<Word<'a>> {
        let mut pending: Vec<_> = words.into_iter().rev().map(Pending::Word).collect();
        let mut output = Vec::new();
        while let Some(mut word) = self.next(&mut pending) {
            let found = self.macros.get(&*word.text).cloned();
            let can_expand = !word.is_final && depth < MAX_NESTING && self.budget > 0;
            let Some(definition) = found.filter(|_| can_expand) else {
                output.push(word);
                continue;
            };
            word.is_final = self.expanding.contains(definition.name);
            let following = pending.iter().rev().find_map(|item| match item {
                Pending::Word(word) => Some(&*word.text),
                Pending::EndOf(_) => None,
            });
            if word.is_final || (definition.parameters.is_some() && following != Some("(")) {
                output.push(word);
                continue;
            }
            let arguments = self.arguments(&definition, &mut pending, &mut word.origin);
            let replacement = self.substitute(&definition, &arguments, depth);
            self.expanding.insert(definition.name);
            pending.push(Pending::EndOf(definition.name));
            let origin = word.origin;
            pending.extend(
                replacement
                    .into_iter()
                    .rev()
                    .map(|word| Pending::Word(Word { origin, ..word })),
            );
        }
        output
    }

    fn next(&mut self, pending: &mut Vec<Pending<'a>>) -> Option<Word<'a>> {
        loop {
            match pending.pop()? {
                Pending::Word(word) => return Some(word),
                Pending::EndOf(name) => self.expanding.remove(name),
            };
        }
    }

    /// Takes a call's arguments, and extends `origin` over them.
    fn arguments(
        &mut self,
        definition: &Macro,
        pending: &mut Vec<Pending<'a>>,
        origin: &mut Span,
    ) -> Vec<Vec<Word<'a>>> {
        let Some(parameters) = &definition.parameters else {
            return Vec::new();
        };
        self.next(pending);
        let (mut arguments, mut current, mut nesting) = (Vec::new(), Vec::new(), 0);
        while let Some(word) = self.next(pending) {
            self.spend(1);
            origin.end = origin.end.max(word.origin.end);
            let takes_rest = definition.is_variadic && arguments.len() + 1 >= parameters.len();
            match &*word.text {
                ")" if nesting == 0 => break,
                "," if nesting == 0 && !takes_rest => {
                    arguments.push(std::mem::take(&mut current));
                    continue;
                }
                "(" => nesting += 1,
                ")" => nesting -= 1,
                _ => {}
            }
            current.push(word);
        }
        arguments.push(current);
        arguments.resize(parameters.len(), Vec::new());
        arguments
    }

    fn substitute(
        &mut self,
        definition: &Macro<'a>,
        arguments: &[Vec<Word<'a>>],
        depth: usize,
    ) -> Vec<Word<'a>> {
        let body = &definition.body;
        let mut output: Vec<Word> = Vec::new();
        // Whether the left side of a `##` came to nothing.
        let mut left_is_empty = true;
        for (at, &text) in body
            .iter()
            .enumerate()
            .filter(|(_, text)| !matches!(**text, "#" | "##"))
        {
            let before = at.checked_sub(1).map(|before| body[before]);
            let is_pasted = before == Some("##");
            let index = definition
                .parameters
                .iter()
                .flatten()
                .position(|&name| name == text);
            let mut words = match index.map(|index| &arguments[index]) {
                // Only that it is a string matters here, and `extern "C"` is never made this way.
                Some(_) if before == Some("#") => vec![Word::new("\"\"", Span::default())],
                Some(words) if is_pasted || body.get(at + 1) == Some(&"##") => words.clone(),
                Some(words) => self.expand(words.clone(), depth + 1),
                None => vec![Word::new(text, Span::default())],
            };
            let is_empty = words.is_empty();
            let mut cost = words.len() + 1;
            if is_pasted
                && !left_is_empty
                && let Some(left) = output.last_mut()
            {
                if left.text == "," {
                    // `, ## __VA_ARGS__` drops the comma if there are no arguments.
                    output.truncate(output.len() - usize::from(is_empty));
                } else if !is_empty {
                    *left = Word::new(
                        format!("{}{}", left.text, words.remove(0).text),
                        left.origin,
                    );
                    cost += left.text.len();
                }
            }
            left_is_empty = is_empty && (left_is_empty || !is_pasted);
            output.append(&mut words);
            if self.spend(cost).is_none() {
                break;
            }
        }
        output
    }
}
