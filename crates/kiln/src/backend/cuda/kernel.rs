//! CUDA functions and their launches.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use kiln_sys::cuda::*;
use kiln_sys::cudart::cudaFuncCache;
use smallvec::SmallVec;

use super::Context;
use crate::Result;
use crate::signature::Scalar;
use crate::vocabulary::{
    Arguments, Function, FunctionHandle, Geometry, Handle, INLINE_ARGS, Limits, MemoryHandle,
    ModuleHandle, Swizzle, TensorLayout,
};

pub(super) type Pointers = SmallVec<[*mut c_void; INLINE_ARGS]>;

#[inline]
pub(super) fn point_at(args: impl Arguments, pointers: &mut Pointers) {
    pointers.extend(args.map(|(address, _)| address.cast_mut().cast()));
}

pub(super) fn attributes(geometry: &Geometry) -> SmallVec<[CUlaunchAttribute; 3]> {
    use CUlaunchAttributeID as Id;
    let mut attributes = SmallVec::new();
    let mut add = |id, set: &dyn Fn(&mut CUlaunchAttributeValue)| {
        let mut attribute = CUlaunchAttribute {
            id,
            ..Default::default()
        };
        set(&mut attribute.value);
        attributes.push(attribute);
    };
    if let Some([x, y, z]) = geometry.cluster {
        add(Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &|value| {
            (value.clusterDim.x, value.clusterDim.y, value.clusterDim.z) = (x, y, z);
        });
    }
    if geometry.cooperative {
        add(Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &|value| {
            value.cooperative = 1
        });
    }
    if geometry.dependent {
        add(
            Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            &|value| {
                value.programmaticStreamSerializationAllowed = 1;
            },
        );
    }
    attributes
}

impl Context {
    pub fn function(
        &self,
        module: ModuleHandle,
        symbol: &CStr,
    ) -> Result<(FunctionHandle, Limits)> {
        use CUfunction_attribute as A;
        // SAFETY: the module is loaded.
        let function =
            unsafe { cu_get!(self, cuModuleGetFunction(module.get(), symbol.as_ptr()))? };
        let get = |attribute| {
            // SAFETY: the function is that module's.
            let value: Result<i32> =
                unsafe { cu_get!(self, cuFuncGetAttribute(attribute, function)) };
            value.map(|value| value.max(0) as usize)
        };
        let limits = Limits {
            registers: Some(get(A::CU_FUNC_ATTRIBUTE_NUM_REGS)? as u32),
            shared_bytes: get(A::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            private_bytes: get(A::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            max_block_threads: get(A::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            required_block: None,
            requires_cluster: [
                A::CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET,
                A::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
            ]
            .into_iter()
            .any(|attribute| self.is_hopper && get(attribute).is_ok_and(|value| value > 0)),
        };
        Ok((Handle::new(function), limits))
    }

    /// A function lives as long as its module.
    pub fn release_function(&self, _function: FunctionHandle) {}

    pub fn unload(&self, module: ModuleHandle) {
        // SAFETY: its owner gives the module up, and no work uses it.
        let _ = unsafe { cu!(self, cuModuleUnload(module.get())) };
    }

    pub fn set_cache_preference(
        &self,
        function: FunctionHandle,
        preference: cudaFuncCache,
    ) -> Result<()> {
        // SAFETY: the function is alive. The two enums have the same values.
        unsafe {
            cu!(
                self,
                cuFuncSetCacheConfig(function.get(), CUfunc_cache(preference as u32))
            )
        }
    }

    pub fn allow_shared(&self, function: FunctionHandle, bytes: usize) -> Result<()> {
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function is alive.
        unsafe {
            cu!(
                self,
                cuFuncSetAttribute(function.get(), attribute, bytes as i32)
            )
        }
    }

    pub fn resident_blocks(
        &self,
        function: FunctionHandle,
        threads: usize,
        shared_bytes: usize,
    ) -> Result<usize> {
        // SAFETY: the function is alive.
        let blocks: i32 = unsafe {
            cu_get!(
                self,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    function.get(),
                    threads as i32,
                    shared_bytes
                )
            )?
        };
        Ok(blocks.max(0) as usize)
    }

    /// # Safety
    /// The launch was checked against this function, and its contract holds.
    #[inline]
    pub unsafe fn launch(
        &self,
        stream: CUstream,
        function: &Function,
        geometry: &Geometry,
        args: impl Arguments,
    ) -> Result<()> {
        let mut pointers = Pointers::new();
        point_at(args, &mut pointers);
        let (waits_first, args) = (function.waits_first, pointers.as_mut_ptr());
        let function = function.handle.get();
        let ([x, y, z], [bx, by, bz]) = (
            geometry.grid.map(|n| n as u32),
            geometry.block.map(|n| n as u32),
        );
        let shared = geometry.shared_bytes as u32;
        if geometry.is_plain() && !waits_first {
            // SAFETY: the caller's promise. The driver copies the arguments before it returns.
            return unsafe {
                cu!(
                    self,
                    cuLaunchKernel(
                        function,
                        x,
                        y,
                        z,
                        bx,
                        by,
                        bz,
                        shared,
                        stream,
                        args,
                        null_mut()
                    )
                )
            };
        }
        let dependent = geometry.dependent || waits_first;
        let mut attributes = attributes(&Geometry {
            dependent,
            ..*geometry
        });
        let config = CUlaunchConfig {
            gridDimX: x,
            gridDimY: y,
            gridDimZ: z,
            blockDimX: bx,
            blockDimY: by,
            blockDimZ: bz,
            sharedMemBytes: shared,
            hStream: stream,
            attrs: attributes.as_mut_ptr(),
            numAttrs: attributes.len() as u32,
        };
        // SAFETY: as above.
        unsafe { cu!(self, cuLaunchKernelEx(&config, function, args, null_mut())) }
    }

    pub fn encode_tensor_map(
        &self,
        layout: &TensorLayout,
        scalar: Scalar,
        address: u64,
    ) -> Result<[u8; 128]> {
        use {CUtensorMapDataType as T, CUtensorMapSwizzle as S};
        let element = match scalar {
            Scalar::Bool | Scalar::I8 | Scalar::U8 => T::CU_TENSOR_MAP_DATA_TYPE_UINT8,
            Scalar::I16 | Scalar::U16 => T::CU_TENSOR_MAP_DATA_TYPE_UINT16,
            Scalar::I32 => T::CU_TENSOR_MAP_DATA_TYPE_INT32,
            Scalar::U32 => T::CU_TENSOR_MAP_DATA_TYPE_UINT32,
            Scalar::I64 => T::CU_TENSOR_MAP_DATA_TYPE_INT64,
            Scalar::U64 => T::CU_TENSOR_MAP_DATA_TYPE_UINT64,
            Scalar::F16 => T::CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
            Scalar::Bf16 => T::CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
            Scalar::F32 => T::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
            Scalar::F64 => T::CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
        };
        let swizzle = match layout.swizzle {
            Swizzle::None => S::CU_TENSOR_MAP_SWIZZLE_NONE,
            Swizzle::Bytes32 => S::CU_TENSOR_MAP_SWIZZLE_32B,
            Swizzle::Bytes64 => S::CU_TENSOR_MAP_SWIZZLE_64B,
            Swizzle::Bytes128 => S::CU_TENSOR_MAP_SWIZZLE_128B,
        };
        let (mut shape, mut strides, mut tile) = ([1u64; 5], [0u64; 5], [1u32; 5]);
        let mut stride = scalar.size() as u64;
        for (d, (&size, &part)) in layout.shape.iter().zip(&layout.tile).enumerate() {
            stride *= size as u64;
            (shape[d], strides[d], tile[d]) = (size as u64, stride, part as u32);
        }
        // SAFETY: each array has a value for every dimension. The driver only fills in the map.
        let map: CUtensorMap = unsafe {
            cu_get!(
                self,
                cuTensorMapEncodeTiled(
                    element,
                    layout.shape.len() as u32,
                    MemoryHandle::from_address(address).get(),
                    shape.as_ptr(),
                    strides.as_ptr(),
                    tile.as_ptr(),
                    [1; 5].as_ptr(),
                    CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                    swizzle,
                    CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                    CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
                )
            )?
        };
        Ok(bytemuck::cast(map.opaque))
    }
}
