//! What a set of samples says.

use serde::{Deserialize, Deserializer, Serialize, de};

/// Times that differ by less than this share are a tie, however tight their intervals. Clocks and
/// the placement of buffers move a kernel by about as much from one process to the next.
const TIE: f64 = 0.01;

/// The times of one launch, in seconds. It is serialized as the list of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timing {
    #[serde(deserialize_with = "sorted_samples")]
    sorted: Vec<f64>,
}

fn sorted_samples<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<f64>, D::Error> {
    let samples = Vec::deserialize(from)?;
    match samples.len() {
        0 => Err(de::Error::invalid_length(0, &"at least one sample")),
        _ => Ok(Timing::new(samples).sorted),
    }
}

impl Timing {
    /// There is at least one sample.
    pub(crate) fn new(mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        Self { sorted: samples }
    }

    /// Every sample, from the fastest.
    pub fn samples(&self) -> &[f64] {
        &self.sorted
    }

    /// The middle sample.
    pub fn median(&self) -> f64 {
        let count = self.sorted.len();
        self.sorted[(count - 1) / 2].midpoint(self.sorted[count / 2])
    }

    /// A 95% confidence interval of the median, from the samples' ranks.
    /// With fewer than six samples it is their range, and less sure.
    pub fn interval(&self) -> (f64, f64) {
        let count = self.sorted.len() as f64;
        let outside = (count / 2.0 - 0.98 * count.sqrt() - 0.5).max(0.0) as usize;
        (
            self.sorted[outside],
            self.sorted[self.sorted.len() - 1 - outside],
        )
    }

    /// Half the interval, as a share of the median.
    pub fn noise(&self) -> f64 {
        let (low, high) = self.interval();
        if high > low {
            (high - low) / 2.0 / self.median()
        } else {
            0.0
        }
    }

    /// Whether neither is surely faster: the intervals overlap, or come within 1% of each other.
    pub fn ties(&self, other: &Self) -> bool {
        intervals_tie(self.interval(), other.interval())
    }
}

pub fn intervals_tie((low, high): (f64, f64), (other_low, other_high): (f64, f64)) -> bool {
    low.max(other_low) <= high.min(other_high) * (1.0 + TIE)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Skewed like real times, with a median of `median`.
    fn samples(random: &mut fastrand::Rng, count: usize, median: f64) -> Timing {
        let sample = |_| median * (1.0 + 0.05 * (-random.f64().ln() - 2f64.ln()));
        Timing::new((0..count).map(sample).collect())
    }

    #[test]
    fn the_interval_holds_the_true_median_95_times_in_100() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in [6, 15, 40, 200] {
            let holds = |_: &u32| {
                let (low, high) = samples(&mut random, count, 1.0).interval();
                (low..=high).contains(&1.0)
            };
            let held = (0..2000).filter(holds).count();
            assert!(
                (1880..=1995).contains(&held),
                "{held} of 2000 with {count} samples"
            );
        }
    }

    #[test]
    fn equal_kernels_tie_and_a_tenth_slower_does_not() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..100 {
            let [a, b, slow] = [1.0, 1.0, 1.1].map(|median| samples(&mut random, 100, median));
            assert!(a.ties(&b) && !a.ties(&slow) && !slow.ties(&b));
        }
    }
}
