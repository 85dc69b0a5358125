//! Launches with no `unsafe`.

pub mod accesses;
pub mod fuzz;
pub mod holes;
pub mod nan;
pub mod refusals;
pub mod waits;

use kiln::prelude::*;
use kiln::{ErrorKind, SafeKernel};

use crate::support::{build_both, refused};

/// The kernel `k` of `text`, whose first line is line 4.
fn safe(device: &Device, text: &str) -> kiln::Result<SafeKernel> {
    build_both(device, text)?.safe_kernel("k")
}

/// A module with the kernel `k(.u64 x, .u32 n)`, which starts with those in `%x` and `%n`.
fn ptx_text(outside: &str, body: &str) -> String {
    format!(
        ".version 7.8\n.target sm_80\n.address_size 64\n{outside}\n.visible .entry k(.param .u64 x, .param .u32 n) {{
        .reg .b64 %x, %a, %b; .reg .b32 %n, %i, %v<8>; .reg .pred %p; ld.param.u64 %x, [x]; ld.param.u32 %n, [n];
        {body} }}"
    )
}

/// Loads [`ptx_text`].
fn ptx(device: &Device, outside: &str, body: &str) -> kiln::Result<Module> {
    device.load(
        &kiln::build::Binary::new("k.ptx", ptx_text(outside, body))?,
        &kiln::build::JitOptions::new(),
    )
}

/// Asserts that the stream's next wait fails with `words`, and that the one after it does not.
#[track_caller]
fn fails(stream: &Stream, words: &[&str]) {
    refused(stream.synchronize(), ErrorKind::Check, words);
    stream.synchronize().unwrap();
}

fn one() -> Dims {
    Dims::grid(1).block(1)
}
