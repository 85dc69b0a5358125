//! The name of a cache entry.

use std::fmt::Debug;

/// Raise this with any change to what a build produces or to how an entry is laid out.
const REVISION: u32 = 4;

/// Compilers take options from variables that start with these.
const COMPILER_VARIABLES: [&str; 7] = [
    "NVRTC_",
    "POCL_",
    "OCLGRIND_",
    "AMD_OCL_",
    "IGC_",
    "RUSTICL_",
    "CL_CONFIG_",
];

pub(crate) struct Key(blake3::Hasher);

impl Key {
    pub fn new(purpose: &str) -> Self {
        let is_read = |name: &str| {
            COMPILER_VARIABLES
                .iter()
                .any(|start| name.starts_with(start))
                && !matches!(name, "OCLGRIND_LOG" | "POCL_CACHE_DIR")
        };
        let variables = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_read));
        let mut variables: Vec<_> = variables.collect();
        variables.sort_unstable();
        Self(blake3::Hasher::new()).with(&(env!("CARGO_PKG_VERSION"), REVISION, purpose, variables))
    }

    /// Adds a value by its derived `Debug`, which covers any field that is added later.
    pub fn with(self, value: &impl Debug) -> Self {
        self.with_bytes(format!("{value:?}").as_bytes())
    }

    pub fn with_bytes(mut self, bytes: &[u8]) -> Self {
        self.0.update(&bytes.len().to_le_bytes()).update(bytes);
        self
    }

    pub fn finish(self) -> blake3::Hash {
        self.0.finalize()
    }
}
