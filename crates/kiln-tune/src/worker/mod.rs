//! Worker processes, which do all that touches a driver.
//!
//! A bad kernel can crash or hang its process, and after a fault CUDA is of no more use in it. So
//! the program starts itself again as a worker and talks to it through its stdin and stdout. A
//! worker ends itself when a kernel runs too long, and when its stdin closes, which the system
//! does however the parent ends. Compilers run in workers too, since NVRTC does not scale with
//! threads.

mod arguments;
mod bounds;
mod buffers;
mod build;
mod launch;
mod protocol;
mod replay;
mod restore;
mod serve;
mod session;
mod specialize;
mod verify;

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::build::Build;
use crate::error::{Error, ErrorKind, Result, refuse};
use crate::job::Sources;
pub use arguments::check_arguments;
pub use build::{only_backend, open_device};
pub use protocol::{
    Compared, Compiled, DeviceSummary, Doubts, Expectation, Open, Opened, Ran, Request,
};
pub use replay::{Replayed, Replays};
pub use serve::serve_if_worker;

/// How many workers are tried when chance may be the cause of a failure. It may not be: the system's
/// own killer may be after this very candidate, for the memory that it takes.
const TRIES: usize = 3;

/// A compiled kernel, ready to be sent to a worker.
#[derive(Clone)]
pub struct Binary {
    pub about: Compiled,
    pub bytes: Arc<[u8]>,
}

pub struct Worker {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    /// Its stderr, unless that and the kernels' output are passed on.
    log: Option<File>,
    timeout: f64,
    /// Whether its last request succeeded.
    is_well: bool,
}

impl Worker {
    pub fn start(passes_output_on: bool) -> Result<Self> {
        if !serve::is_installed() {
            refuse!("call `kiln_tune::serve_if_worker()` at the start of `main`");
        }
        Self::spawn(passes_output_on)
            .map_err(|error| Error::from(error).at("cannot start a worker process"))
    }

    fn spawn(passes_output_on: bool) -> io::Result<Self> {
        let log = (!passes_output_on).then(tempfile::tempfile).transpose()?;
        let mut child = Command::new(std::env::current_exe()?)
            .arg(serve::FLAG)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(
                log.as_ref()
                    .map(File::try_clone)
                    .transpose()?
                    .map_or(Stdio::inherit(), Stdio::from),
            )
            .spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (requests, replies) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self {
            child,
            requests,
            replies: BufReader::new(replies),
            log,
            timeout: 0.0,
            is_well: false,
        })
    }

    /// Starts a worker that runs kernels. Each process lays out its memory at random, so where one
    /// finds a capture's addresses taken, the next may not.
    pub fn with_device(open: &Open, passes_output_on: bool) -> Result<(Self, DeviceSummary)> {
        let mut tries = 0;
        loop {
            let mut worker = Self::start(passes_output_on)?;
            let opened = worker.open(open)?;
            tries += 1;
            if !opened.found_addresses_taken || tries == TRIES {
                return Ok((worker, opened.device));
            }
        }
    }

    pub fn open(&mut self, open: &Open) -> Result<Opened> {
        self.timeout = open.timeout.as_secs_f64();
        Ok(self
            .call("the driver", &Request::Open(open.clone()), &[])?
            .0)
    }

    pub fn keep_files(&mut self, files: &[&[u8]]) -> Result<()> {
        (self.call::<()>("the worker", &Request::KeepFiles, files)).map(drop)
    }

    pub fn compile(
        &mut self,
        (build, sources): (&Build, &Sources),
        arch: Option<&str>,
        limit: Duration,
    ) -> Result<Binary> {
        let request = Request::Compile {
            build: build.clone(),
            arch: arch.map(String::from),
            limit,
        };
        let reply = self.call("the compiler", &request, &sources.bytes_of(build));
        let (about, blobs) = reply.map_err(|error| match error.kind() {
            ErrorKind::Runtime => error.with_kind(ErrorKind::Compile),
            ErrorKind::Timeout => Error::new(
                ErrorKind::Compile,
                format!("the compiler timed out after {limit:?}; `--build-timeout` allows more"),
            ),
            _ => error,
        })?;
        Ok(Binary {
            about,
            bytes: blobs.concat().into(),
        })
    }

    /// Makes a request about some kernels.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        binaries: &[&Binary],
    ) -> Result<(T, Vec<Vec<u8>>)> {
        let subject = binaries
            .first()
            .map(|binary| format!("`{}`", binary.about.kernel));
        let blobs: Vec<_> = binaries.iter().map(|binary| &*binary.bytes).collect();
        self.call(subject.as_deref().unwrap_or("the worker"), request, &blobs)
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Should the process die, the error blames `subject`.
    fn call<T: DeserializeOwned>(
        &mut self,
        subject: &str,
        request: &Request,
        blobs: &[&[u8]],
    ) -> Result<(T, Vec<Vec<u8>>)> {
        let passes_output_on = self.log.is_none();
        let stray = |output: &[u8]| {
            if passes_output_on {
                _ = io::stderr().write_all(output);
            }
        };
        let reply = protocol::send(&mut self.requests, request, blobs)
            .and_then(|()| protocol::receive::<Result<T>>(&mut self.replies, stray));
        self.is_well = matches!(reply, Ok((Ok(_), _)));
        match reply {
            Ok((answer, blobs)) => Ok((answer?, blobs)),
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::UnexpectedEof | io::ErrorKind::BrokenPipe
                ) =>
            {
                Err(self.cause_of_death(subject)?)
            }
            Err(error) => Err(Error::from(error).at("cannot talk to the worker process")),
        }
    }

    fn cause_of_death(&mut self, subject: &str) -> Result<Error> {
        let status = self.child.wait()?;
        if status.code() == Some(serve::TIMED_OUT) {
            let timeout = self.timeout;
            let message = format!("{subject} timed out after {timeout} s; `--timeout` allows more");
            return Ok(Error::new(ErrorKind::Timeout, message));
        }
        if is_killed(status) {
            let message = format!("{subject} was ended from outside ({status})");
            return Ok(Error::new(ErrorKind::Runtime, message).outside_if(true));
        }
        let mut tail = Vec::new();
        if let Some(log) = &mut self.log {
            let length = log.seek(io::SeekFrom::End(0))?;
            log.seek(io::SeekFrom::Start(length.saturating_sub(500)))?;
            log.read_to_end(&mut tail)?;
        }
        let message = format!(
            "{subject} crashed ({status})\n{}",
            String::from_utf8_lossy(&tail)
        );
        Ok(Error::new(ErrorKind::Runtime, message.trim_end()))
    }
}

/// Whether the signal is one that people and schedulers send, and that no fault raises.
fn is_killed(status: ExitStatus) -> bool {
    #[cfg(unix)]
    return std::os::unix::process::ExitStatusExt::signal(&status).is_some_and(|signal| {
        use libc::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGXCPU};
        [SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGXCPU].contains(&signal)
    });
    #[cfg(not(unix))]
    return status.success();
}

/// Makes an attempt again while its failure may come from outside.
pub fn persist<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 1..TRIES {
        match attempt() {
            Err(error) if error.is_outside() => {}
            outcome => return outcome,
        }
    }
    attempt()
}

/// Runs a compile that has to see the same files as every other of its run.
pub fn watched(sources: &Sources, compile: impl FnMut() -> Result<Binary>) -> Result<Binary> {
    sources.watch(compile, |binary| {
        let lookups = binary.about.lookups.iter();
        Vec::from_iter(lookups.map(|(path, state)| (path.into(), state.clone())))
    })
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Each of these fails only if it has already ended.
        if !self.is_well || protocol::send(&mut self.requests, &Request::Leave, &[]).is_err() {
            _ = self.child.kill();
        }
        _ = self.child.wait();
    }
}
