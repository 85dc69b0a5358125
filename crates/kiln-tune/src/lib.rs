//! Run, time and autotune GPU kernels in worker processes, and load the winners.
//!
//! A program that only uses tuning results needs [`Winner`], and can turn the default features off.
#![cfg_attr(
    feature = "tuner",
    doc = r#"
A [`Job`] describes a launch and what may vary in it. [`run`], [`bench()`] and [`tune()`] carry it
out in worker processes, so that no kernel can crash or hang the caller. [`Timer`] times any work
in the caller's own process.

```no_run
use kiln_tune::{Job, TuneOptions};

fn main() -> kiln_tune::Result<()> {
    kiln_tune::serve_if_worker();
    let job = Job::open("matmul.toml")?;
    let summary = kiln_tune::tune(&job, "matmul.results.json", &TuneOptions::default(), |_| {})?;
    println!("{:?}", summary.finalists.first());
    Ok(())
}
```"#
)]

mod error;
mod winner;

// `Winner` uses only a part of each of these.
#[cfg_attr(not(feature = "tuner"), allow(dead_code))]
mod build;
#[cfg_attr(not(feature = "tuner"), allow(dead_code))]
mod expr;
#[cfg_attr(not(feature = "tuner"), allow(dead_code))]
mod geometry;
#[cfg_attr(not(feature = "tuner"), allow(dead_code))]
mod text;

pub use error::{Error, ErrorKind, Result};
pub use winner::{Fit, Winner};

#[cfg(feature = "tuner")]
mod any_path;
#[cfg(feature = "tuner")]
mod bench;
#[cfg(feature = "tuner")]
#[doc(hidden)]
pub mod capture;
#[cfg(feature = "tuner")]
mod check;
#[cfg(feature = "tuner")]
mod data;
#[cfg(feature = "tuner")]
mod driver;
#[cfg(feature = "tuner")]
mod job;
#[cfg(feature = "tuner")]
mod output;
#[cfg(feature = "tuner")]
mod results;
#[cfg(feature = "tuner")]
mod run;
#[cfg(feature = "tuner")]
mod save;
#[cfg(feature = "tuner")]
mod search;
#[cfg(feature = "tuner")]
mod space;
#[cfg(feature = "tuner")]
mod timing;
#[cfg(feature = "tuner")]
mod tune;
#[cfg(feature = "tuner")]
mod worker;

#[cfg(feature = "tuner")]
pub use {
    bench::{BenchOptions, BenchReport, Variant, bench},
    driver::Target,
    job::Job,
    results::{Dropped, Finalist, Influence, Summary, merge},
    run::{Array, Check, RunOptions, RunReport, run},
    save::{Destination, save},
    search::Shard,
    space::{Configuration, label},
    timing::{Clock, Timer, TimerOptions, Timing, peak::Peak},
    tune::{Progress, TuneOptions, tune},
    worker::{DeviceSummary, serve_if_worker},
};

// For the command, which depends on this very version.
#[cfg(feature = "tuner")]
#[doc(hidden)]
pub use {
    build::Build, check::CheckedJob, output::OutputFile, results::merge_with_notes,
    worker::open_device,
};
