//! Sharing contexts, streams and memory with other libraries.
//!
//! | To | Call |
//! | --- | --- |
//! | Lend kiln's stream and buffers | [`Stream::lend`](crate::Stream::lend) |
//! | Work in a foreign context | [`Device::adopt`](crate::Device::adopt) |
//! | Work on a foreign stream | [`Device::adopt_stream`](crate::Device::adopt_stream) |
//! | Use foreign memory | [`Stream::adopt_buffer`](crate::Stream::adopt_buffer) |
//!
//! Each `adopt` takes an *owner*: any value that keeps the foreign thing alive, which kiln drops
//! when it is done. To only borrow the thing, pass `()`.
//!
//! The features `cudarc`, `dlpack` and `ndarray` add methods to [`Stream`](crate::Stream).

mod adopt;
#[cfg(feature = "cublas")]
mod blas;
#[cfg(feature = "cudarc")]
pub mod cudarc;
#[cfg(feature = "dlpack")]
pub mod dlpack;
#[cfg(feature = "ndarray")]
mod ndarray;

pub use crate::error::ForeignError;
pub use crate::stream::loan::Loan;
pub use crate::vocabulary::{RawDevice, RawMemory, RawStream};
