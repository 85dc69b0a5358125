//! The work that a stream runs and a recorder stores.

use bytemuck::Pod;

use super::loan::Loan;
use crate::error::ForeignError;
use crate::launch::{self, Args, Dims, Slot, shortcut};
use crate::memory::{self, Image, Window};
use crate::resource::{Span, Use};
use crate::trace::span;
use crate::vocabulary::{Command, HostCall, MemoryCopy};
use crate::{Buffer, Constant, Device, Kernel, Result, SafeKernel, Stream, View, ViewMut};

/// A command, and what it reads and writes.
#[allow(
    missing_debug_implementations,
    reason = "not nameable outside the crate"
)]
pub struct Submit<'a> {
    pub(crate) command: Command<'a, Kernel>,
    pub(crate) uses: &'a [Use<'a>],
}

/// Keeps users from calling [`Sink`]'s methods through a bound on [`Enqueue`].
#[derive(Debug)]
pub struct Private;

/// The private half of [`Enqueue`].
pub trait Sink {
    /// Whether this is a stream, and not a recorder.
    #[doc(hidden)]
    const RUNS_AT_ONCE: bool;

    /// The stream that allocates.
    #[doc(hidden)]
    fn allocating_stream(&self, _: Private) -> &Stream;

    /// # Safety
    /// The command is valid on this device, and touches only what its uses say.
    #[doc(hidden)]
    unsafe fn submit(&self, work: Submit<'_>) -> Result<()>;

    /// Allocates a buffer. If `will_be_filled`, it is safe to read once a fill has been submitted.
    ///
    /// # Safety
    /// Unless it is filled, each element is written before it is read.
    #[doc(hidden)]
    unsafe fn allocate<T: Pod>(
        &self,
        len: usize,
        will_be_filled: bool,
        _: Private,
    ) -> Result<Buffer<T>>;

    /// # Safety
    /// As for [`Enqueue::lend`].
    #[doc(hidden)]
    unsafe fn lend_to<'env, R>(
        &'env self,
        calls: impl FnOnce(&Loan<'env>) -> Result<R, ForeignError>,
        _: Private,
    ) -> Result<R>;

    #[doc(hidden)]
    fn keep_label(&self, _label: &str, _: Private) {}
}

/// Work that a [`Stream`] runs and a [`Recorder`](crate::Recorder) stores.
///
/// No call waits for its own work. One can still be held up: by a full queue in the driver, by
/// another thread's blocking copy on the stream, or by an allocation that finds no room.
///
/// A function that takes `&impl Enqueue` is written once for both:
///
/// ```
/// use kiln::prelude::*;
///
/// fn reset(queue: &impl Enqueue, state: &mut Buffer<f32>, initial: &Buffer<f32>) -> kiln::Result<()> {
///     queue.copy(state, initial)
/// }
/// ```
pub trait Enqueue: Sink {
    /// The device that runs the work.
    fn device(&self) -> &Device {
        &self.allocating_stream(Private).queue.device
    }

    /// Launches `kernel`. Its arguments are a tuple or an [`ArgList`](crate::ArgList).
    ///
    /// The arguments' number, types, sizes, mutability and device and the geometry are checked
    /// against the kernel, and a mismatch is an error with nothing launched. A launch of no
    /// threads does nothing.
    ///
    /// # Safety
    /// The kernel stays in bounds, writes only what is passed `&mut`, has no data race and keeps
    /// no pointer. When recorded, that holds for every replay. Memory that it reaches through
    /// pointers is [declared](crate::launch::also_reads), or else the caller keeps it alive and
    /// orders its uses across streams. See also [`Dims::dependent`] and
    /// [`RawPointer`](crate::launch::RawPointer).
    #[inline]
    unsafe fn launch(&self, kernel: &Kernel, dims: Dims, args: impl Args) -> Result<()> {
        span!(
            TRACE,
            "launch",
            kernel = kernel.name(),
            recorded = !Self::RUNS_AT_ONCE
        );
        args.with_slots(
            #[inline(always)]
            |slots| {
                if Self::RUNS_AT_ONCE {
                    // SAFETY: the caller's promise.
                    let quick = unsafe {
                        shortcut::launch(
                            &self.allocating_stream(Private).queue,
                            kernel,
                            &dims,
                            slots,
                        )
                    };
                    if let Some(launched) = quick {
                        return launched;
                    }
                }
                // SAFETY: the caller's promise.
                unsafe { submit_launch(self, kernel, &dims, slots) }
            },
        )
    }

    /// Launches a kernel that checks its own accesses. Arguments and geometry are checked as in
    /// [`launch`](Self::launch), and a `RawPointer`, a cluster and `Dims::dependent` are refused.
    ///
    /// The kernel can reach only the views that it is given or that are
    /// [declared](crate::launch::also_reads), and write only those that are `&mut`. A thread that
    /// tries more, or fails an `assert`, ends there. The first wait that is behind the launch then
    /// gives an error of the kind [`Check`](crate::ErrorKind::Check), once. Later work still runs,
    /// on whatever the other threads wrote.
    #[inline]
    fn launch_safe(&self, kernel: &SafeKernel, dims: Dims, args: impl Args) -> Result<()> {
        // SAFETY: the code of a `SafeKernel` keeps to its launch's bounds, and has no other launches.
        unsafe { self.launch(kernel, dims, args) }
    }

    /// Names the next launch, for [`Graph::labelled`](crate::Graph::labelled) and the graph's
    /// picture. A stream ignores it.
    #[inline]
    fn label_next(&self, label: &str) {
        self.keep_label(label, Private);
    }

    /// Allocates `len` elements and leaves them as they are.
    ///
    /// # Safety
    /// Each element is written before it is read. When recorded, that holds for each replay and
    /// each round of a loop that the buffer is made in, since its memory may serve others between.
    #[inline]
    unsafe fn uninit<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        // SAFETY: the caller's promise.
        unsafe { self.allocate(len, false, Private) }
    }

    /// Copies an array of up to 64 KiB to the device, where it never changes.
    ///
    /// Unlike [`Stream::upload`] it does not wait for the stream. On a recorder the copy is made
    /// once, now, and is no step of the graph.
    fn constant<T: Pod>(&self, values: &[T]) -> Result<Constant<T>> {
        Constant::new(self.allocating_stream(Private), values)
    }

    /// Lets another library enqueue work on [`Loan::stream`]. A stream runs that work, as in
    /// [`Stream::lend`]. A recorder needs CUDA, and captures it as one step that runs after all
    /// earlier steps and before all later ones.
    ///
    /// # Safety
    /// When recorded, all the work goes on the lent stream, which is another for each loan. On
    /// every replay it stays in memory that the loan gave, or that the caller keeps alive and
    /// orders. The stream is neither destroyed nor used after the loan.
    unsafe fn lend<'env, R>(
        &'env self,
        calls: impl FnOnce(&Loan<'env>) -> Result<R, ForeignError>,
    ) -> Result<R> {
        // SAFETY: the caller's promise.
        unsafe { self.lend_to(calls, Private) }
    }

    /// Allocates `len` zeroed elements. When recorded, each replay zeroes them again.
    fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.filled(len, T::zeroed())
    }

    /// Allocates `len` copies of `value`. When recorded, each replay fills them again.
    fn filled<T: Pod>(&self, len: usize, value: T) -> Result<Buffer<T>> {
        // SAFETY: it is filled below before anyone can read it.
        let mut buffer = unsafe { self.allocate(len, true, Private)? };
        self.fill(&mut buffer, value)?;
        Ok(buffer)
    }

    /// Sets every element to `value`.
    fn fill<'a, T: Pod>(&self, to: impl Into<ViewMut<'a, T>>, value: T) -> Result<()> {
        memory::fill(self, to.into().span, bytemuck::bytes_of(&value))
    }

    /// Copies between buffers or views of the same length, on this device.
    fn copy<'a, 'b, T: Pod>(
        &self,
        to: impl Into<ViewMut<'a, T>>,
        from: impl Into<View<'b, T>>,
    ) -> Result<()> {
        let (to, from) = (to.into(), from.into());
        memory::expect_same_length(to.len(), from.len())?;
        let copy = MemoryCopy::linear(to.span.place(), from.span.place(), to.span.bytes);
        // SAFETY: both spans have that many bytes.
        unsafe { submit_copy(self, &copy, to.span, from.span) }
    }

    /// Copies a 2D or 3D window of one array into another.
    fn copy_window<'a, 'b, T: Pod>(
        &self,
        to: impl Into<ViewMut<'a, T>>,
        from: impl Into<View<'b, T>>,
        window: Window,
    ) -> Result<()> {
        let (to, from) = (to.into(), from.into());
        let ends = [(to.span.place(), to.len()), (from.span.place(), from.len())];
        let copy = window.between(ends, size_of::<T>())?;
        // SAFETY: `between` keeps the copy inside both spans.
        unsafe { submit_copy(self, &copy, to.span, from.span) }
    }

    /// Sets all pixels of an image from a buffer that holds them row by row.
    fn copy_to_image<'a, T: Pod>(
        &self,
        to: &mut Image<T>,
        from: impl Into<View<'a, T>>,
    ) -> Result<()> {
        let from = from.into();
        memory::expect_same_length(to.len(), from.len())?;
        let copy = to.raw.copy_from(from.span);
        // SAFETY: the span holds as many pixels as the image.
        unsafe { submit_copy(self, &copy, to.raw.span(), from.span) }
    }

    /// Copies all pixels of an image into a buffer, row by row.
    fn copy_from_image<'a, T: Pod>(
        &self,
        to: impl Into<ViewMut<'a, T>>,
        from: &Image<T>,
    ) -> Result<()> {
        let to = to.into();
        memory::expect_same_length(to.len(), from.len())?;
        let copy = from.raw.copy_from(to.span);
        let copy = MemoryCopy {
            to: copy.from,
            from: copy.to,
            ..copy
        };
        // SAFETY: as above.
        unsafe { submit_copy(self, &copy, to.span, from.raw.span()) }
    }

    /// Runs `function` on the host after the work so far. Later work waits for it.
    ///
    /// It runs on a thread of kiln's, so a panic is reported like any thread's and the stream goes
    /// on. The device may be waiting for it, so it should not call kiln on that device or drop
    /// kiln's objects, and a call that waits for that device is an error. What it captured is
    /// dropped safely afterwards. CUDA runs one callback at a time, so it must not wait for another
    /// callback or a future either.
    fn callback(&self, function: impl FnMut() + Send + 'static) -> Result<()> {
        let call = HostCall::new(self.device().key(), function);
        // SAFETY: the command touches no memory.
        unsafe { self.submit(Submit::new(Command::Call(&call), &[])) }
    }
}

/// # Safety
/// As for [`Enqueue::launch`].
#[inline]
unsafe fn submit_launch<S: Sink + ?Sized>(
    sink: &S,
    kernel: &Kernel,
    dims: &Dims,
    slots: &[Slot<'_>],
) -> Result<()> {
    launch::prepare(
        Some(sink.allocating_stream(Private)),
        kernel,
        dims,
        slots,
        |launch, uses| {
            // A recorder keeps the kernel itself, since the launch may be updated.
            let code = match S::RUNS_AT_ONCE {
                true => (kernel.variant_for(launch, uses))
                    .map_or_else(|| kernel.code_for(launch), |variant| &variant.code),
                false => kernel,
            };
            // SAFETY: `prepare` checked the launch, and the caller vouches for the kernel.
            unsafe { sink.submit(Submit::new(Command::Launch(code, launch), uses)) }
        },
    )
}

/// # Safety
/// `copy` stays inside `to` and `from`.
unsafe fn submit_copy<S: Sink + ?Sized>(
    sink: &S,
    copy: &MemoryCopy,
    to: Span<'_>,
    from: Span<'_>,
) -> Result<()> {
    let device = sink.allocating_stream(Private).device();
    to.resource.expect_on(device, "the destination")?;
    from.resource.expect_on(device, "the source")?;
    if copy.extent.contains(&0) {
        return device.driver().health();
    }
    // SAFETY: the caller's promise, on this device.
    unsafe {
        sink.submit(Submit::new(
            Command::Copy(copy),
            &[to.written(), from.read()],
        ))
    }
}
