//! Where a worker puts a capture's CUDA memory.
//!
//! Arguments and memory can hold pointers in any form, so the memory goes back to the addresses that
//! it had. Where that cannot be, as on the emulator, it goes elsewhere, and each aligned word that
//! looks like a pointer into it is moved too. That would harm an integer of the same value.
//!
//! Addresses belong to the process, and so does this table. The memory is never freed.

use std::ops::Range;
use std::sync::OnceLock;

use kiln::interop::RawMemory;
use kiln::sys::cuda::{self, *};
use kiln::{Backend, Buffer, Enqueue, Stream};

use crate::error::{Error, ErrorKind, Result};
use crate::job::arg::Arg;

/// The guard band on either side of a piece, where its neighbours leave room for that.
const BAND: u64 = 4096;
/// The driver takes the address of a reservation as a hint, and follows one that is a multiple of this.
const RESERVATION_STEP: u64 = 32 << 20;
const PAGE: u64 = 2 << 20;

struct Place {
    was: Range<u64>,
    start: u64,
    with_bands: Range<u64>,
}

struct Places {
    /// In rising order of the addresses that they had.
    all: Vec<Place>,
    have_moved: bool,
    is_emulated: bool,
}

static PLACES: OnceLock<Places> = OnceLock::new();

/// The pieces of a capture, with their addresses held if they could be.
pub struct Reserved<'a> {
    pieces: &'a [Range<u64>],
    api: Option<&'static Api>,
}

/// The ranges of whole `step`s that hold the pieces and their bands.
fn spans(pieces: &[Range<u64>], step: u64) -> Vec<Range<u64>> {
    let mut spans: Vec<Range<u64>> = Vec::new();
    for banded in (0..pieces.len()).map(|index| with_bands(pieces, index)) {
        let (start, end) = (
            banded.start / step * step,
            banded.end.next_multiple_of(step),
        );
        match spans.last_mut() {
            Some(last) if start <= last.end => last.end = end,
            _ => spans.push(start..end),
        }
    }
    spans
}

/// A piece with its bands, in whole words. Neighbours share the room between them. A band takes no
/// reservation that the piece does not need, since the driver's own addresses may lie just there.
fn with_bands(pieces: &[Range<u64>], index: usize) -> Range<u64> {
    let middle = |earlier: usize| {
        let (end, start) = (pieces[earlier].end, pieces.get(earlier + 1)?.start);
        Some(end.midpoint(start).next_multiple_of(4))
    };
    let Range { start, end } = pieces[index];
    let floor = index.checked_sub(1).and_then(middle).unwrap_or(0);
    let floor = floor.max(start / RESERVATION_STEP * RESERVATION_STEP);
    let ceiling = middle(index).unwrap_or(u64::MAX);
    let ceiling = ceiling.min(end.next_multiple_of(RESERVATION_STEP));
    start.saturating_sub(BAND).max(floor).min(start)..(end.next_multiple_of(4) + BAND).min(ceiling)
}

impl<'a> Reserved<'a> {
    /// Call it before a device is opened, since a context takes addresses of its own.
    pub fn new(pieces: &'a [Range<u64>]) -> Self {
        let succeeds = |status| status == Ok(CUresult::CUDA_SUCCESS);
        // SAFETY: a reservation only holds addresses, and the driver chooses others if these are taken.
        let reserve = |api: &&Api| unsafe {
            let reserve = |span: Range<u64>| {
                let (mut got, bytes) = (0, (span.end - span.start) as usize);
                succeeds(api.cuMemAddressReserve(&mut got, bytes, 0, span.start, 0))
                    && got == span.start
            };
            succeeds(api.cuInit(0)) && spans(pieces, RESERVATION_STEP).into_iter().all(reserve)
        };
        let api = (!pieces.is_empty()).then(cuda::api).and_then(Result::ok);
        Self {
            pieces,
            api: api.filter(reserve),
        }
    }

    /// Gives each piece its memory on the stream's device.
    pub fn fill(self, stream: &Stream) -> Result<()> {
        let info = stream.device().info();
        if self.pieces.is_empty() || info.backend != Backend::Cuda {
            return Ok(());
        }
        let is_emulated = info.is_emulated();
        let api = self.api.filter(|_| !is_emulated);
        if let Some(api) = api {
            spans(self.pieces, PAGE)
                .into_iter()
                .try_for_each(|span| map(api, info.index, span))?;
        }
        let place = |(index, was): (usize, &Range<u64>)| {
            let (start, with_bands) = match api {
                Some(_) => (was.start, with_bands(self.pieces, index)),
                // The emulator checks the bounds of each allocation itself.
                None => allocate(stream, was, if is_emulated { 0 } else { BAND })?,
            };
            Result::Ok(Place {
                was: was.clone(),
                start,
                with_bands,
            })
        };
        let _ = PLACES.set(Places {
            all: self
                .pieces
                .iter()
                .enumerate()
                .map(place)
                .collect::<Result<_>>()?,
            have_moved: api.is_none(),
            is_emulated,
        });
        Ok(stream.synchronize()?)
    }
}

fn map(api: &Api, device: usize, span: Range<u64>) -> Result<()> {
    let check = |status| match status {
        Ok(CUresult::CUDA_SUCCESS) => Ok(()),
        Ok(status) => Err(Error::new(
            ErrorKind::Limit,
            format!("the capture's memory cannot be made: {status:?}"),
        )),
        Err(missing) => Err(kiln::Error::from(missing).into()),
    };
    let (mut kind, mut access) = (CUmemAllocationProp::default(), CUmemAccessDesc::default());
    kind.type_ = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    kind.location.type_ = CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
    kind.location.__bindgen_anon_1.id = device as i32;
    (access.location, access.flags) = (
        kind.location,
        CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
    );
    let (mut memory, bytes) = (0, (span.end - span.start) as usize);
    // SAFETY: the span lies in a reservation of this process, and is mapped only here.
    unsafe {
        check(api.cuMemCreate(&mut memory, bytes, &kind, 0))?;
        check(api.cuMemMap(span.start, bytes, 0, memory, 0))?;
        check(api.cuMemSetAccess(span.start, bytes, &access, 1))
    }
}

/// The new start of a piece, and the whole of its allocation.
fn allocate(stream: &Stream, was: &Range<u64>, band: u64) -> Result<(u64, Range<u64>)> {
    let bytes = (was.end - was.start + 2 * band).next_multiple_of(4);
    let memory = stream.zeros::<u8>(bytes as usize)?;
    let address = memory.view(..)?.address()?;
    std::mem::forget(memory);
    Ok((address + band, address..address + bytes))
}

/// The memory for a captured piece with its bands, and the offset of the piece in that.
pub fn buffer(stream: &Stream, arg: &Arg) -> Result<Option<(Buffer<u8>, usize)>> {
    let place = arg
        .captured()
        .and_then(|memory| PLACES.get()?.holding(memory.address?));
    let Some(Place {
        start, with_bands, ..
    }) = place
    else {
        return Ok(None);
    };
    let bytes = (with_bands.end - with_bands.start) as usize;
    // SAFETY: the memory lasts, the caller fills it, and a worker has only this stream.
    let memory = unsafe { stream.adopt_buffer(RawMemory::Cuda(with_bands.start), bytes, ())? };
    Ok(Some((memory, (start - with_bands.start) as usize)))
}

impl Places {
    /// A pointer may also lead to the end of its piece.
    fn holding(&self, address: u64) -> Option<&Place> {
        let next = self.all.partition_point(|place| place.was.start <= address);
        self.all[..next]
            .last()
            .filter(|place| address <= place.was.end)
    }
}

/// The bytes, with their pointers leading to where the captured memory is now.
pub fn relocated(mut bytes: Vec<u8>) -> Vec<u8> {
    if let Some(places) = PLACES.get().filter(|places| places.have_moved) {
        for word in bytes.as_chunks_mut().0 {
            let address = u64::from_le_bytes(*word);
            if let Some(place) = places.holding(address) {
                *word = (place.start + (address - place.was.start)).to_le_bytes();
            }
        }
    }
    bytes
}

/// Whether the memory moved because its addresses were not free. On the emulator it always moves.
pub fn were_taken() -> bool {
    (PLACES.get()).is_some_and(|places| places.have_moved && !places.is_emulated)
}

pub fn warning() -> Option<String> {
    were_taken().then(|| {
        "the capture's addresses are not free, so its memory and all that looks like a pointer into \
         it were moved"
            .into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bands_share_the_room_between_neighbours_and_lie_in_the_mapped_pages() {
        let base = 7 * PAGE;
        let pieces = [
            0..510,
            512..1024,
            1024..1025,
            20_480..PAGE - 1,
            9 * PAGE..9 * PAGE + 8,
        ];
        let pieces = pieces.map(|piece| base + piece.start..base + piece.end);
        let banded = Vec::from_iter((0..pieces.len()).map(|index| with_bands(&pieces, index)));
        assert_eq!(banded[0], base - BAND..base + 512);
        assert_eq!(banded[1], pieces[1]);
        assert_eq!(banded[2], base + 1024..base + 1028 + BAND);
        assert!(banded.windows(2).all(|pair| pair[0].end <= pair[1].start));
        assert_eq!(banded[4].start, RESERVATION_STEP);
        assert_eq!(
            spans(&pieces, PAGE),
            [6 * PAGE..9 * PAGE, 16 * PAGE..17 * PAGE]
        );
    }
}
