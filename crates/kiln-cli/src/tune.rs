//! `kiln tune`

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use kiln_tune::{OutputFile, Progress, Shard, TuneOptions, label};
use serde_json::json;

use crate::exit::Outcome;
use crate::flags::{Global, seconds};
use crate::launch::{JobFlags, given};
use crate::{print, say, summary};

#[derive(clap::Args)]
pub struct Args {
    /// The results, which a later run resumes from [default: NAME.results.json, here]
    #[arg(short, long, value_name = "RESULTS.json")]
    output: Option<PathBuf>,
    /// exhaustive, random or guided [default: guided if there is a budget, else exhaustive]
    #[arg(long, value_name = "NAME")]
    strategy: Option<String>,
    /// Stop after a count, a share of the space or a time: 200, 10% or 5m
    #[arg(long, value_name = "N|TIME")]
    budget: Option<String>,
    /// The seed of the random and guided strategies [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Do part I of N, from 0 [default: from Slurm's or MPI's environment]
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// How many compilers run at once [default: about one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Drop a candidate that compiles for longer than this [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    build_timeout: Option<Duration>,
    /// Flush the L2 cache before each timed launch
    #[arg(long)]
    cold: bool,
    /// Try each configuration both plain and compiled for its launch, on CUDA
    #[arg(long)]
    specialize: bool,
    #[command(flatten)]
    job: JobFlags,
}

pub fn run(args: Args, global: &Global) -> Outcome {
    let started = Instant::now();
    let mut job = args.job.job()?;
    job.set(
        "search",
        given(json!({"strategy": args.strategy, "budget": args.budget, "seed": args.seed})),
    )?;
    if args.specialize {
        job.vary("specialize", "False, True")?
            .set("specialize", "specialize")?;
    }
    let mut options = TuneOptions::default();
    options.target = global.target();
    options.shard = args
        .shard
        .or_else(Shard::from_env)
        .filter(|shard| shard.count() > 1);
    options.compilers = args.jobs;
    options.build_timeout = args.build_timeout;
    options.cold = args.cold;
    let output = output(&args, options.shard);

    let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed} {wide_msg}")?;
    let bar = ProgressBar::no_length().with_style(style);
    bar.enable_steady_tick(Duration::from_millis(250));
    let outcome = kiln_tune::tune(&job, &output, &options, |progress| match progress {
        Progress::Note(note) => bar.suspend(|| eprintln!("note: {note}")),
        Progress::Evaluated {
            done, total, best, ..
        } => {
            bar.set_length(total.unwrap_or(done) as u64);
            bar.set_position(done as u64);
            if let Some((configuration, seconds)) = best {
                bar.set_message(format!(
                    "best {}: {}",
                    print::seconds(seconds),
                    label(configuration)
                ));
            }
        }
        _ => {}
    });
    bar.finish_and_clear();
    let summary = outcome?;
    print::note_if_emulated(&summary.device);

    let seconds = started.elapsed().as_secs_f64();
    if global.json {
        let mut json = json!(summary);
        json["seconds"] = json!(seconds);
        json["output"] = json!(output.to_string_lossy());
        print::json(&json)?;
    } else {
        summary::show(&summary)?;
        say!(
            "\nwrote {} after {}",
            output.display(),
            print::seconds(seconds)
        )?;
    }
    // One shard may well hold only failures, and an exit code would make MPI end the others.
    if summary.correct == 0 && options.shard.is_none() {
        eprintln!("error: no configuration is correct");
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

/// A launcher gives every shard the same `-o`, so each adds its number.
fn output(args: &Args, shard: Option<Shard>) -> PathBuf {
    let beside = || {
        args.job
            .file
            .with_extension("results.json")
            .file_name()
            .unwrap_or_default()
            .into()
    };
    let path = args.output.clone().unwrap_or_else(beside);
    let is_shared = args.output.is_none() || args.shard.is_none();
    match shard.filter(|_| is_shared && !OutputFile::is_stream(&path)) {
        Some(shard) => path.with_extension(format!("{}-of-{}.json", shard.index(), shard.count())),
        None => path,
    }
}
