//! Sends the last records of a process that skips its exit handlers.
//!
//! A worker of Python's `multiprocessing` ends in one of two such ways: it calls `_exit`, or its
//! pool sends it SIGTERM. Both are caught here, at no cost while the program runs. Either may
//! interrupt code that holds any lock, so the recorder's own thread does the work, and the ending
//! waits for it for a limited time.

#![cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]

use std::ffi::{CStr, c_char, c_void};
use std::{ptr, slice};

use kiln_record::recording;

/// SIGHUP, SIGINT and SIGTERM.
const SIGNALS: [i32; 3] = [1, 2, 15];
const SIG_DFL: usize = 0;
const SA_ONSTACK: i32 = 0x0800_0000;
const SA_RESTART: i32 = 0x1000_0000;
const SC_PAGESIZE: i32 = 30;
const PROT_READ: i32 = 1;
const PROT_WRITE: i32 = 2;

const PT_DYNAMIC: u32 = 2;
const PT_GNU_RELRO: u32 = 0x6474_E552;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
/// The tags of each list of relocations and of its size: `DT_JMPREL` and `DT_RELA`.
const RELOCATION_LISTS: [(usize, usize); 2] = [(23, 2), (7, 8)];
/// The relocations `GLOB_DAT` and `JUMP_SLOT`, which fill a slot with a function's address.
const SLOT_KINDS: [u32; 2] = if cfg!(target_arch = "x86_64") {
    [6, 7]
} else {
    [1025, 1026]
};

/// `struct sigaction`.
#[repr(C)]
#[derive(Default)]
struct Action {
    handler: usize,
    mask: [u64; 16],
    flags: i32,
    restorer: usize,
}

/// The start of `dl_phdr_info`: a loaded program or library.
#[repr(C)]
struct Object {
    base: usize,
    name: *const c_char,
    segments: *const Segment,
    segment_count: u16,
}

/// `Elf64_Phdr`.
#[repr(C)]
struct Segment {
    kind: u32,
    _flags: u32,
    _offset: usize,
    address: usize,
    _physical_address_and_file_size: [usize; 2],
    size: usize,
    _align: usize,
}

/// `Elf64_Rela`.
#[repr(C)]
struct Relocation {
    address: usize,
    info: u64,
    _addend: i64,
}

/// `Elf64_Sym`.
#[repr(C)]
struct Symbol {
    name: u32,
    _kind_and_section: u32,
    value: usize,
    _size: usize,
}

type Visit = unsafe extern "C" fn(*const Object, usize, *mut c_void) -> i32;

unsafe extern "C" {
    fn sigaction(signal: i32, new: *const Action, old: *mut Action) -> i32;
    fn dl_iterate_phdr(visit: Visit, data: *mut c_void) -> i32;
    fn mprotect(address: usize, length: usize, protection: i32) -> i32;
    safe fn raise(signal: i32) -> i32;
    safe fn sysconf(name: i32) -> isize;
    safe fn _exit(status: i32) -> !;
}

pub fn watch() {
    let action = Action {
        handler: on_signal as *const () as usize,
        flags: SA_ONSTACK | SA_RESTART,
        ..Action::default()
    };
    for signal in SIGNALS {
        // A program that handles a signal, or ignores it, is left to do so.
        if handler_of(signal) == SIG_DFL {
            // SAFETY: the handler makes only calls that are allowed in one, and is never unloaded.
            unsafe { sigaction(signal, &action, ptr::null_mut()) };
        }
    }
    // SAFETY: `redirect` takes what the loader passes.
    unsafe { dl_iterate_phdr(redirect, ptr::null_mut()) };
}

fn handler_of(signal: i32) -> usize {
    let mut action = Action::default();
    // SAFETY: this only reads the action, into a whole struct.
    unsafe { sigaction(signal, ptr::null(), &mut action) };
    action.handler
}

extern "C" fn on_signal(signal: i32) {
    // A handler that the program has set since may pass the signal on, and does not mean to end.
    if handler_of(signal) == on_signal as *const () as usize {
        recording::finish_in_background();
        // SAFETY: the default action needs no code. It is taken when this handler returns.
        unsafe { sigaction(signal, &Action::default(), ptr::null_mut()) };
        raise(signal);
    }
}

extern "C" fn on_exit(status: i32) -> ! {
    recording::finish_in_background();
    _exit(status)
}

/// Makes one object call [`on_exit`] for `_exit`, by changing its table of imported functions.
/// `LD_PRELOAD` would do the same, but for every process, and some refuse to start under it.
unsafe extern "C" fn redirect(object: *const Object, _: usize, _: *mut c_void) -> i32 {
    // SAFETY: the loader describes an object that is mapped, and whose tables it has used itself.
    unsafe {
        let object = &*object;
        let segments = slice::from_raw_parts(object.segments, object.segment_count.into());
        let range = |segment: &Segment| {
            let start = object.base.wrapping_add(segment.address);
            start..start + segment.size
        };
        let find = |kind| segments.iter().find(|own| own.kind == kind).map(range);
        let ours = on_exit as *const () as usize;
        let is_this_library = segments.iter().any(|own| range(own).contains(&ours));
        let Some(dynamic) = find(PT_DYNAMIC).filter(|_| !is_this_library) else {
            return 0;
        };
        let entries = slice::from_raw_parts(dynamic.start as *const [usize; 2], dynamic.len() / 16);
        let entry = |tag| {
            let mut entries = entries.iter().take_while(|[tag, _]| *tag != 0);
            entries
                .find(|[own, _]| *own == tag)
                .map(|[_, value]| *value)
        };
        // glibc has added the base to these addresses, and musl has not.
        let address = |tag| {
            entry(tag).map(|at| {
                if at < object.base {
                    at + object.base
                } else {
                    at
                }
            })
        };
        let (Some(names), Some(symbols)) = (address(DT_STRTAB), address(DT_SYMTAB)) else {
            return 0;
        };
        for (list, size) in RELOCATION_LISTS {
            let (Some(list), Some(size)) = (address(list), entry(size)) else {
                continue;
            };
            let count = size / size_of::<Relocation>();
            for relocation in (0..count).map(|at| &*(list as *const Relocation).add(at)) {
                if !SLOT_KINDS.contains(&(relocation.info as u32)) {
                    continue;
                }
                let symbol = &*(symbols as *const Symbol).add((relocation.info >> 32) as usize);
                let name = CStr::from_ptr((names + symbol.name as usize) as *const c_char);
                // With a value, the symbol is this object's own, and our call could come back here.
                if symbol.value == 0 && [c"_exit", c"_Exit"].contains(&name) {
                    let slot = object.base + relocation.address;
                    overwrite(slot, ours, find(PT_GNU_RELRO).unwrap_or_default());
                }
            }
        }
    }
    0
}

/// # Safety
///
/// `slot` must be in a table of imported functions, and `function` must suit it.
unsafe fn overwrite(slot: usize, function: usize, sealed: std::ops::Range<usize>) {
    let size = sysconf(SC_PAGESIZE) as usize;
    let page = |address: usize| address - address % size;
    // The loader has made the whole pages of this range read-only.
    let is_sealed = (page(sealed.start)..page(sealed.end)).contains(&slot);
    // SAFETY: the page holds only data, and gets its protection back.
    unsafe {
        if !is_sealed || mprotect(page(slot), size, PROT_READ | PROT_WRITE) == 0 {
            (slot as *mut usize).write_volatile(function);
        }
        if is_sealed {
            mprotect(page(slot), size, PROT_READ);
        }
    }
}
