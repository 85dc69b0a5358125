//! Arrays on the host: their numbers, files and comparison.

pub mod compare;
pub mod make;
pub mod npy;
pub mod number;
pub mod pack;
pub mod safetensors;

use std::fs::File;
use std::path::Path;

use kiln::signature::Scalar;
use serde::{Deserialize, Serialize};

use crate::error::{Result, refuse};

/// What an array holds, without its bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// The kind of every number. Structs have none.
    #[serde(with = "number::by_name")]
    pub scalar: Option<Scalar>,
    /// NumPy's name for an element, as a Python literal: `'<f4'`.
    pub dtype: String,
    pub shape: Vec<u64>,
    pub bytes: usize,
}

impl Layout {
    pub fn numbers(scalar: Scalar, shape: Vec<u64>) -> Result<Self> {
        Self::new(Some(scalar), npy::dtype(scalar), scalar.size(), shape)
    }

    pub fn structs(size: usize, count: u64) -> Result<Self> {
        Self::new(None, format!("'|V{size}'"), size, vec![count])
    }

    fn new(scalar: Option<Scalar>, dtype: String, size: usize, shape: Vec<u64>) -> Result<Self> {
        let bytes = shape
            .iter()
            .try_fold(size as u64, |bytes, &n| bytes.checked_mul(n));
        let Some(bytes) = bytes.and_then(|bytes| isize::try_from(bytes).ok()) else {
            refuse!("{shape:?} elements of {size} bytes are more than any memory holds");
        };
        Ok(Self {
            scalar,
            dtype,
            shape,
            bytes: bytes as usize,
        })
    }

    /// What its contents are read as. Structs are read as bytes.
    pub fn unit(&self) -> Scalar {
        self.scalar.unwrap_or(Scalar::U8)
    }

    /// The size of one number, or of one struct.
    pub fn element_bytes(&self) -> usize {
        self.bytes / (self.shape.iter().product::<u64>() as usize).max(1)
    }

    /// How many units it holds.
    pub fn len(&self) -> usize {
        self.bytes / self.unit().size()
    }
}

/// Opens a file of data. It is read more than once, and by other processes, so it cannot be a pipe.
pub fn open(path: &Path) -> Result<File> {
    if !path.metadata()?.is_file() {
        refuse!("it is not a regular file; data cannot come from a pipe or from stdin");
    }
    Ok(File::open(path)?)
}

/// Zeroed host memory, or an error where there is not that much.
pub fn allocate(bytes: usize) -> Result<Vec<u8>> {
    match bytemuck::allocation::try_zeroed_vec(bytes) {
        Ok(memory) => Ok(memory),
        Err(()) => refuse!("the host has no room for {bytes} bytes"),
    }
}

/// Scrambles a number (SplitMix64). Seeded data and shards depend on it, so it never changes.
pub fn mix(value: u64) -> u64 {
    let mut bits = value.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ (bits >> 31)
}
