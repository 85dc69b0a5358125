//! Compares a launch's output with the reference.
//!
//! Downloading and comparing a large output takes far longer than the kernel does. But most
//! configurations give the very same bits as some earlier one. So a large output is first reduced
//! to a 64-bit checksum on the device, and is downloaded only if that checksum has not passed yet.

use std::collections::HashMap;

use kiln::prelude::*;

use super::launch::{BufferArg, Launch};
use super::protocol::{Doubts, Expectation};
use crate::data::Layout;
use crate::data::compare::{Numbers, Tolerance, agree, compare};
use crate::data::make::{self, Element};
use crate::data::number::is_float;
use crate::data::pack::Packer;
use crate::error::{Result, refuse};

const CHECKSUM_FROM_BYTES: usize = 1 << 18;
const CHECKSUM_THREADS: usize = 1 << 15;

struct Expected {
    index: usize,
    layout: Layout,
    data: Vec<u8>,
    tolerance: Tolerance,
    /// The checksums of outputs that passed, and their largest differences.
    passed: HashMap<u64, f64>,
    name: String,
    is_all_nan: bool,
    /// Whether the buffer passes before any kernel has run.
    is_unchanged: bool,
}

impl Expected {
    /// The numbers of `found`, a download of `buffer`, and the reference's.
    fn beside<'a>(&'a self, buffer: &BufferArg, found: (&'a Layout, &'a [u8])) -> [Numbers<'a>; 2] {
        Numbers::pair([found, (&self.layout, &self.data)], padded_vectors(buffer))
    }
}

/// How many vectors a buffer has, if each has a lane of padding.
fn padded_vectors(buffer: &BufferArg) -> Option<usize> {
    match buffer.element {
        Element::Padded(scalar) => Some(buffer.memory.borrow().data.len() / (4 * scalar.size())),
        _ => None,
    }
}

#[derive(Default)]
pub struct Verifier {
    /// What is still to be read, since its type comes from a kernel.
    pending: Expectation,
    expected: Vec<Expected>,
    /// Captured outputs that differ from run to run, and are not known to be floats.
    unchecked: Vec<String>,
    checksum: Option<(Kernel, Buffer<u64>)>,
}

impl Verifier {
    pub fn new(expectation: Expectation) -> Self {
        Self {
            pending: expectation,
            ..Self::default()
        }
    }

    /// Reads the reference data, so that a bad file is refused before the launch.
    pub fn prepare(&mut self, stream: &Stream, launch: &Launch) -> Result<()> {
        let packer = Packer::without_addresses(stream.device().backend() == Backend::OpenCl);
        while let Some((target, arg, own)) = self.pending.given.last() {
            let buffer = launch.buffer(target)?;
            let ours = buffer.memory.borrow().contents.layout.clone();
            if let Some(left) = arg.captured() {
                let is_output = self.is_captured_output(launch, buffer)?;
                let is_unchecked = is_output && left.varies && !ours.scalar.is_some_and(is_float);
                self.unchecked
                    .extend(is_unchecked.then(|| format!("`{}`", buffer.name)));
                if !is_output || is_unchecked {
                    self.pending.given.pop();
                    continue;
                }
            }
            let read = || {
                let layout = match arg.captured() {
                    Some(_) => ours.clone(),
                    None => make::describe(arg, buffer.element.or_like(&ours), packer)?,
                };
                let has_as_many = match padded_vectors(buffer) {
                    Some(count) => [3 * count, 4 * count].contains(&layout.len()),
                    None => layout.len() == ours.len(),
                };
                if !has_as_many || layout.scalar.is_some() != ours.scalar.is_some() {
                    let (theirs, dtype) = (&layout.shape, &layout.dtype);
                    refuse!(
                        "it has {theirs:?} of {dtype}, but the buffer has {:?} of {}",
                        ours.shape,
                        ours.dtype
                    );
                }
                Ok((
                    make::generate(arg, &layout, buffer.index as u64, packer)?,
                    layout,
                ))
            };
            let place = format!("the reference `{}` for `{}`", arg.text, buffer.name);
            let (data, layout) = read().map_err(|error| error.at(place))?;
            // A tolerance for the whole job, as from the command line, overrides the file's own.
            let general = self.pending.tolerance;
            let tolerance = Tolerance {
                rtol: general.rtol.or(own.rtol),
                atol: general.atol.or(own.atol),
                ..*own
            };
            self.add(stream, buffer, (layout, data), tolerance)?;
            self.pending.given.pop();
        }
        Ok(())
    }

    /// Whether a buffer is to be compared with what the captured launch left in it.
    fn is_captured_output(&self, launch: &Launch, buffer: &BufferArg) -> Result<bool> {
        let mut is_output = self.pending.outputs.is_none();
        for name in self.pending.outputs.iter().flatten() {
            is_output |= launch.buffer(name)?.index == buffer.index;
        }
        let has_own = (self.expected.iter()).any(|expected| expected.index == buffer.index);
        Ok(is_output && !has_own)
    }

    fn add(
        &mut self,
        stream: &Stream,
        buffer: &BufferArg,
        (layout, data): (Layout, Vec<u8>),
        tolerance: Tolerance,
    ) -> Result<()> {
        let mut expected = Expected {
            index: buffer.index,
            layout,
            data,
            tolerance,
            passed: HashMap::new(),
            name: format!("`{}`", buffer.name),
            is_all_nan: false,
            is_unchanged: false,
        };
        let memory = buffer.memory.borrow();
        let first = memory.download_first(stream)?;
        let pair = expected.beside(buffer, (&memory.contents.layout, &first));
        (expected.is_all_nan, expected.is_unchanged) =
            (pair[1].are_all_nan(), agree(&pair, tolerance));
        self.expected.push(expected);
        self.expected.sort_by_key(|expected| expected.index);
        Ok(())
    }

    pub fn doubts(&self) -> Option<Doubts> {
        let names = |is_so: fn(&&Expected) -> bool| {
            let buffers = self.expected.iter().filter(is_so);
            Vec::from_iter(buffers.map(|expected| &*expected.name)).join(", ")
        };
        let (nan, all) = (names(|buffer| buffer.is_all_nan), names(|_| true));
        // One buffer that stays as it was is no cause for doubt: inputs need not be `const`.
        let proves_nothing =
            (self.expected.iter()).all(|buffer| buffer.is_all_nan || buffer.is_unchanged);
        let warning = match () {
            () if !nan.is_empty() => Some(format!("the reference for {nan} is all NaN")),
            () if proves_nothing && !all.is_empty() => Some(format!(
                "the reference leaves {all} unchanged, so a kernel that does nothing passes the check"
            )),
            () => None,
        };
        let unchecked = (!self.unchecked.is_empty()).then(|| {
            format!(
                "{} varies from run to run, and is not compared; if it holds floats, give it a `type` in the capture's job",
                self.unchecked.join(", ")
            )
        });
        self.pending.given.is_empty().then_some(Doubts {
            warnings: Vec::from_iter(warning.into_iter().chain(unchecked)),
            is_only_nan: proves_nothing && !nan.is_empty(),
        })
    }

    /// Takes the output of a launch that has just run as right.
    pub fn learn(&mut self, stream: &Stream, launch: &Launch) -> Result<()> {
        let outputs: Vec<&BufferArg> = match &self.pending.outputs {
            Some(names) => names
                .iter()
                .map(|name| launch.buffer(name))
                .collect::<Result<_>>()?,
            None => launch
                .buffers
                .iter()
                // Addresses differ from one launch to the next.
                .filter(|buffer| {
                    buffer.is_writable && !buffer.memory.borrow().contents.has_pointers()
                })
                .collect(),
        };
        for buffer in outputs {
            if self
                .expected
                .iter()
                .all(|expected| expected.index != buffer.index)
            {
                let memory = buffer.memory.borrow();
                let (layout, data) = (memory.contents.layout.clone(), memory.download(stream)?);
                self.add(stream, buffer, (layout, data), self.pending.tolerance)?;
            }
        }
        Ok(())
    }

    /// For each buffer compared, gives the largest difference or how it is wrong.
    pub fn check(
        &mut self,
        stream: &Stream,
        launch: &Launch,
        will_check_again: bool,
    ) -> Result<Vec<(String, Result<f64, String>)>> {
        let mut checks = Vec::new();
        for expected in &mut self.expected {
            let buffer = launch.buffer(&expected.index.to_string())?;
            let memory = buffer.memory.borrow();
            let layout = &memory.contents.layout;
            let sum = (will_check_again && layout.bytes >= CHECKSUM_FROM_BYTES)
                .then(|| checksum(&mut self.checksum, stream, &memory.memory))
                .transpose()?;
            let verdict = match sum.and_then(|sum| expected.passed.get(&sum)) {
                Some(&difference) => Ok(difference),
                None => {
                    let found = memory.download(stream)?;
                    compare(
                        &expected.beside(buffer, (layout, &found)),
                        expected.tolerance,
                    )
                }
            };
            expected.passed.extend(sum.zip(verdict.clone().ok()));
            checks.push((buffer.name.clone(), verdict));
        }
        Ok(checks)
    }
}

fn checksum(
    tools: &mut Option<(Kernel, Buffer<u64>)>,
    stream: &Stream,
    bytes: &Buffer<u8>,
) -> Result<u64> {
    let (kernel, sums) = match tools {
        Some(tools) => tools,
        None => {
            let source = Source::cuda("checksum.cu", include_str!("checksum.cu"))
                .or(Source::opencl("checksum.cl", include_str!("checksum.cl")));
            let module = stream.device().build(&source, &BuildOptions::new())?;
            tools.insert((module.kernel("checksum")?, stream.zeros(CHECKSUM_THREADS)?))
        }
    };
    let words = bytes.view(..)?.cast::<u32>()?;
    let count = words.len() as u64;
    // SAFETY: the kernel reads `count` words, and each thread writes its own sum.
    unsafe {
        stream.launch(
            kernel,
            Dims::global(CHECKSUM_THREADS),
            (words, count, &mut *sums),
        )?
    };
    Ok(stream
        .download(&*sums)?
        .into_iter()
        .fold(0, u64::wrapping_add))
}
