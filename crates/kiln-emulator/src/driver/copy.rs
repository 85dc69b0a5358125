//! Copies and fills.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use kiln_sys::cuda::*;

use super::graph::Step;
use super::program::{self, In, Untyped, address};
use super::schedule::Action;
use super::{Driver, Result, lock, stream};
use crate::{Memory, Work};

/// The program's ordinary memory passes through a buffer of this size.
const CHUNK: usize = 1 << 20;

/// A copy of a box of bytes.
pub struct Transfer {
    to: Side,
    from: Side,
    /// Bytes in a row, rows in a slice, and slices.
    extent: [usize; 3],
    /// The source's rows, if they were read when the copy was enqueued.
    staged: Option<Vec<u8>>,
}

#[derive(Clone, Copy)]
struct Side {
    address: u64,
    /// The bytes from one row to the next, and from one slice to the next.
    pitch: [usize; 2],
    reach: Reach,
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Device,
    /// Pinned or managed memory, which kernels can reach too.
    Shared,
    /// Pinned memory that only the program can reach.
    Registered,
    /// The program's ordinary memory.
    Pageable,
}

impl Side {
    fn is_emulated(&self) -> bool {
        matches!(self.reach, Reach::Device | Reach::Shared)
    }

    fn row(&self, [y, z]: [usize; 2]) -> u64 {
        self.address + (y * self.pitch[0] + z * self.pitch[1]) as u64
    }
}

impl Transfer {
    fn rows(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        let [width, rows, slices] = self.extent;
        (0..slices * usize::from(width > 0 && rows > 0))
            .flat_map(move |z| (0..rows).map(move |y| [y, z]))
    }

    /// Whether a graph's instance lets `other` take its place.
    pub fn can_become(&self, other: &Self) -> bool {
        let kinds =
            |copy: &Self| [copy.to.reach, copy.from.reach].map(|reach| reach == Reach::Device);
        kinds(self) == kinds(other)
    }

    pub fn is_one_row(&self) -> bool {
        self.extent[1..] == [1, 1]
    }

    pub fn run(&self, memory: &Memory, work: &Work) -> Result {
        let (width, work) = (self.extent[0], Some(work));
        let mut buffer = Vec::new();
        for (index, row) in self.rows().enumerate() {
            let (to, from) = (self.to.row(row), self.from.row(row));
            if self.to.is_emulated() && self.from.is_emulated() {
                memory.copy(to, from, width as u64, work)?;
                continue;
            }
            for done in (0..width).step_by(CHUNK) {
                let (to, from) = (to + done as u64, from + done as u64);
                buffer.resize(CHUNK.min(width - done), 0);
                let length = buffer.len();
                match &self.staged {
                    Some(staged) => {
                        buffer.copy_from_slice(&staged[index * width + done..][..length])
                    }
                    None if self.from.is_emulated() => memory.read(from, &mut buffer, work)?,
                    None => program::read(from, &mut buffer),
                }
                match self.to.is_emulated() {
                    true => memory.write(to, &buffer, work)?,
                    false => program::write(to, &buffer),
                }
            }
        }
        Ok(())
    }

    fn stage(&mut self) -> Result {
        let mut staged = program::buffer(self.extent.iter().product())?;
        for (row, into) in self.rows().zip(staged.chunks_mut(self.extent[0].max(1))) {
            program::read(self.from.row(row), into);
        }
        self.staged = Some(staged);
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Fill {
    to: Side,
    value: u32,
    element_bytes: usize,
    /// Elements in a row, and rows.
    extent: [usize; 2],
}

impl Fill {
    /// Whether a graph's instance lets `other` take its place.
    pub fn can_become(&self, other: &Self) -> bool {
        let shape = |fill: &Self| {
            (fill.extent[1] > 1).then_some((fill.extent, fill.to.pitch, fill.element_bytes))
        };
        shape(self) == shape(other)
    }

    pub fn run(&self, memory: &Memory, work: &Work) -> Result {
        let (pattern, [width, rows]) =
            (&self.value.to_le_bytes()[..self.element_bytes], self.extent);
        (0..rows * usize::from(width > 0)).try_for_each(|y| {
            Ok(memory.fill(self.to.row([y, 0]), pattern, width as u64, Some(work))?)
        })
    }
}

/// One side of a copy, as the program describes it.
struct Described {
    kind: CUmemorytype,
    host: u64,
    device: CUdeviceptr,
    array: CUarray,
    origin: [usize; 3],
    pitch: usize,
    rows: usize,
}

/// The bytes from the start of a box to the start of the element at `position`.
fn offset(position: [usize; 3], pitch: [usize; 2]) -> Option<usize> {
    position[0]
        .checked_add(position[1].checked_mul(pitch[0])?)?
        .checked_add(position[2].checked_mul(pitch[1])?)
}

impl Driver {
    /// Checks that a box lies inside its allocation, or else may be the program's memory.
    fn side(
        &self,
        address: u64,
        pitch: [usize; 2],
        extent: [usize; 3],
        is_on_device: bool,
    ) -> Result<Side> {
        let side = |reach| {
            Ok(Side {
                address,
                pitch,
                reach,
            })
        };
        if extent.contains(&0) {
            return side(Reach::Device);
        }
        if (extent[1] > 1 && pitch[0] < extent[0])
            || (extent[2] > 1 && pitch[1] / pitch[0].max(1) < extent[1])
        {
            fail!(
                CUDA_ERROR_INVALID_VALUE,
                "a pitch or height is less than the {extent:?} that are copied or filled"
            );
        }
        let span = offset([extent[0], extent[1] - 1, extent[2] - 1], pitch).unwrap_or(usize::MAX);
        let end = address.saturating_add(span as u64);
        match self.range_at(address) {
            Some((start, bytes)) if end > start + bytes as u64 => fail!(
                CUDA_ERROR_INVALID_VALUE,
                "{span} bytes from byte {} do not fit in the allocation at {start:#x}, which has {bytes}",
                address - start
            ),
            Some(_) if Memory::is_device_address(address) => side(Reach::Device),
            Some(_) if self.memory.region(address).is_some() => side(Reach::Shared),
            Some(_) if !is_on_device => side(Reach::Registered),
            None if !is_on_device && address != 0 && !Memory::is_device_address(end) => {
                side(Reach::Pageable)
            }
            _ => fail!(
                CUDA_ERROR_INVALID_VALUE,
                "{address:#x} is in no live allocation"
            ),
        }
    }

    fn described_side(&self, side: Described, extent: [usize; 3]) -> Result<Side> {
        let given = [side.pitch, side.pitch.saturating_mul(side.rows)];
        let (base, pitch, is_on_device) = match side.kind {
            CUmemorytype::CU_MEMORYTYPE_HOST => (side.host, given, false),
            CUmemorytype::CU_MEMORYTYPE_DEVICE => (side.device, given, true),
            CUmemorytype::CU_MEMORYTYPE_UNIFIED => (side.device, given, false),
            CUmemorytype::CU_MEMORYTYPE_ARRAY => {
                let array = self.arrays.get(side.array)?;
                let size = array.extent();
                if (0..3).any(|axis| side.origin[axis].saturating_add(extent[axis]) > size[axis]) {
                    fail!(
                        CUDA_ERROR_INVALID_VALUE,
                        "{extent:?} from {:?} do not fit in an array of {size:?}",
                        side.origin
                    );
                }
                (array.address, [size[0], size[0] * size[1]], true)
            }
            other => fail!(
                CUDA_ERROR_INVALID_VALUE,
                "{} is not a type of memory",
                other.0
            ),
        };
        let start =
            base.saturating_add(offset(side.origin, pitch).map_or(u64::MAX, |bytes| bytes as u64));
        self.side(start, pitch, extent, is_on_device)
    }

    pub(super) fn transfer(&self, copy: &CUDA_MEMCPY3D) -> Result<Transfer> {
        let extent = [copy.WidthInBytes, copy.Height, copy.Depth];
        let to = Described {
            kind: copy.dstMemoryType,
            host: address(copy.dstHost),
            device: copy.dstDevice,
            array: copy.dstArray,
            origin: [copy.dstXInBytes, copy.dstY, copy.dstZ],
            pitch: copy.dstPitch,
            rows: copy.dstHeight,
        };
        let from = Described {
            kind: copy.srcMemoryType,
            host: address(copy.srcHost),
            device: copy.srcDevice,
            array: copy.srcArray,
            origin: [copy.srcXInBytes, copy.srcY, copy.srcZ],
            pitch: copy.srcPitch,
            rows: copy.srcHeight,
        };
        Ok(Transfer {
            to: self.described_side(to, extent)?,
            from: self.described_side(from, extent)?,
            extent,
            staged: None,
        })
    }

    pub(super) fn fill(&self, fill: &CUDA_MEMSET_NODE_PARAMS) -> Result<Fill> {
        let element_bytes = fill.elementSize as usize;
        if ![1, 2, 4].contains(&element_bytes) || !fill.dst.is_multiple_of(element_bytes as u64) {
            fail!(
                CUDA_ERROR_INVALID_VALUE,
                "cannot fill {:#x} with elements of {element_bytes} bytes",
                fill.dst
            );
        }
        let bytes = [fill.width.saturating_mul(element_bytes), fill.height, 1];
        let to = self.side(fill.dst, [fill.pitch, 0], bytes, true)?;
        Ok(Fill {
            to,
            value: fill.value,
            element_bytes,
            extent: [fill.width, fill.height],
        })
    }
}

/// The stream of a call whose name ends in `Async`. Any other uses the default stream, and may block.
type Queue = Option<CUstream>;

/// Blocks exactly where CUDA's manual says that the host's memory is done with, so that a missing wait shows.
fn copy(queue: Queue, describe: impl FnOnce(&Driver) -> Result<Transfer>) -> Result {
    let mut driver = lock()?;
    let stream = driver.resolve(queue.unwrap_or(null_mut()))?;
    let mut transfer = describe(&driver)?;
    let is_capturing = driver.stream(stream)?.capture.is_some();
    let blocks = match queue {
        Some(_) => transfer.to.reach == Reach::Pageable && !is_capturing,
        None => [transfer.to.reach, transfer.from.reach] != [Reach::Device; 2],
    };
    if transfer.from.reach == Reach::Pageable && !blocks && !is_capturing {
        transfer.stage()?;
    }
    driver.enqueue(stream, Step::Work(Action::Copy(Arc::new(transfer))))?;
    if blocks {
        stream::synchronize(driver, stream)
    } else {
        Ok(())
    }
}

/// `on_device` says which of the target and the source must be known to the driver.
fn copy_row(to: u64, from: u64, bytes: usize, on_device: [bool; 2], queue: Queue) -> Result {
    let extent = [bytes, 1, 1];
    copy(queue, |driver| {
        let (to, from) = (
            driver.side(to, [0; 2], extent, on_device[0])?,
            driver.side(from, [0; 2], extent, on_device[1])?,
        );
        Ok(Transfer {
            to,
            from,
            extent,
            staged: None,
        })
    })
}

fn copy_plane(plane: In<CUDA_MEMCPY2D>, queue: Queue) -> Result {
    let plane = plane.get()?;
    macro_rules! with_fields {
        ($($field:ident)*) => { CUDA_MEMCPY3D { $($field: plane.$field,)* Depth: 1, ..Default::default() } };
    }
    let volume = with_fields!(
        srcXInBytes srcY srcMemoryType srcHost srcDevice srcArray srcPitch WidthInBytes
        dstXInBytes dstY dstMemoryType dstHost dstDevice dstArray dstPitch Height
    );
    copy(queue, |driver| driver.transfer(&volume))
}

fn fill(
    to: CUdeviceptr,
    pitch: usize,
    value: u32,
    element_bytes: usize,
    [width, height]: [usize; 2],
    queue: Queue,
) -> Result {
    let mut driver = lock()?;
    let stream = driver.resolve(queue.unwrap_or(null_mut()))?;
    let fill = driver.fill(&CUDA_MEMSET_NODE_PARAMS {
        dst: to,
        pitch,
        value,
        elementSize: element_bytes as u32,
        width,
        height,
    })?;
    driver.enqueue(stream, Step::Work(Action::Fill(fill)))?;
    match queue.is_none() && fill.to.reach == Reach::Shared {
        true => stream::synchronize(driver, stream),
        false => Ok(()),
    }
}

/// Defines a function, and its twin that takes a stream too.
macro_rules! twins {
    ($($plain:ident, $enqueued:ident($($param:ident: $ty:ty),*) => $function:ident($($argument:expr),*);)*) => {$(
        pub fn $plain($($param: $ty),*) -> Result {
            $function($($argument,)* None)
        }

        pub fn $enqueued($($param: $ty,)* stream: CUstream) -> Result {
            $function($($argument,)* Some(stream))
        }
    )*};
}

fn copy_volume(volume: In<CUDA_MEMCPY3D>, queue: Queue) -> Result {
    copy(queue, |driver| driver.transfer(&volume.get()?))
}

twins! {
    cuMemcpy, cuMemcpyAsync(to: u64, from: u64, bytes: usize) => copy_row(to, from, bytes, [false, false]);
    cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2(to: u64, from: *const c_void, bytes: usize) =>
        copy_row(to, address(from), bytes, [true, false]);
    cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2(to: Untyped, from: u64, bytes: usize) =>
        copy_row(address(to), from, bytes, [false, true]);
    cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize) => copy_row(to, from, bytes, [true, true]);
    cuMemcpyPeer, cuMemcpyPeerAsync(to: u64, _target: CUcontext, from: u64, _source: CUcontext, bytes: usize) =>
        copy_row(to, from, bytes, [true, true]);
    cuMemcpy2D_v2, cuMemcpy2DAsync_v2(plane: In<CUDA_MEMCPY2D>) => copy_plane(plane);
    cuMemcpy3D_v2, cuMemcpy3DAsync_v2(volume: In<CUDA_MEMCPY3D>) => copy_volume(volume);
    cuMemsetD8_v2, cuMemsetD8Async(to: u64, value: u8, count: usize) => fill(to, 0, value.into(), 1, [count, 1]);
    cuMemsetD16_v2, cuMemsetD16Async(to: u64, value: u16, count: usize) => fill(to, 0, value.into(), 2, [count, 1]);
    cuMemsetD32_v2, cuMemsetD32Async(to: u64, value: u32, count: usize) => fill(to, 0, value, 4, [count, 1]);
    cuMemsetD2D8_v2, cuMemsetD2D8Async(to: u64, pitch: usize, value: u8, width: usize, height: usize) =>
        fill(to, pitch, value.into(), 1, [width, height]);
    cuMemsetD2D16_v2, cuMemsetD2D16Async(to: u64, pitch: usize, value: u16, width: usize, height: usize) =>
        fill(to, pitch, value.into(), 2, [width, height]);
    cuMemsetD2D32_v2, cuMemsetD2D32Async(to: u64, pitch: usize, value: u32, width: usize, height: usize) =>
        fill(to, pitch, value, 4, [width, height]);
}
