//! CUDA arrays, and their texture and surface objects.

use kiln_sys::cuda::*;

use super::Context;
use super::discover::Probe;
use crate::Result;
use crate::signature::Scalar;
use crate::vocabulary::{Edge, Filter, Handle, ImageFormat, ImageHandle, ObjectHandle, Sampler};

impl Context {
    /// An image must do as both a texture and a surface.
    pub fn max_image_size(&self, dimensions: u8) -> Result<[usize; 3]> {
        use CUdevice_attribute as A;
        let (texture, surface) = match dimensions {
            1 => (
                A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH,
                A::CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH,
            ),
            2 => (
                A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH,
                A::CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH,
            ),
            _ => (
                A::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH,
                A::CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH,
            ),
        };
        let probe = Probe {
            api: self.api,
            device: self.device,
        };
        let (texture, surface) = (probe.get_three(texture)?, probe.get_three(surface)?);
        Ok(std::array::from_fn(|d| {
            if d < dimensions.into() {
                texture[d].min(surface[d])
            } else {
                1
            }
        }))
    }

    pub fn create_image(&self, format: &ImageFormat) -> Result<ImageHandle> {
        use CUarray_format as F;
        let size = |d: usize| {
            if d < format.dimensions.into() {
                format.size[d]
            } else {
                0
            }
        };
        let descriptor = CUDA_ARRAY3D_DESCRIPTOR {
            Width: size(0),
            Height: size(1),
            Depth: size(2),
            Format: match format.scalar {
                Scalar::U8 => F::CU_AD_FORMAT_UNSIGNED_INT8,
                Scalar::U16 => F::CU_AD_FORMAT_UNSIGNED_INT16,
                Scalar::U32 => F::CU_AD_FORMAT_UNSIGNED_INT32,
                Scalar::I8 => F::CU_AD_FORMAT_SIGNED_INT8,
                Scalar::I16 => F::CU_AD_FORMAT_SIGNED_INT16,
                Scalar::I32 => F::CU_AD_FORMAT_SIGNED_INT32,
                Scalar::F16 => F::CU_AD_FORMAT_HALF,
                _ => F::CU_AD_FORMAT_FLOAT,
            },
            NumChannels: format.channels.into(),
            Flags: CUDA_ARRAY3D_SURFACE_LDST,
        };
        // SAFETY: the descriptor outlives the call.
        unsafe { cu_get!(self, cuArray3DCreate_v2(&descriptor)).map(Handle::new) }
    }

    pub fn image_object(
        &self,
        image: ImageHandle,
        format: &ImageFormat,
        sampler: Option<Sampler>,
    ) -> Result<ObjectHandle> {
        let mut resource = CUDA_RESOURCE_DESC {
            resType: CUresourcetype::CU_RESOURCE_TYPE_ARRAY,
            ..Default::default()
        };
        resource.res.array.hArray = image.get();
        // SAFETY: the array is alive, and the descriptors outlive the call.
        let object = unsafe {
            match sampler.map(|sampler| texture(format, sampler)) {
                Some(texture) => cu_get!(
                    self,
                    cuTexObjectCreate(&resource, &texture, std::ptr::null())
                ),
                None => cu_get!(self, cuSurfObjectCreate(&resource)),
            }
        };
        object.map(Handle::from_address)
    }

    pub fn sampler(&self, _sampler: Sampler) -> Result<ObjectHandle> {
        crate::error::bail!(Unsupported, "a CUDA kernel has no sampler as a parameter")
    }

    pub fn destroy_image(&self, image: ImageHandle, objects: &[(Option<Sampler>, ObjectHandle)]) {
        // SAFETY: their owner gives them up, and no work uses them.
        unsafe {
            for (sampler, object) in objects {
                let _ = match sampler {
                    Some(_) => cu!(self, cuTexObjectDestroy(object.address())),
                    None => cu!(self, cuSurfObjectDestroy(object.address())),
                };
            }
            let _ = cu!(self, cuArrayDestroy(image.get()));
        }
    }
}

fn texture(format: &ImageFormat, sampler: Sampler) -> CUDA_TEXTURE_DESC {
    let edge = match sampler.edge {
        Edge::Clamp => CUaddress_mode::CU_TR_ADDRESS_MODE_CLAMP,
        Edge::Zero => CUaddress_mode::CU_TR_ADDRESS_MODE_BORDER,
        Edge::Repeat => CUaddress_mode::CU_TR_ADDRESS_MODE_WRAP,
        Edge::Mirror => CUaddress_mode::CU_TR_ADDRESS_MODE_MIRROR,
    };
    let as_integer = if format.reads_as_float() {
        0
    } else {
        CU_TRSF_READ_AS_INTEGER
    };
    let normalized = if sampler.normalized {
        CU_TRSF_NORMALIZED_COORDINATES
    } else {
        0
    };
    CUDA_TEXTURE_DESC {
        addressMode: [edge; 3],
        filterMode: match sampler.filter {
            Filter::Nearest => CUfilter_mode::CU_TR_FILTER_MODE_POINT,
            Filter::Linear => CUfilter_mode::CU_TR_FILTER_MODE_LINEAR,
        },
        flags: as_integer | normalized,
        ..Default::default()
    }
}
