//! Ranges that are recorded into a graph.

use std::fs;

use kiln::prelude::*;
use kiln::profile::{self, Config, Profiler};
use kiln_testkit::{Outcome, skip};

use crate::programs::profiled;
use crate::support::{calls, exits, report};

kiln_testkit::tests! {
    every_device: each_replay_puts_its_work_under_the_graphs_ranges,
}

/// The behaviour of the profiled program.
pub const GUEST: &str = "graph";
/// Makes the program write its own log there.
const OWN_LOG: &str = "KILN_TEST_OWN_LOG";
const REPLAYS: u64 = 3;

/// A template, so that its symbol is not its name.
const CUDA: &str = "template<int> __global__ void spin(unsigned* x, int turns) {
    for (int i = 0; i < turns; i++) *(volatile unsigned*)x += 1;
}";
const OPENCL: &str = "kernel void spin(volatile global unsigned* x, int turns) {
    for (int i = 0; i < turns; i++) *x += 1;
}";

/// Records a graph before any profiler records, and then replays it.
pub fn guest() -> Outcome {
    let device = Device::best()?;
    let source = Source::cuda("spin.cu", CUDA).or(Source::opencl("spin.cl", OPENCL));
    let name = if device.backend() == Backend::Cuda {
        "spin<0>"
    } else {
        "spin"
    };
    let options = match device.backend() {
        Backend::Cuda => BuildOptions::new().instantiate(name),
        _ => BuildOptions::new(),
    };
    let (stream, spin) = (
        device.stream()?,
        device.build(&source, &options)?.kernel(name)?,
    );
    let (mut x, mut y) = (stream.zeros::<u32>(1)?, stream.zeros::<u32>(1)?);
    let launch = |rec: &Recorder, x: &mut Buffer<u32>, turns: i32| {
        // SAFETY: one thread touches one element.
        unsafe { rec.launch(&spin, Dims::grid(1).block(1), (x, turns)) }
    };
    let child = stream.record(|rec| {
        let _range = profile::range("short");
        launch(rec, &mut y, 1)
    })?;
    let setup = profile::range("setup");
    let mut graph = stream.record(|rec| {
        let _outer = profile::range("layer");
        // These two launches look alike, and on CUDA they run side by side.
        let long = profile::range("long");
        launch(rec, &mut x, 1)?;
        drop(long);
        rec.replay(&child)?;
        let _range = profile::range("clear");
        rec.fill(&mut x, 0)
    })?;
    drop(setup);
    // SAFETY: as above.
    unsafe { graph.update(0, Dims::grid(1).block(1), (&mut x, 20_000))? };
    stream.replay(&mut graph)?;
    stream.synchronize()?;

    let log = |path| {
        Profiler::builder()
            .log(path)
            .config(Config::new().all_columns())
    };
    let profiler = std::env::var_os(OWN_LOG)
        .map(|path| log(path).start())
        .transpose()?;
    profile::start();
    let all = profile::range("all");
    (0..REPLAYS).try_for_each(|_| stream.replay(&mut graph))?;
    drop(all);
    stream.synchronize()?;
    profiler.map(Profiler::finish).transpose()?;
    Ok(())
}

fn each_replay_puts_its_work_under_the_graphs_ranges(device: &Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    let mut itself = std::process::Command::new(std::env::current_exe()?);
    itself.current_dir(&folder).env(OWN_LOG, "own.log");
    itself
        .env(crate::programs::GUEST, GUEST)
        .env("KILN_DEVICE", device.info().id());
    exits(0, &mut itself);
    if fs::read_to_string(folder.path().join("own.log"))?.contains("timed by events") {
        return skip("cupti", "events see a graph only as a whole");
    }
    fs::write(folder.path().join("config"), "enableonstart 0")?;
    let flags = ["-o", "trace.json", "--config", "config"];
    exits(
        0,
        &mut profiled(folder.path(), device, &flags, GUEST, r#""$0""#),
    );

    for log in ["own.log", "trace.json"] {
        let report = report(folder.path(), log);
        let counts = ["all", "setup", "layer", "long", "short", "clear"];
        let counts = counts.map(|name| calls(&report, "ranges", name));
        assert_eq!(
            counts,
            [1, 0, REPLAYS, REPLAYS, REPLAYS, REPLAYS],
            "{report:#}"
        );

        let rows = |list: &str| report[list].as_array().into_iter().flatten();
        let [all, layer, long, short, clear] =
            ["all", "layer", "long", "short", "clear"].map(|name| {
                let row = rows("ranges").find(|row| row["name"] == name);
                row.and_then(|row| row["device_ns"].as_u64()).unwrap_or(0)
            });
        let work = rows("kernels").chain(rows("transfers"));
        let work: u64 = work.filter_map(|row| row["total_ns"].as_u64()).sum();
        assert_eq!([all, layer, long + short + clear], [work; 3], "{report:#}");
        assert!(long > 0 && short > 0 && clear > 0, "{report:#}");
        // A processor's times vary too much to tell the two apart, and there they run in order.
        assert!(
            device.backend() != Backend::Cuda || long > 10 * short,
            "{report:#}"
        );
    }
    Ok(())
}
