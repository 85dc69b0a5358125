//! `kiln merge`

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use crate::exit::Outcome;
use crate::flags::Global;
use crate::{print, say, summary};

#[derive(clap::Args)]
pub struct Args {
    /// The shards of one search, results for several devices and sizes, or other tuners' T4
    #[arg(required = true, value_name = "RESULTS.json")]
    inputs: Vec<PathBuf>,
    /// The joined results; what the file already holds stays
    #[arg(
        short,
        long,
        value_name = "OUT.json",
        default_value = "merged.results.json"
    )]
    output: PathBuf,
}

pub fn run(args: Args, global: &Global) -> Outcome {
    let note = |note| eprintln!("note: {note}");
    let summaries = kiln_tune::merge_with_notes(&args.inputs, &args.output, note)?;
    for summary in summaries
        .iter()
        .filter(|summary| !summary.missing_shards.is_empty())
    {
        let missing: Vec<_> = summary
            .missing_shards
            .iter()
            .map(ToString::to_string)
            .collect();
        eprintln!(
            "warning: `{}` lacks the shards {}",
            summary.kernel,
            missing.join(", ")
        );
    }
    if global.json {
        print::json(&json!({"output": args.output.to_string_lossy(), "tunings": summaries}))?;
        return Ok(ExitCode::SUCCESS);
    }
    for summary in &summaries {
        summary::show(summary)?;
        say!("")?;
    }
    say!("wrote {}", args.output.display())?;
    Ok(ExitCode::SUCCESS)
}
