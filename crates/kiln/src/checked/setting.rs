//! `KILN_CHECK`, which checks the launches of a program that is unchanged.

use std::fmt::Display;
use std::io::Write;
use std::sync::OnceLock;

use super::Checked;
use crate::error::bail;
use crate::{Kernel, Result};

/// What `KILN_CHECK` lists.
#[derive(Clone, Copy, Default)]
pub(crate) struct Setting {
    pub bounds: bool,
    pub nan: bool,
}

impl Setting {
    pub fn get() -> Result<Self> {
        static SETTING: OnceLock<Result<Setting>> = OnceLock::new();
        let read = || {
            Self::parse(
                &std::env::var_os("KILN_CHECK")
                    .unwrap_or_default()
                    .to_string_lossy(),
            )
        };
        SETTING.get_or_init(read).clone()
    }

    fn parse(list: &str) -> Result<Self> {
        let mut setting = Self::default();
        for word in list.split([',', ' ']).filter(|word| !word.is_empty()) {
            match &*word.to_ascii_lowercase() {
                "bounds" => setting.bounds = true,
                "nan" => setting.nan = true,
                "0" => {}
                _ => bail!(
                    InvalidInput,
                    "KILN_CHECK has `{word}`; it takes `bounds` and `nan`"
                ),
            }
        }
        Ok(setting)
    }
}

/// `plain` with checks, or else as it is, with a warning.
pub(crate) fn checked_if_possible(plain: Kernel) -> Result<Kernel> {
    match Checked::build(&plain, true) {
        Err(error) if !error.is_fatal() => {
            warn_unchecked(&plain, error);
            Ok(plain)
        }
        built => built,
    }
}

pub(super) fn warn_unchecked(kernel: &Kernel, why: impl Display) {
    let _ = writeln!(
        std::io::stderr(),
        "kiln: KILN_CHECK cannot check the bounds of `{}`: {why}",
        kernel.name()
    );
}
