//! The part of kiln's profiler that runs inside a profiled process. Use it through `kiln::profile`:
//! this crate's own API may change in any release.
//!
//! It is linked into `kiln`, and also into the small library that `kiln profile` injects into other
//! programs. So it uses only `std`, and is handed the addresses of the C functions that it calls.
//!
//! [`recording`] runs the background thread. [`cupti`] and [`opencl`] feed it with [`Message`]s, and
//! [`wire`] carries those from an injected library to the command.

pub mod cupti;
mod message;
mod occupancy;
pub mod opencl;
pub mod recording;
pub mod replays;
pub mod wire;

pub use message::{Activity, GpuApi, Kind, Message};

macro_rules! files {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!($path))),*] };
}

/// The path and text of each file of this crate, for kiln-cli's build script to compile.
pub const SOURCE_FILES: &[(&str, &str)] = files![
    "cupti/decode.rs",
    "cupti/mod.rs",
    "lib.rs",
    "message.rs",
    "occupancy.rs",
    "opencl/calls.rs",
    "opencl/clock.rs",
    "opencl/mod.rs",
    "recording.rs",
    "replays.rs",
    "wire.rs",
];
