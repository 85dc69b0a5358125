//! The environment variables, which are read once.

use std::time::Duration;

use super::Result;
use crate::Checks;

#[derive(Clone, Copy)]
pub struct Settings {
    pub checks: Checks,
    /// Decides the order of unordered work.
    pub seed: u64,
    /// The longest that one kernel may run.
    pub timeout: Option<Duration>,
    /// Of each device.
    pub memory_bytes: u64,
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        let checks = read(
            "KILN_EMULATOR_CHECKS",
            "`all` or `bounds`",
            |text| match text {
                "all" => Some(Checks::All),
                "bounds" => Some(Checks::Bounds),
                _ => None,
            },
        )?;
        let seed = read("KILN_EMULATOR_SEED", "a whole number", |text| {
            text.parse().ok()
        })?;
        let timeout = read(
            "KILN_EMULATOR_TIMEOUT",
            "a positive number of seconds",
            |text| {
                Duration::try_from_secs_f64(text.parse().ok()?)
                    .ok()
                    .filter(|time| !time.is_zero())
            },
        )?;
        let mebibytes = read(
            "KILN_EMULATOR_MEMORY",
            "a number of MiB from 1 to 16384",
            |text| {
                text.parse()
                    .ok()
                    .filter(|size: &u64| (1..=16384).contains(size))
            },
        )?;
        Ok(Self {
            checks: checks.unwrap_or_default(),
            seed: seed.unwrap_or(0),
            timeout,
            memory_bytes: mebibytes.unwrap_or(4096) << 20,
        })
    }
}

fn read<T>(name: &str, allowed: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    let text = std::env::var_os(name).unwrap_or_default();
    let text = text.to_string_lossy();
    match parse(&text.trim().to_lowercase()) {
        None if !text.is_empty() => fail!(
            CUDA_ERROR_INVALID_VALUE,
            "{name} is `{text}`; write {allowed}"
        ),
        value => Ok(value),
    }
}
