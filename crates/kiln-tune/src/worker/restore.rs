//! Times a capture whose kernel does other work once it has changed its memory.
//!
//! cuDNN's attention counts its tiles off in memory, and a second launch finds none left. Restoring
//! the memory before each launch cures that, but the copies disturb the caches. So it is done only if
//! a trial shows a need: launches from the first contents against launches from the changed ones,
//! with the same copies ahead of both.

use std::time::{Duration, Instant};

use kiln::prelude::*;

use super::launch::{Launch, Shared};
use super::protocol::Compared;
use super::serve::start_clock;
use super::session::crashed;
use crate::error::Result;
use crate::timing::{Clock, Flush, TimerOptions, Timing};

const TRIAL_SAMPLES: usize = 7;
const MOST_SAMPLES: usize = 49;
/// Times of the trial that are closer than this ratio count as the same.
const TRIAL_MARGIN: f64 = 1.25;

pub struct Restorer<'a> {
    stream: &'a Stream,
    timeout: Duration,
    options: TimerOptions,
}

/// The captured memory that a launch changes.
fn changed(launch: &Launch) -> Vec<&Shared> {
    let changes = |shared: &&Shared| {
        (shared.borrow().contents.arg.captured()).is_some_and(|memory| memory.changes)
    };
    launch
        .buffers
        .iter()
        .map(|buffer| &buffer.memory)
        .filter(changes)
        .collect()
}

impl<'a> Restorer<'a> {
    pub fn new(stream: &'a Stream, timeout: Duration, options: TimerOptions) -> Self {
        Self {
            stream,
            timeout,
            options,
        }
    }

    /// The launch has just run once.
    pub fn is_needed(&self, launch: &Launch) -> Result<bool> {
        let (stream, changed) = (self.stream, changed(launch));
        if changed.is_empty() || stream.device().info().is_emulated() {
            return Ok(false);
        }
        let keep = |shared: &&Shared| {
            let memory = &shared.borrow().memory;
            let mut copy = stream.zeros::<u8>(memory.len())?;
            stream.copy(&mut copy, memory).map(|()| copy)
        };
        let afterwards = changed.iter().map(keep).collect::<kiln::Result<Vec<_>>>()?;
        let (samples, _) = self
            .sample(2 * TRIAL_SAMPLES, |turn| {
                match turn % 2 {
                    0 => self.restore(launch)?,
                    _ => (changed.iter().zip(&afterwards)).try_for_each(|(shared, kept)| {
                        stream.copy(&mut shared.borrow_mut().memory, kept)
                    })?,
                }
                Ok(launch)
            })
            .map_err(|error| crashed(launch, error))?;
        // The second fastest and slowest, so that one stray sample decides nothing.
        let [first, later] = [0, 1].map(|side| {
            let timing = Timing::new(samples.iter().copied().skip(side).step_by(2).collect());
            (timing.samples()[1], timing.samples()[TRIAL_SAMPLES - 2])
        });
        Ok(first.0 > TRIAL_MARGIN * later.1 || later.0 > TRIAL_MARGIN * first.1)
    }

    /// Times launches in turns.
    pub fn compare(&self, launches: &[Launch]) -> Result<Compared> {
        let (count, started) = (launches.len(), Instant::now());
        let (mut samples, mut clock) = (Vec::new(), Clock::Events);
        while samples.is_empty()
            || (samples.len() < MOST_SAMPLES * count
                && started.elapsed() < self.options.max_time.saturating_mul(count as u32))
        {
            let round = self.sample(TRIAL_SAMPLES * count, |turn| {
                let launch = &launches[turn % count];
                self.restore(launch).map(|()| launch)
            });
            let more;
            (more, clock) = round.map_err(|error| crashed(&launches[0], error))?;
            samples.extend(more);
        }
        let timing = |(index, launch): (usize, &Launch)| {
            launch.check_bands(self.stream)?;
            let sizes = launch
                .buffers
                .iter()
                .map(|arg| arg.memory.borrow().data.len() as u64);
            let own = samples.iter().copied().skip(index).step_by(count);
            Ok((Timing::new(own.collect()), sizes.sum()))
        };
        Ok(Compared {
            timings: launches
                .iter()
                .enumerate()
                .map(timing)
                .collect::<Result<_>>()?,
            clock,
            was_restored: true,
        })
    }

    fn restore(&self, launch: &Launch) -> kiln::Result<()> {
        changed(launch).into_iter().try_for_each(|shared| {
            match shared.borrow_mut().first_and_present() {
                Some((first, present)) => self.stream.copy(present, first),
                None => Ok(()),
            }
        })
    }

    /// Times `count` launches. `prepare` enqueues what goes ahead of each, and says which it is.
    fn sample<'l>(
        &self,
        count: usize,
        prepare: impl Fn(usize) -> kiln::Result<&'l Launch>,
    ) -> kiln::Result<(Vec<f64>, Clock)> {
        let stream = self.stream;
        let (clock, fallback) = match Clock::events_are_true(stream)? {
            false => (Clock::Host, Clock::Host),
            true if self.options.events_only => (Clock::Events, Clock::Events),
            true => (Clock::best(stream.device()), Clock::Events),
        };
        let mut flush = (self.options.cold)
            .then(|| Flush::new(stream))
            .transpose()?;
        let kernels_each = 1 + usize::from(flush.is_some());
        let one = |turn| {
            start_clock(self.timeout);
            let launch = prepare(turn)?;
            flush
                .iter_mut()
                .try_for_each(|flush| flush.enqueue(stream))?;
            if fallback == Clock::Host {
                stream.synchronize()?;
            }
            let (on_host, start) = (Instant::now(), stream.event()?);
            launch.enqueue(stream)?;
            let by_events = stream.event()?.since(&start)?;
            stream.synchronize()?;
            let time = if fallback == Clock::Host {
                on_host.elapsed()
            } else {
                by_events
            };
            Ok(time.as_secs_f64().max(1e-9))
        };
        let (rough, watched) = clock.watch(|| (0..count).map(one).collect())?;
        Ok(match watched.map(|watched| watched.kernel_seconds) {
            Some(seconds) if seconds.len() == kernels_each * count => {
                let own = seconds.into_iter().skip(kernels_each - 1);
                (own.step_by(kernels_each).collect(), clock)
            }
            _ => (rough, fallback),
        })
    }
}
