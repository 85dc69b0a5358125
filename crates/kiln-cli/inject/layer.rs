//! The message points of an OpenCL layer.

use std::ffi::c_void;
use std::ptr;
use std::sync::Once;

use kiln_record::opencl;

const INVALID_VALUE: i32 = -30;
const LAYER_API_VERSION: u32 = 0x4240;
const LAYER_NAME: u32 = 0x4241;

type Table = *const *mut c_void;

#[unsafe(no_mangle)]
unsafe extern "system" fn clGetLayerInfo(
    what: u32,
    size: usize,
    value: *mut u8,
    length: *mut usize,
) -> i32 {
    let answer: &[u8] = match what {
        LAYER_API_VERSION => &100u32.to_ne_bytes(),
        LAYER_NAME => b"kiln profile\0",
        _ => return INVALID_VALUE,
    };
    if !value.is_null() && size < answer.len() {
        return INVALID_VALUE;
    }
    // SAFETY: the loader passes null or places for the answers, and the size was checked.
    unsafe {
        if !value.is_null() {
            value.copy_from(answer.as_ptr(), answer.len());
        }
        if !length.is_null() {
            *length = answer.len();
        }
    }
    0
}

/// Gives the loader a copy of its dispatch table, with our replacements in it.
#[unsafe(no_mangle)]
unsafe extern "system" fn clInitLayer(
    count: u32,
    below: Table,
    our_count: *mut u32,
    ours: *mut Table,
) -> i32 {
    if below.is_null() || our_count.is_null() || ours.is_null() {
        return INVALID_VALUE;
    }
    // SAFETY: the loader passes a table of `count` OpenCL functions, and places for the answers.
    unsafe {
        let below = std::slice::from_raw_parts(below, count as usize);
        let table = below.to_vec().leak();
        if crate::connect() {
            static ATTACHED: Once = Once::new();
            ATTACHED.call_once(opencl::attach);
            for hook in
                opencl::hooks(|hook| below.get(hook.index).copied().unwrap_or(ptr::null_mut()))
            {
                table[hook.index] = hook.replacement.unwrap_or(below[hook.index]);
            }
            if crate::capture::is_asked_for() {
                crate::capture::opencl::install(table);
            }
        }
        (*our_count, *ours) = (count, table.as_ptr());
    }
    0
}

/// ocl-icd 2.3.5 skips a layer that lacks this or `clDeinitLayer`, without a word.
#[unsafe(no_mangle)]
unsafe extern "system" fn clInitLayerWithProperties(
    count: u32,
    below: Table,
    our_count: *mut u32,
    ours: *mut Table,
    _properties: *const u64,
) -> i32 {
    // SAFETY: the arguments mean the same.
    unsafe { clInitLayer(count, below, our_count, ours) }
}

#[unsafe(no_mangle)]
extern "system" fn clDeinitLayer() -> i32 {
    0
}
