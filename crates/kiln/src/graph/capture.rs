//! CUDA's own stream capture, for calls into other libraries.

use std::cell::RefCell;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;
use kiln_sys::cuda::{CUstream, CUstreamCaptureMode_enum};

use super::native::graph_driver;
use super::step::{Held, Op, Step};
use super::{Graph, Recorder};
use crate::backend::Driver;
use crate::backend::graphs::{Executable, Outline};
use crate::error::{ForeignError, bail};
use crate::resource::Use;
use crate::stream::Enqueue;
use crate::stream::loan::{CaptureQueue, Loan};
use crate::sync::{Mutex, lock};
use crate::vocabulary::{GraphHandle, Handle, InstanceHandle, QueueHandle};
use crate::{Device, Error, ErrorKind, Result, Stream, View, ViewMut};

/// An open capture: the stream for foreign calls, and the addresses of the buffers that they use.
pub struct Capture<'d> {
    device: &'d Device,
    queue: QueueHandle,
    uses: RefCell<Vec<Held>>,
}

impl Capture<'_> {
    /// The stream that is being captured. It is no buffer's home, and lives as long as the graph.
    pub fn raw_stream(&self) -> CUstream {
        self.queue.get()
    }

    /// The address of memory that the captured work reads. The graph keeps it alive.
    pub fn read<'a, T: Pod>(&self, memory: impl Into<View<'a, T>>) -> Result<u64> {
        self.lend(memory.into().span.read())
    }

    /// The address of memory that the captured work writes. The graph keeps it alive.
    pub fn write<'a, T: Pod>(&self, memory: impl Into<ViewMut<'a, T>>) -> Result<u64> {
        self.lend(memory.into().span.written())
    }

    fn lend(&self, used: Use<'_>) -> Result<u64> {
        used.span.resource.expect_on(self.device, "the buffer")?;
        used.span.resource.expose();
        self.uses.borrow_mut().push(Held::new(used));
        Ok(used.span.address())
    }
}

impl fmt::Debug for Capture<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Capture(on {})", self.device)
    }
}

impl Stream {
    /// A graph of one [`Recorder::capture`].
    ///
    /// # Safety
    /// As for [`Recorder::capture`].
    pub unsafe fn capture(
        &self,
        mode: CUstreamCaptureMode_enum,
        calls: impl FnOnce(&Capture<'_>) -> Result<(), ForeignError>,
    ) -> Result<Graph> {
        // SAFETY: the caller's promise.
        self.record(|recorder| unsafe { recorder.capture(mode, calls) })
    }
}

impl Recorder<'_> {
    /// Records what other CUDA libraries enqueue on [`Capture::raw_stream`] during `calls`. That
    /// work runs after all earlier steps and before all later ones.
    ///
    /// Some driver calls are not captured but act at once, such as `cuMemAlloc` and the waits.
    /// `mode` says who is forbidden to make them meanwhile; one that does fails the capture.
    ///
    /// | Mode | On this thread | On other threads |
    /// | --- | --- | --- |
    /// | `GLOBAL` | forbidden | forbidden, unless they have left their default mode |
    /// | `THREAD_LOCAL` | forbidden | allowed |
    /// | `RELAXED` | allowed | allowed |
    ///
    /// Waiting for the captured stream or for the whole context is forbidden in every mode. kiln's
    /// own calls are allowed in every mode, on every thread, but are not captured: a stream's run
    /// at once, and the recorder's become steps ahead of this one. The capture always ends, after
    /// an error or a panic too, and the first cause is the one that is reported.
    ///
    /// [`Enqueue::lend`] does the same in a function that serves a stream too.
    ///
    /// # Safety
    /// On every replay, the captured work stays inside the memory that [`Capture::read`] and
    /// [`Capture::write`] gave, or that the caller keeps alive and orders. The stream is neither
    /// destroyed nor used after the capture.
    pub unsafe fn capture(
        &self,
        mode: CUstreamCaptureMode_enum,
        calls: impl FnOnce(&Capture<'_>) -> Result<(), ForeignError>,
    ) -> Result<()> {
        let (captured, uses) = self.capture_with(mode, |queue| {
            let capture = Capture {
                device: self.device(),
                queue: queue.handle,
                uses: RefCell::default(),
            };
            calls(&capture).map(|()| capture.uses.into_inner())
        })?;
        let uses: Vec<_> = uses.iter().map(Held::get).collect();
        self.push(Step::new(Op::Foreign(captured), &uses));
        Ok(())
    }

    /// # Safety
    /// As for [`Enqueue::lend`].
    pub(super) unsafe fn capture_loan<'env, R>(
        &'env self,
        calls: impl FnOnce(&Loan<'env>) -> Result<R, ForeignError>,
    ) -> Result<R> {
        // Libraries allocate and load their kernels in a first call, which the other modes forbid.
        let mode = CUstreamCaptureMode_enum::CU_STREAM_CAPTURE_MODE_RELAXED;
        let (captured, (result, loan)) = self.capture_with(mode, |queue| {
            let loan = Loan::new(self.stream, Some(queue.clone()));
            calls(&loan).map(|result| (result, loan))
        })?;
        if loan.has_strayed.load(Relaxed) {
            bail!(
                Capture,
                "the library works on another stream than the lent one, so its call was not \
                 recorded; set it to `loan.cudarc()` first, or for cuBLAS use `Blas`"
            );
        }
        let mut step = Step::new(Op::Foreign(captured), &loan.uses.borrow());
        step.in_order = step.in_order.filter(|_| !loan.is_complete.get());
        self.push(step);
        Ok(result)
    }

    fn capture_with<R>(
        &self,
        mode: CUstreamCaptureMode_enum,
        calls: impl FnOnce(&Arc<CaptureQueue>) -> Result<R, ForeignError>,
    ) -> Result<(Arc<Captured>, R)> {
        let device = self.device();
        let driver = graph_driver(device)?;
        let queue = (self.capture_queue.take()).map_or_else(|| CaptureQueue::new(device), Ok)?;
        let mut captured = Captured::new(queue.clone());
        let _bound = device.driver().bind()?;
        driver.begin_capture(queue.handle, mode)?;
        captured.is_open = true;
        let called = calls(&queue);
        let ended = captured.end();
        let result = called.map_err(|error| {
            let error = Error::other(error).classed(ErrorKind::Capture, "a captured call failed");
            self.stream.queue.fault_or(error)
        })?;
        ended?;
        self.capture_queue.set(Some(queue));
        Ok((Arc::new(captured), result))
    }
}

/// A captured graph, and the stream that it came from.
pub(super) struct Captured {
    device: Device,
    queue: Arc<CaptureQueue>,
    is_open: bool,
    graph: GraphHandle,
    outline: Outline,
    /// Made only if the graph cannot be nested in kiln's.
    instance: OnceLock<Result<InstanceHandle>>,
    /// Several graphs may share this one, and CUDA's graphs are not thread-safe even to read.
    turn: Mutex<()>,
}

impl Captured {
    fn new(queue: Arc<CaptureQueue>) -> Self {
        Self {
            device: queue.device.clone(),
            queue,
            is_open: false,
            graph: Handle::NULL,
            outline: Outline::default(),
            instance: OnceLock::new(),
            turn: Mutex::new(()),
        }
    }

    fn end(&mut self) -> Result<()> {
        let driver = graph_driver(&self.device)?;
        // The capture must end even on a failed device, or it would go on forbidding calls.
        let entered = self.device.enter();
        self.is_open = false;
        self.graph = driver
            .end_capture(self.queue.handle)
            .map_err(|error| match error.kind() {
                ErrorKind::Capture => {
                    error.context("a call that the capture's mode forbids was made during it")
                }
                _ => error,
            })?;
        let _entered = entered?;
        self.outline = driver.outline(self.graph)?;
        Ok(())
    }

    pub fn with_graph<R>(&self, then: impl FnOnce(GraphHandle) -> R) -> R {
        let _turn = lock(&self.turn);
        then(self.graph)
    }

    /// Whether the driver may take it in `other`'s place. It still refuses if their edges differ.
    pub fn is_like(&self, other: &Self) -> bool {
        self.outline == other.outline
    }

    /// Why CUDA does not take it as a child graph, or as one in the body of a loop or a branch.
    pub fn obstacle(&self, in_body: bool) -> Option<&'static str> {
        match in_body {
            true => self.outline.obstacle_in_body,
            false => self.outline.obstacle,
        }
    }

    pub fn with_instance(&self, then: impl FnOnce(InstanceHandle) -> Result<()>) -> Result<()> {
        self.with_graph(|graph| {
            let instantiate = || {
                let _entered = self.device.enter()?;
                graph_driver(&self.device)?.instantiate(graph, true)
            };
            then(self.instance.get_or_init(instantiate).clone()?)
        })
    }
}

impl Drop for Captured {
    fn drop(&mut self) {
        if self.is_open {
            let _ = self.end();
        }
        let instance = self
            .instance
            .take()
            .and_then(Result::ok)
            .unwrap_or(Handle::NULL);
        let executable = Executable {
            graph: self.graph,
            instance,
        };
        let destroy = move |driver: &Driver| {
            driver
                .graphs()
                .into_iter()
                .for_each(|graphs| graphs.destroy_graph(executable))
        };
        // A parent has a copy of the graph, so only an instance can be in flight.
        if instance != Handle::NULL {
            self.device.retire(destroy);
        } else if let Ok(_entered) = self.device.enter() {
            destroy(self.device.driver());
        }
    }
}
