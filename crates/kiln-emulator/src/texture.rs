//! Texture and surface objects.

use crate::report::{Report, ReportKind};

/// The type of one channel of a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Channel {
    U8,
    U16,
    U32,
    I8,
    I16,
    I32,
    F16,
    F32,
}

impl Channel {
    /// Its size in bytes.
    pub fn size(self) -> u32 {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
        }
    }
}

/// What a coordinate outside a texture reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum AddressMode {
    Wrap,
    Clamp,
    Mirror,
    Border,
}

/// A texture or surface: rows of texels in device memory, and how to sample them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Texture {
    /// The first texel.
    pub address: u64,
    /// Width, height and depth or layers, in texels. Each is at least 1.
    pub size: [u32; 3],
    /// The bytes from one row to the next. A slice or layer has `size[1]` rows.
    pub pitch: u64,
    /// The type of each channel.
    pub channel: Channel,
    /// 1, 2 or 4.
    pub channels: u32,
    /// One for each coordinate. A texture over linear memory has `Border`.
    pub address_modes: [AddressMode; 3],
    /// The bits of the colour that `Border` gives.
    pub border: [u32; 4],
    /// Whether to interpolate between texels.
    pub linear_filter: bool,
    /// Whether coordinates run from 0 to 1.
    pub normalized_coordinates: bool,
    /// Whether 8-bit and 16-bit integers are read as they are, and not as fractions.
    pub read_as_integer: bool,
}

impl Texture {
    pub(crate) fn validate(&self) -> Result<(), Report> {
        if self.size.contains(&0) || ![1, 2, 4].contains(&self.channels) {
            let message = "a texture needs at least one texel, of 1, 2 or 4 channels";
            return Err(Report::new(ReportKind::InvalidValue, message));
        }
        Ok(())
    }
}
