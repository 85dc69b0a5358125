//! What a kernel's fault does to its device.

use std::ffi::c_void;
use std::mem::transmute;
use std::ptr::NonNull;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use kiln::prelude::*;
use kiln::{DeviceKind, ErrorKind};
use kiln_testkit::{Outcome, isolated};

use crate::support::{build_both, mix, mixer};

kiln_testkit::tests! {
    every_device: after_a_fault_every_call_gives_the_first_cause_and_drops_are_quiet;
    cuda:
        a_fault_that_another_library_sees_first_is_fatal,
        another_context_stays_current,
}

/// On a CPU a bad access ends the process. So there no kernel runs, and once one was launched,
/// `clFinish` fails as it does on NVIDIA's driver after a bad access.
fn simulate_faults() -> Outcome {
    type P = *mut c_void;
    static LAUNCHED: AtomicBool = AtomicBool::new(false);
    static FINISH: OnceLock<unsafe extern "system" fn(P) -> i32> = OnceLock::new();
    extern "system" fn launch(_: P, _: P, _: u32, _: P, _: P, _: P, _: u32, _: P, _: P) -> i32 {
        LAUNCHED.store(true, Ordering::SeqCst);
        0
    }
    unsafe extern "system" fn finish(queue: P) -> i32 {
        // SAFETY: this is the driver's function, given its caller's queue.
        let status = unsafe { FINISH.wait()(queue) };
        if LAUNCHED.load(Ordering::SeqCst) {
            -9999
        } else {
            status
        }
    }
    let api = kiln::sys::opencl::api()?;
    let replace = |name, replacement: P| {
        // SAFETY: each replacement is static, and has the signature of the function that it replaces.
        unsafe { api.intercept(name, NonNull::new(replacement)?) }
    };
    replace("clEnqueueNDRangeKernel", launch as P).ok_or("no launch function")?;
    let original = replace("clFinish", finish as P).ok_or("no clFinish")?;
    // SAFETY: it is the address of `clFinish`.
    let original =
        unsafe { transmute::<NonNull<c_void>, unsafe extern "system" fn(P) -> i32>(original) };
    FINISH.get_or_init(|| original);
    Ok(())
}

fn after_a_fault_every_call_gives_the_first_cause_and_drops_are_quiet(device: &Device) -> Outcome {
    isolated(|| {
        if device.info().kind != DeviceKind::Gpu && device.backend() == Backend::OpenCl {
            simulate_faults()?;
        }
        let text = "KERNEL stray(GLOBAL int* x) { x[1UL << 42] = 1; }";
        let (stream, other) = (device.stream()?, device.stream()?);
        let (stray, mut x) = (
            build_both(device, text)?.kernel("stray")?,
            stream.zeros::<i32>(1)?,
        );
        let (pinned, _image, cached) = (
            device.pinned(1)?,
            stream.image::<u8>(1)?,
            stream.zeros::<i32>(1)?,
        );
        let mut graph = stream.record(|rec| rec.fill(&mut x, 0))?;
        drop(cached);

        // SAFETY: it is not; the device's own protection catches it, which is what is tested.
        unsafe { stream.launch(&stray, Dims::global(1), (&mut x,))? };
        // A future must end too. The fault may already show when the copy is enqueued.
        let awaited = stream
            .read_async(&x, pinned)
            .map_err(kiln::Error::from)
            .and_then(pollster::block_on);
        let first = awaited.and_then(|_| stream.synchronize()).unwrap_err();
        assert!(
            first.is_fatal() && first.kind() == ErrorKind::Fault,
            "{first}"
        );
        assert!(first.call().is_some() && first.code().is_some());

        let later = [
            stream.synchronize(),
            other.download(&x).map(drop),
            stream.zeros::<i32>(1).map(drop),
            stream.replay(&mut graph),
            other.event().map(drop),
            device.stream().map(drop),
            device.pinned::<u8>(1).map(drop),
            device.trim(),
            build_both(device, text).map(drop),
            // SAFETY: it is refused.
            unsafe { stream.launch(&stray, Dims::global(1), (&mut x,)) },
        ];
        for result in later {
            assert_eq!(result.unwrap_err().to_string(), first.to_string());
        }
        Ok(())
    })
}

fn a_fault_that_another_library_sees_first_is_fatal(device: &Device) -> Outcome {
    isolated(|| {
        let stream = device.stream()?;
        let stray =
            build_both(device, "KERNEL stray(int* x) { x[1UL << 42] = 1; }")?.kernel("stray")?;
        // SAFETY: it is not; the device's own protection catches it, which is what is tested.
        unsafe { stream.launch(&stray, Dims::global(1), (&mut stream.zeros::<i32>(1)?,))? };
        let lent = stream.lend(|loan| {
            // SAFETY: the stream is alive.
            let status =
                unsafe { crate::support::cuda_api()?.cuStreamSynchronize(loan.stream().cuda()?)? };
            Err::<(), _>(format!("{status:?}").into())
        });
        assert!(lent.unwrap_err().is_fatal());
        Ok(())
    })
}

/// Libraries such as PyTorch take the current context to be their device.
fn another_context_stays_current(device: &Device) -> Outcome {
    isolated(|| {
        let (api, mut theirs, mut current) = (crate::support::cuda_api()?, null_mut(), null_mut());
        // SAFETY: the calls take only places for their results, and a device of the driver's.
        let mut is_theirs = unsafe {
            api.cuCtxCreate_v2(&mut theirs, 0, device.info().index as i32)?;
            || api.cuCtxGetCurrent(&mut current).is_ok() && current == theirs && !current.is_null()
        };
        let (stream, mixer) = (device.stream()?, mixer(device)?);
        let (x, mut y) = (stream.upload(&[1u32; 64])?, stream.zeros(64)?);
        mix(&stream, &mixer, 1, &x, &mut y)?;
        stream.replay(&mut stream.record(|rec| mix(rec, &mixer, 1, &x, &mut y))?)?;
        assert!(!stream.lend(|_| Ok(is_theirs()))?);
        assert_eq!(stream.download(&y)?, [64; 64]);
        drop((x, y, mixer, stream));
        assert!(is_theirs());
        Ok(())
    })
}
