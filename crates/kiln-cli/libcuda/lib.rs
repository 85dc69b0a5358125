//! The `libcuda.so.1` that `kiln emulate` gives a program.
//!
//! It knows nothing of CUDA. At the first call it starts the `kiln` command as a server, which has
//! the emulator, and passes each call on as a name and machine words. So the emulator is compiled
//! once, and a program's stray write cannot damage it.
//!
//! `build.rs` compiles this with plain rustc, so it can use only `std`.

#![cfg(target_os = "linux")]

mod wire;

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::sync::{Mutex, Once, OnceLock, PoisonError};
use std::{env, fs, io, mem, ptr, slice, thread};

use wire::{Message, WORDS, kind};

const CUDA_ERROR_UNKNOWN: u32 = 999;

unsafe extern "C" {
    static stdout: *mut c_void;
    fn fwrite(bytes: *const u8, size: usize, count: usize, file: *mut c_void) -> usize;
    fn fflush(file: *mut c_void) -> i32;
    fn dlopen(path: *const c_char, flags: i32) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dladdr(address: *const c_void, info: *mut [*const c_char; 4]) -> i32;
    fn pthread_key_create(key: *mut u32, destroy: unsafe extern "C" fn(*mut c_void)) -> i32;
    fn pthread_getspecific(key: u32) -> *mut c_void;
    fn pthread_setspecific(key: u32, value: *mut c_void) -> i32;
}

/// Every parameter of every function is one word, in a register or on the stack. Words past a
/// function's own are the caller's leftovers, which the server ignores.
type Export = extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64) -> u32;

macro_rules! export {
    ($($name:ident)*) => {
        static EXPORTS: &[(&str, Export)] = &[$({
            #[unsafe(no_mangle)]
            extern "C" fn $name(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64, i: u64, j: u64, k: u64) -> u32 {
                pass_on(stringify!($name), &[a, b, c, d, e, f, g, h, i, j, k])
            }
            (stringify!($name), $name)
        },)*];
    };
}
include!(concat!(env!("OUT_DIR"), "/exports.rs"));

#[inline(never)]
fn pass_on(name: &str, words: &[u64; WORDS]) -> u32 {
    let tell = |status| observer().map(|tell| tell(name.as_ptr(), name.len(), words, status));
    tell(None);
    let status = with_connection(|socket| {
        wire::send(socket, kind::CALL, words, name.as_bytes())?;
        obey(socket)
    });
    let status = status.unwrap_or_else(|error| {
        static SAID: Once = Once::new();
        SAID.call_once(|| eprintln!("kiln emulate: the emulator does not answer: {error}"));
        CUDA_ERROR_UNKNOWN
    });
    tell(Some(&status));
    status
}

/// Is told of each call before it is made, and again with its status.
type Observer = extern "C" fn(*const u8, usize, &[u64; WORDS], Option<&u32>);

/// `kiln capture`'s library, which on a GPU would hear of the calls from CUPTI.
fn observer() -> Option<Observer> {
    const RTLD_LAZY: i32 = 1;
    static OBSERVER: OnceLock<Option<Observer>> = OnceLock::new();
    *OBSERVER.get_or_init(|| {
        env::var_os("KILN_CAPTURE_SOCKET")?;
        let path = CString::new(env::var_os("CUDA_INJECTION64_PATH")?.into_vec()).ok()?;
        // SAFETY: the library is kiln's own, and is never closed.
        unsafe {
            let library = ptr::NonNull::new(dlopen(path.as_ptr(), RTLD_LAZY))?;
            mem::transmute(dlsym(library.as_ptr(), c"kiln_on_emulated_call".as_ptr()))
        }
    })
}

/// A thread's connection. The server has a thread for each, which holds its current context.
struct Connection {
    process: u32,
    socket: UnixStream,
}

/// Unlike a thread-local of Rust's, a POSIX one outlives the destructors that still call the driver.
fn with_connection(work: impl FnOnce(&UnixStream) -> io::Result<u32>) -> io::Result<u32> {
    unsafe extern "C" fn close(connection: *mut c_void) {
        // SAFETY: it is the box made below.
        drop(unsafe { Box::from_raw(connection.cast::<Connection>()) });
    }
    static KEY: OnceLock<u32> = OnceLock::new();
    // SAFETY: the key's value is null or this thread's box, which is freed only as the thread ends.
    unsafe {
        let key = *KEY.get_or_init(|| {
            let mut key = u32::MAX;
            pthread_key_create(&mut key, close);
            key
        });
        let (process, mut connection) =
            (process::id(), pthread_getspecific(key).cast::<Connection>());
        if connection
            .as_ref()
            .is_none_or(|connection| connection.process != process)
        {
            connection = Box::into_raw(Box::new(Connection {
                process,
                socket: connect()?,
            }));
            pthread_setspecific(key, connection.cast());
        }
        work(&(*connection).socket)
    }
}

/// Connects to this process's server. A child of `fork` starts its own.
fn connect() -> io::Result<UnixStream> {
    static SERVER: Mutex<Option<(u32, PathBuf)>> = Mutex::new(None);
    let mut server = SERVER.lock().unwrap_or_else(PoisonError::into_inner);
    server.take_if(|(process, _)| *process != process::id());
    let (_, path) = match &mut *server {
        Some(running) => running,
        none => none.insert((process::id(), start_server()?)),
    };
    UnixStream::connect(path)
}

/// Gives the path of its socket. It ends when the socket that is its input closes.
fn start_server() -> io::Result<PathBuf> {
    let mut info = [ptr::null(); 4];
    // SAFETY: the four fields are those of `Dl_info`, whose first is this library's file.
    let library = unsafe {
        if dladdr(start_server as *const c_void, &mut info) == 0 {
            return Err(io::Error::other("the library cannot find its own file"));
        }
        Path::new(OsStr::from_bytes(CStr::from_ptr(info[0]).to_bytes()))
    };
    let (ours, theirs) = UnixStream::pair()?;
    let mut starter = Command::new(library.with_file_name(wire::COMMAND))
        .arg(wire::SERVE)
        .arg(library.with_file_name(""))
        .env_remove("LD_PRELOAD")
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .spawn()?;
    // This fails where the program ignores its children.
    let _ = starter.wait();
    let path = wire::receive(&ours)?.bytes;
    thread::Builder::new().spawn(move || obey(&ours))?;
    Ok(OsStr::from_bytes(&path).into())
}

fn help() -> io::Result<u32> {
    let socket = connect()?;
    wire::send(&socket, kind::HELLO, &[], &[])?;
    obey(&socket)
}

/// Does what the server asks, until it gives a call's status.
fn obey(socket: &UnixStream) -> io::Result<u32> {
    loop {
        let request = wire::receive(socket)?;
        if request.kind == kind::DONE {
            return Ok(request.words[0] as u32);
        }
        // SAFETY: the server names only what the program gave to the driver.
        let (word, bytes) = unsafe { answer(request) };
        wire::send(socket, kind::DONE, &[word], &bytes)?;
    }
}

/// # Safety
///
/// The request's addresses are valid for what it asks.
unsafe fn answer(Message { kind, words, bytes }: Message) -> (u64, Vec<u8>) {
    let (pointer, length) = (
        ptr::with_exposed_provenance_mut::<u8>(words[0] as usize),
        words[1] as usize,
    );
    let mut word = 0;
    // SAFETY: the caller's promise. Each kind of callback takes at most three words.
    unsafe {
        match kind {
            kind::READ => return (0, slice::from_raw_parts(pointer, length).to_vec()),
            kind::READ_TEXT => return (0, CStr::from_ptr(pointer.cast()).to_bytes().to_vec()),
            kind::FOLDER => {
                return (
                    0,
                    env::current_dir()
                        .unwrap_or_default()
                        .into_os_string()
                        .into_vec(),
                );
            }
            kind::WRITE => pointer.copy_from(bytes.as_ptr(), bytes.len()),
            kind::KEEP => {
                let copy = vec![0u64; bytes.len().div_ceil(8)]
                    .leak()
                    .as_mut_ptr()
                    .cast::<u8>();
                copy.copy_from(bytes.as_ptr(), bytes.len());
                word = copy.expose_provenance() as u64;
            }
            kind::CALL_BACK => {
                let function: unsafe extern "C" fn(u64, u64, u64) -> u64 = mem::transmute(pointer);
                word = function(words[1], words[2], words[3]);
            }
            kind::FIND => {
                let found = EXPORTS.iter().find(|(name, _)| name.as_bytes() == bytes);
                word = found.map_or(0, |&(_, function)| function as usize as u64);
            }
            kind::MAP => {
                let file = fs::File::options()
                    .read(true)
                    .write(true)
                    .open(OsStr::from_bytes(&bytes));
                word = file
                    .is_ok_and(|file| wire::map(&file, words[0], length))
                    .into();
            }
            kind::UNMAP => wire::unmap(words[0], length),
            kind::PRINT => {
                fwrite(bytes.as_ptr(), 1, bytes.len(), stdout);
                fflush(stdout);
            }
            kind::HIRE => word = thread::Builder::new().spawn(help).is_ok().into(),
            _ => {}
        }
    }
    (word, Vec::new())
}
