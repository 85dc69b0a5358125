//! The manual's examples, as doctests. `build.rs` collects them.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use kiln::prelude::*;
use tempfile::TempDir;

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));

/// What a fragment may use without defining it.
#[derive(Debug)]
#[allow(missing_docs, reason = "each is as in the guide's first program")]
pub struct Scene {
    pub folder: TempDir,
    pub device: Device,
    pub stream: Stream,
    pub source: Source,
    pub saxpy: Kernel,
    pub n: usize,
    pub x: Buffer<f32>,
    pub y: Buffer<f32>,
}

impl Scene {
    /// Also moves the process to a temporary folder that holds the files which the pages name.
    pub fn new() -> Result<Self, Box<dyn Error>> {
        let (folder, own) = (TempDir::new()?, Path::new(env!("CARGO_MANIFEST_DIR")));
        for name in ["saxpy.cl", "saxpy.cu", "saxpy.results.json"] {
            fs::copy(own.join(name), folder.path().join(name))?;
        }
        env::set_current_dir(&folder)?;

        let (device, n) = (Device::best()?, 1000);
        let stream = device.stream()?;
        let source = Source::file("saxpy.cu")?.or(Source::file("saxpy.cl")?);
        let module = device.build(&source, &BuildOptions::new())?;
        Ok(Self {
            saxpy: module.kernel("saxpy")?,
            x: stream.upload(&vec![1.0; n])?,
            y: stream.zeros(n)?,
            folder,
            device,
            stream,
            source,
            n,
        })
    }
}
