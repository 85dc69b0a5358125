//! Images (CUDA: arrays behind texture and surface objects) and samplers.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;

use crate::error::bail;
use crate::resource::{Resource, Span};
use crate::signature::{Scalar, Type};
use crate::sync::{Mutex, lock};
use crate::vocabulary::{
    Base, Extent, Handle, ImageFormat, ImageHandle, MemoryCopy, ObjectHandle, Place, Sampler,
};
use crate::{Device, Enqueue, Result, Stream};

/// A 1D, 2D or 3D array of pixels that kernels read through the texture units.
///
/// `T` is an integer of up to 32 bits, `f16` or `f32`, or an array of two or four of them. As an
/// argument, `&image` is a `read_only` image or a `cudaTextureObject_t`, and `&mut image` is a
/// `write_only` image or a `cudaSurfaceObject_t`.
///
/// ```
/// # use kiln::prelude::*;
/// # let device = Device::best()?;
/// # let stream = device.stream()?;
/// let pixels = stream.filled(4 * 2, [255u8, 0, 0, 255])?;
/// let mut image = stream.image(kiln::memory::ImageLayout::new([4, 2]).normalized())?;
/// stream.copy_to_image(&mut image, &pixels)?;
/// assert_eq!(stream.download_image(&image)?[7], [255, 0, 0, 255]);
/// # Ok::<(), kiln::Error>(())
/// ```
pub struct Image<T> {
    pub(crate) raw: RawImage,
    pixel: PhantomData<T>,
}

/// An image's size, and how kernels see its integers. A size alone converts into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageLayout {
    size: Extent,
    normalized: bool,
}

impl ImageLayout {
    /// An image of this width, and height and depth if they are given.
    pub fn new(size: impl Into<Extent>) -> Self {
        Self {
            size: size.into(),
            normalized: false,
        }
    }

    /// Kernels read its 8-bit or 16-bit integers as floats from 0 (signed: −1) to 1.
    #[must_use]
    pub fn normalized(mut self) -> Self {
        self.normalized = true;
        self
    }
}

impl<E: Into<Extent>> From<E> for ImageLayout {
    fn from(size: E) -> Self {
        Self::new(size)
    }
}

pub(crate) struct RawImage {
    pub format: ImageFormat,
    resource: Arc<Resource>,
    objects: Arc<Objects>,
}

/// The image, and what kernels were given for it: by sampler, or with none to write it.
struct Objects {
    device: Device,
    image: ImageHandle,
    made: Mutex<Vec<(Option<Sampler>, ObjectHandle)>>,
}

impl Drop for Objects {
    fn drop(&mut self) {
        let (image, made) = (self.image, std::mem::take(&mut *lock(&self.made)));
        self.device
            .retire(move |driver| driver.destroy_image(image, &made));
    }
}

impl RawImage {
    pub fn span(&self) -> Span<'_> {
        Span::all(&self.resource)
    }

    /// The copy of all pixels from `pixels`.
    pub fn copy_from(&self, pixels: Span<'_>) -> MemoryCopy {
        let [width, height, depth] = self.format.size;
        let (image, pixel_bytes) = (self.objects.image, self.format.pixel_bytes());
        MemoryCopy {
            to: Place::new(Base::Image { image, pixel_bytes }, 0),
            from: Place {
                row_bytes: width * pixel_bytes,
                rows_per_slice: height,
                ..pixels.place()
            },
            extent: [width * pixel_bytes, height, depth],
        }
    }

    /// The value that a kernel gets.
    pub fn argument(&self, sampler: Option<Sampler>) -> Result<ObjectHandle> {
        let Objects {
            device,
            image,
            made,
        } = &*self.objects;
        let mut made = lock(made);
        if let Some((_, object)) = made.iter().find(|(other, _)| *other == sampler) {
            return Ok(*object);
        }
        let _entered = device.enter()?;
        let object = device
            .driver()
            .image_object(*image, &self.format, sampler)?;
        made.push((sampler, object));
        Ok(object)
    }
}

impl Stream {
    /// Allocates an image of zeros.
    pub fn image<T: Pod>(&self, layout: impl Into<ImageLayout>) -> Result<Image<T>> {
        let mut image = Image::uninit(self.device(), layout.into())?;
        let zeros = self.zeros(image.len())?;
        self.copy_to_image(&mut image, &zeros)?;
        Ok(image)
    }

    /// Copies pixels, row by row, into a new image.
    pub fn upload_image<T: Pod>(
        &self,
        layout: impl Into<ImageLayout>,
        pixels: &[T],
    ) -> Result<Image<T>> {
        let mut image = Image::uninit(self.device(), layout.into())?;
        self.copy_to_image(&mut image, &self.upload(pixels)?)?;
        Ok(image)
    }

    /// Copies an image's pixels, row by row, into a new `Vec`. It blocks.
    pub fn download_image<T: Pod>(&self, image: &Image<T>) -> Result<Vec<T>> {
        // SAFETY: the copy writes it whole.
        let mut pixels = unsafe { self.uninit(image.len())? };
        self.copy_from_image(&mut pixels, image)?;
        self.download(&pixels)
    }
}

impl<T: Pod> Image<T> {
    fn uninit(device: &Device, layout: ImageLayout) -> Result<Self> {
        let name = std::any::type_name::<T>();
        let (scalar, channels) = match Type::of::<T>() {
            Type::Scalar(scalar) => (scalar, 1),
            Type::Vector(scalar, channels @ (2 | 4)) => (scalar, channels),
            _ => bail!(
                InvalidInput,
                "`{name}` is not a pixel; use a number, or an array of 2 or 4"
            ),
        };
        if scalar.size() > 4 || scalar == Scalar::Bf16 {
            bail!(
                InvalidInput,
                "images cannot hold `{name}`; use f32, f16 or integers up to 32 bits"
            );
        }
        if layout.normalized && (scalar.size() > 2 || scalar == Scalar::F16) {
            bail!(
                InvalidInput,
                "only 8-bit and 16-bit integers can be normalised, not `{name}`"
            );
        }
        let format = ImageFormat {
            size: layout.size.padded(1),
            dimensions: layout.size.rank(),
            scalar,
            channels,
            normalized: layout.normalized,
        };

        let _entered = device.enter()?;
        let (size, most) = (
            layout.size,
            device.driver().max_image_size(format.dimensions)?,
        );
        if (0..3).any(|d| format.size[d] == 0 || format.size[d] > most[d]) {
            let most = Extent::of_rank(most, format.dimensions);
            bail!(
                InvalidInput,
                "an image cannot be {size}; {device} allows from 1 pixel to {most}"
            );
        }
        let doing = || format!("cannot make a {size} image of `{name}` on {device}");
        let image = device
            .driver()
            .create_image(&format)
            .map_err(|e| e.context(doing()))?;
        let objects = Arc::new(Objects {
            device: device.clone(),
            image,
            made: Mutex::default(),
        });
        let resource = Resource::kept(device, Handle::NULL, objects.clone());
        Ok(Self {
            raw: RawImage {
                format,
                resource,
                objects,
            },
            pixel: PhantomData,
        })
    }

    /// Its width, height and depth. Dimensions that it lacks are 1.
    pub fn size(&self) -> [usize; 3] {
        self.raw.format.size
    }

    pub(crate) fn len(&self) -> usize {
        self.size().iter().product()
    }
}

impl<T> fmt::Debug for Image<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = Extent::of_rank(self.raw.format.size, self.raw.format.dimensions);
        write!(
            f,
            "Image<{}>({size} on {})",
            std::any::type_name::<T>(),
            self.raw.resource.device
        )
    }
}
