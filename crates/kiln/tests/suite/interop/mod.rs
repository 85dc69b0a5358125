//! Contexts, streams and memory that are shared with other libraries.

#[cfg(feature = "cudarc")]
pub mod cudarc;
#[cfg(feature = "dlpack")]
pub mod dlpack;
mod foreign;
#[cfg(feature = "ndarray")]
pub mod ndarray;
#[cfg(feature = "tracing")]
pub mod tracing;

use std::ptr::null_mut;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use kiln::ErrorKind::{Argument, InvalidInput, Other, Unsupported, WrongDevice};
use kiln::interop::{RawMemory, RawStream};
use kiln::prelude::*;
use kiln::sys::opencl;
use kiln_testkit::Outcome;

use crate::support::{
    Gate, build_both, iota, is_stuck, mix, mixer, needs_notices, needs_threads, refused,
};

kiln_testkit::tests! {
    every_device:
        foreign_work_in_a_loan_is_ordered_like_a_launch,
        a_loan_returns_the_error_that_ended_it,
        a_graph_cannot_race_with_a_loan,
        kernels_run_in_a_foreign_context_on_its_stream_and_memory,
        adopted_memory_goes_back_only_after_the_work_on_it,
        adopting_kilns_own_context_gives_the_same_device,
        an_owners_panic_does_not_unwind_through_kiln,
        foreign_things_that_do_not_fit_are_refused,
        a_struct_must_have_the_kernels_size_and_alignment;
    cuda:
        memory_passes_both_ways_between_kiln_and_the_runtime_api,
        the_default_stream_is_this_devices_whatever_context_is_current,
        a_modules_variable_is_not_lent,
        a_misaligned_view_is_refused_for_a_vector_pointer;
    opencl:
        views_of_a_foreign_sub_buffer_reach_kernels,
        an_out_of_order_queue_is_refused,
}

/// An owner, and the way to see whether it was dropped.
pub struct Watch(mpsc::Receiver<()>);

impl Watch {
    pub fn new() -> (mpsc::Sender<()>, Self) {
        let (owner, watch) = mpsc::channel();
        (owner, Self(watch))
    }

    pub fn is_dropped_within(&self, milliseconds: u64) -> bool {
        let wait = Duration::from_millis(milliseconds);
        self.0.recv_timeout(wait) == Err(RecvTimeoutError::Disconnected)
    }
}

fn foreign_work_in_a_loan_is_ordered_like_a_launch(device: &Device) -> Outcome {
    needs_threads!(device);
    let [before, lent, after] = [(); 3].map(|()| device.stream().unwrap());
    let (mut x, mut y) = (before.zeros::<u32>(4)?, after.filled(6, 9u32)?);
    let gate = Gate::shut(&before)?;
    before.fill(&mut x, 5)?;
    lent.lend(|loan| {
        let (to, from) = (loan.write(y.view_mut(1..5)?)?, loan.read(&x)?);
        // SAFETY: both have 16 bytes.
        unsafe { foreign::copy(loan.stream(), to, from, 16) }
    })?;
    after.fill(&mut x, 7)?;
    assert!(is_stuck(&lent)? && is_stuck(&after)?);
    drop(gate);
    assert_eq!(after.download(&y)?, [9, 5, 5, 5, 5, 9]);
    Ok(())
}

fn a_loan_returns_the_error_that_ended_it(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let x = stream.zeros::<u32>(4)?;
    let own = stream.lend(|loan| Ok(loan.read(x.view(..9)?)?));
    refused(own, InvalidInput, &["0..9"]);
    let error = stream.lend(|_| Ok("x".parse::<u8>()?)).unwrap_err();
    let wrapped = error.get_ref().ok_or("nothing is wrapped")?;
    assert!(error.kind() == Other && wrapped.is::<std::num::ParseIntError>());
    let recorded = stream.record(|_| Err(kiln::Error::other("no input")));
    refused(recorded, Other, &["no input"]);
    Ok(())
}

fn a_graph_cannot_race_with_a_loan(device: &Device) -> Outcome {
    let (lent, other) = (device.stream()?, device.stream()?);
    let (mut x, mut y) = (lent.filled(4, 5u32)?, lent.zeros::<u32>(4)?);
    let mut graph = other.record(|rec| rec.copy(&mut y, &x))?;
    let mut replay = || other.replay(&mut graph);
    let lent_out = |replayed| refused(replayed, InvalidInput, &["lent"]);
    lent_out(lent.lend(|loan| Ok(loan.write(&mut x).and_then(|_| replay())?)));
    lent_out(lent.lend(|loan| Ok(loan.read(&y).and_then(|_| replay())?)));
    assert_eq!(lent.download(&y)?, [0; 4]);
    // Both only read `x`.
    lent.lend(|loan| Ok(loan.read(&x).and_then(|_| replay())?))?;
    assert_eq!(lent.download(&y)?, [5; 4]);
    Ok(())
}

fn a_modules_variable_is_not_lent(device: &Device) -> Outcome {
    let text = "__device__ unsigned count; KERNEL add() { count++; }";
    let count = build_both(device, text)?.variable::<u32>("count")?;
    let stream = device.stream()?;
    refused(
        stream.lend(|loan| Ok(loan.read(&count)?)),
        Unsupported,
        &["lend a copy"],
    );
    let empty = stream.zeros::<u32>(0)?;
    stream.lend(|loan| Ok(loan.read(&empty)?))?;
    Ok(())
}

fn kernels_run_in_a_foreign_context_on_its_stream_and_memory(device: &Device) -> Outcome {
    let context = foreign::Context::new(device)?;
    let (raw, queue, memory) = (context.raw(), context.stream(0)?, context.memory(512)?);
    let ((stream_owner, stream_watch), (owner, watch)) = (Watch::new(), Watch::new());
    // SAFETY: the context owns all three, and is dropped with the device.
    let (adopted, stream, mut y) = unsafe {
        let adopted = Device::adopt(raw, (context, owner))?;
        let stream = adopted.adopt_stream(queue, stream_owner)?;
        let y = stream.adopt_buffer::<u32>(memory, 128, ())?;
        (adopted, stream, y)
    };
    assert!(adopted != *device && adopted.raw() == raw && stream.raw() == queue);
    assert_eq!(adopted.info().id(), device.info().id());
    refused(device.stream()?.fill(&mut y, 0), WrongDevice, &[]);

    let own = adopted.stream()?;
    stream.fill(&mut y, 1)?;
    mix(&own, &mixer(&adopted)?, 2, &own.upload(&iota(128))?, &mut y)?;
    assert!(stream.download(&y)?.into_iter().eq(33..161));
    drop((stream, own, adopted));
    assert!(!watch.is_dropped_within(0) && !stream_watch.is_dropped_within(0));
    drop(y);
    assert!(stream_watch.is_dropped_within(20_000) && watch.is_dropped_within(20_000));
    Ok(())
}

fn adopted_memory_goes_back_only_after_the_work_on_it(device: &Device) -> Outcome {
    needs_notices!(device);
    let (origin, other) = (device.stream()?, device.stream()?);
    // A buffer of kiln's stands in for the other library's.
    let mut theirs = origin.zeros::<u32>(4)?;
    let raw = origin.lend(|loan| Ok(loan.write(&mut theirs)?))?;
    let (owner, watch) = Watch::new();
    // SAFETY: `theirs` outlives the work, and is not used until `ours` is dropped.
    let mut ours = unsafe { origin.adopt_buffer::<u32>(raw, 4, owner)? };
    let gate = Gate::shut(&other)?;
    other.fill(&mut ours, 3)?;
    drop(ours);
    assert!(is_stuck(&origin)? && !watch.is_dropped_within(0));
    drop(gate);
    assert!(watch.is_dropped_within(20_000));
    assert_eq!(origin.download(&theirs)?, [3; 4]);
    Ok(())
}

fn adopting_kilns_own_context_gives_the_same_device(device: &Device) -> Outcome {
    let stream = device.stream()?;
    // SAFETY: the device and the stream outlive their twins.
    let (same, twin) = unsafe {
        (
            Device::adopt(device.raw(), ())?,
            device.adopt_stream(stream.raw(), ())?,
        )
    };
    assert_eq!(same, *device);
    assert_eq!(stream.download(&twin.filled(2, 8u8)?)?, [8; 2]);
    drop(twin);
    assert_eq!(stream.download(&stream.filled(2, 9u8)?)?, [9; 2]);
    Ok(())
}

fn an_owners_panic_does_not_unwind_through_kiln(device: &Device) -> Outcome {
    struct Panics(#[expect(dead_code, reason = "held for its drop")] mpsc::Sender<()>);
    impl Drop for Panics {
        fn drop(&mut self) {
            panic!("this panic is part of the test");
        }
    }
    // Owners are dropped in order, so none may still wait for an earlier test's work.
    device.synchronize()?;
    let (stream, (owner, watch)) = (device.stream()?, Watch::new());
    // SAFETY: the stream outlives its twin's owner.
    drop(unsafe { device.adopt_stream(stream.raw(), Panics(owner))? });
    stream.synchronize()?;
    assert!(watch.is_dropped_within(20_000));
    Ok(())
}

fn foreign_things_that_do_not_fit_are_refused(device: &Device) -> Outcome {
    let (context, stream) = (foreign::Context::new(device)?, device.stream()?);
    let (queue, memory) = (context.stream(0)?, context.memory(4 << 20)?);
    let (shifted, other_backend) = match memory {
        RawMemory::OpenCl(memory, _) => (RawMemory::OpenCl(memory, 2), RawMemory::Cuda(256)),
        _ => (
            RawMemory::Cuda(memory.cuda()? + 2),
            RawMemory::OpenCl(null_mut(), 0),
        ),
    };
    // SAFETY: the handles are valid, or are refused before they are used.
    unsafe {
        refused(device.adopt_stream(queue, ()), WrongDevice, &["context"]);
        let adopt = |stream: &Stream, raw, len| stream.adopt_buffer::<u32>(raw, len, ());
        refused(adopt(&stream, other_backend, 1), WrongDevice, &["needed"]);
        match device.backend() {
            Backend::Cuda => refused(
                adopt(&stream, RawMemory::Cuda(256), 1),
                InvalidInput,
                &["no CUDA allocation"],
            ),
            _ => refused(adopt(&stream, memory, 1), WrongDevice, &["context"]),
        }
        let inside = Device::adopt(context.raw(), context)?.stream()?;
        let too_long = adopt(&inside, memory, (1 << 20) + 1);
        refused(too_long, InvalidInput, &["4194308", "4194304"]);
        refused(adopt(&inside, shifted, 1), InvalidInput, &["multiple of 4"]);
        assert!(adopt(&inside, memory, 0)?.is_empty());
    }
    Ok(())
}

fn a_struct_must_have_the_kernels_size_and_alignment(device: &Device) -> Outcome {
    #[repr(C)]
    #[derive(Clone, Copy, Pod, Zeroable)]
    struct Loose([f32; 4], [u32; 4]);
    #[repr(C, align(16))]
    #[derive(Clone, Copy, Pod, Zeroable)]
    struct Aligned(Loose);

    let text = "typedef struct { float4 v; unsigned n; } P;
        KERNEL take(char c, P p, GLOBAL float* y) { y[0] = c + p.v.w + p.n; }";
    let (take, stream) = (build_both(device, text)?.kernel("take")?, device.stream()?);
    let (loose, mut y) = (Loose([0., 0., 0., 0.5], [20; 4]), stream.zeros::<f32>(1)?);
    // SAFETY: the kernel writes one element.
    unsafe {
        let dims = Dims::global(1);
        let launched = stream.launch(&take, dims, (1i8, loose, &mut y));
        refused(launched, Argument, &["aligned to 16", "to 4", "align(16)"]);
        let launched = stream.launch(&take, dims, (1i8, [Aligned(loose); 2], &mut y));
        refused(launched, Argument, &["64 bytes", "32 bytes"]);
        stream.launch(&take, dims, (1i8, Aligned(loose), &mut y))?;
    }
    assert_eq!(stream.download(&y)?, [21.5]);
    Ok(())
}

fn memory_passes_both_ways_between_kiln_and_the_runtime_api(device: &Device) -> Outcome {
    use kiln::sys::cudart::{self, cudaMemcpyKind as Way};
    let Ok(runtime) = cudart::api() else {
        return kiln_testkit::skip("cudart", "it was not found");
    };
    let (stream, values) = (device.stream()?, iota(64));
    let (mut theirs, mut back, mut y) = (null_mut(), vec![0u32; 64], stream.filled(64, 1u32)?);
    // SAFETY: all ends have 256 bytes, and the host's outlive the wait below.
    unsafe {
        stream.lend(|loan| {
            let (from, up) = (values.as_ptr().cast(), Way::cudaMemcpyHostToDevice);
            foreign::ok(runtime.cudaMalloc(&mut theirs, 256)?)?;
            foreign::ok(runtime.cudaMemcpyAsync(theirs, from, 256, up, loan.stream().cuda()?)?)
        })?;
        let x = stream.adopt_buffer::<u32>(RawMemory::Cuda(theirs as u64), 64, ())?;
        mix(&device.stream()?, &mixer(device)?, 0, &x, &mut y)?;
        stream.lend(|loan| {
            let (to, from) = (back.as_mut_ptr().cast(), loan.read(&y)?.cuda()? as *const _);
            let (down, raw) = (Way::cudaMemcpyDeviceToHost, loan.stream().cuda()?);
            foreign::ok(runtime.cudaMemcpyAsync(to, from, 256, down, raw)?)?;
            foreign::ok(runtime.cudaStreamSynchronize(raw)?)
        })?;
        drop(x);
        assert_eq!(runtime.cudaFree(theirs)?, Default::default());
    }
    assert!(back.into_iter().eq(31..95));
    Ok(())
}

fn the_default_stream_is_this_devices_whatever_context_is_current(device: &Device) -> Outcome {
    // SAFETY: the default streams always exist.
    let [default, per_thread] = [0, 2].map(|handle| unsafe {
        device.adopt_stream(
            RawStream::Cuda(std::ptr::without_provenance_mut(handle)),
            (),
        )
    });
    refused(per_thread, Unsupported, &["per-thread"]);
    let (default, mut x) = (default?, device.stream()?.zeros::<u32>(4)?);
    default.fill(&mut x, 1)?;
    default.synchronize()?;
    let gate = Gate::shut(&default)?;
    let other = foreign::Context::new(device)?;
    default.fill(&mut x, 2)?;
    let (reader, mut current, mut seen) = (device.stream()?, null_mut(), 0u32);
    // SAFETY: the copy reads one element of `x`, whose last write is held, and is awaited.
    unsafe {
        let (api, raw) = (crate::support::cuda_api()?, reader.raw().cuda()?);
        foreign::ok(api.cuCtxGetCurrent(&mut current)?).map_err(kiln::Error::other)?;
        let (to, from) = ((&raw mut seen).cast(), x.view(..)?.address()?);
        reader.lend(|_| foreign::ok(api.cuMemcpyDtoHAsync_v2(to, from, 4, raw)?))?;
        reader.synchronize()?;
    }
    assert!(current == other.raw().cuda()?);
    assert_eq!(seen, 1, "the fill went to the other context's stream");
    drop(gate);
    assert_eq!(default.download(&x)?, [2; 4]);
    Ok(())
}

fn a_misaligned_view_is_refused_for_a_vector_pointer(device: &Device) -> Outcome {
    let text = "KERNEL set(float4* y) { y[0] = make_float4(1, 2, 3, 4); }";
    let (set, stream) = (build_both(device, text)?.kernel("set")?, device.stream()?);
    let mut y = stream.zeros::<f32>(8)?;
    // SAFETY: the kernel writes four elements.
    unsafe {
        let launched = stream.launch(&set, Dims::global(1), (y.view_mut(2..)?,));
        refused(launched, Argument, &["multiple of 16"]);
        stream.launch(&set, Dims::global(1), (y.view_mut(4..)?,))?;
    }
    assert_eq!(stream.download(y.view(3..)?)?, [0., 1., 2., 3., 4.]);
    Ok(())
}

fn views_of_a_foreign_sub_buffer_reach_kernels(device: &Device) -> Outcome {
    let (stream, api) = (device.stream()?, opencl::api()?);
    let part = (device.info().alignment / 4).max(64);
    let mut root = stream.zeros::<u32>(3 * part)?;
    let (parent, _) = stream.lend(|loan| Ok(loan.write(&mut root)?.opencl()?))?;
    let (origin, size, mut status) = (4 * part, 8 * part, 0);
    let region = opencl::cl_buffer_region { origin, size };
    // SAFETY: the region is inside the buffer, and kiln retains what it needs.
    let mut y = unsafe {
        let (kind, region) = (opencl::CL_BUFFER_CREATE_TYPE_REGION, &raw const region);
        let sub = api.clCreateSubBuffer(parent, 0, kind, region.cast(), &mut status)?;
        let y = stream.adopt_buffer::<u32>(RawMemory::OpenCl(sub, 0), 2 * part, ())?;
        assert_eq!((status, api.clReleaseMemObject(sub)?), (0, 0));
        y
    };
    let (mixer, ones) = (mixer(device)?, stream.filled(2 * part, 1u32)?);
    mix(&stream, &mixer, 0, &ones, &mut y)?;
    mix(&stream, &mixer, 0, ones.view(..part)?, y.view_mut(part..)?)?;
    drop(y);
    assert_eq!(
        stream.download(&root)?,
        [0, 1, 32].map(|x| vec![x; part]).concat()
    );
    Ok(())
}

fn an_out_of_order_queue_is_refused(device: &Device) -> Outcome {
    let context = foreign::Context::new(device)?;
    let Ok(queue) = context.stream(opencl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) else {
        return kiln_testkit::skip("out-of-order", "the driver makes no such queues");
    };
    // SAFETY: both are valid.
    let adopted = unsafe { Device::adopt(context.raw(), context)?.adopt_stream(queue, ()) };
    refused(adopted, Unsupported, &["in-order"]);
    Ok(())
}
