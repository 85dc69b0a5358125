//! Makes the host's side of a large copy fast.

use std::mem::MaybeUninit;

pub(super) const PAGE: usize = 4096;

/// Copies with streaming stores. Plain stores first read each line that they overwrite, which
/// costs a third of the memory bandwidth, and `memcpy` avoids that only for far larger sizes.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
pub(super) unsafe fn copy_past_cache(from: *const u8, to: *mut u8, bytes: usize) {
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_mut))]
    let mut done = 0;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: all offsets are below `bytes`, the stores are aligned, and x86-64 always has SSE2.
    unsafe {
        use std::arch::x86_64::{
            _MM_HINT_T1, _mm_loadu_si128, _mm_prefetch, _mm_sfence, _mm_stream_si128,
        };
        done += to.align_offset(64).min(bytes);
        std::ptr::copy_nonoverlapping(from, to, done);
        while bytes - done >= 64 {
            // The processor's own prefetch stops at the end of each page.
            _mm_prefetch::<_MM_HINT_T1>(from.wrapping_add(done + PAGE).cast());
            for at in [done, done + 16, done + 32, done + 48] {
                _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
            }
            done += 64;
        }
        _mm_sfence();
    }
    // SAFETY: the caller's promise.
    unsafe { std::ptr::copy_nonoverlapping(from.add(done), to.add(done), bytes - done) };
}

/// Page faults take most of the time of a download into new memory, and huge pages make them few.
pub(super) fn prefer_huge_pages<T>(memory: &mut [MaybeUninit<T>]) {
    #[cfg(target_os = "linux")]
    if size_of_val(memory) >= 32 << 20 {
        const HUGE_PAGE: usize = 2 << 20;
        const MADV_HUGEPAGE: i32 = 14;
        unsafe extern "C" {
            fn madvise(start: *mut u8, bytes: usize, advice: i32) -> i32;
        }
        let start = memory.as_mut_ptr().cast::<u8>();
        let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
        let bytes = (size_of_val(memory) - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range is inside the slice, and this advice changes no contents.
        unsafe { madvise(start.add(skipped), bytes, MADV_HUGEPAGE) };
    }
    let _ = memory;
}
