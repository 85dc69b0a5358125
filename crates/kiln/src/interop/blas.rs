//! cuBLAS on a stream or a recorder, with its workspace handled.

use std::fmt;
use std::sync::Arc;

use cudarc::cublas::result::CublasError;
use cudarc::cublas::{CudaBlas, sys};
use cudarc::driver::CudaStream;

use super::{ForeignError, Loan};
use crate::error::bail;
use crate::{Buffer, Device, Enqueue, Error, Result, Stream};

/// Calls that share a workspace run one after the other, so this many can overlap in a graph.
const WORKSPACES: usize = 3;

/// A cuBLAS handle that follows the stream or recorder that it is used on. It needs the feature
/// `cublas`.
///
/// Without a workspace cuBLAS allocates inside a capture, and the graph would run step by step.
/// This keeps three of the size that NVIDIA recommends: 32 MiB from compute capability 9.0, else
/// 4 MiB. A stream and a recorder get the same size, and so cuBLAS picks the same kernels.
///
/// ```no_run
/// use cudarc::cublas::{Gemm, GemmConfig};
/// use kiln::interop::cudarc::Blas;
/// use kiln::prelude::*;
///
/// fn square(
///     queue: &impl Enqueue,
///     blas: &mut Blas,
///     shape: GemmConfig<f32>,
///     a: &Buffer<f32>,
/// ) -> kiln::Result<Buffer<f32>> {
///     let mut product = queue.zeros(a.len())?;
///     // SAFETY: `shape` fits both buffers, and the call touches no other memory.
///     unsafe {
///         blas.lend(queue, |blas, loan| {
///             let a = loan.slice(a)?;
///             Ok(blas.gemm(shape, &a, &a, &mut loan.slice_mut(&mut product)?)?)
///         })?
///     };
///     Ok(product)
/// }
/// ```
pub struct Blas {
    handle: CudaBlas,
    /// Where the handle rests between calls, so that it keeps no other stream alive.
    home: Arc<CudaStream>,
    workspaces: Vec<Buffer<u8>>,
}

impl Blas {
    /// Makes a handle for the stream's device. It is an error if cuBLAS is not installed.
    pub fn new(stream: &Stream) -> Result<Self> {
        let (device, home) = (stream.device(), stream.cudarc()?);
        // SAFETY: cuBLAS is safe to load. Without this check cudarc would panic.
        if !unsafe { sys::is_culib_present() } {
            bail!(
                Unavailable,
                "cuBLAS was not found; put the folder of its library on the loader's path"
            );
        }
        let is_large = device.info().compute_capability >= Some((9, 0));
        // SAFETY: only cuBLAS sees them, and it expects nothing of their contents.
        let workspace = |_| unsafe { stream.uninit(if is_large { 32 << 20 } else { 4 << 20 }) };
        let labelled = |memory: Buffer<u8>| memory.with_label("cuBLAS's workspace");
        let workspaces = (0..WORKSPACES)
            .map(workspace)
            .map(|made| made.map(labelled));
        let _entered = device.enter()?;
        Ok(Self {
            handle: CudaBlas::new(home.clone())?,
            workspaces: workspaces.collect::<Result<_>>()?,
            home,
        })
    }

    /// Like [`Enqueue::lend`], with the handle set to the lent stream and given a workspace. In a
    /// graph the work is ordered only by the memory that the loan gives, as a launch is.
    ///
    /// # Safety
    /// As for [`Enqueue::lend`], and the work touches no memory but what the loan gives. A result
    /// that cuBLAS returns through a pointer to the host cannot be recorded.
    pub unsafe fn lend<'env, R>(
        &'env mut self,
        queue: &'env impl Enqueue,
        calls: impl FnOnce(&CudaBlas, &Loan<'env>) -> Result<R, ForeignError>,
    ) -> Result<R> {
        // Taking turns gives every recording of the same calls the same edges.
        self.workspaces.rotate_left(1);
        let (handle, workspace) = (&mut self.handle, self.workspaces[0].span());
        // SAFETY: the caller's promise. The loan orders the workspace, and keeps it for a graph.
        unsafe {
            let result = queue.lend(|loan| {
                let address = loan.lend_privately(workspace.written())?.cuda()?;
                loan.is_complete.set(true);
                // Setting the stream drops the workspace, so it comes first.
                handle.set_stream(loan.cudarc()?)?;
                sys::cublasSetWorkspace_v2(*handle.handle(), address as _, workspace.bytes)
                    .result()?;
                calls(handle, loan)
            });
            let rested = handle.set_stream(self.home.clone());
            let result = result?;
            rested?;
            Ok(result)
        }
    }

    /// The device that it works on.
    pub fn device(&self) -> &Device {
        self.workspaces[0].device()
    }
}

impl From<CublasError> for Error {
    fn from(error: CublasError) -> Self {
        Self::other(error).context("cuBLAS failed")
    }
}

impl fmt::Debug for Blas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Blas(on {})", self.device())
    }
}
