//! What is to be built.

use std::fmt;
use std::path::{Path, PathBuf};

use kiln_source::Text;
use kiln_source::includes::{self, Tree};

use super::{Binary, BuildOptions, Bundle, invalid_input};
use crate::{Backend, Error, ErrorKind, Result};

/// Kernels in CUDA C++, in OpenCL C or in both, or already compiled. A device takes its own.
///
/// ```
/// # use kiln::prelude::*;
/// let source = Source::cuda("noop.cu", "__global__ void noop() {}")
///     .or(Source::opencl("noop.cl", "kernel void noop() {}"));
/// assert!(source.has(Backend::Cuda) && source.has(Backend::OpenCl));
/// # Ok::<(), kiln::Error>(())
/// ```
#[derive(Clone)]
pub struct Source {
    pub(crate) units: Vec<(Backend, Unit)>,
}

#[derive(Clone)]
pub(crate) enum Unit {
    Text(Text),
    /// The same code for several devices. There is at least one.
    Built(Vec<Binary>),
}

impl Source {
    /// Reads a file. Its headers are read at each build.
    ///
    /// The extension says what it is: `.cu` or `.cuh`; `.cl` or `.ocl`; `.ptx`, `.cubin`, `.fatbin`
    /// or `.spv`; or `.kiln` for a [`Bundle`]. Text with any other is offered to both backends.
    pub fn file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = match &*extension(path) {
            "kiln" | "ptx" | "cubin" | "fatbin" | "spv" => std::fs::read(path),
            _ => kiln_source::read(path),
        };
        let name = path.display();
        let unreadable = |error| Error::new(ErrorKind::Io, format!("cannot read {name}: {error}"));
        Self::file_with(path, &bytes.map_err(unreadable)?)
    }

    /// As [`file`](Self::file), with the bytes that were read from it earlier. For kiln-tune.
    #[doc(hidden)]
    pub fn file_with(path: &Path, bytes: &[u8]) -> Result<Self> {
        let name = path.to_string_lossy();
        let backends: &[_] = match &*extension(path) {
            "kiln" => {
                let bundle = Bundle::from_bytes(bytes);
                return bundle.map(Self::from).map_err(|error| error.context(&name));
            }
            "ptx" | "cubin" | "fatbin" | "spv" => return Binary::new(&name, bytes).map(Self::from),
            "cu" | "cuh" => &[Backend::Cuda],
            "cl" | "ocl" => &[Backend::OpenCl],
            _ => &[Backend::Cuda, Backend::OpenCl],
        };
        let text = Text::decode(&name, &includes::absolute(path), bytes).map_err(invalid_input)?;
        let units = backends
            .iter()
            .map(|&backend| (backend, Unit::Text(text.clone())));
        Ok(Self {
            units: units.collect(),
        })
    }

    /// CUDA C++ from memory. Diagnostics call it `name`.
    pub fn cuda(name: &str, text: impl AsRef<str>) -> Self {
        Self::from_text(Backend::Cuda, name, text.as_ref())
    }

    /// OpenCL C from memory. Diagnostics call it `name`.
    pub fn opencl(name: &str, text: impl AsRef<str>) -> Self {
        Self::from_text(Backend::OpenCl, name, text.as_ref())
    }

    fn from_text(backend: Backend, name: &str, text: &str) -> Self {
        Self {
            units: vec![(backend, Unit::Text(Text::new(name, None, text)))],
        }
    }

    /// Uses `other` on a backend that this has nothing for.
    #[must_use]
    pub fn or(self, other: impl Into<Self>) -> Self {
        let mut other: Self = other.into();
        other.units.retain(|(backend, _)| !self.has(*backend));
        self.link(other)
    }

    /// Adds `other` as a unit of its own, which is compiled apart and then linked with this.
    #[must_use]
    pub fn link(mut self, other: impl Into<Self>) -> Self {
        self.units.extend(other.into().units);
        self
    }

    /// Whether it holds code for this backend.
    pub fn has(&self, backend: Backend) -> bool {
        self.units.iter().any(|(own, _)| *own == backend)
    }

    /// The user's headers that a build may include, found without compiling.
    ///
    /// Those that only a macro names are missing here, and are in [`Binary::headers`].
    pub fn headers(&self, options: &BuildOptions) -> Result<Vec<PathBuf>> {
        let mut headers = Vec::new();
        for (backend, unit) in &self.units {
            if let Unit::Text(text) = unit {
                let options = options.compiler.for_backend(*backend)?;
                let text = options.with_pre_includes(text);
                let tree = Tree::read(&text, &options.include_dirs, &|_| false);
                headers.extend(tree.lookups.read.into_iter().map(|(path, _)| path));
            }
        }
        headers.sort_unstable();
        headers.dedup();
        Ok(headers)
    }
}

fn extension(path: &Path) -> String {
    let extension = path.extension().unwrap_or_default();
    extension.to_string_lossy().to_ascii_lowercase()
}

impl Unit {
    pub fn name(&self) -> &str {
        match self {
            Self::Text(text) => &text.name,
            Self::Built(binaries) => binaries[0].name(),
        }
    }
}

impl From<Binary> for Source {
    fn from(binary: Binary) -> Self {
        Bundle::from(binary).into()
    }
}

impl From<Bundle> for Source {
    fn from(bundle: Bundle) -> Self {
        let unit = |backend| {
            let own = bundle
                .binaries()
                .iter()
                .filter(|binary| binary.backend() == backend);
            let own: Vec<_> = own.cloned().collect();
            (!own.is_empty()).then_some((backend, Unit::Built(own)))
        };
        Self {
            units: [Backend::Cuda, Backend::OpenCl]
                .into_iter()
                .filter_map(unit)
                .collect(),
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.units.iter().map(|(_, unit)| unit.name()).collect();
        f.debug_tuple("Source").field(&names).finish()
    }
}
