//! The files that a build depended on, and whether they still are as they were.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kiln_source::includes::Lookups;

use super::wire::{Wire, wire_enum, wire_struct};

/// A file this young could change again without a change of its times.
const SETTLED: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Default)]
pub(crate) struct Dependencies {
    files: BTreeMap<PathBuf, State>,
    is_incomplete: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum State {
    /// A header was looked for here. One that appears would be taken.
    Absent,
    /// The same, for all headers in a folder.
    AbsentFolder,
    /// The hash of a user's file, which is read again at every hit.
    Read(Vec<u8>),
    /// The hash of a toolkit's header that had just changed.
    Young(Vec<u8>),
    /// The [`stamp`] of a toolkit's header. There can be hundreds, too many to read.
    Stamped(String),
}

wire_struct!(Dependencies {
    files,
    is_incomplete
});
wire_enum!(State { 0 => Absent, 1 => Read(hash), 2 => Young(hash), 3 => Stamped(stamp), 4 => AbsentFolder });

impl Dependencies {
    pub fn add_absent(&mut self, path: PathBuf) {
        self.add(path, State::Absent);
    }

    pub fn add_absent_folder(&mut self, path: PathBuf) {
        self.add(path, State::AbsentFolder);
    }

    /// Adds the user's headers that kiln read for the compiler, and the places where it found none.
    pub fn add_lookups(&mut self, lookups: &Lookups) {
        self.is_incomplete |= lookups.is_incomplete;
        for (path, bytes) in &lookups.read {
            self.add(path.clone(), State::Read(hash(bytes)));
        }
        for path in &lookups.absent {
            self.add_absent(path.clone());
        }
    }

    /// Adds a toolkit's header, which the compiler reads by itself.
    pub fn add_installed(&mut self, path: &Path) {
        let state = path.metadata().and_then(|metadata| {
            Ok(match metadata.modified()?.elapsed() {
                Ok(age) if age > SETTLED => State::Stamped(stamp(&metadata)),
                _ => State::Young(hash(&kiln_source::read(path)?)),
            })
        });
        match state {
            Ok(state) => self.add(path.to_owned(), state),
            Err(_) => self.mark_incomplete(),
        }
    }

    fn add(&mut self, path: PathBuf, state: State) {
        // A file that was seen in two states changed during the build.
        self.is_incomplete |= *self.files.entry(path).or_insert_with(|| state.clone()) != state;
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.files.contains_key(path)
    }

    /// The result depends on something that is not listed, and so is not to be cached.
    pub fn mark_incomplete(&mut self) {
        self.is_incomplete = true;
    }

    pub fn extend(&mut self, other: Self) {
        self.is_incomplete |= other.is_incomplete;
        other
            .files
            .into_iter()
            .for_each(|(path, state)| self.add(path, state));
    }

    pub fn users_files(&self) -> Vec<PathBuf> {
        let read = self
            .files
            .iter()
            .filter(|(_, state)| matches!(state, State::Read(_)));
        read.map(|(path, _)| path.clone()).collect()
    }

    /// The user's files with their hashes, and the places where there was none.
    pub fn lookups(&self) -> Vec<(PathBuf, Option<[u8; 32]>)> {
        let lookup = |(path, state): (&PathBuf, &State)| match state {
            State::Read(hash) => Some((path.clone(), hash[..].try_into().ok())),
            State::Absent => Some((path.clone(), None)),
            _ => None,
        };
        self.files.iter().filter_map(lookup).collect()
    }

    pub fn still_hold(&self) -> bool {
        !self.is_incomplete && !self.have_changed()
    }

    /// Whether any of the files that are known has changed.
    pub fn have_changed(&self) -> bool {
        let holds = |(path, state): (&PathBuf, &State)| match state {
            State::Absent => !path.is_file(),
            State::AbsentFolder => !path.is_dir(),
            State::Read(old) | State::Young(old) => {
                path.is_file() && kiln_source::read(path).is_ok_and(|bytes| hash(&bytes) == *old)
            }
            State::Stamped(old) => path
                .metadata()
                .is_ok_and(|metadata| stamp(&metadata) == *old),
        };
        !self.files.iter().all(holds)
    }
}

fn hash(bytes: &[u8]) -> Vec<u8> {
    blake3::hash(bytes).as_bytes().into()
}

/// A file's size and times, which any edit changes. On Unix, the inode's time cannot be set back.
pub(crate) fn stamp(metadata: &Metadata) -> String {
    #[cfg(unix)]
    let changed = {
        use std::os::unix::fs::MetadataExt;
        (metadata.ctime(), metadata.ctime_nsec())
    };
    #[cfg(not(unix))]
    let changed = metadata.created().ok();
    let modified = metadata
        .modified()
        .ok()
        .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    format!("{} {modified:?} {changed:?}", metadata.len())
}
