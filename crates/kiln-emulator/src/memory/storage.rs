//! The bytes behind an allocation.
//!
//! Blocks run on several threads and a kernel may race, so memory is only ever seen as atomic 32-bit words.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

pub(crate) struct Words {
    first: NonNull<AtomicU32>,
    count: usize,
    /// What to free, unless the memory is someone else's.
    owned: Option<(NonNull<u8>, Layout)>,
}

// SAFETY: it only hands out atomics, and any thread may free the memory.
unsafe impl Send for Words {}
// SAFETY: as above.
unsafe impl Sync for Words {}

impl Words {
    /// Zeroed memory for `bytes` bytes, at a multiple of `align`, which is a power of two.
    pub fn zeroed(bytes: usize, align: usize) -> Option<Self> {
        // With a small alignment the allocator uses `calloc`, whose pages cost nothing until they are touched.
        let count = bytes.div_ceil(4);
        let layout =
            Layout::from_size_align(count.checked_mul(4)?.checked_add(align.max(4))?, 4).ok()?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        // SAFETY: the layout has `align` bytes to spare.
        let first = unsafe { start.add(start.addr().get().wrapping_neg() % align) }.cast();
        Some(Self {
            first,
            count,
            owned: Some((start, layout)),
        })
    }

    /// # Safety
    ///
    /// `first` is aligned, and `count` words there stay valid for atomic reads and writes until this is dropped.
    pub unsafe fn borrowed(first: NonNull<AtomicU32>, count: usize) -> Self {
        Self {
            first,
            count,
            owned: None,
        }
    }

    #[inline(always)]
    pub fn all(&self) -> &[AtomicU32] {
        // SAFETY: both constructors make sure that the words are valid for as long as `self` lives.
        unsafe { std::slice::from_raw_parts(self.first.as_ptr(), self.count) }
    }

    /// Replaces the bits of word `index` that are set in `mask`.
    #[inline]
    pub fn merge(&self, index: usize, mask: u32, bits: u32) {
        let word = &self.all()[index];
        match mask {
            u32::MAX => word.store(bits, Relaxed),
            _ => _ = word.fetch_update(Relaxed, Relaxed, |old| Some(old & !mask | bits & mask)),
        }
    }

    pub fn read(&self, offset: usize, into: &mut [u8]) {
        let byte = |at: usize| self.all()[at / 4].load(Relaxed).to_le_bytes()[at % 4];
        let (head, rest) = into.split_at_mut((offset.wrapping_neg() % 4).min(into.len()));
        let (body, tail) = rest.as_chunks_mut::<4>();
        let start = offset + head.len();
        (offset..).zip(head).for_each(|(at, to)| *to = byte(at));
        (start + body.len() * 4..)
            .zip(tail)
            .for_each(|(at, to)| *to = byte(at));
        for (to, word) in body.iter_mut().zip(&self.all()[start / 4..]) {
            *to = word.load(Relaxed).to_le_bytes();
        }
    }

    pub fn write(&self, offset: usize, from: &[u8]) {
        let put = |(at, byte): (usize, &u8)| {
            self.merge(
                at / 4,
                0xff << (at % 4 * 8),
                u32::from(*byte) << (at % 4 * 8),
            )
        };
        let (head, rest) = from.split_at((offset.wrapping_neg() % 4).min(from.len()));
        let (body, tail) = rest.as_chunks::<4>();
        let start = offset + head.len();
        (offset..).zip(head).for_each(put);
        (start + body.len() * 4..).zip(tail).for_each(put);
        for (from, word) in body.iter().zip(&self.all()[start / 4..]) {
            word.store(u32::from_le_bytes(*from), Relaxed);
        }
    }
}

impl Drop for Words {
    fn drop(&mut self) {
        if let Some((start, layout)) = self.owned {
            // SAFETY: `zeroed` allocated it with this layout.
            unsafe { alloc::dealloc(start.as_ptr(), layout) }
        }
    }
}

/// One bit for each byte of an allocation, set once something has written it.
pub(crate) struct Written {
    bits: Words,
    len: usize,
    /// A shortcut, which is set when one copy or fill writes all bytes.
    complete: AtomicBool,
}

impl Written {
    pub fn none(bytes: usize) -> Option<Self> {
        Words::zeroed(bytes.div_ceil(8), 4).map(|bits| Self {
            bits,
            len: bytes,
            complete: AtomicBool::new(false),
        })
    }

    /// The words that hold the bits of a range of bytes, each with the mask of those bits.
    #[inline]
    fn spans(&self, offset: usize, len: usize) -> impl Iterator<Item = (&AtomicU32, u32)> {
        let end = offset + len;
        let words = if len == 0 {
            0..0
        } else {
            offset / 32..end.div_ceil(32)
        };
        words.map(move |word| {
            let from = u32::MAX << offset.saturating_sub(word * 32);
            let to = u32::MAX >> (word * 32 + 32).saturating_sub(end);
            (&self.bits.all()[word], from & to)
        })
    }

    #[inline]
    pub fn set(&self, offset: usize, len: usize, written: bool) {
        if !written || len == self.len {
            self.complete.store(written, Relaxed);
        }
        for (word, mask) in self.spans(offset, len) {
            let wanted = if written { mask } else { 0 };
            if mask == u32::MAX {
                word.store(wanted, Relaxed);
            } else if word.load(Relaxed) & mask != wanted {
                _ = word.fetch_update(Relaxed, Relaxed, |old| Some(old & !mask | wanted));
            }
        }
    }

    #[inline(always)]
    pub fn is_complete(&self) -> bool {
        self.complete.load(Relaxed)
    }

    /// Whether any of up to 4 aligned bytes is written.
    #[inline(always)]
    pub fn any_in_word(&self, offset: usize, len: u32) -> bool {
        self.bits.all()[offset / 32].load(Relaxed) >> (offset % 32) & !(u32::MAX << len) != 0
    }

    #[inline]
    pub fn all(&self, offset: usize, len: usize) -> bool {
        self.spans(offset, len)
            .all(|(word, mask)| word.load(Relaxed) & mask == mask)
    }
}
