//! One file of source: its encoding, line ends and size.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The most bytes in one source file or header.
const MAX_BYTES: usize = 64 << 20;

/// One file of source, with `\n` for line ends.
#[derive(Clone)]
pub struct Text {
    /// What diagnostics call it.
    pub name: String,
    /// Where its quoted includes are looked for first. Text from memory has no folder.
    pub folder: Option<PathBuf>,
    pub content: Arc<str>,
}

impl Text {
    pub fn new(name: &str, folder: Option<PathBuf>, content: &str) -> Self {
        let content = content.strip_prefix('\u{feff}').unwrap_or(content);
        Self {
            name: name.replace(char::is_control, " "),
            folder,
            content: content.replace("\r\n", "\n").replace('\r', "\n").into(),
        }
    }

    /// Decodes the `bytes` of the file at the absolute `path`.
    pub fn decode(name: &str, path: &Path, bytes: &[u8]) -> Result<Self, String> {
        check_size(name, bytes.len())?;
        let folder = path.parent().map(Path::to_owned);
        let text = Self::new(name, folder, &decode(bytes));
        text.check()?;
        Ok(text)
    }

    /// Refuses what a compiler would misread: NVRTC takes a NUL for the end of the source.
    pub fn check(&self) -> Result<(), String> {
        check_size(&self.name, self.content.len())?;
        if let Some(at) = self.content.find('\0') {
            return Err(format!(
                "{} has a NUL byte on line {}: it is a binary file, or UTF-16 without a \
                 byte-order mark; kernel source must be text, best saved as UTF-8",
                self.name,
                self.content[..at].matches('\n').count() + 1
            ));
        }
        Ok(())
    }
}

/// Reads UTF-8, or UTF-16 with its byte-order mark.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

fn check_size(name: &str, bytes: usize) -> Result<(), String> {
    if bytes > MAX_BYTES {
        let limit = MAX_BYTES >> 20;
        return Err(format!(
            "{name} is over {limit} MiB, the limit for a source file; pass large tables in a buffer"
        ));
    }
    Ok(())
}

/// Reads a file, but stops just past the limit on size.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let limit = MAX_BYTES as u64 + 1;
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(limit) as usize);
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
