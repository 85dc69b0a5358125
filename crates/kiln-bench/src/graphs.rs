//! Replays of recorded work on CUDA.

use std::cell::RefCell;
use std::ptr::null_mut;

use anyhow::{Result, ensure};
use cudarc::driver::{CudaGraph, PushKernelArg};
use kiln::prelude::*;
use kiln::sys::cuda::CUDA_KERNEL_NODE_PARAMS;

use crate::compare::{Bench, Comparison, Phase};
use crate::launch::{self, N};
use crate::peers::{self, Cudarc};
use crate::raw::{self, arg};

const REPLAYS: usize = 50;
const CHAIN: usize = 100;
const OPTIMIZED: &str = "kiln, optimised";

/// Adds 1 to each element, after `turns` dependent steps that cannot be optimised away.
const SPIN: &str = r#"
const float ONE = 1;
extern "C" __global__ void spin(float* y, float zero, int turns) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float waste = y[i];
    for (int turn = 0; turn < turns; turn++) waste = waste * zero + zero;
    y[i] += ONE + waste * zero;
}"#;

pub fn run(bench: &mut Bench) -> Result<()> {
    if bench.device.backend() != Backend::Cuda {
        return Ok(());
    }
    chain(bench)?;
    let fills_gpu = bench.device.info().compute_units * 32;
    for (title, blocks, turns, replays) in [
        (
            "Replay 16 independent chains of 8 short kernels",
            1,
            2000,
            REPLAYS,
        ),
        (
            "Replay 16 independent chains of 8 empty kernels",
            1,
            0,
            REPLAYS,
        ),
        (
            "Replay 16 independent chains of 8 kernels that fill the GPU",
            fills_gpu,
            1000,
            4,
        ),
    ] {
        wide(
            bench,
            title,
            Wide {
                blocks,
                turns,
                replays,
            },
        )?;
    }
    Ok(())
}

/// Runs `once` `times` in a round and then `wait`. `check` gets the number of calls so far.
pub fn repeated<S>(
    times: usize,
    mut state: S,
    mut once: impl FnMut(&mut S) -> Result<()>,
    wait: impl Fn() -> Result<()>,
    check: impl Fn(&S, usize) -> Result<()>,
) -> impl FnMut(Phase) -> Result<()> {
    move |phase| match phase {
        Phase::Run => (0..times)
            .try_for_each(|_| once(&mut state))
            .and_then(|()| wait()),
        Phase::Settle => Ok(()),
        Phase::Check(rounds) => check(&state, rounds * times),
    }
}

/// Every row uses the same buffers: where one lies in the L2 cache changes these times by 7%.
fn chain(bench: &mut Bench) -> Result<()> {
    fn enqueue(
        queue: &impl Enqueue,
        kernel: &Kernel,
        x: &Buffer<f32>,
        y: &mut Buffer<f32>,
        a: f32,
    ) -> kiln::Result<()> {
        // SAFETY: the kernel touches N elements of each, and writes only y.
        (0..CHAIN).try_for_each(|_| unsafe {
            queue.launch(kernel, Dims::covering(N), (a, x, &mut *y, N as i32))
        })
    }
    let device = bench.device.clone();
    let (cuda, stream) = (&raw::Cuda::new(&device)?, &device.stream()?);
    let (kernel, x) = (&launch::saxpy(&device)?, &stream.filled(N, 1f32)?);
    let y = &RefCell::new(stream.zeros::<f32>(N)?);

    let function = cuda.function(&raw::cubin(&device, launch::CUDA)?, "saxpy")?;
    let (raw_x, raw_y) = (x.view(..)?.address()?, y.borrow().view(..)?.address()?);
    let (mut graph, mut instance, mut changing) = (null_mut(), null_mut(), null_mut());
    let (mut nodes, mut recorded) = ([null_mut(); CHAIN], CUDA_KERNEL_NODE_PARAMS::default());
    let mode = kiln::CUstreamCaptureMode_enum::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: these are the kernel's arguments, and both buffers have N elements and outlive it.
    unsafe {
        ok!(cuda.api.cuStreamBeginCapture_v2(cuda.stream, mode.into()));
        for _ in 0..CHAIN {
            cuda.launch(
                function,
                1,
                N as u32,
                &mut [arg(&1f32), arg(&raw_x), arg(&raw_y), arg(&(N as i32))],
            )?;
        }
        ok!(cuda.api.cuStreamEndCapture(cuda.stream, &mut graph));
        for instance in [&mut instance, &mut changing] {
            ok!(cuda.api.cuGraphInstantiateWithFlags(instance, graph, 0));
            // Without this, every replay after an update takes a third longer.
            ok!(cuda.api.cuGraphUpload(*instance, cuda.stream));
        }
        ok!(cuda
            .api
            .cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut { CHAIN }));
        ok!(cuda
            .api
            .cuGraphKernelNodeGetParams_v2(nodes[0], &mut recorded));
    }

    // The changing rows add 0.5 and 2 by turns, so an update that is lost shows in the result.
    type Once<'a> = &'a dyn Fn(&mut Graph, &mut Buffer<f32>, f32) -> Result<()>;
    let rows: [(&str, f32, Once<'_>); 7] = [
        ("raw graph", 1.0, &|_, _, _| {
            // SAFETY: as above. Each round ends with a wait for both streams.
            unsafe { ok!(cuda.api.cuGraphLaunch(instance, cuda.stream)) };
            Ok(())
        }),
        (
            "raw graph, all nodes updated each time",
            1.25,
            &|_, _, a| {
                let mut args = [arg(&a), arg(&raw_x), arg(&raw_y), arg(&(N as i32))];
                let params = CUDA_KERNEL_NODE_PARAMS {
                    kernelParams: args.as_mut_ptr(),
                    ..recorded
                };
                // SAFETY: as above.
                unsafe {
                    for node in nodes {
                        ok!(cuda
                            .api
                            .cuGraphExecKernelNodeSetParams_v2(changing, node, &params));
                    }
                    ok!(cuda.api.cuGraphLaunch(changing, cuda.stream));
                }
                Ok(())
            },
        ),
        ("kiln", 1.0, &|graph, _, _| Ok(stream.replay(graph)?)),
        (OPTIMIZED, 1.0, &|graph, _, _| Ok(stream.replay(graph)?)),
        ("kiln, all nodes updated each time", 1.25, &|graph, y, a| {
            for launch in 0..CHAIN {
                // SAFETY: as for `enqueue`.
                unsafe { graph.update(launch, Dims::covering(N), (a, x, &mut *y, N as i32))? };
            }
            Ok(stream.replay(graph)?)
        }),
        ("kiln, recorded again each time", 1.25, &|graph, y, a| {
            stream.record_into(graph, |rec| enqueue(rec, kernel, x, y, a))?;
            Ok(stream.replay(graph)?)
        }),
        ("kiln, launched one by one", 1.0, &|_, y, _| {
            Ok(enqueue(stream, kernel, x, y, 1.0)?)
        }),
    ];
    let mut comparison = Comparison::new("Replay a chain of 100 tiny kernels", REPLAYS, 21);
    for (name, mean, once) in rows {
        let mut graph = stream.record(|rec| enqueue(rec, kernel, x, &mut y.borrow_mut(), 1.0))?;
        if name == OPTIMIZED {
            bench.note(&stream.optimize(&mut graph)?);
        }
        comparison.row(name, move |phase| {
            let y = &mut *y.borrow_mut();
            if phase == Phase::Run {
                (0..REPLAYS).try_for_each(|replay| once(&mut graph, y, [0.5, 2.0][replay % 2]))?;
            } else if phase == Phase::Settle {
                ensure!(
                    stream.download(&*y)? == [mean * (REPLAYS * CHAIN) as f32; N],
                    "a wrong result"
                );
                stream.fill(y, 0.0)?;
            }
            stream.synchronize()?;
            cuda.synchronize()
        });
    }
    stream.synchronize()?;
    bench.run(comparison)?;

    let options = BuildOptions::new().overlap_launches(true);
    let overlapping = &device
        .build(&Source::cuda("saxpy.cu", launch::CUDA), &options)?
        .kernel("saxpy")?;
    let mut comparison = Comparison::new(
        "Launch a chain of tiny kernels one by one",
        REPLAYS * CHAIN,
        21,
    );
    for (name, kernel) in [
        ("raw cuLaunchKernel", None),
        ("kiln", Some(kernel)),
        ("kiln, overlapping", Some(overlapping)),
    ] {
        comparison.row(name, move |phase| {
            let y = &mut *y.borrow_mut();
            let args = &mut [arg(&1f32), arg(&raw_x), arg(&raw_y), arg(&(N as i32))];
            match (phase, kernel) {
                (Phase::Run, None) => (0..REPLAYS * CHAIN)
                    // SAFETY: as above.
                    .try_for_each(|_| unsafe { cuda.launch(function, 1, N as u32, args) })?,
                (Phase::Run, Some(kernel)) => {
                    (0..REPLAYS).try_for_each(|_| enqueue(stream, kernel, x, y, 1.0))?
                }
                (Phase::Settle, _) => {
                    ensure!(
                        stream.download(&*y)? == [(REPLAYS * CHAIN) as f32; N],
                        "a wrong result"
                    );
                    stream.fill(y, 0.0)?;
                }
                (Phase::Check(_), _) => {}
            }
            stream.synchronize()?;
            cuda.synchronize()
        });
    }
    bench.run(comparison)
}

#[derive(Clone, Copy)]
struct Wide {
    blocks: usize,
    turns: i32,
    replays: usize,
}

fn wide(
    bench: &mut Bench,
    title: &str,
    Wide {
        blocks,
        turns,
        replays,
    }: Wide,
) -> Result<()> {
    const CHAINS: usize = 16;
    const LINKS: usize = 8;
    let expect = |y: Vec<f32>, calls: usize| {
        ensure!(
            y.iter().all(|&y| y == (calls * LINKS) as f32),
            "{} after {calls} replays",
            y[0]
        );
        Ok(())
    };
    let device = bench.device.clone();
    let (stream, peer) = (&device.stream()?, &Cudarc::Fastest.stream(&device)?);
    let mut comparison = Comparison::new(title, replays, 11);

    let function = peers::function(peer, &raw::cubin(&device, SPIN)?, "spin")?;
    let mut ys = (0..CHAINS)
        .map(|_| peer.alloc_zeros::<f32>(blocks * N))
        .collect::<Result<Vec<_>, _>>()?;
    let graph = peers::capture(peer, || {
        for y in &mut ys {
            for _ in 0..LINKS {
                let mut builder = peer.launch_builder(&function);
                builder.arg(&mut *y).arg(&0f32).arg(&turns);
                // SAFETY: there is an element for each thread.
                unsafe { builder.launch(peers::config(blocks, N))? };
            }
        }
        Ok(())
    })?;
    let check = move |_: &CudaGraph, calls| {
        ys.iter()
            .try_for_each(|y| expect(peer.clone_dtoh(y)?, calls))
    };
    let row = repeated(
        replays,
        graph,
        |graph| Ok(graph.launch()?),
        || Ok(peer.synchronize()?),
        check,
    );
    comparison.row("cudarc, captured", row);

    // Neither the header nor the constant may put the module's kernels in order.
    let source = Source::cuda("spin.cu", format!("#include <cooperative_groups.h>{SPIN}"));
    let kernel = device
        .build(&source, &BuildOptions::new())?
        .kernel("spin")?;
    for (name, serial) in [("kiln", false), ("kiln, serial mode", true)] {
        let mut ys = (0..CHAINS)
            .map(|_| stream.zeros::<f32>(blocks * N))
            .collect::<Result<Vec<_>, _>>()?;
        let graph = stream.record(|rec| {
            rec.set_serial(serial);
            for y in &mut ys {
                for _ in 0..LINKS {
                    // SAFETY: there is an element for each thread.
                    unsafe {
                        rec.launch(&kernel, Dims::grid(blocks).block(N), (&mut *y, 0f32, turns))?
                    };
                }
            }
            Ok(())
        })?;
        let check = move |_: &Graph, calls| {
            ys.iter()
                .try_for_each(|y| expect(stream.download(y)?, calls))
        };
        let replay = |graph: &mut Graph| Ok(stream.replay(graph)?);
        comparison.row(
            name,
            repeated(replays, graph, replay, || Ok(stream.synchronize()?), check),
        );
    }
    bench.run(comparison)
}
