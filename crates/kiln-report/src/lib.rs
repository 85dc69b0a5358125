//! Reads, summarises, compares and draws the logs of kiln's profiler.
//!
//! Everything takes [`kiln::profile::Entry`]s one at a time, so a log of any length fits in memory.
//!
//! ```
//! use kiln_report::Summarizer;
//!
//! # fn main() -> std::io::Result<()> {
//! let log = "method,gputime\nsaxpy,12.5\nsaxpy,13.5\n";
//! let mut summarizer = Summarizer::new();
//! kiln_report::read(log.as_bytes(), |entry| summarizer.add(&entry))?;
//! let summary = summarizer.finish();
//! assert_eq!(summary.kernels[0].total_ns, 26_000);
//! println!("{summary}");
//! # Ok(())
//! # }
//! ```

mod compare;
mod html;
mod read;
mod summary;
mod text;
mod trace;

pub use compare::{Change, Comparison};
pub use html::Timeline;
pub use read::read;
pub use summary::{DeviceUse, Gap, Row, Shape, Summarizer, Summary};
pub use trace::TraceWriter;
