//! Times launches on a stream.
//!
//! Two events around a launch also time the host, if the device has to wait for the launch to
//! arrive. So samples are taken in rounds: a host callback holds the stream shut while a round is
//! enqueued, and the device then runs it without a pause. What an empty pair of events measures is
//! subtracted, and a short kernel is launched several times between one pair. Variants take turns,
//! so that a drifting clock or a busy neighbour touches all alike. Where the profiler can watch the
//! same rounds, each kernel's own time replaces what the events say. Where a driver's events have
//! wrong times, the host's clock times each sample from its first launch to its end.

mod clock;
mod flush;
pub mod peak;
mod stats;

use std::sync::mpsc;
use std::time::{Duration, Instant};

use kiln::prelude::*;
use serde::{Deserialize, Serialize};

pub use clock::Clock;
pub(crate) use flush::Flush;
pub use stats::{Timing, intervals_tie};

/// A warm sample covers at least this many seconds, if `MAX_BATCH` launches do.
const SAMPLE_SECONDS: f64 = 100e-6;
const MAX_BATCH: usize = 32;
/// A round stays within the driver's queue, whose overflow would block the host, and is short
/// enough that a time limit on one kernel can stand for a whole round.
const ROUND_COMMANDS: usize = 256;
const ROUND_SECONDS: f64 = 0.02;
/// Work that waits for its own stream cannot be held. The stream opens after this long.
const MAX_HOLD: Duration = Duration::from_secs(1);
const MIN_WARM_UP: Duration = Duration::from_millis(25);
/// The fewest samples for an interval, and for trusting a narrow one.
const FEWEST_SAMPLES: usize = 6;
const ENOUGH_SAMPLES: usize = 30;
const MOST_SAMPLES: usize = 10_000;

/// How a [`Timer`] measures.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[must_use]
pub struct TimerOptions {
    /// Whether to flush the L2 cache before each launch. By default it stays warm.
    pub cold: bool,
    /// Sampling stops when every median is known to within this share. The default is 0.005.
    pub noise: f64,
    /// It stops in any case after this long for each variant. The default is half a second.
    pub max_time: Duration,
    /// Whether to use events even where the profiler can give the kernels' own times.
    pub events_only: bool,
}

impl Default for TimerOptions {
    fn default() -> Self {
        Self {
            cold: false,
            noise: 0.005,
            max_time: Duration::from_millis(500),
            events_only: false,
        }
    }
}

/// Times work on a stream of this process.
///
/// ```no_run
/// # use kiln::prelude::*;
/// # fn main() -> kiln::Result<()> {
/// let stream = Device::best()?.stream()?;
/// let mut y = stream.zeros::<f32>(1 << 20)?;
/// let mut timer = kiln_tune::Timer::new(&stream, Default::default())?;
/// let timing = timer.time(|| stream.fill(&mut y, 1.0))?;
/// println!("{} s, within {:?}", timing.median(), timing.interval());
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Timer<'a> {
    stream: &'a Stream,
    options: TimerOptions,
    flush: Option<Flush>,
    /// What a pair of events measures with nothing between them.
    overhead: f64,
    clock: Clock,
    /// The variant of each launch of this pass, to match the profiler's records with.
    launches: Vec<(usize, Role)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Flushes,
    WarmsUp,
    /// It is the first of a batch of this many.
    BeginsSample(usize),
    Follows,
}

type Launcher<'a> = dyn FnMut(usize) -> kiln::Result<()> + 'a;

impl<'a> Timer<'a> {
    /// Prepares to time work on `stream`.
    pub fn new(stream: &'a Stream, options: TimerOptions) -> kiln::Result<Self> {
        let flush = options.cold.then(|| Flush::new(stream)).transpose()?;
        let mut timer = Self {
            stream,
            options,
            flush: None,
            overhead: 0.0,
            clock: match Clock::events_are_true(stream)? {
                true => Clock::Events,
                false => Clock::Host,
            },
            launches: Vec::new(),
        };
        let empty = timer.round(&[0; 15], &[f64::MAX], &mut |_| Ok(()))?;
        timer.overhead = Timing::new(empty).median();
        timer.flush = flush;
        Ok(timer)
    }

    /// What gave the latest times. Only work that is one kernel is timed by the profiler.
    pub fn clock(&self) -> Clock {
        self.clock
    }

    /// Times the work that `launch` enqueues on the stream.
    pub fn time(&mut self, mut launch: impl FnMut() -> kiln::Result<()>) -> kiln::Result<Timing> {
        Ok(self.compare(1, |_| launch())?.remove(0))
    }

    /// Times several variants in turns. `launch` enqueues the one whose index it is given.
    pub fn compare(
        &mut self,
        variants: usize,
        mut launch: impl FnMut(usize) -> kiln::Result<()>,
    ) -> kiln::Result<Vec<Timing>> {
        let started = Instant::now();
        let allowed = self.options.max_time.saturating_mul(variants as u32);
        let mut estimates = Vec::new();
        for variant in 0..variants {
            // A first launch may load or compile the kernel, which a held stream would block.
            launch(variant)?;
            self.stream.synchronize()?;
            estimates.push(self.round(&[variant], &vec![f64::MAX; variants], &mut launch)?[0]);
        }
        let turns = (ROUND_SECONDS / 4.0 / estimates.iter().sum::<f64>()).clamp(1.0, 10.0) as usize;

        // Warm up until a pass is no faster than the one before.
        while started.elapsed() < allowed / 3 {
            let before: f64 = estimates.iter().sum();
            let pass = self.pass(turns, &estimates, &mut launch)?;
            estimates = pass
                .into_iter()
                .map(|samples| Timing::new(samples).median())
                .collect();
            if started.elapsed() > MIN_WARM_UP && estimates.iter().sum::<f64>() > 0.99 * before {
                break;
            }
        }

        self.choose_clock();
        let mut timings = vec![Timing::new(Vec::new()); variants];
        // Starting the profiler for the first time is slow, and is not part of the allowance.
        let spent = started.elapsed();
        self.clock.watch(|| Ok(()))?;
        let started = Instant::now();
        loop {
            let clock = self.clock;
            let pass = self.watched_pass(turns, &estimates, &mut launch)?;
            for (timing, more) in timings.iter_mut().zip(pass) {
                let earlier = if self.clock == clock {
                    timing.samples()
                } else {
                    &[]
                };
                *timing = Timing::new([earlier, &more].concat());
            }
            let count = timings
                .first()
                .map_or(MOST_SAMPLES, |timing| timing.samples().len());
            let is_quiet = timings
                .iter()
                .all(|timing| timing.noise() <= self.options.noise);
            let is_late = spent + started.elapsed() > allowed || count >= MOST_SAMPLES;
            if (is_quiet && count >= ENOUGH_SAMPLES) || (is_late && count >= FEWEST_SAMPLES) {
                break;
            }
        }
        Ok(timings)
    }

    fn choose_clock(&mut self) {
        if self.clock != Clock::Host {
            self.clock = match self.options.events_only {
                true => Clock::Events,
                false => Clock::best(self.stream.device()),
            };
        }
    }

    /// Times a kernel that has just run, for only as long as it could still beat `best` seconds.
    pub(crate) fn race(
        &mut self,
        best: f64,
        mut launch: impl FnMut() -> kiln::Result<()>,
    ) -> kiln::Result<Timing> {
        let mut samples = self.round(&[0], &[f64::MAX], &mut |_| launch())?;
        let estimate = [samples[0]];
        self.choose_clock();
        // One short launch is too coarse to judge by, or to keep.
        if 2.0 * estimate[0] <= SAMPLE_SECONDS {
            samples.clear();
        }
        for (margin, more) in [(3.0, 2), (1.25, 4), (1.05, 8)] {
            let is_slow = !samples.is_empty() && samples.iter().all(|&time| time > margin * best);
            let is_long = samples.iter().sum::<f64>() > self.options.max_time.as_secs_f64() / 4.0;
            if is_slow || is_long {
                break;
            }
            // A cold launch cannot be batched, so events would add their own cost to each.
            let pass = match self.flush.is_some() {
                true => self.watched_pass(more, &estimate, &mut |_| launch())?,
                false => self.pass(more, &estimate, &mut |_| launch())?,
            };
            samples.extend(pass.concat());
        }
        Ok(Timing::new(samples))
    }

    /// How many launches make one sample.
    fn batch(&self, estimate: f64) -> usize {
        let most = if self.flush.is_some() { 1 } else { MAX_BATCH };
        ((SAMPLE_SECONDS / estimate) as usize).clamp(1, most)
    }

    /// A pass by the present clock. If that cannot account for it, events take over.
    fn watched_pass(
        &mut self,
        turns: usize,
        estimates: &[f64],
        launch: &mut Launcher,
    ) -> kiln::Result<Vec<Vec<f64>>> {
        let (by_events, watched) = self.clock.watch(|| self.pass(turns, estimates, launch))?;
        let Some(watched) = watched.filter(|watched| {
            (watched.kernel_seconds.len(), watched.copies_and_fills) == (self.launches.len(), 0)
        }) else {
            if self.clock != Clock::Host {
                self.clock = Clock::Events;
            }
            return Ok(by_events);
        };
        let mut samples = vec![Vec::new(); estimates.len()];
        for (at, &(variant, role)) in self.launches.iter().enumerate() {
            if let Role::BeginsSample(batch) = role {
                samples[variant].push(
                    watched.kernel_seconds[at..at + batch].iter().sum::<f64>() / batch as f64,
                );
            }
        }
        Ok(samples)
    }

    /// Takes `turns` samples of each variant. Every other turn goes backwards.
    fn pass(
        &mut self,
        turns: usize,
        estimates: &[f64],
        launch: &mut Launcher,
    ) -> kiln::Result<Vec<Vec<f64>>> {
        self.launches.clear();
        let count = estimates.len();
        let turn = |turn| (0..count).map(move |at| if turn % 2 == 0 { at } else { count - 1 - at });
        let mut order = (0..turns).flat_map(turn).peekable();
        let mut samples = vec![Vec::new(); count];
        while order.peek().is_some() {
            let (mut round, mut commands, mut seconds) = (Vec::new(), 0, 0.0);
            while let Some(variant) =
                order.next_if(|_| commands < ROUND_COMMANDS && seconds < ROUND_SECONDS)
            {
                commands += self.batch(estimates[variant]) + 3;
                seconds += estimates[variant];
                round.push(variant);
            }
            for (&variant, sample) in round.iter().zip(self.round(&round, estimates, launch)?) {
                samples[variant].push(sample);
            }
        }
        Ok(samples)
    }

    /// Takes one sample of each variant listed, with the stream held until all are enqueued.
    fn round(
        &mut self,
        order: &[usize],
        estimates: &[f64],
        launch: &mut Launcher,
    ) -> kiln::Result<Vec<f64>> {
        if self.clock == Clock::Host {
            let sample =
                |&variant: &usize| self.sample_on_host(variant, estimates[variant], launch);
            return order.iter().map(sample).collect();
        }
        let (release, released) = mpsc::channel::<()>();
        self.stream
            .callback(move || _ = released.recv_timeout(MAX_HOLD))?;
        let mut spans = Vec::new();
        let mut previous = None;
        for &variant in order {
            let follows_another = previous.replace(variant) != Some(variant);
            match &mut self.flush {
                Some(flush) => {
                    self.launches.push((variant, Role::Flushes));
                    flush.enqueue(self.stream)?;
                }
                // Warm means that this very kernel ran last.
                None if follows_another && estimates[variant] < 10.0 * SAMPLE_SECONDS => {
                    self.launches.push((variant, Role::WarmsUp));
                    launch(variant)?;
                }
                None => {}
            }
            let batch = self.batch(estimates[variant]);
            let roles = [Role::BeginsSample(batch)]
                .into_iter()
                .chain(std::iter::repeat_n(Role::Follows, batch - 1));
            self.launches.extend(roles.map(|role| (variant, role)));
            let start = self.stream.event()?;
            (0..batch).try_for_each(|_| launch(variant))?;
            spans.push((start, self.stream.event()?, batch));
        }
        drop(release);
        self.stream.synchronize()?;
        let sample = |(start, end, batch): &(Event, Event, usize)| {
            Ok(self.per_launch(end.since(start)?, *batch))
        };
        spans.iter().map(sample).collect()
    }

    fn sample_on_host(
        &mut self,
        variant: usize,
        estimate: f64,
        launch: &mut Launcher,
    ) -> kiln::Result<f64> {
        if let Some(flush) = &mut self.flush {
            flush.enqueue(self.stream)?;
        }
        self.stream.synchronize()?;
        let (batch, start) = (self.batch(estimate), Instant::now());
        (0..batch).try_for_each(|_| launch(variant))?;
        self.stream.synchronize()?;
        Ok(self.per_launch(start.elapsed(), batch))
    }

    fn per_launch(&self, sample: Duration, batch: usize) -> f64 {
        let seconds = sample.as_secs_f64();
        (seconds - self.overhead).max(seconds / 10.0).max(1e-9) / batch as f64
    }
}
