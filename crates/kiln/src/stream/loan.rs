//! Lending kiln's stream and buffers to another library.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bytemuck::Pod;

use crate::error::{ForeignError, bail};
use crate::resource::{Mark, Owner, Use};
use crate::vocabulary::{Priority, QueueHandle, RawDevice, RawMemory, RawStream};
use crate::{Device, Error, Result, Stream, View, ViewMut};

/// A stream that is lent out, from [`Stream::lend`] or [`Enqueue::lend`](super::Enqueue::lend).
/// It lends buffers too.
pub struct Loan<'env> {
    pub(crate) stream: &'env Stream,
    /// Where the work goes if it is being recorded.
    pub(crate) capture: Option<Arc<CaptureQueue>>,
    pub(crate) uses: RefCell<Vec<Use<'env>>>,
    /// Whether the work is known to touch nothing but `uses`, not even state of its library's.
    pub(crate) is_complete: Cell<bool>,
    /// Set when recorded memory was given to a library that works on another stream.
    pub(crate) has_strayed: AtomicBool,
}

/// A queue that is only ever captured. Unlike a stream's, it never gets an event from kiln.
pub(crate) struct CaptureQueue {
    pub device: Device,
    pub handle: QueueHandle,
    #[cfg(feature = "cudarc")]
    pub cudarc: std::sync::OnceLock<super::twin::Twin>,
}

impl CaptureQueue {
    pub fn new(device: &Device) -> Result<Arc<Self>> {
        let _entered = device.enter()?;
        Ok(Arc::new(Self {
            handle: device.driver().create_queue(Priority::Normal)?,
            device: device.clone(),
            #[cfg(feature = "cudarc")]
            cudarc: Default::default(),
        }))
    }
}

impl Drop for CaptureQueue {
    fn drop(&mut self) {
        #[cfg(feature = "cudarc")]
        if self.cudarc.take().is_some_and(|twin| twin.outlives_queue()) {
            return;
        }
        let handle = self.handle;
        self.device
            .retire(move |driver| driver.destroy_queue(handle));
    }
}

impl Device {
    /// The context, which is valid for as long as this device is open.
    pub fn raw(&self) -> RawDevice {
        self.driver().raw()
    }
}

impl Stream {
    /// The driver's stream, which is valid for as long as this one lives. Use it to set up a
    /// library's handle, and make that library's calls inside [`lend`](Self::lend).
    pub fn raw(&self) -> RawStream {
        self.device().driver().raw_stream(self.queue.handle)
    }

    /// Lets another library enqueue work on this stream, with the device's context current.
    ///
    /// That work is ordered like a launch: after earlier uses of the buffers that the [`Loan`]
    /// gives, on any stream, and before later ones. Nothing blocks. Meanwhile, a graph whose work
    /// on those buffers would conflict with it cannot be replayed.
    ///
    /// ```
    /// # use kiln::prelude::*;
    /// # fn sort_with_another_library(_: kiln::interop::RawStream, _: kiln::interop::RawMemory) {}
    /// let stream = Device::best()?.stream()?;
    /// let mut keys = stream.upload(&[3u32, 1, 2])?;
    /// stream.lend(|loan| Ok(sort_with_another_library(loan.stream(), loan.write(&mut keys)?)))?;
    /// # Ok::<(), kiln::Error>(())
    /// ```
    pub fn lend<'env, R>(
        &'env self,
        calls: impl FnOnce(&Loan<'env>) -> Result<R, ForeignError>,
    ) -> Result<R> {
        let _bound = self.device().driver().bind()?;
        let loan = Loan::new(self, None);
        calls(&loan).map_err(|error| self.queue.fault_or(Error::other(error)))
    }
}

impl<'env> Loan<'env> {
    pub(crate) fn new(stream: &'env Stream, capture: Option<Arc<CaptureQueue>>) -> Self {
        Self {
            stream,
            capture,
            uses: RefCell::default(),
            is_complete: Cell::new(false),
            has_strayed: AtomicBool::new(false),
        }
    }

    /// The stream on which the foreign work must go.
    pub fn stream(&self) -> RawStream {
        match &self.capture {
            Some(queue) => queue.device.driver().raw_stream(queue.handle),
            None => self.stream.raw(),
        }
    }

    /// Memory that the foreign work reads. It is valid for work enqueued during the loan.
    pub fn read<T: Pod>(&self, memory: impl Into<View<'env, T>>) -> Result<RawMemory> {
        self.lend(memory.into().span.read())
    }

    /// Memory that the foreign work writes. It is valid for work enqueued during the loan.
    pub fn write<T: Pod>(&self, memory: impl Into<ViewMut<'env, T>>) -> Result<RawMemory> {
        self.lend(memory.into().span.written())
    }

    fn lend(&self, used: Use<'env>) -> Result<RawMemory> {
        used.span.resource.expose();
        self.lend_privately(used)
    }

    /// For memory whose address the user never sees.
    pub(crate) fn lend_privately(&self, used: Use<'env>) -> Result<RawMemory> {
        used.span.resource.mark(Mark::Fixed);
        if matches!(used.span.resource.owner, Owner::Kept(_)) && used.span.bytes > 0 {
            bail!(
                Unsupported,
                "a module's variable cannot be lent, since any of its kernels may use it \
                 meanwhile; lend a copy"
            );
        }
        if self.capture.is_some() {
            used.span
                .resource
                .expect_on(self.stream.device(), "the buffer")?;
            self.uses.borrow_mut().push(used);
        } else {
            // Counted first, so that a replay either sees the loan or is awaited by it.
            used.begin_loan();
            self.uses.borrow_mut().push(used);
            self.stream.acquire(used)?;
        }
        Ok(used.span.raw())
    }
}

/// Another stream may have become a buffer's home meanwhile, through a disjoint view. Taking it back
/// puts its next use, or its reuse, behind the foreign work.
impl Drop for Loan<'_> {
    fn drop(&mut self) {
        if self.capture.is_some() {
            return;
        }
        for used in self.uses.get_mut().drain(..) {
            let _ = self.stream.acquire(used);
            used.end_loan();
        }
    }
}

impl fmt::Debug for Loan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Loan({:?})", self.stream)
    }
}
