//! The program that calls the driver: its memory, its callbacks and its output.
//!
//! It is this process, unless `kiln emulate` has named another with [`serve`]. All the `unsafe` that the C API needs is
//! here. It rests on one rule: every address comes from a driver call, whose caller promised what CUDA's manual asks.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, c_char, c_void};
use std::io::Write;
use std::mem::MaybeUninit;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::{ptr, slice};

use kiln_sys::cuda::{CUresult, CUstream};

use super::Result;
use crate::Memory;
use crate::memory::lock;

/// A program in another process.
///
/// # Safety
///
/// What [`Program::share`] gives is valid in this process until [`Program::unshare`].
pub unsafe trait Program: Sync {
    /// Reads its memory.
    fn read(&self, address: u64, into: &mut [u8]);
    /// Reads its memory up to a NUL.
    fn read_text(&self, address: u64) -> Vec<u8>;
    /// Writes its memory.
    fn write(&self, address: u64, bytes: &[u8]);
    /// Gives it a copy of these bytes for good, aligned for a pointer, and says where.
    fn keep(&self, bytes: &[u8]) -> u64;
    /// Calls one of its functions.
    fn call(&self, function: u64, arguments: [u64; 3]) -> u64;
    /// Its address for the driver function with this exported name, or 0.
    fn function(&self, name: &str) -> u64;
    /// Memory that has one address in both processes.
    fn share(&self, bytes: usize) -> Option<*mut u8>;
    /// Gives shared memory back.
    ///
    /// # Safety
    ///
    /// Both values are those of a [`Program::share`], and nothing uses the memory.
    unsafe fn unshare(&self, memory: *mut u8, bytes: usize);
    /// Writes to its standard output.
    fn print(&self, bytes: &[u8]);
    /// Its working folder.
    fn folder(&self) -> PathBuf;
}

static OTHER: OnceLock<&'static dyn Program> = OnceLock::new();

/// Makes this process the driver of `program`, whose calls come through [`call`](super::call).
///
/// # Safety
///
/// Nothing in this process uses [`api`](super::api), before or after.
pub unsafe fn serve(program: &'static dyn Program) {
    OTHER.get_or_init(|| program);
}

pub fn other() -> Option<&'static dyn Program> {
    OTHER.get().copied()
}

pub fn read(address: u64, into: &mut [u8]) {
    match other() {
        _ if into.is_empty() => {}
        Some(program) => program.read(address, into),
        // SAFETY: the module's rule.
        None => unsafe { ptr::copy(pointer(address), into.as_mut_ptr(), into.len()) },
    }
}

pub fn write(address: u64, bytes: &[u8]) {
    match other() {
        _ if bytes.is_empty() => {}
        Some(program) => program.write(address, bytes),
        // SAFETY: the module's rule.
        None => unsafe { ptr::copy(bytes.as_ptr(), pointer(address), bytes.len()) },
    }
}

pub fn pointer<T>(address: u64) -> *mut T {
    ptr::with_exposed_provenance_mut(address as usize)
}

pub fn address<T>(pointer: *const T) -> u64 {
    pointer.expose_provenance() as u64
}

/// A copy of `bytes` that the program may read for good. Equal bytes share one.
pub fn keep<T>(bytes: &[u8]) -> *mut T {
    static KEPT: Mutex<BTreeMap<Vec<u8>, u64>> = Mutex::new(BTreeMap::new());
    let copy = || match other() {
        Some(program) => program.keep(bytes),
        None => {
            let words = vec![0u64; bytes.len().div_ceil(8)].leak();
            let start = address(words.as_mut_ptr());
            write(start, bytes);
            start
        }
    };
    pointer(*lock(&KEPT).entry(bytes.to_vec()).or_insert_with(copy))
}

pub fn keep_text(text: &str) -> *const c_char {
    keep(&[text.as_bytes(), b"\0"].concat())
}

pub fn keep_handles<H>(handles: &[*mut H]) -> *mut *mut H {
    keep(&Vec::from_iter(
        handles
            .iter()
            .flat_map(|handle| handle.addr().to_ne_bytes()),
    ))
}

/// Shows what a kernel printed.
pub fn print(bytes: &[u8]) {
    match other() {
        _ if bytes.is_empty() => {}
        Some(program) => program.print(bytes),
        None => {
            let mut out = std::io::stdout().lock();
            let _ = out.write_all(bytes).and_then(|()| out.flush());
        }
    }
}

/// Most programs show only a failure's code, so `kiln emulate` prints each report and refusal too, once.
pub fn warn(message: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if other().is_some() && lock(&SAID).insert(message.into()) {
        let _ = std::io::stderr().write_all(format!("kiln emulate: {message}\n").as_bytes());
    }
}

pub fn read_file(path: In<c_char>) -> Result<Vec<u8>> {
    let path = path.text()?;
    let folder = other().map(Program::folder).unwrap_or_default();
    std::fs::read(folder.join(&path))
        .map_err(|error| failure!(CUDA_ERROR_FILE_NOT_FOUND, "cannot read {path}: {error}"))
}

/// Allocates memory that both the program and kernels can reach.
pub fn allocate_shared(memory: &Memory, bytes: usize) -> Result<u64> {
    let Some(program) = other() else {
        return Ok(memory.allocate_host(bytes as u64)?);
    };
    let Some(shared) = program.share(bytes) else {
        fail!(
            CUDA_ERROR_OUT_OF_MEMORY,
            "the host has no room for {bytes} bytes"
        );
    };
    // SAFETY: it is valid until `release_shared`.
    Ok(unsafe { memory.map_host(shared, bytes)? })
}

/// Ends what [`allocate_shared`] began, once it is freed and all work that began before that has ended.
pub fn release_shared(address: u64, bytes: usize) {
    if let Some(program) = other() {
        // SAFETY: as just said.
        unsafe { program.unshare(pointer(address), bytes) }
    }
}

/// Lets kernels reach the program's own memory. It cannot be done for another process.
pub fn register(memory: &Memory, address: u64, bytes: usize) -> Result {
    if other().is_none() {
        // SAFETY: the module's rule. Unregistering waits for running work, and whole words lie in the same pages.
        unsafe { memory.map_host(pointer(address), bytes)? };
    }
    Ok(())
}

/// One of the program's functions, with its arguments.
#[derive(Clone, Copy)]
pub enum Callback {
    Host(unsafe extern "system" fn(*mut c_void), u64),
    Stream(
        unsafe extern "system" fn(CUstream, CUresult, *mut c_void),
        u64,
        u64,
    ),
}

impl Callback {
    /// After a fault, CUDA skips host functions and tells stream callbacks.
    pub fn call(self, status: CUresult) {
        match (self, other()) {
            (Self::Host(..), _) if status != CUresult::CUDA_SUCCESS => {}
            (Self::Host(function, data), Some(program)) => {
                _ = program.call(function as usize as u64, [data, 0, 0])
            }
            (Self::Stream(function, stream, data), Some(program)) => {
                program.call(function as usize as u64, [stream, status.0.into(), data]);
            }
            // SAFETY: the module's rule.
            (Self::Host(function, data), None) => unsafe { function(pointer(data)) },
            // SAFETY: the module's rule.
            (Self::Stream(function, stream, data), None) => unsafe {
                function(pointer(stream), status, pointer(data))
            },
        }
    }
}

/// Asks the program how much shared memory a block of this size needs.
pub fn shared_bytes_of(function: unsafe extern "system" fn(i32) -> usize, threads: i32) -> usize {
    match other() {
        Some(program) => program.call(function as usize as u64, [threads as u64, 0, 0]) as usize,
        // SAFETY: the module's rule.
        None => unsafe { function(threads) },
    }
}

/// A `const T*` of the program. `T` is a C type, for which all bits are valid.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct In<T>(pub *const T);

/// A `T*` of the program. What is written through it has no padding.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Out<T>(pub *mut T);

/// A `void*` of the program.
pub type Untyped = *mut c_void;

fn non_null<T>(pointer: *const T) -> Result<u64> {
    match address(pointer) {
        0 => fail!(CUDA_ERROR_INVALID_VALUE, "a pointer argument is null"),
        address => Ok(address),
    }
}

impl<T: Copy> In<T> {
    pub fn get(self) -> Result<T> {
        let (address, mut value) = (non_null(self.0)?, MaybeUninit::<T>::zeroed());
        // SAFETY: the module's rule. The bytes are the value's own, and any bits are a `T`.
        unsafe {
            let Some(program) = other() else {
                return Ok(self.0.read_unaligned());
            };
            program.read(
                address,
                slice::from_raw_parts_mut(value.as_mut_ptr().cast(), size_of::<T>()),
            );
            Ok(value.assume_init())
        }
    }

    pub fn list(self, count: usize) -> Result<Vec<T>> {
        (0..count)
            .map(|index| In(self.0.wrapping_add(index)).get())
            .collect()
    }

    /// The bytes up to a NUL.
    pub fn terminated(self) -> Result<Vec<u8>> {
        let address = non_null(self.0)?;
        Ok(match other() {
            Some(program) => program.read_text(address),
            // SAFETY: the module's rule.
            None => unsafe { CStr::from_ptr(self.0.cast()) }.to_bytes().to_vec(),
        })
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.terminated()?).into())
    }

    pub fn bytes(self, count: usize) -> Result<Vec<u8>> {
        let mut bytes = buffer(count)?;
        read(non_null(self.0)?, &mut bytes);
        Ok(bytes)
    }
}

/// Zeroed bytes, where the program chose how many.
pub fn buffer(count: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if bytes.try_reserve_exact(count).is_err() {
        fail!(
            CUDA_ERROR_OUT_OF_MEMORY,
            "the host has no room for {count} bytes"
        );
    }
    bytes.resize(count, 0);
    Ok(bytes)
}

impl<T: Copy> Out<T> {
    pub fn set(self, value: T) -> Result {
        let address = non_null(self.0)?;
        match other() {
            // SAFETY: the bytes are the value's own, and it has no padding.
            Some(program) => program.write(address, unsafe {
                slice::from_raw_parts((&raw const value).cast(), size_of::<T>())
            }),
            // SAFETY: the module's rule.
            None => unsafe { self.0.write_unaligned(value) },
        }
        Ok(())
    }

    /// For a result that the program need not ask for.
    pub fn set_if_wanted(self, value: T) -> Result {
        if self.0.is_null() {
            Ok(())
        } else {
            self.set(value)
        }
    }

    pub fn input(self) -> In<T> {
        In(self.0)
    }

    pub fn at(self, index: usize) -> Self {
        Self(self.0.wrapping_add(index))
    }

    /// The field at this offset, which has type `U`.
    pub fn field<U>(self, offset: usize) -> Out<U> {
        Out(self.0.wrapping_byte_add(offset).cast())
    }

    /// Fills a list that has room for `count`, or if there is none only tells its length.
    pub fn set_list(self, count: Out<usize>, values: &[T]) -> Result {
        if self.0.is_null() {
            return count.set(values.len());
        }
        let values = &values[..values.len().min(count.input().get()?)];
        (values.iter().enumerate()).try_for_each(|(index, &value)| self.at(index).set(value))?;
        count.set(values.len())
    }
}

impl Out<c_char> {
    /// Writes as much of `text` as fits in `room` bytes with its NUL, and gives the length of that.
    pub fn set_text(self, room: usize, text: &str) -> Result<usize> {
        let length = text.len().min(room.saturating_sub(1));
        if room > 0 {
            write(
                non_null(self.0)?,
                &[&text.as_bytes()[..length], b"\0"].concat(),
            );
        }
        Ok(length)
    }
}
