//! Code that is loaded on a device, for as long as any of its kernels or variables lives.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use bytemuck::Pod;

use super::{LoadedKernel, Variant};
use crate::backend::compile::{Loaded, Origin};
use crate::checked::Checked;
use crate::checked::setting::Setting;
use crate::format::{Binary, Variables, c_string};
use crate::launch::addresses;
use crate::launch::shortcut::Shortcut;
use crate::ranges::Key;
use crate::resource::{Mark, Resource};
use crate::signature::Type;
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
    binary: Binary,
    /// `None` if it is itself a kernel that was built again.
    pub origin: Option<Arc<Origin>>,
    pub(super) waits_first: bool,
    /// Set if it is one kernel that checks its bounds.
    pub checked: Option<Arc<Checked>>,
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
    /// `device`'s driver loaded it. If the device uses what it keeps, then that thing's own drop
    /// waits for work in flight.
    pub unsafe fn new(device: &Device, loaded: Loaded, origin: Option<Origin>) -> Self {
        let Loaded {
            handle,
            variables,
            keep,
            binary,
            waits_first,
            ..
        } = loaded;
        let unload = Unload {
            device: device.clone(),
            handle,
            keep: Some(keep),
        };
        Self {
            state: Resource::kept(device, Handle::NULL, unload),
            handle,
            variables,
            binary,
            origin: origin.map(Arc::new),
            checked: None,
            waits_first,
        }
    }

    /// The code as the driver was given it.
    pub fn binary(&self) -> &Binary {
        &self.binary
    }

    pub fn handle(&self) -> ModuleHandle {
        self.handle
    }

    #[inline]
    pub fn device(&self) -> &Device {
        &self.state.device
    }

    /// The binary's kernel at `index`, which runs `variant` where that allows the launch.
    pub fn kernel(&self, index: usize, variant: Option<Arc<Variant>>) -> Result<Kernel> {
        let (device, contents) = (self.device(), &*self.binary.0);
        let (symbol, signature) = (
            c_string(&contents.kernels[index].symbol)?,
            contents.signatures[index].clone(),
        );
        let is_watched_for_nan = Setting::get()?.nan;
        let _entered = device.enter()?;
        let (handle, limits) = device.driver().function(self.handle, &symbol)?;
        Ok(Kernel(Arc::new(LoadedKernel {
            program: self.clone(),
            index,
            function: Function {
                handle,
                arguments: Mutex::new(()),
                waits_first: self.waits_first,
            },
            shortcut: match (&variant, &self.checked) {
                (None, checked)
                    if !is_watched_for_nan
                        && checked.as_ref().is_none_or(|own| own.allows_shortcut()) =>
                {
                    Shortcut::new(&signature, device.facts().has_addresses)
                }
                _ => Shortcut::NEVER,
            },
            is_watched_for_nan,
            variant,
            signature,
            limits,
            profile_key: Key::kernel(symbol.to_bytes()),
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
