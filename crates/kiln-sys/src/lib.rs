//! The raw C APIs of CUDA and OpenCL, loaded at run time.
//!
//! Nothing is linked and no toolkit is needed to build. Each module's `api()` finds and loads its
//! library once. Each C function is a method of that module's `Api`, looked up on its first call,
//! so a function that an older driver lacks is an [`Err(Missing)`](Missing) and not a crash.
//!
//! ```
//! use kiln_sys::cuda::{self, CUresult};
//!
//! fn driver_version() -> Result<i32, Box<dyn std::error::Error>> {
//!     let mut version = 0;
//!     // SAFETY: `version` outlives the call.
//!     let status = unsafe { cuda::api()?.cuDriverGetVersion(&mut version)? };
//!     assert_eq!(status, CUresult::CUDA_SUCCESS);
//!     Ok(version)
//! }
//!
//! match driver_version() {
//!     Ok(version) => println!("CUDA {version}"),
//!     Err(error) => println!("{error}"),
//! }
//! ```
//!
//! C enums are integer newtypes with constants, so a value from a newer driver is harmless.
//! Structs start zeroed from `Default`. The vendors' manuals describe each item under its C name.

#[macro_use]
mod macros;

mod error;
mod library;
mod search;

pub mod cuda;
pub mod cudart;
pub mod cupti;
pub mod nvjitlink;
pub mod nvrtc;
pub mod nvtx;
pub mod opencl;
#[doc(hidden)]
pub mod toolkit;

pub use error::{Error, Missing, NotAnOption};
