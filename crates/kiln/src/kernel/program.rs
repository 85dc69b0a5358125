//! Code that is loaded on a device, for as long as any of its kernels or variables lives.

use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use bytemuck::Pod;

use super::LoadedKernel;
use crate::format::Variables;
use crate::launch::addresses;
use crate::launch::shortcut::Shortcut;
use crate::resource::{Mark, Resource};
use crate::signature::{Signature, Type};
use crate::sync::Mutex;
use crate::vocabulary::{Function, Handle, ModuleHandle};
use crate::{Buffer, Device, Kernel, Result};

/// A module that is loaded on a device.
#[derive(Clone)]
pub(crate) struct Program {
    /// Stands for all its variables, at their own addresses.
    pub(super) state: Arc<Resource>,
    handle: ModuleHandle,
    pub(super) variables: Variables,
}

struct Unload {
    device: Device,
    handle: ModuleHandle,
    keep: Option<Box<dyn Send + Sync>>,
}

impl Drop for Unload {
    fn drop(&mut self) {
        let handle = self.handle;
        self.device.retire(move |driver| driver.unload(handle));
        // What it keeps, such as pinned memory, retires itself behind the module.
        self.keep = None;
    }
}

impl Program {
    /// # Safety
    /// `handle` is a `CUmodule` or a built `cl_program` of `device`, and the caller gives it up.
    /// If the device uses `keep`, then `keep`'s own drop waits for work in flight.
    pub unsafe fn new(
        device: &Device,
        handle: ModuleHandle,
        variables: Variables,
        keep: Box<dyn Send + Sync>,
    ) -> Self {
        let unload = Unload {
            device: device.clone(),
            handle,
            keep: Some(keep),
        };
        Self {
            state: Resource::kept(device, Handle::NULL, unload),
            handle,
            variables,
        }
    }

    pub fn handle(&self) -> ModuleHandle {
        self.handle
    }

    #[inline]
    pub fn device(&self) -> &Device {
        &self.state.device
    }

    /// # Safety
    /// `signature` has the true number and sizes of the parameters of `symbol`.
    pub unsafe fn kernel(&self, symbol: &CStr, signature: Signature) -> Result<Kernel> {
        let _entered = self.device().enter()?;
        let (handle, limits) = self.device().driver().function(self.handle, symbol)?;
        Ok(Kernel(Arc::new(LoadedKernel {
            program: self.clone(),
            function: Function {
                handle,
                arguments: Mutex::new(()),
            },
            shortcut: Shortcut::new(&signature, self.device().facts().has_addresses),
            signature,
            limits,
            large_shared_allowed: AtomicBool::new(false),
            last_block: AtomicU64::new(0),
        })))
    }

    /// # Safety
    /// The module has a variable of `len` elements at `address`.
    pub unsafe fn variable<T: Pod>(&self, address: u64, len: usize) -> Buffer<T> {
        if addresses::fit_in(Type::of::<T>()) {
            self.state.mark(Mark::MayHoldAddresses);
        }
        // SAFETY: the state's handle is address 0, and the caller vouches for the rest.
        unsafe { Buffer::from_parts(self.state.clone(), address as usize, len) }
    }
}
