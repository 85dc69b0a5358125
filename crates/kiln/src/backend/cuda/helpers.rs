//! kiln's own kernels, for graphs. They are PTX, so they need no compiler but the driver's.

use super::Context;
use crate::Result;
use crate::format::c_string;
use crate::vocabulary::{Fill, FunctionHandle, Handle};

#[derive(Clone, Copy)]
pub(super) enum Helper {
    Condition,
    Fill,
}

/// Only device code can decide a conditional node. This kernel passes it a flag from memory.
/// Where kernels can overlap, its comment becomes a wait, so that it may start early.
const CONDITION_PTX: &str = "
.version 8.3
.target sm_50
.address_size 64
.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
.visible .entry kiln_condition(.param .u64 condition, .param .u64 flag)
{
    .reg .b64 %handle, %address;
    .reg .b32 %value;
    // wait
    ld.param.u64 %handle, [condition];
    ld.param.u64 %address, [flag];
    ld.u32 %value, [%address];
    {
        .param .b64 first;
        .param .b32 second;
        st.param.b64 [first], %handle;
        st.param.b32 [second], %value;
        call.uni cudaGraphSetConditional, (first, second);
    }
    ret;
}
";

/// The driver runs a graph's memsets one at a time, so independent chains would wait for each other.
/// Each thread of this kernel stores 4, 8 or 16 bytes.
const FILL_PTX: &str = "
.version 6.0
.target sm_50
.address_size 64
.visible .entry kiln_fill(
    .param .u64 to, .param .u64 stores, .param .u64 width, .param .u64 low, .param .u64 high)
{
    .reg .pred %done, %is4, %is8, %is16;
    .reg .b32 %block, %size, %thread, %word;
    .reg .b64 %to, %stores, %width, %low, %high, %index, %within;
    ld.param.u64 %to, [to];
    ld.param.u64 %stores, [stores];
    ld.param.u64 %width, [width];
    ld.param.u64 %low, [low];
    ld.param.u64 %high, [high];
    mov.u32 %block, %ctaid.x;
    mov.u32 %size, %ntid.x;
    mov.u32 %thread, %tid.x;
    cvt.u64.u32 %within, %thread;
    mad.wide.u32 %index, %block, %size, %within;
    setp.ge.u64 %done, %index, %stores;
    @%done ret;
    cvta.to.global.u64 %to, %to;
    mad.lo.u64 %to, %index, %width, %to;
    cvt.u32.u64 %word, %low;
    setp.eq.u64 %is4, %width, 4;
    setp.eq.u64 %is8, %width, 8;
    setp.eq.u64 %is16, %width, 16;
    @%is4 st.global.u32 [%to], %word;
    @%is8 st.global.u64 [%to], %low;
    @%is16 st.global.v2.u64 [%to], {%low, %high};
    ret;
}
";

/// The arguments of `kiln_fill`, if the fill is made of equal, aligned stores.
pub(super) fn fill_arguments(fill: &Fill) -> Option<[u64; 5]> {
    let (to, bytes) = (
        fill.memory.address() + fill.offset as u64,
        fill.bytes as u64,
    );
    let width = 1 << (to | bytes | 16).trailing_zeros();
    let (stores, pattern) = (bytes / width, &fill.pattern);
    let word = |start: usize| {
        u64::from_le_bytes(std::array::from_fn(|i| {
            pattern[(start + i) % pattern.len()]
        }))
    };
    let fits = width >= 4 && width.is_multiple_of(pattern.len() as u64) && stores < 1 << 38;
    fits.then(|| [to, stores, width, word(0), word(8)])
}

impl Context {
    /// Loads the kernel on first use.
    pub(super) fn helper(&self, helper: Helper) -> Result<FunctionHandle> {
        let (ptx, name) = match helper {
            Helper::Condition => (CONDITION_PTX, c"kiln_condition"),
            Helper::Fill => (FILL_PTX, c"kiln_fill"),
        };
        // SAFETY: the PTX and the name end in NULs.
        let load = || unsafe {
            let ptx = c_string(&match helper {
                Helper::Condition if self.is_hopper => ptx
                    .replace("sm_50", "sm_90")
                    .replace("// wait", "griddepcontrol.wait;"),
                _ => ptx.into(),
            })?;
            let module = cu_get!(self, cuModuleLoadData(ptx.as_ptr().cast()))?;
            let function = cu_get!(self, cuModuleGetFunction(module, name.as_ptr()))?;
            Ok((Handle::new(module), Handle::new(function)))
        };
        let loaded = self.helpers[helper as usize].get_or_init(load).clone();
        loaded.map(|(_, function)| function)
    }
}
