//! Device buffers with a guard band on each side.

use std::ops::Range;

use kiln::DeviceInfo;
use kiln::prelude::*;

use crate::capture::places;
use crate::data::pack::Packer;
use crate::data::{Layout, allocate, make};
use crate::error::{Error, ErrorKind, Result};
use crate::job::arg::{Arg, Form, Pattern};

const MIN_BAND: usize = 4096;

/// What a buffer holds at first. Configurations that agree on it share the buffer.
#[derive(Clone, PartialEq)]
pub struct Contents {
    pub index: usize,
    pub arg: Arg,
    pub layout: Layout,
    /// Whether it has rows of three, which get a lane of padding on the device.
    pub is_widened: bool,
}

impl Contents {
    /// Its size on the device.
    pub fn bytes(&self) -> usize {
        match self.is_widened {
            true => self.layout.bytes / 3 * 4,
            false => self.layout.bytes,
        }
    }

    pub fn has_pointers(&self) -> bool {
        self.arg.pointers().next().is_some()
    }

    /// Its bytes as the device has them.
    pub fn generate(&self, packer: Packer) -> Result<Vec<u8>> {
        let bytes = make::generate(&self.arg, &self.layout, self.index as u64, packer)?;
        match self.is_widened {
            true => make::with_lanes(&bytes, self.layout.unit(), (3, 4)),
            false => Ok(bytes),
        }
    }
}

pub struct Guarded {
    pub contents: Contents,
    /// The bands and the data, in whole words.
    pub memory: Buffer<u8>,
    pub data: Range<usize>,
    /// A copy of `memory` from before any launch.
    pristine: Option<Buffer<u8>>,
}

impl Guarded {
    /// Refuses buffers that the device cannot hold, before any is made.
    pub fn check_room(info: &DeviceInfo, all: &[&Contents]) -> Result<()> {
        let too_much = |what: String, bytes: u128, limit: u64| match bytes > limit.into() {
            true => Err(Error::new(
                ErrorKind::Limit,
                format!("{what} {bytes} bytes, but {info} has room for at most {limit}"),
            )),
            false => Ok(()),
        };
        for contents in all {
            too_much(
                format!("`{}` needs", contents.arg.text),
                contents.bytes() as u128,
                info.max_allocation_bytes,
            )?;
        }
        let total = all.iter().map(|contents| contents.bytes() as u128).sum();
        too_much("the buffers need".into(), total, info.memory_bytes)
    }

    /// Contents with pointers are left for the caller to [`write`](Self::write).
    pub fn new(stream: &Stream, contents: Contents, pads_vectors: bool) -> Result<Self> {
        // The emulator finds every stray access itself, with its line, and a band would hide them.
        let info = stream.device().info();
        let band = if info.is_emulated() {
            0
        } else {
            MIN_BAND.next_multiple_of(info.alignment.max(1))
        };
        let (mut memory, start) = match places::buffer(stream, &contents.arg)? {
            Some(placed) => placed,
            None => {
                let bytes = (contents.bytes() + 2 * band).next_multiple_of(4);
                // SAFETY: all of it is filled next.
                (unsafe { stream.uninit::<u8>(bytes)? }, band)
            }
        };
        let data = start..start + contents.bytes();
        let pattern = u32::from_le_bytes(pattern(contents.index));
        stream.fill(memory.view_mut(..)?.cast::<u32>()?, pattern)?;

        match &contents.arg.form {
            Form::Generated(_, Pattern::Zeros) => stream.fill(memory.view_mut(data.clone())?, 0)?,
            _ if contents.has_pointers() => {}
            _ => {
                let bytes = contents.generate(Packer::without_addresses(pads_vectors))?;
                stream.write(memory.view_mut(data.clone())?, &bytes)?;
            }
        }
        Ok(Self {
            contents,
            memory,
            data,
            pristine: None,
        })
    }

    /// Gives it its first contents again. If it `will_change` and be needed again, they are kept.
    pub fn restore(&mut self, stream: &Stream, will_change: bool) -> Result<()> {
        match &self.pristine {
            Some(pristine) => stream.copy(&mut self.memory, pristine)?,
            None if !will_change => {}
            None => {
                // SAFETY: the copy writes all of it.
                let mut pristine = unsafe { stream.uninit(self.memory.len())? };
                stream.copy(&mut pristine, &self.memory)?;
                self.pristine = Some(pristine);
            }
        }
        Ok(())
    }

    /// Its first contents, with the bands, if they have been kept.
    pub fn first_and_present(&mut self) -> Option<(&Buffer<u8>, &mut Buffer<u8>)> {
        Some((self.pristine.as_ref()?, &mut self.memory))
    }

    pub fn write(&mut self, stream: &Stream, bytes: &[u8]) -> Result<()> {
        Ok(stream.write(self.memory.view_mut(self.data.clone())?, bytes)?)
    }

    /// Its bytes, as its layout describes them.
    pub fn download(&self, stream: &Stream) -> Result<Vec<u8>> {
        self.read(stream, &self.memory)
    }

    /// Its bytes from before any launch, if it has not changed or was [restored](Self::restore).
    pub fn download_first(&self, stream: &Stream) -> Result<Vec<u8>> {
        self.read(stream, self.pristine.as_ref().unwrap_or(&self.memory))
    }

    fn read(&self, stream: &Stream, memory: &Buffer<u8>) -> Result<Vec<u8>> {
        let mut bytes = allocate(self.data.len())?;
        stream.read(memory.view(self.data.clone())?, &mut bytes)?;
        match self.contents.is_widened {
            true => make::with_lanes(&bytes, self.contents.layout.unit(), (4, 3)),
            false => Ok(bytes),
        }
    }

    /// Says where a kernel wrote into a band, if it did.
    pub fn overrun(&self, stream: &Stream, name: &str) -> Result<Option<String>> {
        let pattern = pattern(self.contents.index);
        let damage = |band: Range<usize>| -> Result<Vec<usize>> {
            let bytes = stream.download(self.memory.view(band.clone())?)?;
            Ok(band
                .zip(bytes)
                .filter(|&(at, byte)| byte != pattern[at % 4])
                .map(|(at, _)| at)
                .collect())
        };
        let unit = self.contents.layout.unit().size();
        let count = self.data.len() / unit;
        let what = if self.contents.layout.scalar.is_some() {
            "values"
        } else {
            "bytes"
        };
        if let Some(at) = damage(self.data.end..self.memory.len())?.first() {
            let index = (at - self.data.start) / unit;
            return Ok(Some(format!(
                "past the end of `{name}`, at index {index} of {count} {what}"
            )));
        }
        Ok(damage(0..self.data.start)?.last().map(|at| {
            let index = (self.data.start - at).div_ceil(unit);
            format!("before the start of `{name}`, at index -{index}")
        }))
    }
}

/// A moderate number in every float type, so that adding to it changes it. It differs from buffer
/// to buffer, so that copying one band to another shows too.
fn pattern(index: usize) -> [u8; 4] {
    [0x93u8.wrapping_add(index as u8), 0x42, 0xA7, 0x41]
}
