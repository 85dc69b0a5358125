//! Whether a cold timing gives the time of a kernel whose data is never in L2.

use anyhow::{Result, ensure};
use kiln::prelude::*;
use kiln_tune::{Timer, TimerOptions};

use crate::compare::Bench;

const CUDA: &str = "extern \"C\" __global__ void rows(float* y, const float4* w) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    float4 v = w[i];
    if (v.x + v.y + v.z + v.w == 4 && i % 256 == 0) y[i / 256] = 1;
}";
const OPENCL: &str = "kernel void rows(global float* y, global const float4* w) {
    size_t i = get_global_id(0);
    float4 v = w[i];
    if (v.x + v.y + v.z + v.w == 4 && i % 256 == 0) y[i / 256] = 1;
}";

/// A kernel reads its weights once, as a model's layer does. The true time is that of taking turns
/// among so many layers that none stays in the cache.
pub fn run(bench: &mut Bench) -> Result<()> {
    let (device, stream) = (bench.device.clone(), bench.device.stream()?);
    let source = Source::cuda("rows.cu", CUDA).or(Source::opencl("rows.cl", OPENCL));
    let kernel = (device.build(&source, &BuildOptions::new())?).kernel("rows")?;
    let sizes: &[usize] = if bench.quick { &[1] } else { &[4, 16, 32] };
    for &mib in sizes {
        let count = (mib << 20) / 16;
        let layers = match bench.quick {
            true => 2,
            false => (8 * device.info().cache_bytes).div_ceil(mib << 20).max(2),
        };
        let weights = (0..layers).map(|_| stream.filled(count, [1f32; 4]));
        let weights = weights.collect::<kiln::Result<Vec<_>>>()?;
        let mut y = stream.zeros::<f32>(count / 256)?;
        let mut time = |cold, events_only, layers: usize| -> Result<(String, f64)> {
            let mut options = TimerOptions::default();
            (options.cold, options.events_only) = (cold, events_only);
            options.max_time /= if bench.quick { 100 } else { 1 };
            let (mut timer, mut turn) = (Timer::new(&stream, options)?, 0);
            let timing = timer.time(|| {
                turn = (turn + 1) % layers;
                // SAFETY: each thread reads its own element, and there is a y for every 256.
                unsafe { stream.launch(&kernel, Dims::global(count), (&mut y, &weights[turn])) }
            })?;
            Ok((timer.clock().to_string(), timing.median() * 1e6))
        };
        let rows = [
            ("layers in turn", time(false, false, layers)?),
            ("one layer, cold", time(true, false, 1)?),
            ("one layer, cold", time(true, true, 1)?),
            ("one layer, warm", time(false, false, 1)?),
        ];
        ensure!(stream.download(&y)?.iter().all(|&mark| mark == 1.0));
        let figures = rows.map(|(how, (clock, time))| (format!("{how}, by {clock}: µs"), time));
        bench.figures(&format!("Read {mib} MiB of weights"), &figures);
    }
    Ok(())
}
