//! The pixels of an image, and how kernels sample them.

use crate::signature::Scalar;

/// How a kernel reads an image between and beyond its pixels.
///
/// As an argument it is a `sampler_t`. On CUDA it takes no parameter, and applies to the images
/// that come straight before it. The default reads the nearest pixel, clamps, and counts in pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sampler {
    pub(crate) filter: Filter,
    pub(crate) edge: Edge,
    pub(crate) normalized: bool,
}

/// What a [`Sampler`] reads between pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// The nearest pixel.
    #[default]
    Nearest,
    /// A blend of the neighbours. The image must read as floats.
    Linear,
}

/// What a [`Sampler`] reads outside the image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Edge {
    /// The pixel at the edge.
    #[default]
    Clamp,
    /// Zero.
    Zero,
    /// The image again. It needs normalised coordinates.
    Repeat,
    /// The image, mirrored. It needs normalised coordinates.
    Mirror,
}

impl Sampler {
    /// A sampler whose coordinates count pixels.
    pub fn new(filter: Filter, edge: Edge) -> Self {
        Self {
            filter,
            edge,
            normalized: false,
        }
    }

    /// Coordinates run from 0 to 1 across the image.
    #[must_use]
    pub fn normalized(mut self) -> Self {
        self.normalized = true;
        self
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ImageFormat {
    pub size: [usize; 3],
    pub dimensions: u8,
    pub scalar: Scalar,
    pub channels: u8,
    pub normalized: bool,
}

impl ImageFormat {
    pub fn pixel_bytes(&self) -> usize {
        self.scalar.size() * usize::from(self.channels)
    }

    pub fn reads_as_float(&self) -> bool {
        self.normalized || matches!(self.scalar, Scalar::F16 | Scalar::F32)
    }
}
