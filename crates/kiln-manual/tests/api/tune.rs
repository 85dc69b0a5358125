//! The crate `kiln-tune`.

use std::path::Path;
use std::time::Duration;

use kiln::prelude::*;
use kiln_testkit::Outcome;
use kiln_tune::{
    BenchOptions, BenchReport, Fit, Job, Progress, RunOptions, RunReport, Shard, Summary, Timer,
    TimerOptions, Timing, TuneOptions, Winner,
};

use crate::saxpy_source;

kiln_testkit::tests! {
    every_device:
        a_job_runs_and_is_timed,
        a_job_is_tuned_and_its_winner_builds,
        a_timer_times_work_on_a_stream,
}

fn job(device: &Device, folder: &Path) -> Result<Job, Box<dyn std::error::Error>> {
    let (name, text): (&str, &[u8]) = match device.backend() {
        Backend::Cuda => ("saxpy.cu", include_bytes!("../../saxpy.cu")),
        _ => ("saxpy.cl", include_bytes!("../../saxpy.cl")),
    };
    std::fs::write(folder.join(name), text)?;
    let mut job = Job::new(folder.join(name));
    job.set("args", ["2", "iota:4", "zeros:4", "4"])?
        .set("device", device.info().id())?
        .set("global", 4)?
        .set("block", "BLOCK")?
        .vary("BLOCK", "4, 2")?;
    Ok(job)
}

fn briefly() -> TimerOptions {
    let mut options = TimerOptions::default();
    (options.max_time, options.events_only) = (Duration::from_millis(20), true);
    options
}

fn a_job_runs_and_is_timed(device: &Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    let (job, mut options) = (job(device, folder.path())?, RunOptions::default());
    options.fetch.push("y".into());
    let report: RunReport = kiln_tune::run(&job, &options)?;
    assert_eq!(
        report.fetched[0].bytes(),
        kiln::bytemuck::bytes_of(&[0f32, 2.0, 4.0, 6.0])
    );
    assert_eq!(kiln_tune::label(&report.configuration), "BLOCK=4");

    let mut options = BenchOptions::default();
    (options.timer, options.skip_peak) = (briefly(), true);
    let report: BenchReport = kiln_tune::bench(&job, &options)?;
    assert!(report.variants.len() == 2 && report.variants.iter().any(|variant| variant.is_best));
    assert_eq!(report.device.id, device.info().id());
    Ok(())
}

fn a_job_is_tuned_and_its_winner_builds(device: &Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    let [results, merged] = ["results.json", "merged.json"].map(|name| folder.path().join(name));
    let (mut options, mut evaluated) = (TuneOptions::default(), 0);
    options.shard = Some(Shard::WHOLE);
    let summary: Summary = kiln_tune::tune(
        &job(device, folder.path())?,
        &results,
        &options,
        |progress| {
            if let Progress::Evaluated { done, .. } = progress {
                evaluated = done;
            }
        },
    )?;
    assert_eq!((summary.correct, evaluated), (2, 2));
    assert_eq!(kiln_tune::merge(&[results], &merged)?.len(), 1);

    let winner: Winner = Winner::load(merged, "saxpy", device, &[])?.ok_or("there is no winner")?;
    assert_eq!(winner.fit(), Fit::Exact);
    assert_eq!(
        winner.block().map(|block| block[0] as i64),
        winner.int("BLOCK")
    );
    assert_eq!(
        winner
            .build(device, &saxpy_source(), BuildOptions::new())?
            .name(),
        "saxpy"
    );
    Ok(())
}

fn a_timer_times_work_on_a_stream(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let mut buffer = stream.zeros::<u8>(1 << 10)?;
    let timing: Timing = Timer::new(&stream, briefly())?.time(|| stream.fill(&mut buffer, 1))?;
    let (low, high): (f64, f64) = timing.interval();
    assert!(!timing.samples().is_empty() && (low..=high).contains(&timing.median()));

    let stored: Timing = serde_json::from_str("[3, 1, 2]")?;
    assert_eq!(serde_json::to_string(&stored)?, "[1.0,2.0,3.0]");
    assert!(serde_json::from_str::<Timing>("[]").is_err());
    assert!(serde_json::from_str::<TimerOptions>(r#"{"cold": true}"#)?.cold);
    Ok(())
}
