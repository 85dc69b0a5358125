//! Textures and surfaces.

use kiln_ptx::Operand;

use super::operand::wrong_count;
use super::types::Ty;
use super::{Decoded, Decoder, Problem};
use crate::program::{Action, Edge, ImageAccess, ImageKind, Reg};

impl Decoder<'_> {
    pub(super) fn image_access(&mut self, name: &str, operands: &[Operand]) -> Decoded {
        if let ("txq" | "suq", [size, handle]) = (name, operands) {
            let axis = ["width", "height", "depth"]
                .iter()
                .position(|axis| self.take(axis))
                .ok_or(Problem::Form)?;
            self.require("b32")?;
            let (rows, handle) = (vec![self.target(size)?.low], self.place(handle, None)?.base);
            let access = ImageAccess {
                kind: ImageKind::Size(axis),
                coordinates: Vec::new(),
                layer: None,
                rows,
            };
            self.emit(Action::Image(Box::new(access)), Reg::SINK, &[handle]);
            return Ok(());
        }
        // A texture has one level, so the level of detail changes nothing.
        let operands = &operands[..operands.len().saturating_sub(self.take("level").into())];
        let (values, address) = match (name, operands) {
            ("tex" | "suld", [values, Operand::Indexed(address)])
            | ("sust", [Operand::Indexed(address), values]) => (values, address),
            _ => return Err(Problem::Form),
        };
        let [handle, position] = &address[..] else {
            return Err(Problem::Form);
        };
        let geometry = self
            .take_any(&["1d", "2d", "3d", "a1d", "a2d"])
            .ok_or(Problem::Form)?;
        let (layered, dimensions) = (
            geometry.len() == 3,
            usize::from(geometry.as_bytes()[geometry.len() - 2] - b'0'),
        );
        let count = self
            .take_any(&["v2", "v4"])
            .map_or(1, |vector| if vector == "v2" { 2 } else { 4 });
        let ty = self.take_type()?;
        if super::operand::elements(values).len() != count {
            return Err(wrong_count(count, super::operand::elements(values).len()));
        }

        let coordinate = if name == "tex" {
            self.take_type()?
        } else {
            Ty::U32
        };
        let parts = super::operand::elements(position).iter().enumerate();
        let parts = parts.map(|(index, part)| {
            Ok(self
                .source(
                    part,
                    if layered && index == 0 {
                        Ty::U32
                    } else {
                        coordinate
                    },
                )?
                .low)
        });
        let parts = parts.collect::<Decoded<Vec<_>>>()?;
        let coordinates = parts
            .get(layered.into()..usize::from(layered) + dimensions)
            .ok_or(Problem::Form)?
            .to_vec();
        let (layer, handle) = (layered.then(|| parts[0]), self.source(handle, Ty::U64)?);

        let size = count as u32 * ty.bits / 8;
        let kind = if name == "tex" {
            (size == 16 && count == 4)
                .then_some(ImageKind::Sample(coordinate == Ty::F32))
                .ok_or(Problem::Form)?
        } else {
            self.require("b")?;
            self.take_any(&["ca", "cg", "cs", "cv", "wb", "wt"]);
            let edge = match self
                .take_any(&["trap", "clamp", "zero"])
                .filter(|_| ty.bits >= 8 && size <= 16)
                .ok_or(Problem::Form)?
            {
                "trap" => Edge::Trap,
                "clamp" => Edge::Clamp,
                _ => Edge::Zero,
            };
            ImageKind::Surface {
                store: name == "sust",
                size,
                edge,
            }
        };
        let (targets, rows) = if name == "sust" {
            let values = self.all_sources(values, ty)?;
            (Vec::new(), self.pack(&values, ty.bits))
        } else {
            (
                self.all_targets(values)?,
                (0..size.div_ceil(4))
                    .map(|_| self.temporary().low)
                    .collect(),
            )
        };
        self.emit(
            Action::Image(Box::new(ImageAccess {
                kind,
                coordinates,
                layer,
                rows: rows.clone(),
            })),
            Reg::SINK,
            &[handle],
        );
        self.unpack(&targets, &rows, 0, ty.bits, false);
        Ok(())
    }
}
