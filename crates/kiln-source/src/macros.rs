//! A preprocessor for reading a source, since NVRTC cannot show preprocessed text.
//!
//! It expands the user's own files, and does not read the toolkit's headers. So its result is a
//! guess where a condition tests one of their macros: [`Expansion::tested`] lists the candidates,
//! for the compiler to confirm. On runaway input it stops, and says so.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use crate::condition;
use crate::includes::{MAX_DEPTH, Target, Tree, header_name};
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
    pub gap: Gap,
    /// It named a macro inside that macro's own expansion, and so stays as it is.
    is_final: bool,
}

/// What lies between a word and the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// Nothing, as between the halves of `+=`, which the lexer does not join.
    None,
    /// The start or end of a macro's or an argument's expansion.
    Seam,
    Space,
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
            gap: Gap::Seam,
            is_final: false,
        }
    }

    fn of(token: &Token<'a>, file: usize) -> Self {
        let (file, start, end) = (file as u32, token.start as u32, token.end() as u32);
        Self {
            gap: if token.is_spaced {
                Gap::Space
            } else {
                Gap::None
            },
            ..Self::new(token.text, Span { file, start, end })
        }
    }
}

/// Writes words as text that reads back as the same tokens.
pub fn spell<'a>(words: impl IntoIterator<Item = (&'a str, Gap)>) -> String {
    let mut text = String::new();
    for (word, gap) in words {
        if gap != Gap::None && !text.is_empty() {
            text.push(' ');
        }
        text += word;
    }
    text
}

/// A source after preprocessing.
#[derive(Default)]
pub struct Expansion<'a> {
    pub words: Vec<Word<'a>>,
    /// Each `#include` that no condition skipped, in order.
    pub includes: Vec<Include>,
    /// The macros that conditions tested, and that the user's files do not define.
    pub tested: BTreeSet<Cow<'a, str>>,
    /// False if it stopped at a limit.
    pub is_complete: bool,
    /// What each text that was given to follow the source expands to.
    pub afterwards: Vec<String>,
    /// The computed includes that had no header yet: each site, its visit, and the name it gave.
    guesses: Vec<(usize, usize, String)>,
}

#[derive(Clone, Copy)]
pub struct Include {
    pub file: usize,
    /// Where the header's name starts.
    pub offset: usize,
    pub target: Target,
}

/// The code of `tree` after the directives in `predefined` and its own.
pub fn expand<'a>(tree: &'a Tree, predefined: &'a str) -> Vec<Word<'a>> {
    preprocess(tree, predefined, &[]).words
}

/// Follows the includes that macros name, as far as the user's own macros tell. The compiler checks
/// each name anyway, but a right guess saves a compile.
pub fn guess_includes(tree: &mut Tree, predefined: &str) {
    // Each pass reads the headers that the one before it found.
    for _ in 0..if tree.computed.is_empty() { 0 } else { 8 } {
        let guesses = preprocess(tree, predefined, &[]).guesses;
        let mut is_news = false;
        for (site, visit, name) in guesses
            .iter()
            .filter(|(.., name)| header_name(name).is_some())
        {
            is_news |= tree.learn(*site, *visit, name);
        }
        if !is_news {
            return;
        }
    }
}

/// Like [`expand`], with what it saw on the way. Each of `afterwards` is expanded by itself, with
/// the macros at the end of the source.
pub fn preprocess<'a>(
    tree: &'a Tree,
    predefined: &'a str,
    afterwards: &'a [String],
) -> Expansion<'a> {
    let mut preprocessor = Preprocessor {
        tree,
        macros: HashMap::new(),
        expanding: HashSet::new(),
        once: HashSet::new(),
        guards: HashMap::new(),
        visits: vec![0; tree.computed.len()],
        waiting: Vec::new(),
        output: Expansion::default(),
        defined_by_user: HashSet::new(),
        after_seam: false,
        budget: BUDGET,
    };
    for piece in lex::pieces(predefined) {
        if let Piece::Directive(tokens) = piece {
            preprocessor.define(tokens.get(1..).unwrap_or_default());
        }
    }
    preprocessor.defined_by_user.clear();
    let is_read = preprocessor.read(0, 0).is_some();
    preprocessor.flush();
    for text in afterwards {
        let words = lex::tokens(text).map(|token| Word::of(&token, 0)).collect();
        let words = preprocessor.expand(words, 0);
        let text = spell(words.iter().map(|word| (&*word.text, word.gap)));
        preprocessor.output.afterwards.push(text);
    }
    let mut output = preprocessor.output;
    output
        .tested
        .retain(|name| !preprocessor.defined_by_user.contains(&**name));
    output.is_complete = is_read && preprocessor.budget > 0;
    output
}

struct Macro<'a> {
    name: &'a str,
    parameters: Option<Vec<&'a str>>,
    is_variadic: bool,
    body: Vec<Token<'a>>,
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
    output: Expansion<'a>,
    defined_by_user: HashSet<&'a str>,
    /// Whether a macro's expansion has just ended.
    after_seam: bool,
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
                ("include" | "include_next", [_, ..]) => {
                    if let Some(header) = self.header_at(file, rest) {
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

    fn header_at(&mut self, file: usize, operand: &[Token<'a>]) -> Option<usize> {
        let offset = operand.first()?.start;
        let mut target = self.target_at(file, offset)?;
        if let Target::Computed(site) = target {
            let visit = self.visits[site];
            self.visits[site] += 1;
            let Some((_, known)) = self.tree.computed[site].visits.get(visit) else {
                let words = self.expand(
                    operand.iter().map(|token| Word::of(token, file)).collect(),
                    0,
                );
                self.output.guesses.push((site, visit, as_written(&words)));
                return None;
            };
            target = *known;
        }
        self.output.includes.push(Include {
            file,
            offset,
            target,
        });
        match target {
            Target::File(header) if !self.once.contains(&header) => Some(header),
            _ => None,
        }
    }

    fn test(&mut self, directive: &str, tokens: &[Token<'a>], file: usize) -> Branch {
        let is_defined = tokens
            .first()
            .is_some_and(|name| self.macros.contains_key(name.text));
        let names = tokens
            .iter()
            .map(|token| token.text)
            .filter(|name| lex::is_identifier(name));
        self.output.tested.extend(names.map(Cow::from));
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
        let names = words.iter().filter(|word| lex::is_identifier(&word.text));
        self.output
            .tested
            .extend(names.map(|word| word.text.clone()));
        condition::holds(&words.iter().map(|word| &*word.text).collect::<Vec<_>>())
    }

    fn define(&mut self, tokens: &[Token<'a>]) {
        self.flush();
        let Some((name, rest)) = tokens.split_first() else {
            return;
        };
        let mut body = rest.to_vec();
        let (mut parameters, mut is_variadic) = (None, false);
        if rest
            .first()
            .is_some_and(|open| open.text == "(" && open.start == name.end())
            && let Some(close) = body.iter().position(|token| token.text == ")")
        {
            let list: Vec<_> = body.drain(..=close).map(|token| token.text).collect();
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
        self.defined_by_user.insert(name);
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
        self.output.words.extend(expanded);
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
            let mut replacement = self.substitute(&definition, &arguments, depth);
            if let Some(first) = replacement.first_mut() {
                first.gap = word.gap.max(Gap::Seam);
            }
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
                Pending::Word(mut word) => {
                    if std::mem::take(&mut self.after_seam) {
                        word.gap = word.gap.max(Gap::Seam);
                    }
                    return Some(word);
                }
                Pending::EndOf(name) => {
                    self.expanding.remove(name);
                    self.after_seam = true;
                }
            }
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
        let mut after_argument = false;
        for (at, token) in body
            .iter()
            .enumerate()
            .filter(|(_, token)| !matches!(token.text, "#" | "##"))
        {
            let before = at.checked_sub(1).map(|before| body[before].text);
            let is_pasted = before == Some("##");
            let index = definition
                .parameters
                .iter()
                .flatten()
                .position(|&name| name == token.text);
            let mut words = match index.map(|index| &arguments[index]) {
                Some(words) if before == Some("#") => {
                    let literal = quoted(words);
                    self.spend(literal.len());
                    vec![Word::new(literal, Span::default())]
                }
                Some(words)
                    if is_pasted || body.get(at + 1).is_some_and(|next| next.text == "##") =>
                {
                    words.clone()
                }
                Some(words) => self.expand(words.clone(), depth + 1),
                None => vec![Word::new(token.text, Span::default())],
            };
            if let Some(first) = words.first_mut() {
                first.gap = match token.is_spaced {
                    true => Gap::Space,
                    false if after_argument || index.is_some() => Gap::Seam,
                    false => Gap::None,
                };
            }
            after_argument = index.is_some();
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
                    left.text = format!("{}{}", left.text, words.remove(0).text).into();
                    left.is_final = false;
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

/// Words with only the spaces that their source had.
fn as_written(words: &[Word]) -> String {
    let gap = |word: &Word| {
        if word.gap == Gap::Space {
            Gap::Space
        } else {
            Gap::None
        }
    };
    spell(words.iter().map(|word| (&*word.text, gap(word))))
}

/// The string literal that `#` makes of an argument.
fn quoted(words: &[Word]) -> String {
    format!(
        "\"{}\"",
        as_written(words).replace('\\', "\\\\").replace('"', "\\\"")
    )
}
