//! OpenCL images and samplers.

use std::ptr::null_mut;

use kiln_sys::opencl::*;

use super::Context;
use crate::Result;
use crate::error::bail;
use crate::signature::Scalar;
use crate::sync::lock;
use crate::vocabulary::{Edge, Filter, Handle, ImageFormat, ImageHandle, ObjectHandle, Sampler};

impl Context {
    pub fn max_image_size(&self, dimensions: u8) -> Result<[usize; 3]> {
        // SAFETY: the device is the driver's own, and no answer is longer than a `usize`.
        let get = |name| unsafe { cl_get!(self, clGetDeviceInfo(self.device, name) -> usize) };
        if get(CL_DEVICE_IMAGE_SUPPORT)? == 0 {
            bail!(Unsupported, "this OpenCL device has no images");
        }
        Ok(match dimensions {
            1 => [get(CL_DEVICE_IMAGE2D_MAX_WIDTH)?, 1, 1],
            2 => [
                get(CL_DEVICE_IMAGE2D_MAX_WIDTH)?,
                get(CL_DEVICE_IMAGE2D_MAX_HEIGHT)?,
                1,
            ],
            _ => [
                get(CL_DEVICE_IMAGE3D_MAX_WIDTH)?,
                get(CL_DEVICE_IMAGE3D_MAX_HEIGHT)?,
                get(CL_DEVICE_IMAGE3D_MAX_DEPTH)?,
            ],
        })
    }

    pub fn create_image(&self, format: &ImageFormat) -> Result<ImageHandle> {
        let pixel = cl_image_format {
            image_channel_order: match format.channels {
                1 => CL_R,
                2 => CL_RG,
                _ => CL_RGBA,
            },
            image_channel_data_type: match (format.scalar, format.normalized) {
                (Scalar::U8, true) => CL_UNORM_INT8,
                (Scalar::U16, true) => CL_UNORM_INT16,
                (Scalar::I8, true) => CL_SNORM_INT8,
                (Scalar::I16, true) => CL_SNORM_INT16,
                (Scalar::U8, _) => CL_UNSIGNED_INT8,
                (Scalar::U16, _) => CL_UNSIGNED_INT16,
                (Scalar::U32, _) => CL_UNSIGNED_INT32,
                (Scalar::I8, _) => CL_SIGNED_INT8,
                (Scalar::I16, _) => CL_SIGNED_INT16,
                (Scalar::I32, _) => CL_SIGNED_INT32,
                (Scalar::F16, _) => CL_HALF_FLOAT,
                _ => CL_FLOAT,
            },
        };
        let size = |d: usize| {
            if d < format.dimensions.into() {
                format.size[d]
            } else {
                0
            }
        };
        let shape = cl_image_desc {
            image_type: match format.dimensions {
                1 => CL_MEM_OBJECT_IMAGE1D,
                2 => CL_MEM_OBJECT_IMAGE2D,
                _ => CL_MEM_OBJECT_IMAGE3D,
            },
            image_width: size(0),
            image_height: size(1),
            image_depth: size(2),
            ..Default::default()
        };
        // SAFETY: the descriptors outlive the call, and the flags ask for no host pointer.
        let image = unsafe {
            cl_new!(
                self,
                clCreateImage(self.context, CL_MEM_READ_WRITE, &pixel, &shape, null_mut())
            )
        };
        image.map(Handle::new)
    }

    /// A kernel takes the image itself, and its sampler as another argument.
    pub fn image_object(
        &self,
        image: ImageHandle,
        _: &ImageFormat,
        _: Option<Sampler>,
    ) -> Result<ObjectHandle> {
        Ok(Handle::from_address(image.address()))
    }

    pub fn destroy_image(&self, image: ImageHandle, _objects: &[(Option<Sampler>, ObjectHandle)]) {
        self.release(Handle::from_address(image.address()));
    }

    /// There are only sixteen samplers, so each is kept.
    pub fn sampler(&self, sampler: Sampler) -> Result<ObjectHandle> {
        let mut samplers = lock(&self.samplers);
        if let Some((_, made)) = samplers.iter().find(|(other, _)| *other == sampler) {
            return Ok(*made);
        }
        let edge = match sampler.edge {
            Edge::Clamp => CL_ADDRESS_CLAMP_TO_EDGE,
            Edge::Zero => CL_ADDRESS_CLAMP,
            Edge::Repeat => CL_ADDRESS_REPEAT,
            Edge::Mirror => CL_ADDRESS_MIRRORED_REPEAT,
        };
        let filter = match sampler.filter {
            Filter::Nearest => CL_FILTER_NEAREST,
            Filter::Linear => CL_FILTER_LINEAR,
        };
        // SAFETY: it takes only plain values.
        let made = unsafe {
            cl_new!(
                self,
                clCreateSampler(self.context, sampler.normalized.into(), edge, filter)
            )?
        };
        samplers.push((sampler, Handle::new(made)));
        Ok(Handle::new(made))
    }
}
