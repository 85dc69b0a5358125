//! Anything on a device whose uses must be ordered: memory, an image, a module's variables.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicUsize};

use crate::error::bail;
use crate::memory::Adopted;
use crate::stream::Queue;
use crate::sync::{Mutex, lock};
use crate::track::Tracker;
use crate::vocabulary::{Base, MemoryHandle, Place, RawMemory};
use crate::{Device, Result};

pub(crate) struct Resource {
    pub device: Device,
    pub tracker: Tracker<Queue>,
    /// Null unless it is a buffer's memory.
    pub handle: MemoryHandle,
    pub owner: Owner,
    pub label: Mutex<Option<String>>,
    /// How many open loans read it, and how many write it.
    loans: [AtomicUsize; 2],
    marks: AtomicU8,
    /// A copy of the contents, if they are few and never change.
    pub constant: Option<Box<[u8]>>,
}

/// Something that is known of a resource until its memory is used for another.
#[derive(Clone, Copy)]
pub(crate) enum Mark {
    /// Its address was taken, so a pointer to it may lie anywhere. [`Resource::expose`] sets it.
    Exposed = 1,
    /// kiln gave its address to the driver in a form that it cannot change later.
    Fixed = 2,
    /// Its contents never change, and hold no address.
    WithoutAddresses = 4,
    /// These are a module's variables, and the host may have put addresses into them.
    MayHoldAddresses = 8,
}

pub(crate) enum Owner {
    /// The device's allocator, which reserved this many bytes.
    Allocator(usize),
    /// Another library.
    Foreign(Adopted),
    /// A value whose drop releases the resource.
    Kept(#[expect(dead_code, reason = "held for its drop")] Box<dyn Send + Sync>),
}

impl Resource {
    pub fn new(
        device: &Device,
        home: Option<&Arc<Queue>>,
        handle: MemoryHandle,
        owner: Owner,
    ) -> Arc<Self> {
        Arc::new(Self {
            device: device.clone(),
            tracker: Tracker::new(home.cloned()),
            handle,
            owner,
            label: Mutex::new(None),
            loans: Default::default(),
            marks: AtomicU8::new(0),
            constant: None,
        })
    }

    pub fn kept(
        device: &Device,
        handle: MemoryHandle,
        owner: impl Send + Sync + 'static,
    ) -> Arc<Self> {
        Self::new(device, None, handle, Owner::Kept(Box::new(owner)))
    }

    pub fn mark(&self, mark: Mark) {
        self.marks.fetch_or(mark as u8, SeqCst);
    }

    #[inline]
    pub fn is(&self, mark: Mark) -> bool {
        self.marks.load(SeqCst) & mark as u8 != 0
    }

    /// Comes before its address is given out.
    pub fn expose(&self) {
        if !self.is(Mark::Exposed) {
            // Counted first, so that whoever sees the mark can rely on the count.
            let count = self.device.exposed_buffers();
            count.fetch_add(1, SeqCst);
            if self.marks.fetch_or(Mark::Exposed as u8, SeqCst) & Mark::Exposed as u8 != 0 {
                count.fetch_sub(1, SeqCst);
            }
        }
    }

    #[inline]
    pub fn clear_marks(&mut self) {
        self.constant = None;
        if std::mem::take(self.marks.get_mut()) & Mark::Exposed as u8 != 0 {
            self.device.exposed_buffers().fetch_sub(1, SeqCst);
        }
    }

    pub fn label(&self) -> Option<String> {
        lock(&self.label).clone()
    }

    /// `what` is "the buffer" or the like.
    #[inline]
    pub fn expect_on(&self, device: &Device, what: &str) -> Result<()> {
        if self.device != *device {
            let label = self
                .label()
                .map(|label| format!(" `{label}`"))
                .unwrap_or_default();
            bail!(
                WrongDevice,
                "{what}{label} is on {}, but the stream is on {device}; make it there, or bring \
                 its data over with `Stream::import`",
                self.device
            );
        }
        Ok(())
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        self.clear_marks();
        if matches!(self.owner, Owner::Kept(_)) {
            return;
        }
        // If the readers cannot be awaited, the memory is leaked.
        match (&mut self.owner, self.tracker.gather()) {
            (Owner::Allocator(bytes), Ok(Some(home))) => {
                self.device.allocator().release(&home, self.handle, *bytes)
            }
            (Owner::Foreign(adopted), Ok(Some(home))) => _ = adopted.give_back(self.handle, &home),
            _ => {}
        }
    }
}

/// A run of bytes in a resource.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    pub resource: &'a Arc<Resource>,
    pub offset: usize,
    pub bytes: usize,
    /// Whether this is all of a buffer, and so needs no sub-buffer on OpenCL.
    pub whole: bool,
}

impl<'a> Span<'a> {
    /// For resources that have no parts.
    pub fn all(resource: &'a Arc<Resource>) -> Self {
        Self {
            resource,
            offset: 0,
            bytes: usize::MAX,
            whole: true,
        }
    }

    /// `range` is in bytes, and within this span.
    pub fn part(self, range: Range<usize>) -> Self {
        Self {
            resource: self.resource,
            offset: self.offset + range.start,
            bytes: range.len(),
            whole: self.whole && range.len() == self.bytes,
        }
    }

    pub fn raw(self) -> RawMemory {
        (self.resource.device.driver()).raw_memory(self.resource.handle, self.offset)
    }

    /// Its start, as one end of a copy.
    pub fn place(self) -> Place {
        Place::new(Base::Device(self.resource.handle), self.offset)
    }

    /// Where it starts, on a device that has addresses.
    #[inline]
    pub fn address(self) -> u64 {
        self.resource.handle.address() + self.offset as u64
    }

    pub fn read(self) -> Use<'a> {
        self.used(false)
    }

    pub fn written(self) -> Use<'a> {
        self.used(true)
    }

    #[inline]
    pub fn used(self, write: bool) -> Use<'a> {
        Use { span: self, write }
    }
}

/// What a command does to a span.
#[derive(Clone, Copy)]
pub(crate) struct Use<'a> {
    pub span: Span<'a>,
    pub write: bool,
}

impl Use<'_> {
    pub fn begin_loan(self) {
        self.span.resource.loans[usize::from(self.write)].fetch_add(1, Release);
    }

    pub fn end_loan(self) {
        self.span.resource.loans[usize::from(self.write)].fetch_sub(1, Release);
    }

    /// Whether it conflicts with work that another library may still enqueue.
    pub fn meets_loan(self) -> bool {
        let [reading, writing] = &self.span.resource.loans;
        writing.load(Acquire) > 0 || self.write && reading.load(Acquire) > 0
    }
}
