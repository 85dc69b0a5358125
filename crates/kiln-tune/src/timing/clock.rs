//! Kernels' own times, from the profiler.

use std::fmt;
use std::time::{Duration, Instant};

use kiln::profile::{Kind, Profile, Profiler};
use kiln::{Backend, Device, Enqueue, Stream};
use serde::{Deserialize, Serialize};

/// What a time was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Clock {
    /// Events in the stream, before and after the work.
    #[serde(rename = "events")]
    Events,
    /// Each kernel's own start and end, from CUPTI.
    #[serde(rename = "CUPTI")]
    Cupti,
    /// Each kernel's own start and end, from the OpenCL driver.
    #[serde(rename = "OpenCL profiling")]
    OpenCl,
    /// The host's time until the work has ended, for a driver whose events have wrong times.
    #[serde(rename = "the host's clock")]
    Host,
}

impl Clock {
    /// The most exact one that may be there.
    pub(crate) fn best(device: &Device) -> Self {
        match device.backend() {
            Backend::OpenCl => Self::OpenCl,
            _ if device.info().is_emulated() => Self::Events,
            _ if kiln::sys::cupti::api().is_ok() => Self::Cupti,
            _ => Self::Events,
        }
    }

    /// Whether the stream's events tell the time truly. Those of rusticl 22 all have the same time,
    /// and Apple's count ticks of 42 ns.
    ///
    /// The time between two events must be at least a pause between them, and at most the host's
    /// time around both. However busy the machine is, a true clock stays within those bounds.
    pub(crate) fn events_are_true(stream: &Stream) -> kiln::Result<bool> {
        const PAUSE: Duration = Duration::from_millis(1);
        if stream.device().backend() != Backend::OpenCl {
            return Ok(true);
        }
        let mut word = stream.zeros::<u32>(1)?;
        // A driver may give an event the time of the work before it.
        let mut mark = || {
            stream.fill(&mut word, 1)?;
            let event = stream.event()?;
            stream.synchronize().map(|()| event)
        };
        let outside = Instant::now();
        let start = mark()?;
        std::thread::sleep(PAUSE);
        let told = mark()?.since(&start)?;
        Ok((PAUSE / 2..outside.elapsed() * 2).contains(&told))
    }

    /// Does `work`, and also gives what it ran, if this clock can tell.
    pub(crate) fn watch<T>(
        self,
        work: impl FnOnce() -> kiln::Result<T>,
    ) -> kiln::Result<(T, Option<Watched>)> {
        // There is one profiler in a process, and the program may be using it.
        let profiler = matches!(self, Self::Cupti | Self::OpenCl)
            .then(|| Profiler::builder().keep_records().start().ok());
        let outcome = work()?;
        let profile = profiler.flatten().map(Profiler::finish).transpose()?;
        let is_exact = |profile: &Profile| self == Self::OpenCl || !profile.is_timed_by_events();
        let profile = profile.filter(is_exact);
        let watched = profile.map(|profile| {
            let on_device = profile
                .records()
                .iter()
                .filter(|record| record.kind.is_on_device());
            let (mut kernels, others): (Vec<_>, Vec<_>) =
                on_device.partition(|r| r.kind == Kind::Kernel);
            // A queue runs in the order of the calls, and OpenCL's starts are only estimates.
            kernels.sort_by_key(|kernel| match self {
                Self::OpenCl => kernel.host_start,
                _ => kernel.start,
            });
            let seconds = kernels
                .iter()
                .map(|kernel| kernel.duration.max(1) as f64 / 1e9);
            Watched {
                kernel_seconds: seconds.collect(),
                copies_and_fills: others.len(),
            }
        });
        Ok((outcome, watched))
    }
}

pub struct Watched {
    /// In the order in which they ran.
    pub kernel_seconds: Vec<f64>,
    pub copies_and_fills: usize,
}

impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(serde_json::json!(self).as_str().unwrap_or_default())
    }
}
