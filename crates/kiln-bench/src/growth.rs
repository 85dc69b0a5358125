//! Work on files that should take ten times as long when there is ten times as much.

use std::fs;
use std::time::Instant;

use anyhow::{Result, ensure};
use kiln::prelude::*;
use serde_json::{Value, json};

use crate::compare::Bench;

const RESULTS: &str = include_str!("../../kiln-tune/src/results/version-1.json");
const RESULTS_IN_A_SHARD: usize = 20;

pub fn run(bench: &mut Bench) -> Result<()> {
    let (scale, mut figures) = (if bench.quick { 1 } else { 100 }, Vec::new());
    for shards in [scale, 10 * scale] {
        figures.push((format!("merge {shards} shards: ms"), merge(shards)? * 1e3));
    }
    // The first build also loads the compiler.
    build(&bench.device, 0)?;
    for headers in [3 * scale, 30 * scale] {
        let seconds = build(&bench.device, headers)?;
        figures.push((
            format!("build with {headers} absent headers: ms"),
            seconds * 1e3,
        ));
    }
    bench.figures("Ten times the work", &figures);
    Ok(())
}

fn merge(shards: usize) -> Result<f64> {
    let (folder, mut paths) = (tempfile::tempdir()?, Vec::new());
    let sample: Value = serde_json::from_str(RESULTS)?;
    for index in 0..shards {
        let (mut file, mut tuning) = (sample.clone(), sample["kiln"]["tunings"][0].clone());
        let result = |at| {
            let mut result = sample["results"][0].clone();
            result["configuration"]["WIDTH"] = json!(at * shards + index);
            result
        };
        file["results"] = (0..RESULTS_IN_A_SHARD).map(result).collect();
        tuning["shards"] = json!([{"index": index, "count": shards}]);
        tuning["finalists"][0]["configuration"]["WIDTH"] = json!(index);
        file["kiln"]["tunings"] = json!([tuning]);
        paths.push(folder.path().join(format!("{index}.json")));
        fs::write(&paths[index], file.to_string())?;
    }
    let start = Instant::now();
    let merged = kiln_tune::merge(&paths, folder.path().join("all.json"))?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(merged[0].evaluated == shards * RESULTS_IN_A_SHARD);
    ensure!(merged[0].missing_shards.is_empty());
    Ok(seconds)
}

fn build(device: &Device, headers: usize) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let includes: String = (0..headers)
        .map(|index| format!("#include \"absent{index}.h\"\n"))
        .collect();
    let (name, kernel) = match device.backend() {
        Backend::Cuda => ("k.cu", "__global__ void k(int* y) { *y = 1; }"),
        _ => ("k.cl", "kernel void k(global int* y) { *y = 1; }"),
    };
    let path = folder.path().join(name);
    fs::write(&path, format!("#if 0\n{includes}#endif\n{kernel}"))?;
    let options = BuildOptions::new().cache(None);
    let start = Instant::now();
    device.build(&Source::file(path)?, &options)?.kernel("k")?;
    Ok(start.elapsed().as_secs_f64())
}
