//! Compiled code, with what is known about it.

use std::collections::HashSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use kiln_source::render::Copies;

use super::signature::{Signature, Type};
use super::{Arch, BuildReport, CompilerOptions, Diagnostic, Severity, Usage, names};
use crate::cache::wire::{Wire, wire_as, wire_enum, wire_struct};
use crate::cache::{Cache, Dependencies};
use crate::{Backend, Result};

/// Compiled kernels and their signatures, not yet on any device. Clones are cheap.
#[derive(Clone)]
pub struct Binary(pub(crate) Arc<Contents>);

/// What a [`Binary`]'s bytes are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Machine code for one CUDA architecture.
    #[default]
    Cubin,
    /// Text that the CUDA driver compiles.
    Ptx,
    /// Several cubins and PTX in NVIDIA's container.
    Fatbin,
    /// A unit for nvJitLink to optimise and link.
    LtoIr,
    /// An OpenCL driver's own format.
    OpenCl,
    /// OpenCL C with its headers. PoCL compiles every kernel when it is asked for a binary, which
    /// takes far longer than the build, so large programs are kept like this for it.
    OpenClSource,
    /// SPIR-V for OpenCL.
    SpirV,
}

#[derive(Clone, Default)]
pub(crate) struct Contents {
    pub name: String,
    pub format: Format,
    pub image: Vec<u8>,
    pub arch: Option<Arch>,
    pub is_relocatable: bool,
    /// The OpenCL device and driver that it was built for.
    pub device: Option<String>,
    /// The options of `clBuildProgram`.
    pub flags: String,
    /// False if only a driver can say what it holds.
    pub is_described: bool,
    pub signatures: Vec<Signature>,
    /// One for each signature.
    pub kernels: Vec<CompiledKernel>,
    /// Kernel templates, such as `fill<T, N>`, which need arguments to become kernels. It also has
    /// the name of each kernel that was compiled only because host code launches it.
    pub templates: Vec<String>,
    pub variables: Vec<Variable>,
    pub diagnostics: Vec<Diagnostic>,
    pub log: String,
    pub dependencies: Dependencies,
    pub was_cached: bool,
}

#[derive(Clone)]
pub(crate) struct CompiledKernel {
    pub symbol: String,
    pub usage: Option<Usage>,
}

#[derive(Clone)]
pub(crate) struct Variable {
    pub name: String,
    pub symbol: String,
    pub element: Type,
    /// Whether kernels can write it.
    pub is_mutable: bool,
}

/// The variables that a module's kernels share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Variables {
    None,
    /// Only the host writes them, so a launch is a read.
    Constant,
    /// Any launch may write them.
    Mutable,
}

wire_enum!(Format {
    0 => Cubin, 1 => Ptx, 2 => Fatbin, 3 => LtoIr, 4 => OpenCl, 5 => OpenClSource, 6 => SpirV,
});
wire_struct!(CompiledKernel { symbol, usage });
wire_struct!(Variable {
    name,
    symbol,
    element,
    is_mutable
});
// The image of `Format::OpenClSource` is a list of these.
wire_struct!(Copies { main, headers });
wire_struct!(Contents {
    name,
    format,
    image,
    arch,
    is_relocatable,
    device,
    flags,
    is_described,
    signatures,
    kernels,
    templates,
    variables,
    diagnostics,
    ..Default::default()
});
wire_as!(Binary, Contents, |binary| (*binary.0).clone(), |contents| {
    (contents.kernels.len() == contents.signatures.len()).then(|| contents.into())
});

impl Binary {
    /// Takes an OpenCL driver's own binary, as [`Module::image`](crate::Module::image) gives it.
    ///
    /// # Safety
    ///
    /// The bytes must be all that a driver wrote: drivers crash on a damaged one. A
    /// [`Bundle`](super::Bundle) has a checksum, and needs no such promise.
    pub unsafe fn from_opencl(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        let (name, image) = (name.to_owned(), bytes.into());
        Contents {
            name,
            format: Format::OpenCl,
            image,
            ..Contents::default()
        }
        .into()
    }

    /// The name of its source.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The backend that loads it.
    pub fn backend(&self) -> Backend {
        match self.0.format {
            Format::OpenCl | Format::OpenClSource | Format::SpirV => Backend::OpenCl,
            _ => Backend::Cuda,
        }
    }

    /// What [`image`](Self::image) is.
    pub fn format(&self) -> Format {
        self.0.format
    }

    /// The code, as other tools take it.
    pub fn image(&self) -> &[u8] {
        &self.0.image
    }

    /// The CUDA architecture that it was compiled for.
    pub fn arch(&self) -> Option<Arch> {
        self.0.arch
    }

    /// A hash of the code. On CUDA, options that made no difference make none to this.
    pub fn hash(&self) -> [u8; 32] {
        blake3::Hasher::new()
            .update(&self.0.image)
            .update(self.0.flags.as_bytes())
            .finalize()
            .into()
    }

    /// Every kernel.
    pub fn signatures(&self) -> &[Signature] {
        &self.0.signatures
    }

    /// The kernel templates with their parameters, such as `ops::fill<T, N>`.
    ///
    /// [`BuildOptions::instantiate`](crate::BuildOptions::instantiate) makes a kernel of one.
    pub fn templates(&self) -> Vec<&str> {
        self.0.templates().collect()
    }

    /// The kernel that is meant where none is named: the only one, or the only one beside instances
    /// of templates that were compiled because host code launches them.
    pub fn default_kernel(&self) -> Option<&Signature> {
        let Contents {
            signatures,
            templates,
            ..
        } = &*self.0;
        let mut own = signatures
            .iter()
            .filter(|kernel| signatures.len() == 1 || !templates.contains(&kernel.name));
        own.next().filter(|_| own.next().is_none())
    }

    /// A kernel by its name in the source, or by its symbol.
    pub fn signature(&self, kernel: &str) -> Result<&Signature> {
        Ok(&self.0.signatures[names::kernel(&self.0, kernel)?])
    }

    /// A kernel's registers and memory. Only a cubin that kiln compiled has them.
    pub fn usage(&self, kernel: &str) -> Option<Usage> {
        self.0.kernels[names::kernel(&self.0, kernel).ok()?].usage
    }

    /// The warnings and notes of its build.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0.diagnostics
    }

    /// The user's headers that its build read.
    pub fn headers(&self) -> Vec<PathBuf> {
        self.0.dependencies.users_files()
    }

    /// Those headers with the BLAKE3 hash that each had, and the paths where its build found none.
    /// For kiln-tune, whose results last as long as a cache entry does.
    #[doc(hidden)]
    pub fn lookups(&self) -> Vec<(PathBuf, Option<[u8; 32]>)> {
        self.0.dependencies.lookups()
    }

    /// The name and the symbol of each variable that holds state. For `kiln capture`.
    #[doc(hidden)]
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.0.variables.iter()).map(|variable| (&*variable.name, &*variable.symbol))
    }

    /// Whether it came from the cache.
    pub fn was_cached(&self) -> bool {
        self.0.was_cached
    }

    /// The same binary, with a warning if `options` would have needed its source.
    pub(crate) fn warning_of_unused(&self, options: &CompilerOptions) -> Self {
        let applied = CompilerOptions {
            instances: options.instances.clone(),
            max_registers: options
                .max_registers
                .filter(|_| self.format() == Format::Ptx),
            ..Default::default()
        };
        if *options == applied {
            return self.clone();
        }
        let mut contents = (*self.0).clone();
        let message = format!(
            "{} is already compiled, so the compiler options have no effect",
            self.name()
        );
        contents
            .diagnostics
            .push(Diagnostic::new(Severity::Warning, message));
        contents.into()
    }
}

impl Contents {
    pub fn templates(&self) -> impl Iterator<Item = &str> {
        let kernels: HashSet<_> = self.signatures.iter().map(Signature::name).collect();
        self.templates
            .iter()
            .map(String::as_str)
            .filter(move |name| !kernels.contains(name))
    }

    pub fn report(&self) -> BuildReport {
        let (diagnostics, log) = (self.diagnostics.clone(), self.log.clone());
        BuildReport {
            diagnostics,
            log,
            ..BuildReport::default()
        }
    }

    pub fn add_kernel(&mut self, symbol: &str, signature: Signature, usage: Option<Usage>) {
        self.signatures.push(signature);
        self.kernels.push(CompiledKernel {
            symbol: symbol.to_owned(),
            usage,
        });
    }

    pub fn variable(&self, symbol: &str) -> Option<&Variable> {
        self.variables.iter().find(|known| known.symbol == symbol)
    }

    /// Whether its kernels share variables, and can write them.
    pub fn shared_state(&self) -> Variables {
        if self.format == Format::Fatbin
            || self.variables.iter().any(|variable| variable.is_mutable)
        {
            Variables::Mutable
        } else if self.variables.is_empty() {
            Variables::None
        } else {
            Variables::Constant
        }
    }

    /// The entry for `key`, if nothing that it depends on has changed.
    pub fn fetch(cache: &Cache, key: &blake3::Hash) -> Option<Self> {
        let ((dependencies, log), contents): ((Dependencies, _), Self) =
            Wire::decode(&cache.get(key)?)?;
        dependencies.still_hold().then_some(Self {
            dependencies,
            log,
            was_cached: true,
            ..contents
        })
    }

    pub fn store(&self, cache: &Cache, key: &blake3::Hash) {
        // A toolkit's header that changed during the build may have been read in either state.
        if self.dependencies.still_hold() {
            let mut payload = self.dependencies.encode();
            self.log.put(&mut payload);
            self.put(&mut payload);
            cache.put(key, &payload);
        }
    }
}

impl From<Contents> for Binary {
    fn from(contents: Contents) -> Self {
        Self(Arc::new(contents))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cubin => "cubin",
            Self::Ptx => "PTX",
            Self::Fatbin => "fatbin",
            Self::LtoIr => "LTO IR",
            Self::OpenCl => "OpenCL binary",
            Self::OpenClSource => "OpenCL source",
            Self::SpirV => "SPIR-V module",
        })
    }
}

impl fmt::Debug for Binary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Binary({}, {}, {} bytes)",
            self.0.name,
            self.0.format,
            self.0.image.len()
        )
    }
}
