//! Reads a CUDA context's memory for the command, while the program is held at a launch.

use std::ffi::CString;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::driver::*;
use super::wire::{Launch, Message, flag, kind};
use super::{Connection, Reader, Result, bytes_answer};

/// Whether the program has made a texture or a surface, which a capture does not keep.
pub static HAS_TEXTURES: AtomicBool = AtomicBool::new(false);

pub fn wait_for(stream: Handle) -> Result {
    // SAFETY: the stream is the program's, and the driver checks it.
    super::wait_until(|| match unsafe { cuStreamQuery(stream) } {
        status if status.0 == NOT_READY => Ok(false),
        status => status.check().map(|()| true),
    })
}

/// Reads a context's memory, on a stream that waits for no other.
pub struct Device {
    context: Handle,
    stream: Handle,
    module: Handle,
}

impl Device {
    /// Waits for the work that is on the program's `stream`.
    pub fn behind(stream: Handle) -> Result<Self> {
        const NON_BLOCKING: u32 = 1;
        let mut device = Self {
            // SAFETY: the stream is the program's, and the driver checks it.
            context: get(|context| unsafe { cuStreamGetCtx(stream, context) })?,
            stream: 0,
            module: 0,
        };
        device.stream = device.entered(|| {
            wait_for(stream)?;
            // SAFETY: it takes only plain values.
            get(|own| unsafe { cuStreamCreate(own, NON_BLOCKING) })
        })?;
        Ok(device)
    }

    pub fn about(mut self, launch: &Launch) -> Self {
        self.module = launch.module as Handle;
        self
    }

    /// Shows the command a launch that is about to run. Returns whether it wants to see the end.
    pub(super) fn begin(&self, connection: &Connection, mut launch: Launch) -> bool {
        let mut name = [0u8; 256];
        // SAFETY: the driver writes no more than the length that it is given.
        let _ = self.entered(|| unsafe {
            cuDeviceGetName(name.as_mut_ptr(), 255, get(|to| cuCtxGetDevice(to))?).check()
        });
        launch.device = name.into_iter().take_while(|&byte| byte != 0).collect();
        launch.flags |= u64::from(HAS_TEXTURES.load(Relaxed)) * flag::HAS_TEXTURES;
        connection.before(launch, self)
    }

    /// Works in the context, without harm to a graph that another thread is recording.
    pub fn entered<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        const RELAXED: u32 = 2;
        let mut mode = RELAXED;
        // SAFETY: the context is alive during its launch, and both changes are undone.
        unsafe {
            cuCtxPushCurrent_v2(self.context).check()?;
            let _ = cuThreadExchangeStreamCaptureMode(&mut mode);
            let outcome = work();
            let _ = cuThreadExchangeStreamCaptureMode(&mut mode);
            let _ = cuCtxPopCurrent_v2(&mut 0);
            outcome
        }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        if self.stream != 0 {
            // SAFETY: the stream is ours.
            let _ = self.entered(|| unsafe { cuStreamDestroy_v2(self.stream).check() });
        }
    }
}

/// The start and the end of the allocation that holds an address. Virtual memory comes in pieces,
/// which count as one if they touch and share a reservation.
fn allocation(address: u64) -> Option<[u64; 2]> {
    const RANGE_START: u32 = 11;
    const RANGE_SIZE: u32 = 12;
    let piece = |address| {
        let (mut start, mut bytes) = (0, 0);
        // SAFETY: the driver looks the address up.
        let found = unsafe { cuMemGetAddressRange_v2(&mut start, &mut bytes, address) };
        (found.is_ok() && address.wrapping_sub(start) < bytes).then_some([start, start + bytes])
    };
    let [mut start, mut end] = piece(address)?;
    // SAFETY: as above, and both attributes have 64 bits.
    let [first, bytes] = [RANGE_START, RANGE_SIZE]
        .map(|id| get(|value| unsafe { cuPointerGetAttribute(value, id, address) }).unwrap_or(0));
    while let Some([earlier, _]) = (bytes > 0 && start > first)
        .then(|| piece(start - 1))
        .flatten()
    {
        start = earlier;
    }
    while let Some([_, later]) = (end < first + bytes).then(|| piece(end)).flatten() {
        end = later;
    }
    Some([start, end])
}

impl Reader for Device {
    fn answer(&self, request: &Message) -> Result<Message> {
        self.entered(|| match request.kind {
            kind::READ => {
                let mut bytes = vec![0; request.word(2) as usize];
                let from = request.word(0) + request.word(1);
                // SAFETY: the driver checks the source, and the copy has ended before the bytes move.
                unsafe {
                    cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr(), from, bytes.len(), self.stream)
                        .check()?;
                    cuStreamSynchronize(self.stream).check()?;
                }
                Ok(bytes_answer(vec![bytes]))
            }
            kind::ALLOCATIONS => {
                let mut bounds = Vec::new();
                for &address in &request.words {
                    if bounds.last().is_none_or(|&end| address >= end) {
                        bounds.extend(allocation(address).into_iter().flatten());
                    }
                }
                Ok(Message::new(kind::DONE, &bounds, &[]))
            }
            _ => {
                let name = CString::new(request.part(0)).unwrap_or_default();
                let (mut address, mut bytes) = (0, 0);
                // SAFETY: the module is loaded during its launch.
                unsafe {
                    cuModuleGetGlobal_v2(&mut address, &mut bytes, self.module, name.as_ptr())
                }
                .check()?;
                Ok(Message::new(kind::DONE, &[address, bytes], &[]))
            }
        })
    }
}
