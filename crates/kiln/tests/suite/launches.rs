//! Checked launches.

use bytemuck::{Pod, Zeroable};
use kiln::ErrorKind::{Argument, Geometry, NotFound, Unsupported, WrongDevice};
use kiln::launch::{Args, RawPointer};
use kiln::prelude::*;
use kiln::signature::{Scalar, Type};
use kiln::{Null, cudaFuncCache};
use kiln_testkit::{Outcome, skip};

use crate::support::{another, build_both, build_either, iota, mix, mixer, refused};

kiln_testkit::tests! {
    every_device:
        saxpy_runs_and_replays,
        saxpy_refuses_wrong_arguments_and_launches_nothing,
        saxpy_with_no_elements_does_nothing,
        shared_memory_needs_a_promise_for_a_mutable_pointer,
        a_list_built_at_run_time_is_checked_like_a_tuple,
        typedefs_and_structs_are_checked_by_their_true_types,
        every_scalar_and_vectors_arrive_unchanged,
        a_view_is_a_pointer_into_its_buffer,
        geometry_errors_give_the_limit,
        every_thread_runs_once_in_each_kind_of_geometry,
        local_memory_is_sized_at_the_launch_up_to_the_devices_limit,
        a_kernel_or_buffer_of_another_device_is_refused,
        every_cache_preference_is_taken,
        a_kernel_outlives_its_module_and_a_module_its_launches;
    cuda:
        a_raw_pointer_reaches_the_kernel,
        work_is_right_whatever_context_another_library_left_current,
        the_chosen_block_has_full_occupancy;
    opencl:
        a_required_block_is_used_and_enforced,
        vectors_of_three_take_four_lanes,
        cuda_only_launches_are_unsupported,
}

const SAXPY_CU: &str = include_str!("../../../../cases/saxpy.cu");
const SAXPY_CL: &str = include_str!("../../../../cases/saxpy.cl");

fn saxpy_module(device: &Device) -> kiln::Result<Module> {
    let source = Source::cuda("saxpy.cu", SAXPY_CU).or(Source::opencl("saxpy.cl", SAXPY_CL));
    device.build(&source, &BuildOptions::new())
}

/// Every launch in this file stays in bounds if kiln's checks let it through.
fn launch(queue: &impl Enqueue, kernel: &Kernel, dims: Dims, args: impl Args) -> kiln::Result<()> {
    // SAFETY: each test gives its kernel buffers that cover its threads.
    unsafe { queue.launch(kernel, dims, args) }
}

fn saxpy_runs_and_replays(device: &Device) -> Outcome {
    let (stream, saxpy, n) = (
        device.stream()?,
        saxpy_module(device)?.kernel("saxpy")?,
        1000,
    );
    let (x, mut y) = (stream.upload(&vec![1.0f32; n])?, stream.zeros::<f32>(n)?);
    launch(
        &stream,
        &saxpy,
        Dims::covering(n),
        (2.0f32, &x, &mut y, n as i32),
    )?;
    let args = (3.0f32, &x, &mut y, n as i32);
    let mut graph = stream.record(|rec| launch(rec, &saxpy, Dims::covering(n), args))?;
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&y)?, vec![5.0; n]);
    assert_eq!(
        graph.instantiations(),
        usize::from(device.backend() == Backend::Cuda)
    );
    Ok(())
}

fn saxpy_refuses_wrong_arguments_and_launches_nothing(device: &Device) -> Outcome {
    let (stream, module, dims) = (device.stream()?, saxpy_module(device)?, Dims::covering(4));
    let saxpy = module.kernel("saxpy")?;
    let (x, mut y) = (stream.filled(4, 1f32)?, stream.zeros::<f32>(4)?);
    let integers = stream.filled(4, 1i32)?.with_label("counts");
    macro_rules! refuses {
        ($args:expr, $($word:expr),+) => {
            refused(launch(&stream, &saxpy, dims, $args), Argument, &[$($word),+])
        };
    }
    refuses!(
        (2.0f64, &x, &mut y, 4),
        "argument 0 of `saxpy` is `float a`, but an f64 was given"
    );
    refuses!((2i32, &x, &mut y, 4), "`float a`", "an i32");
    refuses!(
        (2f32, &integers, &mut y, 4),
        "argument 1",
        "float* x`",
        "`counts` of i32"
    );
    refuses!((4, &x, &mut y, 2f32), "`float a`", "an i32");
    refuses!((2f32, &x, &mut y), "takes 4 arguments", "3 were given");
    refuses!(
        (2f32, &x, &mut y, 4, 4),
        "takes 4 arguments",
        "5 were given"
    );
    refuses!((2f32, &x, &mut y, 4u32), "`int n`", "a u32", "pass i32");
    refuses!((2f32, &x, &mut y, 4usize), "`int n`", "a u64");
    refuses!(
        (2f32, 0u64, &mut y, 4),
        "argument 1",
        "a u64",
        "a buffer of f32"
    );
    refuses!((&x, &x, &mut y, 4), "`float a`", "a buffer of f32");
    refuses!((Null, &x, &mut y, 4), "`float a`", "`Null`");
    refuses!((2f32, &x, &y, 4), "argument 2", "`&mut`", "read_only");
    refuses!((2f32, &x, same_as(1), 4), "argument 2", "`&mut`");
    refuses!((2f32, same_as(9), &mut y, 4), "argument 9 is not a buffer");
    refused(module.kernel("saxpi"), NotFound, &["did you mean `saxpy`"]);
    assert_eq!(stream.download(&y)?, [0.0; 4]);
    Ok(())
}

fn saxpy_with_no_elements_does_nothing(device: &Device) -> Outcome {
    let (stream, saxpy) = (device.stream()?, saxpy_module(device)?.kernel("saxpy")?);
    let (x, mut y) = (stream.zeros::<f32>(0)?, stream.zeros::<f32>(0)?);
    for dims in [
        Dims::covering(0),
        Dims::global([8, 0]),
        Dims::grid(0).block(64),
        Dims::covering(1),
    ] {
        launch(&stream, &saxpy, dims, (2f32, &x, &mut y, 0))?;
        stream
            .replay(&mut stream.record(|rec| launch(rec, &saxpy, dims, (2f32, &x, &mut y, 0)))?)?;
    }
    refused(
        launch(&stream, &saxpy, Dims::covering(0), (2.0, &x, &mut y, 0)),
        Argument,
        &["f64"],
    );
    Ok(stream.synchronize()?)
}

fn shared_memory_needs_a_promise_for_a_mutable_pointer(device: &Device) -> Outcome {
    let text = "KERNEL twice(GLOBAL int* from, GLOBAL int* extra, GLOBAL int* to) {
        to[INDEX] = 2 * from[INDEX] + (extra ? *extra : 0);
    }";
    let (stream, twice) = (device.stream()?, build_both(device, text)?.kernel("twice")?);
    let (x, mut y) = (stream.upload(&[1, 2])?, stream.zeros::<i32>(2)?);
    launch(
        &stream,
        &twice,
        Dims::global(2),
        (read_only(&x), Null, &mut y),
    )?;
    launch(
        &stream,
        &twice,
        Dims::global(2),
        (same_as(2), read_only(&x), &mut y),
    )?;
    assert_eq!(stream.download(&y)?, [5, 9]);
    Ok(())
}

fn a_list_built_at_run_time_is_checked_like_a_tuple(device: &Device) -> Outcome {
    let (stream, saxpy) = (device.stream()?, saxpy_module(device)?.kernel("saxpy")?);
    let x = stream.upload::<u8>(bytemuck::cast_slice(&[1f32, 2.0]))?;
    let mut y = stream.zeros::<f32>(2)?;
    let float = Type::Scalar(Scalar::F32);

    let mut short = ArgList::new();
    short
        .push_bytes(float, &[0; 2])
        .push_as(float, &x)
        .push(&mut y)
        .push(2);
    refused(
        launch(&stream, &saxpy, Dims::covering(2), short),
        Argument,
        &["argument 0"],
    );
    let mut bytes = ArgList::new();
    bytes.push(3f32).push(&x).push(&mut y).push(2);
    refused(
        launch(&stream, &saxpy, Dims::covering(2), bytes),
        Argument,
        &["a buffer of u8"],
    );

    let mut args = ArgList::new();
    args.push_bytes(float, &3f32.to_ne_bytes())
        .push_as(float, &x)
        .push(&mut y)
        .push(2);
    launch(&stream, &saxpy, Dims::covering(2), &args)?;
    launch(&stream, &saxpy, Dims::covering(2), args)?;
    assert_eq!(stream.download(&y)?, [6.0, 12.0]);
    Ok(())
}

fn typedefs_and_structs_are_checked_by_their_true_types(device: &Device) -> Outcome {
    #[repr(C)]
    #[derive(Clone, Copy, Pod, Zeroable)]
    struct Params {
        gain: f32,
        offset: i32,
    }
    let cuda = "typedef float real;
        typedef struct { real gain; int offset; } Params;
        KERNEL apply(real bias, Params p, real* y) { y[INDEX] = bias + p.gain * p.offset; }";
    let apply = build_either(device, cuda, include_str!("../../../../cases/typedefs.cl"))?
        .kernel("apply")?;
    let (stream, dims) = (device.stream()?, Dims::global(2));
    let (params, mut y) = (
        Params {
            gain: 1.5,
            offset: 4,
        },
        stream.zeros::<f32>(2)?,
    );
    refused(
        launch(&stream, &apply, dims, (1f64, params, &mut y)),
        Argument,
        &["bias`", "f64", "f32"],
    );
    refused(
        launch(&stream, &apply, dims, (1f32, 1f32, &mut y)),
        Argument,
        &[" p`", "8 bytes"],
    );
    refused(
        launch(&stream, &apply, dims, (1f32, 1f64, &mut y)),
        Argument,
        &[" p`", "f64"],
    );
    refused(
        launch(&stream, &apply, dims, (1f32, [params; 2], &mut y)),
        Argument,
        &["16 bytes"],
    );
    let mut wide = stream.zeros::<f64>(2)?;
    refused(
        launch(&stream, &apply, dims, (1f32, params, &mut wide)),
        Argument,
        &["buffer of f64"],
    );
    launch(&stream, &apply, dims, (1f32, params, &mut y))?;
    assert_eq!(stream.download(&y)?, [7.0; 2]);
    Ok(())
}

fn every_scalar_and_vectors_arrive_unchanged(device: &Device) -> Outcome {
    let text = "typedef struct { int values[200]; } Table;
        KERNEL gather(char a, unsigned char b, short c, unsigned short d, int e, unsigned f, long g,
                      unsigned long h, float i, double j, float4 k, Table t, GLOBAL const int2* l,
                      GLOBAL double* out) {
            out[0] = a; out[1] = b; out[2] = c; out[3] = d; out[4] = e; out[5] = f; out[6] = g;
            out[7] = h; out[8] = i; out[9] = j; out[10] = k.w; out[11] = t.values[199]; out[12] = l[1].x;
        }";
    let (stream, gather) = (
        device.stream()?,
        build_both(device, text)?.kernel("gather")?,
    );
    let (pairs, mut out) = (stream.upload(&[0, 0, 13, 0])?, stream.zeros::<f64>(13)?);
    let (k, t) = (
        [0f32, 0.0, 0.0, 11.0],
        std::array::from_fn::<i32, 200, _>(|i| i as i32),
    );
    let args = (
        -1i8,
        255u8,
        -3i16,
        65535u16,
        -5,
        u32::MAX,
        -1i64 << 40,
        1u64 << 63,
        0.5f32,
        0.1,
        k,
        t,
        &pairs,
        &mut out,
    );
    launch(&stream, &gather, Dims::global(1), args)?;
    let (g, h) = (-(2f64.powi(40)), 2f64.powi(63));
    let expected = [
        -1.0,
        255.0,
        -3.0,
        65535.0,
        -5.0,
        4294967295.0,
        g,
        h,
        0.5,
        0.1,
        11.0,
        199.0,
        13.0,
    ];
    assert_eq!(stream.download(&out)?, expected);
    Ok(())
}

fn a_view_is_a_pointer_into_its_buffer(device: &Device) -> Outcome {
    let (stream, mixer) = (device.stream()?, mixer(device)?);
    let half = device.info().alignment / 4;
    let mut buffer = stream.upload(&iota(2 * half + 1))?;
    let (left, right) = buffer.view_mut(..2 * half)?.split_at_mut(half)?;
    mix(&stream, &mixer, 0, &left, right)?;
    let expected = |i: u32| {
        if (half..2 * half).contains(&(i as usize)) {
            32 * i - half as u32
        } else {
            i
        }
    };
    assert_eq!(
        stream.download(&buffer)?,
        iota(2 * half + 1)
            .into_iter()
            .map(expected)
            .collect::<Vec<_>>()
    );

    let mut to = stream.zeros::<u32>(1)?;
    let odd = mix(&stream, &mixer, 0, buffer.view(1..2)?, &mut to);
    match device.backend() {
        Backend::Cuda => assert_eq!(odd.and_then(|()| stream.download(&to))?, [1]),
        _ => refused(
            odd,
            Argument,
            &["byte 4", &format!("multiple of {}", 4 * half)],
        ),
    }
    Ok(())
}

fn geometry_errors_give_the_limit(device: &Device) -> Outcome {
    let (stream, saxpy) = (device.stream()?, saxpy_module(device)?.kernel("saxpy")?);
    let mut y = stream.zeros::<f32>(1)?;
    let mut refuses = |dims, words: &[&str]| {
        refused(
            launch(&stream, &saxpy, dims, (1f32, Null, &mut y, 0)),
            Geometry,
            words,
        );
    };
    let limit = format!("`saxpy` allows {}", saxpy.resources().max_block_threads);
    refuses(
        Dims::grid(1).block([128, 128]),
        &["128×128 is 16384 threads", &limit, &device.info().name],
    );
    refuses(Dims::grid(1).block([usize::MAX; 3]), &[&limit]);
    refuses(Dims::grid(1).block(0), &["0 threads"]);
    refuses(Dims::global(100).block(64), &["64 does not divide 100"]);
    refuses(
        Dims::grid([1, 1 << 33]).block(1),
        &["8589934592 blocks in y"],
    );
    refuses(Dims::covering(usize::MAX), &["blocks in x"]);
    if device.backend() == Backend::Cuda {
        refuses(Dims::grid(1).block([1, 1, 128]), &["1024×1024×64"]);
        refuses(
            Dims::grid(1).shared_bytes(usize::MAX),
            &[&device.info().max_shared_bytes.to_string()],
        );
    } else {
        refuses(Dims::grid(1).shared_bytes(16), &["`Local`"]);
    }
    Ok(())
}

fn every_thread_runs_once_in_each_kind_of_geometry(device: &Device) -> Outcome {
    let cuda = "KERNEL visit(int* counts, int w, int h, int d) {
        int x = INDEX, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z * blockDim.z + threadIdx.z;
        atomicAdd(counts + (x < w && y < h && z < d ? 1 + x + w * (y + h * z) : 0), 1);
    }";
    let opencl = "KERNEL visit(global int* counts, int w, int h, int d) {
        int x = INDEX, y = get_global_id(1), z = get_global_id(2);
        atomic_inc(counts + (x < w && y < h && z < d ? 1 + x + w * (y + h * z) : 0));
    }";
    let (stream, visit) = (
        device.stream()?,
        build_either(device, cuda, opencl)?.kernel("visit")?,
    );
    for (dims, [w, h, d], is_exact) in [
        (Dims::covering((37, 11)), [37, 11, 1], false),
        (Dims::global([6, 35, 3]), [6, 35, 3], true),
        (Dims::global(1009), [1009, 1, 1], true),
        (Dims::grid(3).block([4, 2]), [12, 2, 1], true),
    ] {
        let mut counts = stream.zeros::<i32>(1 + (w * h * d) as usize)?;
        launch(&stream, &visit, dims, (&mut counts, w, h, d))?;
        let counts = stream.download(&counts)?;
        assert!(counts[1..].iter().all(|&count| count == 1), "{dims:?}");
        assert_eq!(counts[0] == 0, is_exact, "{dims:?}");
    }
    Ok(())
}

fn local_memory_is_sized_at_the_launch_up_to_the_devices_limit(device: &Device) -> Outcome {
    let cuda = "KERNEL reverse(int* x, int last) {
        extern __shared__ int tile[];
        tile[last - threadIdx.x] = x[INDEX];
        __syncthreads();
        x[INDEX] = tile[last - (blockDim.x - 1 - threadIdx.x)];
    }";
    let opencl = "KERNEL reverse(global int* x, local int* tile, int last) {
        tile[last - get_local_id(0)] = x[INDEX];
        barrier(CLK_LOCAL_MEM_FENCE);
        x[INDEX] = tile[last - (get_local_size(0) - 1 - get_local_id(0))];
    }";
    let (stream, reverse) = (
        device.stream()?,
        build_either(device, cuda, opencl)?.kernel("reverse")?,
    );
    let (dims, most) = (Dims::global(4).block(4), device.info().max_shared_bytes);
    // On a GPU that has it, the larger size is past the 48 KiB that needs an opt-in.
    for len in [4, (most.min(200 << 10) - 1024) / 4] {
        let mut x = stream.upload(&[1, 2, 3, 4])?;
        launch(
            &stream,
            &reverse,
            dims,
            (&mut x, Local::<i32>::new(len), len as i32 - 1),
        )?;
        assert_eq!(stream.download(&x)?, [4, 3, 2, 1]);
    }
    let too_much = (
        &mut stream.zeros::<i32>(4)?,
        Local::<i32>::new(most / 4 + 1),
        3,
    );
    refused(
        launch(&stream, &reverse, dims, too_much),
        Geometry,
        &[&format!("has {most}")],
    );
    Ok(())
}

fn a_kernel_or_buffer_of_another_device_is_refused(device: &Device) -> Outcome {
    let Some(other) = another(device) else {
        return skip("two-devices", "there is only one");
    };
    let (stream, elsewhere, mixer) = (device.stream()?, other.stream()?, mixer(device)?);
    let (mut own, foreign) = (stream.zeros::<u32>(1)?, elsewhere.zeros::<u32>(1)?);
    refused(
        mix(&stream, &mixer, 0, &foreign, &mut own),
        WrongDevice,
        &["argument 1", &other.to_string()],
    );
    refused(
        mix(&elsewhere, &mixer, 0, &foreign, &mut own),
        WrongDevice,
        &["`mix_in` is built for"],
    );
    let mut graph = stream.record(|rec| rec.fill(&mut own, 1))?;
    refused(
        elsewhere.replay(&mut graph),
        WrongDevice,
        &["the graph is recorded for"],
    );
    assert_eq!(elsewhere.download(&foreign)?, [0]);
    Ok(())
}

fn every_cache_preference_is_taken(device: &Device) -> Outcome {
    use cudaFuncCache::*;
    let (stream, mixer) = (device.stream()?, mixer(device)?);
    let (x, mut y) = (stream.filled(1, 1u32)?, stream.zeros::<u32>(1)?);
    for preference in [
        cudaFuncCachePreferShared,
        cudaFuncCachePreferL1,
        cudaFuncCachePreferEqual,
        cudaFuncCachePreferNone,
    ] {
        mixer.set_cache_preference(preference)?;
        mix(&stream, &mixer, 0, &x, &mut y)?;
    }
    assert_eq!(stream.download(&y)?, [((31 + 1) * 31 + 1) * 31 + 1]);
    Ok(())
}

fn a_kernel_outlives_its_module_and_a_module_its_launches(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let mut y = stream.zeros::<u32>(64)?;
    mix(&stream, &mixer(device)?, 2, &stream.filled(64, 1)?, &mut y)?;
    drop(stream);
    assert_eq!(y.device().stream()?.download(&y)?, [3; 64]);
    Ok(())
}

fn a_raw_pointer_reaches_the_kernel(device: &Device) -> Outcome {
    let (stream, mixer) = (device.stream()?, mixer(device)?);
    let (x, mut y) = (stream.upload(&[5u32, 6])?, stream.zeros::<u32>(1)?);
    launch(
        &stream,
        &mixer,
        Dims::global(1),
        (0u32, RawPointer::new(x.view(1..)?.address()?), &mut y),
    )?;
    assert_eq!(stream.download(&y)?, [6]);
    Ok(())
}

fn the_chosen_block_has_full_occupancy(device: &Device) -> Outcome {
    let mixer = mixer(device)?;
    let best = mixer.resources().best_block_threads;
    assert_eq!(mixer.occupancy(best, 0)?, Some(1.0));
    assert!(
        mixer
            .occupancy(best, device.info().max_shared_bytes)?
            .is_some_and(|o| o > 0.0 && o < 0.5)
    );
    assert_eq!(mixer.occupancy(1 << 20, 0)?, Some(0.0));
    Ok(())
}

fn a_required_block_is_used_and_enforced(device: &Device) -> Outcome {
    let text = "__attribute__((reqd_work_group_size(4, 2, 1))) KERNEL sizes(global int* out) {
        if (INDEX + get_global_id(1) == 0) *out = 10 * get_local_size(0) + get_local_size(1);
    }";
    let (stream, sizes) = (device.stream()?, build_both(device, text)?.kernel("sizes")?);
    let mut out = stream.zeros::<i32>(1)?;
    launch(&stream, &sizes, Dims::grid(3), (&mut out,))?;
    assert_eq!(stream.download(&out)?, [42]);
    refused(
        launch(&stream, &sizes, Dims::grid(3).block(8), (&mut out,)),
        Geometry,
        &["4×2, not 8×1"],
    );
    Ok(())
}

fn vectors_of_three_take_four_lanes(device: &Device) -> Outcome {
    let text = "KERNEL shift(global float3* points, float3 by) { points[INDEX] += by; }";
    let (stream, shift) = (device.stream()?, build_both(device, text)?.kernel("shift")?);
    let (mut packed, mut padded) = (stream.zeros::<[f32; 3]>(4)?, stream.zeros::<[f32; 4]>(2)?);
    let (dims, by) = (Dims::global(2), [1f32, 2.0, 3.0, 0.0]);
    refused(
        launch(&stream, &shift, dims, (&mut packed, by)),
        Argument,
        &["[f32; 3]", "[f32; 4]"],
    );
    refused(
        launch(&stream, &shift, dims, (&mut padded, [1f32; 3])),
        Argument,
        &["pass [f32; 4]"],
    );
    launch(&stream, &shift, dims, (&mut padded, by))?;
    assert_eq!(stream.download(&padded)?[1][..3], by[..3]);
    Ok(())
}

fn cuda_only_launches_are_unsupported(device: &Device) -> Outcome {
    let (stream, mixer, dims) = (device.stream()?, mixer(device)?, Dims::global(1));
    let (x, mut y) = (stream.zeros::<u32>(4)?, stream.zeros::<u32>(4)?);
    for (dims, what) in [
        (dims.cooperative(), "cooperative"),
        (dims.cluster(1), "clusters"),
        (dims.dependent(), "dependent"),
    ] {
        refused(
            launch(&stream, &mixer, dims, (0u32, &x, &mut y)),
            Unsupported,
            &[what],
        );
    }
    refused(
        launch(&stream, &mixer, dims, (0u32, RawPointer::new(8), &mut y)),
        Argument,
        &["raw CUDA pointer"],
    );
    refused(
        kiln::launch::TensorLayout::new(&[4], &[4]).map(&x),
        Unsupported,
        &["tensor maps"],
    );
    refused(x.view(..)?.address(), Unsupported, &["no addresses"]);
    let mode = kiln::CUstreamCaptureMode_enum::CU_STREAM_CAPTURE_MODE_GLOBAL;
    // SAFETY: nothing is captured.
    refused(
        unsafe { stream.capture(mode, |_| Ok(())) },
        Unsupported,
        &["capture"],
    );
    Ok(())
}

fn work_is_right_whatever_context_another_library_left_current(device: &Device) -> Outcome {
    let (stream, mixer, api) = (
        device.stream()?,
        mixer(device)?,
        crate::support::cuda_api()?,
    );
    let (mut ordinal, mut foreign) = (0, std::ptr::null_mut());
    // SAFETY: each takes only plain values and a place for its result.
    unsafe {
        api.cuDeviceGet(&mut ordinal, device.info().index as i32)?;
        api.cuCtxCreate_v2(&mut foreign, 0, ordinal)?;
    }
    assert!(!foreign.is_null());
    for context in [std::ptr::null_mut(), foreign] {
        // SAFETY: the context is alive, or null.
        let switch = || unsafe { api.cuCtxSetCurrent(context) };
        let (mut x, mut y) = (stream.zeros::<u32>(1)?, stream.zeros::<u32>(1)?);
        let mut graph = stream.record(|rec| mix(rec, &mixer, 0, &x, &mut y))?;
        switch()?;
        stream.fill(&mut x, 1)?;
        switch()?;
        mix(&stream, &mixer, 0, &x, &mut y)?;
        switch()?;
        stream.replay(&mut graph)?;
        switch()?;
        stream.copy(&mut x, &y)?;
        switch()?;
        assert_eq!(stream.download(&x)?, [32]);
    }
    // SAFETY: nothing else has this context.
    unsafe { api.cuCtxDestroy_v2(foreign)? };
    Ok(())
}
