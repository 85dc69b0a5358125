//! Device variables that live in host memory.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use bytemuck::Pod;

use crate::error::bail;
use crate::format::{BoundMemory, JitOptions};
use crate::memory::HostMemory;
use crate::{Device, DeviceInfo, Result};

impl JitOptions {
    /// Makes the `extern __device__` variable `name` live in host memory, which the module keeps.
    ///
    /// This is `CU_JIT_GLOBAL_SYMBOL_NAMES`, `_ADDRESSES` and `_COUNT`. It takes a single unit of
    /// CUDA C++, or a relocatable cubin.
    pub fn global_symbol<T: Pod>(self, name: &str, memory: &HostVariable<T>) -> Self {
        self.bind(name, memory.storage.clone())
    }
}

/// Host memory that kernels see as a variable. See [`JitOptions::global_symbol`].
///
/// Clones share it. Nothing orders its use: synchronise the stream between a kernel and the host.
#[derive(Clone)]
pub struct HostVariable<T> {
    storage: Arc<Storage>,
    element: PhantomData<T>,
}

struct Storage {
    memory: HostMemory,
    device: Device,
    bytes: usize,
}

impl<T: Pod> HostVariable<T> {
    /// Pinned memory that starts with these values. It must be as large as the variable.
    pub fn new(device: &Device, values: &[T]) -> Result<Self> {
        if !device.driver().exposes_variables() {
            let backend = device.backend();
            bail!(
                Unsupported,
                "only CUDA binds variables to host memory, and {device} is {backend}"
            );
        }
        let bytes = size_of_val(values);
        if bytes == 0 {
            bail!(InvalidInput, "a host variable needs at least one byte");
        }
        let storage = Storage {
            memory: HostMemory::new(device, bytes)?,
            device: device.clone(),
            bytes,
        };
        let variable = Self {
            storage: Arc::new(storage),
            element: PhantomData,
        };
        variable.write(values).map(|()| variable)
    }

    fn cells(&self) -> &[AtomicU8] {
        // SAFETY: the memory has this many bytes, all set, and the host reaches it only from here.
        unsafe { std::slice::from_raw_parts(self.storage.address().cast(), self.storage.bytes) }
    }

    /// Its values now.
    pub fn read(&self) -> Vec<T> {
        let mut values = vec![T::zeroed(); self.storage.bytes / size_of::<T>()];
        let bytes = bytemuck::cast_slice_mut::<T, u8>(&mut values).iter_mut();
        bytes
            .zip(self.cells())
            .for_each(|(byte, cell)| *byte = cell.load(Ordering::Relaxed));
        values
    }

    /// Replaces all its values.
    pub fn write(&self, values: &[T]) -> Result<()> {
        if size_of_val(values) != self.storage.bytes {
            let (held, given) = (self.storage.bytes / size_of::<T>(), values.len());
            bail!(
                InvalidInput,
                "the host variable has {held} elements, but {given} were given"
            );
        }
        let bytes = bytemuck::cast_slice::<T, u8>(values).iter();
        bytes
            .zip(self.cells())
            .for_each(|(&byte, cell)| cell.store(byte, Ordering::Relaxed));
        Ok(())
    }
}

impl<T> fmt::Debug for HostVariable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.storage.fmt(f)
    }
}

impl BoundMemory for Storage {
    fn address(&self) -> *mut u8 {
        self.memory.as_ptr()
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn device(&self) -> &DeviceInfo {
        self.device.info()
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HostVariable({} bytes)", self.bytes)
    }
}
