//! The library by which `kiln capture` learns what a program compiles with NVRTC.
//!
//! Programs find NVRTC by `dlsym` as often as by linking, so `LD_PRELOAD` would miss it. The loader
//! shows each binding to a library in `LD_AUDIT`, and this one puts its own functions in between. They
//! write what they were given, and the code that came of it, to a file for the command.
//!
//! `build.rs` compiles this with plain rustc, so it can use only `std`. The loader's callbacks touch
//! no thread-local, since that can crash glibc before 2.41.

#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

#[path = "../inject/capture/wire.rs"]
#[allow(dead_code, reason = "only its messages are used")]
mod wire;

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::io::Write;
use std::mem::transmute;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};
use std::{env, fs, process, slice};

use wire::Message;

type Text = *const c_char;
type Program = usize;

const BIND_TO: u32 = 1;
const BIND_FROM: u32 = 2;
const NO_PLT_CALLBACKS: u32 = 3;
/// A process can have NVRTC of several releases.
const COPIES: usize = 4;

/// Keys and values in turn, and the size of the program's cubin.
type Record = (Vec<Vec<u8>>, usize);

static RECORDS: Mutex<BTreeMap<Program, Record>> = Mutex::new(BTreeMap::new());

/// Defines each replacement, which calls the original and then, if that succeeded, does its body.
macro_rules! hooks {
    ($($index:literal $name:ident($($param:ident: $ty:ty),*) => $body:expr;)*) => {
        static ORIGINALS: [[AtomicUsize; [$($index),*].len()]; COPIES] =
            [const { [const { AtomicUsize::new(0) }; _] }; _];

        /// The place of a function among [`ORIGINALS`], and its replacement in each copy.
        fn hook(name: &[u8]) -> Option<(usize, [*const (); COPIES])> {
            $(if name == stringify!($name).as_bytes() {
                unsafe extern "C" fn replacement<const COPY: usize>($($param: $ty),*) -> i32 {
                    // SAFETY: the original was stored before this was bound, and has accepted the arguments.
                    unsafe {
                        let original: unsafe extern "C" fn($($ty),*) -> i32 =
                            transmute(ORIGINALS[COPY][$index].load(SeqCst));
                        let status = original($($param),*);
                        if status == 0 {
                            $body
                        }
                        status
                    }
                }
                return Some(($index, [replacement::<0> as _, replacement::<1> as _, replacement::<2> as _, replacement::<3> as _]));
            })*
            None
        }
    };
}

hooks! {
    0 nvrtcCreateProgram(program: *const Program, text: Text, name: Text, count: i32, texts: *const Text, names: *const Text) => {
        change(*program, |record| *record = Record::default());
        add(*program, "text", text);
        add(*program, "name", name);
        for at in 0..count.max(0) as usize {
            add(*program, "header", *names.add(at));
            add(*program, "header_text", *texts.add(at));
        }
    };
    1 nvrtcAddNameExpression(program: Program, name: Text) => add(program, "instance", name);
    2 nvrtcCompileProgram(program: Program, count: i32, options: *const Text) =>
        (0..count.max(0) as usize).for_each(|at| add(program, "option", *options.add(at)));
    3 nvrtcGetCUBINSize(program: Program, size: *const usize) => change(program, |record| record.1 = *size);
    4 nvrtcGetCUBIN(program: Program, cubin: *const u8) =>
        change(program, |(fields, size)| save(slice::from_raw_parts(cubin, *size), fields));
    5 nvrtcGetPTX(program: Program, ptx: Text) =>
        change(program, |(fields, _)| save(CStr::from_ptr(ptx).to_bytes(), fields));
}

fn change(program: Program, how: impl FnOnce(&mut Record)) {
    let mut records = RECORDS.lock().unwrap_or_else(PoisonError::into_inner);
    how(records.entry(program).or_default())
}

/// # Safety
///
/// `value` is null or a C string.
unsafe fn add(program: Program, key: &str, value: Text) {
    if !value.is_null() {
        // SAFETY: the caller's promise.
        let value = unsafe { CStr::from_ptr(value) }.to_bytes();
        change(program, |(fields, _)| {
            fields.extend([key.into(), value.into()])
        });
    }
}

/// The file's message has the code, and then the fields.
fn save(code: &[u8], fields: &[Vec<u8>]) {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let name = format!("nvrtc-{}-{}", process::id(), COUNT.fetch_add(1, SeqCst));
    let folder = env::var_os(wire::SOURCES).map(|folder| Path::new(&folder).join(name));
    if let Some(Ok(mut file)) = folder.map(fs::File::create) {
        let message = Message {
            parts: [&[code.to_vec()], fields].concat(),
            ..Message::default()
        };
        let _ = message.send(|bytes| file.write_all(bytes));
    }
}

#[unsafe(no_mangle)]
extern "C" fn la_version(version: u32) -> u32 {
    version.min(2)
}

/// `object` is the start of a `link_map`. An object's cookie is its number among the copies of NVRTC.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objopen(object: &[Text; 2], _namespace: isize, cookie: &mut usize) -> u32 {
    static NEXT_COPY: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the second field is the object's path.
    let path = unsafe { CStr::from_ptr(object[1]) }.to_bytes();
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
    let is_nvrtc = name.starts_with(b"libnvrtc") && !name.starts_with(b"libnvrtc-builtins");
    *cookie = if is_nvrtc {
        NEXT_COPY.fetch_add(1, SeqCst)
    } else {
        COPIES
    };
    BIND_FROM | if *cookie < COPIES { BIND_TO } else { 0 }
}

/// `symbol` is the start of an `Elf64_Sym`, with the address as its second word.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_symbind64(
    symbol: &[usize; 2],
    _index: u32,
    _user: *const usize,
    &copy: &usize,
    flags: &mut u32,
    name: Text,
) -> usize {
    *flags |= NO_PLT_CALLBACKS;
    // SAFETY: the loader passes the symbol's name.
    let found = (copy < COPIES).then(|| hook(unsafe { CStr::from_ptr(name) }.to_bytes()));
    let Some((index, replacements)) = found.flatten() else {
        return symbol[1];
    };
    ORIGINALS[copy][index].store(symbol[1], SeqCst);
    replacements[copy] as usize
}
