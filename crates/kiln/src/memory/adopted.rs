//! Gives another library's memory back when kiln's work on it has ended.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use crate::Result;
use crate::device::Keeper;
use crate::stream::Queue;
use crate::track::Timeline;
use crate::vocabulary::MemoryHandle;

/// Foreign memory. Its keeper is leaked unless the work on it is proved to have ended.
pub(crate) struct Adopted {
    origin: Arc<Queue>,
    keeper: Option<ManuallyDrop<Box<Keeper>>>,
}

impl Adopted {
    /// `origin` is where the other library works on the memory.
    pub fn new(origin: &Arc<Queue>, keeper: Keeper) -> Self {
        Self {
            origin: origin.clone(),
            keeper: Some(ManuallyDrop::new(Box::new(keeper))),
        }
    }

    /// `last` is behind every use of `memory`.
    pub fn give_back(&mut self, memory: MemoryHandle, last: &Queue) -> Result<()> {
        let (device, keeper) = (last.device.clone(), self.keeper.take());
        let driver = last.device.driver();
        if self.origin.id() != last.id() {
            self.origin.wait_for(last)?;
        }
        driver.release_adopted_memory(memory);
        // The device goes last, since the keeper may free the memory in its context.
        let release = move || drop((keeper.map(ManuallyDrop::into_inner), device));
        let entered = driver.enter()?;
        if !driver.is_known_idle(last.handle) {
            let fence = driver.fence(last.handle, false)?;
            let has_passed = driver.has_passed(fence);
            if let Ok(false) = has_passed {
                let asked = driver.notify(fence, Box::new(release));
                driver.release_fence(fence);
                return asked;
            }
            driver.release_fence(fence);
            has_passed?;
        }
        drop(entered);
        release();
        Ok(())
    }
}
