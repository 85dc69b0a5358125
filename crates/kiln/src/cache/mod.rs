//! The disk cache of compiled kernels.
//!
//! An entry's name is a hash of all that is known before a build: the source, the options, the
//! compiler and the device. Inside, it lists every file that the build read, and every place where
//! it looked for a header and found none. It is a hit only if all of those are still as they were.
//!
//! Entries are written under another name and then renamed, and carry a checksum, so a reader sees a
//! whole entry or a miss. Readers take no lock. Writers lock one small file that holds the total
//! size, so that the folder is listed only when the total passes the limit.

mod dependencies;
pub(crate) mod files;
mod key;
pub(crate) mod wire;

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, SystemTime};

use etcetera::BaseStrategy;

pub(crate) use dependencies::{Dependencies, stamp};
pub(crate) use key::Key;

use crate::error::bail;
use crate::{Error, ErrorKind, Result};

const DEFAULT_LIMIT: u64 = 1 << 30;
const ENTRY: &str = "kilncache";
const LEDGER: &str = "kilncache.size";
/// A partial file this old was left by a process that died.
const ABANDONED: Duration = Duration::from_secs(600);

/// A folder of compiled kernels, with a limit on its size.
///
/// Builds use [`Cache::from_env`] unless [`BuildOptions::cache`](crate::BuildOptions::cache) says
/// otherwise. Any number of processes may share one.
///
/// ```
/// use kiln::{BuildOptions, cache::Cache};
///
/// let own = Cache::at("target/kernels").with_limit(100 << 20);
/// let options = BuildOptions::new().cache(Some(own));
/// # Ok::<(), kiln::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cache {
    folder: PathBuf,
    limit: u64,
}

/// A number of entries and their size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheUsage {
    /// How many builds.
    pub entries: usize,
    /// Their files' bytes.
    pub bytes: u64,
}

struct Stored {
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
    is_whole: bool,
}

impl Cache {
    /// The cache in `folder`, which is made when needed, with a limit of 1 GiB.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            limit: DEFAULT_LIMIT,
        }
    }

    /// The cache in `KILN_CACHE_DIR` or the user's cache folder, limited by `KILN_CACHE_MAX`.
    pub fn from_env() -> Result<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let usual = || {
            Some(
                etcetera::choose_base_strategy()
                    .ok()?
                    .cache_dir()
                    .join("kiln"),
            )
        };
        let Some(folder) = variable("KILN_CACHE_DIR").map(PathBuf::from).or_else(usual) else {
            bail!(
                Unavailable,
                "there is no home folder for the kernel cache; set KILN_CACHE_DIR"
            );
        };
        let Some(limit) = variable("KILN_CACHE_MAX") else {
            return Ok(Self::at(folder));
        };
        match limit.to_str().and_then(parse_size) {
            Some(bytes) => Ok(Self::at(folder).with_limit(bytes)),
            None => bail!(
                InvalidInput,
                "KILN_CACHE_MAX is {limit:?}; give a size such as 500M or 2G"
            ),
        }
    }

    /// Past this many bytes, the entries that were used longest ago go. With 0 it is not used.
    #[must_use]
    pub fn with_limit(self, bytes: u64) -> Self {
        Self {
            limit: bytes,
            ..self
        }
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Its limit in bytes.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// What it holds.
    pub fn usage(&self) -> Result<CacheUsage> {
        Ok(total(
            &self.list().map_err(|error| self.failure("read", &error))?,
        ))
    }

    /// Removes abandoned files, and old entries until it is within its limit. Returns what went.
    pub fn prune(&self) -> Result<CacheUsage> {
        self.remove_down_to(self.limit)
    }

    /// Removes every entry, and no other file. Returns what went.
    pub fn clear(&self) -> Result<CacheUsage> {
        self.remove_down_to(0)
    }

    fn remove_down_to(&self, bytes: u64) -> Result<CacheUsage> {
        if !self.folder.exists() {
            return Ok(CacheUsage::default());
        }
        let removed = self
            .ledger()
            .and_then(|mut ledger| self.evict(&mut ledger, bytes, 0));
        removed.map_err(|error| self.failure("change", &error))
    }

    fn failure(&self, verb: &str, error: &io::Error) -> Error {
        let folder = self.folder.display();
        Error::new(
            ErrorKind::Io,
            format!("cannot {verb} the kernel cache in {folder}: {error}"),
        )
    }

    /// The entry's payload. An entry whose checksum is wrong is a miss.
    pub(crate) fn get(&self, key: &blake3::Hash) -> Option<Vec<u8>> {
        let path = self.path_of(key);
        let mut file = path.is_file().then(|| File::open(path).ok())??;
        let (mut checksum, mut payload) = ([0; blake3::OUT_LEN], Vec::new());
        file.read_exact(&mut checksum)
            .and_then(|()| file.read_to_end(&mut payload))
            .ok()?;
        (blake3::keyed_hash(key.as_bytes(), &payload) == checksum).then_some(())?;
        // In a read-only cache, nothing is evicted either.
        let _ = file.set_modified(SystemTime::now());
        Some(payload)
    }

    pub(crate) fn put(&self, key: &blake3::Hash, payload: &[u8]) {
        let checksum = blake3::keyed_hash(key.as_bytes(), payload);
        let entry = [checksum.as_bytes(), payload].concat();
        if entry.len() as u64 <= self.limit {
            let written = self.reserve(entry.len() as u64);
            if let Err(error) = written.and_then(|()| files::replace(&self.path_of(key), &entry)) {
                warn_once(&self.failure("write to", &error));
            }
        }
    }

    fn path_of(&self, key: &blake3::Hash) -> PathBuf {
        self.folder.join(format!("{key}.{ENTRY}"))
    }

    /// Counts bytes before they are written: a writer that dies leaves the total too high, which
    /// the next eviction corrects.
    fn reserve(&self, bytes: u64) -> io::Result<()> {
        files::private_folder()
            .recursive(true)
            .create(&self.folder)?;
        let mut ledger = self.ledger()?;
        let mut recorded = [0; 8];
        let known = ledger
            .read_exact(&mut recorded)
            .ok()
            .map(|()| u64::from_le_bytes(recorded));
        match known.map(|total| total.saturating_add(bytes)) {
            Some(total) if total <= self.limit => record(&mut ledger, total),
            // Going well below the limit keeps the next listing far off.
            _ => self
                .evict(
                    &mut ledger,
                    (self.limit / 5 * 4).saturating_sub(bytes),
                    bytes,
                )
                .map(drop),
        }
    }

    fn ledger(&self) -> io::Result<File> {
        let mut options = File::options();
        let ledger = options
            .read(true)
            .write(true)
            .create(true)
            .open(self.folder.join(LEDGER))?;
        // Without locks, as on some network drives, the total is merely less exact.
        let _ = ledger.lock();
        Ok(ledger)
    }

    fn evict(&self, ledger: &mut File, keep: u64, reserved: u64) -> io::Result<CacheUsage> {
        let mut stored = self.list()?;
        stored.sort_unstable_by_key(|file| file.used);
        let mut left = total(&stored).bytes;
        let mut removed = Vec::new();
        for file in stored {
            let is_abandoned = file.used.elapsed().is_ok_and(|age| age > ABANDONED);
            let goes = if file.is_whole {
                left > keep
            } else {
                is_abandoned
            };
            if goes || (file.is_whole && file.bytes == 0) {
                match fs::remove_file(&file.path) {
                    Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                    _ => left -= file.bytes,
                }
                removed.push(file);
            }
        }
        record(ledger, left + reserved)?;
        Ok(total(&removed))
    }

    /// Lists the entries. The folder may hold other files too, which are passed over.
    fn list(&self) -> io::Result<Vec<Stored>> {
        let listing = match self.folder.read_dir() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing?,
        };
        let stored = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let (key, ending) = name.to_str()?.split_once('.')?;
            let is_whole = ending.strip_prefix(ENTRY)?.is_empty();
            blake3::Hash::from_hex(key).ok()?;
            let metadata = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            let (bytes, used) = (metadata.len(), metadata.modified().ok()?);
            Some(Stored {
                path: entry.path(),
                bytes,
                used,
                is_whole,
            })
        };
        Ok(listing.flatten().filter_map(stored).collect())
    }
}

fn record(ledger: &mut File, total: u64) -> io::Result<()> {
    ledger.rewind()?;
    ledger.write_all(&total.to_le_bytes())
}

fn total(files: &[Stored]) -> CacheUsage {
    CacheUsage {
        entries: files.iter().filter(|file| file.is_whole).count(),
        bytes: files.iter().map(|file| file.bytes).sum(),
    }
}

/// Reads `1000`, `64k`, `1.5 GB` or `2GiB`. Units are powers of 1024.
fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit
        .strip_suffix("ib")
        .or(unit.strip_suffix('b'))
        .unwrap_or(unit);
    let power = ["", "k", "m", "g", "t"]
        .iter()
        .position(|known| *known == unit)?;
    let number: f64 = number.trim().parse().ok()?;
    (number >= 0.0).then(|| (number * 1024f64.powi(power as i32)) as u64)
}

/// Prints a warning, once in a process. A build goes on without a cache that fails.
pub(crate) fn warn_once(error: &Error) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| {
        let _ = writeln!(
            io::stderr(),
            "warning: {error} (kiln builds without its cache)"
        );
    });
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn sizes_are_read_as_people_type_them() {
        let sizes = ["0", "1000", "64k", " 1.5 GB ", "2GiB", "10b"].map(parse_size);
        assert_eq!(sizes, [0, 1000, 64 << 10, 3 << 29, 2 << 30, 10].map(Some));
        assert_eq!(["", "-1", "1,5G", "lots", "3x"].map(parse_size), [None; 5]);
    }
}
