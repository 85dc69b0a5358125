//! Joins the device's work in a PyTorch trace to the calls that enqueued it.
//!
//! Both have the same `correlation`, and either may come first.

use std::collections::{HashMap, VecDeque};

use kiln::profile::{Entry, Record};

/// Work waits for its call until this much more has come.
const WAITING_LIMIT: usize = 1 << 15;
/// At least this many of the latest calls are remembered.
const CALL_LIMIT: usize = 1 << 19;

#[derive(Default)]
pub struct Launches {
    /// The newer and the older calls, by correlation.
    calls: [HashMap<u64, Call>; 2],
    /// The process of the latest call. A device's events have the device's number in its place.
    process: Option<u32>,
    waiting: VecDeque<(u64, Record)>,
}

struct Call {
    process: u32,
    thread: u32,
    start: Option<u64>,
    duration: u64,
}

impl Launches {
    pub fn add(&mut self, correlation: u64, record: Record, visit: &mut dyn FnMut(Entry)) {
        if record.kind.is_on_device() {
            self.waiting.push_back((correlation, record));
        } else {
            if self.calls[0].len() == CALL_LIMIT {
                self.calls[1] = std::mem::take(&mut self.calls[0]);
            }
            let call = Call {
                process: record.process,
                thread: record.stream,
                start: record.start,
                duration: record.duration,
            };
            self.process = Some(call.process);
            self.calls[0].insert(correlation, call);
            visit(Entry::Record(record));
        }
        self.release(WAITING_LIMIT, visit);
    }

    /// Passes on the work whose call is known, in order, and any more that would leave over `kept`.
    pub fn release(&mut self, kept: usize, visit: &mut dyn FnMut(Entry)) {
        while let Some((correlation, mut record)) = self.waiting.pop_front() {
            let call = (self.calls.iter_mut()).find_map(|calls| calls.get_mut(&correlation));
            match call {
                Some(call) => {
                    (record.process, record.host_thread) = (call.process, Some(call.thread));
                    record.host_start = call.start;
                    record.host_duration = Some(std::mem::take(&mut call.duration));
                }
                None if self.waiting.len() < kept => {
                    return self.waiting.push_front((correlation, record));
                }
                None => record.process = self.process.unwrap_or(record.process),
            }
            visit(Entry::Record(record));
        }
    }
}
