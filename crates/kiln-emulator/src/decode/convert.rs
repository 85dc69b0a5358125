//! `cvt`.

use kiln_ptx::Operand;

use super::real::Finish;
use super::types::{Ty, rounding};
use super::{Decoded, Decoder, Problem};
use crate::float::{self, Exact, Format, Rounding};
use crate::program::{Flow, LaneFn};

impl Decoder<'_> {
    pub(super) fn convert(&mut self, operands: &[Operand]) -> Decoded {
        let (to, from) = (self.take_type()?, self.take_type()?);
        if self.take("pack") {
            return self.convert_and_pack(to, from, operands);
        }
        if to.bits < 8
            || from.bits < 8
            || from.format() == Some(float::TF32)
            || from.pair && !to.pair
        {
            return Err(Problem::Form);
        }
        let two_sources = to.pair && !from.pair;
        let (target, sources) =
            self.operands(operands, &[from; 2][..1 + usize::from(two_sources)])?;
        let saturate = self.take("sat");
        let function: LaneFn = match (to.format(), from.format()) {
            (None, None) if saturate => {
                Box::new(move |[a, ..]| to.saturate(from.integer(a)) as u64)
            }
            (None, None) => {
                // The narrower type says how the value is extended, unless a wide register must then extend it again.
                let narrower = if to.bits <= from.bits { to } else { from };
                if narrower.bits == 64 {
                    self.copy(target, sources[0]);
                } else if narrower.is_signed() && !to.is_signed() && to.bits < 64 {
                    self.lane(
                        target,
                        &sources,
                        Box::new(move |[a, ..]| to.integer(from.integer(a) as u64) as u64),
                    )
                    .flow = Flow::Bits;
                } else {
                    self.extract(
                        target,
                        sources[0].low,
                        0,
                        narrower.bits,
                        narrower.is_signed(),
                    );
                }
                return Ok(());
            }
            (Some(format), None) if !to.pair && format != float::TF32 => {
                let rounding = self.take_rounding().ok_or(Problem::Form)?;
                let finish = Finish {
                    flush: self.take("ftz") && to == Ty::F32,
                    saturate,
                    relu: false,
                };
                Box::new(move |[a, ..]| {
                    let value = from.integer(a);
                    let exact = Exact {
                        negative: value < 0,
                        magnitude: value.unsigned_abs(),
                        exponent: 0,
                    };
                    finish.result(format, format.round_exact(exact, rounding))
                })
            }
            (None, Some(format)) => {
                let rounding = self.take_whole_rounding().ok_or(Problem::Form)?;
                let finish = Finish {
                    flush: self.take("ftz") && from == Ty::F32,
                    ..Finish::NONE
                };
                // A NaN gives zero, unless either type has 64 bits.
                let nan = if to.bits == 64 || from.bits == 64 {
                    to.integer(1 << (to.bits - 1))
                } else {
                    0
                };
                Box::new(
                    move |[a, ..]| match format.value(finish.operand(format, a)) {
                        value if value.is_nan() => nan as u64,
                        value => to.saturate(rounding.whole(value) as i128) as u64,
                    },
                )
            }
            (Some(to_format), Some(from_format)) => {
                let element = self.between_floats(to_format, from_format, saturate);
                Box::new(move |[a, b, ..]| match (to.pair, two_sources) {
                    (false, _) => element(a),
                    (true, true) => element(a) << to.bits | element(b),
                    (true, false) => element(a >> from.bits) << to.bits | element(a),
                })
            }
            _ => return Err(Problem::Form),
        };
        self.lane(target, &sources, function);
        Ok(())
    }

    fn take_whole_rounding(&mut self) -> Option<Rounding> {
        self.take_any(&["rni", "rzi", "rmi", "rpi"]).map(rounding)
    }

    fn between_floats(
        &mut self,
        to: Format,
        from: Format,
        saturate: bool,
    ) -> impl Fn(u64) -> u64 + use<> {
        let whole = self.take_whole_rounding();
        let rounding = self
            .take_any(&["rn", "rna", "rz", "rm", "rp"])
            .map_or(Rounding::NearestEven, rounding);
        let (flush, finite) = (self.take("ftz"), self.take("satfinite"));
        let before = Finish {
            flush: flush && from == float::F32 && to.exponent_bits >= 8,
            ..Finish::NONE
        };
        let after = Finish {
            flush: flush && to == float::F32,
            saturate,
            relu: self.take("relu"),
        };
        let keeps_nan = from == float::F64 || rounding == Rounding::NearestAway;
        move |bits| {
            let value = from.value(before.operand(from, bits));
            let value = whole.map_or(value, |whole| whole.whole(value));
            let mut result = match (to, from) {
                (float::F32, float::BF16) => bits << 16 & 0xffff_ffff,
                _ if value.is_nan() && keeps_nan => to.nan_like(from, bits),
                _ if after.flush => to.round_or_flush(
                    to.unbounded().value(to.unbounded().round(value, rounding)),
                    rounding,
                ),
                _ => to.round(value, rounding),
            };
            if finite && (keeps_nan || !value.is_nan()) && result & !to.sign() >= to.infinity() {
                result -= 1;
            }
            after.result(to, result) << if to == float::TF32 { 13 } else { 0 }
        }
    }

    fn convert_and_pack(&mut self, to: Ty, from: Ty, operands: &[Operand]) -> Decoded {
        self.require("sat")?;
        if !(4..=16).contains(&to.bits) || to.format().is_some() {
            return Err(Problem::Form);
        }
        let count = if to.bits == 16 {
            2
        } else {
            self.require("b32").map(|()| 3)?
        };
        let (target, sources) = self.operands(operands, &[from; 3][..count])?;
        let field = move |raw| to.saturate(from.integer(raw)) as u64 & ((1 << to.bits) - 1);
        self.lane(
            target,
            &sources,
            Box::new(move |[a, b, rest, _]| (rest << to.bits | field(a)) << to.bits | field(b)),
        );
        Ok(())
    }
}
