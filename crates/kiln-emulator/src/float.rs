//! Floating point in every format and rounding mode.
//!
//! Each format's values are also values of `f64`, so operands arrive as that. A result is computed exactly, or with a
//! last bit that stands for all lower ones, and is rounded once.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    NearestEven,
    NearestAway,
    Zero,
    Down,
    Up,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
}

pub(crate) const E4M3: Format = Format {
    exponent_bits: 4,
    fraction_bits: 3,
};
pub(crate) const E5M2: Format = Format {
    exponent_bits: 5,
    fraction_bits: 2,
};
pub(crate) const F16: Format = Format {
    exponent_bits: 5,
    fraction_bits: 10,
};
pub(crate) const BF16: Format = Format {
    exponent_bits: 8,
    fraction_bits: 7,
};
/// The upper 19 bits of a register.
pub(crate) const TF32: Format = Format {
    exponent_bits: 8,
    fraction_bits: 10,
};
pub(crate) const F32: Format = Format {
    exponent_bits: 8,
    fraction_bits: 23,
};
pub(crate) const F64: Format = Format {
    exponent_bits: 11,
    fraction_bits: 52,
};

/// `magnitude` × 2^`exponent`, with a sign.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exact {
    pub negative: bool,
    pub magnitude: u128,
    pub exponent: i32,
}

impl Exact {
    /// Of a finite value.
    pub fn of(value: f64) -> Self {
        let (field, fraction) = (
            (value.to_bits() >> 52 & 0x7ff) as i32,
            value.to_bits() & ((1 << 52) - 1),
        );
        let magnitude = (fraction | u64::from(field != 0) << 52).into();
        Self {
            negative: value.is_sign_negative(),
            magnitude,
            exponent: field.max(1) - 1075,
        }
    }

    /// The same value with `bits` significant bits, or up to one fewer to make the exponent even. It is not zero.
    fn widened(self, bits: u32) -> Self {
        let shift = self.magnitude.leading_zeros() - (128 - bits);
        let shift = shift - ((self.exponent - shift as i32) & 1) as u32;
        Self {
            magnitude: self.magnitude << shift,
            exponent: self.exponent - shift as i32,
            ..self
        }
    }

    /// The sum of two values that are not zero, of at most 106 bits each.
    fn plus(self, other: Self) -> Self {
        let (a, b) = (self.widened(126), other.widened(126));
        let (high, low) = if a.exponent >= b.exponent {
            (a, b)
        } else {
            (b, a)
        };
        let shift = (high.exponent - low.exponent).min(127);
        let aligned = low.magnitude >> shift | u128::from(low.magnitude & ((1 << shift) - 1) != 0);
        if high.negative == low.negative {
            Self {
                magnitude: high.magnitude + aligned,
                ..high
            }
        } else {
            Self {
                negative: high.negative ^ (aligned > high.magnitude),
                magnitude: high.magnitude.abs_diff(aligned),
                ..high
            }
        }
    }
}

pub(crate) fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Format {
    pub fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    /// The exponent of the smallest normal number.
    pub fn min_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1))
    }

    /// The bits after those of the largest number. E4M3 has no infinity, and this is its NaN.
    pub fn infinity(self) -> u64 {
        if self == E4M3 {
            0x7f
        } else {
            self.sign() - (1 << self.fraction_bits)
        }
    }

    /// The NaN that a GPU's arithmetic gives.
    pub fn nan(self) -> u64 {
        if self == F64 {
            0xfff8 << 48
        } else {
            self.sign() - 1
        }
    }

    /// The value of the low bits of `bits`.
    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        match self {
            F64 => return f64::from_bits(bits),
            F32 => return f32::from_bits(bits as u32).into(),
            _ => {}
        }
        let unsigned = bits & (self.sign() - 1);
        let field = (unsigned >> self.fraction_bits).max(1);
        let magnitude = if unsigned < self.infinity() {
            let significand = unsigned - ((field - 1) << self.fraction_bits);
            significand as f64
                * power_of_two(field as i32 - 1 + self.min_exponent() - self.fraction_bits as i32)
        } else if unsigned == self.infinity() && self != E4M3 {
            f64::INFINITY
        } else {
            f64::NAN
        };
        if bits & self.sign() == 0 {
            magnitude
        } else {
            -magnitude
        }
    }

    /// Turns a subnormal number into a zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if bits & (self.sign() - 1) < 1 << self.fraction_bits {
            bits & self.sign()
        } else {
            bits
        }
    }

    /// The same precision, with exponents that no product or quotient of this format's numbers exceeds.
    pub fn unbounded(self) -> Self {
        Self {
            exponent_bits: 10,
            ..self
        }
    }

    /// Rounds a value that has this precision already. A GPU flushes what is too small at that point, even if
    /// it would round to a normal number.
    pub fn round_or_flush(self, value: f64, rounding: Rounding) -> u64 {
        let is_tiny = value.abs() < power_of_two(self.min_exponent());
        self.round(if is_tiny { 0f64.copysign(value) } else { value }, rounding)
    }

    /// A quiet NaN with the sign and the leading bits of one of another format.
    pub fn nan_like(self, from: Self, bits: u64) -> u64 {
        let payload = (bits << (64 - from.fraction_bits) | 1 << 63) >> (64 - self.fraction_bits);
        self.infinity()
            | payload
            | if bits & from.sign() == 0 {
                0
            } else {
                self.sign()
            }
    }

    #[inline]
    pub fn round(self, value: f64, rounding: Rounding) -> u64 {
        match (self, rounding) {
            (F64, _) => value.to_bits(),
            _ if value.is_nan() => self.nan(),
            (F32, Rounding::NearestEven) => (value as f32).to_bits().into(),
            _ if value.is_infinite() => self.infinity() | if value < 0.0 { self.sign() } else { 0 },
            _ => self.round_exact(Exact::of(value), rounding),
        }
    }

    pub fn round_exact(self, value: Exact, rounding: Rounding) -> u64 {
        let sign = if value.negative { self.sign() } else { 0 };
        if value.magnitude == 0 {
            return sign;
        }
        let exponent = (value.exponent + value.magnitude.ilog2() as i32).max(self.min_exponent());
        let dropped = exponent - self.fraction_bits as i32 - value.exponent;
        let (kept, rest) = match dropped {
            ..=0 => (value.magnitude << -dropped, 0),
            1..128 => (
                value.magnitude >> dropped,
                value.magnitude << (128 - dropped),
            ),
            _ => (0, 1),
        };
        let outwards = rounding
            == if value.negative {
                Rounding::Down
            } else {
                Rounding::Up
            };
        let (up, overflows) = match rounding {
            Rounding::NearestEven => (rest | kept & 1 > 1 << 127, true),
            Rounding::NearestAway => (rest >= 1 << 127, true),
            _ => (outwards && rest != 0, outwards),
        };
        // The leading bit of `kept` adds one to the exponent's field, and so does a carry out of the fraction.
        let bits = (((exponent - self.min_exponent()) as u128) << self.fraction_bits)
            + kept
            + u128::from(up);
        sign | bits.min((self.infinity() - u64::from(!overflows)).into()) as u64
    }

    /// `a * b + c`, rounded once.
    pub fn fma(self, a: f64, b: f64, c: f64, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite() && c.is_finite()) {
            return self.round(a.mul_add(b, c), rounding);
        }
        let negative = a.is_sign_negative() != b.is_sign_negative();
        let zero = || {
            let both = if rounding == Rounding::Down {
                negative | c.is_sign_negative()
            } else {
                negative & c.is_sign_negative()
            };
            if both { self.sign() } else { 0 }
        };
        if self != F64 {
            // The product is exact. The sum's error is found by Knuth's two-sum, and kept as an odd last bit.
            let (product, sum) = (a * b, a * b + c);
            let error = (product - (sum - (sum - product))) + (c - (sum - product));
            let odd = if error == 0.0 {
                sum.to_bits()
            } else {
                (sum.to_bits() - u64::from((error < 0.0) != (sum < 0.0))) | 1
            };
            return if sum == 0.0 {
                zero()
            } else {
                self.round(f64::from_bits(odd), rounding)
            };
        }
        let (a, b, c) = (Exact::of(a), Exact::of(b), Exact::of(c));
        let product = Exact {
            negative,
            magnitude: a.magnitude * b.magnitude,
            exponent: a.exponent + b.exponent,
        };
        let sum = match (product.magnitude, c.magnitude) {
            (0, _) => c,
            (_, 0) => product,
            _ => product.plus(c),
        };
        if sum.magnitude == 0 {
            zero()
        } else {
            self.round_exact(sum, rounding)
        }
    }

    pub fn multiply(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        // Adding this zero changes no product, not even a zero's sign.
        self.fma(
            a,
            b,
            if rounding == Rounding::Down {
                0.0
            } else {
                -0.0
            },
            rounding,
        )
    }

    /// Whether `f64` arithmetic on `operands`, rounded again to this format, gives the right quotient or root.
    fn host_suffices(self, operands: [f64; 2], rounding: Rounding) -> bool {
        self != F64
            || rounding == Rounding::NearestEven
            || operands
                .iter()
                .any(|value| !value.is_finite() || *value == 0.0)
    }

    pub fn divide(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if self.host_suffices([a, b], rounding) {
            return self.round(a / b, rounding);
        }
        let (a, b) = (Exact::of(a).widened(126), Exact::of(b));
        let magnitude = (a.magnitude / b.magnitude) | u128::from(a.magnitude % b.magnitude != 0);
        self.round_exact(
            Exact {
                negative: a.negative != b.negative,
                magnitude,
                exponent: a.exponent - b.exponent,
            },
            rounding,
        )
    }

    pub fn sqrt(self, a: f64, rounding: Rounding) -> u64 {
        if a < 0.0 || self.host_suffices([a, a], rounding) {
            return self.round(a.sqrt(), rounding);
        }
        let a = Exact::of(a).widened(126);
        let root = a.magnitude.isqrt();
        self.round_exact(
            Exact {
                magnitude: root | u128::from(root * root != a.magnitude),
                exponent: a.exponent / 2,
                ..a
            },
            rounding,
        )
    }
}

impl Rounding {
    /// Rounds to a whole number.
    pub fn whole(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::NearestAway => value.round(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}
