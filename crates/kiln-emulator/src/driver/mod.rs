//! The CUDA driver API, on the emulator.
//!
//! [`api`] is a second implementation of `kiln_sys::cuda::Api`, which can be used beside NVIDIA's. It has two devices.
//! All state is behind one lock, which is not held while a kernel, a copy or a callback runs. A handle is a number that
//! is never used again, so a stale one is an error.
//!
//! After a failure, `cuGetErrorString` on the same thread gives the whole report: what a kernel did wrong, or what the
//! emulator lacks.

#![allow(
    non_snake_case,
    clippy::too_many_arguments,
    reason = "these are C's functions"
)]

/// A [`Failure`] with the given code and a formatted message.
macro_rules! failure {
    ($code:ident, $($message:tt)*) => {
        $crate::driver::error::Failure::new(kiln_sys::cuda::CUresult::$code, format!($($message)*))
    };
}

/// Returns a [`Failure`].
macro_rules! fail {
    ($($failure:tt)*) => {
        return Err(failure!($($failure)*))
    };
}

mod capture;
mod context;
mod copy;
mod device;
mod error;
mod event;
mod graph;
mod instance;
mod launch;
mod memory;
mod module;
mod pool;
mod program;
mod schedule;
mod settings;
mod stream;
mod table;
mod texture;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, Weak};

use kiln_sys::cuda::*;

use self::error::Result;
#[doc(hidden)]
pub use self::program::{Program, serve};
use self::settings::Settings;
#[doc(hidden)]
pub use self::table::call;
use crate::Memory;

/// What `cuDeviceGetName` gives. It tells the emulator from a GPU.
pub const DEVICE_NAME: &str = "kiln emulator";
const DEVICES: usize = 2;

/// The emulator's table of functions. It starts nothing until `cuInit`.
pub fn api() -> &'static Api {
    static API: OnceLock<Api> = OnceLock::new();
    // SAFETY: `table` checks each signature against the generated one.
    API.get_or_init(|| unsafe { Api::built_in(DEVICE_NAME, table::address) })
}

struct Driver {
    settings: Settings,
    memory: Memory,
    schedule: schedule::Schedule,
    devices: [device::Device; DEVICES],
    contexts: Objects<CUctx_st, context::Context>,
    /// The contexts below the current one, for each thread that pushed one.
    context_stacks: BTreeMap<usize, Vec<CUcontext>>,
    allocations: BTreeMap<u64, memory::Allocation>,
    pools: Objects<CUmemPoolHandle_st, pool::Pool>,
    arrays: Objects<CUarray_st, texture::Array>,
    streams: Objects<CUstream_st, stream::Stream>,
    events: Objects<CUevent_st, event::Event>,
    /// Captures that are under way, by their graphs.
    captures: BTreeMap<CUgraph, capture::Capture>,
    modules: Objects<CUmod_st, module::Loaded>,
    functions: Objects<CUfunc_st, module::Function>,
    links: Objects<CUlinkState_st, module::Link>,
    graphs: Objects<CUgraph_st, graph::Graph>,
    nodes: Objects<CUgraphNode_st, graph::Node>,
    instances: Objects<CUgraphExec_st, instance::Instance>,
    conditions: BTreeMap<u64, Weak<graph::Condition>>,
}

// SAFETY: its raw pointers are handles, which are only compared, and the program's addresses, which CUDA lets any
// thread use.
unsafe impl Send for Driver {}

static DRIVER: OnceLock<Result<Mutex<Driver>>> = OnceLock::new();

type Locked = MutexGuard<'static, Driver>;

fn lock() -> Result<Locked> {
    match DRIVER.get() {
        Some(Ok(driver)) => Ok(crate::memory::lock(driver)),
        Some(Err(failure)) => Err(failure.clone()),
        None => fail!(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called"),
    }
}

fn cuInit(_flags: u32) -> Result {
    DRIVER.get_or_init(|| {
        Settings::from_environment()
            .map(Driver::new)
            .map(Mutex::new)
    });
    lock().map(drop)
}

impl Driver {
    fn new(settings: Settings) -> Self {
        let mut pools = Objects::new("memory pool");
        Self {
            settings,
            // Each device has its own limit. The rest is for pinned memory.
            memory: Memory::new(2 * DEVICES as u64 * settings.memory_bytes, settings.checks),
            schedule: schedule::Schedule::new(settings.seed),
            devices: std::array::from_fn(|index| {
                device::Device::new(pools.add(pool::Pool::new(index)))
            }),
            contexts: Objects::new("context"),
            context_stacks: BTreeMap::new(),
            allocations: BTreeMap::new(),
            pools,
            arrays: Objects::new("array"),
            streams: Objects::new("stream"),
            events: Objects::new("event"),
            captures: BTreeMap::new(),
            modules: Objects::new("module"),
            functions: Objects::new("function"),
            links: Objects::new("link"),
            graphs: Objects::new("graph"),
            nodes: Objects::new("graph node"),
            instances: Objects::new("graph instance"),
            conditions: BTreeMap::new(),
        }
    }
}

/// A number that has not been given before, and is none of the special handles. It is odd, so that it is not a
/// handle of NVIDIA's driver either.
fn fresh_number() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0x1001);
    NEXT.fetch_add(2, Relaxed)
}

fn thread_number() -> usize {
    thread_local!(static NUMBER: usize = fresh_number());
    NUMBER.with(|number| *number)
}

/// The live objects of one kind, by their handles.
struct Objects<H, T> {
    noun: &'static str,
    live: BTreeMap<*mut H, T>,
}

impl<H, T> Objects<H, T> {
    fn new(noun: &'static str) -> Self {
        Self {
            noun,
            live: BTreeMap::new(),
        }
    }

    fn add(&mut self, object: T) -> *mut H {
        let handle = std::ptr::without_provenance_mut(fresh_number());
        self.live.insert(handle, object);
        handle
    }

    fn get(&self, handle: *mut H) -> Result<&T> {
        self.live
            .get(&handle)
            .ok_or_else(|| stale(handle, self.noun))
    }

    fn get_mut(&mut self, handle: *mut H) -> Result<&mut T> {
        self.live
            .get_mut(&handle)
            .ok_or_else(|| stale(handle, self.noun))
    }

    fn remove(&mut self, handle: *mut H) -> Result<T> {
        self.live
            .remove(&handle)
            .ok_or_else(|| stale(handle, self.noun))
    }
}

fn stale<H>(handle: *mut H, noun: &str) -> error::Failure {
    failure!(CUDA_ERROR_INVALID_HANDLE, "{handle:p} is not a live {noun}")
}
