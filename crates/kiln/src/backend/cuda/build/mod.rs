//! Builds for CUDA: NVRTC compiles, nvJitLink or the driver links, and the driver loads.

mod compile;
pub(in crate::backend) mod cxx;
mod describe;
mod jit_call;
mod jit_checks;
mod jit_link;
mod loader;
mod nvrtc;
mod standard;
mod toolkit;
mod writes;

pub(in crate::backend) use describe::describe;
pub(in crate::backend) use loader::Loader;

use crate::cache::Key;
use crate::error::bail;
use crate::format::{
    Arch, Binary, BuildOptions, BuildReport, CompilerOptions, Contents, Format, Unit, names,
};
use crate::{Backend, Result};

pub(in crate::backend) fn is_linked(units: &[&Unit], options: &CompilerOptions) -> bool {
    units.len() > 1 || (options.lto && !options.relocatable)
}

/// Compiles, and links if need be, without the driver.
pub(in crate::backend) fn compile(
    units: &[&Unit],
    arch: Arch,
    options: &BuildOptions,
) -> Result<Binary> {
    if !is_linked(units, &options.compiler) {
        return Ok(compile_units(units, arch, options)?.remove(0));
    }
    if arch.is_ptx {
        bail!(
            InvalidInput,
            "linking makes a cubin, not PTX; ask for {}",
            arch.cubin()
        );
    }
    link_with_nvjitlink(&compile_units(units, arch, options)?, arch, options)
}

fn compile_units(units: &[&Unit], arch: Arch, options: &BuildOptions) -> Result<Vec<Binary>> {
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
            compile::unit(text, arch, &own, cache.as_ref()).map(Binary::from)
        }
        Unit::Built(binaries) if units.len() > 1 => choose(binaries, arch).cloned(),
        Unit::Built(binaries) => Ok(choose(binaries, arch)?.warning_of_unused(&options.compiler)),
    };
    units.iter().map(compile).collect()
}

/// The best of `binaries` for a GPU: its newest cubin, unless `arch` asks for PTX.
fn choose(binaries: &[Binary], arch: Arch) -> Result<&Binary> {
    let usable = binaries
        .iter()
        .filter(|binary| binary.arch().is_none_or(|own| own.runs_on(arch)));
    let rank = |binary: &&Binary| binary.arch().map(|own| (own.is_ptx == arch.is_ptx, own));
    let Some(best) = usable.max_by_key(rank) else {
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
    };
    Ok(best)
}

fn link_with_nvjitlink(units: &[Binary], arch: Arch, options: &BuildOptions) -> Result<Binary> {
    let is_lto = units.iter().any(|unit| unit.format() == Format::LtoIr);
    let flags = jit_link::flags(arch, &options.compiler, is_lto);
    let linker = jit_link::identity()?;
    let key = Key::new("nvjitlink").with(&(linker, &flags));
    Ok(link(units, Some(key), options, || jit_link::link(units, &flags))?.0)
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
