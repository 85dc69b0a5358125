//! Pinned memory that a graph owns.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;

use super::Recorder;
use super::step::{Op, Step};
use crate::error::bail;
use crate::memory::Pinned;
use crate::resource::{Resource, Span, Use};
use crate::vocabulary::{Handle, HostCall, HostPointer};
use crate::{Result, View, ViewMut};

/// Names pinned memory that a graph owns. [`Graph::host`](super::Graph::host) lends it between replays.
pub struct HostSlot<T> {
    id: u64,
    element: PhantomData<T>,
}

#[derive(Clone)]
pub(super) struct AdoptedHost {
    id: u64,
    pub resource: Arc<Resource>,
    pub address: HostPointer,
    pub len: usize,
    pub bytes: usize,
}

impl<T> HostSlot<T> {
    pub(super) fn find(self, slots: &[AdoptedHost]) -> Result<AdoptedHost> {
        match slots.iter().find(|slot| slot.id == self.id) {
            Some(slot) => Ok(slot.clone()),
            None => bail!(InvalidInput, "this graph does not own that pinned memory"),
        }
    }
}

impl Recorder<'_> {
    /// Gives pinned memory to the graph, for [`write`](Self::write) and [`read`](Self::read).
    pub fn adopt<T: Pod + Send + Sync>(&self, memory: Pinned<T>) -> Result<HostSlot<T>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let device = self.stream.device();
        memory.expect_on(device)?;
        let (id, len) = (NEXT_ID.fetch_add(1, Relaxed), memory.len());
        let bytes = size_of_val(&*memory);
        let address = Handle::new(memory.memory.as_ptr());
        let resource = Resource::kept(device, Handle::NULL, memory);
        self.slots.borrow_mut().push(AdoptedHost {
            id,
            resource,
            address,
            len,
            bytes,
        });
        Ok(HostSlot {
            id,
            element: PhantomData,
        })
    }

    /// Records a copy from the graph's pinned memory into a buffer or view of the same length.
    pub fn write<'a, T: Pod>(
        &self,
        to: impl Into<ViewMut<'a, T>>,
        from: HostSlot<T>,
    ) -> Result<()> {
        self.transfer(to.into().span.written(), from)
    }

    /// Records a copy from a buffer or view into the graph's pinned memory of the same length.
    pub fn read<'a, T: Pod>(&self, from: impl Into<View<'a, T>>, to: HostSlot<T>) -> Result<()> {
        self.transfer(from.into().span.read(), to)
    }

    fn transfer<T: Pod>(&self, used: Use<'_>, host: HostSlot<T>) -> Result<()> {
        let slot = host.find(&self.slots.borrow())?;
        let copy = used.host_copy(self.stream, slot.address.get::<T>(), slot.len)?;
        if slot.len > 0 {
            let uses = [used, Span::all(&slot.resource).used(!used.write)];
            self.push(Step::new(Op::Copy(copy), &uses));
        }
        Ok(())
    }

    /// Records a [callback](crate::Enqueue::callback) that works on the graph's pinned memory. Unlike a
    /// plain one, it is ordered only with other uses of that memory.
    pub fn process<T: Pod>(
        &self,
        host: HostSlot<T>,
        mut function: impl FnMut(&mut [T]) + Send + 'static,
    ) -> Result<()> {
        let AdoptedHost {
            resource,
            address,
            len,
            ..
        } = host.find(&self.slots.borrow())?;
        // SAFETY: the step holds the memory, which is freed only after replays in flight. It is a
        // write of it, so no other step runs on it meanwhile, and the graph does not lend it.
        let call = move || function(unsafe { std::slice::from_raw_parts_mut(address.get(), len) });
        self.push(Step::new(
            Op::Call(HostCall::new(self.stream.device().key(), call)),
            &[Span::all(&resource).written()],
        ));
        Ok(())
    }
}

impl<T> Clone for HostSlot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for HostSlot<T> {}

impl<T> fmt::Debug for HostSlot<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HostSlot<{}>({})", std::any::type_name::<T>(), self.id)
    }
}
