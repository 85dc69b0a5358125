//! The OpenCL functions that are called or replaced, with their places in the ICD dispatch table.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::c_void;
use std::mem::transmute;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::{Work, enqueue, wait};

/// Any handle or pointer.
pub type P = *mut c_void;
/// Three sizes.
pub type Sizes = *const usize;

pub const PROFILING_ENABLE: u64 = 1 << 1;
const QUEUE_PROPERTIES: u64 = 0x1093;

/// An OpenCL function that the profiler calls or replaces.
#[derive(Debug)]
pub struct Hook {
    /// Its C name.
    pub name: &'static str,
    /// Its place in the ICD dispatch table.
    pub index: usize,
    /// What the program should call in its place, if anything.
    pub replacement: Option<P>,
}

/// The original functions, by their place in the dispatch table.
pub static NEXT: [AtomicPtr<c_void>; 132] = [const { AtomicPtr::new(ptr::null_mut()) }; 132];

/// Defines a caller of each function in `next`, and each replacement, whose body follows `=>`.
macro_rules! table {
    ($($index:literal $name:ident($($param:ident: $ty:ty),*) -> $result:ty $(=> $body:expr)?;)*) => {
        pub mod next {
            use super::*;
            $(pub unsafe fn $name($($param: $ty),*) -> $result {
                // SAFETY: this function was installed here before anything that calls it was.
                unsafe {
                    let function: unsafe extern "system" fn($($ty),*) -> $result =
                        transmute(NEXT[$index].load(Ordering::Acquire));
                    function($($param),*)
                }
            })*
        }

        pub fn hooks() -> Vec<Hook> {
            vec![$(Hook {
                name: stringify!($name),
                index: $index,
                replacement: table!(@replacement ($($param: $ty),*) -> $result $(=> $body)?),
            }),*]
        }
    };
    (@replacement ($($param:ident: $ty:ty),*) -> $result:ty) => { None };
    (@replacement ($($param:ident: $ty:ty),*) -> $result:ty => $body:expr) => {{
        unsafe extern "system" fn replacement($($param: $ty),*) -> $result {
            // SAFETY: the program's arguments are passed on, and read only as the driver reads them.
            unsafe { $body }
        }
        Some(replacement as P)
    }};
}

/// Most commands take a queue first, and a wait list and a place for the event last.
macro_rules! with_commands {
    ({ $($others:tt)* } $($index:literal $name:ident($($param:ident: $ty:ty),*) => $work:expr;)*) => {
        table! {
            $($others)*
            $($index $name(queue: P, $($param: $ty,)* count: u32, list: P, event: *mut P) -> i32 =>
                enqueue(stringify!($name), queue, event, || $work, |event| {
                    next::$name(queue, $($param,)* count, list, event)
                });
            )*
        }
    };
}

with_commands! {
    {
        3 clGetDeviceInfo(device: P, what: u32, size: usize, value: P, length: *mut usize) -> i32;
        12 clGetCommandQueueInfo(queue: P, what: u32, size: usize, value: P, length: *mut usize) -> i32;
        21 clGetImageInfo(image: P, what: u32, size: usize, value: P, length: *mut usize) -> i32;
        39 clGetKernelInfo(kernel: P, what: u32, size: usize, value: P, length: *mut usize) -> i32;
        40 clGetKernelWorkGroupInfo(kernel: P, device: P, what: u32, size: usize, value: P, length: *mut usize) -> i32;
        42 clGetEventInfo(event: P, what: u32, size: usize, value: P, length: *mut usize) -> i32;
        43 clRetainEvent(event: P) -> i32;
        44 clReleaseEvent(event: P) -> i32;
        45 clGetEventProfilingInfo(event: P, what: u32, size: usize, value: P, length: *mut usize) -> i32;
        41 clWaitForEvents(count: u32, list: P) -> i32 =>
            wait("clWaitForEvents", || next::clWaitForEvents(count, list));
        47 clFinish(queue: P) -> i32 => wait("clFinish", || next::clFinish(queue));
        9 clCreateCommandQueue(context: P, device: P, flags: u64, status: *mut i32) -> P =>
            super::created(next::clCreateCommandQueue(context, device, flags | PROFILING_ENABLE, status));
        123 clCreateCommandQueueWithProperties(context: P, device: P, list: *const u64, status: *mut i32) -> P => {
            let list = with_profiling(list);
            super::created(next::clCreateCommandQueueWithProperties(context, device, list.as_ptr(), status))
        };
        56 clEnqueueMapBuffer(queue: P, buffer: P, blocking: u32, flags: u64, offset: usize, size: usize, count: u32, list: P, event: *mut P, status: *mut i32) -> P => {
            let mut mapped = ptr::null_mut();
            enqueue("clEnqueueMapBuffer", queue, event, || Work::Copy("memmap", Some(size)), |event| {
                mapped = next::clEnqueueMapBuffer(queue, buffer, blocking, flags, offset, size, count, list, event, status);
                -i32::from(mapped.is_null())
            });
            mapped
        };
    }
    48 clEnqueueReadBuffer(buffer: P, blocking: u32, offset: usize, size: usize, host: P) =>
        Work::Copy("memcpyDtoH", Some(size));
    49 clEnqueueWriteBuffer(buffer: P, blocking: u32, offset: usize, size: usize, host: P) =>
        Work::Copy("memcpyHtoD", Some(size));
    50 clEnqueueCopyBuffer(from: P, to: P, from_offset: usize, to_offset: usize, size: usize) =>
        Work::Copy("memcpyDtoD", Some(size));
    51 clEnqueueReadImage(image: P, blocking: u32, origin: Sizes, region: Sizes, row: usize, slice: usize, host: P) =>
        Work::image("memcpyAtoH", image, region);
    52 clEnqueueWriteImage(image: P, blocking: u32, origin: Sizes, region: Sizes, row: usize, slice: usize, host: P) =>
        Work::image("memcpyHtoA", image, region);
    53 clEnqueueCopyImage(from: P, to: P, from_origin: Sizes, to_origin: Sizes, region: Sizes) =>
        Work::image("memcpyAtoA", from, region);
    54 clEnqueueCopyImageToBuffer(from: P, to: P, origin: Sizes, region: Sizes, offset: usize) =>
        Work::image("memcpyAtoD", from, region);
    55 clEnqueueCopyBufferToImage(from: P, to: P, offset: usize, origin: Sizes, region: Sizes) =>
        Work::image("memcpyDtoA", to, region);
    58 clEnqueueUnmapMemObject(memory: P, mapped: P) => Work::Copy("memunmap", None);
    59 clEnqueueNDRangeKernel(kernel: P, rank: u32, offset: Sizes, global: Sizes, local: Sizes) =>
        Work::Kernel(kernel, sizes(global, rank), sizes(local, rank));
    60 clEnqueueTask(kernel: P) => Work::Kernel(kernel, Some([1; 3]), Some([1; 3]));
    86 clEnqueueReadBufferRect(buffer: P, blocking: u32, origin: Sizes, host_origin: Sizes, region: Sizes, row: usize, slice: usize, host_row: usize, host_slice: usize, host: P) =>
        Work::Copy("memcpyDtoH", volume(region));
    87 clEnqueueWriteBufferRect(buffer: P, blocking: u32, origin: Sizes, host_origin: Sizes, region: Sizes, row: usize, slice: usize, host_row: usize, host_slice: usize, host: P) =>
        Work::Copy("memcpyHtoD", volume(region));
    88 clEnqueueCopyBufferRect(from: P, to: P, from_origin: Sizes, to_origin: Sizes, region: Sizes, from_row: usize, from_slice: usize, to_row: usize, to_slice: usize) =>
        Work::Copy("memcpyDtoD", volume(region));
    102 clEnqueueFillBuffer(buffer: P, pattern: P, pattern_size: usize, offset: usize, size: usize) =>
        Work::Fill(size);
    129 clEnqueueSVMMemcpy(blocking: u32, to: P, from: P, size: usize) =>
        Work::Copy("memcpy", Some(size));
    130 clEnqueueSVMMemFill(to: P, pattern: P, pattern_size: usize, size: usize) => Work::Fill(size);
}

/// # Safety
///
/// `list` must be null or hold `rank` sizes.
unsafe fn sizes(list: Sizes, rank: u32) -> Option<[usize; 3]> {
    if list.is_null() {
        return None;
    }
    let mut sizes = [1; 3];
    // SAFETY: the caller vouches for the length.
    unsafe { sizes.as_mut_ptr().copy_from(list, rank.min(3) as usize) };
    Some(sizes)
}

/// # Safety
///
/// `region` must be null or hold three sizes.
pub unsafe fn volume(region: Sizes) -> Option<usize> {
    // SAFETY: the caller vouches for the length.
    unsafe { sizes(region, 3) }?
        .into_iter()
        .try_fold(1, usize::checked_mul)
}

/// # Safety
///
/// `list` must be null, or pairs of a name and a value that end with a zero name.
unsafe fn with_profiling(mut list: *const u64) -> Vec<u64> {
    let mut changed = vec![QUEUE_PROPERTIES, PROFILING_ENABLE];
    // SAFETY: the caller vouches for the list.
    unsafe {
        while !list.is_null() && *list != 0 {
            match [*list, *list.add(1)] {
                [QUEUE_PROPERTIES, flags] => changed[1] |= flags,
                pair => changed.extend(pair),
            }
            list = list.add(2);
        }
    }
    changed.push(0);
    changed
}
