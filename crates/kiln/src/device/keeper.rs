//! The owner of something that kiln has adopted.

use crate::sync::Mutex;
use crate::workers;

/// A user's value that keeps something alive. The lock only makes it `Sync`.
pub(crate) struct Keeper(Option<Mutex<Box<dyn Send>>>);

impl Keeper {
    pub fn new(owner: impl Send + 'static) -> Self {
        Self(Some(Mutex::new(Box::new(owner))))
    }
}

/// Any later call may be the one that releases it, and must not unwind with its own work half done.
impl Drop for Keeper {
    fn drop(&mut self) {
        let owner = self.0.take();
        workers::contain_panic(|| drop(owner));
    }
}
