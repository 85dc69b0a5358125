//! Paths that are not UTF-8, which neither JSON nor a job's text can hold.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Serializes a `PathBuf` as the system's own units.
pub fn serialize<S: Serializer>(path: &std::path::Path, to: S) -> Result<S::Ok, S::Error> {
    path.as_os_str().serialize(to)
}

pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
    OsString::deserialize(from).map(PathBuf::from)
}

/// The same for a `Vec<PathBuf>`.
pub mod list {
    use super::*;

    pub fn serialize<S: Serializer>(paths: &[PathBuf], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(paths.iter().map(|path| path.as_os_str()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<PathBuf>, D::Error> {
        let paths = Vec::<OsString>::deserialize(from)?;
        Ok(paths.into_iter().map(PathBuf::from).collect())
    }
}

/// Gives a path its true bytes back, if it was read from the lossy text of `word`, such as
/// `f32:raw:PATH`.
pub fn restore(path: &mut PathBuf, word: &OsStr) {
    #[cfg(unix)]
    if word.to_str().is_none()
        && let Some((before, after)) = word.to_string_lossy().split_once(&*path.to_string_lossy())
        && let Some(rest) = word.as_encoded_bytes().strip_prefix(before.as_bytes())
        && let Some(bytes) = rest.strip_suffix(after.as_bytes())
    {
        *path = <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    }
    #[cfg(not(unix))]
    let _ = (path, word);
}
