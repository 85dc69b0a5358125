//! The installed NVRTC and CUDA's own headers, found without loading anything.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use kiln_source::includes;
use kiln_sys::nvrtc;
use kiln_sys::toolkit::Target;

use super::standard;
use crate::Result;
use crate::cache::{self, Dependencies, Key};
use crate::sync::lock;

pub(super) struct Toolkit {
    pub library: PathBuf,
    /// What it was chosen for.
    pub target: Target,
    stamp: Option<String>,
    include_dirs: OnceLock<Vec<PathBuf>>,
}

impl Toolkit {
    /// The NVRTC that suits `target` best. The choice is made once in a process.
    pub fn get(target: Target) -> Result<&'static Self> {
        static CHOSEN: Mutex<Vec<&'static Toolkit>> = Mutex::new(Vec::new());
        let mut chosen = lock(&CHOSEN);
        if let Some(toolkit) = chosen.iter().find(|toolkit| toolkit.target == target) {
            return Ok(toolkit);
        }
        let library = target.nvrtc()?;
        let toolkit = Box::leak(Box::new(Self {
            stamp: library
                .metadata()
                .ok()
                .map(|metadata| cache::stamp(&metadata)),
            include_dirs: OnceLock::new(),
            library,
            target,
        }));
        chosen.push(toolkit);
        Ok(toolkit)
    }

    pub fn include_dirs(&self) -> &[PathBuf] {
        self.include_dirs
            .get_or_init(|| nvrtc::include_dirs_of(&self.library))
    }

    /// Adds to a key all of the toolkit that a build of `source` can depend on. Finding the headers'
    /// folders takes longer than the rest of a hit, and a source that names no header is spared it.
    pub fn key(&self, key: Key, source: &str) -> Key {
        let names_headers = ["include", "import", "std"]
            .iter()
            .any(|word| source.contains(word));
        key.with(&(
            &self.library,
            &self.stamp,
            names_headers.then(|| self.include_dirs()),
        ))
    }

    /// Whether `folder` is one of the toolkit's own.
    pub fn owns(&self, folder: &Path) -> bool {
        let folder = folder.canonicalize().ok();
        folder.is_some()
            && self
                .include_dirs()
                .iter()
                .any(|own| own.canonicalize().ok() == folder)
    }

    /// Whether `file`, as NVRTC's log names it, is one of the toolkit's headers.
    pub fn holds(&self, file: &Path) -> bool {
        file.is_absolute() && self.include_dirs().iter().any(|own| file.starts_with(own))
    }

    /// Whether NVRTC will find `<name>`. If it will, that and all it may include are noted.
    ///
    /// NVRTC reads these headers itself: there are too many to copy for each build.
    pub fn provides(&self, name: &str, dependencies: &mut Dependencies) -> bool {
        let mut unread = Vec::new();
        let is_found = self.find(name, None, dependencies, &mut unread);
        while let Some(path) = unread.pop() {
            let bytes = kiln_source::read(&path).inspect_err(|_| dependencies.mark_incomplete());
            let bytes = bytes.unwrap_or_default();
            for line in String::from_utf8_lossy(&bytes).lines() {
                self.follow(line, Some(&path), dependencies, &mut unread);
            }
        }
        is_found
    }

    /// The text of the header that NVRTC would find for `<name>`.
    pub fn read(&self, name: &str) -> Option<String> {
        let mut paths = self.include_dirs().iter().map(|folder| folder.join(name));
        String::from_utf8(paths.find_map(|path| kiln_source::read(&path).ok())?).ok()
    }

    /// The shortest chain of includes from `<name>` to `file`, as places from the last to the first.
    /// Conditions are not evaluated.
    pub fn way_to(&self, file: &Path, name: &str) -> Option<Vec<String>> {
        let (mut seen, mut reached) = (Dependencies::default(), Vec::new());
        self.find(name, None, &mut seen, &mut reached);
        // For each of `reached`, the index and line of the header that includes it.
        let mut parents: Vec<Option<(usize, usize)>> = vec![None; reached.len()];
        let file = file.canonicalize().ok()?;
        let mut index = 0;
        while reached.get(index)?.canonicalize().ok()? != file {
            let path = reached[index].clone();
            let bytes = kiln_source::read(&path).unwrap_or_default();
            for (line, number) in String::from_utf8_lossy(&bytes).lines().zip(1..) {
                self.follow(line, Some(&path), &mut seen, &mut reached);
                parents.resize(reached.len(), Some((index, number)));
            }
            index += 1;
        }
        let chain = std::iter::successors(parents[index], |&(parent, _)| parents[parent]);
        Some(
            chain
                .map(|(parent, line)| format!("{}:{line}", reached[parent].display()))
                .collect(),
        )
    }

    fn follow(
        &self,
        line: &str,
        file: Option<&Path>,
        found: &mut Dependencies,
        unread: &mut Vec<PathBuf>,
    ) {
        let Some(directive) = line.trim_start().strip_prefix('#').map(str::trim_start) else {
            return;
        };
        let operand = directive.strip_prefix("include").map(str::trim_start);
        if operand.is_none() && !directive.to_ascii_lowercase().contains("has_include") {
            return;
        }
        let starts = directive
            .match_indices(['<', '"'])
            .map(|(at, _)| &directive[at..]);
        for spelled in starts.filter_map(includes::header_name) {
            let beside = file
                .and_then(Path::parent)
                .filter(|_| spelled.starts_with('"'));
            self.find(&spelled[1..spelled.len() - 1], beside, found, unread);
        }
        // Thrust names headers through macros. They can be any of that library's.
        if let Some(file) =
            file.filter(|_| operand.is_some_and(|name| includes::header_name(name).is_none()))
        {
            let is_library = |folder: &&Path| folder.parent().is_some_and(|root| self.owns(root));
            match file.ancestors().skip(1).find(is_library) {
                Some(library) => add_folder(library, found, unread),
                None => found.mark_incomplete(),
            }
        }
    }

    fn find(
        &self,
        name: &str,
        beside: Option<&Path>,
        found: &mut Dependencies,
        unread: &mut Vec<PathBuf>,
    ) -> bool {
        if let Some((_, text)) = standard::HEADERS.iter().find(|(own, _)| *own == name) {
            text.lines()
                .for_each(|line| self.follow(line, None, found, unread));
            return true;
        }
        for folder in beside
            .into_iter()
            .chain(self.include_dirs().iter().map(PathBuf::as_path))
        {
            let path = folder.join(name);
            if path.is_file() {
                // Each `..` would otherwise give the same file a new name.
                let path = if name.contains("..") {
                    path.canonicalize().unwrap_or(path)
                } else {
                    path
                };
                add_file(path, found, unread);
                return true;
            }
            // One entry for a missing `cuda` folder stands for hundreds of headers in it.
            match name.split_once('/').map(|(first, _)| folder.join(first)) {
                Some(library) if !library.is_dir() => found.add_absent_folder(library),
                _ => found.add_absent(path),
            }
        }
        false
    }
}

fn add_file(path: PathBuf, found: &mut Dependencies, unread: &mut Vec<PathBuf>) {
    if !found.contains(&path) {
        found.add_installed(&path);
        unread.push(path);
    }
}

fn add_folder(folder: &Path, found: &mut Dependencies, unread: &mut Vec<PathBuf>) {
    if found.contains(folder) {
        return;
    }
    // No file has this name, and the entry marks the folder as listed.
    found.add_absent(folder.to_owned());
    for path in folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
    {
        if path.is_dir() {
            add_folder(&path, found, unread)
        } else {
            add_file(path, found, unread)
        }
    }
}
