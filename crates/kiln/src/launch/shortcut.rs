//! The everyday launch: numbers, and buffers of numbers, of exactly the parameters' types.
//!
//! The driver's own work empties the caches between two launches, so what a launch costs is the
//! memory that it touches. Here each parameter is one byte, and a tuple's side of the comparison is
//! a constant. Anything that does not match goes the general way, which also words the errors.

use std::mem::MaybeUninit;
use std::sync::Arc;

use super::args::Access;
use super::{Dims, Given, Slot};
use crate::signature::{ParamKind, Scalar, Signature, Type};
use crate::stream::Queue;
use crate::track::{self, Tracker};
use crate::vocabulary::{Geometry, INLINE_ARGS};
use crate::{Kernel, Result};

const POINTER: u8 = 0x40;
const WRITABLE: u8 = 0x80;
const NO_MATCH: u8 = 0x3f;

/// What each parameter of a kernel takes as it is.
pub(crate) struct Shortcut {
    codes: [u8; INLINE_ARGS],
    sizes: [u8; INLINE_ARGS],
    count: usize,
    /// Whether a part of a buffer is just another address.
    has_addresses: bool,
}

impl Shortcut {
    /// For a kernel whose launches all go the general way.
    pub const NEVER: Self = Self {
        codes: [NO_MATCH; INLINE_ARGS],
        sizes: [0; INLINE_ARGS],
        count: usize::MAX,
        has_addresses: false,
    };

    pub fn new(signature: &Signature, has_addresses: bool) -> Self {
        let mut shortcut = Self {
            count: signature.params().len(),
            has_addresses,
            ..Self::NEVER
        };
        for (index, param) in signature.params().iter().enumerate().take(INLINE_ARGS) {
            let (code, size) = match param.kind {
                ParamKind::Value(Type::Scalar(scalar)) if param.size == scalar.size() => {
                    (scalar as u8, param.size)
                }
                ParamKind::Pointer {
                    target: Type::Scalar(scalar),
                    is_const,
                } => (
                    scalar as u8 | POINTER | if is_const { 0 } else { WRITABLE },
                    size_of::<usize>(),
                ),
                _ => continue,
            };
            (shortcut.codes[index], shortcut.sizes[index]) = (code, size as u8);
        }
        shortcut
    }
}

pub(crate) type Tracked<'a> = (&'a Tracker<Queue>, bool);

/// Launches and returns the result, or returns `None` if these arguments need the general way.
///
/// # Safety
/// As for [`Enqueue::launch`](crate::Enqueue::launch).
#[inline(always)]
pub(crate) unsafe fn launch(
    queue: &Arc<Queue>,
    kernel: &Kernel,
    dims: &Dims,
    slots: &[Slot<'_>],
) -> Option<Result<()>> {
    let shortcut = &kernel.0.shortcut;
    if slots.len() != shortcut.count
        || slots.len() > INLINE_ARGS
        || *kernel.device() != queue.device
        || kernel.checked().is_some() && dims.has_modes()
    {
        return None;
    }
    let mut words = [MaybeUninit::<u64>::uninit(); INLINE_ARGS];
    let (mut tracked, mut buffers) = ([MaybeUninit::<Tracked<'_>>::uninit(); INLINE_ARGS], 0);
    for ((slot, word), &code) in slots.iter().zip(&mut words).zip(&shortcut.codes) {
        word.write(match slot.0 {
            Given::Value(Type::Scalar(scalar), bytes, _) if code == scalar as u8 => {
                as_word(scalar, bytes)?
            }
            Given::Memory(Type::Scalar(scalar), span, access) => {
                let allowed = if access == Access::Shared {
                    code
                } else {
                    code & !WRITABLE
                };
                let is_plain = span.whole || shortcut.has_addresses;
                if allowed != scalar as u8 | POINTER
                    || !is_plain
                    || span.resource.device != queue.device
                {
                    return None;
                }
                tracked[buffers].write((&span.resource.tracker, access == Access::Exclusive));
                buffers += 1;
                span.address()
            }
            _ => return None,
        });
    }
    // SAFETY: the loop set that many of each. The caller vouches for the kernel.
    Some(unsafe {
        let words = std::slice::from_raw_parts(words.as_ptr().cast(), slots.len());
        enqueue(
            queue,
            kernel,
            dims,
            slots,
            words,
            std::slice::from_raw_parts(tracked.as_ptr().cast(), buffers),
        )
    })
}

#[inline(always)]
fn as_word(scalar: Scalar, bytes: &[u8]) -> Option<u64> {
    let mut word = [0; 8];
    (bytes.len() == scalar.size()).then(|| word[..bytes.len()].copy_from_slice(bytes))?;
    Some(u64::from_ne_bytes(word))
}

/// # Safety
/// `words` are the arguments in `slots`, `tracked` their buffers, and the launch's contract holds.
unsafe fn enqueue(
    queue: &Arc<Queue>,
    kernel: &Kernel,
    dims: &Dims,
    slots: &[Slot<'_>],
    words: &[u64],
    tracked: &[Tracked<'_>],
) -> Result<()> {
    let driver = queue.device.driver();
    driver.health()?;
    let mut geometry = Geometry::default();
    geometry.resolve(kernel.plain(), dims, 0)?;
    let variables = kernel
        .variables()
        .map(|used| (&used.span.resource.tracker, used.write));
    let args = words
        .iter()
        .zip(&kernel.0.shortcut.sizes)
        .map(|(word, &size)| (&raw const *word, size.into()));
    let uses = tracked.iter().copied().chain(variables);
    if let Some(checked) = kernel.checked() {
        kernel.allow_shared(geometry.shared_bytes)?;
        // SAFETY: the caller's promise. Such a kernel follows no pointer but those in `slots`.
        return unsafe { checked.launch_views(queue, kernel, &geometry, slots, args, uses) };
    }
    // SAFETY: the caller's promise.
    let launch = || unsafe { driver.launch(queue.handle, kernel.function(), &geometry, args) };
    track::with_access(queue, uses, launch)
}
