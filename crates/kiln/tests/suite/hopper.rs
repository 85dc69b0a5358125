//! Cooperative, cluster and dependent launches, and tensor maps.

use kiln::ErrorKind::{Geometry, InvalidInput};
use kiln::launch::{Swizzle, TensorLayout};
use kiln::prelude::*;
use kiln_testkit::{Outcome, skip};

use crate::support::{build_both, iota, refused, under_sanitizer};

kiln_testkit::tests! {
    cuda:
        a_cooperative_grid_synchronises,
        a_cluster_reads_its_neighbours_shared_memory,
        a_dependent_launch_starts_before_the_one_ahead_has_ended,
        a_tensor_map_loads_a_tile,
}

macro_rules! needs_hopper {
    ($device:expr) => {
        if $device.info().compute_capability < Some((9, 0)) {
            return skip("hopper", "the GPU is older than compute capability 9.0");
        }
    };
}

/// Runs `work` on the stream, and then as a graph, and expects the same from both.
fn both_ways(stream: &Stream, kernel: &Kernel, dims: Dims, expected: &[u32]) -> Outcome {
    let (mut direct, mut replayed) = (
        stream.upload(&iota(expected.len()))?,
        stream.upload(&iota(expected.len()))?,
    );
    // SAFETY: both kernels touch one element for each block.
    unsafe {
        stream.launch(kernel, dims, (&mut direct,))?;
        stream.replay(&mut stream.record(|rec| rec.launch(kernel, dims, (&mut replayed,)))?)?;
    }
    assert_eq!(stream.download(&direct)?, expected);
    assert_eq!(stream.download(&replayed)?, expected);
    Ok(())
}

fn a_cooperative_grid_synchronises(device: &Device) -> Outcome {
    let text = "#include <cooperative_groups.h>
        KERNEL reverse(unsigned* x) {
            unsigned value = x[blockIdx.x];
            cooperative_groups::this_grid().sync();
            x[gridDim.x - 1 - blockIdx.x] = value;
        }";
    let (stream, reverse) = (
        device.stream()?,
        build_both(device, text)?.kernel("reverse")?,
    );
    let blocks = device.info().compute_units;
    let expected: Vec<_> = iota(blocks).into_iter().rev().collect();
    both_ways(
        &stream,
        &reverse,
        Dims::grid(blocks).block(1).cooperative(),
        &expected,
    )?;
    let too_many = Dims::grid(1 << 20).block(256).cooperative();
    // SAFETY: it is refused.
    let launched =
        unsafe { stream.launch(&reverse, too_many, (&mut stream.zeros::<u32>(1 << 20)?,)) };
    refused(
        launched,
        Geometry,
        &["1048576 blocks at once", "holds only"],
    );
    Ok(())
}

fn a_cluster_reads_its_neighbours_shared_memory(device: &Device) -> Outcome {
    needs_hopper!(device);
    let text = "#include <cooperative_groups.h>
        KERNEL rotate(unsigned* x) {
            __shared__ unsigned mine;
            auto cluster = cooperative_groups::this_cluster();
            mine = x[blockIdx.x];
            cluster.sync();
            x[blockIdx.x] = *cluster.map_shared_rank(&mine, (cluster.block_rank() + 1) % cluster.num_blocks());
            cluster.sync();
        }";
    let (stream, rotate) = (
        device.stream()?,
        build_both(device, text)?.kernel("rotate")?,
    );
    both_ways(
        &stream,
        &rotate,
        Dims::grid(8).block(1).cluster(4),
        &[1, 2, 3, 0, 5, 6, 7, 4],
    )?;
    let mut x = stream.zeros::<u32>(64)?;
    for (blocks, cluster, words) in [
        (6, 4, "4 does not divide a grid of 6"),
        (64, 32, "1 to 8 blocks"),
    ] {
        // SAFETY: it is refused.
        let launched = unsafe {
            stream.launch(
                &rotate,
                Dims::grid(blocks).block(1).cluster(cluster),
                (&mut x,),
            )
        };
        refused(launched, Geometry, &[words]);
    }
    Ok(())
}

fn a_dependent_launch_starts_before_the_one_ahead_has_ended(device: &Device) -> Outcome {
    needs_hopper!(device);
    let text = r#"
        __device__ unsigned long long now() {
            unsigned long long time;
            asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
            return time;
        }
        KERNEL first(unsigned long long* times) {
            cudaTriggerProgrammaticLaunchCompletion();
            for (auto start = now(); now() - start < 50000000;) {}
            times[0] = now();
        }
        KERNEL second(unsigned long long* times) {
            auto start = now();
            cudaGridDependencySynchronize();
            times[1] = start;
            times[2] = times[0];
        }"#;
    let (stream, module, dims) = (device.stream()?, build_both(device, text)?, Dims::global(1));
    let (first, second) = (module.kernel("first")?, module.kernel("second")?);
    let flag = stream.filled(1, 1u32)?;
    for (dims_of_second, is_recorded, overlaps) in [
        (dims, false, false),
        (dims.dependent(), true, false),
        (dims.dependent(), false, true),
    ] {
        let mut times = stream.zeros::<u64>(3)?;
        // SAFETY: both touch three elements, and the second waits before it does.
        unsafe {
            if is_recorded {
                // A callback in a body makes kiln launch the steps one by one.
                stream.replay(&mut stream.record(|rec| {
                    rec.when(&flag, |rec| rec.callback(|| {}))?;
                    rec.launch(&first, dims, (&mut times,))?;
                    rec.launch(&second, dims_of_second, (&mut times,))
                })?)?;
            } else {
                stream.launch(&first, dims, (&mut times,))?;
                stream.launch(&second, dims_of_second, (&mut times,))?;
            }
        }
        let [first_ended, second_began, seen] = stream.download(&times)?[..] else {
            unreachable!()
        };
        assert_eq!(seen, first_ended);
        if overlaps && let Some(skipped) = under_sanitizer("serialises kernels") {
            return skipped;
        }
        assert_eq!(second_began < first_ended, overlaps);
    }
    Ok(())
}

fn a_tensor_map_loads_a_tile(device: &Device) -> Outcome {
    needs_hopper!(device);
    let text = r#"
        struct alignas(64) Map { unsigned long long opaque[16]; };
        KERNEL tile(const __grid_constant__ Map map, int x, int y, unsigned* out) {
            __shared__ alignas(128) unsigned tile[32];
            __shared__ alignas(8) unsigned long long barrier;
            unsigned to = __cvta_generic_to_shared(tile), bar = __cvta_generic_to_shared(&barrier), done = 0;
            asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(bar) : "memory");
            asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
            asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 128;" :: "r"(bar) : "memory");
            asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                         " [%0], [%1, {%2, %3}], [%4];" :: "r"(to), "l"(&map), "r"(x), "r"(y), "r"(bar) : "memory");
            while (!done)
                asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                             : "=r"(done) : "r"(bar) : "memory");
            for (int i = 0; i < 32; i++) out[i] = tile[i];
        }"#;
    let (stream, tile) = (device.stream()?, build_both(device, text)?.kernel("tile")?);
    // The matrix is written on another stream, so the map must be tracked like a buffer.
    let matrix = device.stream()?.upload(&iota(64 * 16))?;
    let (layout, mut out) = (
        TensorLayout::new(&[64, 16], &[8, 4]),
        stream.zeros::<u32>(32)?,
    );
    // SAFETY: the kernel writes 32 elements, and the hardware keeps the tile in bounds.
    unsafe {
        stream.launch(
            &tile,
            Dims::global(1),
            (layout.map(&matrix)?, 16, 2, &mut out),
        )?
    };
    let expected: Vec<_> = (0..32).map(|i| 64 * (2 + i / 8) + 16 + i % 8).collect();
    assert_eq!(stream.download(&out)?, expected);

    let refuses = |layout: TensorLayout, words| refused(layout.map(&matrix), InvalidInput, words);
    refuses(
        TensorLayout::new(&[64, 17], &[8, 4]),
        &["1088 elements", "1024"],
    );
    refuses(
        TensorLayout::new(&[63, 16], &[8, 4]),
        &["a row of the tensor", "252"],
    );
    refuses(TensorLayout::new(&[64, 16], &[8]), &["same 1 to 5"]);
    refuses(
        TensorLayout::new(&[64, 16], &[16, 4]).swizzle(Swizzle::Bytes32),
        &["64 bytes", "32"],
    );
    layout
        .swizzle(Swizzle::Bytes32)
        .map_mut(&mut stream.zeros::<f32>(1024)?)?;
    Ok(())
}
