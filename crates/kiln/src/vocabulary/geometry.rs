//! Sizes in up to three dimensions, and the grid of a launch.

use std::fmt;

/// A size or a position in one to three dimensions, x first.
///
/// It converts from a `usize`, or from an array or tuple of two or three.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    values: [usize; 3],
    rank: u8,
}

impl Extent {
    #[inline]
    pub(crate) fn of_rank(values: [usize; 3], rank: u8) -> Self {
        let values = std::array::from_fn(|d| if d < rank.into() { values[d] } else { 1 });
        Self { values, rank }
    }

    #[inline]
    pub(crate) fn rank(self) -> u8 {
        self.rank
    }

    /// All three values, with `absent` for the dimensions that were not given.
    #[inline]
    pub(crate) fn padded(self, absent: usize) -> [usize; 3] {
        std::array::from_fn(|d| {
            if d < self.rank.into() {
                self.values[d]
            } else {
                absent
            }
        })
    }
}

impl From<usize> for Extent {
    #[inline]
    fn from(x: usize) -> Self {
        Self::of_rank([x, 1, 1], 1)
    }
}

impl<const N: usize> From<[usize; N]> for Extent {
    #[inline]
    fn from(values: [usize; N]) -> Self {
        const { assert!(N >= 1 && N <= 3, "an extent has one to three dimensions") };
        Self::of_rank(std::array::from_fn(|d| values[d.min(N - 1)]), N as u8)
    }
}

impl From<(usize, usize)> for Extent {
    #[inline]
    fn from((x, y): (usize, usize)) -> Self {
        [x, y].into()
    }
}

impl From<(usize, usize, usize)> for Extent {
    #[inline]
    fn from((x, y, z): (usize, usize, usize)) -> Self {
        [x, y, z].into()
    }
}

/// Reads `64×32`.
impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.values[0])?;
        self.values[1..self.rank.into()]
            .iter()
            .try_for_each(|n| write!(f, "×{n}"))
    }
}

/// A launch's grid and block, within the limits of its kernel and its device.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Geometry {
    pub grid: [usize; 3],
    pub block: [usize; 3],
    pub rank: u8,
    /// CUDA's dynamic shared memory.
    pub shared_bytes: usize,
    pub cluster: Option<[u32; 3]>,
    pub cooperative: bool,
    pub dependent: bool,
    /// The user expects the grid to change.
    pub varies: bool,
}

impl Geometry {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.grid.contains(&0)
    }

    #[inline]
    pub fn is_plain(&self) -> bool {
        self.cluster.is_none() && !self.cooperative && !self.dependent
    }

    pub fn show(&self, values: [usize; 3]) -> Extent {
        Extent::of_rank(values, self.rank)
    }
}
