//! Tensors of PyTorch, JAX, CuPy and others, with no copy.
//!
//! The pointers are those inside Python's capsules, and those that the `dlpark` crate's `into_raw`
//! and `from_raw` pass. Ordering follows `__dlpack__(stream=…)`: the consumer names its stream, and
//! the producer makes that stream wait.

use std::ffi::c_void;
use std::sync::Arc;

use bytemuck::Pod;
use dlpark::ffi::{
    DLDataType, DLDataTypeCode as Code, DLDevice, DLDeviceType, DLManagedTensor,
    DLManagedTensorVersioned, DLTensor,
};
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};

use crate::error::bail;
use crate::resource::{Resource, Span};
use crate::signature::{Scalar, Type};
use crate::stream::Queue;
use crate::vocabulary::Handle;
use crate::{Buffer, Device, Error, ErrorKind, Result, Stream, ViewMut};

/// Which of DLPack's two structs a pointer points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Abi {
    /// `DLManagedTensorVersioned`, in a capsule named `dltensor_versioned`.
    Versioned,
    /// `DLManagedTensor`, in a capsule named `dltensor`.
    Legacy,
}

/// An imported tensor, whose elements lie in row-major order with no gaps.
#[derive(Debug)]
pub struct Tensor<T> {
    buffer: Buffer<T>,
    shape: Vec<usize>,
    is_read_only: bool,
}

impl<T> Tensor<T> {
    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The elements, to read.
    pub fn buffer(&self) -> &Buffer<T> {
        &self.buffer
    }

    /// The elements, to write. It is an error if the producer marked them read-only.
    pub fn buffer_mut(&mut self) -> Result<&mut Buffer<T>> {
        if self.is_read_only {
            bail!(InvalidInput, "the tensor is read-only; write to a copy");
        }
        Ok(&mut self.buffer)
    }
}

/// With the feature `dlpack`.
impl Stream {
    /// Takes over a tensor. Its deleter is called when kiln's work on it has ended, or on an error.
    ///
    /// Its device, element type and layout are checked. A complex number is `[f32; 2]` or
    /// `[f64; 2]`, and a `bool` or an 8-bit float is `u8`. See also [`Stream::adopt_buffer`].
    ///
    /// # Safety
    /// `tensor` points to a valid struct of this ABI, which the caller gives up. The producer's
    /// work on it is finished or is awaited by this stream.
    pub unsafe fn import_dlpack<T: Pod>(&self, tensor: *mut c_void, abi: Abi) -> Result<Tensor<T>> {
        // SAFETY: the caller's promise.
        unsafe {
            match abi {
                Abi::Versioned => import::<T, DLManagedTensorVersioned>(self, tensor.cast()),
                Abi::Legacy => import::<T, DLManagedTensor>(self, tensor.cast()),
            }
        }
    }

    /// Shares memory as a row-major tensor, which keeps it alive until its deleter is called.
    ///
    /// This must be the stream that the consumer will use: see [`Device::adopt_stream`]. It waits
    /// for kiln's work on the memory, and kiln's next use waits for the consumer's work here.
    pub fn export_dlpack<'a, T: Pod>(
        &self,
        memory: impl Into<ViewMut<'a, T>>,
        shape: &[usize],
        abi: Abi,
    ) -> Result<*mut c_void> {
        let memory = memory.into();
        crate::memory::expect_shape(shape, memory.len())?;
        let dtype = data_type::<T>()?;
        self.acquire(memory.span.written())?;
        memory.span.resource.expose();

        let mut export = Export {
            memory: memory.span.resource.clone(),
            consumer: self.queue.clone(),
            shape: shape.iter().map(|&size| size as i64).collect(),
            strides: row_major(shape),
        };
        // PyTorch ignores `byte_offset`, so an address takes the offset in.
        let (data, offset) = memory.span.raw().into_parts();
        let tensor = DLTensor {
            data,
            device: dl_device(self.device()),
            ndim: shape.len() as i32,
            dtype,
            shape: export.shape.as_mut_ptr(),
            strides: export.strides.as_mut_ptr(),
            byte_offset: offset as u64,
        };
        Ok(match abi {
            Abi::Versioned => export.manage::<DLManagedTensorVersioned>(tensor),
            Abi::Legacy => export.manage::<DLManagedTensor>(tensor),
        })
    }
}

/// What an exported tensor points to.
struct Export {
    memory: Arc<Resource>,
    consumer: Arc<Queue>,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

/// A consumer deletes a tensor with its work in flight, and another stream may have become the
/// home since the export. Taking it back puts the memory's reuse behind that work.
impl Drop for Export {
    fn drop(&mut self) {
        let used = Span::all(&self.memory).written();
        let _ = self.consumer.with_access([used].into_iter(), || Ok(()));
    }
}

impl Export {
    fn manage<M: ManagedTensorBase>(self, tensor: DLTensor) -> *mut c_void {
        unsafe extern "C" fn delete<M: ManagedTensorBase>(managed: *mut M) {
            // SAFETY: these are the two boxes made below, and a deleter is called once.
            drop(unsafe { Box::from_raw(Box::from_raw(managed).manager_ctx().cast::<Export>()) });
        }
        let export = Box::into_raw(Box::new(self)).cast();
        Box::into_raw(Box::new(M::from_parts(tensor, export, Some(delete::<M>)))).cast()
    }
}

fn invalid(error: impl std::fmt::Display) -> Error {
    let message = format!("the DLPack tensor is not valid: {error}");
    Error::new(ErrorKind::InvalidInput, message)
}

/// # Safety
/// As for [`Stream::import_dlpack`].
unsafe fn import<T: Pod, M: ManagedTensorBase + 'static>(
    stream: &Stream,
    tensor: *mut M,
) -> Result<Tensor<T>> {
    // SAFETY: the caller's promise.
    let managed = unsafe { Managed::from_raw(tensor) }.map_err(invalid)?;
    let checked = managed.validate().map_err(invalid)?;
    let shape: Vec<_> = checked.shape().iter().map(|&size| size as usize).collect();
    let len = checked.num_elements();
    // SAFETY: it was validated.
    let DLTensor {
        data,
        device: place,
        dtype,
        byte_offset,
        ..
    } = *unsafe { managed.tensor() };

    let device = stream.device();
    let raw = match place.device_type {
        DLDeviceType(kind) if device.facts().dlpack_device_types.contains(&kind) => {
            (device.driver()).raw_memory(Handle::new(data), byte_offset as usize)
        }
        DLDeviceType::CPU => bail!(
            WrongDevice,
            "the tensor is in host memory, but the stream is on {device}; move it there first"
        ),
        DLDeviceType(other) => bail!(
            WrongDevice,
            "the tensor's DLPack device type is {other}, but the stream is on {device}"
        ),
    };
    if !holds::<T>(dtype)? {
        let (theirs, ours) = (type_name(dtype), std::any::type_name::<T>());
        bail!(
            Argument,
            "the tensor holds {theirs}, but `{ours}` was asked for"
        );
    }
    // A dimension of one element may have any stride.
    let strides = checked.strides().unwrap_or_default();
    let mut dimensions = shape.iter().zip(strides).zip(row_major(&shape));
    if len > 0 && dimensions.any(|((&size, &stride), packed)| size > 1 && stride != packed) {
        bail!(
            InvalidInput,
            "a tensor of shape {shape:?} with strides {strides:?} is not row-major; make it \
             contiguous first"
        );
    }
    Ok(Tensor {
        shape,
        is_read_only: managed.flags().contains(DlpackFlags::READ_ONLY),
        // SAFETY: the caller's promise, and `managed` keeps the memory.
        buffer: unsafe { stream.adopt_buffer(raw, len, managed)? },
    })
}

fn row_major(shape: &[usize]) -> Vec<i64> {
    let mut strides = vec![1i64; shape.len()];
    for d in (1..shape.len()).rev() {
        strides[d - 1] = strides[d].saturating_mul(shape[d].max(1) as i64);
    }
    strides
}

fn dl_device(device: &Device) -> DLDevice {
    DLDevice {
        device_type: DLDeviceType(device.facts().dlpack_device_types[0]),
        device_id: device.info().index as i32,
    }
}

fn data_type<T: Pod>() -> Result<DLDataType> {
    let (scalar, lanes) = match Type::of::<T>() {
        Type::Scalar(scalar) => (scalar, 1),
        Type::Vector(scalar, lanes) => (scalar, lanes.into()),
        _ => bail!(
            Unsupported,
            "DLPack has no type for `{}`; cast it to numbers, or turn on kiln's feature `half` for \
             that crate's types",
            std::any::type_name::<T>()
        ),
    };
    use Scalar::*;
    let code = match scalar {
        Bool => Code::BOOL,
        I8 | I16 | I32 | I64 => Code::INT,
        U8 | U16 | U32 | U64 => Code::UINT,
        F16 | F32 | F64 => Code::FLOAT,
        Bf16 => Code::BFLOAT,
    };
    let bits = 8 * scalar.size() as u8;
    Ok(DLDataType { code, bits, lanes })
}

fn holds<T: Pod>(theirs: DLDataType) -> Result<bool> {
    let is_byte = (Code::BOOL.0..=Code::FLOAT8_E8M0FNU.0).contains(&theirs.code.0);
    let mut plain = theirs;
    if is_byte {
        plain.code = Code::UINT;
    } else if (theirs.code, theirs.lanes) == (Code::COMPLEX, 1) {
        (plain.code, plain.bits, plain.lanes) = (Code::FLOAT, theirs.bits / 2, 2);
    }
    Ok(plain == data_type::<T>()?)
}

/// As NumPy and PyTorch name it.
fn type_name(DLDataType { code, bits, lanes }: DLDataType) -> String {
    let name = match code {
        Code::INT => format!("int{bits}"),
        Code::UINT => format!("uint{bits}"),
        Code::FLOAT => format!("float{bits}"),
        Code::BFLOAT => format!("bfloat{bits}"),
        Code::COMPLEX => format!("complex{bits}"),
        Code::BOOL => "bool".into(),
        Code(other) => format!("{bits}-bit values of DLPack's type {other}"),
    };
    match lanes {
        1 => name,
        _ => format!("vectors of {lanes} {name}"),
    }
}
