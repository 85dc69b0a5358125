//! Starts CUPTI when the CUDA driver starts.

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::transmute;
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use kiln_record::{Message, recording, wire};

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: i32) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

const RTLD_LAZY: i32 = 1;
const RTLD_NOLOAD: i32 = 4;
pub const DRIVER_API_DOMAIN: u32 = 1;
const CU_PROFILER_START: u32 = 308;
const CU_PROFILER_STOP: u32 = 309;

#[derive(Clone, Copy)]
pub struct Library(*mut c_void);

impl Library {
    /// `RTLD_DEFAULT`: the program and all that it has loaded globally.
    pub const EVERYTHING: Self = Self(ptr::null_mut());

    pub fn driver() -> Option<Self> {
        // SAFETY: this loads nothing.
        unsafe { Self::open(c"libcuda.so.1", RTLD_NOLOAD) }
    }

    /// # Safety
    ///
    /// The file's initialisers must be sound to run.
    unsafe fn open(path: &CStr, flags: i32) -> Option<Self> {
        // SAFETY: the caller vouches for the file.
        let handle = unsafe { dlopen(path.as_ptr(), RTLD_LAZY | flags) };
        (!handle.is_null()).then_some(Self(handle))
    }

    pub fn symbol(self, name: &str) -> *mut c_void {
        // SAFETY: the library is never closed.
        CString::new(name).map_or(ptr::null_mut(), |name| unsafe {
            dlsym(self.0, name.as_ptr())
        })
    }
}

/// The driver calls this from `cuInit`.
#[unsafe(no_mangle)]
extern "system" fn InitializeInjection() -> i32 {
    // It can be called again in one process, and CUPTI takes only one subscriber.
    static IS_ATTACHED: AtomicBool = AtomicBool::new(false);
    if crate::connect() && !IS_ATTACHED.load(Relaxed) {
        match attach() {
            Ok(()) => {
                IS_ATTACHED.store(true, Relaxed);
                recording::finish_at_exit()
            }
            Err(reason) => recording::emit(Message::Note(format!(
                "CUDA work is not recorded: {reason}"
            ))),
        }
    }
    1
}

fn attach() -> Result<(), String> {
    let found = std::env::var_os(wire::CUPTI_FILES).unwrap_or_default();
    let found = std::env::split_paths(&found).filter(|path| path.is_absolute());
    let found = found.flat_map(|path| CString::new(path.as_os_str().as_bytes()));
    // Two copies of CUPTI cannot share a process, so one that is already loaded (PyTorch's) comes first.
    let names = [c"libcupti.so.13", c"libcupti.so.12", c"libcupti.so.11.8"].map(CStr::to_owned);
    let own = names.clone().map(|name| (name, RTLD_NOLOAD));
    let candidates = own
        .into_iter()
        .chain(found.chain(names).map(|path| (path, 0)));

    let mut failure = "CUPTI was not found; `kiln doctor` says which one to install".to_owned();
    // SAFETY: the files are the driver, which is calling, and copies of CUPTI. None is closed.
    unsafe {
        let driver = Library::driver().ok_or("the driver is not libcuda.so.1")?;
        for (path, flags) in candidates {
            let Some(cupti) = Library::open(&path, flags) else {
                continue;
            };
            match kiln_record::cupti::attach(&|name| cupti.symbol(name), &|name| {
                driver.symbol(name)
            }) {
                Ok(()) if crate::capture::is_asked_for() => {
                    return crate::capture::cuda::subscribe(cupti);
                }
                Ok(()) => {
                    obey_start_and_stop(cupti);
                    return Ok(());
                }
                Err(reason) => {
                    failure = format!(
                        "{} cannot be used: {reason}; see `kiln doctor`",
                        path.to_string_lossy()
                    )
                }
            }
        }
    }
    Err(failure)
}

/// Makes `cuProfilerStart` and `cuProfilerStop` resume and pause the recording.
/// Subscribing also keeps a profiler inside the program from taking CUPTI's buffers over.
unsafe fn obey_start_and_stop(cupti: Library) {
    type Callback = extern "system" fn(*mut c_void, u32, u32, *const c_void);
    type Subscribe = unsafe extern "system" fn(*mut *mut c_void, Callback, *mut c_void) -> u32;
    type Enable = unsafe extern "system" fn(u32, *mut c_void, u32, u32) -> u32;

    extern "system" fn on_call(_: *mut c_void, domain: u32, id: u32, _: *const c_void) {
        if domain == DRIVER_API_DOMAIN {
            recording::set_recording(id == CU_PROFILER_START);
        }
    }
    // SAFETY: the signatures are the header's, and the callback is static.
    unsafe {
        let subscribe: Option<Subscribe> = transmute(cupti.symbol("cuptiSubscribe"));
        let enable: Option<Enable> = transmute(cupti.symbol("cuptiEnableCallback"));
        let mut subscriber = ptr::null_mut();
        if let Some((subscribe, enable)) = subscribe.zip(enable)
            && subscribe(&mut subscriber, on_call, ptr::null_mut()) == 0
        {
            for id in [CU_PROFILER_START, CU_PROFILER_STOP] {
                enable(1, subscriber, DRIVER_API_DOMAIN, id);
            }
        }
    }
}
