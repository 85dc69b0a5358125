//! Programs that allocate as they go, recorded as graphs, and the allocator's waste.

use std::time::Instant;

use anyhow::{Result, ensure};
use cudarc::driver::{CudaGraph, PushKernelArg};
use kiln::prelude::*;

use crate::compare::{Bench, Comparison, median};
use crate::graphs::repeated;
use crate::launch::N;
use crate::peers::{self, Cudarc};
use crate::raw;

/// Sets `y` to `x + 1`, after `turns` dependent steps that cannot be optimised away.
const NEXT: &str = r#"
extern "C" __global__ void next(const float* x, float* y, float zero, int turns) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float waste = x[i];
    for (int turn = 0; turn < turns; turn++) waste = waste * zero + zero;
    y[i] = x[i] + 1 + waste * zero;
}"#;
const MIB: f64 = (1 << 20) as f64;

pub fn run(bench: &mut Bench) -> Result<()> {
    if bench.device.backend() != Backend::Cuda {
        return Ok(());
    }
    let source = Source::cuda("next.cu", NEXT);
    let next = bench
        .device
        .build(&source, &BuildOptions::new())?
        .kernel("next")?;
    long_chain(bench, &next)?;
    wide(bench, &next)?;
    constant(bench, &next)?;
    large_tensors(bench)
}

#[derive(Clone, Copy)]
struct Chain {
    links: usize,
    turns: i32,
    zeroed: bool,
}

impl Chain {
    /// Adds 1 to `x` for each link, and gives each link a new output.
    fn run(
        self,
        queue: &impl Enqueue,
        next: &Kernel,
        x: &Buffer<f32>,
    ) -> kiln::Result<Buffer<f32>> {
        // SAFETY: there is a thread for each element, which it writes.
        let link = |x: &Buffer<f32>| unsafe {
            let mut y = if self.zeroed {
                queue.zeros(x.len())?
            } else {
                queue.uninit(x.len())?
            };
            let dims = Dims::global(x.len()).block(N);
            queue
                .launch(next, dims, (x, &mut y, 0f32, self.turns))
                .map(|()| y)
        };
        (1..self.links).try_fold(link(x)?, |x, _| link(&x))
    }
}

fn held(device: &Device) -> f64 {
    let stats = device.memory_stats();
    (stats.in_use_bytes + stats.cached_bytes) as f64 / MIB
}

fn long_chain(bench: &mut Bench, next: &Kernel) -> Result<()> {
    let (device, mut figures) = (bench.device.clone(), Vec::new());
    let chain = Chain {
        links: 200,
        turns: 0,
        zeroed: true,
    };
    for name in ["on a stream, MiB", "in a graph, MiB"] {
        device.trim()?;
        let (stream, before) = (device.stream()?, held(&device));
        let (x, rec) = (stream.zeros::<f32>(1 << 20)?, stream.recorder());
        let y = match figures.is_empty() {
            true => chain.run(&stream, next, &x)?,
            false => chain.run(&rec, next, &x)?,
        };
        let mut graph = rec.finish()?;
        stream.replay(&mut graph)?;
        ensure!(
            stream.download(&y)?.iter().all(|&y| y == 200.0),
            "a wrong result {name}"
        );
        figures.push((name.into(), held(&device) - before));
    }
    bench.figures("Memory held by 200 steps with outputs of 4 MiB", &figures);
    Ok(())
}

fn wide(bench: &mut Bench, next: &Kernel) -> Result<()> {
    const CHAINS: usize = 16;
    const REPLAYS: usize = 50;
    let chain = Chain {
        links: 8,
        turns: 2000,
        zeroed: false,
    };
    let expect = |y: Vec<f32>| {
        ensure!(y == [chain.links as f32; N], "a chain gave {}", y[0]);
        Ok(())
    };
    let device = bench.device.clone();
    let (stream, peer) = (&device.stream()?, &Cudarc::Fastest.stream(&device)?);
    let mut comparison = Comparison::new(
        "Replay 16 chains of 8 short kernels that allocate their outputs",
        REPLAYS,
        11,
    );

    // The capture gets its memory beforehand, which is its fastest way.
    let function = peers::function(peer, &raw::cubin(&device, NEXT)?, "next")?;
    let buffers = |_| {
        (0..=chain.links)
            .map(|_| peer.alloc_zeros::<f32>(N))
            .collect()
    };
    let chains: Vec<Vec<_>> = (0..CHAINS).map(buffers).collect::<Result<_, _>>()?;
    let graph = peers::capture(peer, || {
        for link in chains.iter().flat_map(|chain| chain.windows(2)) {
            let mut builder = peer.launch_builder(&function);
            builder
                .arg(&link[0])
                .arg(&link[1])
                .arg(&0f32)
                .arg(&chain.turns);
            // SAFETY: there is an element for each thread, and cudarc tracks nothing here.
            unsafe { builder.launch(peers::config(1, N))? };
        }
        Ok(())
    })?;
    let check = move |_: &CudaGraph, _| {
        chains
            .iter()
            .try_for_each(|all| expect(peer.clone_dtoh(&all[chain.links])?))
    };
    let launch = |graph: &mut CudaGraph| Ok(graph.launch()?);
    comparison.row(
        "cudarc, captured",
        repeated(REPLAYS, graph, launch, || Ok(peer.synchronize()?), check),
    );

    for (name, zeroed) in [("kiln", false), ("kiln, outputs zeroed first", true)] {
        let (x, rec) = (stream.zeros::<f32>(N)?, stream.recorder());
        let run = |_| Chain { zeroed, ..chain }.run(&rec, next, &x);
        let ys: Vec<_> = (0..CHAINS).map(run).collect::<Result<_, _>>()?;
        let check = move |_: &Graph, _| ys.iter().try_for_each(|y| expect(stream.download(y)?));
        let replay = |graph: &mut Graph| Ok(stream.replay(graph)?);
        comparison.row(
            name,
            repeated(
                REPLAYS,
                rec.finish()?,
                replay,
                || Ok(stream.synchronize()?),
                check,
            ),
        );
    }
    bench.run(comparison)
}

fn constant(bench: &mut Bench, next: &Kernel) -> Result<()> {
    let (stream, turns) = (
        bench.device.stream()?,
        if bench.quick { 10 } else { 9_000_000 },
    );
    let (x, mut figures) = (stream.zeros::<f32>(N)?, Vec::new());
    for (name, len, is_constant) in [
        ("upload of 16 bytes", 2, false),
        ("constant of 16 bytes", 2, true),
        ("constant of 64 KiB", 8192, true),
    ] {
        let (values, mut times): (Vec<usize>, _) = ((0..len).collect(), Vec::new());
        for _ in 0..9 {
            Chain {
                links: 1,
                turns,
                zeroed: false,
            }
            .run(&stream, next, &x)?;
            let began = Instant::now();
            let constant = is_constant.then(|| stream.constant(&values)).transpose()?;
            let uploaded = (!is_constant).then(|| stream.upload(&values)).transpose()?;
            times.push(began.elapsed().as_secs_f64() * 1e6);
            for copy in constant.as_deref().into_iter().chain(&uploaded) {
                ensure!(stream.download(copy)? == values, "a wrong {name}");
            }
        }
        figures.push((format!("{name}, µs"), median(times)));
    }
    bench.figures("The median time of a call behind a long kernel", &figures);
    Ok(())
}

/// The weights of Qwen2.5-32B in bf16, or as many of its layers as the device holds.
fn large_tensors(bench: &mut Bench) -> Result<()> {
    const WIDTH: usize = 5120;
    let device = bench.device.clone();
    let fit = (device.info().memory_bytes as usize).saturating_sub(8 << 30) >> 30;
    let layer = [WIDTH, 1024, 1024, WIDTH, 27_648, 27_648, 27_648, 1, 1];
    let layers = std::iter::repeat_n(layer, if bench.quick { 0 } else { fit.min(64) }).flatten();
    let rows = layers.chain([if bench.quick { 100 } else { 152_064 }; 2]);

    let (cuda, stream) = (raw::Cuda::new(&device)?, device.stream()?);
    let free = || {
        let (mut free, mut total) = (0, 0);
        // SAFETY: it takes only places for its results.
        unsafe { ok!(cuda.api.cuMemGetInfo_v2(&mut free, &mut total)) };
        anyhow::Ok(free as f64)
    };
    device.trim()?;
    let (free_before, held_before) = (free()?, held(&device));
    // SAFETY: nothing reads them.
    let tensors = rows
        .map(|rows| unsafe { stream.uninit::<u16>(rows * WIDTH) })
        .collect::<Result<Vec<_>, _>>()?;
    let figures = [
        (
            "asked for, GB",
            2.0 * tensors.iter().map(Buffer::len).sum::<usize>() as f64,
        ),
        ("held by kiln, GB", (held(&device) - held_before) * MIB),
        ("taken from the device, GB", free_before - free()?),
    ];
    bench.figures(
        "The tensors of Qwen2.5-32B",
        &figures.map(|(name, bytes)| (name.into(), bytes / 1e9)),
    );
    drop(tensors);
    Ok(device.trim()?)
}
