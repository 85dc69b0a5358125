//! Sends a build to its backend. This is all of the backends that `build` sees.

use std::collections::HashMap;
use std::ffi::CStr;
use std::fmt;
use std::sync::{Arc, OnceLock};

use kiln_ptx::bounds::Checks;
use kiln_source::Text;

use super::Driver;
pub(crate) use super::cuda::build::cxx::demangle;
use super::cuda::build::{self as cuda, Loader};
use super::opencl::build::Builder;
use crate::error::bail;
use crate::format::{
    Arch, Binary, BuildOptions, BuildReport, Contents, Format, Source, Unit, Variable, Variables,
    cubin, ptx,
};
use crate::signature::Type;
use crate::sync::{Mutex, lock};
use crate::vocabulary::{Assumptions, ModuleHandle};
use crate::{Backend, DeviceInfo, Result};

/// Code that a driver has loaded. The receiver owns `handle`, and must unload it.
pub(crate) struct Loaded {
    /// A `CUmodule`, or a built `cl_program`.
    pub handle: ModuleHandle,
    pub variables: Variables,
    /// What must live as long as the code, such as host memory that is bound to its variables.
    pub keep: Box<dyn Send + Sync>,
    pub binary: Binary,
    pub report: BuildReport,
    /// Whether each kernel's first instruction waits for the kernels ahead of it.
    pub waits_first: bool,
    /// What its one kernel needs, if that checks its bounds.
    pub checks: Option<Checks>,
}

/// What a module was made of, so that its kernels can be built again.
pub(crate) struct Origin {
    pub source: Source,
    pub options: BuildOptions,
    pub binary: Binary,
    /// Its PTX with source lines, once a checked kernel has needed it.
    pub ptx: OnceLock<Result<Arc<kiln_ptx::Module>>>,
    pub claims: Mutex<HashMap<String, Claim>>,
}

/// Who has a variable that kernels only read, and that is not known to be `const`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Claim {
    /// The host, which may write it.
    Host,
    /// A specialised kernel, whose copy would then be stale.
    Copy,
}

impl Origin {
    /// Whether `variable` may be used so. Of the two uses, the first that is asked for stands.
    pub fn claim(&self, variable: &Variable, claim: Claim) -> bool {
        variable.is_mutable
            || variable.element != Type::Unknown
            || *lock(&self.claims)
                .entry(variable.symbol.clone())
                .or_insert(claim)
                == claim
    }
}

/// One kernel of an [`Origin`], to be built again.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rebuild<'a> {
    /// Its place among the binary's kernels.
    pub index: usize,
    /// With none, the kernel's PTX is only made to wait or to check.
    pub assumptions: Option<&'a Assumptions>,
    /// The blocks that must fit on a multiprocessor, which bounds the registers.
    pub min_blocks: Option<usize>,
    pub max_registers: Option<u32>,
    /// Asks for checks of its bounds. It is the plain module, whose variables it then shares.
    pub checked_in: Option<ModuleHandle>,
    pub waits_first: bool,
}

/// These bind the device themselves. `device` is the driver's own.
impl Driver {
    pub fn build(
        &self,
        device: &DeviceInfo,
        source: &Source,
        options: &BuildOptions,
    ) -> Result<Loaded> {
        let units = units(source, device.backend, device)?;
        match self {
            Self::Cuda(context) => Loader::new(self, context, device).build(&units, options),
            Self::OpenCl(context) => Builder::new(device, context).build(&units, options),
        }
    }

    pub fn compile(
        &self,
        device: &DeviceInfo,
        source: &Source,
        options: &BuildOptions,
    ) -> Result<Binary> {
        let units = units(source, device.backend, device)?;
        match self {
            Self::Cuda(context) => Ok(Loader::new(self, context, device)
                .compile(&units, options)?
                .0),
            Self::OpenCl(context) => Builder::new(device, context).compile(&units, options),
        }
    }

    /// Loads a module of that one kernel. `Unsupported` says why it must stay as it is.
    pub fn rebuild(
        &self,
        device: &DeviceInfo,
        origin: &Origin,
        rebuild: Rebuild<'_>,
    ) -> Result<Loaded> {
        let units = units(&origin.source, device.backend, device)?;
        match self {
            Self::Cuda(context) => {
                Loader::new(self, context, device).rebuild(&units, origin, rebuild)
            }
            Self::OpenCl(_) if rebuild.checked_in.is_some() => bail!(
                Unsupported,
                "only CUDA kernels can be checked; Oclgrind finds the bad accesses of an OpenCL program"
            ),
            Self::OpenCl(_) => bail!(Unsupported, "only CUDA kernels are specialised"),
        }
    }

    /// The code of a loaded `binary`, in the form that this driver takes.
    pub fn image(
        &self,
        device: &DeviceInfo,
        module: ModuleHandle,
        binary: &Binary,
    ) -> Result<Vec<u8>> {
        match self {
            Self::Cuda(_) => Ok(binary.image().to_vec()),
            Self::OpenCl(context) => Builder::new(device, context).image_of(module),
        }
    }

    /// Whether the host can reach a module's variables.
    pub fn exposes_variables(&self) -> bool {
        match self {
            Self::Cuda(_) => true,
            Self::OpenCl(_) => false,
        }
    }

    /// The address and size of a module's variable.
    pub fn variable(
        &self,
        device: &DeviceInfo,
        module: ModuleHandle,
        symbol: &CStr,
    ) -> Result<(u64, usize)> {
        match self {
            Self::Cuda(context) => Loader::new(self, context, device).global(module, symbol),
            Self::OpenCl(_) => bail!(
                Unsupported,
                "{device} gives the host no access to variables"
            ),
        }
    }
}

/// Compiles for an architecture, with no device or driver.
pub(crate) fn for_arch(source: &Source, arch: Arch, options: &BuildOptions) -> Result<Binary> {
    cuda::compile(&units(source, Backend::Cuda, &"NVRTC")?, arch, options)
}

/// Whether [`for_arch`] would link, and so cannot make PTX.
pub(crate) fn needs_link(source: &Source, options: &BuildOptions) -> Result<bool> {
    let units = units(source, Backend::Cuda, &"NVRTC")?;
    Ok(cuda::is_linked(&units, &options.compiler))
}

/// The units for `backend`, of which there is at least one. `builder` names who asks.
fn units<'a>(
    source: &'a Source,
    backend: Backend,
    builder: &dyn fmt::Display,
) -> Result<Vec<&'a Unit>> {
    let own = source.units.iter().filter(|(own, _)| *own == backend);
    let units: Vec<_> = own.map(|(_, unit)| unit).collect();
    if !units.is_empty() {
        return Ok(units);
    }
    let Some((other, unit)) = source.units.first() else {
        bail!(InvalidInput, "the bundle is empty");
    };
    let remedy = match other.devices().map(|devices| devices.into_iter().next()) {
        Ok(Some(device)) => format!("{device} can"),
        Ok(None) => format!("there is no {other} device here"),
        Err(error) => format!("there is no {other} device here: {error}"),
    };
    bail!(
        Unsupported,
        "{} is {other} code, which {builder} cannot build; {remedy}",
        unit.name()
    )
}

/// Tells the format of another tool's compiled code by its first bytes, and lists its kernels.
pub(crate) fn read_binary(name: &str, image: Vec<u8>) -> Result<Binary> {
    let number = |at, size| cubin::number(&image, at, size).unwrap_or(usize::MAX);
    let (format, is_whole) = match number(0, 4) {
        0x464c_457f => (Format::Cubin, true),
        0xba55_ed50 => (
            Format::Fatbin,
            number(6, 2).saturating_add(number(8, 8)) <= image.len(),
        ),
        0x0723_0203 => (Format::SpirV, is_whole_spirv(&image)),
        _ => (Format::Ptx, true),
    };
    let contents = Contents {
        name: name.to_owned(),
        format,
        image,
        ..Contents::default()
    };
    let contents = match format {
        Format::Cubin => {
            cubin::read(&contents.image).map(|symbols| cuda::describe(contents, &symbols))
        }
        Format::Ptx => {
            let decoded = kiln_source::decode(&contents.image);
            let ptx = Text::new(name, None, decoded.trim_end_matches('\0')).content;
            if !ptx.contains(".target") || ptx.contains('\0') {
                bail!(
                    InvalidInput,
                    "{name} is not PTX, a cubin, a fatbin or SPIR-V"
                );
            }
            let symbols = ptx::read(name, &ptx)?;
            // The driver refuses other characters, even in a comment.
            let image = ptx.replace(|c: char| !c.is_ascii(), "?").into();
            Some(cuda::describe(Contents { image, ..contents }, &symbols))
        }
        _ => is_whole.then_some(contents),
    };
    match contents {
        Some(contents) => Ok(contents.into()),
        None => bail!(
            InvalidInput,
            "{name} starts like a {format} but is cut short or is something else"
        ),
    }
}

/// Whether the instructions, each of which starts with its length, end with the bytes.
fn is_whole_spirv(bytes: &[u8]) -> bool {
    let mut at = 20;
    while let Some(words @ 1..) = cubin::number(bytes, at + 2, 2) {
        at += 4 * words;
    }
    at == bytes.len()
}
