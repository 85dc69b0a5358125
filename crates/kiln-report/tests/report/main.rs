//! Logs are written, read back and summarised.

mod breakdowns;
mod others;

use kiln::Backend;
use kiln::profile::{Config, Entry, Kind, LogWriter, Record, cudaOutputMode};
use kiln_report::{Comparison, Summarizer, Summary, Timeline, TraceWriter};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const ORIGIN: u64 = 1_700_000_000_000_000_000;

/// The same run in version 1 of each format. Every later release has to read these.
const SAMPLES: [&str; 3] = [
    include_str!("../samples/v1.log"),
    include_str!("../samples/v1.csv"),
    include_str!("../samples/v1.json"),
];

fn span(kind: Kind, name: &str, start: u64, duration: u64) -> Record {
    let mut record = Record::default();
    (record.kind, record.name, record.process) = (kind, name.into(), 42);
    (record.start, record.duration) = (Some(ORIGIN + start), duration);
    (record.backend, record.stream) = (kind.is_on_device().then_some(Backend::Cuda), 7);
    if kind == Kind::Kernel {
        (record.grid, record.block) = (Some([4, 2, 1]), Some([256, 1, 1]));
        (record.registers, record.occupancy) = (Some(16), Some(0.75));
    }
    record.bytes = (kind == Kind::Copy).then_some(4000);
    record
}

fn sample_run() -> Vec<Entry> {
    let records = [
        span(Kind::Copy, "memcpyHtoD", 0, 2000),
        span(Kind::Kernel, "_Z4fillIfLi7EEvPT_", 3000, 1500),
        span(Kind::Kernel, "saxpy", 4000, 3000),
        span(Kind::Kernel, "saxpy", 9000, 1000),
        span(Kind::Range, "step, the first", 0, 10_000),
    ];
    let mut entries = vec![Entry::Device(Backend::Cuda, 0, "Test GPU".into())];
    entries.extend(records.map(Entry::Record));
    entries.extend([Entry::Note("a note".into()), Entry::Dropped(3), Entry::End]);
    entries
}

fn log(entries: &[Entry], config: Config) -> String {
    let mut bytes = Vec::new();
    let mut writer = LogWriter::new(&mut bytes, config);
    entries
        .iter()
        .for_each(|entry| writer.write(entry).unwrap());
    String::from_utf8(bytes).unwrap()
}

/// Key-value, CSV and trace.
fn all_formats(entries: &[Entry]) -> [String; 3] {
    formats_from(ORIGIN, entries)
}

fn formats_from(origin: u64, entries: &[Entry]) -> [String; 3] {
    let mut trace = Vec::new();
    let mut writer = TraceWriter::new(&mut trace).origin(origin);
    entries
        .iter()
        .for_each(|entry| writer.write(entry).unwrap());
    let config = Config::new().all_columns();
    let csv = config.clone().format(cudaOutputMode::cudaCSV);
    [
        log(entries, config),
        log(entries, csv),
        String::from_utf8(trace).unwrap(),
    ]
}

fn entries(log: impl AsRef<[u8]>) -> std::io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    kiln_report::read(log.as_ref(), |entry| entries.push(entry))?;
    Ok(entries)
}

fn summarize(entries: &[Entry]) -> Summary {
    let mut summarizer = Summarizer::new();
    entries.iter().for_each(|entry| summarizer.add(entry));
    summarizer.finish()
}

fn summary_of(log: impl AsRef<[u8]>) -> String {
    summarize(&entries(log).unwrap()).to_string()
}

const SAMPLE_SUMMARY: &str = "    calls     total  share    median       p95  kernel
        2   4.00 µs  72.7%   1.00 µs   3.00 µs  saxpy
        1   1.50 µs  27.3%   1.50 µs   1.50 µs  fill<float, 7>(float*)

    calls     total  share    median       p95  transfer
        1   2.00 µs 100.0%   2.00 µs   2.00 µs  memcpyHtoD: 4.00 kB at 2.00 GB/s

    calls     total  share    median       p95  range
        1   10.0 µs 100.0%   10.0 µs   10.0 µs  step, the first

cuda:0 Test GPU: busy 7.00 µs, idle 3.00 µs (30.0%)
     idle        at  longest gaps
  2.00 µs   7.00 µs  saxpy → saxpy
  1.00 µs   2.00 µs  memcpyHtoD → fill<float, 7>(float*)
note: a note
warning: 3 records were dropped: their work failed or had not ended, or they came too fast
";

#[test]
fn every_format_and_every_stored_sample_gives_the_same_summary() {
    for log in all_formats(&sample_run())
        .iter()
        .map(String::as_str)
        .chain(SAMPLES)
    {
        assert_eq!(summary_of(log), SAMPLE_SUMMARY, "{log}");
    }
}

#[test]
fn the_default_log_has_the_former_profilers_rows() {
    let mut run = sample_run();
    if let Entry::Record(kernel) = &mut run[3] {
        kernel.host_duration = Some(15_000);
    }
    let pairs = log(&run, Config::new());
    let start = "# CUDA_PROFILE_LOG_VERSION 2.0\n# CUDA_DEVICE 0 Test GPU\n# CUDA_CONTEXT 0\n# TIMESTAMPFACTOR ";
    assert!(pairs.starts_with(start), "{pairs}");
    assert!(pairs.contains(
        "\nmethod,gputime,cputime,occupancy\nmethod=[ memcpyHtoD ] gputime=[ 2.000 ] \n"
    ));
    assert!(pairs.contains(
        "\nmethod=[ saxpy ] gputime=[ 3.000 ] cputime=[ 15.000 ] occupancy=[ 0.750 ] \n"
    ));

    let csv = log(
        &run,
        Config::parse("profilelogformat CSV\nregperthread\ngridsize # two axes"),
    );
    assert!(csv.contains("# CUDA_PROFILE_CSV 1\n# TIMESTAMPFACTOR "));
    assert!(csv.contains(
        "\nmethod,gputime,cputime,gridsizeX,gridsizeY,regperthread,occupancy\nmemcpyHtoD,2.000\n"
    ));
    assert!(csv.contains("\nsaxpy,3.000,15.000,4,2,16,0.750\nsaxpy,1.000,,4,2,16,0.750\n"));
}

#[test]
fn a_config_ignores_what_it_does_not_know_with_a_warning() {
    let config = Config::parse(
        "  StreamID\r\n# a comment\r\ngld_request\r\nenableonstart 0\r\nconckerneltrace",
    );
    assert!(!config.enables_on_start());
    assert!(
        matches!(config.warnings(), [only] if only.contains("line 3") && only.contains("`gld_request`"))
    );
    assert!(log(&sample_run(), config).contains("streamid=[ 7 ]"));
}

#[test]
fn logs_of_the_former_profiler_are_read() {
    let pairs = "# OPENCL_PROFILE_LOG_VERSION 2.0\n# OPENCL_DEVICE 1 Old card\n# TIMESTAMPFACTOR fffff6a1131a2c38\n\
                 NV_Warning: an option was ignored\ntimestamp,method,gputime,cputime,occupancy\n\
                 timestamp=[ 5.000 ] method=[ memcpyHtoDasync ] gputime=[ 11.776 ] cputime=[ 16.856 ] \n\
                 method=[ blur ] gputime=[ 20.5 ] ndrangesize=[ 64, 2 ] occupancy=[ 0.750 ] gld_request=[ 9 ]";
    let read = entries(pairs).unwrap();
    let [_, Entry::Record(copy), Entry::Record(kernel)] = &read[..] else {
        panic!("{read:?}");
    };
    assert_eq!(
        (copy.kind, copy.duration, copy.host_duration),
        (Kind::Copy, 11_776, Some(16_856))
    );
    assert_eq!(
        (kernel.backend, kernel.device, kernel.grid),
        (Some(Backend::OpenCl), 1, Some([64, 2, 1]))
    );

    let csv = "# CUDA_PROFILE_CSV 1\nmethod,gputime,cputime,occupancy,active_warps\nmemcpyDtoH,0.8,7\nf,3.296,73.355,1.000,0\n";
    let summary = summarize(&entries(csv).unwrap());
    assert_eq!(
        (&*summary.kernels[0].name, summary.transfers[0].total_ns),
        ("f", 800)
    );
    assert!(summary.incomplete.is_empty());
}

#[test]
fn a_log_that_was_saved_again_reads_the_same() {
    for sample in SAMPLES {
        let utf16 = format!("\u{feff}{sample}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let texts = [
            sample.replace('\n', "\r\n"),
            sample.replace('\n', "\r"),
            format!("\u{feff}{}", sample.trim_end()),
        ];
        for variant in texts.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(summary_of(variant), SAMPLE_SUMMARY);
        }
    }
    let pasted = SAMPLES[0].replace(' ', "\u{a0}");
    assert_eq!(summary_of(pasted), SAMPLE_SUMMARY);
    let capitalised = SAMPLES[2].replace("\"cat\":\"kernel\"", "\"cat\":\"Kernel\"");
    assert_ne!(capitalised, SAMPLES[2]);
    assert_eq!(summary_of(capitalised), SAMPLE_SUMMARY);
    let columns = "method,gputime,gridsizeX,regperthread,streamid,memtransfersize";
    assert_eq!(
        entries(format!(
            "{columns}\nk,1.0,64.0,16.0,7.0,\nmemset,2.0,,,7.0,4000.0\n"
        ))
        .unwrap(),
        entries(format!("{columns}\nk,1,64,16,7,\nmemset,2,,,7,4000\n")).unwrap()
    );
    assert_eq!(
        entries("method,GPU time,Gridsize X,gridsize_y\nk,1,4,2\n").unwrap(),
        entries("method,gputime,gridsizeX,gridsizeY\nk,1,4,2\n").unwrap()
    );
    let german = "My run;;\n\"Method\";GPUtime;cputime\n\"a;b\";1,5;2\n;;\n";
    assert_eq!(
        summary_of(german),
        summary_of("method,gputime,cputime\na;b,1.5,2\n")
    );
}

#[test]
fn a_log_cut_off_anywhere_gives_only_whole_records_and_says_so() {
    for sample in SAMPLES {
        let whole = entries(sample).unwrap();
        for cut in sample.find("memcpyHtoD").unwrap()..sample.trim_end().len() {
            let read = entries(&sample.as_bytes()[..cut]).unwrap();
            let (last, before) = read.split_last().unwrap();
            assert!(matches!(last, Entry::Incomplete(_)), "{}", &sample[..cut]);
            assert_eq!(before, &whole[..before.len()]);
        }
    }
}

#[test]
fn a_damaged_log_is_an_error_that_names_the_cause() {
    let long = "x".repeat(2 << 20);
    let deep = format!("{{\"traceEvents\":[{{\"pid\":{}", "[".repeat(10_000));
    for (log, words) in [
        ("", "is empty"),
        ("name,age\nAda,36\n", "no profiler log"),
        (
            "method,gputime\nsaxpy,fast\n",
            "line 2: `fast` is not a valid gputime",
        ),
        ("method,gputime\nsaxpy,-1\n", "line 2: `-1`"),
        (
            "method,gputime\nsaxpy,1,5\n",
            "line 2: the row has more cells",
        ),
        ("method,gputime,memtransfersize\nk,1,4.000\n", "`4.000`"),
        ("# KILN_LOG_VERSION 2\n", "update kiln"),
        ("{\"results\": []}", "no `traceEvents`"),
        ("[{\"ph\": 7}]", "line 1"),
        (&long, "over 1 MiB"),
        (&deep, "recursion limit"),
    ] {
        let error = entries(log).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_name_stays_text_in_every_format(
        name in r#"([ -/:-@\[-`{-~\t\r\n\x00é]|x5c|method|gputime|=\[ | \]|</script>|<!--){0,8}"#,
    ) {
        let run = [Kind::Kernel, Kind::Range].map(|kind| Entry::Record(span(kind, &name, 0, 1)));
        let run = [&run[..], &[Entry::End]].concat();
        let formats = all_formats(&run);
        let name_first = log(&run, Config::new().format(cudaOutputMode::cudaCSV));
        for log in formats.iter().chain([&name_first]) {
            let names = entries(log).unwrap().into_iter().filter_map(|entry| match entry {
                Entry::Record(record) => Some(record.name.to_string()),
                _ => None,
            });
            prop_assert_eq!(names.collect::<Vec<_>>(), [&*name, &*name], "{}", log);
        }
        for cell in name_first.split([',', ';', '\t', '\n']) {
            prop_assert!(!cell.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']), "{}", cell);
        }
        let (mut timeline, mut page) = (Timeline::new(), Vec::new());
        run.iter().for_each(|entry| timeline.add(entry));
        timeline.write(&name, &mut page).unwrap();
        let page = String::from_utf8(page).unwrap();
        prop_assert_eq!(page.matches("</script>").count(), page.matches("<script").count());
        prop_assert!(!page.contains("<!--"));
    }

    #[test]
    fn the_figures_agree_with_a_plain_count(spans in prop::collection::vec((0..3000u64, 0..900u64), 1..40)) {
        let run: Vec<_> = spans.iter().map(|&(start, time)| Entry::Record(span(Kind::Kernel, "k", start, time))).collect();
        let summary = summarize(&run);
        let busy = (0..3900).filter(|t| spans.iter().any(|&(start, time)| (start..start + time).contains(t)));
        prop_assert_eq!(summary.devices[0].busy_ns, busy.count() as u64);

        let mut times: Vec<_> = spans.iter().map(|span| span.1).collect();
        times.sort();
        for (found, percent) in [(summary.kernels[0].median_ns, 50), (summary.kernels[0].p95_ns, 95)] {
            let exact = times[(times.len() * percent).div_ceil(100) - 1];
            prop_assert!(found.abs_diff(exact) <= exact / 250);
        }
    }
}

#[test]
fn overlapping_work_gets_tracks_of_its_own_in_a_trace() {
    let trace: serde_json::Value = serde_json::from_str(&all_formats(&sample_run())[2]).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter();
    let tracks: Vec<_> = events
        .filter(|event| event["cat"] == "kernel")
        .map(|event| &event["tid"])
        .collect();
    assert_eq!(tracks, [1, 2, 1]);
}

#[test]
fn a_comparison_ranks_slowdowns_and_lists_what_came_and_went() {
    let summary = |rows| summarize(&entries(format!("method,gputime\n{rows}")).unwrap());
    let comparison = Comparison::new(
        &summary("a,10\nb,10\nc,10\nold,1\n"),
        &summary("a,9\nb,12\nc,10.4\nnew,1\n"),
    );
    let names = |percent| {
        comparison
            .slower_than(percent)
            .iter()
            .map(|change| &*change.name)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (names(3.0), names(5.0), names(20.0)),
        (vec!["b", "c"], vec!["b"], vec![])
    );
    assert_eq!(
        (&*comparison.added[0], &*comparison.removed[0]),
        ("new", "old")
    );
}
