//! True CUDA times, from CUPTI's activity records.
//!
//! CUPTI asks for buffers, fills them as the program runs, and gives each back once the GPU has
//! stamped its records. The callbacks only move buffers between two lists; our thread reads them.

mod decode;

use std::collections::VecDeque;
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::ptr;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use crate::Message;
use crate::occupancy::Multiprocessor;
use crate::recording::{self, PERIOD, Round, lock};
use decode::{Decoder, kind};

/// Gives a function's address by its name, or null.
pub type Lookup<'a> = &'a dyn Fn(&str) -> *mut c_void;

const BUFFER_BYTES: usize = 512 << 10;
/// While this many buffers are in use, CUPTI gets no more, and counts the records that it drops.
const BUFFER_LIMIT: usize = 128;
const FLUSH_FORCED: u32 = 1;
const DEVICE_KINDS: [u32; 4] = [kind::KERNEL, kind::COPY, kind::PEER_COPY, kind::FILL];
/// The activity kind and the callback domain of the driver API and of the runtime API.
const HOST_APIS: [(u32, u32); 2] = [(kind::DRIVER, 1), (kind::RUNTIME, 2)];

/// Calls that enqueue, wait or allocate. Tracing the rest, such as `cudaGetDevice`, would cost
/// more than they do.
const TRACED_CALLS: [&str; 11] = [
    "Launch",
    "Memcpy",
    "Memset",
    "Synchronize",
    "Malloc",
    "MemAlloc",
    "MemHostAlloc",
    "Free",
    "ModuleLoad",
    "LibraryLoad",
    "GraphInstantiate",
];

macro_rules! functions {
    ($table:ident { $($name:ident($($ty:ty),*);)* }) => {
        #[allow(non_snake_case)]
        struct $table {
            $($name: unsafe extern "system" fn($($ty),*) -> u32,)*
        }

        impl $table {
            unsafe fn load(lookup: Lookup) -> Result<Self, String> {
                Ok(Self {$(
                    // SAFETY: the caller vouches for the address, and the signature is the header's.
                    $name: unsafe {
                        transmute::<*mut c_void, Option<unsafe extern "system" fn($($ty),*) -> u32>>(
                            lookup(stringify!($name)),
                        )
                    }
                    .ok_or(concat!("it lacks ", stringify!($name)))?,
                )*})
            }
        }
    };
}

type Request = unsafe extern "system" fn(*mut *mut u8, *mut usize, *mut usize);
type Complete = unsafe extern "system" fn(*mut c_void, u32, *mut u8, usize, usize);
type EnableCall = unsafe extern "system" fn(u32, u8) -> u32;

functions!(Cupti {
    cuptiActivityRegisterCallbacks(Request, Complete);
    cuptiActivityEnable(u32);
    cuptiActivityDisable(u32);
    cuptiActivityFlushAll(u32);
    cuptiActivityGetNextRecord(*mut u8, usize, *mut *mut u32);
    cuptiActivityGetNumDroppedRecords(*mut c_void, u32, *mut usize);
    cuptiGetCallbackName(u32, u32, *mut *const c_char);
    cuptiGetResultString(u32, *mut *const c_char);
    cuptiGetTimestamp(*mut u64);
});

functions!(Driver {
    cuDeviceGetCount(*mut i32);
    cuDeviceGetName(*mut c_char, i32, i32);
    cuDeviceGetAttribute(*mut i32, u32, i32);
});

struct Tracer {
    cupti: Cupti,
    driver: Driver,
    /// For each host API, the names of the traced calls by their id.
    calls: [Vec<Option<String>>; 2],
    /// Older releases lack these, and trace all calls or none.
    enable_call: [Option<EnableCall>; 2],
}

struct Buffers {
    all: Vec<usize>,
    free: Vec<usize>,
    /// Addresses, with the bytes in use.
    filled: VecDeque<(usize, usize)>,
}

static TRACER: Mutex<Option<Arc<Tracer>>> = Mutex::new(None);
static READER: Mutex<Option<(Decoder, Instant)>> = Mutex::new(None);
static DEVICES: OnceLock<Vec<(String, Multiprocessor)>> = OnceLock::new();
static BUFFERS: Mutex<Buffers> = Mutex::new(Buffers {
    all: Vec::new(),
    free: Vec::new(),
    filled: VecDeque::new(),
});

/// Adds CUPTI to the recording, or says why it cannot be used.
///
/// # Safety
///
/// The lookups must give the functions of CUPTI and of the CUDA driver, loaded for good.
pub unsafe fn attach(cupti: Lookup, driver: Lookup) -> Result<(), String> {
    // SAFETY: the caller vouches for the addresses, and the callbacks are static.
    let tracer = unsafe {
        let functions = Cupti::load(cupti)?;
        functions.check((functions.cuptiActivityRegisterCallbacks)(lend, take_back))?;
        // This is what fails with a driver that is too old, or under another profiler.
        functions.check((functions.cuptiActivityEnable)(kind::KERNEL))?;
        (functions.cuptiActivityDisable)(kind::KERNEL);
        Tracer {
            calls: HOST_APIS.map(|(_, domain)| functions.traced_calls(domain)),
            enable_call: [
                "cuptiActivityEnableDriverApi",
                "cuptiActivityEnableRuntimeApi",
            ]
            .map(|name| transmute::<*mut c_void, Option<EnableCall>>(cupti(name))),
            cupti: functions,
            driver: Driver::load(driver)?,
        }
    };
    let decoder = Decoder::new(&tracer.calls, tracer.cupti.clock_offset());
    *lock(&READER) = Some((decoder, Instant::now()));
    *lock(&TRACER) = Some(Arc::new(tracer));
    if recording::is_recording() {
        switch(true);
    }
    recording::add_source(collect);
    Ok(())
}

pub(crate) fn is_attached() -> bool {
    lock(&TRACER).is_some()
}

/// Turns CUPTI's tracing on or off.
pub(crate) fn switch(on: bool) {
    let Some(tracer) = lock(&TRACER).clone() else {
        return;
    };
    let cupti = &tracer.cupti;
    let set = if on {
        cupti.cuptiActivityEnable
    } else {
        cupti.cuptiActivityDisable
    };
    // SAFETY: these calls take only numbers.
    unsafe {
        for kind in DEVICE_KINDS {
            set(kind);
        }
        for (api, (kind, _)) in HOST_APIS.into_iter().enumerate() {
            // Enabling only the wanted calls gave no records in a process that already had a
            // context. So all are enabled, and the others are then taken out.
            set(kind);
            if let Some(enable_call) = tracer.enable_call[api].filter(|_| on) {
                let calls = tracer.calls[api].iter().enumerate();
                for (id, _) in calls.filter(|(_, name)| name.is_none()) {
                    enable_call(id as u32, 0);
                }
            }
        }
    }
}

fn collect(round: Round, out: &mut Vec<Message>) -> bool {
    let tracer = lock(&TRACER).clone();
    let (Some(tracer), mut reader) = (tracer, lock(&READER)) else {
        return false;
    };
    let Some((decoder, flushed)) = &mut *reader else {
        return false;
    };
    let cupti = &tracer.cupti;
    let devices = tracer.driver.devices();
    let caught_up = lock(&BUFFERS).filled.is_empty();
    if caught_up && (round == Round::Last || flushed.elapsed() >= PERIOD) {
        let (flags, mut dropped) = (
            if round == Round::Last {
                FLUSH_FORCED
            } else {
                0
            },
            0,
        );
        // SAFETY: this is not inside a CUPTI callback, and `dropped` outlives the call.
        unsafe {
            (cupti.cuptiActivityFlushAll)(flags);
            (cupti.cuptiActivityGetNumDroppedRecords)(ptr::null_mut(), 0, &mut dropped);
        }
        recording::count_dropped(dropped);
        *flushed = Instant::now();
    }
    let Some((address, used)) = lock(&BUFFERS).filled.pop_front() else {
        decoder.release_overdue(*flushed, out);
        if round == Round::Last {
            decoder.release_waiting(out);
            (*reader, *lock(&TRACER)) = (None, None);
        }
        return false;
    };
    let mut record = ptr::null_mut();
    let records = std::iter::from_fn(|| {
        // SAFETY: CUPTI filled this much of the buffer, and `record` is null or its last answer.
        let status = unsafe { (cupti.cuptiActivityGetNextRecord)(address as _, used, &mut record) };
        (status == 0).then_some(record.cast_const())
    });
    // SAFETY: these are CUPTI's records, in a buffer that is ours until it is freed below.
    unsafe { decoder.read(records, devices, out) };
    lock(&BUFFERS).free.push(address);
    true
}

unsafe extern "system" fn lend(buffer: *mut *mut u8, size: *mut usize, max_records: *mut usize) {
    let mut buffers = lock(&BUFFERS);
    if buffers.free.is_empty() && buffers.all.len() < BUFFER_LIMIT {
        let aligned = vec![0u64; BUFFER_BYTES / 8].leak().as_mut_ptr() as usize;
        buffers.all.push(aligned);
        buffers.free.push(aligned);
    }
    let (address, bytes) = buffers
        .free
        .pop()
        .map_or((0, 0), |address| (address, BUFFER_BYTES));
    // SAFETY: CUPTI passes places for the three answers.
    unsafe { (*buffer, *size, *max_records) = (address as *mut u8, bytes, 0) };
}

unsafe extern "system" fn take_back(
    _: *mut c_void,
    _: u32,
    buffer: *mut u8,
    _: usize,
    used: usize,
) {
    // Ignore a buffer that an earlier user of CUPTI lent it.
    let mut buffers = lock(&BUFFERS);
    if buffers.all.contains(&(buffer as usize)) {
        buffers.filled.push_back((buffer as usize, used));
        recording::wake();
    }
}

impl Cupti {
    fn check(&self, status: u32) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        let mut name = c"an unknown error".as_ptr();
        // SAFETY: CUPTI stores the address of a static string, or nothing.
        let name = unsafe {
            (self.cuptiGetResultString)(status, &mut name);
            decode::text(name)
        };
        Err(format!(
            "it reports {} ({status})",
            String::from_utf8_lossy(name)
        ))
    }

    fn traced_calls(&self, domain: u32) -> Vec<Option<String>> {
        const ID_LIMIT: u32 = 2048;
        let name = |id| {
            let mut name = ptr::null();
            // SAFETY: CUPTI stores the address of a static string, or refuses the id.
            let name = unsafe {
                (self.cuptiGetCallbackName)(domain, id, &mut name);
                std::str::from_utf8(decode::text(name)).ok()?
            };
            // Suffixes, as in `cudaLaunchKernel_ptsz_v7000`, tell only the ABI.
            let name = name.split('_').next()?;
            TRACED_CALLS
                .iter()
                .any(|part| name.contains(part))
                .then(|| name.to_owned())
        };
        (0..ID_LIMIT).map(name).collect()
    }

    /// The number to add to CUPTI's times to get the host's. The clocks differ on Windows and under WSL.
    fn clock_offset(&self) -> u64 {
        let (before, mut theirs) = (recording::now(), 0);
        // SAFETY: `theirs` outlives the call.
        let status = unsafe { (self.cuptiGetTimestamp)(&mut theirs) };
        let after = recording::now();
        let same_clock = status != 0 || (before..=after).contains(&theirs);
        if same_clock {
            0
        } else {
            after.wrapping_sub(theirs)
        }
    }
}

impl Driver {
    /// Each device's name and resources. An injected library starts inside `cuInit`, and the list is
    /// empty until that call has returned.
    fn devices(&self) -> &'static [(String, Multiprocessor)] {
        let mut count = 0;
        // SAFETY: `count` outlives the call.
        if DEVICES.get().is_none() && unsafe { (self.cuDeviceGetCount)(&mut count) } != 0 {
            return &[];
        }
        DEVICES.get_or_init(|| (0..count).map(|device| self.describe(device)).collect())
    }

    fn describe(&self, device: i32) -> (String, Multiprocessor) {
        let attribute = |id| {
            let mut value = 0;
            // SAFETY: `value` outlives the call.
            unsafe { (self.cuDeviceGetAttribute)(&mut value, id, device) };
            value as u32
        };
        let mut name = [0u8; 256];
        // SAFETY: the driver writes no more than the length that it is given.
        unsafe { (self.cuDeviceGetName)(name.as_mut_ptr().cast(), 255, device) };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
        // The numbers are those of `CUdevice_attribute`.
        let multiprocessor = Multiprocessor {
            capability: (attribute(75), attribute(76)),
            threads: attribute(39),
            blocks: attribute(106),
            registers: attribute(82),
            shared: attribute(81),
            reserved_shared: attribute(111),
        };
        (name.to_string_lossy().into(), multiprocessor)
    }
}
