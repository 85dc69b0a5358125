//! OpenCL kernels and their launches.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use kiln_sys::cudart::cudaFuncCache;
use kiln_sys::opencl::*;

use super::Context;
use crate::Result;
use crate::error::bail;
use crate::signature::Scalar;
use crate::sync::lock;
use crate::vocabulary::{
    Arguments, Function, FunctionHandle, Geometry, Handle, Limits, ModuleHandle, TensorLayout,
};

impl Context {
    pub fn function(
        &self,
        program: ModuleHandle,
        symbol: &CStr,
    ) -> Result<(FunctionHandle, Limits)> {
        // SAFETY: the program is built.
        let kernel =
            Handle::new(unsafe { cl_new!(self, clCreateKernel(program.get(), symbol.as_ptr()))? });
        let limits = self
            .limits(kernel)
            .inspect_err(|_| self.release_function(kernel))?;
        Ok((kernel, limits))
    }

    fn limits(&self, kernel: FunctionHandle) -> Result<Limits> {
        macro_rules! get {
            ($name:expr, $ty:ty) => {
                // SAFETY: the kernel is alive, and the value has the size that is passed.
                unsafe { cl_get!(self, clGetKernelWorkGroupInfo(kernel.get(), self.device, $name) -> $ty)? }
            };
        }
        let required = get!(CL_KERNEL_COMPILE_WORK_GROUP_SIZE, [usize; 3]);
        Ok(Limits {
            registers: None,
            requires_cluster: false,
            shared_bytes: get!(CL_KERNEL_LOCAL_MEM_SIZE, u64) as usize,
            private_bytes: get!(CL_KERNEL_PRIVATE_MEM_SIZE, u64) as usize,
            max_block_threads: get!(CL_KERNEL_WORK_GROUP_SIZE, usize),
            required_block: Some(required).filter(|block| !block.contains(&0)),
        })
    }

    pub fn release_function(&self, kernel: FunctionHandle) {
        // SAFETY: its owner gives it up. OpenCL keeps the object for work in flight.
        let _ = unsafe { self.api.clReleaseKernel(kernel.get()) };
    }

    /// OpenCL has no such setting.
    pub fn set_cache_preference(&self, _: FunctionHandle, _: cudaFuncCache) -> Result<()> {
        Ok(())
    }

    /// A kernel need not ask.
    pub fn allow_shared(&self, _: FunctionHandle, _bytes: usize) -> Result<()> {
        Ok(())
    }

    pub fn resident_blocks(
        &self,
        _: FunctionHandle,
        _threads: usize,
        _shared_bytes: usize,
    ) -> Result<usize> {
        bail!(Unsupported, "OpenCL does not tell a kernel's occupancy")
    }

    pub fn encode_tensor_map(
        &self,
        _: &TensorLayout,
        _: Scalar,
        _address: u64,
    ) -> Result<[u8; 128]> {
        bail!(Unsupported, "OpenCL has no tensor maps")
    }

    pub fn unload(&self, program: ModuleHandle) {
        // SAFETY: its owner gives it up.
        let _ = unsafe { self.api.clReleaseProgram(program.get()) };
    }

    /// # Safety
    /// The launch was checked against this kernel, and its contract holds.
    #[inline]
    pub unsafe fn launch(
        &self,
        queue: cl_command_queue,
        function: &Function,
        geometry: &Geometry,
        args: impl Arguments,
    ) -> Result<()> {
        let kernel = function.handle.get();
        let global: [usize; 3] = std::array::from_fn(|d| geometry.grid[d] * geometry.block[d]);
        let (rank, global, block) = (
            geometry.rank.into(),
            global.as_ptr(),
            geometry.block.as_ptr(),
        );
        let _arguments = lock(&function.arguments);
        // SAFETY: the caller's promise. The driver copies each argument before it returns.
        unsafe {
            for (index, (address, bytes)) in args.enumerate() {
                cl!(
                    self,
                    clSetKernelArg(kernel, index as u32, bytes, address.cast())
                )?;
            }
            cl!(
                self,
                clEnqueueNDRangeKernel(
                    queue,
                    kernel,
                    rank,
                    null(),
                    global,
                    block,
                    0,
                    null(),
                    null_mut()
                )
            )
        }
    }
}
