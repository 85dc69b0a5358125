//! Rows by geometry, device time under ranges, and idle gaps.

use std::time::SystemTime;

use kiln::profile::{Entry, Kind, Record};
use kiln_report::Summarizer;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{ORIGIN, all_formats, entries, span, summarize, summary_of};

/// A kernel that runs long after it was enqueued.
fn work(thread: u32, enqueued: u64, duration: u64) -> Record {
    let mut record = span(Kind::Kernel, "k", enqueued + 1_000_000, duration);
    (record.host_start, record.host_thread) = (Some(ORIGIN + enqueued), Some(thread));
    record
}

fn range(name: &str, thread: u32, start: u64, duration: u64) -> Record {
    let mut record = span(Kind::Range, name, start, duration);
    record.stream = thread;
    record
}

#[test]
fn a_kernels_row_is_split_by_geometry() {
    let log = "method,gputime,gridsizeX,gridsizeY,threadblocksizeX,dynsmemperblock\n\
               gemv,2.5,8,1,64,0\nother,1,1,1,1,0\ngemv,2.5,8,1,64,0\ngemv,30,96,2,64,0\ngemv,4,8,1,64,512\n";
    assert_eq!(
        summary_of(log),
        "    calls     total  share    median       p95  kernel
        4   39.0 µs  97.5%   2.50 µs   30.0 µs  gemv
        1   30.0 µs  75.0%   30.0 µs   30.0 µs    grid 96×2, block 64 (first is launch 2)
        2   5.00 µs  12.5%   2.50 µs   2.50 µs    grid 8, block 64 (first is launch 0)
        1   4.00 µs  10.0%   4.00 µs   4.00 µs    grid 8, block 64, 512 B shared (first is launch 3)
        1   1.00 µs   2.5%   1.00 µs   1.00 µs  other

"
    );
}

#[test]
fn geometries_past_the_limit_are_counted_together() {
    let run = (0..20_010).map(|size| {
        let mut record = span(Kind::Kernel, "k", 0, 1);
        record.grid = Some([size, 1, 1]);
        Entry::Record(record)
    });
    let summary = summarize(&run.collect::<Vec<_>>());
    let shapes = &summary.kernels[0].shapes;
    assert_eq!(
        (shapes.len(), shapes[0].grid, shapes[0].calls),
        (20_001, None, 10)
    );
    assert!(summary.to_string().contains("and 19993 more"));
}

#[test]
fn every_format_gives_the_device_time_that_was_enqueued_in_a_range() {
    // A log counts times of enqueueing from its own start, which is about now.
    let later = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64 - ORIGIN + (1 << 40);
    let records = [
        work(0xabc, later + 100, 1),
        work(0xabc, later + 250, 20),
        work(5, later + 260, 300),
        work(6, later + 700, 4000),
        work(0xabc, later + 1000, 50_000),
        range("inner", 0xabc, later + 200, 100),
        range("loader", 5, later, 500),
        range("outer", 0xabc, later, 1000),
    ];
    let mut run = Vec::from(records.map(Entry::Record));
    run.push(Entry::End);
    for log in crate::formats_from(ORIGIN + later, &run) {
        let summary = summarize(&entries(&log).unwrap());
        let times = Vec::from_iter(summary.ranges.iter().map(|row| (&*row.name, row.device_ns)));
        let expected = [
            ("outer", Some(4021)),
            ("loader", Some(300)),
            ("inner", Some(20)),
        ];
        assert_eq!(times, expected, "{log}");
        let text = summary.to_string();
        assert!(text.contains("p95    device  range\n") && text.contains(" 4.02 µs  outer\n"));
    }
}

#[test]
fn a_threads_calls_and_ranges_keep_its_number_in_a_trace() {
    let mut call = span(Kind::Call, "cuLaunchKernel", 0, 1);
    call.stream = 0xabc;
    let run = [call, range("step", 0xabc, 0, 5)].map(Entry::Record);
    let trace = all_formats(&[&run[..], &[Entry::End]].concat())[2].clone();
    let as_first_released = trace.replace(",\"thread\":2748", "").replace("2748", "abc");
    for trace in [trace, as_first_released] {
        assert_eq!(entries(trace).unwrap()[..2], run);
    }
}

#[test]
fn a_long_log_keeps_its_ranges_times_and_its_gaps() {
    let (mut summarizer, count) = (Summarizer::new(), 300_000);
    let mut add = |record| summarizer.add(&Entry::Record(record));
    for step in 0..count {
        // The longest gap comes early, and is long folded at the end.
        let time = step * 100 + if step > 10 { 5000 } else { 0 };
        add(work(1, time, 10));
        if step % 1000 == 0 {
            add(range("short", 1, time, 1));
        }
    }
    add(range("late", 1, 5000 + 1300 * 100, count * 100));
    let summary = summarizer.finish();
    let late = summary.ranges[0].device_ns.unwrap();
    assert!(late.abs_diff((count - 1300) * 10) <= late / 250, "{late}");
    assert_eq!(summary.ranges[1].device_ns, Some(count / 1000 * 10));
    let gap = &summary.devices[0].gaps[0];
    assert_eq!((gap.start_ns, gap.duration_ns), (1_001_010, 5090));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn device_times_agree_with_a_plain_count(
        launches in prop::collection::vec((0..2u32, 0..3u32, 0..60u64, 1..900u64), 1..30),
        ranges in prop::collection::vec((0..2u32, 0..3u32, 0..60u64, 0..30u64), 1..8),
    ) {
        let of = |process, mut record: Record| {
            record.process = process;
            Entry::Record(record)
        };
        let all_work = launches.iter().map(|&(process, thread, at, time)| of(process, work(thread, at, time)));
        let all_ranges = ranges.iter().enumerate().map(|(index, &(process, thread, start, time))| {
            of(process, range(&index.to_string(), thread, start, time))
        });
        for row in summarize(&all_work.chain(all_ranges).collect::<Vec<_>>()).ranges {
            let own = ranges[row.name.parse::<usize>().unwrap()];
            let under = launches.iter().filter(|&&(process, thread, at, _)| {
                let holds = |range: (u32, u32, u64, u64)| range.0 == process && (range.2..range.2 + range.3).contains(&at);
                holds(own) && (own.1 == thread || !ranges.iter().any(|&other| other.1 == thread && holds(other)))
            });
            prop_assert_eq!(row.device_ns, Some(under.map(|launch| launch.3).sum()));
        }
    }

    #[test]
    fn the_gaps_are_the_longest_and_name_their_neighbours(spans in prop::collection::vec((0..3000u64, 1..200u64), 1..30)) {
        let run = spans.iter().map(|&(start, time)| {
            Entry::Record(span(Kind::Kernel, &format!("{start} to {}", start + time), start, time))
        });
        let gaps = summarize(&run.collect::<Vec<_>>()).devices.remove(0).gaps;
        let busy = Vec::from_iter((0..3200).filter(|t| spans.iter().any(|&(start, time)| (start..start + time).contains(t))));
        let mut idle = Vec::from_iter(busy.windows(2).map(|pair| (pair[0] + 1, pair[1] - pair[0] - 1)).filter(|gap| gap.1 > 0));
        idle.sort_by_key(|gap| std::cmp::Reverse(gap.1));
        idle.truncate(5);
        prop_assert_eq!(Vec::from_iter(gaps.iter().map(|gap| (gap.start_ns + busy[0], gap.duration_ns))), idle.clone());
        for (gap, (start, length)) in gaps.iter().zip(idle) {
            let (ends, starts) = (format!(" to {start}"), format!("{} to ", start + length));
            prop_assert!(gap.after.ends_with(&ends) && gap.before.starts_with(&starts));
        }
    }
}
