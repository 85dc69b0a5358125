//! Files of binaries that run with checked launches and no compiler.

use std::path::Path;

use super::Binary;
use crate::cache::files;
use crate::cache::wire::Wire;
use crate::error::bail;
use crate::{Error, ErrorKind, Result};

/// A file is this, a version, a hash of the rest, and the binaries.
const MAGIC: &[u8; 8] = b"\x89KILN\r\n\x1a";
const VERSION: u32 = 1;

/// The same kernels compiled for several devices, with their signatures.
///
/// In `build.rs`, where NVRTC is needed and a GPU is not:
///
/// ```no_run
/// # use kiln::build::{BuildOptions, Bundle};
/// Bundle::build_script("src/saxpy.cu", &["sm_80", "sm_90"], &BuildOptions::new())?;
/// # Ok::<(), kiln::Error>(())
/// ```
///
/// In the program, which needs only the driver:
///
/// ```no_run
/// # use kiln::{build::{BuildOptions, Bundle}, Device};
/// # macro_rules! include_bytes { ($path:expr) => { &[] } }
/// let bundle = Bundle::from_bytes(include_bytes!(concat!(env!("OUT_DIR"), "/saxpy.kiln")))?;
/// let module = Device::best()?.build(&bundle.into(), &BuildOptions::new())?;
/// # Ok::<(), kiln::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Bundle {
    binaries: Vec<Binary>,
}

impl Bundle {
    /// Reads a bundle that this release or an earlier one wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let Some((version, rest)) = bytes
            .strip_prefix(MAGIC)
            .and_then(<[u8]>::split_first_chunk)
        else {
            bail!(
                InvalidInput,
                "this is not a kernel bundle; `kiln build --emit bundle` writes one"
            );
        };
        let version = u32::from_le_bytes(*version);
        if version != VERSION {
            bail!(
                Unsupported,
                "the bundle has version {version}, and this kiln reads {VERSION}; update kiln"
            );
        }
        let whole = rest
            .split_first_chunk::<32>()
            .filter(|(hash, body)| blake3::hash(body) == **hash);
        match whole.and_then(|(_, body)| Wire::decode(body)) {
            Some(binaries) => Ok(Self { binaries }),
            None => bail!(
                InvalidInput,
                "the bundle is damaged or cut short; build it again"
            ),
        }
    }

    /// What [`from_bytes`](Self::from_bytes) reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        let body = self.binaries.encode();
        [
            MAGIC,
            &VERSION.to_le_bytes()[..],
            blake3::hash(&body).as_bytes(),
            &body,
        ]
        .concat()
    }

    /// Writes the file, whole or not at all. [`Source::file`](super::Source::file) reads it if it ends in `.kiln`.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let failure = |error| {
            Error::new(
                ErrorKind::Io,
                format!("cannot write {}: {error}", path.display()),
            )
        };
        files::replace(path, &self.to_bytes()).map_err(failure)
    }

    /// What it holds.
    pub fn binaries(&self) -> &[Binary] {
        &self.binaries
    }
}

impl From<Binary> for Bundle {
    fn from(binary: Binary) -> Self {
        Self::from_iter([binary])
    }
}

/// Binaries of both backends may be mixed.
impl FromIterator<Binary> for Bundle {
    fn from_iter<I: IntoIterator<Item = Binary>>(binaries: I) -> Self {
        Self {
            binaries: binaries.into_iter().collect(),
        }
    }
}
