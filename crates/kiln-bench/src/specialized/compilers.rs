//! Builds the jobs with kiln and with nvcc.
//!
//! NVRTC parses one source at a time in a process. So a process for each job fills the cache first.

use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::sync::OnceLock;
use std::thread::{self, ScopedJoinHandle};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use kiln::prelude::*;

use super::contenders::Prepared;
use super::job::{self, Job, Unit};

/// The first argument of a process that only fills the cache.
const FILL_CACHE: &str = "--fill-cache";

const OWN_FILES: [(&str, &str); 2] = [
    (
        "matmul.cu",
        include_str!("../../../kiln-tune/benchmark/matmul.cu"),
    ),
    (
        "convolution.cu",
        include_str!("../../../kiln-tune/benchmark/convolution.cu"),
    ),
];

pub struct Compilers<'a> {
    device: &'a Device,
    is_checked: bool,
    nvcc: PathBuf,
    candle: PathBuf,
    scratch: tempfile::TempDir,
}

/// In a process that `prepare` started, compiles one job and exits.
pub fn fill_cache_if_asked() -> Result<()> {
    let args = Vec::from_iter(env::args_os().skip(1));
    let Some([device, quick, is_checked, name, path]) = args.strip_prefix(&[FILL_CACHE.into()])
    else {
        return Ok(());
    };
    let device = Device::open(&device.to_string_lossy())?;
    let jobs = job::all(quick == "true")?;
    let job = jobs.iter().find(|job| *name == *job.name);
    let job = job.context("there is no such job")?;
    let module = build(&device, &job.unit, path.as_ref())?;
    Prepared::new(&device, job, (&module, is_checked == "true"), &[])?;
    process::exit(0)
}

fn build(device: &Device, unit: &Unit, path: &Path) -> Result<Module> {
    let define =
        |options: BuildOptions, (name, value): (&String, &i64)| options.define(name, value);
    let options = unit.defines.iter().fold(BuildOptions::new(), define);
    Ok(device.build(&Source::file(path)?, &options)?)
}

/// A thread with a main thread's stack, which compilers count on.
fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    work: impl FnOnce() -> Result<T> + Send + 'scope,
) -> std::io::Result<ScopedJoinHandle<'scope, Result<T>>> {
    thread::Builder::new()
        .stack_size(8 << 20)
        .spawn_scoped(scope, work)
}

fn join<T>(thread: std::io::Result<ScopedJoinHandle<'_, Result<T>>>) -> Result<T> {
    thread?.join().map_err(|_| anyhow!("a thread panicked"))?
}

impl<'a> Compilers<'a> {
    pub fn find(device: &'a Device, is_checked: bool) -> Result<Self> {
        ensure!(device.backend() == Backend::Cuda, "it needs a CUDA GPU");
        let nvcc = PathBuf::from(env::var_os("CUDACXX").unwrap_or("nvcc".into()));
        let answer = Command::new(&nvcc).arg("--version").output();
        ensure!(answer.is_ok(), "nvcc is not on PATH, or at CUDACXX");
        let candle = env::var_os("KILN_TEST_CANDLE")
            .context("KILN_TEST_CANDLE does not name the `src` folder of candle-kernels")?;
        Ok(Self {
            device,
            is_checked,
            nvcc,
            candle: candle.into(),
            scratch: tempfile::tempdir()?,
        })
    }

    /// Makes each job ready, or says why it cannot run.
    pub fn prepare<'j>(
        &self,
        jobs: &'j [Job],
        quick: bool,
    ) -> Result<Vec<(&'j Job, Result<Prepared>)>> {
        let first_of = |job: &Job| {
            jobs.iter()
                .take_while(|other| other.unit != job.unit)
                .count()
        };
        let units = Vec::from_iter(jobs.iter().map(|_| (OnceLock::new(), OnceLock::new())));
        let (program, shared) = (env::current_exe()?, |error: &anyhow::Error| {
            anyhow!("{error:#}")
        });
        let one = |job: &Job| {
            let (path, cubin) = &units[first_of(job)];
            let path = path
                .get_or_init(|| self.place(&job.unit))
                .as_ref()
                .map_err(shared)?;
            let mut filler = Command::new(&program)
                .args([
                    FILL_CACHE,
                    &self.device.info().id(),
                    &quick.to_string(),
                    &self.is_checked.to_string(),
                    &job.name,
                ])
                .arg(path)
                .stderr(Stdio::null())
                .spawn()?;
            let cubin = cubin.get_or_init(|| self.run_nvcc(&job.unit, path));
            // If it failed, this process does its work, and reports the cause.
            filler.wait()?;
            let module = build(self.device, &job.unit, path)?;
            Prepared::new(
                self.device,
                job,
                (&module, self.is_checked),
                cubin.as_ref().map_err(shared)?,
            )
        };
        Ok(thread::scope(|scope| {
            let threads = Vec::from_iter(jobs.iter().map(|job| spawn(scope, || one(job))));
            jobs.iter().zip(threads.into_iter().map(join)).collect()
        }))
    }

    /// The file that both compilers read.
    fn place(&self, unit: &Unit) -> Result<PathBuf> {
        let theirs = self.candle.join(&unit.file);
        let text = match (
            OWN_FILES.iter().find(|(name, _)| *name == unit.file),
            &unit.cut,
        ) {
            (Some((_, text)), _) => text.to_string(),
            (None, Some(cut)) => {
                let text = fs::read_to_string(&theirs).context(unit.file.clone())?;
                let (start, _) = text.split_once(cut).context("the file has changed")?;
                [start, &unit.then].concat()
            }
            (None, None) => return Ok(theirs),
        };
        let path = self.scratch.path().join(&unit.file);
        fs::write(&path, text)?;
        Ok(path)
    }

    fn run_nvcc(&self, unit: &Unit, path: &Path) -> Result<Vec<u8>> {
        let info = self.device.info();
        let (major, minor) = info.compute_capability.unwrap_or_default();
        // The emulator, on which the jobs themselves can be checked, runs only PTX.
        let kind = if info.is_emulated() { "ptx" } else { "cubin" };
        let output = self.scratch.path().join(&unit.file).with_extension(kind);
        let ran = Command::new(&self.nvcc)
            // These are the flags of candle's own build.
            .args(["-O3", "-std=c++17", "--expt-relaxed-constexpr"])
            .args([format!("-arch=sm_{major}{minor}"), format!("-{kind}")])
            .args((unit.defines.iter()).map(|(name, value)| format!("-D{name}={value}")))
            .args([path, Path::new("-o"), &output])
            .output()?;
        ensure!(
            ran.status.success(),
            "nvcc: {}",
            String::from_utf8_lossy(&ran.stderr)
        );
        // The driver reads PTX up to a zero.
        Ok([fs::read(output)?, vec![0]].concat())
    }
}
