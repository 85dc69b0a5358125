//! Compiles a launch's kernel again, for that very launch.

use std::time::Instant;

use kiln::prelude::*;
use kiln::signature::Scalar;

use super::launch::{BufferArg, Launch};
use crate::error::{Error, ErrorKind, Result};
use crate::job::Plan;

/// The largest array whose contents kiln compiles into a kernel.
const CONSTANT_BYTES: usize = 512;

/// A module that knows its source, as one that is loaded from a binary does not.
pub fn module_with_source(device: &Device, plan: &Plan, files: &[Vec<u8>]) -> Result<Module> {
    let source = (plan.build).source_from(files.iter().map(Vec::as_slice).collect())?;
    Ok(device.build(&source, &plan.build.add_to(BuildOptions::new())?)?)
}

/// Whether it looks like a tensor's sizes or strides: a few integers that the kernel only reads.
fn suits_a_constant(buffer: &BufferArg) -> bool {
    use Scalar::{Bf16, F16, F32, F64};
    let contents = &buffer.memory.borrow().contents;
    let is_integer = !matches!(contents.layout.scalar, None | Some(F16 | Bf16 | F32 | F64));
    is_integer
        && !buffer.is_writable
        && !contents.has_pointers()
        && (1..=CONSTANT_BYTES).contains(&contents.bytes())
}

impl Launch {
    /// A kernel that cannot be specialised fails as one that does not compile.
    pub fn specialize(&mut self, stream: &Stream) -> Result<()> {
        let started = Instant::now();
        for buffer in self.buffers.iter_mut().filter(|b| suits_a_constant(b)) {
            let bytes = buffer.memory.borrow().download_first(stream)?;
            // As bytes, any eight in a row might look like an address, and would not be compiled in.
            let words: Vec<u32> = bytemuck::pod_collect_to_vec(&bytes);
            buffer.constant = Some(stream.constant(&words)?);
        }
        let specialized = self.with_args(|dims, args| self.kernel.specialize(dims, args));
        self.kernel = specialized.map_err(|error| match error.kind() {
            kiln::ErrorKind::Unsupported => Error::new(ErrorKind::Compile, error.to_string()),
            _ => error.into(),
        })?;
        self.rebuild_seconds += started.elapsed().as_secs_f64();
        Ok(())
    }
}
