//! Connects the profiler to the CUDA driver: through CUPTI where that works, and otherwise by events.

mod calls;
mod events;

use std::ptr;
use std::sync::OnceLock;

use kiln_record::{Message, recording};
use kiln_sys::cuda::CUresult;
use kiln_sys::{cuda, cupti};

use super::{discover, emulator};
use crate::backend::profile::or_null;

/// The one driver that is profiled: the emulator, if the program asked for it before the first
/// recording.
static DRIVER: OnceLock<&'static cuda::Api> = OnceLock::new();

fn started_driver() -> Option<&'static cuda::Api> {
    let api = (DRIVER.get().copied().or_else(emulator::in_use)).or_else(|| cuda::api().ok())?;
    // SAFETY: starting the driver again does nothing.
    (unsafe { api.cuInit(0) } == Ok(CUresult::CUDA_SUCCESS)).then(|| *DRIVER.get_or_init(|| api))
}

/// Adds CUDA to the open recording. Returns whether events do the timing.
pub fn attach(use_events: bool) -> bool {
    let Some(driver) = started_driver() else {
        return false;
    };
    let reason = if discover::is_emulator(driver) {
        "it runs on the emulator, whose times are the CPU's and say nothing of a GPU's".to_owned()
    } else if use_events {
        "that was asked for".to_owned()
    } else if std::env::var_os("CUDA_INJECTION64_PATH").is_some() {
        "another profiler is attached to this process".to_owned()
    } else {
        match with_cupti(driver) {
            Ok(()) => return false,
            Err(reason) => reason,
        }
    };
    recording::emit(Message::Note(format!(
        "CUDA work is timed by events, which add about 4 µs to each time and see a graph only as \
         a whole, because {reason}"
    )));
    events::attach(driver);
    true
}

/// A CUPTI that is newer than the driver may refuse it, so every copy gets its turn.
fn with_cupti(driver: &cuda::Api) -> Result<(), String> {
    let attach = |api: &cupti::Api| {
        // SAFETY: the addresses are those of the named functions, in libraries that stay loaded.
        unsafe {
            kiln_record::cupti::attach(&|name| or_null(api.address(name)), &|name| {
                or_null(driver.address(name))
            })
        }
        .map_err(|reason| format!("{} cannot be used: {reason}", api.path().display()))
    };
    let first = cupti::api().map_err(|error| error.to_string())?;
    attach(first).or_else(|reason| {
        let others = kiln_sys::toolkit::cupti_copies()
            .into_iter()
            .filter(|path| path != first.path());
        // SAFETY: the files were found under CUPTI's name.
        let mut others = others.flat_map(|path| unsafe { cupti::Api::open(path) });
        if others.any(|api| attach(&api).is_ok()) {
            Ok(())
        } else {
            Err(reason)
        }
    })
}

/// Waits for all work that may have been recorded.
pub fn synchronize() {
    in_each_open_context(|api| {
        // SAFETY: a context is current.
        let _ = unsafe { api.cuCtxSynchronize() };
    });
}

/// Resumes or pauses the tools that obey `cuProfilerStart`.
pub fn tell_tools(on: bool) {
    in_each_open_context(|api| {
        // SAFETY: a context is current.
        let _ = unsafe {
            if on {
                api.cuProfilerStart()
            } else {
                api.cuProfilerStop()
            }
        };
    });
}

fn in_each_open_context(action: impl Fn(&cuda::Api)) {
    let Some(api) = DRIVER.get().copied().or_else(|| cuda::api().ok()) else {
        return;
    };
    let succeeded = |status| status == Ok(CUresult::CUDA_SUCCESS);
    let mut count = 0;
    // SAFETY: the pointers outlive their calls. A context is retained while it is current, and the
    // thread gets back the one that it had.
    unsafe {
        let _ = api.cuDeviceGetCount(&mut count);
        for device in 0..count {
            let (mut active, mut context) = (0, ptr::null_mut());
            let _ = api.cuDevicePrimaryCtxGetState(device, &mut 0, &mut active);
            if active == 0 || !succeeded(api.cuDevicePrimaryCtxRetain(&mut context, device)) {
                continue;
            }
            if succeeded(api.cuCtxPushCurrent_v2(context)) {
                action(api);
                let _ = api.cuCtxPopCurrent_v2(&mut context);
            }
            let _ = api.cuDevicePrimaryCtxRelease_v2(device);
        }
    }
}
