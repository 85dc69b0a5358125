//! Finds nvcc, and runs it.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use kiln_sys::toolkit;

use crate::cache::{self, Key};
use crate::error::bail;
use crate::format::log;
use crate::{Error, ErrorKind, Result};

/// The variables from which nvcc and the host's compiler take options.
const VARIABLES: [&str; 5] = [
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
];
const HOST_COMPILER: &str = if cfg!(windows) { "cl" } else { "gcc" };

pub(super) struct Nvcc {
    /// With links followed, since nvcc finds its other parts from its own path.
    path: PathBuf,
}

pub(super) struct Run {
    /// `None` after a failure.
    pub output: Option<Vec<u8>>,
    pub log: String,
}

impl Nvcc {
    pub fn find() -> Result<Self> {
        let Some(path) = toolkit::nvcc() else {
            bail!(
                Unavailable,
                "nvcc was not found; install it with `pip install nvidia-cuda-nvcc nvidia-cuda-cccl`, \
                 which needs a driver for CUDA 13, or name one in CUDACXX. It also needs g++"
            );
        };
        // A link with another name at its end is a wrapper such as ccache, which goes by the link's.
        let target = path.canonicalize().ok();
        let path = target
            .filter(|target| target.file_name() == path.file_name())
            .unwrap_or(path);
        Ok(Self { path })
    }

    /// Adds the compilers to a key, without running them.
    pub fn key(&self, key: Key) -> Key {
        let stamp = |path: &Path| path.metadata().ok().map(|found| cache::stamp(&found));
        let host = toolkit::on_path(HOST_COMPILER.as_ref());
        key.with(&(&self.path, stamp(&self.path)))
            .with(&(&host, host.as_deref().map(stamp)))
            .with(&VARIABLES.map(env::var_os))
    }

    /// Whether `file` is one of the toolkit's own.
    pub fn holds(&self, file: &Path) -> bool {
        self.path
            .ancestors()
            .nth(2)
            .is_some_and(|root| file.starts_with(root))
    }

    pub fn version(&self) -> Result<(i32, i32)> {
        let said = self.output(Command::new(&self.path).arg("--version"))?;
        let text = String::from_utf8_lossy(&said.stdout);
        let numbers = text.split_once("release ").and_then(|(_, rest)| {
            let (major, minor) = rest.split(',').next()?.split_once('.')?;
            major.parse().ok().zip(minor.parse().ok())
        });
        match numbers {
            Some(version) => Ok(version),
            None => bail!(
                Unavailable,
                "{} is not nvcc; name the right one in CUDACXX",
                self.path.display()
            ),
        }
    }

    /// Runs it, with `scratch` for its temporary files and its output.
    pub fn run(&self, arguments: impl Iterator<Item = String>, scratch: &Path) -> Result<Run> {
        let file = scratch.join("output");
        let _ = fs::remove_file(&file);
        let mut command = Command::new(&self.path);
        command.args(arguments).arg("-o").arg(argument(&file)?);
        // The messages are parsed, so they must be in English.
        let said = self.output(command.env("TMPDIR", scratch).env("LC_ALL", "C"))?;
        let log = log::readable(&[said.stderr, said.stdout].concat());
        if log.contains("Failed to preprocess host compiler properties")
            || log.contains("'cc1plus'")
        {
            bail!(
                Unavailable,
                "nvcc needs the host's C++ compiler; install g++, or name one in NVCC_CCBIN\n{}",
                log.trim()
            );
        }
        let output = fs::read(file).ok().filter(|_| said.status.success());
        Ok(Run { output, log })
    }

    fn output(&self, command: &mut Command) -> Result<Output> {
        command.stdin(Stdio::null()).output().map_err(|error| {
            let message = format!("cannot run {}: {error}; check CUDACXX", self.path.display());
            Error::new(ErrorKind::Unavailable, message)
        })
    }
}

/// A path as nvcc can take it. It splits arguments at commas, and hands them to a shell in quotes.
pub(super) fn argument(path: &Path) -> Result<String> {
    let is_special = |c| matches!(c, '"' | '$' | '`' | ',' | '\n') || (c == '\\' && cfg!(unix));
    match path.to_str().filter(|text| !text.contains(is_special)) {
        Some(text) => Ok(text.to_owned()),
        None => bail!(
            InvalidInput,
            "nvcc cannot take the path {}; it must be UTF-8, with none of \" $ ` , \\",
            path.display()
        ),
    }
}
