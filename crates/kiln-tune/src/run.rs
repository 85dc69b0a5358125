//! Runs a job once.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::data::number::show;
use crate::data::{Layout, npy};
use crate::driver::{Driver, Target};
use crate::error::Result;
use crate::job::Job;
use crate::job::arg::{Arg, Form};
use crate::space::{Configuration, Space};
use crate::worker::{DeviceSummary, Ran, Request};

/// How to [`run`] a job.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct RunOptions {
    /// Where to run it.
    pub target: Target,
    /// How many times to launch the kernel. More than one replays a graph, on the same buffers.
    pub repeat: NonZeroUsize,
    /// The buffers to bring back, each by its index from 0 or its name.
    pub fetch: Vec<String>,
    /// Whether the kernel checks each access, as a [`kiln::SafeKernel`] does.
    pub check_bounds: bool,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            target: Target::default(),
            repeat: NonZeroUsize::MIN,
            fetch: Vec::new(),
            check_bounds: false,
        }
    }
}

/// What [`run`] did.
#[derive(Debug)]
#[non_exhaustive]
pub struct RunReport {
    /// Where it ran.
    pub device: DeviceSummary,
    /// The kernel's name.
    pub kernel: String,
    /// The values of the job's parameters.
    pub configuration: Configuration,
    /// Whether the kernel was compiled for this launch, as the job's `specialize` asks.
    pub is_specialized: bool,
    /// The time to compile, or to find the binary in the cache.
    pub build_seconds: f64,
    /// Whether the binary came from the cache.
    pub cached: bool,
    /// What the compiler warned of, why it is not specialised, and why the checks may prove nothing.
    pub warnings: Vec<String>,
    /// The time of one launch.
    pub kernel_seconds: f64,
    /// One for each buffer that has a reference.
    pub checks: Vec<Check>,
    /// The buffers that were asked for, in that order.
    pub fetched: Vec<Array>,
}

/// How a buffer compares with its reference.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Check {
    /// The name of its parameter.
    pub name: String,
    /// The largest difference, or how it is wrong.
    pub verdict: Result<f64, String>,
}

/// A buffer's contents after a run.
pub struct Array {
    name: String,
    layout: Layout,
    data: Vec<u8>,
    /// The files that the run read, which saving this must not replace. The array's own file is not
    /// among them, so that it can be updated in place.
    pub(crate) inputs: Vec<PathBuf>,
}

impl Array {
    /// The name of its parameter.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The shape of the file that it came from, or else its length and any vector's lanes.
    pub fn shape(&self) -> &[u64] {
        &self.layout.shape
    }

    /// The kind of its numbers. Structs have none.
    pub fn scalar(&self) -> Option<kiln::signature::Scalar> {
        self.layout.scalar
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Its bytes, little-endian.
    pub fn bytes(&self) -> &[u8] {
        &self.data
    }

    /// Each number as text, or each byte of structs.
    pub fn values(&self) -> impl ExactSizeIterator<Item = String> + DoubleEndedIterator {
        let unit = self.layout.unit();
        self.data
            .chunks_exact(unit.size())
            .map(move |bytes| show(unit, bytes))
    }

    /// Writes it in NumPy's format.
    pub fn write_npy(&self, out: &mut impl Write) -> std::io::Result<()> {
        npy::write(out, &self.layout.dtype, &self.layout.shape, &self.data)
    }
}

impl std::fmt::Debug for Array {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "Array({}: {:?} of {})",
            self.name, self.layout.shape, self.layout.dtype
        )
    }
}

/// Builds and runs the job's default configuration in a worker process, with guard bands round
/// every buffer. The kernel's `printf` goes to stderr.
///
/// A wrong output is no error, so that it can still be fetched: see [`RunReport::checks`].
pub fn run(job: &Job, options: &RunOptions) -> Result<RunReport> {
    let space = Space::new(job)?;
    let mut driver = Driver::start(&space, &options.target, Default::default(), None, true)?;
    let point = space.default_point()?;
    let mut plan = driver.plan(point)?;
    plan.checks_bounds = options.check_bounds;
    let binary = driver.compile(&plan)?;
    let repeat = options.repeat.get();
    driver.set_reference(None, repeat)?;
    let mut warnings = binary.about.warnings.clone();
    let rebuild_seconds = driver.rebuild((&mut plan, &binary), &mut warnings)?;
    let is_specialized = plan.specialize;
    let request = Request::Run {
        plan: plan.into(),
        repeat,
        fetch: options.fetch.clone(),
    };
    let (ran, blobs) = driver.ask::<Ran>(&request, &[&binary])?;
    warnings.extend(driver.warnings()?);
    let array = |((name, layout, own), data): ((_, _, Arg), _)| {
        let own = own.file().filter(|_| !matches!(own.form, Form::Raw(_)));
        let others = job
            .data()
            .filter_map(Arg::file)
            .filter(|&file| Some(file) != own);
        let references = job
            .reference
            .expect
            .iter()
            .filter_map(|(_, arg, _)| arg.file());
        let mut inputs = driver.code_files();
        inputs.extend(others.chain(references).map(PathBuf::from));
        Array {
            name,
            layout,
            data,
            inputs,
        }
    };
    let check = |(name, verdict)| Check { name, verdict };
    Ok(RunReport {
        device: driver.device.clone(),
        kernel: binary.about.kernel,
        configuration: space.configuration(point),
        is_specialized,
        build_seconds: binary.about.seconds + rebuild_seconds,
        cached: binary.about.cached,
        warnings,
        kernel_seconds: ran.seconds,
        checks: ran.checks.into_iter().map(check).collect(),
        fetched: ran.fetched.into_iter().zip(blobs).map(array).collect(),
    })
}
