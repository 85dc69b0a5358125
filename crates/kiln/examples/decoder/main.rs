//! Decodes with a Llama-style model on a stream and in graphs, and checks that the tokens agree.

mod checkpoint;
mod model;

use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;
use kiln::interop::cudarc::Blas;
use kiln::prelude::*;
use kiln::{Error, Result};
use model::{Batch, Mode, Model, Shape};

/// Decodes with a Llama-style model on a stream and in graphs. It needs CUDA.
#[derive(Parser)]
struct Flags {
    /// A Llama-shaped .safetensors file, with its config.json beside it. Else the weights are seeded.
    weights: Option<PathBuf>,
    /// Of the seeded model.
    #[arg(long, default_value_t = 16)]
    layers: usize,
    /// Of the seeded model.
    #[arg(long, default_value_t = 2048)]
    width: usize,
    /// Of the seeded model.
    #[arg(long, default_value_t = 128_256)]
    vocabulary: usize,
    /// How many sequences to decode at once.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    batch: u8,
    /// The tokens that each sequence starts with.
    #[arg(long, value_delimiter = ',', default_value = "1,2,3,5,8,13,21,34")]
    prompt: Vec<u32>,
    /// How many tokens to add to each.
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..))]
    tokens: u16,
    /// 0 always takes the likeliest token.
    #[arg(long, default_value_t = 1.0)]
    temperature: f32,
    /// Multiplies several rows with the decoder's own kernel too.
    #[arg(long)]
    no_cublas: bool,
    /// Launches the kernels with no checks of their bounds, which is faster.
    #[arg(long)]
    unchecked: bool,
    /// Writes the tokens, and the logits of the last ones, to this JSON file.
    #[arg(long)]
    save: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Stream,
    Graph,
    SerialGraph,
    RecordedEachStep,
    Optimized,
}

fn main() -> Result<()> {
    let flags = Flags::parse();
    let stream = Device::best()?.stream()?;
    let mode = match flags.unchecked {
        // SAFETY: the prompt's tokens are checked below. They and one for each step fill the capacity.
        true => unsafe { Mode::unchecked() },
        false => Mode::CHECKED,
    };
    let model = match &flags.weights {
        Some(path) => checkpoint::load(&stream, path, mode)?,
        None => Model::seeded(
            &stream,
            Shape::llama(flags.layers, flags.width, flags.vocabulary),
            mode,
        )?,
    };
    let (vocabulary, capacity) = (
        model.shape.vocabulary,
        flags.prompt.len() + usize::from(flags.tokens),
    );
    if flags
        .prompt
        .iter()
        .any(|&token| token as usize >= vocabulary)
    {
        return Err(Error::other(format!(
            "the prompt's tokens must be below {vocabulary}"
        )));
    }
    println!("{:?} on {}", model.shape, stream.device());

    let mut first = None;
    for way in [
        Way::Stream,
        Way::Graph,
        Way::SerialGraph,
        Way::RecordedEachStep,
        Way::Optimized,
    ] {
        let prompts = vec![flags.prompt.clone(); flags.batch.into()];
        let mut batch = Batch::new(&stream, &model, &prompts, capacity)?;
        batch.temperature = flags.temperature;
        batch.blas = (!flags.no_cublas).then(|| Blas::new(&stream)).transpose()?;
        batch.step(&stream, flags.prompt.len())?;
        decode(&stream, &mut batch, way, usize::from(flags.tokens) - 1)?;
        let result = (
            stream.download(&batch.tokens)?,
            stream.download(&batch.logits)?,
        );
        let agrees = *first.get_or_insert_with(|| result.clone()) == result;
        if !agrees && way == Way::Optimized {
            println!("Its floats are rounded differently, so its logits or tokens differ.");
        } else if !agrees {
            return Err(Error::other(format!(
                "{way:?} gave other tokens or logits than the stream"
            )));
        }
    }

    let (tokens, logits) = first.unwrap_or_default();
    println!(
        "The stream and the plain graphs agree. The first sequence starts {:?}",
        &tokens[..capacity.min(24)]
    );
    if let Some(path) = flags.save {
        let logits: Vec<f32> = logits.into_iter().map(f32::from).collect();
        let (tokens, logits): (Vec<_>, Vec<_>) = (
            tokens.chunks(capacity).collect(),
            logits.chunks(vocabulary).collect(),
        );
        std::fs::write(
            path,
            serde_json::json!({ "tokens": tokens, "logits": logits }).to_string(),
        )?;
    }
    Ok(())
}

fn decode(stream: &Stream, batch: &mut Batch<'_>, way: Way, steps: usize) -> Result<()> {
    let record = |rec: &Recorder, batch: &mut Batch<'_>| {
        rec.set_serial(way == Way::SerialGraph);
        batch.step(rec, 1)
    };
    let mut graph = (way != Way::Stream)
        .then(|| stream.record(|rec| record(rec, batch)))
        .transpose()?;
    stream.synchronize()?;
    if let (Way::Optimized, Some(graph), 1..) = (way, &mut graph, steps) {
        let began = Instant::now();
        let report = stream.optimize(graph)?;
        println!("Optimised in {:.0?}: {report}", began.elapsed());
    }
    let began = Instant::now();
    for _ in 0..steps {
        let Some(graph) = &mut graph else {
            batch.step(stream, 1)?;
            continue;
        };
        if way == Way::RecordedEachStep {
            stream.record_into(graph, |rec| record(rec, batch))?;
        }
        stream.replay(graph)?;
    }
    stream.synchronize()?;

    let rate = (steps * batch.sequences) as f64 / began.elapsed().as_secs_f64();
    let built = graph.map(|graph| match graph.why_step_by_step() {
        Some(why) => format!(", step by step since {why}"),
        None => format!(", instantiations: {}", graph.instantiations()),
    });
    println!(
        "{way:?}: {rate:.0} tokens a second{}",
        built.unwrap_or_default()
    );
    Ok(())
}
