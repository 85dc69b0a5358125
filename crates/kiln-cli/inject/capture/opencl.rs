//! Watches an OpenCL program's buffers, arguments and launches, as a layer.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::mem::transmute;
use std::sync::{Mutex, OnceLock};
use std::{ptr, slice};

use kiln_record::recording::lock;

use super::wire::{Launch, Message, argument, flag, kind};
use super::{Reader, Result, bytes_answer, is_finished, offer, wait_until};

/// Any handle, or a pointer that is only passed on.
type P = usize;
type Sizes = *const usize;

const INVALID_OPERATION: i32 = -59;
const DEVICE_NAME: u32 = 0x102B;
const QUEUE_CONTEXT: u32 = 0x1090;
const QUEUE_DEVICE: u32 = 0x1091;
const MEM_SIZE: u32 = 0x1102;
const PROGRAM_DEVICES: u32 = 0x1163;
const PROGRAM_SOURCE: u32 = 0x1164;
const PROGRAM_BINARY_SIZES: u32 = 0x1165;
const PROGRAM_BINARIES: u32 = 0x1166;
const PROGRAM_BUILD_OPTIONS: u32 = 0x1182;
const KERNEL_FUNCTION_NAME: u32 = 0x1190;
const KERNEL_NUM_ARGS: u32 = 0x1191;
const KERNEL_PROGRAM: u32 = 0x1194;
const EVENT_STATUS: u32 = 0x11D3;

type Arguments = BTreeMap<u32, (u64, Vec<u8>)>;

/// The dispatch table below this layer.
static NEXT: OnceLock<Vec<usize>> = OnceLock::new();
/// A value is known to be a buffer only by being one of these.
static BUFFERS: Mutex<BTreeSet<P>> = Mutex::new(BTreeSet::new());
static KERNELS: Mutex<BTreeMap<P, Arguments>> = Mutex::new(BTreeMap::new());

/// Defines a caller of each function, and `replace`, which installs each body that follows `=>`.
macro_rules! table {
    ($($index:literal $name:ident($($param:ident: $ty:ty),*) -> $result:ty $(=> $body:expr)?;)*) => {
        $(unsafe fn $name($($param: $ty),*) -> $result {
            // SAFETY: the table was stored before any replacement was installed, and has this entry.
            unsafe {
                let address = NEXT.get().map_or(0, |next| next[$index]);
                transmute::<usize, unsafe extern "system" fn($($ty),*) -> $result>(address)($($param),*)
            }
        })*

        fn replace(table: &mut [*mut c_void]) {
            $(table!(@replace table $index ($($param: $ty),*) -> $result $(=> $body)?);)*
        }
    };
    (@replace $table:ident $index:literal ($($param:ident: $ty:ty),*) -> $result:ty) => {};
    (@replace $table:ident $index:literal ($($param:ident: $ty:ty),*) -> $result:ty => $body:expr) => {{
        unsafe extern "system" fn replacement($($param: $ty),*) -> $result {
            // SAFETY: the program's arguments are passed on, and read only as the driver reads them.
            unsafe { $body }
        }
        if let Some(entry) = $table.get_mut($index).filter(|entry| !entry.is_null()) {
            *entry = replacement as *mut c_void;
        }
    }};
}

table! {
    3 clGetDeviceInfo(device: P, what: u32, room: usize, value: *mut u8, length: *mut usize) -> i32;
    12 clGetCommandQueueInfo(queue: P, what: u32, room: usize, value: *mut u8, length: *mut usize) -> i32;
    18 clReleaseMemObject(buffer: P) -> i32;
    20 clGetMemObjectInfo(buffer: P, what: u32, room: usize, value: *mut u8, length: *mut usize) -> i32;
    32 clGetProgramInfo(program: P, what: u32, room: usize, value: *mut u8, length: *mut usize) -> i32;
    33 clGetProgramBuildInfo(program: P, device: P, what: u32, room: usize, value: *mut u8, length: *mut usize) -> i32;
    39 clGetKernelInfo(kernel: P, what: u32, room: usize, value: *mut u8, length: *mut usize) -> i32;
    42 clGetEventInfo(event: P, what: u32, room: usize, value: *mut u8, length: *mut usize) -> i32;
    44 clReleaseEvent(event: P) -> i32;
    46 clFlush(queue: P) -> i32;
    48 clEnqueueReadBuffer(queue: P, buffer: P, blocks: u32, offset: usize, bytes: usize, to: *mut u8, count: u32, list: *const P, event: *mut P) -> i32;
    50 clEnqueueCopyBuffer(queue: P, from: P, to: P, from_offset: usize, to_offset: usize, bytes: usize, count: u32, list: *const P, event: *mut P) -> i32;
    83 clSetMemObjectDestructorCallback(buffer: P, callback: extern "system" fn(P, P), data: P) -> i32;
    105 clEnqueueMarkerWithWaitList(queue: P, count: u32, list: *const P, event: *mut P) -> i32;

    14 clCreateBuffer(context: P, flags: u64, bytes: usize, host: P, status: *mut i32) -> P =>
        created(clCreateBuffer(context, flags, bytes, host, status));
    82 clCreateSubBuffer(buffer: P, flags: u64, how: u32, region: P, status: *mut i32) -> P =>
        created(clCreateSubBuffer(buffer, flags, how, region, status));
    146 clCreateBufferWithProperties(context: P, list: P, flags: u64, bytes: usize, host: P, status: *mut i32) -> P =>
        created(clCreateBufferWithProperties(context, list, flags, bytes, host, status));
    38 clSetKernelArg(kernel: P, index: u32, bytes: usize, value: *const u8) -> i32 =>
        was_set(clSetKernelArg(kernel, index, bytes, value), (kernel, index), || match value.is_null() {
            true => (argument::SIZE, (bytes as u64).to_ne_bytes().into()),
            false => (argument::VALUE, slice::from_raw_parts(value, bytes).into()),
        });
    134 clSetKernelArgSVMPointer(kernel: P, index: u32, pointer: P) -> i32 =>
        was_set(clSetKernelArgSVMPointer(kernel, index, pointer), (kernel, index), unseen);
    137 clCloneKernel(kernel: P, status: *mut i32) -> P => {
        let (clone, mut kernels) = (clCloneKernel(kernel, status), lock(&KERNELS));
        let arguments = kernels.get(&kernel).cloned().unwrap_or_default();
        kernels.insert(clone, arguments);
        clone
    };
    59 clEnqueueNDRangeKernel(queue: P, kernel: P, rank: u32, offset: Sizes, global: Sizes, local: Sizes, count: u32, list: *const P, event: *mut P) -> i32 =>
        launch((queue, kernel), (rank, [offset, global, local]), (count, list, event), |event| {
            clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, count, list, event)
        });
    60 clEnqueueTask(queue: P, kernel: P, count: u32, list: *const P, event: *mut P) -> i32 =>
        launch((queue, kernel), (1, [&0, &1, &1]), (count, list, event), |event| {
            clEnqueueTask(queue, kernel, count, list, event)
        });
}

/// Puts the replacements into a dispatch table of OpenCL 1.2 or later.
pub fn install(table: &mut [*mut c_void]) {
    const LAST_NEEDED: usize = 105;
    let next = Vec::from_iter(table.iter().map(|&function| function as usize));
    if next.get(LAST_NEEDED).is_some_and(|&function| function != 0) && NEXT.set(next).is_ok() {
        replace(table);
    }
}

unsafe fn created(buffer: P) -> P {
    extern "system" fn forget(buffer: P, _: P) {
        lock(&BUFFERS).remove(&buffer);
    }
    if buffer != 0 && !is_finished() {
        lock(&BUFFERS).insert(buffer);
        // SAFETY: the caller gives a new buffer, and this library is never unloaded.
        unsafe { clSetMemObjectDestructorCallback(buffer, forget, 0) };
    }
    buffer
}

fn unseen() -> (u64, Vec<u8>) {
    (argument::UNSEEN, Vec::new())
}

fn was_set(status: i32, (kernel, index): (P, u32), given: impl FnOnce() -> (u64, Vec<u8>)) -> i32 {
    if status == 0 && !is_finished() {
        lock(&KERNELS)
            .entry(kernel)
            .or_default()
            .insert(index, given());
    }
    status
}

fn check(status: i32) -> Result {
    match status {
        0 => Ok(()),
        _ => Err(format!("OpenCL gave the error {status}")),
    }
}

/// Makes a query that takes the room, the place for the answer, and the place for its length.
fn query(ask: impl Fn(usize, *mut u8, *mut usize) -> i32) -> Result<Vec<u8>> {
    let mut length = 0;
    check(ask(0, ptr::null_mut(), &mut length))?;
    let mut bytes = vec![0; length];
    if length > 0 {
        check(ask(length, bytes.as_mut_ptr(), ptr::null_mut()))?;
    }
    Ok(bytes)
}

type Info = unsafe fn(P, u32, usize, *mut u8, *mut usize) -> i32;

unsafe fn info(ask: Info, object: P, what: u32) -> Result<Vec<u8>> {
    // SAFETY: the caller gives an object that the function takes.
    query(|room, to, length| unsafe { ask(object, what, room, to, length) })
}

fn text(mut bytes: Vec<u8>) -> Vec<u8> {
    while bytes.pop_if(|last| *last == 0).is_some() {}
    bytes
}

/// Reads a number of any size.
fn number(bytes: &[u8]) -> usize {
    match *bytes {
        [a, b, c, d] => u32::from_ne_bytes([a, b, c, d]) as usize,
        _ => bytes.try_into().map_or(0, usize::from_ne_bytes),
    }
}

/// Makes a launch through `enqueue`, which is given the place for the event.
unsafe fn launch(
    (queue, kernel): (P, P),
    geometry: (u32, [Sizes; 3]),
    (count, list, event): (u32, *const P, *mut P),
    enqueue: impl FnOnce(*mut P) -> i32,
) -> i32 {
    // SAFETY: the caller gives what the program passed to the driver.
    unsafe {
        let begin = || {
            (!is_finished()).then_some(())?;
            let connection = offer(&text(
                info(clGetKernelInfo, kernel, KERNEL_FUNCTION_NAME).ok()?,
            ))?;
            let (launch, reader) = connection.check(describe(queue, kernel, geometry))?;
            connection.check(reader.wait(count, list))?;
            connection
                .before(launch, &reader)
                .then_some((connection, reader))
        };
        let Some((connection, reader)) = begin() else {
            return enqueue(event);
        };
        let mut own = 0;
        let place = if event.is_null() { &raw mut own } else { event };
        let status = enqueue(place);
        let ended = check(status).and_then(|()| reader.wait(1, place));
        if connection.check(ended).is_some() {
            connection.after(&reader);
        }
        if own != 0 {
            clReleaseEvent(own);
        }
        status
    }
}

unsafe fn describe(
    queue: P,
    kernel: P,
    (rank, sizes): (u32, [Sizes; 3]),
) -> Result<(Launch, Queue)> {
    // SAFETY: the caller gives the program's objects, and lists that are null or have `rank` sizes.
    unsafe {
        let [offset, size, block] = sizes.map(|list| {
            [0, 1, 2].map(|axis| match !list.is_null() && axis < rank as usize {
                true => *list.add(axis) as u64,
                false => 0,
            })
        });
        let reader = Queue {
            queue,
            device: number(&info(clGetCommandQueueInfo, queue, QUEUE_DEVICE)?),
            program: number(&info(clGetKernelInfo, kernel, KERNEL_PROGRAM)?),
        };
        let mut set = lock(&KERNELS).get(&kernel).cloned().unwrap_or_default();
        let argument = |index| match set.remove(&index).unwrap_or_else(unseen) {
            (argument::VALUE, bytes)
                if bytes.len() == size_of::<P>() && lock(&BUFFERS).contains(&number(&bytes)) =>
            {
                let size = info(clGetMemObjectInfo, number(&bytes), MEM_SIZE)?;
                let words = [&bytes, &size].map(|word| (number(word) as u64).to_ne_bytes());
                Ok((argument::BUFFER, words.concat()))
            }
            other => Ok(other),
        };
        let count = number(&info(clGetKernelInfo, kernel, KERNEL_NUM_ARGS)?) as u32;
        let launch = Launch {
            symbol: text(info(clGetKernelInfo, kernel, KERNEL_FUNCTION_NAME)?),
            device: text(info(clGetDeviceInfo, reader.device, DEVICE_NAME)?),
            module: reader.program as u64,
            flags: flag::OPENCL | (u64::from(offset != [0; 3]) * flag::HAS_OFFSET),
            size,
            block,
            arguments: (0..count).map(argument).collect::<Result<_>>()?,
            ..Launch::default()
        };
        Ok((launch, reader))
    }
}

/// Reads through the queue of the program's launch, which keeps all three alive.
struct Queue {
    queue: P,
    device: P,
    program: P,
}

impl Queue {
    /// Waits for what a command with this list of events would wait for.
    unsafe fn wait(&self, count: u32, list: *const P) -> Result {
        let mut marker = 0;
        // SAFETY: the caller gives a list of events, and the marker is ours.
        unsafe {
            check(clEnqueueMarkerWithWaitList(
                self.queue,
                count,
                list,
                &mut marker,
            ))?;
            clFlush(self.queue);
            let ended = wait_until(|| {
                let status = number(&info(clGetEventInfo, marker, EVENT_STATUS)?) as i32;
                check(status.min(0)).map(|()| status == 0)
            });
            clReleaseEvent(marker);
            ended
        }
    }

    unsafe fn read(&self, buffer: P, offset: usize, length: usize) -> Result<Vec<u8>> {
        let (mut bytes, none, queue) = (vec![0; length], ptr::null_mut::<P>(), self.queue);
        let to = bytes.as_mut_ptr();
        // SAFETY: the caller gives a buffer, the driver checks the range, and each read blocks.
        unsafe {
            let mut status =
                clEnqueueReadBuffer(queue, buffer, 1, offset, length, to, 0, none, none);
            // The host may have no access to the buffer, and can still read a copy.
            if status == INVALID_OPERATION {
                let context = number(&info(clGetCommandQueueInfo, queue, QUEUE_CONTEXT)?);
                let (copy, mut copied) = (clCreateBuffer(context, 0, length, 0, &mut status), 0);
                check(status)?;
                status = clEnqueueCopyBuffer(
                    queue,
                    buffer,
                    copy,
                    offset,
                    0,
                    length,
                    0,
                    none,
                    &mut copied,
                );
                if status == 0 {
                    status = clEnqueueReadBuffer(queue, copy, 1, 0, length, to, 1, &copied, none);
                    clReleaseEvent(copied);
                }
                clReleaseMemObject(copy);
            }
            check(status).map(|()| bytes)
        }
    }

    unsafe fn binary(&self) -> Result<Vec<u8>> {
        // SAFETY: the program is alive, and there is a place of the right size for each binary.
        unsafe {
            let list = |what| {
                let bytes = info(clGetProgramInfo, self.program, what)?;
                Result::Ok(Vec::from_iter(bytes.chunks(size_of::<P>()).map(number)))
            };
            let mut binaries = Vec::from_iter(
                list(PROGRAM_BINARY_SIZES)?
                    .into_iter()
                    .map(|size| vec![0u8; size]),
            );
            let mut places = Vec::from_iter(binaries.iter_mut().map(Vec::as_mut_ptr));
            let (room, to) = (size_of_val(&places[..]), places.as_mut_ptr().cast());
            check(clGetProgramInfo(
                self.program,
                PROGRAM_BINARIES,
                room,
                to,
                ptr::null_mut(),
            ))?;
            let mut each = list(PROGRAM_DEVICES)?.into_iter().zip(binaries);
            Ok(each
                .find(|(device, _)| *device == self.device)
                .unwrap_or_default()
                .1)
        }
    }
}

impl Reader for Queue {
    fn answer(&self, request: &Message) -> Result<Message> {
        let [buffer, offset, length] = [0, 1, 2].map(|index| request.word(index) as usize);
        // SAFETY: the command names only buffers that it was told of, which the launch keeps alive.
        let parts = unsafe {
            match request.kind {
                kind::READ => vec![self.read(buffer, offset, length)?],
                kind::BINARY => vec![self.binary()?],
                _ => vec![
                    text(info(clGetProgramInfo, self.program, PROGRAM_SOURCE)?),
                    text(query(|room, to, length| {
                        clGetProgramBuildInfo(
                            self.program,
                            self.device,
                            PROGRAM_BUILD_OPTIONS,
                            room,
                            to,
                            length,
                        )
                    })?),
                ],
            }
        };
        Ok(bytes_answer(parts))
    }
}
