//! Puts an OpenCL device's times on the host's clock.
//!
//! The driver stamps a command as queued no sooner than the call that enqueues it. It should do so
//! during the call, but NVIDIA's waits until no user event holds the queue. So an early stamp
//! proves the offset too low, while a late one is believed only as far as clocks can drift.

/// How far the offset may seem to be out, in nanoseconds, before it is corrected.
const SLACK: i128 = 20_000;
/// Two clocks drift apart by less than one nanosecond in this many.
const DRIFT: i128 = 5_000;

#[derive(Default)]
pub struct DeviceClock {
    /// The host's time less the device's.
    offset: Option<i128>,
    latest_call: u64,
}

impl DeviceClock {
    /// Learns from a call on the host's clock, and its command's stamp on the device's.
    pub fn align(&mut self, call_start: u64, call_duration: u64, queued: u64) {
        let least = i128::from(call_start) - i128::from(queued);
        let most = least + i128::from(call_duration);
        let drift = i128::from(call_start.saturating_sub(self.latest_call)) / DRIFT;
        self.latest_call = self.latest_call.max(call_start);
        self.offset = Some(match self.offset {
            Some(offset) if offset > most + SLACK => most.max(offset - drift),
            Some(offset) if offset >= least - SLACK => offset,
            _ => least,
        });
    }

    pub fn on_host(&self, time: u64) -> Option<u64> {
        u64::try_from(i128::from(time) + self.offset?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: u64 = 1_000_000;

    #[test]
    fn commands_that_are_stamped_late_keep_their_place() {
        let mut clock = DeviceClock::default();
        // The device's clock is 7 ms behind. The first stamp is on time, and the second 4 ms late.
        clock.align(10 * MILLISECOND, 5_000, 3 * MILLISECOND);
        clock.align(11 * MILLISECOND, 5_000, 8 * MILLISECOND);
        let start = clock.on_host(8 * MILLISECOND).unwrap();
        assert!(start.abs_diff(15 * MILLISECOND) < 1_000, "{start}");
    }

    #[test]
    fn a_first_stamp_that_was_late_is_corrected() {
        let mut clock = DeviceClock::default();
        clock.align(11 * MILLISECOND, 5_000, 8 * MILLISECOND);
        clock.align(20 * MILLISECOND, 5_000, 13 * MILLISECOND);
        assert_eq!(clock.on_host(13 * MILLISECOND), Some(20 * MILLISECOND));
    }

    #[test]
    fn a_clock_that_drifts_either_way_is_followed() {
        for device_second in [999_900_000, 1_000_100_000] {
            let mut clock = DeviceClock::default();
            for second in 1..100 {
                let (host, device) = (second * 1000 * MILLISECOND, second * device_second);
                clock.align(host, 5_000, device);
                assert!(clock.on_host(device).unwrap().abs_diff(host) <= 5_000);
            }
        }
    }
}
