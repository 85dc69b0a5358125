//! Finds and reads every file that a source may include.
//!
//! No compiler lists the files it read, and each has places of its own where it looks: the working
//! folder, for one. So kiln does not let compilers look. It follows every `#include` itself,
//! whether or not its branch is taken, and hands the compiler copies in which each include names
//! another copy (see [`render`](crate::render)). What was compiled is then exactly what was read,
//! which is what makes a cache entry's list of files complete. An include that cannot be served
//! names a copy that does not exist, so it is an error only if the compiler reaches it.
//!
//! A name that a macro computes is known only to the compiler. Such a site reports the name in the
//! log each time it is visited, and the build is repeated until every report agrees with what the
//! site was given.

use std::collections::HashMap;
use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::lex::{self, Piece, Token};
use crate::{Text, read};

/// How deep includes may nest.
pub const MAX_DEPTH: usize = 128;

/// A source, as file 0, and the headers that it may include.
pub struct Tree<'a> {
    pub files: Vec<File>,
    pub computed: Vec<Computed>,
    /// The error message for each header that could not be read.
    pub problems: Vec<String>,
    pub lookups: Lookups,
    /// The names that are left to the compiler's own headers.
    pub built_in: Vec<String>,
    /// The headers whose text the caller provides.
    pub replaced: Vec<Replaced>,
    folders: &'a [PathBuf],
    is_built_in: &'a dyn Fn(&str) -> bool,
    replaces: Replaces<'a>,
    /// Files by their canonical path, so that `#pragma once` sees one file under any spelling.
    known: HashMap<PathBuf, usize>,
    /// What each path gave when it was first opened.
    opened: HashMap<PathBuf, Target>,
    scanned: usize,
    listings: Listings,
}

/// The entries of each folder where a header was missing, by their names in lower case.
type Listings = HashMap<PathBuf, HashMap<OsString, OsString>>;

/// What a search for headers saw of the file system. A cached build holds while all of it does.
#[derive(Default)]
pub struct Lookups {
    /// Each header that was read, with its bytes.
    pub read: Vec<(PathBuf, Vec<u8>)>,
    /// Each path where a header was looked for and not found.
    pub absent: Vec<PathBuf>,
    /// Whether the source also depends on something else, such as the time of day.
    pub is_incomplete: bool,
}

pub struct File {
    pub text: Text,
    /// In the order of the text.
    pub sites: Vec<Site>,
    depth: usize,
}

/// A place that names a header.
pub struct Site {
    /// The name with its quotes, or the macro that gives it.
    pub operand: Range<usize>,
    pub target: Target,
}

/// Each number is an index into the matching list of the tree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    File(usize),
    BuiltIn(usize),
    Replaced(usize),
    Unavailable(usize),
    Computed(usize),
}

/// A header that is not read. The caller gives the compiler a text for it.
pub struct Replaced {
    pub name: String,
    /// The message for an error, if it was replaced only because it was not found.
    pub absence: Option<String>,
}

/// How far the search for a header has come.
#[derive(Clone, Copy)]
pub enum Search<'a> {
    /// It is in this include folder.
    InFolder(&'a Path),
    /// It is in none of the user's folders.
    NotTheUsers,
    /// The compiler lacks it too, and it is named in angle brackets.
    Absent,
}

/// Says whether a header of this name is to be [`Replaced`].
pub type Replaces<'a> = &'a dyn Fn(&str, Search) -> bool;

/// What names a header.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Include,
    /// `__has_include`, which must get the true answer.
    Test,
}

/// An include whose name a macro gives.
pub struct Computed {
    pub file: usize,
    offset: usize,
    pub line: usize,
    pub operand: String,
    /// The name, with its quotes, at each visit.
    pub visits: Vec<(String, Target)>,
}

impl File {
    /// Where the file's own text starts, after any lines that kiln put ahead of it.
    fn own_start(&self) -> usize {
        const MARKER: &str = "\n#line 1\n";
        let found = self.text.content.rfind(MARKER);
        found.map_or(0, |at| at + MARKER.len())
    }

    pub fn own_text(&self) -> &str {
        &self.text.content[self.own_start()..]
    }

    /// The line, from 1, that holds a byte.
    pub fn line_at(&self, offset: usize) -> u32 {
        let before = self.text.content.get(self.own_start()..offset);
        before.unwrap_or_default().matches('\n').count() as u32 + 1
    }

    /// The byte at a line and a column, both from 1.
    pub fn offset_at(&self, line: u32, column: u32) -> usize {
        let before = self
            .own_text()
            .split_inclusive('\n')
            .take(line.saturating_sub(1) as usize);
        self.own_start() + before.map(str::len).sum::<usize>() + column.saturating_sub(1) as usize
    }
}

impl<'a> Tree<'a> {
    pub fn read(
        source: &Text,
        folders: &'a [PathBuf],
        is_built_in: &'a dyn Fn(&str) -> bool,
    ) -> Self {
        Self::read_replacing(source, folders, is_built_in, &|_, _| false)
    }

    pub fn read_replacing(
        source: &Text,
        folders: &'a [PathBuf],
        is_built_in: &'a dyn Fn(&str) -> bool,
        replaces: Replaces<'a>,
    ) -> Self {
        let mut tree = Self {
            files: vec![File {
                text: source.clone(),
                sites: Vec::new(),
                depth: 0,
            }],
            computed: Vec::new(),
            problems: Vec::new(),
            lookups: Lookups::default(),
            built_in: Vec::new(),
            replaced: Vec::new(),
            replaces,
            folders,
            is_built_in,
            known: HashMap::new(),
            opened: HashMap::new(),
            scanned: 0,
            listings: Listings::new(),
        };
        tree.scan_new_files();
        tree
    }

    /// Records the header's name that the compiler reported for one visit of a computed include.
    /// Returns whether that is news, in which case the source must be compiled again.
    pub fn learn(&mut self, site: usize, visit: usize, name: &str) -> bool {
        let Some(Computed { file, visits, .. }) = self.computed.get(site) else {
            return false;
        };
        if visit > visits.len() || visits.get(visit).is_some_and(|(given, _)| given == name) {
            return false;
        }
        let target = match header_name(name) {
            Some(spelled) => self.resolve(*file, spelled, false, Purpose::Include),
            None => self.unavailable(format!("#include needs \"FILE\" or <FILE>, not `{name}`")),
        };
        let visits = &mut self.computed[site].visits;
        visits.truncate(visit);
        visits.push((name.to_owned(), target));
        self.scan_new_files();
        true
    }

    fn scan_new_files(&mut self) {
        while let Some(file) = self.files.get(self.scanned) {
            let content = file.text.content.clone();
            for piece in lex::pieces(&content) {
                match piece {
                    Piece::Directive(tokens) => self.scan_directive(&content, &tokens),
                    Piece::Code(token) => self.note_clock(&token),
                }
            }
            self.scanned += 1;
        }
    }

    fn note_clock(&mut self, token: &Token) {
        if matches!(token.text, "__DATE__" | "__TIME__" | "__TIMESTAMP__") {
            self.lookups.is_incomplete = true;
        }
    }

    fn scan_directive(&mut self, content: &str, tokens: &[Token]) {
        tokens.iter().for_each(|token| self.note_clock(token));
        let [directive, first, ..] = tokens else {
            return;
        };
        let end = tokens[tokens.len() - 1].end();
        match directive.text {
            "include" | "include_next" | "import" => {
                let is_next = directive.text == "include_next";
                if !self.add_site(content, first.start..end, is_next, Purpose::Include) {
                    self.add_computed_site(content, &tokens[1..], first.start..end);
                }
            }
            "embed" => self.lookups.is_incomplete = true,
            "if" | "elif" | "define" => {
                let parameters = if directive.text == "define" {
                    parameters(tokens)
                } else {
                    &[]
                };
                for window in tokens.windows(3) {
                    // Libraries wrap the operator in macros such as `MY_HAS_INCLUDE`.
                    if window[1].text == "("
                        && window[0].text.to_ascii_lowercase().contains("has_include")
                        && !parameters.iter().any(|name| name.text == window[2].text)
                        && !self.add_site(
                            content,
                            window[2].start..end,
                            window[0].text.ends_with("next"),
                            Purpose::Test,
                        )
                    {
                        self.lookups.is_incomplete = true;
                    }
                }
            }
            _ => {}
        }
    }

    /// Adds a site if the text in `rest` starts with a header's name.
    fn add_site(
        &mut self,
        content: &str,
        rest: Range<usize>,
        is_next: bool,
        purpose: Purpose,
    ) -> bool {
        let Some(spelled) = header_name(&content[rest.clone()]) else {
            return false;
        };
        let target = self.resolve(self.scanned, spelled, is_next, purpose);
        let sites = &mut self.files[self.scanned].sites;
        if sites
            .last()
            .is_none_or(|last| last.operand.end <= rest.start)
        {
            sites.push(Site {
                operand: rest.start..rest.start + spelled.len(),
                target,
            });
        }
        true
    }

    fn add_computed_site(&mut self, content: &str, tokens: &[Token], operand: Range<usize>) {
        let mut text = String::new();
        for (index, token) in tokens.iter().enumerate() {
            if index > 0 && tokens[index - 1].end() < token.start {
                text.push(' ');
            }
            text.push_str(token.text);
        }
        let target = Target::Computed(self.computed.len());
        let earlier = self
            .computed
            .last()
            .filter(|site| site.file == self.scanned);
        let (offset, line) = earlier.map_or((0, 1), |site| (site.offset, site.line));
        self.computed.push(Computed {
            file: self.scanned,
            offset: operand.start,
            line: line + content[offset..operand.start].matches('\n').count(),
            operand: text,
            visits: Vec::new(),
        });
        self.files[self.scanned]
            .sites
            .push(Site { operand, target });
    }

    fn resolve(&mut self, from: usize, spelled: &str, is_next: bool, purpose: Purpose) -> Target {
        let name = spelled[1..spelled.len() - 1].replace('\\', "/");
        let includer = self.files[from].text.clone();
        let mut places = Vec::new();
        if let Some(folder) = includer
            .folder
            .as_ref()
            .filter(|_| spelled.starts_with('"') && !is_next)
        {
            let shown = Path::new(&includer.name).parent().unwrap_or(Path::new(""));
            places.push((folder.clone(), shown));
            if name == includer.name {
                // This is `#include __FILE__`, whose name is relative to the working folder.
                places.push((absolute(Path::new(".")), Path::new("")));
            }
        }
        let holds_includer = |folder: &PathBuf| {
            includer
                .folder
                .as_ref()
                .is_some_and(|own| own.starts_with(absolute(folder)))
        };
        let passed = self
            .folders
            .iter()
            .position(holds_includer)
            .filter(|_| is_next);
        let folders = &self.folders[passed.map_or(0, |index| index + 1)..];
        places.extend(
            folders
                .iter()
                .map(|folder| (absolute(folder), folder.as_path())),
        );
        if Path::new(&name).is_absolute() {
            places = vec![(PathBuf::new(), Path::new(""))];
        }

        let replaces = self.replaces;
        let replaces = |search| purpose == Purpose::Include && replaces(&name, search);
        for (folder, shown) in &places {
            let path = folder.join(&name);
            let is_beside = includer.folder.as_ref() == Some(folder);
            if !is_beside && replaces(Search::InFolder(folder)) && path.is_file() {
                return self.replace(&name, None);
            }
            if let Some(&target) = self.opened.get(&path) {
                return target;
            }
            if path.is_file() {
                let target = self.open(from, &path, &shown.join(&name).to_string_lossy());
                self.opened.insert(path, target);
                return target;
            }
            self.lookups.absent.push(path);
        }
        if replaces(Search::NotTheUsers) {
            return self.replace(&name, None);
        }
        if (self.is_built_in)(&name) {
            self.built_in.push(name.clone());
            return Target::BuiltIn(self.built_in.len() - 1);
        }
        let problem = not_found(&name, &places, &mut self.listings);
        if spelled.starts_with('<') && replaces(Search::Absent) {
            return self.replace(&name, Some(problem));
        }
        self.unavailable(problem)
    }

    fn replace(&mut self, name: &str, absence: Option<String>) -> Target {
        let name = name.to_owned();
        self.replaced.push(Replaced { name, absence });
        Target::Replaced(self.replaced.len() - 1)
    }

    fn open(&mut self, from: usize, path: &Path, name: &str) -> Target {
        let depth = self.files[from].depth + 1;
        let bytes = match read(path) {
            Ok(bytes) => bytes,
            Err(error) => {
                self.lookups.is_incomplete = true;
                return self.unavailable(format!("cannot read {name}: {error}"));
            }
        };
        let decoded = Text::decode(name, path, &bytes);
        self.lookups.read.push((path.to_owned(), bytes));
        let identity = identity(path, decoded.as_ref().map_or("", |text| &text.content));
        if let Some(&index) = self.known.get(&identity) {
            // Read under two names, the file must not have changed in between.
            let same = decoded.is_ok_and(|text| text.content == self.files[index].text.content);
            if !same {
                self.lookups.is_incomplete = true;
            }
            return Target::File(index);
        }
        if depth > MAX_DEPTH {
            return self.unavailable(format!(
                "includes nest more than {MAX_DEPTH} deep at {name}"
            ));
        }
        match decoded {
            Ok(text) => {
                self.known.insert(identity, self.files.len());
                self.files.push(File {
                    text,
                    sites: Vec::new(),
                    depth,
                });
                Target::File(self.files.len() - 1)
            }
            Err(error) => self.unavailable(error),
        }
    }

    fn unavailable(&mut self, problem: String) -> Target {
        self.problems.push(problem);
        Target::Unavailable(self.problems.len() - 1)
    }

    /// The names along the shortest chain of includes that leads from the file `name` back to it.
    pub fn cycle_through(&self, name: &str) -> Option<Vec<&str>> {
        let start = self.files.iter().rposition(|file| file.text.name == name)?;
        let mut chains = std::collections::VecDeque::from([vec![start]]);
        let mut seen = vec![false; self.files.len()];
        while let Some(chain) = chains.pop_front() {
            for site in &self.files[*chain.last()?].sites {
                let Target::File(next) = site.target else {
                    continue;
                };
                let longer = [&chain[..], &[next]].concat();
                if next == start {
                    return Some(
                        longer
                            .iter()
                            .map(|&at| &*self.files[at].text.name)
                            .collect(),
                    );
                }
                if !std::mem::replace(&mut seen[next], true) {
                    chains.push_back(longer);
                }
            }
        }
        None
    }
}

pub fn absolute(folder: &Path) -> PathBuf {
    std::path::absolute(Path::new(".").join(folder)).unwrap_or_else(|_| folder.to_owned())
}

/// The `"name"` or `<name>` that `text` starts with.
pub fn header_name(text: &str) -> Option<&str> {
    let close = match text.bytes().next()? {
        b'"' => '"',
        b'<' => '>',
        _ => return None,
    };
    Some(&text[..text[1..].find(close)? + 2])
}

/// The tokens between the brackets of `define NAME(...)`.
fn parameters<'a, 'b>(define: &'a [Token<'b>]) -> &'a [Token<'b>] {
    match define {
        [_, name, open, rest @ ..] if open.text == "(" && open.start == name.end() => rest
            .split(|token| token.text == ")")
            .next()
            .unwrap_or_default(),
        _ => &[],
    }
}

/// Tells one header from another. A file that is linked into two folders has other neighbours in
/// each, and so counts as two, unless it is to be included only once.
fn identity(path: &Path, content: &str) -> PathBuf {
    let is_once =
        |line: &str| line.contains("once") && line.to_ascii_lowercase().contains("pragma");
    let real = match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if !content.lines().any(is_once) => {
            folder.canonicalize().map(|folder| folder.join(name))
        }
        _ => path.canonicalize(),
    };
    real.unwrap_or_else(|_| path.to_owned())
}

fn not_found(name: &str, places: &[(PathBuf, &Path)], listings: &mut Listings) -> String {
    let other_case = places.iter().find_map(|(folder, _)| {
        let path = folder.join(name);
        let (folder, own) = (path.parent()?, path.file_name()?);
        let listing = listings.entry(folder.to_owned()).or_insert_with(|| {
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let names = entries.map(|entry| entry.file_name());
            names
                .map(|name| (name.to_ascii_lowercase(), name))
                .collect()
        });
        listing
            .get(&own.to_ascii_lowercase())
            .filter(|&entry| entry != own)
            .cloned()
    });
    let shown = |path: &Path| match path.to_string_lossy() {
        text if text.is_empty() => ".".to_owned(),
        text => text.into_owned(),
    };
    let searched: Vec<_> = places.iter().map(|(_, path)| shown(path)).collect();
    let mut message = format!("header `{name}` was not found");
    if !searched.is_empty() && !Path::new(name).is_absolute() {
        message += &format!(" (looked in {})", searched.join(", "));
    }
    match other_case {
        Some(entry) => format!(
            "{message}; `{}` differs only in letter case",
            entry.display()
        ),
        None => format!("{message}; add its folder with -I or `BuildOptions::include_dir`"),
    }
}
