//! CUDA allocations, fills and copies.

use kiln_sys::cuda::*;

use super::Context;
use crate::Result;
use crate::backend::HostBlock;
use crate::sync::lock;
use crate::vocabulary::{Base, Fill, Handle, MemoryCopy, MemoryHandle, Place, QueueHandle};

impl Context {
    pub fn allocate(&self, queue: QueueHandle, bytes: usize) -> Result<MemoryHandle> {
        // SAFETY: the stream is alive.
        let address = unsafe {
            match self.has_pools {
                true => cu_get!(self, cuMemAllocAsync(bytes, queue.get())),
                false => cu_get!(self, cuMemAlloc_v2(bytes)),
            }
        };
        address.map(Handle::from_address)
    }

    pub fn frees_in_order(&self) -> bool {
        self.has_pools
    }

    pub fn free(&self, behind: Option<QueueHandle>, memory: MemoryHandle) {
        // SAFETY: its owner gives the memory up, and only `behind` may still use it.
        let _ = unsafe {
            match behind {
                Some(queue) => cu!(self, cuMemFreeAsync(memory.address(), queue.get())),
                None => cu!(self, cuMemFree_v2(memory.address())),
            }
        };
    }

    pub fn may_reuse(&self, _memory: MemoryHandle) -> bool {
        true
    }

    pub fn trim(&self) -> Result<()> {
        if !self.has_pools {
            return Ok(());
        }
        // SAFETY: the pool is the device's own.
        unsafe {
            cu!(
                self,
                cuMemPoolTrimTo(cu_get!(self, cuDeviceGetMemPool(self.device))?, 0)
            )
        }
    }

    pub fn allocate_host(&self, bytes: usize) -> Result<HostBlock> {
        // SAFETY: it takes only plain values.
        let pointer = unsafe { cu_get!(self, cuMemHostAlloc(bytes, CU_MEMHOSTALLOC_DEVICEMAP))? };
        Ok(HostBlock {
            pointer: Handle::new(pointer),
            mapped: Handle::NULL,
        })
    }

    pub fn free_host(&self, block: HostBlock) {
        // SAFETY: its owner gives the memory up, and no work uses it.
        let _ = unsafe { cu!(self, cuMemFreeHost(block.pointer.get())) };
    }

    /// # Safety
    /// The fill is inside memory that the stream may write.
    pub(super) unsafe fn fill(&self, stream: CUstream, fill: &Fill) -> Result<()> {
        // SAFETY: the caller's promise.
        memsets(fill).try_for_each(|memset| unsafe { self.memset(stream, memset) })
    }

    /// # Safety
    /// As for `fill`.
    unsafe fn memset(&self, stream: CUstream, memset: CUDA_MEMSET_NODE_PARAMS) -> Result<()> {
        let CUDA_MEMSET_NODE_PARAMS {
            dst,
            pitch,
            value,
            elementSize,
            width,
            height,
        } = memset;
        // SAFETY: the caller's promise.
        unsafe {
            match (elementSize, height) {
                (1, 1) => cu!(self, cuMemsetD8Async(dst, value as u8, width, stream)),
                (2, 1) => cu!(self, cuMemsetD16Async(dst, value as u16, width, stream)),
                (_, 1) => cu!(self, cuMemsetD32Async(dst, value, width, stream)),
                (1, _) => cu!(
                    self,
                    cuMemsetD2D8Async(dst, pitch, value as u8, width, height, stream)
                ),
                (2, _) => cu!(
                    self,
                    cuMemsetD2D16Async(dst, pitch, value as u16, width, height, stream)
                ),
                _ => cu!(
                    self,
                    cuMemsetD2D32Async(dst, pitch, value, width, height, stream)
                ),
            }
        }
    }

    /// # Safety
    /// Both ends stay valid until the stream has run the copy.
    pub(super) unsafe fn copy(&self, stream: CUstream, copy: &MemoryCopy) -> Result<()> {
        let ((to, from), bytes) = ((End::new(copy.to), End::new(copy.from)), copy.extent[0]);
        // SAFETY: the caller's promise.
        unsafe {
            match (copy.to.base, copy.from.base) {
                _ if !copy.is_linear() => cu!(self, cuMemcpy3DAsync_v2(&memcpy(copy), stream)),
                (Base::Host(_), _) => cu!(
                    self,
                    cuMemcpyDtoHAsync_v2(to.host, from.device, bytes, stream)
                ),
                (_, Base::Host(_)) => cu!(
                    self,
                    cuMemcpyHtoDAsync_v2(to.device, from.host, bytes, stream)
                ),
                _ => cu!(
                    self,
                    cuMemcpyDtoDAsync_v2(to.device, from.device, bytes, stream)
                ),
            }
        }
    }

    /// # Safety
    /// The queue may write that many bytes of `memory`.
    pub unsafe fn write(
        &self,
        queue: QueueHandle,
        memory: MemoryHandle,
        bytes: &[u8],
    ) -> Result<()> {
        // The driver takes up to 64 KiB of ordinary memory at once, with no wait. The caller's
        // memory may be pinned, and that it would read only later.
        let ordinary = bytes.to_vec();
        let (to, from) = (
            Place::new(Base::Device(memory), 0),
            Place::host(ordinary.as_ptr()),
        );
        let _bound = self.bind()?;
        // SAFETY: the caller's promise.
        unsafe { self.copy(queue.get(), &MemoryCopy::linear(to, from, bytes.len())) }
    }

    /// # Safety
    /// As for `copy`.
    pub unsafe fn copy_from_peer(
        &self,
        queue: QueueHandle,
        copy: &MemoryCopy,
        peer: &Self,
    ) -> Result<()> {
        let (_bound, stream) = (self.bind()?, queue.get());
        peer.open_pool_to(self.device);
        let (to, from) = (End::new(copy.to).device, End::new(copy.from).device);
        // SAFETY: the caller's promise.
        unsafe {
            cu!(
                self,
                cuMemcpyPeerAsync(to, self.raw(), from, peer.raw(), copy.extent[0], stream)
            )
        }
    }

    /// Where this fails, the driver copies through the host.
    fn open_pool_to(&self, peer: CUdevice) {
        let mut peers = lock(&self.peers);
        if !self.has_pools || peer == self.device || peers.contains(&peer) {
            return;
        }
        peers.push(peer);
        // Offering a pool to a device that is no peer can break the pool's next allocation.
        // SAFETY: both devices are the driver's own.
        let is_peer: Result<i32> =
            unsafe { cu_get!(self, cuDeviceCanAccessPeer(peer, self.device)) };
        if !matches!(is_peer, Ok(1)) {
            return;
        }
        let mut access = CUmemAccessDesc::default();
        access.location.type_ = CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
        access.location.__bindgen_anon_1.id = peer;
        access.flags = CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        let _relaxed = self.relax();
        // SAFETY: the pool is the device's own, and `access` outlives the call.
        let _ = unsafe {
            let pool = cu_get!(self, cuDeviceGetMemPool(self.device));
            pool.and_then(|pool| cu!(self, cuMemPoolSetAccess(pool, &access, 1)))
        };
    }
}

/// One memset for each piece of the pattern. With several, each is a 2D one whose rows are one
/// element wide.
pub(super) fn memsets(fill: &Fill) -> impl ExactSizeIterator<Item = CUDA_MEMSET_NODE_PARAMS> {
    let (stride, count) = (fill.pattern.len(), fill.bytes / fill.pattern.len());
    let (width, height) = if stride == fill.unit {
        (count, 1)
    } else {
        (1, count)
    };
    fill.pieces()
        .map(move |(offset, piece)| CUDA_MEMSET_NODE_PARAMS {
            dst: fill.memory.address() + offset as u64,
            pitch: width * stride,
            value: (piece.iter().rev()).fold(0, |value, &byte| value << 8 | u32::from(byte)),
            elementSize: fill.unit as u32,
            width,
            height,
        })
}

pub(super) fn memcpy(copy: &MemoryCopy) -> CUDA_MEMCPY3D {
    let (to, from) = (End::new(copy.to), End::new(copy.from));
    CUDA_MEMCPY3D {
        srcMemoryType: from.kind,
        srcHost: from.host,
        srcDevice: from.device,
        srcArray: from.array,
        srcPitch: copy.from.row_bytes,
        srcHeight: copy.from.rows_per_slice,
        dstMemoryType: to.kind,
        dstHost: to.host,
        dstDevice: to.device,
        dstArray: to.array,
        dstPitch: copy.to.row_bytes,
        dstHeight: copy.to.rows_per_slice,
        WidthInBytes: copy.extent[0],
        Height: copy.extent[1],
        Depth: copy.extent[2],
        ..Default::default()
    }
}

#[derive(Default)]
struct End {
    kind: CUmemorytype,
    host: *mut std::ffi::c_void,
    device: CUdeviceptr,
    array: CUarray,
}

impl End {
    fn new(place: Place) -> Self {
        let mut end = Self::default();
        match place.base {
            Base::Device(memory) => {
                end.kind = CUmemorytype::CU_MEMORYTYPE_DEVICE;
                end.device = memory.address() + place.offset as u64;
            }
            Base::Host(memory) => {
                end.kind = CUmemorytype::CU_MEMORYTYPE_HOST;
                end.host = memory.get::<u8>().wrapping_add(place.offset).cast();
            }
            Base::Image { image, .. } => {
                end.kind = CUmemorytype::CU_MEMORYTYPE_ARRAY;
                end.array = image.get();
            }
        }
        end
    }
}
