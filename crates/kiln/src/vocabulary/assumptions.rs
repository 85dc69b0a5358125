//! What a specialised kernel takes for granted about its launch.

/// The facts that a kernel is compiled for. It may run only a launch of which they all hold.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Assumptions {
    pub grid: Option<[usize; 3]>,
    pub block: [usize; 3],
    /// One for each parameter.
    pub params: Vec<Assumed>,
    pub guesses: Vec<Guess>,
}

/// The likely contents of a read-only buffer. Its length is assumed, and the kernel itself compares
/// the contents, a word in each lane of a warp.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Guess {
    pub param: usize,
    pub contents: Vec<u8>,
}

impl Guess {
    const LANES: usize = 32;

    pub fn is_possible(bytes: usize, block: [usize; 3]) -> bool {
        let (word, threads) = (Self::word_bytes(bytes), block.iter().product::<usize>());
        (word..=Self::LANES * word).contains(&bytes)
            && bytes.is_multiple_of(word)
            && threads.is_multiple_of(Self::LANES)
    }

    pub fn word_bytes(bytes: usize) -> usize {
        if bytes.is_multiple_of(8) { 8 } else { 4 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Assumed {
    Nothing,
    /// These bytes: an integer, or a small struct.
    Value(Vec<u8>),
    Null,
    /// A pointer that is not null.
    Buffer {
        /// To [`ALIGNMENT`].
        is_aligned: bool,
        /// Nothing writes it during the launch, and no other parameter points into it.
        is_read_only: bool,
    },
    /// A pointer to these bytes, which never change.
    Constant(Vec<u8>),
}

/// That of the widest load.
pub(crate) const ALIGNMENT: u64 = 16;

impl Assumptions {
    /// Keeps only what holds for `other` too, which is of the same kernel and block.
    pub fn widen(&mut self, other: &Self) {
        self.grid = self.grid.filter(|_| self.grid == other.grid);
        for (own, other) in self.params.iter_mut().zip(&other.params) {
            if let (
                Assumed::Buffer {
                    is_aligned,
                    is_read_only,
                },
                &Assumed::Buffer {
                    is_aligned: also_aligned,
                    is_read_only: also_read_only,
                },
            ) = (&mut *own, other)
            {
                *is_aligned &= also_aligned;
                *is_read_only &= also_read_only;
            } else if own != other {
                *own = Assumed::Nothing;
            }
        }
    }
}
