//! Reads textures, and reads and writes surfaces.

use super::step::Runner;
use crate::check::taint::Taint;
use crate::float;
use crate::program::{Edge, ImageAccess, ImageKind, Op, SCRATCH};
use crate::report::{Report, ReportKind};
use crate::texture::{AddressMode, Channel, Texture};

impl Texture {
    fn texel_bytes(&self) -> u32 {
        self.channel.size() * self.channels
    }

    fn address_of(&self, byte: u64, y: u64, z: u64) -> u64 {
        self.address
            .wrapping_add((z * u64::from(self.size[1]) + y).wrapping_mul(self.pitch))
            .wrapping_add(byte)
    }

    fn gives_floats(&self) -> bool {
        matches!(self.channel, Channel::F16 | Channel::F32)
            || !self.read_as_integer && self.channel.size() < 4
    }

    /// The texel that an index along an axis stands for, or none on the border.
    fn confine(&self, axis: usize, index: i64) -> Option<u64> {
        let size = i64::from(self.size[axis]);
        let index = match self.address_modes[axis] {
            AddressMode::Border => Some(index).filter(|index| (0..size).contains(index))?,
            AddressMode::Wrap if self.normalized_coordinates => index.rem_euclid(size),
            AddressMode::Mirror if self.normalized_coordinates => index
                .rem_euclid(2 * size)
                .min(2 * size - 1 - index.rem_euclid(2 * size)),
            _ => index.clamp(0, size - 1),
        };
        Some(index as u64)
    }

    /// What a kernel gets for one channel of a texel.
    fn convert(&self, raw: u32) -> u32 {
        let (value, largest) = match self.channel {
            Channel::U8 => (i32::from(raw as u8), 255.0),
            Channel::U16 => (i32::from(raw as u16), 65535.0),
            Channel::I8 => (i32::from(raw as i8), 127.0),
            Channel::I16 => (i32::from(raw as i16), 32767.0),
            Channel::F16 => return (float::F16.value(raw.into()) as f32).to_bits(),
            Channel::U32 | Channel::I32 | Channel::F32 => return raw,
        };
        if self.read_as_integer {
            value as u32
        } else {
            (value as f32 / largest).max(-1.0).to_bits()
        }
    }
}

impl Runner<'_> {
    pub(super) fn access_image(
        &mut self,
        op: &Op,
        access: &ImageAccess,
        lane: usize,
    ) -> Result<(), Report> {
        let handle = self.warp.get(op.sources[0], lane);
        let unknown = || {
            self.kernel_fault(
                ReportKind::OutOfBounds,
                &format!("used {handle:#x}, which is no live texture or surface"),
                1 << lane,
            )
        };
        let texture = self.grid.memory.texture(handle).ok_or_else(unknown)?;
        let mut position = [0; 3];
        for (coordinate, &row) in position.iter_mut().zip(&access.coordinates) {
            self.require_initialized(self.warp.taints.of(row), 1 << lane, "as a coordinate")?;
            *coordinate = self.warp.rows[row as usize][lane];
        }
        let layer = access.layer.map(|row| self.warp.rows[row as usize][lane]);
        let (words, taint) = match access.kind {
            ImageKind::Size(axis) => ([texture.size[axis]; 4], Taint::default()),
            ImageKind::Sample(floats) => self.sample(
                &texture,
                &position[..access.coordinates.len()],
                floats,
                layer,
                lane,
            )?,
            ImageKind::Surface { store, size, edge } => {
                position[2] = layer.unwrap_or(position[2]);
                let address = self.surface_address(
                    &texture,
                    position.map(|own| (own as i32).into()),
                    size,
                    edge,
                    lane,
                )?;
                if store {
                    for (&scratch, &row) in SCRATCH.iter().zip(&access.rows) {
                        self.warp.rows[scratch as usize][lane] = self.warp.rows[row as usize][lane];
                        self.warp.taints.set(
                            self.grid.program,
                            scratch,
                            1 << lane,
                            self.warp.taints.of(row),
                        );
                    }
                    return address.map_or(Ok(()), |address| {
                        self.access_scratch(true, address, size, lane)
                    });
                }
                address.map_or(Ok(Default::default()), |address| {
                    self.read_texel(address, size, lane)
                })?
            }
        };
        for (&row, word) in access.rows.iter().zip(words) {
            self.warp.rows[row as usize][lane] = word;
            self.warp
                .taints
                .set(self.grid.program, row, 1 << lane, taint);
        }
        Ok(())
    }

    fn read_texel(
        &mut self,
        address: u64,
        size: u32,
        lane: usize,
    ) -> Result<([u32; 4], Taint), Report> {
        self.access_scratch(false, address, size, lane)?;
        Ok((
            SCRATCH.map(|row| self.warp.rows[row as usize][lane]),
            self.warp.taints.of(SCRATCH[0]),
        ))
    }

    /// The first coordinate counts bytes.
    fn surface_address(
        &self,
        surface: &Texture,
        position: [i64; 3],
        size: u32,
        edge: Edge,
        lane: usize,
    ) -> Result<Option<u64>, Report> {
        let [width, height, depth] = surface.size.map(i64::from);
        let last = [
            width * i64::from(surface.texel_bytes()) - i64::from(size),
            height - 1,
            depth - 1,
        ];
        let clamped = [0, 1, 2].map(|axis| position[axis].min(last[axis]).max(0));
        match edge {
            Edge::Zero if clamped != position => Ok(None),
            Edge::Trap if clamped != position => {
                let deed = format!(
                    "accessed a surface of {:?} texels at {position:?}, where x counts bytes",
                    surface.size
                );
                Err(self.kernel_fault(ReportKind::OutOfBounds, &deed, 1 << lane))
            }
            _ => Ok(Some(surface.address_of(
                clamped[0] as u64,
                clamped[1] as u64,
                clamped[2] as u64,
            ))),
        }
    }

    fn sample(
        &mut self,
        texture: &Texture,
        position: &[u32],
        floats: bool,
        layer: Option<u32>,
        lane: usize,
    ) -> Result<([u32; 4], Taint), Report> {
        let filters = floats && texture.linear_filter && texture.gives_floats();
        // Along each axis, the first texel and the weight of the next. The hardware's weights have 8 bits.
        let mut axes = [(0i64, 0.0); 3];
        // The hardware samples a texture of one dimension as one row at y = 0, so it blends that with the border too.
        let dimensions = position.len().max(2);
        for (axis, &bits) in position.iter().chain([&0]).take(dimensions).enumerate() {
            let scale = if texture.normalized_coordinates {
                texture.size[axis].into()
            } else {
                1.0
            };
            let at = if floats {
                (f64::from(f32::from_bits(bits)) * scale).clamp(-1e15, 1e15)
            } else {
                (bits as i32).into()
            };
            let at = if filters {
                ((at - 0.5) * 256.0 + 0.5).floor() / 256.0
            } else {
                at.floor()
            };
            axes[axis] = (
                at.floor() as i64,
                if at.is_nan() { 0.0 } else { at - at.floor() },
            );
        }
        let (mut sums, mut taint) = ([0.0; 4], Taint::default());
        for corner in 0..if filters { 1 << dimensions } else { 1 } {
            let step = |axis: usize| corner >> axis & 1;
            let weight: f64 = (0..3)
                .map(|axis| {
                    if step(axis) == 1 {
                        axes[axis].1
                    } else {
                        1.0 - axes[axis].1
                    }
                })
                .product();
            if weight == 0.0 {
                continue;
            }
            let mut indices =
                [0, 1, 2].map(|axis| texture.confine(axis, axes[axis].0 + step(axis)));
            indices[2] = layer.map_or(indices[2], |layer| {
                Some(layer.min(texture.size[2] - 1).into())
            });
            let mut texel = texture.border;
            if let [Some(x), Some(y), Some(z)] = indices {
                let (words, marks) = self.read_texel(
                    texture.address_of(x * u64::from(texture.texel_bytes()), y, z),
                    texture.texel_bytes(),
                    lane,
                )?;
                let channel = |index: u32| {
                    words[(index * texture.channel.size() / 4) as usize]
                        >> (index * texture.channel.size() % 4 * 8)
                };
                texel = [0, 1, 2, 3].map(|index| {
                    if index < texture.channels {
                        texture.convert(channel(index))
                    } else {
                        0
                    }
                });
                taint = taint.or(marks);
            }
            if !filters {
                return Ok((texel, taint));
            }
            sums.iter_mut()
                .zip(texel)
                .for_each(|(sum, bits)| *sum += weight * f64::from(f32::from_bits(bits)));
        }
        Ok((sums.map(|sum| (sum as f32).to_bits()), taint))
    }
}
