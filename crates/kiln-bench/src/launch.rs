//! The cost of a launch of four arguments.

use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};
use cudarc::driver::PushKernelArg;
use kiln::SafeKernel;
use kiln::prelude::*;
use opencl3::kernel::ExecuteKernel;
use opencl3::memory::ClMem;

use crate::compare::{Bench, Comparison, Phase};
use crate::peers::{self, Cudarc};
use crate::raw::{self, arg};

pub const CUDA: &str = include_str!("../../../cases/saxpy.cu");
const OPENCL: &str = include_str!("../../../cases/saxpy.cl");
/// One block, so that the kernel itself takes almost no time.
pub const N: usize = 256;
const STREAMS: usize = 4;

#[derive(Clone, Copy)]
struct Load {
    launches: usize,
    /// Whether the time includes the wait for the last launch.
    waits: bool,
    streams: usize,
}

impl Load {
    /// `enqueue` launches on one of the streams, and `wait` waits for one.
    fn step<S>(
        self,
        phase: Phase,
        streams: &mut [S],
        mut enqueue: impl FnMut(&mut S) -> Result<()>,
        wait: impl Fn(&S) -> Result<()>,
        result: impl Fn(&S) -> Result<Vec<f32>>,
    ) -> Result<()> {
        let each = self.launches / self.streams;
        if phase == Phase::Run {
            (0..each).try_for_each(|_| streams.iter_mut().try_for_each(&mut enqueue))?;
        }
        if phase != Phase::Run || self.waits {
            streams.iter().try_for_each(wait)?;
        }
        if let Phase::Check(rounds) = phase {
            streams
                .iter()
                .try_for_each(|stream| expect_count(&result(stream)?, rounds * each))?;
        }
        Ok(())
    }

    fn each<S>(self, make: impl Fn() -> Result<S>) -> Result<Vec<S>> {
        (0..self.streams).map(|_| make()).collect()
    }
}

/// Each launch adds 1 to every element.
pub fn expect_count(y: &[f32], launches: usize) -> Result<()> {
    ensure!(
        y == [launches as f32; N],
        "{} after {launches} launches",
        y[0]
    );
    Ok(())
}

pub fn saxpy(device: &Device) -> Result<Kernel> {
    Ok(module(device)?.kernel("saxpy")?)
}

fn module(device: &Device) -> Result<Module> {
    let source = Source::cuda("saxpy.cu", CUDA).or(Source::opencl("saxpy.cl", OPENCL));
    Ok(device.build(&source, &BuildOptions::new())?)
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let device = bench.device.clone();
    let scale = if bench.quick { 20 } else { 1 };
    // 400 launches fit in the driver's queue, so that only the host's work is timed.
    for (title, launches, waits, streams) in [
        ("Launch, sustained", 1000, true, 1),
        ("Launch, the host's part", 400, false, 1),
        (
            "Launch, on 4 streams that read one buffer",
            1000,
            true,
            STREAMS,
        ),
    ] {
        let load = Load {
            launches: launches / scale,
            waits,
            streams,
        };
        let mut comparison = Comparison::new(title, load.launches, 101);
        match device.backend() {
            Backend::Cuda => raw_cuda(&mut comparison, &device, load)?,
            _ => raw_opencl(&mut comparison, &device, load)?,
        }
        with_kiln(&mut comparison, &device, load, None)?;
        match device.backend() {
            Backend::Cuda => with_cudarc(&mut comparison, &device, load)?,
            _ => with_opencl3(&mut comparison, &device, load)?,
        }
        bench.run(comparison)?;
    }
    Ok(())
}

/// `launch_safe`, beside an unchecked launch and a raw one. Only CUDA has it.
pub fn safe(bench: &mut Bench) -> Result<()> {
    let device = bench.device.clone();
    if device.backend() != Backend::Cuda {
        return Ok(());
    }
    let kernel = module(&device)?.safe_kernel("saxpy")?;
    for (title, launches, waits) in [
        ("Safe launch, sustained", 1000, true),
        ("Safe launch, the host's part", 400, false),
    ] {
        let load = Load {
            launches: launches / if bench.quick { 20 } else { 1 },
            waits,
            streams: 1,
        };
        let mut comparison = Comparison::new(title, load.launches, 101);
        raw_cuda(&mut comparison, &device, load)?;
        with_kiln(&mut comparison, &device, load, None)?;
        with_kiln(&mut comparison, &device, load, Some(kernel.clone()))?;
        bench.run(comparison)?;
    }
    Ok(())
}

fn with_kiln(
    comparison: &mut Comparison<'_>,
    device: &Device,
    load: Load,
    safe: Option<SafeKernel>,
) -> Result<()> {
    let kernel = saxpy(device)?;
    let mut lanes = load.each(|| {
        let stream = device.stream()?;
        Ok((stream.zeros::<f32>(N)?, stream))
    })?;
    let x = lanes[0].1.filled(N, 1f32)?;
    let name = if safe.is_some() {
        "kiln, launch_safe"
    } else {
        "kiln"
    };
    comparison.row(name, move |phase| {
        let launch = |(y, stream): &mut (Buffer<f32>, Stream)| {
            let (dims, args) = (Dims::covering(N), (1f32, &x, y, N as i32));
            match &safe {
                Some(safe) => stream.launch_safe(safe, dims, args)?,
                // SAFETY: the kernel touches N elements of each, and writes only y.
                None => unsafe { stream.launch(&kernel, dims, args)? },
            }
            Ok(())
        };
        load.step(
            phase,
            &mut lanes,
            launch,
            |lane| Ok(lane.1.synchronize()?),
            |(y, stream)| Ok(stream.download(y)?),
        )
    });
    Ok(())
}

fn raw_cuda(comparison: &mut Comparison<'_>, device: &Device, load: Load) -> Result<()> {
    let mut lanes = load.each(|| {
        let cuda = raw::Cuda::new(device)?;
        Ok((cuda.upload(&[0f32; N])?, cuda))
    })?;
    let x = lanes[0].1.upload(&[1f32; N])?;
    let function = lanes[0].1.function(&raw::cubin(device, CUDA)?, "saxpy")?;
    comparison.row("raw cuLaunchKernel", move |phase| {
        // SAFETY: these are the kernel's arguments, and both buffers have N elements.
        let launch = |(y, cuda): &mut (raw::CudaMemory, raw::Cuda)| unsafe {
            let x = &x;
            cuda.launch(
                function,
                1,
                N as u32,
                &mut [arg(&1f32), arg(&x.1), arg(&y.1), arg(&(N as i32))],
            )
        };
        // SAFETY: as above.
        load.step(
            phase,
            &mut lanes,
            launch,
            |lane| lane.1.synchronize(),
            |(y, cuda)| unsafe { cuda.download(y, N) },
        )
    });
    Ok(())
}

fn with_cudarc(comparison: &mut Comparison<'_>, device: &Device, load: Load) -> Result<()> {
    let cubin = raw::cubin(device, CUDA)?;
    for setting in &Cudarc::ALL[usize::from(load.streams > 1)..] {
        let first = setting.stream(device)?;
        let (function, x) = (
            peers::function(&first, &cubin, "saxpy")?,
            first.clone_htod(&[1f32; N])?,
        );
        first.synchronize()?;
        let mut lanes = load.each(|| {
            let stream = if load.streams == 1 {
                first.clone()
            } else {
                first.fork()?
            };
            Ok((stream.alloc_zeros::<f32>(N)?, stream))
        })?;
        comparison.row(setting.name(), move |phase| {
            load.step(
                phase,
                &mut lanes,
                |(y, stream)| {
                    let mut builder = stream.launch_builder(&function);
                    builder.arg(&1f32).arg(&x).arg(y).arg(&(N as i32));
                    // SAFETY: these are the kernel's arguments, and both buffers have N elements.
                    Ok(unsafe { builder.launch(peers::config(1, N)) }.map(drop)?)
                },
                |lane| Ok(lane.1.synchronize()?),
                |(y, stream)| Ok(stream.clone_dtoh(y)?),
            )
        });
    }
    Ok(())
}

/// One context with a queue and a `y` for each stream, as kiln has.
struct OpenClLanes {
    kernel: opencl3::kernel::Kernel,
    x: opencl3::memory::Buffer<f32>,
    lanes: Vec<(
        opencl3::memory::Buffer<f32>,
        opencl3::command_queue::CommandQueue,
    )>,
}

impl OpenClLanes {
    fn new(opencl: &peers::OpenCl, load: Load) -> Result<Self> {
        let queue = || opencl3::command_queue::CommandQueue::create_default(&opencl.context, 0);
        Ok(Self {
            kernel: opencl.kernel(OPENCL, "saxpy")?,
            x: opencl.upload(&[1f32; N])?,
            lanes: load.each(|| Ok((opencl.upload(&[0f32; N])?, queue()?)))?,
        })
    }
}

fn raw_opencl(comparison: &mut Comparison<'_>, device: &Device, load: Load) -> Result<()> {
    let raw::OpenCl { api, peer } = raw::OpenCl::new(device)?;
    let OpenClLanes {
        kernel,
        x,
        mut lanes,
    } = OpenClLanes::new(&peer, load)?;
    comparison.row("raw set and enqueue", move |phase| {
        let (kernel, x) = (kernel.get().cast(), x.get());
        load.step(
            phase,
            &mut lanes,
            // SAFETY: these are the kernel's arguments, and both buffers have N elements.
            |(y, queue)| unsafe {
                ok!(api.clSetKernelArg(kernel, 0, 4, arg(&1f32)));
                ok!(api.clSetKernelArg(kernel, 1, 8, arg(&x)));
                ok!(api.clSetKernelArg(kernel, 2, 8, arg(&y.get())));
                ok!(api.clSetKernelArg(kernel, 3, 4, arg(&(N as i32))));
                ok!(api.clEnqueueNDRangeKernel(
                    queue.get().cast(),
                    kernel,
                    1,
                    null(),
                    &N,
                    &N,
                    0,
                    null(),
                    null_mut()
                ));
                Ok(())
            },
            |lane| Ok(lane.1.finish()?),
            |lane| peer.download(&lane.0, N),
        )
    });
    Ok(())
}

fn with_opencl3(comparison: &mut Comparison<'_>, device: &Device, load: Load) -> Result<()> {
    let peer = peers::OpenCl::new(device)?;
    let OpenClLanes {
        kernel,
        x,
        mut lanes,
    } = OpenClLanes::new(&peer, load)?;
    comparison.row("opencl3", move |phase| {
        load.step(
            phase,
            &mut lanes,
            // SAFETY: these are the kernel's arguments, and both buffers have N elements.
            |(y, queue)| unsafe {
                let mut launch = ExecuteKernel::new(&kernel);
                launch
                    .set_arg(&1f32)
                    .set_arg(&x)
                    .set_arg(y)
                    .set_arg(&(N as i32));
                launch
                    .set_global_work_size(N)
                    .set_local_work_size(N)
                    .enqueue_nd_range(queue)?;
                Ok(())
            },
            |lane| Ok(lane.1.finish()?),
            |lane| peer.download(&lane.0, N),
        )
    });
    Ok(())
}
