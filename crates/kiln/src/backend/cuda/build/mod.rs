//! Builds for CUDA: NVRTC or nvcc compiles, nvJitLink or the driver links, and the driver loads.

mod attempts;
mod checks;
mod compile;
pub(in crate::backend) mod cxx;
mod describe;
mod explain;
mod host_headers;
mod jit_call;
mod jit_checks;
mod jit_link;
mod loader;
mod nvcc;
mod nvrtc;
mod probes;
mod rebuild;
mod standard;
mod toolkit;
mod wrapper;
mod writes;

pub(in crate::backend) use describe::describe;
pub(in crate::backend) use loader::Loader;

use kiln_sys::toolkit::{Release, Target, nvjitlink_for};
use toolkit::Toolkit;

use crate::cache::{self, Key};
use crate::error::bail;
use crate::format::{
    Arch, Binary, BuildOptions, BuildReport, Compiler, CompilerOptions, Contents, Diagnostic,
    Format, Severity, Unit, invalid_input, names,
};
use crate::{Backend, Error, ErrorKind, Result};

/// The GPU and the driver that code is compiled for.
#[derive(Clone, Copy)]
struct Destination {
    arch: Arch,
    /// `None` if there is no device.
    driver: Option<Release>,
}

impl Destination {
    fn target(self) -> Target {
        Target {
            driver: self.driver,
            arch: Some(self.arch.number),
            is_ptx: self.arch.is_ptx,
        }
    }

    fn toolkit(self) -> Result<&'static Toolkit> {
        Toolkit::get(self.target())
    }
}

pub(in crate::backend) fn is_linked(units: &[&Unit], options: &CompilerOptions) -> bool {
    units.len() > 1 || (options.lto && !options.relocatable)
}

/// Compiles, and links if need be, without the driver.
pub(in crate::backend) fn compile(
    units: &[&Unit],
    arch: Arch,
    options: &BuildOptions,
) -> Result<Binary> {
    let to = Destination { arch, driver: None };
    if !is_linked(units, &options.compiler) {
        return Ok(compile_units(units, to, options)?.remove(0));
    }
    if arch.is_ptx {
        bail!(
            InvalidInput,
            "linking makes a cubin, not PTX; ask for {}",
            arch.cubin()
        );
    }
    link_with_nvjitlink(&compile_units(units, to, options)?, to, options)
}

fn compile_units(units: &[&Unit], to: Destination, options: &BuildOptions) -> Result<Vec<Binary>> {
    let mut compiler = options.compiler.for_backend(Backend::Cuda)?;
    compiler.relocatable |= units.len() > 1 || options.jit.has_symbols();
    let cache = options.chosen_cache();
    let compile = |unit: &&Unit| match unit {
        Unit::Text(text) => {
            let mut own = compiler.clone();
            // Of several units, a template is taken to be in the first that mentions it.
            own.instances.retain(|instance| {
                let name = names::stem(instance)
                    .rsplit("::")
                    .next()
                    .unwrap_or_default();
                let mentions =
                    |unit: &&&Unit| matches!(unit, Unit::Text(text) if text.content.contains(name));
                std::ptr::eq(*units.iter().find(mentions).unwrap_or(&units[0]), *unit)
            });
            compile_text(text, to, &own, cache.as_ref()).map(Binary::from)
        }
        Unit::Built(binaries) if units.len() > 1 => Ok(usable(binaries, to.arch)?[0].clone()),
        Unit::Built(binaries) => {
            Ok(usable(binaries, to.arch)?[0].warning_of_unused(&options.compiler))
        }
    };
    units.iter().map(compile).collect()
}

fn compile_text(
    text: &kiln_source::Text,
    mut to: Destination,
    options: &CompilerOptions,
    cache: Option<&cache::Cache>,
) -> Result<Contents> {
    text.check().map_err(invalid_input)?;
    if let Some(raw) = options.raw_arch {
        to.arch = if to.arch.is_ptx { raw.ptx() } else { raw };
    }
    let mut contents = match options.compiler {
        Compiler::Nvrtc => compile::unit(text, to.arch, to.toolkit()?, options, cache)
            .map_err(|error| nvcc::suggest(error, &text.name))?,
        Compiler::Nvcc => nvcc::unit(text, to.arch, options, cache)?,
    };
    for kernel in contents.signatures.iter().filter(|kernel| !kernel.typed) {
        let message = format!(
            "the compiler did not tell the types of the parameters of `{}`, so launches check \
             only their sizes; this happens before C++11, and with a name that is hidden or ambiguous",
            kernel.name
        );
        let warning = Diagnostic::new(Severity::Warning, message);
        contents.diagnostics.push(warning);
    }
    Ok(contents)
}

/// Those of `binaries` that may run on a GPU, the best first. There is at least one. The newest cubin
/// is the best, unless `arch` asks for PTX.
fn usable(binaries: &[Binary], arch: Arch) -> Result<Vec<&Binary>> {
    let mut usable: Vec<_> = binaries
        .iter()
        .filter(|binary| binary.arch().is_none_or(|own| own.runs_on(arch)))
        .collect();
    let rank = |own: Arch| {
        // NVIDIA does not promise that a desktop GPU's cubin runs on a Tegra.
        let is_promised = own.is_ptx || !arch.is_tegra() || own.number == arch.number;
        (is_promised, own.is_ptx == arch.is_ptx, own)
    };
    usable.sort_by_key(|binary| binary.arch().map(rank));
    usable.reverse();
    if usable.is_empty() {
        let held: Vec<_> = binaries
            .iter()
            .filter_map(Binary::arch)
            .map(|arch| arch.to_string())
            .collect();
        let (name, held, gpu) = (binaries[0].name(), held.join(", "), arch.cubin());
        bail!(
            Unsupported,
            "{name} was compiled for {held}, which cannot run on {gpu}; build it for {gpu}"
        );
    }
    Ok(usable)
}

/// The nvJitLink that goes with the NVRTC for `to`. Units that come compiled need no NVRTC.
fn nvjitlink(to: Destination) -> Result<std::path::PathBuf> {
    let compiler = to.toolkit().ok().map(|toolkit| &*toolkit.library);
    Ok(nvjitlink_for(compiler)?)
}

fn link_with_nvjitlink(
    units: &[Binary],
    to: Destination,
    options: &BuildOptions,
) -> Result<Binary> {
    let is_lto = units.iter().any(|unit| unit.format() == Format::LtoIr);
    let flags = jit_link::flags(to.arch, &options.compiler, is_lto);
    let library = nvjitlink(to)?;
    let stamp = library.metadata().ok().map(|found| cache::stamp(&found));
    let key = Key::new("nvjitlink").with(&(&library, stamp, &flags));
    Ok(link(units, Some(key), options, || {
        jit_link::link(&library, units, &flags)
    })?
    .0)
}

/// Runs `linker`, unless the cache has its result under `key` and these units.
fn link(
    units: &[Binary],
    key: Option<Key>,
    options: &BuildOptions,
    linker: impl FnOnce() -> Result<(Vec<u8>, BuildReport)>,
) -> Result<(Binary, BuildReport)> {
    let with_units = |key: Key| {
        units
            .iter()
            .fold(key, |key, unit| key.with_bytes(&unit.hash()))
            .finish()
    };
    let slot = options.chosen_cache().zip(key.map(with_units));
    let mut jit = None;
    let step = match slot
        .as_ref()
        .and_then(|(cache, key)| Contents::fetch(cache, key))
    {
        Some(step) => step,
        None => {
            let (
                image,
                BuildReport {
                    diagnostics,
                    log,
                    jit: outputs,
                    ..
                },
            ) = linker()?;
            jit = outputs;
            let step = Contents {
                image,
                diagnostics,
                log,
                ..Contents::default()
            };
            slot.iter().for_each(|(cache, key)| step.store(cache, key));
            step
        }
    };
    let units: Vec<_> = units.iter().map(|unit| &*unit.0).collect();
    let mut linked = describe::linked(&units, step.image.clone(), &step.log);
    linked.was_cached = true;
    for part in units.into_iter().chain([&step]) {
        linked.diagnostics.extend(part.diagnostics.iter().cloned());
        linked.log += &part.log;
        linked.dependencies.extend(part.dependencies.clone());
        // A unit that was given already compiled has no log. It does not count as a miss.
        linked.was_cached &= part.was_cached || (part.log.is_empty() && !std::ptr::eq(part, &step));
    }
    Ok((
        linked.into(),
        BuildReport {
            jit,
            ..BuildReport::default()
        },
    ))
}

fn unwritable_scratch(error: std::io::Error) -> Error {
    let folder = std::env::temp_dir();
    let message = format!("cannot write to {}: {error}; set TMPDIR", folder.display());
    Error::new(ErrorKind::Io, message)
}

fn joined_names(units: &[Binary]) -> String {
    Vec::from_iter(units.iter().map(Binary::name)).join(" + ")
}

/// The image as drivers and linkers take it: PTX ends with a NUL.
fn terminated(binary: &Binary) -> std::borrow::Cow<'_, [u8]> {
    match binary.format() {
        Format::Ptx => [binary.image(), b"\0"].concat().into(),
        _ => binary.image().into(),
    }
}
