//! Which headers nvcc is to read, and which it did read.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use kiln_source::includes::{self, Lookups, Tree};

use super::Compilation;
use crate::cache::Dependencies;

/// The most folders in the name by which a header is included, as in `<cuda/std/__bit/popcount.h>`.
const NAME_DEPTH: usize = 4;

/// The source's text, with whole paths for the headers beside it, since nvcc compiles a copy.
pub(super) fn with_whole_paths(tree: &Tree) -> String {
    let source = &tree.files[0];
    let mut text = source.text.content.to_string();
    for site in source.sites.iter().rev() {
        let quoted = source.text.content[site.operand.clone()].strip_prefix('"');
        let name = quoted.and_then(|rest| rest.strip_suffix('"'));
        let beside = name.zip(source.text.folder.as_ref());
        let path = beside.map(|(name, folder)| folder.join(name.replace('\\', "/")));
        if let Some(path) = path.filter(|path| path.is_file()) {
            text.replace_range(site.operand.clone(), &format!("\"{}\"", path.display()));
        }
    }
    text
}

impl Compilation<'_> {
    /// What the cache must check: the files that kiln read and that nvcc lists, and the places in the
    /// user's folders where a new header would take the place of one of those.
    pub(super) fn dependencies(&self) -> Dependencies {
        let mut found = Dependencies::default();
        found.add_lookups(&self.tree.lookups);
        let Ok(rule) = std::fs::read_to_string(self.path("unit.d")) else {
            found.mark_incomplete();
            return found;
        };
        let source = &self.tree.files[0].text;
        let included = self.options.include_dirs.iter();
        let mut folders = Vec::from_iter(included.map(|folder| includes::absolute(folder)));
        folders.extend(
            source
                .folder
                .clone()
                .filter(|_| !self.tree.computed.is_empty()),
        );
        let read = self.tree.lookups.read.iter();
        let mut known: HashSet<_> = read.flat_map(|(path, _)| path.canonicalize()).collect();
        // The list also has the names that `#line` gives, which need not be files.
        let listed = prerequisites(&rule).filter(|file| *file != Path::new(&source.name));
        for file in listed.filter(|file| file.is_absolute() && !file.starts_with(&self.scratch.0)) {
            if !file
                .canonicalize()
                .is_ok_and(|path| path.is_file() && known.insert(path))
            {
                continue;
            }
            let is_users =
                folders.iter().any(|folder| file.starts_with(folder)) && !self.nvcc.holds(&file);
            match kiln_source::read(&file).ok().filter(|_| is_users) {
                Some(bytes) => found.add_lookups(&Lookups {
                    read: vec![(file.clone(), bytes)],
                    ..Lookups::default()
                }),
                None => found.add_installed(&file),
            }
            // nvcc may have read an earlier state of a file that changed while it ran.
            let changed = file.metadata().and_then(|about| about.modified());
            if changed.is_ok_and(|time| time >= self.started && time.elapsed().is_ok()) {
                found.mark_incomplete();
            }
            folders
                .iter()
                .for_each(|folder| add_shadows(&file, folder, &mut found));
        }
        found
    }
}

/// Notes that `folder` has no header by any name that `file` may have been included under.
fn add_shadows(file: &Path, folder: &Path, found: &mut Dependencies) {
    for base in file.ancestors().skip(1).take(NAME_DEPTH) {
        let name = file.strip_prefix(base).unwrap_or(file);
        let (path, first) = (
            folder.join(name),
            folder.join(name.iter().next().unwrap_or_default()),
        );
        if found.contains(&first) || found.contains(&path) || path.is_file() {
            continue;
        }
        if first == path || first.is_dir() {
            found.add_absent(path);
        } else {
            found.add_absent_folder(first);
        }
    }
}

/// The files after the colon of a rule for make, which nvcc writes one to a line.
fn prerequisites(rule: &str) -> impl Iterator<Item = PathBuf> {
    let files = rule.split_once(" : ").map_or("", |(_, files)| files);
    files.lines().map(|line| {
        line.trim_end_matches('\\')
            .trim()
            .replace("\\ ", " ")
            .into()
    })
}
