//! Runs statements in the program's own Python, so that the command can ask PyTorch's allocator.

use std::ffi::{CString, c_char, c_void};
use std::mem::transmute;
use std::sync::mpsc;
use std::time::Duration;
use std::{ptr, thread};

use super::Result;
use crate::cuda::Library;

/// Another thread may hold the interpreter's lock while it waits for this one.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

type Ask = unsafe extern "C" fn() -> i32;
type Release = unsafe extern "C" fn(i32);
type Run = unsafe extern "C" fn(*const c_char, *mut c_void) -> i32;

pub fn run(statements: &[u8]) -> Result {
    let statements = CString::new(statements).map_err(|error| error.to_string())?;
    let find = |name| Library::EVERYTHING.symbol(name);
    // SAFETY: the signatures are those of Python's C API.
    let functions = unsafe {
        (
            ["Py_IsInitialized", "PyGILState_Check", "PyGILState_Ensure"]
                .map(|name| transmute::<*mut c_void, Option<Ask>>(find(name))),
            transmute::<*mut c_void, Option<Release>>(find("PyGILState_Release")),
            transmute::<*mut c_void, Option<Run>>(find("PyRun_SimpleStringFlags")),
        )
    };
    let ([Some(is_running), Some(holds_lock), Some(lock)], Some(unlock), Some(run)) = functions
    else {
        return Ok(());
    };
    // SAFETY: any thread may make these two calls.
    let (is_running, holds_lock) = unsafe { (is_running() != 0, holds_lock() != 0) };
    // SAFETY: the interpreter is running, and its lock is held around the statements.
    let work = move || unsafe {
        let state = lock();
        run(statements.as_ptr(), ptr::null_mut());
        unlock(state);
    };
    if is_running && holds_lock {
        work();
    } else if is_running {
        let (done, ended) = mpsc::channel();
        let _ = thread::Builder::new().spawn(move || {
            work();
            done.send(())
        });
        let waited = ended.recv_timeout(LONGEST_WAIT);
        waited.map_err(|_| "Python's lock was not free")?;
    }
    Ok(())
}
