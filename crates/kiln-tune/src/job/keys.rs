//! The keys of kiln's own job format.

use std::path::Path;

use super::arg::Arg;
use super::field::Field;
use super::plan::CACHE_CONFIGS;
use super::{Job, Launch};
use crate::data::compare::Tolerance;
use crate::error::{Error, Result, refuse};
use crate::expr::Expr;
use crate::geometry::Extent;

const VERSION: u64 = 1;
const LAUNCH_KEYS: [&str; 22] = [
    "file",
    "kernel",
    "defines",
    "include_dirs",
    "links",
    "flags",
    "std",
    "compiler",
    "debug",
    "line_info",
    "lto",
    "no_cache",
    "fast_math",
    "max_registers",
    "cache_config",
    "grid",
    "global",
    "cover",
    "block",
    "shared_bytes",
    "cluster",
    "cooperative",
];
const JOB_KEYS: [&str; 14] = [
    "version",
    "device",
    "args",
    "buffers",
    "variables",
    "problem",
    "parameters",
    "constraints",
    "reference",
    "search",
    "bytes",
    "flops",
    "specialize",
    "capture",
];
const REFERENCE_KEYS: [&str; 5] = ["expect", "config", "outputs", "rtol", "atol"];

pub fn read_toml(text: &str, folder: &Path) -> Result<Job> {
    let json = toml::from_str(text).map_err(|error| Error::input(error.to_string().trim_end()))?;
    let root = Field::new("", &json);
    let mut job = Job::default();
    let mut keys = root.table()?;
    // `version` and `capture` go first, so that a newer format's keys are not reported as typos.
    // `reference` goes last, since it starts from a copy of the finished launch.
    keys.sort_by_key(|&(key, _)| (key != "version", key != "capture", key == "reference"));
    for (key, field) in &keys {
        set(&mut job, key, field, folder)?;
    }
    root.need("file")?;
    if ["grid", "global", "cover"]
        .iter()
        .filter_map(|key| root.get(key))
        .count()
        > 1
    {
        refuse!("give only one of `grid`, `global` and `cover`");
    }
    Ok(job)
}

pub fn set(job: &mut Job, key: &str, field: &Field, folder: &Path) -> Result<()> {
    match key {
        "version" if field.whole()? == VERSION => {}
        "version" => field.refuse(format!("this kiln reads version {VERSION}; update it"))?,
        "capture" => crate::capture::read(job, field, folder)?,
        "device" => job.device = Some(field.str()?.into()),
        "args" => {
            job.args = field
                .items()
                .iter()
                .map(|item| arg(item, folder))
                .collect::<Result<_>>()?;
        }
        "buffers" => {
            for (name, field) in subtable(field)? {
                if !crate::text::is_name(name) {
                    field.refuse("name a buffer with letters, digits and `_`")?;
                }
                let name = Some(name.to_owned());
                job.buffers.retain(|known| known.name != name);
                job.buffers.push(Arg {
                    name,
                    ..arg(&field, folder)?
                });
            }
        }
        "variables" => {
            for (name, field) in field.table()? {
                replace(&mut job.variables, name, arg(&field, folder)?);
            }
        }
        "problem" => {
            for (name, field) in subtable(field)? {
                replace(&mut job.problem, name, field.expr()?);
            }
        }
        "parameters" => {
            for (name, field) in subtable(field)? {
                field.blame(job.add_parameter(name, field.values()?, None))?;
            }
        }
        "constraints" => {
            for constraint in field.items() {
                job.constraints.push(constraint.expr()?);
            }
        }
        "reference" => set_reference(job, field, folder)?,
        "search" => set_search(job, field)?,
        "bytes" => job.bytes = Some(field.expr()?),
        "flops" => job.flops = Some(field.expr()?),
        "specialize" => job.launch.specialize = Some(field.expr()?),
        _ => set_launch(&mut job.launch, key, field, folder, &JOB_KEYS)?,
    }
    Ok(())
}

/// A table of the user's own names, where TOML also puts any key written below its header.
fn subtable<'a>(field: &Field<'a>) -> Result<Vec<(&'a str, Field<'a>)>> {
    match ["constraints", "args"]
        .into_iter()
        .find_map(|key| field.get(key))
    {
        Some(stray) => stray.refuse("move this key above the first [table] of the file"),
        None => field.table(),
    }
}

pub fn replace<T>(list: &mut Vec<(String, T)>, name: &str, value: T) {
    match list.iter_mut().find(|(known, _)| known == name) {
        Some((_, old)) => *old = value,
        None => list.push((name.into(), value)),
    }
}

fn arg(field: &Field, folder: &Path) -> Result<Arg> {
    let parts = field
        .items()
        .iter()
        .map(Field::text)
        .collect::<Result<Vec<_>>>()?;
    field.blame(Arg::parse(&parts.join(","), folder))
}

fn set_launch(
    launch: &mut Launch,
    key: &str,
    field: &Field,
    folder: &Path,
    other_keys: &[&str],
) -> Result<()> {
    let strings = || {
        field
            .items()
            .iter()
            .map(Field::str)
            .collect::<Result<Vec<_>>>()
    };
    let paths = || strings().map(|paths| paths.into_iter().map(|path| folder.join(path)));
    let build = &mut launch.build;
    match key {
        "file" => build.file = folder.join(field.str()?),
        "kernel" => build.kernel = Some(field.str()?.into()),
        "defines" => {
            for (name, value) in subtable(field)? {
                replace(&mut build.defines, name, value.text()?);
            }
        }
        "include_dirs" => build.include_dirs.extend(paths()?),
        "links" => build.links.extend(paths()?),
        "flags" => build.flags.extend(strings()?.into_iter().map(String::from)),
        "std" => build.standard = Some(field.str()?.into()),
        "compiler" => build.compiler = Some(field.choice(&["nvrtc", "nvcc"])?.into()),
        "debug" => build.debug = field.bool()?,
        "line_info" => build.line_info = field.bool()?,
        "lto" => build.lto = field.bool()?,
        "no_cache" => build.no_cache = field.bool()?,
        "fast_math" => launch.fast_math = Some(field.expr()?),
        "max_registers" => launch.max_registers = Some(field.expr()?),
        "cache_config" => {
            launch.cache_config = Some(match field.choice(&CACHE_CONFIGS) {
                Ok(config) => Expr::parse(&format!("'{config}'"))?,
                Err(_) => field.expr()?,
            });
        }
        "grid" => launch.extent = Some((Extent::Grid, field.expr()?)),
        "global" => launch.extent = Some((Extent::Global, field.expr()?)),
        "cover" => launch.extent = Some((Extent::Cover, field.expr()?)),
        "block" => launch.block = Some(field.expr()?),
        "shared_bytes" => launch.shared_bytes = Some(field.expr()?),
        "cluster" => launch.cluster = Some(field.expr()?),
        "cooperative" => launch.cooperative = field.bool()?,
        _ => field.unknown_key(&[&LAUNCH_KEYS, other_keys].concat())?,
    }
    Ok(())
}

fn set_reference(job: &mut Job, table: &Field, folder: &Path) -> Result<()> {
    let reference = &mut job.reference;
    for (key, field) in table.table()? {
        match key {
            "expect" => {
                for (target, field) in field.table()? {
                    reference.expect.retain(|(known, ..)| known != target);
                    let data = arg(&field, folder)?;
                    reference
                        .expect
                        .push((target.into(), data, Tolerance::default()));
                }
            }
            "config" => {
                for (name, field) in field.table()? {
                    replace(&mut reference.config, name, field.literal()?);
                }
            }
            "outputs" => {
                let outputs = field
                    .items()
                    .iter()
                    .map(Field::text)
                    .collect::<Result<_>>()?;
                reference.outputs = Some(outputs);
            }
            "rtol" => reference.tolerance.rtol = Some(field.non_negative()?),
            "atol" => reference.tolerance.atol = Some(field.non_negative()?),
            _ => {
                let launch = reference.launch.get_or_insert_with(|| job.launch.clone());
                if key == "file" && table.get("kernel").is_none() {
                    launch.build.kernel = None;
                }
                set_launch(launch, key, &field, folder, &REFERENCE_KEYS)?;
            }
        }
    }
    Ok(())
}

fn set_search(job: &mut Job, table: &Field) -> Result<()> {
    for (key, field) in table.table()? {
        match key {
            "strategy" => job.strategy = Some(field.blame(field.str()?.parse())?),
            "budget" => job.budget = field.blame(field.text()?.parse())?,
            "seed" => job.seed = field.whole()?,
            _ => field.unknown_key(&["strategy", "budget", "seed"])?,
        }
    }
    Ok(())
}
