//! What [`Stream::optimize`](crate::Stream::optimize) reports.

use std::fmt;
use std::time::Duration;

/// What was done to a graph. It displays as a table.
#[derive(Clone, Debug, Default)]
pub struct Optimization {
    pub(super) kernels: Vec<KernelVerdict>,
    pub(super) times: Option<[Duration; 2]>,
    pub(super) why_untimed: Option<String>,
    pub(super) was_cached: bool,
}

/// What was done to some launches of one kernel, which are alike and so share their code.
#[derive(Clone, Debug)]
pub struct KernelVerdict {
    pub(super) name: String,
    pub(super) launches: usize,
    /// The arguments whose contents their code guesses.
    pub(super) guessed: Vec<String>,
    pub(super) overlaps: bool,
    pub(super) why_plain: Option<String>,
    pub(super) saved: Option<Duration>,
}

impl Optimization {
    /// In the order of their first launches.
    pub fn kernels(&self) -> &[KernelVerdict] {
        &self.kernels
    }

    /// How many times as fast a replay has become, if that was measured.
    pub fn speedup(&self) -> Option<f64> {
        self.times
            .map(|[before, after]| before.div_duration_f64(after))
    }

    /// Why the graph was not timed, if it was not.
    pub fn why_untimed(&self) -> Option<&str> {
        self.why_untimed.as_deref()
    }

    /// Whether the choices and the times are those of an earlier run.
    pub fn was_cached(&self) -> bool {
        self.was_cached
    }
}

impl KernelVerdict {
    /// The kernel's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many of the graph's launches this is about.
    pub fn launches(&self) -> usize {
        self.launches
    }

    /// Whether they run code that is compiled for them.
    pub fn is_specialized(&self) -> bool {
        self.why_plain.is_none()
    }

    /// Why they do not, if they do not.
    pub fn why_plain(&self) -> Option<&str> {
        self.why_plain.as_deref()
    }

    /// Whether they start while the kernels ahead of them are ending.
    pub fn overlaps(&self) -> bool {
        self.overlaps
    }

    /// How much longer a replay would take with their plain code, if that was measured.
    pub fn saved(&self) -> Option<Duration> {
        self.saved
    }
}

impl fmt::Display for Optimization {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.times, self.speedup(), &self.why_untimed) {
            (Some([before, after]), Some(speedup), _) => {
                let origin = if self.was_cached {
                    ", as measured earlier"
                } else {
                    ""
                };
                write!(
                    f,
                    "a replay takes {after:.1?} for {before:.1?}: {speedup:.2}× as fast{origin}"
                )?;
            }
            (.., Some(why)) => write!(f, "not timed, since {why}")?,
            _ => f.write_str("no kernel has other code to try")?,
        }
        self.kernels
            .iter()
            .try_for_each(|kernel| write!(f, "\n  {kernel}"))
    }
}

impl fmt::Display for KernelVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ×{}: ", self.name, self.launches)?;
        match &self.why_plain {
            None => f.write_str("specialised")?,
            Some(why) => write!(f, "not specialised, since {why}")?,
        }
        if !self.guessed.is_empty() {
            write!(f, "; guesses {}", self.guessed.join(", "))?;
        }
        if self.overlaps {
            f.write_str("; overlaps")?;
        }
        self.saved
            .iter()
            .try_for_each(|saved| write!(f, "; saves {saved:.1?}"))
    }
}
