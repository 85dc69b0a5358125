//! The profiler. It covers a whole process, so each test has its own.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use kiln::prelude::*;
use kiln::profile::{self, Builder, Config, Kind, Profile, Profiler, Record, cudaOutputMode};
use kiln::{ErrorKind, cudaFuncCache};
use kiln_testkit::{Outcome, isolated, skip};

use crate::support::{build_both, refused, without_threads};

kiln_testkit::tests! {
    every_device:
        kernels_copies_and_ranges_are_recorded_in_order,
        only_work_between_start_and_stop_is_recorded,
        a_log_that_cannot_be_written_is_an_error_and_stops_nothing,
        a_log_in_use_and_a_redirected_one_keep_their_text,
        compute_profile_logs_an_unchanged_program,
        ranges_in_a_loop_hold_the_work_of_each_turn;
    cuda:
        events_record_the_same_work_and_say_so,
        cupti_gives_every_column_and_sees_inside_graphs,
}

const N: usize = 1024;

struct Saxpy {
    kernel: Kernel,
    stream: Stream,
    x: Buffer<f32>,
    y: Buffer<f32>,
}

impl Saxpy {
    fn new(device: &Device) -> kiln::Result<Self> {
        let source = Source::cuda("saxpy.cu", include_str!("../../../../cases/saxpy.cu")).or(
            Source::opencl("saxpy.cl", include_str!("../../../../cases/saxpy.cl")),
        );
        let stream = device.stream()?;
        Ok(Self {
            kernel: device
                .build(&source, &BuildOptions::new())?
                .kernel("saxpy")?,
            x: stream.filled(N, 1.0)?,
            y: stream.zeros(N)?,
            stream,
        })
    }

    fn launch(&mut self, dims: Dims) -> kiln::Result<()> {
        // SAFETY: the kernel touches N elements of each, and writes only y.
        unsafe {
            self.stream
                .launch(&self.kernel, dims, (1f32, &self.x, &mut self.y, N as i32))
        }
    }

    fn run(&mut self, times: usize) -> kiln::Result<()> {
        (0..times).try_for_each(|_| self.launch(Dims::grid(4).block(256)))
    }
}

/// Oclgrind cannot be asked about its events from the profiler's thread.
fn alone(device: &Device, test: impl FnOnce() -> Outcome) -> Outcome {
    without_threads(device).unwrap_or_else(|| isolated(test))
}

fn of_kind(profile: &Profile, kind: Kind) -> Vec<&Record> {
    let mut records: Vec<_> = profile
        .records()
        .iter()
        .filter(|record| record.kind == kind)
        .collect();
    records.sort_by_key(|record| record.start);
    records
}

fn record_and_check(
    device: &Device,
    builder: Builder,
) -> Result<Profile, Box<dyn std::error::Error>> {
    let mut saxpy = Saxpy::new(device)?;
    let profiler = builder.keep_records().start()?;
    refused(
        Profiler::builder().start(),
        ErrorKind::InvalidInput,
        &["already running"],
    );
    let range = profile::range("all");
    saxpy.run(3)?;
    assert_eq!(saxpy.stream.download(&saxpy.y)?, [3.0; N]);
    drop(range);
    // This one is still running, so `finish` has to wait for it.
    saxpy.run(1)?;
    let profile = profiler.finish()?;

    let (kernels, copies) = (
        of_kind(&profile, Kind::Kernel),
        of_kind(&profile, Kind::Copy),
    );
    assert_eq!(
        (kernels.len(), copies.len(), profile.dropped()),
        (4, 1, 0),
        "{profile:#?}"
    );
    for kernel in &kernels {
        assert_eq!(
            (&*kernel.name, kernel.backend),
            ("saxpy", Some(device.backend()))
        );
        assert_eq!(
            (kernel.grid, kernel.block),
            (Some([4, 1, 1]), Some([256, 1, 1]))
        );
        assert!(
            kernel.duration > 0 && kernel.host_duration > Some(0),
            "{profile:?}"
        );
    }
    assert_eq!(
        (&*copies[0].name, copies[0].bytes),
        ("memcpyDtoH", Some(4 * N as u64))
    );
    assert!(kernels[2].start < copies[0].start && copies[0].start < kernels[3].start);
    let range = of_kind(&profile, Kind::Range)[0];
    assert!(&*range.name == "all" && range.start <= kernels[0].host_start);
    // The device's clock has its own zero, so a time near the host's shows that it was converted.
    assert!(kernels[0].start.unwrap().abs_diff(range.start.unwrap()) < 600_000_000_000);
    Ok(profile)
}

fn kernels_copies_and_ranges_are_recorded_in_order(device: &Device) -> Outcome {
    alone(device, || {
        for _session in 0..2 {
            record_and_check(device, Profiler::builder())?;
        }
        Ok(())
    })
}

fn events_record_the_same_work_and_say_so(device: &Device) -> Outcome {
    isolated(|| {
        let profile = record_and_check(device, Profiler::builder().use_events())?;
        assert!(profile.is_timed_by_events() && profile.notes()[0].contains("timed by events"));
        assert_eq!(of_kind(&profile, Kind::Kernel)[0].occupancy, Some(1.0));
        record_and_check(device, Profiler::builder()).map(drop)
    })
}

fn cupti_gives_every_column_and_sees_inside_graphs(device: &Device) -> Outcome {
    isolated(|| {
        let mut saxpy = Saxpy::new(device)?;
        let mut graph = saxpy.stream.record(|rec| {
            let dims = Dims::grid(N / 512).block(512);
            // SAFETY: the kernel touches N elements of each, and writes only y.
            (0..5).try_for_each(|_| unsafe {
                rec.launch(
                    &saxpy.kernel,
                    dims,
                    (1f32, &saxpy.x, &mut saxpy.y, N as i32),
                )
            })
        })?;
        let profiler = Profiler::builder().keep_records().start()?;
        let shapes = [(32, 0), (96, 0), (768, 0), (256, 40 << 10), (128, 20_000)];
        let mut expected = Vec::new();
        for (block, shared) in shapes {
            saxpy.launch(Dims::grid(4096).block(block).shared_bytes(shared))?;
            expected.push(
                saxpy
                    .kernel
                    .occupancy(block, shared)?
                    .map(|share| share as f32),
            );
        }
        saxpy
            .kernel
            .set_cache_preference(cudaFuncCache::cudaFuncCachePreferShared)?;
        saxpy.run(1)?;
        saxpy.stream.replay(&mut graph)?;
        saxpy.stream.replay(&mut graph)?;
        saxpy.stream.download(&saxpy.y)?;
        let profile = profiler.finish()?;
        if let Some(reason) = profile.notes().first() {
            return skip("cupti", reason);
        }

        let kernels = of_kind(&profile, Kind::Kernel);
        assert_eq!(kernels.len(), shapes.len() + 1 + 10);
        assert_eq!(
            kernels[..5]
                .iter()
                .map(|kernel| kernel.occupancy)
                .collect::<Vec<_>>(),
            expected
        );
        assert_eq!(
            (kernels[4].dynamic_shared, kernels[4].registers),
            (
                Some(20_000),
                saxpy.kernel.resources().registers.max(Some(16))
            )
        );
        assert_eq!(
            [0, 5].map(|index| kernels[index].cache_requested),
            [Some(0), Some(1)]
        );
        assert!(
            kernels[6..]
                .iter()
                .all(|kernel| kernel.block == Some([512, 1, 1]))
        );
        assert!(of_kind(&profile, Kind::Copy)[0].pinned.is_some());
        let calls: BTreeSet<_> = of_kind(&profile, Kind::Call)
            .iter()
            .map(|call| &*call.name)
            .collect();
        assert!(
            calls.contains("cuLaunchKernel") && calls.contains("cuGraphLaunch"),
            "{calls:?}"
        );
        Ok(())
    })
}

fn ranges_in_a_loop_hold_the_work_of_each_turn(device: &Device) -> Outcome {
    alone(device, || {
        let source = "KERNEL count_down(GLOBAL unsigned* x) { *x -= 1; }";
        let kernel = build_both(device, source)?.kernel("count_down")?;
        let stream = device.stream()?;
        let (mut turns, mut other) = (stream.filled(1, 3u32)?, stream.zeros::<u32>(1)?);
        let mut graph = stream.record(|rec| {
            let launch = |name, x: ViewMut<'_, u32>| {
                let _range = profile::range(name);
                // SAFETY: one thread touches one element.
                unsafe { rec.launch(&kernel, Dims::global(1), (x,)) }
            };
            rec.repeat_while(&mut turns, |_, flag| launch("turn", flag))?;
            rec.barrier();
            launch("after", (&mut other).into())
        })?;
        stream.synchronize()?;
        let profiler = Profiler::builder().keep_records().start()?;
        stream.replay(&mut graph)?;
        let profile = profiler.finish()?;
        if profile.is_timed_by_events() && device.backend() == Backend::Cuda {
            return skip("cupti", "events see a graph only as a whole");
        }

        let ranges = of_kind(&profile, Kind::Range);
        let range_of = |work: &Record| {
            let end = |range: &Record| range.start.map(|start| start + range.duration);
            let holds = |range: &&&Record| (range.start..end(range)).contains(&work.host_start);
            ranges.iter().find(holds).map(|range| &*range.name)
        };
        let kernels = of_kind(&profile, Kind::Kernel).into_iter();
        let kernels =
            kernels.filter(|kernel| &*kernel.name == "count_down" && kernel.host_start.is_some());
        let found = Vec::from_iter(kernels.map(range_of));
        // Whether CUPTI reports a loop's body, and ties it to the launch, depends on its release.
        let turns = match device.backend() {
            Backend::Cuda => found.len().saturating_sub(1),
            _ => 3,
        };
        let expected = [vec![Some("turn"); turns], vec![Some("after")]].concat();
        assert_eq!(found, expected, "{profile:#?}");
        Ok(())
    })
}

fn only_work_between_start_and_stop_is_recorded(device: &Device) -> Outcome {
    alone(device, || {
        let (mut saxpy, folder) = (Saxpy::new(device)?, tempfile::tempdir()?);
        fs::write(
            folder.path().join("config"),
            "\u{feff}enableonstart 0\r\ngridsize\r\n",
        )?;
        let config = Config::read(folder.path().join("config"))?.format(cudaOutputMode::cudaCSV);
        let profiler = Profiler::builder()
            .config(config)
            .log(folder.path().join("%p-%d.csv"))
            .start()?;
        saxpy.run(1)?;
        profile::start();
        saxpy.run(2)?;
        profile::stop();
        saxpy.run(4)?;
        assert!(profiler.finish()?.records().is_empty());

        let log = fs::read_to_string(folder.path().join(format!("{}-0.csv", std::process::id())))?;
        assert!(
            log.contains("\nmethod,gputime,cputime,gridsizeX,gridsizeY,occupancy\n"),
            "{log}"
        );
        assert!(
            log.contains(&device.info().name) && log.ends_with("# KILN_END\n"),
            "{log}"
        );
        assert_eq!(log.matches("\nsaxpy,").count(), 2, "{log}");
        Ok(())
    })
}

fn a_log_that_cannot_be_written_is_an_error_and_stops_nothing(device: &Device) -> Outcome {
    alone(device, || {
        refused(
            Profiler::builder().log("/no/such/folder").start(),
            ErrorKind::Io,
            &["/no/such/folder"],
        );
        let mut saxpy = Saxpy::new(device)?;
        let profiler = Profiler::builder().log("/dev/full").start()?;
        saxpy.run(2)?;
        refused(profiler.finish(), ErrorKind::Io, &["/dev/full", "No space"]);
        assert_eq!(saxpy.stream.download(&saxpy.y)?, [2.0; N]);
        Ok(())
    })
}

fn a_log_in_use_and_a_redirected_one_keep_their_text(device: &Device) -> Outcome {
    alone(device, || {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("log");
        fs::write(&path, "first\n")?;
        let held = fs::File::options().append(true).open(&path)?;
        held.lock()?;
        Profiler::builder().log(&path).start()?.finish()?;
        let own = fs::read_to_string(path.with_extension(std::process::id().to_string()))?;
        assert!(own.ends_with("# KILN_END\n"), "{own}");
        #[cfg(target_os = "linux")]
        {
            let descriptor = format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&held));
            Profiler::builder().log(descriptor).start()?.finish()?;
            assert!(fs::read_to_string(&path)?.starts_with("first\n# "));
        }
        drop(held);
        Profiler::builder().log(&path).start()?.finish()?;
        assert!(fs::read_to_string(&path)?.starts_with("# "));
        Ok(())
    })
}

fn compute_profile_logs_an_unchanged_program(device: &Device) -> Outcome {
    if std::env::var_os("COMPUTE_PROFILE").is_some() {
        let mut saxpy = Saxpy::new(device)?;
        saxpy.run(3)?;
        return Ok(saxpy.stream.synchronize()?);
    }
    if let Some(skipped) = without_threads(device) {
        return skipped;
    }
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("config"), "memtransfersize\nbranch\n")?;
    let output = Command::new(std::env::current_exe()?)
        .arg(format!(
            "compute_profile_logs_an_unchanged_program [{}]",
            device.info().id()
        ))
        .current_dir(folder.path())
        .envs([("COMPUTE_PROFILE", "1"), ("CUDA_PROFILE_CONFIG", "config")])
        .output()?;
    assert!(output.status.success(), "{output:?}");
    assert!(String::from_utf8(output.stderr)?.contains("`branch` is no option"));

    let api = device.backend().to_string();
    let log = fs::read_to_string(
        folder
            .path()
            .join(format!("{}_profile_0.log", api.to_lowercase())),
    )?;
    assert!(
        log.starts_with(&format!(
            "# {}_PROFILE_LOG_VERSION 2.0\n",
            api.to_uppercase()
        )),
        "{log}"
    );
    assert_eq!(
        log.matches("\nmethod=[ saxpy ] gputime=[ ").count(),
        3,
        "{log}"
    );
    assert!(
        log.contains("memtransfersize=[ 4096 ]") && log.ends_with("# KILN_END\n"),
        "{log}"
    );
    Ok(())
}
