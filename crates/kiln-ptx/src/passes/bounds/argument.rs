//! The parameter that is added to a checked kernel: a list of 64-bit words.

use std::ops::Range;

use super::Checks;

/// Eight bytes of a kernel's parameters, which may be a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    /// The parameter, from 0.
    pub parameter: usize,
    /// The first byte, within that parameter.
    pub offset: usize,
}

/// What one launch lets a checked kernel reach.
pub trait Limits {
    /// The value in `slot`, and the addresses that may be read or written through it.
    ///
    /// For a [`Parameter::Pointer`](super::Parameter::Pointer) they should start at that value.
    fn view(&self, slot: Slot, writes: bool) -> (u64, Range<u64>);

    /// The address and length of a table of further ranges. Each is a start and an end, and they
    /// are sorted, disjoint and aligned to 16 bytes.
    fn table(&self, writes: bool) -> [u64; 2];

    /// The bytes of dynamic shared memory.
    fn shared_bytes(&self) -> u64;

    /// The addresses of a [`Record`](super::Record) and of four zeroed bytes that lock it, and the
    /// ticket and the kernel's number that a failure will carry.
    fn report(&self) -> [u64; 4];
}

/// Accesses at constant offsets from an address in a slot's view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Window {
    pub slot: Slot,
    pub writes: bool,
    pub from: i64,
    pub to: i64,
    /// They are aligned only if the slot's value leaves `residue` when it is divided by `align`.
    pub align: i64,
    pub residue: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Word {
    /// The assembler cannot see its value.
    Constant(u64),
    /// One of [`Limits::report`].
    Report(usize),
    /// One of [`Limits::table`].
    Table { writes: bool, part: usize },
    /// How many offsets in dynamic shared memory have this many bytes after them.
    Shared(i64),
    /// The lowest address that is in the view with `from` added.
    Lowest { slot: Slot, writes: bool, from: i64 },
    /// One more than the highest address that the window may have. It is 0 if the view is misaligned.
    Beyond(Window),
    /// How many indices from `first` on, up to `most`, put the window in the view.
    Count {
        window: Window,
        scale: i64,
        first: i64,
        most: u64,
    },
}

impl Word {
    pub fn start(slot: Slot, writes: bool) -> Self {
        Self::Lowest {
            slot,
            writes,
            from: 0,
        }
    }

    pub fn end(slot: Slot, writes: bool) -> Self {
        Self::Beyond(Window {
            slot,
            writes,
            from: 0,
            to: 1,
            align: 1,
            residue: 0,
        })
    }

    /// It is computed in 128 bits, so that nothing wraps.
    #[inline]
    fn value(self, limits: &impl Limits) -> u64 {
        let clamped = |value: i128| value.clamp(0, u64::MAX.into()) as u64;
        let view = |window: Window| {
            let (pointer, view) = limits.view(window.slot, window.writes);
            let is_aligned = pointer as i64 & (window.align - 1) == window.residue;
            (is_aligned && !view.is_empty())
                .then(|| [pointer, view.start, view.end].map(i128::from))
        };
        match self {
            Self::Constant(value) => value,
            Self::Report(part) => limits.report()[part],
            Self::Table { writes, part } => limits.table(writes)[part],
            Self::Shared(bytes) => {
                clamped(i128::from(limits.shared_bytes()) - i128::from(bytes) + 1)
            }
            Self::Lowest { slot, writes, from } => {
                clamped(i128::from(limits.view(slot, writes).1.start) - i128::from(from))
            }
            Self::Beyond(window) => {
                view(window).map_or(0, |[.., end]| clamped(end - i128::from(window.to) + 1))
            }
            Self::Count {
                window,
                scale,
                first,
                most,
            } => {
                let Some([pointer, start, end]) = view(window) else {
                    return 0;
                };
                let address = pointer + i128::from(first) * i128::from(scale);
                match u64::try_from(end - i128::from(window.to) - address) {
                    Ok(room) if address + i128::from(window.from) >= start => {
                        (room / scale as u64).min(most - 1) + 1
                    }
                    _ => 0,
                }
            }
        }
    }
}

impl Checks {
    /// The kernel's last argument, for one launch.
    #[inline]
    pub fn argument(&self, limits: &impl Limits) -> impl ExactSizeIterator<Item = u64> {
        self.words.iter().map(|word| word.value(limits))
    }

    /// Whether some addresses have no known view, so that the kernel needs [`Limits::table`].
    pub fn searches(&self) -> bool {
        self.words
            .iter()
            .any(|word| matches!(word, Word::Table { .. }))
    }

    /// The slots whose views the kernel may use.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.words.iter().filter_map(|word| match *word {
            Word::Lowest { slot, .. } => Some(slot),
            _ => None,
        })
    }
}
