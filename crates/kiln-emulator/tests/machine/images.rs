//! Textures with each kind of sampling, and surfaces at their edges.

use kiln::launch::ArgList;
use kiln::memory::{Edge, Filter, Image, ImageLayout, Sampler};
use kiln::prelude::*;
use kiln_emulator::{AddressMode, Channel, Checks, Memory, Report, Texture};
use kiln_testkit::Outcome;

use crate::oracle::{Agreement, Case, Suite};
use crate::support::{Arg, Job, Random, Result, compile, words};
use crate::values::Float;

kiln_testkit::tests! {
    nvrtc: images_give_the_recorded_results;
    cuda: images_give_the_gpus_results
}

fn images_give_the_recorded_results() -> Outcome {
    suite()?.agrees_with_record(include_str!("recorded/images.txt"), Checks::All)
}

fn images_give_the_gpus_results(device: &Device) -> Outcome {
    suite()?.agrees_with(device)
}

const KERNELS: &str = r#"
#define KERNEL(name, Object, Pixel, read) extern "C" __global__ void name(Object image, void* in, void* out) { \
    float4 at = ((float4*)in)[threadIdx.x]; \
    int x = 4 * (int)at.x, y = at.y, z = at.z; \
    ((Pixel*)out)[threadIdx.x] = read; }
KERNEL(texture1, cudaTextureObject_t, float4, tex1D<float4>(image, at.x))
KERNEL(texture2, cudaTextureObject_t, float4, tex2D<float4>(image, at.x, at.y))
KERNEL(texture3, cudaTextureObject_t, float4, tex3D<float4>(image, at.x, at.y, at.z))
KERNEL(Clamp1, cudaSurfaceObject_t, uchar4, surf1Dread<uchar4>(image, x, cudaBoundaryModeClamp))
KERNEL(Clamp2, cudaSurfaceObject_t, uchar4, surf2Dread<uchar4>(image, x, y, cudaBoundaryModeClamp))
KERNEL(Clamp3, cudaSurfaceObject_t, uchar4, surf3Dread<uchar4>(image, x, y, z, cudaBoundaryModeClamp))
KERNEL(Zero1, cudaSurfaceObject_t, uchar4, surf1Dread<uchar4>(image, x, cudaBoundaryModeZero))
KERNEL(Zero2, cudaSurfaceObject_t, uchar4, surf2Dread<uchar4>(image, x, y, cudaBoundaryModeZero))
KERNEL(Zero3, cudaSurfaceObject_t, uchar4, surf3Dread<uchar4>(image, x, y, z, cudaBoundaryModeZero))
"#;

/// An image of four bytes to a pixel, which are read as fractions.
#[derive(Clone, Copy)]
pub struct Picture {
    dimensions: usize,
    /// A surface has none.
    sampling: Option<(Filter, Edge, bool)>,
}

pub struct Uploaded(Image<[u8; 4]>, Option<Sampler>);

impl Uploaded {
    pub fn push_to<'a>(&'a mut self, list: &mut ArgList<'a>) {
        match self.1 {
            Some(sampler) => list.push(&self.0).push(sampler),
            None => list.push(&mut self.0),
        };
    }
}

impl Picture {
    fn size(self) -> [usize; 3] {
        [0, 1, 2].map(|axis| {
            if axis < self.dimensions {
                [7, 4, 3][axis]
            } else {
                1
            }
        })
    }

    fn pixels(self) -> Vec<[u8; 4]> {
        let mut random = Random(4);
        (0..self.size().iter().product::<usize>())
            .map(|_| (random.next() as u32).to_le_bytes())
            .collect()
    }

    pub fn upload(self, stream: &Stream) -> Result<Uploaded> {
        let [x, y, z] = self.size();
        let layout = [
            ImageLayout::new(x),
            ImageLayout::new([x, y]),
            ImageLayout::new([x, y, z]),
        ][self.dimensions - 1];
        let sampler = self.sampling.map(|(filter, edge, normalized)| {
            if normalized {
                Sampler::new(filter, edge).normalized()
            } else {
                Sampler::new(filter, edge)
            }
        });
        Ok(Uploaded(
            stream.upload_image(layout.normalized(), &self.pixels())?,
            sampler,
        ))
    }

    pub fn emulate(self, memory: &Memory) -> std::result::Result<u64, Report> {
        let (pixels, (filter, edge, normalized)) =
            (self.pixels().concat(), self.sampling.unwrap_or_default());
        let address = memory.allocate(pixels.len() as u64)?;
        memory.write(address, &pixels, None)?;
        let mode = match edge {
            Edge::Zero => AddressMode::Border,
            Edge::Repeat => AddressMode::Wrap,
            Edge::Mirror => AddressMode::Mirror,
            _ => AddressMode::Clamp,
        };
        memory.create_texture(Texture {
            address,
            size: self.size().map(|size| size as u32),
            pitch: 4 * self.size()[0] as u64,
            channel: Channel::U8,
            channels: 4,
            address_modes: [mode; 3],
            border: [0; 4],
            linear_filter: filter == Filter::Linear,
            normalized_coordinates: normalized,
            read_as_integer: false,
        })
    }
}

fn case(kernel: String, picture: Picture) -> Case {
    let (mut random, (filter, _, normalized)) = (Random(5), picture.sampling.unwrap_or_default());
    let mut coordinate = |axis: usize| {
        let scale = if normalized {
            1.0
        } else {
            picture.size()[axis % 3] as f32
        };
        ((random.below(3 << 12) as f32 / 4096.0 - 1.0) * scale).to_bits()
    };
    let at = words((0..4 * 256).map(|index| coordinate(index % 4)));
    // The hardware interpolates with weights of 8 bits.
    let close = Agreement::Within {
        format: Float::F32,
        relative: 0.0,
        absolute: picture.dimensions as f64 / 256.0,
    };
    Case {
        name: picture
            .sampling
            .map_or(format!("surface {kernel}"), |sampling| {
                format!("{kernel} {sampling:?}")
            }),
        job: Job::new(
            &kernel,
            1,
            256,
            [Arg::Image(picture), Arg::Input(at), Arg::Output(16 * 256)],
        ),
        agreement: if filter == Filter::Linear {
            close
        } else {
            Agreement::Exact
        },
    }
}

fn suite() -> Result<Suite> {
    let edges = [
        (Edge::Clamp, false),
        (Edge::Zero, false),
        (Edge::Clamp, true),
        (Edge::Zero, true),
        (Edge::Repeat, true),
        (Edge::Mirror, true),
    ];
    let mut cases = Vec::new();
    for dimensions in 1..=3 {
        for (filter, (edge, normalized)) in [Filter::Nearest, Filter::Linear]
            .into_iter()
            .flat_map(|filter| edges.map(|edge| (filter, edge)))
        {
            cases.push(case(
                format!("texture{dimensions}"),
                Picture {
                    dimensions,
                    sampling: Some((filter, edge, normalized)),
                },
            ));
        }
        cases.extend(["Clamp", "Zero"].map(|edge| {
            case(
                format!("{edge}{dimensions}"),
                Picture {
                    dimensions,
                    sampling: None,
                },
            )
        }));
    }
    let source = Source::cuda("images.cu", KERNELS);
    Ok(Suite {
        name: "images",
        modules: vec![(compile(&source, BuildOptions::new())?, cases)],
        source: Some(source),
    })
}
