//! Native stream capture.

use std::error::Error;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use kiln::CUstreamCaptureMode_enum::{self as Mode, *};
use kiln::ErrorKind::{Capture as CaptureError, InvalidInput, Unsupported};
use kiln::graph::Capture;
use kiln::prelude::*;
use kiln::sys::cuda::{self, CUresult};
use kiln_testkit::{Outcome, skip};

use crate::support::{iota, mix, mixer, refused, under_sanitizer};

kiln_testkit::tests! {
    cuda:
        each_mode_forbids_what_it_documents,
        kilns_own_calls_break_no_capture,
        a_capture_ends_after_an_error_or_a_panic_with_the_first_cause,
        captured_allocations_replay_between_other_steps,
        one_function_lends_a_stream_and_a_recorder,
        recording_a_capture_again_instantiates_only_for_a_new_shape,
        a_cublas_product_replays_inside_a_recording;
    opencl: a_recorder_cannot_be_lent_without_capture,
}

type Foreign = Result<(), Box<dyn Error + Send + Sync>>;

const MODES: [Mode; 3] = [
    CU_STREAM_CAPTURE_MODE_GLOBAL,
    CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
    CU_STREAM_CAPTURE_MODE_RELAXED,
];

fn succeeded(status: CUresult) -> Foreign {
    if status == CUresult::CUDA_SUCCESS {
        Ok(())
    } else {
        Err(format!("{status:?}").into())
    }
}

fn set_to_seven(capture: &Capture, buffer: &mut Buffer<u32>) -> Foreign {
    let (len, address) = (buffer.len(), capture.write(buffer)?);
    // SAFETY: the graph keeps the buffer alive.
    succeeded(unsafe {
        crate::support::cuda_api()?.cuMemsetD32Async(address, 7, len, capture.raw_stream())?
    })
}

fn capture(
    stream: &Stream,
    mode: Mode,
    calls: impl FnOnce(&Capture) -> Foreign,
) -> kiln::Result<Graph> {
    // SAFETY: every test captures only work on the memory that the capture gave it.
    unsafe { stream.capture(mode, calls) }
}

/// A call that cannot be captured. It says whether the driver allowed it.
fn allocate_at_once(device: &Device) -> bool {
    // This makes the context current on a new thread.
    drop(device.stream());
    let (api, mut address) = (crate::support::cuda_api().unwrap(), 0);
    // SAFETY: the memory is freed if it was allocated.
    unsafe {
        api.cuMemAlloc_v2(&mut address, 4) == Ok(CUresult::CUDA_SUCCESS)
            && api.cuMemFree_v2(address) == Ok(CUresult::CUDA_SUCCESS)
    }
}

fn each_mode_forbids_what_it_documents(device: &Device) -> Outcome {
    let stream = device.stream()?;
    for (mode, allowed) in MODES
        .into_iter()
        .zip([[false, false], [false, true], [true, true]])
    {
        for (elsewhere, allowed) in [false, true].into_iter().zip(allowed) {
            let mut x = stream.zeros::<u32>(4)?;
            let graph = capture(&stream, mode, |capture| {
                set_to_seven(capture, &mut x)?;
                let got = match elsewhere {
                    true => std::thread::scope(|scope| {
                        scope.spawn(|| allocate_at_once(device)).join().unwrap()
                    }),
                    false => allocate_at_once(device),
                };
                assert_eq!(got, allowed, "{mode:?}, on another thread: {elsewhere}");
                Ok(())
            });
            match allowed {
                true => stream.replay(&mut graph?)?,
                false => refused(graph, CaptureError, &["mode forbids"]),
            }
            assert_eq!(stream.download(&x)?, [if allowed { 7 } else { 0 }; 4]);
        }
    }
    Ok(())
}

fn kilns_own_calls_break_no_capture(device: &Device) -> Outcome {
    if let Some(skipped) = under_sanitizer("invalidates this capture") {
        return skipped;
    }
    let busy = || -> kiln::Result<()> {
        let (stream, other, data) = (device.stream()?, device.stream()?, iota(3 << 20));
        let (x, mut y) = (stream.upload(&data)?, other.zeros(data.len())?);
        let (mixer, start) = (mixer(device)?, other.event()?);
        mix(&other, &mixer, 0, &x, &mut y)?;
        other.event()?.since(&start)?;
        stream.replay(&mut stream.record(|rec| rec.fill(y.view_mut(..1)?, 0))?)?;
        assert!(stream.download(&y)? == data);
        pollster::block_on(stream.read_async(x.view(..4)?, device.pinned(4)?)?)?;
        drop((x, y, mixer, stream.image::<f32>([4, 4])?));
        stream.synchronize()?;
        device.trim()
    };
    let stream = device.stream()?;
    let mut x = stream.zeros::<u32>(4)?;
    let mut graph = capture(&stream, CU_STREAM_CAPTURE_MODE_GLOBAL, |capture| {
        std::thread::scope(|scope| scope.spawn(busy).join().unwrap())?;
        busy()?;
        set_to_seven(capture, &mut x)
    })?;
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&x)?, [7; 4]);
    Ok(())
}

fn a_capture_ends_after_an_error_or_a_panic_with_the_first_cause(device: &Device) -> Outcome {
    let (stream, mode) = (device.stream()?, CU_STREAM_CAPTURE_MODE_GLOBAL);
    let mut x = stream.zeros::<u32>(4)?;
    let wait = |capture: &Capture| {
        // SAFETY: the stream is alive. Waiting for it is forbidden, which also fails the capture's end.
        succeeded(unsafe { crate::support::cuda_api()?.cuStreamSynchronize(capture.raw_stream())? })
    };
    refused(
        capture(&stream, mode, wait),
        CaptureError,
        &["CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"],
    );
    refused(
        capture(&stream, mode, |capture| {
            Ok(capture.read(x.view(..9)?).map(drop)?)
        }),
        InvalidInput,
        &["0..9"],
    );
    let panics = || {
        capture(&stream, mode, |capture| {
            set_to_seven(capture, &mut x).map(|()| std::panic::resume_unwind(Box::new(())))
        })
    };
    assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
    assert!(allocate_at_once(device), "a capture is still open");
    stream.replay(&mut capture(&stream, mode, |_| Ok(()))?)?;
    assert_eq!(stream.download(&x)?, [0; 4]);
    Ok(())
}

/// CUDA cannot nest a graph that allocates, so kiln runs such a recording step by step.
fn captured_allocations_replay_between_other_steps(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let [mut a, mut b, mut c] = [(); 3].map(|()| stream.zeros::<u32>(1).unwrap());
    let rec = stream.recorder();
    rec.fill(&mut a, 4)?;
    // SAFETY: the copies move one element, through memory that the captured work owns.
    unsafe {
        rec.capture(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, |capture| {
            let (api, raw, mut scratch) = (crate::support::cuda_api()?, capture.raw_stream(), 0);
            succeeded(api.cuMemAllocAsync(&mut scratch, 4, raw)?)?;
            succeeded(api.cuMemcpyDtoDAsync_v2(scratch, capture.read(&a)?, 4, raw)?)?;
            succeeded(api.cuMemcpyDtoDAsync_v2(capture.write(&mut b)?, scratch, 4, raw)?)?;
            succeeded(api.cuMemFreeAsync(scratch, raw)?)
        })?;
    }
    rec.copy(&mut c, &b)?;
    let mut graph = rec.finish()?;
    (0..2).try_for_each(|_| stream.replay(&mut graph))?;
    assert_eq!(stream.download(&c)?, [4]);
    assert!(
        graph
            .why_step_by_step()
            .is_some_and(|why| why.contains("workspace"))
    );
    Ok(())
}

/// Another library sets a temporary to `value`, in `parts` calls, and kiln copies that to `out`.
fn set_by_library(
    queue: &impl Enqueue,
    out: &mut Buffer<u32>,
    value: u32,
    parts: usize,
) -> kiln::Result<()> {
    let part = out.len() / parts;
    // SAFETY: the calls write all of the temporary, on the lent stream.
    unsafe {
        let mut temporary = queue.uninit::<u32>(out.len())?;
        queue.lend(|loan| {
            let (address, raw) = (loan.write(&mut temporary)?.cuda()?, loan.stream().cuda()?);
            (0..parts).try_for_each(|index| {
                succeeded(crate::support::cuda_api()?.cuMemsetD32Async(
                    address + (4 * part * index) as u64,
                    value,
                    part,
                    raw,
                )?)
            })
        })?;
        queue.copy(out, &temporary)
    }
}

fn one_function_lends_a_stream_and_a_recorder(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let mut out = stream.zeros::<u32>(8)?;
    let mut graph = stream.record(|rec| set_by_library(rec, &mut out, 2, 1))?;
    set_by_library(&stream, &mut out, 1, 1)?;
    assert_eq!(stream.download(&out)?, [1; 8]);
    stream.replay(&mut graph)?;
    assert_eq!(stream.download(&out)?, [2; 8]);
    assert_eq!(graph.why_step_by_step(), None);
    Ok(())
}

fn recording_a_capture_again_instantiates_only_for_a_new_shape(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let (mut out, mut graph) = (stream.zeros::<u32>(8)?, stream.record(|_| Ok(()))?);
    for (value, parts, builds) in [(1, 2, 1), (2, 2, 1), (3, 2, 1), (4, 4, 2), (5, 4, 2)] {
        stream.record_into(&mut graph, |rec| {
            set_by_library(rec, &mut out, value, parts)
        })?;
        stream.replay(&mut graph)?;
        assert_eq!(
            (stream.download(&out)?, graph.instantiations()),
            (vec![value; 8], builds)
        );
    }

    // The same two nodes, side by side and then in order. The driver must not take one for the other.
    let (side, fork) = (device.stream()?, crate::support::cuda_api()?);
    let mut both = stream.zeros::<u32>(2)?;
    for (is_forked, builds) in [(true, 3), (false, 4)] {
        // SAFETY: the work stays in the lent memory, and the other stream joins the capture and leaves it.
        stream.record_into(&mut graph, |rec| unsafe {
            rec.lend(|loan| {
                let (address, raw) = (loan.write(&mut both)?.cuda()?, loan.stream().cuda()?);
                let (second, mut event) =
                    (if is_forked { side.raw().cuda()? } else { raw }, null_mut());
                succeeded(fork.cuEventCreate(&mut event, 2)?)?;
                let follow = |later, earlier| {
                    succeeded(fork.cuEventRecord(event, earlier)?)?;
                    succeeded(fork.cuStreamWaitEvent(later, event, 0)?)
                };
                follow(second, raw)?;
                succeeded(fork.cuMemsetD32Async(address, 1, 1, raw)?)?;
                succeeded(fork.cuMemsetD32Async(address + 4, 2, 1, second)?)?;
                follow(raw, second)?;
                succeeded(fork.cuEventDestroy_v2(event)?)
            })
        })?;
        stream.replay(&mut graph)?;
        assert_eq!(
            (stream.download(&both)?, graph.instantiations()),
            (vec![1, 2], builds)
        );
    }
    Ok(())
}

fn a_recorder_cannot_be_lent_without_capture(device: &Device) -> Outcome {
    let stream = device.stream()?;
    // SAFETY: it is refused.
    refused(
        unsafe { stream.recorder().lend(|_| Ok(())) },
        Unsupported,
        &["capture"],
    );
    Ok(())
}

fn a_cublas_product_replays_inside_a_recording(device: &Device) -> Outcome {
    type Handle = *mut c_void;
    type Sgemm = unsafe extern "C" fn(
        Handle,
        i32,
        i32,
        i32,
        i32,
        i32,
        &f32,
        u64,
        i32,
        u64,
        i32,
        &f32,
        u64,
        i32,
    ) -> i32;
    const N: i32 = 64;
    let nvrtc = kiln::sys::nvrtc::api()?.path();
    let names = ["libcublas.so.13", "libcublas.so.12"];
    let mut places = names
        .iter()
        .flat_map(|name| [nvrtc.with_file_name(name), name.into()]);
    // SAFETY: cuBLAS is safe to load.
    let Some(cublas) = places.find_map(|path| unsafe { libloading::Library::new(&path) }.ok())
    else {
        return skip(
            "cublas",
            "it is neither beside NVRTC nor on the loader's path",
        );
    };
    let cublas = Box::leak(Box::new(cublas));

    let (stream, cells) = (device.stream()?, (N * N) as usize);
    let [mut a, mut b, mut product, mut out] =
        [(); 4].map(|()| stream.zeros::<f32>(cells).unwrap());
    let mut workspace = stream.zeros::<u8>(32 << 20)?;
    let rec = stream.recorder();
    rec.fill(&mut a, 2.0)?;
    // SAFETY: the signatures are cublas_api.h's, and the matrices are N×N.
    unsafe {
        let mut handle: Handle = null_mut();
        assert_eq!(
            cublas.get::<unsafe extern "C" fn(&mut Handle) -> i32>(b"cublasCreate_v2")?(
                &mut handle
            ),
            0
        );
        let set_stream = cublas
            .get::<unsafe extern "C" fn(Handle, cuda::CUstream) -> i32>(b"cublasSetStream_v2")?;
        let set_workspace = cublas
            .get::<unsafe extern "C" fn(Handle, u64, usize) -> i32>(b"cublasSetWorkspace_v2")?;
        let sgemm = cublas.get::<Sgemm>(b"cublasSgemm_v2")?;
        rec.capture(CU_STREAM_CAPTURE_MODE_RELAXED, |capture| {
            assert_eq!(set_stream(handle, capture.raw_stream()), 0);
            assert_eq!(
                set_workspace(handle, capture.write(&mut workspace)?, 32 << 20),
                0
            );
            let (a, b, c) = (
                capture.read(&a)?,
                capture.read(&b)?,
                capture.write(&mut product)?,
            );
            assert_eq!(
                sgemm(handle, 0, 0, N, N, N, &1.0, a, N, b, N, &0.0, c, N),
                0
            );
            Ok(())
        })?;
    }
    rec.copy(&mut out, &product)?;
    let mut graph = rec.finish()?;
    drop((a, product, workspace));
    for value in [3.0, 5.0] {
        stream.fill(&mut b, value)?;
        stream.replay(&mut graph)?;
        assert_eq!(stream.download(&out)?, vec![2.0 * value * N as f32; cells]);
    }
    assert_eq!(graph.instantiations(), 1);
    Ok(())
}
