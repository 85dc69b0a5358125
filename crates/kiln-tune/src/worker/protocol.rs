//! What a worker is asked, what it answers, and how both travel.
//!
//! A message is a marker, a line of JSON and then some blobs of bytes. The marker is there because
//! a kernel's `printf` shares the worker's stdout.

use std::io::{self, BufRead, Write};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::build::Build;
use crate::data::compare::Tolerance;
use crate::job::arg::Arg;
use crate::job::{Plan, State};
use crate::timing::TimerOptions;

const MARKER: &[u8] = b"\0kiln\0";

/// Each request that has plans comes with a blob for each: its binary.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Ends the process through its exit handlers. It has no reply.
    Leave,
    /// Answered with an `Opened`.
    Open(Open),
    /// Comes with a blob for each of the build's files, and is answered with a `Compiled` and the
    /// binary. For an `arch`, no device needs to be open.
    Compile {
        build: Build,
        arch: Option<String>,
        limit: Duration,
    },
    /// Comes with a blob for each of the job's kernel files, which specialising and checking compile again.
    KeepFiles,
    /// Makes a plan's launch ready, and runs nothing. Answered with the seconds that its code took.
    Prepare(Box<Plan>),
    /// Says what later runs are compared with.
    Expect(Box<Expectation>),
    /// Answered with a `Ran`, and a blob for each buffer in `fetch`.
    Run {
        plan: Box<Plan>,
        repeat: usize,
        fetch: Vec<String>,
    },
    /// Checks a candidate and times it against the best so far. Answered with a `Timing`.
    Race { plan: Box<Plan>, best: Option<f64> },
    /// Checks all, and times them in turns. Answered with a `Compared`.
    Compare { plans: Vec<Plan> },
    /// Answered with the `Doubts` about the reference, or `None` if it has met no launch yet.
    Doubts,
    /// Runs a capture a few times. Answered with `Replays`.
    Replay {
        plan: Box<Plan>,
        expected: Vec<(String, Arg)>,
    },
    /// Answered with a `Peak`.
    Peak,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Open {
    pub device: Option<String>,
    /// The kernel's language, where that is known. It picks the backend.
    pub is_cuda: Option<bool>,
    /// Spreads the processes of a parallel job over the machine's GPUs.
    pub local_rank: Option<usize>,
    pub timeout: Duration,
    pub timer: TimerOptions,
    /// Where a capture's memory was.
    pub addresses: Vec<std::ops::Range<u64>>,
    /// Whether a capture's memory is known to need restoring before each timed launch.
    pub restores: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Opened {
    pub device: DeviceSummary,
    /// Whether a capture's memory had to move on a GPU.
    pub found_addresses_taken: bool,
}

/// The device that a job ran on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceSummary {
    /// Such as `cuda:0`.
    pub id: String,
    /// The name that its vendor gives it.
    pub name: String,
    /// `CUDA` or `OpenCL`.
    pub backend: String,
    /// The driver's version.
    pub driver: String,
    /// On a CUDA GPU, such as `sm_90`.
    pub arch: Option<String>,
    /// Whether it shares its cores with the host.
    pub is_cpu: bool,
    /// Whether it is kiln's emulator, whose times say nothing of a GPU's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_emulated: bool,
}

impl std::fmt::Display for DeviceSummary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.name, self.id)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Compiled {
    pub kernel: String,
    /// Of the machine code.
    pub hash: String,
    pub cached: bool,
    pub seconds: f64,
    pub warnings: Vec<String>,
    /// The headers that the build read, and the places where it found none.
    pub lookups: Vec<(std::ffi::OsString, State)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Expectation {
    /// Buffers, by index or name, and what they should hold.
    pub given: Vec<(String, Arg, Tolerance)>,
    /// A launch whose output is right, and how many times to launch it.
    pub computed: Option<(Plan, usize)>,
    pub outputs: Option<Vec<String>>,
    pub tolerance: Tolerance,
}

/// The ways in which a reference proves less than it seems to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Doubts {
    pub warnings: Vec<String>,
    /// Whether only a kernel that gives NaN would pass, so that no winner can be trusted.
    pub is_only_nan: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Ran {
    pub seconds: f64,
    /// For each buffer compared, the largest difference or how it is wrong.
    pub checks: Vec<(String, Result<f64, String>)>,
    pub fetched: Vec<(String, crate::data::Layout, Arg)>,
}

#[derive(Serialize, Deserialize)]
pub struct Compared {
    /// Each plan's timing, and the size of its buffers.
    pub timings: Vec<(crate::Timing, u64)>,
    pub clock: crate::Clock,
    /// Whether a capture's memory was restored before each launch.
    pub was_restored: bool,
}

pub fn send(to: &mut impl Write, message: &impl Serialize, blobs: &[&[u8]]) -> io::Result<()> {
    let lengths: Vec<_> = blobs.iter().map(|blob| blob.len()).collect();
    to.write_all(&[MARKER, &serde_json::to_vec(&(message, lengths))?, b"\n"].concat())?;
    blobs.iter().try_for_each(|blob| to.write_all(blob))?;
    to.flush()
}

/// Reads the next message, and passes what comes before it to `stray`.
pub fn receive<T: DeserializeOwned>(
    from: &mut impl BufRead,
    mut stray: impl FnMut(&[u8]),
) -> io::Result<(T, Vec<Vec<u8>>)> {
    let mut line = Vec::new();
    let start = loop {
        line.clear();
        if from.read_until(b'\n', &mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        match line
            .windows(MARKER.len())
            .position(|window| window == MARKER)
        {
            Some(start) => break start,
            None => stray(&line),
        }
    };
    stray(&line[..start]);
    let (message, lengths): (T, Vec<usize>) =
        serde_json::from_slice(&line[start + MARKER.len()..])?;
    let blob = |length| {
        let mut blob = crate::data::allocate(length).map_err(io::Error::other)?;
        from.read_exact(&mut blob).map(|()| blob)
    };
    Ok((
        message,
        lengths.into_iter().map(blob).collect::<io::Result<_>>()?,
    ))
}
