//! Other tools' files.

use std::io::Write;

use kiln::profile::{Config, Entry, Kind};
use kiln_report::Summary;

use crate::{SAMPLE_SUMMARY, SAMPLES, all_formats, entries, span, summarize, summary_of};

const NSIGHT: &str = include_str!("../samples/others/nsys.csv");
const WORK: &str = r#"{"ph":"X","cat":"kernel","name":"work","pid":0,"tid":7,"ts":100,"dur":10}"#;

fn summary(log: impl AsRef<[u8]>) -> Summary {
    summarize(&entries(log).unwrap())
}

#[track_caller]
fn summary_with_work(log: impl AsRef<[u8]>) -> Summary {
    let summary = summary(log);
    let kernels = summary.kernels.iter();
    let kernels = Vec::from_iter(kernels.map(|row| (&*row.name, row.calls, row.total_ns)));
    assert_eq!(kernels, [("work", 1, 10_000)]);
    assert!(summary.incomplete.is_empty());
    summary
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_field_of_an_unexpected_type_refuses_no_trace() {
    summary_with_work(include_str!("../samples/others/grid_is_text.json"));
    summary_with_work(include_str!("../samples/others/stream_minus_one.json"));
    summary_with_work(include_str!("../samples/others/stream_is_text.json"));

    let values = [
        "null",
        "-1",
        "1e30",
        "\"x\"",
        "[[1],{}]",
        "{\"a\":1}",
        "true",
        "-inf",
    ];
    let args = "device stream grid block registers occupancy bytes pinned correlation kiln name";
    for value in values {
        for key in ["ph", "cat", "name", "pid", "tid", "ts", "dur", "args", "id"] {
            let other = format!(r#"{{"ph":"X","cat":"cpu_op","{key}":{value},"{key}":{value}}}"#);
            summary_with_work(format!("[{other},{value},{WORK}]"));
        }
        for key in args.split(' ') {
            let work = WORK.replace('}', &format!(r#","args":{{"{key}":{value}}}}}"#));
            summary_with_work(format!(
                r#"{{"deviceProperties":{value},"traceEvents":[{work}]}}"#
            ));
        }
    }
}

#[test]
fn text_that_pytorch_does_not_escape_refuses_no_trace() {
    let names: [&[u8]; 3] = [
        br"torch\cuda\utils.py",
        b"f(\"a\", \"b\")\n(1)",
        b"a.py(0): \xff\x01",
    ];
    for name in names {
        let start = br#"[{"ph": "X", "cat": "python_function", "name": ""#;
        summary_with_work([start, name, br#"", "pid": 1},"#, WORK.as_bytes(), b"]"].concat());
    }
}

#[test]
fn skipped_events_are_counted() {
    let op = r#"{"ph":"X","cat":"cpu_op","name":"add","ts":1,"dur":1}"#;
    let lost = ["\"ts\":0,\"dur\":0", "\"ts\":5,\"dur\":-1", "\"dur\":1"]
        .map(|times| WORK.replace("\"ts\":100,\"dur\":10", times))
        .join(",");
    let trace = format!(r#"[{op},{{"ph":"s","cat":"ac2g"}},{{"ph":"M"}},{op},{lost},{WORK}]"#);
    assert_eq!(
        summary_with_work(trace).notes,
        [
            "events that kiln does not use were skipped: 2 cpu_op, 1 ac2g",
            "kernels, transfers, calls or ranges with no valid time were skipped: 3"
        ]
    );
}

#[test]
fn older_names_for_copies_and_calls_are_known() {
    let old = summary_with_work(include_str!("../samples/others/old_categories.json"));
    assert_eq!(old.transfers[0].bytes, Some(4096));
    assert_eq!(old.calls[0].name, "cudaLaunchKernel");
    assert_eq!(old.devices[0].idle_ns, 20_000);

    let older = summary_with_work(include_str!("../samples/others/version_1_4.log"));
    assert_eq!(older.transfers[0].name, "memcopy");
}

#[test]
fn pytorchs_work_is_joined_to_its_call_in_either_order() {
    let time = 1_700_000_000_000_001u64;
    let event = |category, place, start: u64, duration, id| {
        let start = time + start;
        format!(
            r#"{{"ph":"X","cat":"{category}","name":"{category}",{place},"ts":{start},"dur":{duration},
                "args":{{"correlation":{id}}}}}"#
        )
    };
    let (host, device) = (r#""pid":9,"tid":11"#, r#""pid":0,"tid":7"#);
    let events = [
        event("user_annotation", host, 0, 10, 0),
        event("kernel", device, 50, 3, 1),
        event("cuda_runtime", host, 0, 1, 1),
        event("cuda_runtime", host, 9, 1, 2),
        event("cuda_runtime", host, 10, 1, 3),
        event("kernel", device, 60, 4, 2),
        event("kernel", device, 70, 100, 3),
        event("kernel", device, 170, 1000, 4),
    ];
    let devices = r#""deviceProperties":[{"id":0,"name":"A100"}]"#;
    let summary = summary(format!(
        r#"{{{devices},"traceEvents":[{}]}}"#,
        events.join(",")
    ));
    assert_eq!(summary.ranges[0].device_ns, Some(7000));
    assert_eq!(
        (summary.kernels[0].calls, summary.devices[0].idle_ns),
        (4, 13_000)
    );
    assert_eq!(summary.devices[0].name, "cuda:0 A100");
    assert!(summary.notes[0].ends_with("when they were enqueued: 1"));
}

#[test]
fn a_gzipped_log_reads_as_the_plain_one() {
    for sample in SAMPLES {
        assert_eq!(summary_of(gzip(sample)), SAMPLE_SUMMARY);
        let (first, second) = sample.split_at(100);
        assert_eq!(
            summary_of([gzip(first), gzip(second)].concat()),
            SAMPLE_SUMMARY
        );
    }
    summary_with_work(gzip(NSIGHT));
}

#[test]
fn a_gzipped_log_that_is_cut_off_or_damaged_says_so() {
    for sample in SAMPLES.into_iter().chain([NSIGHT]) {
        let (whole, mut packed) = (entries(sample).unwrap(), gzip(sample));
        for cut in 2..packed.len() {
            let read = entries(&packed[..cut]).unwrap();
            let (last, before) = read.split_last().unwrap();
            assert!(matches!(last, Entry::Incomplete(_)), "{cut}: {read:?}");
            assert_eq!(before, &whole[..before.len()]);
            // Only the checksum is missing.
            assert!(cut < packed.len() - 8 || before.len() + 1 >= whole.len());
        }
        *packed.last_mut().unwrap() ^= 1;
        let error = entries(packed).unwrap_err().to_string();
        assert!(error.contains("the gzip file is damaged"), "{error}");
    }
}

#[test]
fn the_gpu_trace_of_nsight_systems_is_read() {
    let summary = summary_with_work(NSIGHT);
    assert_eq!(summary.devices[0].name, "cuda:0 Some GPU");
    let shape = &summary.kernels[0].shapes[0];
    assert_eq!(
        (shape.grid, shape.block),
        (Some([4, 1, 1]), Some([64, 1, 1]))
    );

    let summary = summary_with_work(
        "[1/1] Executing 'cuda_gpu_trace' stats report\n\n ** CUDA GPU Trace (cuda_gpu_trace):\n\n\
         Start (ms),Duration (us),GrdX,Bytes (MB),SrcMemKd,Device,GreenCtx,Strm,Name\n\
         1.000,5.000,,8.389,Pageable,GPU (1),,7,[CUDA memcpy Host-to-Device]\n\
         1.005,1.000,,0.001,Device,GPU (1),,7,[CUDA memset]\n\
         1.026,10.000,4,None,None,GPU (1),,7,work\n",
    );
    let sizes = Vec::from_iter(summary.transfers.iter().map(|row| row.bytes));
    assert_eq!(sizes, [Some(8_389_000), Some(1000)]);
    let device = &summary.devices[0];
    assert_eq!((&*device.name, device.idle_ns), ("cuda:1 GPU", 20_000));
    assert!(matches!(&summary.notes[..], [only] if only.contains("rounded the sizes")));

    for (log, words) in [
        (
            NSIGHT.replace(",10000,", ",\"10,000\","),
            "line 2: `10,000` is not a valid duration",
        ),
        (NSIGHT.replace("n (ns)", "n (ticks)"), "`ticks` is no unit"),
        (
            format!("{NSIGHT}\n ** CUDA API Summary:\n"),
            "another report starts here",
        ),
        (
            "Start (ns),Duration (ns),Name,Pid\n1,2,cudaMalloc,3\n".into(),
            "cuda_gpu_trace",
        ),
    ] {
        let error = entries(log).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_name_that_would_demangle_without_end_stays_mangled() {
    let summary = summary(include_str!("../samples/others/long_name.csv"));
    assert!(summary.kernels[0].name.starts_with("_Z1f1AIiiES_"));
}

#[test]
fn a_name_of_any_length_is_read_back() {
    let run = |name: &str| [Entry::Record(span(Kind::Range, name, 0, 1)), Entry::End];
    let long = "x".repeat(2 << 20);
    for log in all_formats(&run(&long)) {
        assert!(entries(log).unwrap() == run(&long));
    }
    let too_long = crate::log(&run(&"x".repeat(20 << 20)), Config::new());
    assert!(entries(too_long).unwrap() == run(&("x".repeat(4_000_000) + "…")));
}
