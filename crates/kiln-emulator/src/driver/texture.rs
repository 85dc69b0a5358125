//! Arrays, and texture and surface objects. An array is ordinary memory, with its rows side by side.

use std::ptr::null_mut;

use kiln_sys::cuda::*;

use super::device::TEXTURE_SIDES;
use super::program::{In, Out};
use super::schedule::wait_for_context;
use super::{Driver, Result, lock};
use crate::{AddressMode, Channel, Texture};

pub struct Array {
    pub context: CUcontext,
    pub address: u64,
    descriptor: CUDA_ARRAY3D_DESCRIPTOR,
    texel_bytes: usize,
}

impl Array {
    /// Bytes in a row, rows in a slice, and slices.
    pub fn extent(&self) -> [usize; 3] {
        let CUDA_ARRAY3D_DESCRIPTOR {
            Width,
            Height,
            Depth,
            ..
        } = self.descriptor;
        [Width * self.texel_bytes, Height.max(1), Depth.max(1)]
    }
}

/// The type of a texel's channels, and its size.
fn texel(format: CUarray_format, channels: u32) -> Result<(Channel, usize)> {
    let channel = match format {
        CUarray_format::CU_AD_FORMAT_UNSIGNED_INT8 => Channel::U8,
        CUarray_format::CU_AD_FORMAT_UNSIGNED_INT16 => Channel::U16,
        CUarray_format::CU_AD_FORMAT_UNSIGNED_INT32 => Channel::U32,
        CUarray_format::CU_AD_FORMAT_SIGNED_INT8 => Channel::I8,
        CUarray_format::CU_AD_FORMAT_SIGNED_INT16 => Channel::I16,
        CUarray_format::CU_AD_FORMAT_SIGNED_INT32 => Channel::I32,
        CUarray_format::CU_AD_FORMAT_HALF => Channel::F16,
        CUarray_format::CU_AD_FORMAT_FLOAT => Channel::F32,
        _ => fail!(CUDA_ERROR_NOT_SUPPORTED, "the emulator lacks {format:?}"),
    };
    match channels {
        1 | 2 | 4 => Ok((channel, (channel.size() * channels) as usize)),
        _ => fail!(
            CUDA_ERROR_INVALID_VALUE,
            "a texel has 1, 2 or 4 channels, not {channels}"
        ),
    }
}

fn create_array(descriptor: CUDA_ARRAY3D_DESCRIPTOR) -> Result<CUarray> {
    let (_, texel_bytes) = texel(descriptor.Format, descriptor.NumChannels)?;
    if descriptor.Flags
        & !(CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_SURFACE_LDST | CUDA_ARRAY3D_TEXTURE_GATHER)
        != 0
    {
        fail!(
            CUDA_ERROR_NOT_SUPPORTED,
            "the emulator lacks cube maps, sparse arrays and arrays for graphics"
        );
    }
    let size = [descriptor.Width, descriptor.Height, descriptor.Depth];
    let most = TEXTURE_SIDES[size.iter().rposition(|&side| side > 0).unwrap_or(0)] as usize;
    if size.iter().any(|&side| side > most) {
        fail!(
            CUDA_ERROR_INVALID_VALUE,
            "an array of {size:?} is too large; each side may be {most}"
        );
    }
    let mut array = Array {
        context: null_mut(),
        address: 0,
        descriptor,
        texel_bytes,
    };
    let (mut driver, bytes) = (
        lock()?,
        array.extent().into_iter().fold(1, usize::saturating_mul),
    );
    let (context, device) = driver.allocating(bytes)?;
    (array.context, array.address) = (
        context,
        driver.allocate(context, device, bytes, null_mut())?.address,
    );
    Ok(driver.arrays.add(array))
}

pub fn cuArray3DCreate_v2(array: Out<CUarray>, descriptor: In<CUDA_ARRAY3D_DESCRIPTOR>) -> Result {
    array.set(create_array(descriptor.get()?)?)
}

pub fn cuArrayCreate_v2(array: Out<CUarray>, descriptor: In<CUDA_ARRAY_DESCRIPTOR>) -> Result {
    let CUDA_ARRAY_DESCRIPTOR {
        Width,
        Height,
        Format,
        NumChannels,
    } = descriptor.get()?;
    array.set(create_array(CUDA_ARRAY3D_DESCRIPTOR {
        Width,
        Height,
        Depth: 0,
        Format,
        NumChannels,
        Flags: 0,
    })?)
}

pub fn cuArrayGetDescriptor_v2(descriptor: Out<CUDA_ARRAY_DESCRIPTOR>, array: CUarray) -> Result {
    let CUDA_ARRAY3D_DESCRIPTOR {
        Width,
        Height,
        Format,
        NumChannels,
        ..
    } = lock()?.arrays.get(array)?.descriptor;
    descriptor.set(CUDA_ARRAY_DESCRIPTOR {
        Width,
        Height,
        Format,
        NumChannels,
    })
}

pub fn cuArrayDestroy(array: CUarray) -> Result {
    let mut driver = lock()?;
    let array = driver.arrays.remove(array)?;
    wait_for_context(driver, array.context).unlist(array.address);
    Ok(())
}

impl Driver {
    /// A resource as a texture that is read texel by texel, as a surface is.
    fn resource(&self, resource: CUDA_RESOURCE_DESC) -> Result<Texture> {
        // SAFETY: the type says which member is meant, and any bits are valid for each.
        let (address, format, channels, size, pitch) = unsafe {
            match resource.resType {
                CUresourcetype::CU_RESOURCE_TYPE_ARRAY => {
                    let array = self.arrays.get(resource.res.array.hArray)?;
                    let ([pitch, rows, slices], about) = (array.extent(), array.descriptor);
                    (
                        array.address,
                        about.Format,
                        about.NumChannels,
                        [about.Width, rows, slices],
                        pitch,
                    )
                }
                CUresourcetype::CU_RESOURCE_TYPE_LINEAR => {
                    let row = resource.res.linear;
                    let width = row.sizeInBytes / texel(row.format, row.numChannels)?.1;
                    (
                        row.devPtr,
                        row.format,
                        row.numChannels,
                        [width, 1, 1],
                        row.sizeInBytes,
                    )
                }
                CUresourcetype::CU_RESOURCE_TYPE_PITCH2D => {
                    let plane = resource.res.pitch2D;
                    (
                        plane.devPtr,
                        plane.format,
                        plane.numChannels,
                        [plane.width, plane.height, 1],
                        plane.pitchInBytes,
                    )
                }
                other => fail!(CUDA_ERROR_NOT_SUPPORTED, "the emulator lacks {other:?}"),
            }
        };
        Ok(Texture {
            address,
            size: size.map(|side| side.try_into().unwrap_or(0)),
            pitch: pitch as u64,
            channel: texel(format, channels)?.0,
            channels,
            address_modes: [AddressMode::Border; 3],
            border: [0; 4],
            linear_filter: false,
            normalized_coordinates: false,
            read_as_integer: true,
        })
    }

    fn add_texture(&mut self, texture: Texture) -> Result<u64> {
        let (context, object) = (self.current()?, self.memory.create_texture(texture)?);
        self.contexts.get_mut(context)?.textures.insert(object);
        Ok(object)
    }
}

pub fn cuTexObjectCreate(
    object: Out<CUtexObject>,
    resource: In<CUDA_RESOURCE_DESC>,
    sampler: In<CUDA_TEXTURE_DESC>,
    view: In<CUDA_RESOURCE_VIEW_DESC>,
) -> Result {
    let (mut driver, resource, sampler) = (lock()?, resource.get()?, sampler.get()?);
    if !view.0.is_null() || sampler.flags & CU_TRSF_SRGB != 0 {
        fail!(
            CUDA_ERROR_NOT_SUPPORTED,
            "the emulator lacks resource views and sRGB textures"
        );
    }
    let mut texture = driver.resource(resource)?;
    texture.read_as_integer = sampler.flags & CU_TRSF_READ_AS_INTEGER != 0;
    if resource.resType != CUresourcetype::CU_RESOURCE_TYPE_LINEAR {
        texture.normalized_coordinates = sampler.flags & CU_TRSF_NORMALIZED_COORDINATES != 0;
        texture.linear_filter = sampler.filterMode == CUfilter_mode::CU_TR_FILTER_MODE_LINEAR;
        texture.border = sampler.borderColor.map(f32::to_bits);
        // Wrapping and mirroring need normalised coordinates, and clamp without them.
        texture.address_modes =
            sampler
                .addressMode
                .map(|mode| match (mode, texture.normalized_coordinates) {
                    (CUaddress_mode::CU_TR_ADDRESS_MODE_BORDER, _) => AddressMode::Border,
                    (CUaddress_mode::CU_TR_ADDRESS_MODE_WRAP, true) => AddressMode::Wrap,
                    (CUaddress_mode::CU_TR_ADDRESS_MODE_MIRROR, true) => AddressMode::Mirror,
                    _ => AddressMode::Clamp,
                });
    }
    object.set(driver.add_texture(texture)?)
}

pub fn cuSurfObjectCreate(object: Out<CUsurfObject>, resource: In<CUDA_RESOURCE_DESC>) -> Result {
    let mut driver = lock()?;
    let surface = driver.resource(resource.get()?)?;
    object.set(driver.add_texture(surface)?)
}

/// For textures and surfaces alike.
pub fn destroy_object(object: u64) -> Result {
    let mut driver = lock()?;
    if !driver
        .contexts
        .live
        .values_mut()
        .any(|context| context.textures.remove(&object))
    {
        fail!(
            CUDA_ERROR_INVALID_VALUE,
            "{object:#x} is not a live texture or surface"
        );
    }
    driver.memory.destroy_texture(object);
    Ok(())
}
