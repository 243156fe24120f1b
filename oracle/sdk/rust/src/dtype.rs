//! Element types, and their bits.

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[rustfmt::skip]
pub enum DType {
    Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, Complex64, Complex128,
    F8E4M3, F8E5M2, F4E2M1, I4, U4, F8E4M3FNUZ, F8E5M2FNUZ, F6E2M3, F6E3M2, F8E8M0,
}

use DType::*;

#[rustfmt::skip]
const ALL: [(DType, &str, usize); 25] = [
    (Bool, "bool", 1), (I8, "i8", 1), (I16, "i16", 2), (I32, "i32", 4), (I64, "i64", 8),
    (U8, "u8", 1), (U16, "u16", 2), (U32, "u32", 4), (U64, "u64", 8),
    (F16, "f16", 2), (BF16, "bf16", 2), (F32, "f32", 4), (F64, "f64", 8),
    (Complex64, "complex64", 8), (Complex128, "complex128", 16),
    (F8E4M3, "f8e4m3", 1), (F8E5M2, "f8e5m2", 1), (F4E2M1, "f4e2m1", 1), (I4, "i4", 1), (U4, "u4", 1),
    (F8E4M3FNUZ, "f8e4m3fnuz", 1), (F8E5M2FNUZ, "f8e5m2fnuz", 1), (F6E2M3, "f6e2m3", 1), (F6E3M2, "f6e3m2", 1),
    (F8E8M0, "f8e8m0", 1),
];

/// A float type that Rust lacks.
struct Narrow {
    exponent_bits: i32,
    fraction_bits: i32,
    /// The code of the largest finite value.
    largest: u64,
    specials: Specials,
}

/// What the codes that are no finite numbers stand for.
#[derive(Clone, Copy, PartialEq)]
enum Specials {
    /// Any code past the largest is NaN.
    NoInfinity,
    /// The first code past the largest is infinite, and the rest are NaN.
    Infinity,
    /// The code of -0 is NaN, and the exponent's bias is one more than usual.
    NoNegativeZero,
    /// There is only an exponent, and all ones are NaN.
    NoSignOrZero,
}

use Specials::*;

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Narrow {
    fn sign(&self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    fn least_exponent(&self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - i32::from(matches!(self.specials, NoNegativeZero | NoSignOrZero))
    }

    fn decode(&self, bits: u64) -> f64 {
        let code = bits & (self.sign() - 1);
        match self.specials {
            NoSignOrZero if code <= self.largest => return power_of_two(code as i32 + self.least_exponent()),
            NoNegativeZero if bits == self.sign() => return f64::NAN,
            _ => {}
        }
        let binade = (code >> self.fraction_bits).saturating_sub(1);
        let size = if code <= self.largest {
            let significand = code - (binade << self.fraction_bits);
            significand as f64 * power_of_two(binade as i32 + self.least_exponent() - self.fraction_bits)
        } else if self.specials == Infinity && code == self.largest + 1 {
            f64::INFINITY
        } else {
            f64::NAN
        };
        size.copysign(if bits & self.sign() == 0 { 1.0 } else { -1.0 })
    }

    /// Past the largest value lies the infinity, or else NaN, or else that value itself.
    fn encode(&self, value: f64) -> u64 {
        let (size, all_ones) = (value.abs(), self.sign() - 1);
        let code = if size.is_nan() {
            all_ones + u64::from(self.specials == NoNegativeZero)
        } else {
            let exponent = ((size.to_bits() >> 52) as i32 - 1023).clamp(self.least_exponent(), 512);
            let significand = (size * power_of_two(self.fraction_bits - exponent)).round_ties_even() as u32;
            let binade = (exponent - self.least_exponent()) as u64;
            let code = (binade << self.fraction_bits) + u64::from(significand);
            code.saturating_sub(u64::from(self.specials == NoSignOrZero)).min(self.largest + 1)
        };
        let sign = if value.is_sign_negative() { self.sign() } else { 0 };
        match self.specials {
            NoSignOrZero => code,
            NoNegativeZero if code > self.largest => self.sign(),
            NoNegativeZero if code == 0 => 0,
            _ => code.min(all_ones) | sign,
        }
    }
}

impl DType {
    pub fn named(name: &str) -> Result<DType> {
        Ok(ALL.iter().find(|row| row.1 == name).ok_or_else(|| format!("there is no dtype {name:?}"))?.0)
    }

    pub fn name(self) -> &'static str {
        ALL[self as usize].1
    }

    /// Bytes in one element. A type of 4 or 6 bits takes the low bits of a byte.
    pub fn size(self) -> usize {
        ALL[self as usize].2
    }

    /// The type of one component of a complex type. Any other type is its own.
    pub fn real(self) -> DType {
        match self {
            Complex64 => F32,
            Complex128 => F64,
            other => other,
        }
    }

    /// Whether it is a real floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, F32 | F64) || self.narrow().is_some()
    }

    /// Of a float or complex type, at a finite number.
    pub(crate) fn half_ulp(self, x: f64) -> f64 {
        let wide = if self.real() == F64 { (-1022, 52) } else { (-126, 23) };
        let (least, fraction_bits) =
            self.narrow().map_or(wide, |narrow| (narrow.least_exponent(), narrow.fraction_bits));
        let exponent = ((x.abs().to_bits() >> 52) as i32 - 1023).max(least);
        power_of_two(exponent) * power_of_two(-fraction_bits) / 2.0
    }

    fn narrow(self) -> Option<Narrow> {
        let (exponent_bits, fraction_bits, largest, specials) = match self {
            F16 => (5, 10, 0x7bff, Infinity),
            BF16 => (8, 7, 0x7f7f, Infinity),
            F8E5M2 => (5, 2, 0x7b, Infinity),
            F8E4M3 => (4, 3, 0x7e, NoInfinity),
            F4E2M1 => (2, 1, 0x7, NoInfinity),
            F6E2M3 => (2, 3, 0x1f, NoInfinity),
            F6E3M2 => (3, 2, 0x1f, NoInfinity),
            F8E4M3FNUZ => (4, 3, 0x7f, NoNegativeZero),
            F8E5M2FNUZ => (5, 2, 0x7f, NoNegativeZero),
            F8E8M0 => (8, 0, 0xfe, NoSignOrZero),
            _ => return None,
        };
        Some(Narrow { exponent_bits, fraction_bits, largest, specials })
    }

    pub(crate) fn integer_from(self, bits: u64) -> i128 {
        let signed = |width: usize| i128::from(((bits << (64 - width)) as i64) >> (64 - width));
        match self {
            Bool => (bits != 0).into(),
            U4 => (bits & 15).into(),
            I4 => signed(4),
            U8 | U16 | U32 | U64 => bits.into(),
            I8 | I16 | I32 | I64 => signed(8 * self.size()),
            _ => self.float_from(bits) as i128,
        }
    }

    pub(crate) fn float_from(self, bits: u64) -> f64 {
        match self.real() {
            F32 => f32::from_bits(bits as u32).into(),
            F64 => f64::from_bits(bits),
            _ => self.narrow().map_or_else(|| self.integer_from(bits) as f64, |narrow| narrow.decode(bits)),
        }
    }

    pub(crate) fn integer_bits(self, value: i128) -> u64 {
        match self {
            Bool => (value != 0).into(),
            I4 | U4 => value as u64 & 15,
            _ if self.real().is_float() => self.float_bits(value as f64),
            _ => value as u64,
        }
    }

    pub(crate) fn float_bits(self, value: f64) -> u64 {
        match self.real() {
            Bool => (value != 0.0).into(),
            F32 => (value as f32).to_bits().into(),
            F64 => value.to_bits(),
            _ => self.narrow().map_or_else(|| self.integer_bits(value as i128), |narrow| narrow.encode(value)),
        }
    }
}
