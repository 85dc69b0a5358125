//! How time and memory grow with the amount of work.

use std::time::Instant;

use anyhow::{Result, ensure};
use kiln::prelude::*;

use crate::compare::Bench;
use crate::heap;
use crate::launch::{self, N};

const MIB: f64 = (1 << 20) as f64;

/// The whole process's memory, the driver's included. It is 0 where there is no `/proc`.
fn resident_mib() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kib = status.lines().find_map(|line| {
        line.strip_prefix("VmRSS:")?
            .trim()
            .strip_suffix(" kB")?
            .parse()
            .ok()
    });
    kib.unwrap_or(0.0) / 1024.0
}

/// Records 16 chains that all read one buffer, at two sizes.
pub fn recording(bench: &mut Bench) -> Result<()> {
    let stream = bench.device.stream()?;
    let (kernel, x) = (launch::saxpy(&bench.device)?, stream.filled(N, 1f32)?);
    let small = if bench.quick { 160 } else { 10_000 };
    let (mut figures, mut kept) = (Vec::new(), Vec::new());
    for nodes in [16, small, 10 * small] {
        let mut ys = (0..16)
            .map(|_| stream.zeros::<f32>(N))
            .collect::<Result<Vec<_>, _>>()?;
        let (heap, resident, start) = (heap::bytes(), resident_mib(), Instant::now());
        let mut graph = stream.record(|rec| {
            // SAFETY: the kernel touches N elements of each, and writes only y.
            (0..nodes).try_for_each(|i| unsafe {
                rec.launch(
                    &kernel,
                    Dims::covering(N),
                    (1f32, &x, &mut ys[i % 16], N as i32),
                )
            })
        })?;
        // The first graph only warms the driver up.
        if nodes > 16 {
            figures.push((
                format!("{nodes} nodes: ms"),
                start.elapsed().as_secs_f64() * 1e3,
            ));
            figures.push((
                format!("{nodes} nodes: kiln's heap, MiB"),
                (heap::bytes() - heap) as f64 / MIB,
            ));
            figures.push((
                format!("{nodes} nodes: the process, MiB"),
                resident_mib() - resident,
            ));
        }
        stream.replay(&mut graph)?;
        ys.iter()
            .try_for_each(|y| launch::expect_count(&stream.download(y)?, nodes / 16))?;
        // Its memory must not be reused by the next one.
        kept.push(graph);
    }
    bench.figures("Record and instantiate", &figures);
    Ok(())
}

/// Allocates, launches and drops buffers of 1 KiB to 4 MiB on two streams, with 64 alive at a time.
pub fn churn(bench: &mut Bench) -> Result<()> {
    let device = bench.device.clone();
    device.trim()?;
    let streams = [device.stream()?, device.stream()?];
    let (kernel, x) = (launch::saxpy(&device)?, streams[0].filled(N, 1f32)?);
    let mut alive: Vec<Option<Buffer<f32>>> = (0..64).map(|_| None).collect();
    let rounds = if bench.quick { 400 } else { 1_000_000 };
    let (mut figures, mut random) = (Vec::new(), 1u64);
    for round in 1..=rounds {
        random = random
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        let bits = (random >> 24) as usize;
        let least = N << ((bits >> 8) % 12);
        // SAFETY: the first N elements are filled, and no others are read.
        let mut y = unsafe { streams[bits & 1].uninit::<f32>(least + (bits >> 16) % least)? };
        // One in sixteen moves to the other stream.
        let stream = &streams[(bits & 1) ^ usize::from(round % 16 == 0)];
        stream.fill(y.view_mut(..N)?, 0.0)?;
        // SAFETY: the kernel touches N elements of each, and writes only y.
        unsafe { stream.launch(&kernel, Dims::covering(N), (1f32, &x, &mut y, N as i32))? };
        if round % (rounds / 100) == 0 {
            // OpenCL drivers queue without bound, so the host must not run ahead for ever.
            streams.iter().try_for_each(Stream::synchronize)?;
            ensure!(stream.download(y.view(..N)?)? == [1.0; N]);
        }
        alive[(bits >> 1) % 64] = Some(y);
        if round % (rounds / 4) == 0 {
            let stats = device.memory_stats();
            figures.push((format!("after {round}: host, MiB"), resident_mib()));
            figures.push((
                format!("after {round}: device, MiB"),
                (stats.in_use_bytes + stats.cached_bytes) as f64 / MIB,
            ));
        }
    }
    figures.push((
        "allocations that reached the driver".into(),
        device.memory_stats().driver_allocations as f64,
    ));
    bench.figures("Allocate, launch and drop", &figures);
    Ok(())
}
