//! Tensor-core instructions.
//!
//! All shapes share one layout. A matrix is cut into tiles of 8 rows, a row of a tile belongs to 4 adjacent lanes, and each
//! of them holds a few adjacent elements. `wmma` does not document its layout, and gets this one too.

use kiln_ptx::Operand;

use super::access::Place;
use super::operand::{elements, exactly, wrong_count};
use super::types::Ty;
use super::{Decoded, Decoder, Problem};
use crate::float::{self, Rounding};
use crate::program::*;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    A,
    /// Transposed, so that its rows run along K as those of A do.
    B,
    Accumulator,
}

#[derive(Clone, Copy)]
struct Layout {
    role: Role,
    ty: Ty,
    height: u32,
    width: u32,
}

impl Layout {
    fn new(role: Role, ty: Ty, [m, n, k]: [u32; 3]) -> Decoded<Self> {
        let (height, width) = match role {
            Role::A => (m, k),
            Role::B => (n, k),
            Role::Accumulator => (m, n),
        };
        let layout = Self {
            role,
            ty,
            height,
            width,
        };
        // This leaves out Volta's m8n8k4 of f16, which is four products in one.
        let fits = ty.bits >= if role == Role::Accumulator { 16 } else { 4 }
            && !ty.pair
            && width % (4 * layout.adjacent()) == 0;
        fits.then_some(layout).ok_or(Problem::Form)
    }

    fn adjacent(self) -> u32 {
        if self.role == Role::Accumulator {
            2
        } else {
            (32 / self.ty.bits).max(1)
        }
    }

    /// The elements of one lane, without repeats.
    fn count(self) -> u32 {
        self.height * self.width / 32
    }

    /// The row and column of one of a lane's elements.
    fn position(self, lane: u32, index: u32) -> (u32, u32) {
        let (tile, tile_width) = (index % self.count() / self.adjacent(), 4 * self.adjacent());
        let (down, across) = match self.role {
            Role::B => (
                tile / (self.width / tile_width),
                tile % (self.width / tile_width),
            ),
            _ => (tile % (self.height / 8), tile / (self.height / 8)),
        };
        (
            8 * down + lane / 4,
            across * tile_width + lane % 4 * self.adjacent() + index % self.adjacent(),
        )
    }

    /// The rows of a fragment's registers. Those of `wmma` may hold the elements more than once.
    fn rows(self, registers: &[Reg]) -> Decoded<Vec<u32>> {
        let needed = (self.count() * self.ty.bits / self.ty.bits.max(32)) as usize;
        if registers.is_empty() || !registers.len().is_multiple_of(needed) || registers.len() > 8 {
            return Err(wrong_count(needed, registers.len()));
        }
        Ok(registers
            .iter()
            .flat_map(|own| {
                [own.low, own.high]
                    .into_iter()
                    .take(self.ty.bits.div_ceil(32) as usize)
            })
            .collect())
    }

    fn fragment(self, registers: &[Reg]) -> Decoded<Fragment> {
        let place = |index| {
            std::array::from_fn(|lane| {
                let (row, column) = self.position(lane as u32, index);
                (row * self.width + column) as u16
            })
        };
        let element = self.ty.format().map_or(
            Element::Integer {
                signed: self.ty.is_signed(),
            },
            Element::Float,
        );
        Ok(Fragment {
            element,
            bits: self.ty.bits,
            rows: self.rows(registers)?,
            places: (0..self.count()).map(place).collect(),
        })
    }
}

impl Decoder<'_> {
    /// Takes `.sync.aligned` and the shape, and waits for the whole warp.
    fn take_matrix_shape(&mut self) -> Decoded<[u32; 3]> {
        self.require("sync")?;
        self.take("aligned");
        let shapes = [
            "m8n8",
            "m8n8k4",
            "m8n8k16",
            "m8n8k32",
            "m16n8k4",
            "m16n8k8",
            "m16n8k16",
            "m16n8k32",
            "m16n8k64",
            "m16n16k8",
            "m16n16k16",
            "m32n8k16",
            "m8n32k16",
        ];
        let mut sizes = self
            .take_any(&shapes)
            .ok_or(Problem::Form)?
            .split(['m', 'n', 'k'])
            .filter_map(|size| size.parse().ok());
        self.converge();
        Ok([(); 3].map(|()| sizes.next().unwrap_or(8)))
    }

    fn converge(&mut self) {
        let members = self.constant(ALL_LANES.into());
        self.emit(
            Action::Exchange(Exchange::Converge),
            Reg::SINK,
            &[Reg::ZERO, Reg::ZERO, Reg::ZERO, members],
        );
    }

    pub(super) fn mma(&mut self, operands: &[Operand]) -> Decoded {
        let shape = self.take_matrix_shape()?;
        self.require("row").and(self.require("col"))?;
        let types = [
            self.take_type()?,
            self.take_type()?,
            self.take_type()?,
            self.take_type()?,
        ];
        self.multiply_matrices(shape, types, operands)
    }

    fn multiply_matrices(
        &mut self,
        shape: [u32; 3],
        [d, a, b, c]: [Ty; 4],
        operands: &[Operand],
    ) -> Decoded {
        let known = match d.format() {
            None => {
                d.bits == 32
                    && c == d
                    && [a, b]
                        .iter()
                        .all(|ty| ty.format().is_none() && ty.bits <= 8)
            }
            Some(float::F64) => [a, b, c] == [d; 3],
            Some(float::F16 | float::F32) => {
                a == b
                    && matches!(a.format(), Some(float::F16 | float::BF16 | float::TF32))
                    && matches!(c.format(), Some(float::F16 | float::F32))
            }
            Some(_) => false,
        };
        if !known {
            return Err(Problem::Form);
        }
        let [result, left, right, addend] = exactly(operands)?;
        let word = |ty: Ty| if ty.bits < 32 { Ty::U32 } else { ty };
        let fragments = [
            Layout::new(Role::Accumulator, d, shape)?.fragment(&self.all_targets(result)?)?,
            Layout::new(Role::A, a, shape)?.fragment(&self.all_sources(left, word(a))?)?,
            Layout::new(Role::B, b, shape)?.fragment(&self.all_sources(right, word(b))?)?,
            Layout::new(Role::Accumulator, c, shape)?
                .fragment(&self.all_sources(addend, word(c))?)?,
        ];
        let saturate = d.format().is_none() && self.take("satfinite");
        let rounding = (d == Ty::F64)
            .then(|| self.take_rounding())
            .flatten()
            .unwrap_or(Rounding::NearestEven);
        // The GPU runs the one `wmma` of tf32 as two products of half the depth.
        let group = if shape == [16, 16, 8] { 4 } else { 16 };
        let mma = Mma {
            group,
            shape: shape.map(|size| size as usize),
            fragments,
            saturate,
            rounding,
        };
        self.emit(Action::Mma(Box::new(mma)), Reg::SINK, &[]);
        Ok(())
    }

    pub(super) fn wmma(&mut self, operands: &[Operand]) -> Decoded {
        let step = self
            .take_any(&["load", "store", "mma"])
            .ok_or(Problem::Form)?;
        let shape = self.take_matrix_shape()?;
        let by_rows = self.take_any(&["row", "col"]).ok_or(Problem::Form)? == "row";
        if step == "mma" {
            // The loads have dealt with the order of the elements in memory.
            self.take_any(&["row", "col"]);
            let (d, second, half) = (
                self.take_type()?,
                self.take_type()?,
                Ty::named("f16").ok_or(Problem::Form)?,
            );
            let types = match self.take_type() {
                Ok(b) => [d, second, b, self.take_type()?],
                Err(_) => [d, half, half, second],
            };
            return self.multiply_matrices(shape, types, operands);
        }
        let role = match self.take_any(&["a", "b", "c", "d"]).ok_or(Problem::Form)? {
            "a" => Role::A,
            "b" => Role::B,
            _ => Role::Accumulator,
        };
        let (space, layout) = (
            self.take_space(),
            Layout::new(role, self.take_type()?, shape)?,
        );
        let (registers, address, stride) = match operands {
            [registers, address, stride @ ..] if step == "load" => {
                (self.all_targets(registers)?, address, stride)
            }
            [address, registers, stride @ ..] => {
                (self.all_sources(registers, layout.ty)?, address, stride)
            }
            _ => return Err(wrong_count(3, operands.len())),
        };
        let along_rows = by_rows != (role == Role::B);
        let dense = Operand::Int(
            if along_rows {
                layout.width
            } else {
                layout.height
            }
            .into(),
        );
        let (place, stride) = (
            self.place(address, space)?,
            self.source(stride.first().unwrap_or(&dense), Ty::U32)?,
        );
        if layout.ty.bits < 8 {
            return Err(Problem::Form);
        }
        self.transfer_fragment(
            step == "store",
            layout,
            along_rows,
            place,
            stride,
            &layout.rows(&registers)?,
        );
        self.converge();
        Ok(())
    }

    /// Loads or stores a fragment, one element at a time.
    fn transfer_fragment(
        &mut self,
        store: bool,
        layout: Layout,
        along_rows: bool,
        place: Place,
        stride: Reg,
        rows: &[u32],
    ) {
        let bits = layout.ty.bits;
        let (size, address) = (self.constant((bits / 8).into()), self.temporary());
        let values: Vec<_> = (0..layout.count()).map(|_| self.temporary()).collect();
        if store {
            self.unpack(&values, rows, 0, bits, false);
        }
        for (index, value) in (0..).zip(&values) {
            let position = |lane| layout.position(lane, index);
            let (row, column) = (
                self.per_lane(&|lane| position(lane).0),
                self.per_lane(&|lane| position(lane).1),
            );
            let element = self.narrow(
                Vector::Mad,
                &if along_rows {
                    [row, stride, column]
                } else {
                    [column, stride, row]
                },
            );
            self.vector(Vector::WideU, address, &[element, size, place.base]);
            let access = place.access(
                bits / 8,
                [value.low, value.high][..bits.div_ceil(32) as usize].to_vec(),
                false,
            );
            self.emit(
                if store {
                    Action::Store(access)
                } else {
                    Action::Load(access)
                },
                Reg::SINK,
                &[address],
            );
        }
        if !store {
            let words = self.pack(&values, bits);
            rows.iter()
                .zip(words.iter().cycle())
                .for_each(|(&row, &word)| self.copy_row(row, word));
        }
    }

    pub(super) fn move_matrix(&mut self, name: &str, operands: &[Operand]) -> Decoded {
        let [to, from] = exactly(operands)?;
        if !self.modifiers.iter().any(|own| own == "m8n8") {
            return Err(Problem::Form);
        }
        self.take_matrix_shape().and(self.require("b16"))?;
        let transpose = self.take("trans");
        let count = self
            .take_any(&["x1", "x2", "x4"])
            .map_or(1, |count| u32::from(count.as_bytes()[1] - b'0'));
        if elements(to).len() != count as usize {
            return Err(wrong_count(count as usize, elements(to).len()));
        }
        let sources = if name == "movmatrix" {
            vec![self.source(from, Ty::U32)?.low]
        } else {
            // Each of the first lanes loads one row of 16 bytes. The addresses of the others do not count.
            let (space, guard) = (self.take_space(), self.guard);
            let place = self.place(from, space)?;
            let rows: Vec<_> = (0..4).map(|_| self.temporary().low).collect();
            let (loads, wanted) = (
                self.per_lane(&|lane| (lane < 8 * count).into()),
                self.temporary().low,
            );
            self.guard = (ZERO, false);
            let function =
                move |[loads, own, ..]: [u64; 4]| loads & u64::from((own != 0) == guard.1);
            self.lane(
                Reg::target(wanted),
                &[loads, Reg::source(guard.0)],
                Box::new(function),
            );
            self.guard = (wanted, true);
            self.emit(
                Action::Load(place.access(16, rows.clone(), false)),
                Reg::SINK,
                &[place.base],
            );
            self.guard = guard;
            self.converge();
            rows
        };
        let pick = |matrix: u8, lane: u8, half: u8| {
            let (row, column) = (lane / 4, lane % 4 * 2 + half);
            let (row, column) = if transpose {
                (column, row)
            } else {
                (row, column)
            };
            if name == "movmatrix" {
                (row * 4 + column / 2, column % 2)
            } else {
                (8 * matrix + row, column)
            }
        };
        let picks =
            |matrix| std::array::from_fn(|lane| [0, 1].map(|half| pick(matrix, lane as u8, half)));
        let results = (0..)
            .zip(self.all_targets(to)?)
            .map(|(matrix, target)| (target.low, picks(matrix)))
            .collect();
        self.emit(
            Action::Gather(Box::new(Gather { sources, results })),
            Reg::SINK,
            &[],
        );
        Ok(())
    }
}
