//! What a worker does with its device: checked runs and timings.

use std::time::{Duration, Instant};

use kiln::prelude::*;

use super::launch::{Launch, Shared};
use super::protocol::{Compared, Doubts, Expectation, Open, Ran};
use super::restore::Restorer;
use super::serve::{start_clock, stop_clock};
use super::verify::Verifier;
use crate::error::{Error, ErrorKind, Result};
use crate::job::Plan;
use crate::timing::{Clock, Timer, TimerOptions, Timing};

/// Replays are waited for about this often, so that the time limit applies to each.
const REPLAY_SECONDS: f64 = 0.02;

pub struct Session<'a> {
    /// The bytes of the job's kernel files.
    pub files: Vec<Vec<u8>>,
    pub(super) stream: &'a Stream,
    timeout: Duration,
    options: TimerOptions,
    timer: Option<Timer<'a>>,
    pool: Vec<Shared>,
    pub(super) verifier: Verifier,
    /// Whether a capture's memory is restored before each timed launch, once that is known.
    restores: Option<bool>,
}

impl<'a> Session<'a> {
    pub fn new(stream: &'a Stream, open: &Open) -> Self {
        let (files, timer, pool, verifier) = Default::default();
        Self {
            files,
            stream,
            timeout: open.timeout,
            options: open.timer,
            timer,
            pool,
            verifier,
            restores: open.restores.then_some(true),
        }
    }

    pub fn free_buffers(&mut self) {
        self.pool.clear();
    }

    pub fn doubts(&self) -> Option<Doubts> {
        let mut doubts = self.verifier.doubts()?;
        doubts.warnings.extend(crate::capture::places::warning());
        Some(doubts)
    }

    pub(super) fn prepare(&mut self, plan: &Plan, binary: &[u8]) -> Result<Launch> {
        let launch = Launch::new(self.stream, plan, (binary, &self.files), &mut self.pool)?;
        self.verifier.prepare(self.stream, &launch)?;
        Ok(launch)
    }

    pub fn rehearse(&mut self, plan: &Plan, binary: &[u8]) -> Result<f64> {
        Ok(self.prepare(plan, binary)?.rebuild_seconds)
    }

    pub fn expect(&mut self, mut expectation: Expectation, binary: &[u8]) -> Result<()> {
        let computed = expectation.computed.take();
        self.verifier = Verifier::new(expectation);
        if let Some((plan, repeat)) = computed {
            let launch = self.prepare(&plan, binary)?;
            self.execute(&launch, repeat, false)?;
            self.verifier.learn(self.stream, &launch)?;
        }
        Ok(())
    }

    pub fn run(
        &mut self,
        plan: &Plan,
        binary: &[u8],
        repeat: usize,
        fetch: &[String],
    ) -> Result<(Ran, Vec<Vec<u8>>)> {
        let launch = self.prepare(plan, binary)?;
        let wanted = fetch
            .iter()
            .map(|name| launch.buffer(name))
            .collect::<Result<Vec<_>>>()?;
        let seconds = self.execute(&launch, repeat, true)?;
        let checks = self.verifier.check(self.stream, &launch, false)?;
        let (mut fetched, mut blobs) = (Vec::new(), Vec::new());
        for buffer in wanted {
            let memory = buffer.memory.borrow();
            let first = memory.contents.clone();
            fetched.push((buffer.name.clone(), first.layout, first.arg));
            blobs.push(memory.download(self.stream)?);
        }
        Ok((
            Ran {
                seconds,
                checks,
                fetched,
            },
            blobs,
        ))
    }

    pub fn race(&mut self, plan: &Plan, binary: &[u8], best: Option<f64>) -> Result<Timing> {
        let launch = self.checked(plan, binary)?;
        if let Some(mut compared) = self.time_restored(std::slice::from_ref(&launch))? {
            return Ok(compared.timings.remove(0).0);
        }
        let (stream, timeout) = (self.stream, self.timeout);
        let timing = self.timer()?.race(best.unwrap_or(f64::INFINITY), || {
            start_clock(timeout);
            launch.enqueue(stream)
        });
        let timing = timing.map_err(|error| crashed(&launch, error))?;
        launch.check_bands(stream)?;
        Ok(timing)
    }

    pub fn compare(&mut self, plans: &[Plan], binaries: &[Vec<u8>]) -> Result<Compared> {
        let checked = plans
            .iter()
            .zip(binaries)
            .map(|(plan, binary)| self.checked(plan, binary));
        let launches = checked.collect::<Result<Vec<_>>>()?;
        if let Some(compared) = self.time_restored(&launches)? {
            return Ok(compared);
        }
        let (stream, timeout) = (self.stream, self.timeout);
        let timer = self.timer()?;
        let timings = timer.compare(launches.len(), |variant| {
            start_clock(timeout);
            launches[variant].enqueue(stream)
        });
        let timings = timings.map_err(|error| crashed(&launches[0], error))?;
        let mut sizes = Vec::new();
        for launch in &launches {
            launch.check_bands(stream)?;
            sizes.push(
                launch
                    .buffers
                    .iter()
                    .map(|arg| arg.memory.borrow().data.len() as u64)
                    .sum(),
            );
        }
        Ok(Compared {
            timings: timings.into_iter().zip(sizes).collect(),
            clock: timer.clock(),
            was_restored: false,
        })
    }

    /// Times launches that have just run, if their time depends on restoring their memory.
    fn time_restored(&mut self, launches: &[Launch]) -> Result<Option<Compared>> {
        let restorer = Restorer::new(self.stream, self.timeout, self.options);
        let restores = self
            .restores
            .map_or_else(|| restorer.is_needed(&launches[0]), Ok)?;
        self.restores = Some(restores);
        restores.then(|| restorer.compare(launches)).transpose()
    }

    fn timer(&mut self) -> Result<&mut Timer<'a>> {
        let timer = self
            .timer
            .take()
            .map_or_else(|| Timer::new(self.stream, self.options), Ok)?;
        Ok(self.timer.insert(timer))
    }

    /// A launch that has run once, from fresh buffers, and given the right output.
    fn checked(&mut self, plan: &Plan, binary: &[u8]) -> Result<Launch> {
        let launch = self.prepare(plan, binary)?;
        self.execute(&launch, 1, false)?;
        for (name, verdict) in self.verifier.check(self.stream, &launch, true)? {
            if let Err(how) = verdict {
                // A kernel that is wrong may have damaged its inputs too.
                self.free_buffers();
                return Err(Error::new(
                    ErrorKind::Incorrect,
                    format!("`{name}` is wrong: {how}"),
                ));
            }
        }
        Ok(launch)
    }

    /// Runs the kernel from fresh buffers, and gives the seconds of one launch.
    pub(super) fn execute(&self, launch: &Launch, repeat: usize, is_last: bool) -> Result<f64> {
        for buffer in &launch.buffers {
            buffer
                .memory
                .borrow_mut()
                .restore(self.stream, buffer.is_writable && !is_last)?;
        }
        self.stream.synchronize()?;
        // Events would add the loading of the kernel to the time of a lone launch.
        let clock = if is_last && repeat == 1 {
            Clock::best(self.stream.device())
        } else {
            Clock::Events
        };
        let by_host = is_last && !Clock::events_are_true(self.stream)?;
        let started = Instant::now();
        let watched = clock.watch(|| self.launch_timed(launch, repeat));
        let (by_events, watched) = watched.map_err(|error| crashed(launch, error))?;
        let on_host = started.elapsed().as_secs_f64() / repeat as f64;
        launch.check_bands(self.stream)?;
        if by_host {
            return Ok(on_host);
        }
        Ok(watched
            .and_then(|watched| watched.kernel_seconds.first().copied())
            .unwrap_or(by_events))
    }

    fn launch_timed(&self, launch: &Launch, repeat: usize) -> kiln::Result<f64> {
        let stream = self.stream;
        let timed = |work: &mut dyn FnMut() -> kiln::Result<()>| {
            start_clock(self.timeout);
            let start = stream.event()?;
            work()?;
            let seconds = stream.event()?.since(&start)?.as_secs_f64();
            stream.synchronize()?;
            stop_clock();
            kiln::Result::Ok(seconds)
        };
        if repeat == 1 {
            return timed(&mut || launch.enqueue(stream));
        }
        let mut graph = stream.record(|recorder| launch.enqueue(recorder))?;
        // The first replay also loads the kernel, so it is left out of the mean.
        let mut latest = timed(&mut || stream.replay(&mut graph))?;
        let (mut left, mut total) = (repeat - 1, 0.0);
        while left > 0 {
            let count = ((REPLAY_SECONDS / latest) as usize).clamp(1, left.min(1000));
            let seconds = timed(&mut || (0..count).try_for_each(|_| stream.replay(&mut graph)))?;
            (left, total, latest) = (left - count, total + seconds, seconds / count as f64);
        }
        Ok(total / (repeat - 1) as f64)
    }
}

pub(super) fn crashed(launch: &Launch, error: kiln::Error) -> Error {
    // The emulator's report names the kernel itself.
    match error.is_fatal()
        && !error
            .to_string()
            .contains(&format!("`{}`", launch.kernel.name()))
    {
        true => Error::from(error).at(format_args!("`{}` crashed", launch.kernel.name())),
        false => error.into(),
    }
}
