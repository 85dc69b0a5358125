//! Host functions that run in stream order.

use std::cell::Cell;
use std::sync::Arc;

use crate::sync::{Mutex, lock};

/// A user's function, and the device whose stream waits while it runs.
pub(crate) struct HostCall {
    function: Mutex<Box<dyn FnMut() + Send>>,
    device: DeviceKey,
}

/// Tells the open devices apart.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct DeviceKey(pub usize);

impl HostCall {
    pub fn new(device: DeviceKey, function: impl FnMut() + Send + 'static) -> Arc<Self> {
        let function = Mutex::new(Box::new(function) as _);
        Arc::new(Self { function, device })
    }

    /// Drops it on one of kiln's threads. The drops of its captures may panic or call kiln, which
    /// must not happen inside an unrelated call that is releasing retired objects.
    pub fn discard(self: Arc<Self>) {
        crate::workers::spawn(Box::new(move || drop(self)));
    }

    /// Runs the function on one of kiln's threads, then drops `done`, after a panic too.
    pub fn start(self: Arc<Self>, done: impl Send + 'static) {
        crate::workers::spawn(Box::new(move || {
            // The stream goes on before the function's captures are dropped, which may take locks.
            let call = self;
            let _done = done;
            let _running = Running::on(call.device);
            lock(&call.function)();
        }));
    }
}

thread_local! {
    static WAITING_DEVICE: Cell<Option<DeviceKey>> = const { Cell::new(None) };
}

/// The device that is waiting for this thread, if the thread is inside a callback.
#[inline]
pub(crate) fn waiting_device() -> Option<DeviceKey> {
    WAITING_DEVICE.get()
}

/// Marks this thread as inside a callback, until it is dropped.
struct Running;

impl Running {
    fn on(device: DeviceKey) -> Self {
        WAITING_DEVICE.set(Some(device));
        Self
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        WAITING_DEVICE.set(None);
    }
}
