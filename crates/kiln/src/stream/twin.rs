//! A queue as cudarc sees it.

use std::sync::Arc;

use cudarc::driver::CudaStream;

pub(crate) struct Twin {
    pub stream: Arc<CudaStream>,
    /// Whether it only borrows the handle.
    pub is_wrapper: bool,
}

impl Twin {
    /// Whether cudarc can still use the handle, which must then stay valid for good.
    pub fn outlives_queue(self) -> bool {
        self.is_wrapper && Arc::into_inner(self.stream).is_none()
    }
}
