//! Compare an output with its interval.

use crate::Tensor;

const NAN: u8 = 1;
const POSITIVE_INFINITY: u8 = 2;
const NEGATIVE_INFINITY: u8 = 4;
const SIGNED_ZERO: u8 = 16;

/// Only `Pass` counts as passing.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Pass,
    Fail {
        kind: String,
        detail: String,
    },
    Unsupported(String),
    /// Nothing failed, but too many of its elements could be anything.
    Unjudged,
    /// Only `opgold golden verify` can judge it: the op has several right answers, or the output may be truncated.
    Deferred,
}

pub(crate) fn failure(kind: &str, detail: impl Into<String>) -> Verdict {
    Verdict::Fail { kind: kind.to_owned(), detail: detail.into() }
}

/// What one output may hold.
#[derive(Clone, Debug)]
pub struct Interval {
    pub name: String,
    pub value: Tensor,
    pub lo: Tensor,
    pub hi: Tensor,
    /// A byte for each number, which says what is allowed of NaN, the infinities and the sign of zero.
    pub flags: Vec<u8>,
}

fn allows(got: f64, value: f64, lo: f64, hi: f64, flags: u8) -> bool {
    let has = |flag| flags & flag != 0;
    if has(SIGNED_ZERO) && got == 0.0 && got.is_sign_negative() != value.is_sign_negative() {
        return false;
    }
    (lo <= got && got <= hi)
        || (has(NAN) && got.is_nan())
        || (has(POSITIVE_INFINITY) && got == f64::INFINITY)
        || (has(NEGATIVE_INFINITY) && got == f64::NEG_INFINITY)
}

pub(crate) fn kind_of(got: f64, value: f64) -> &'static str {
    match [got, value] {
        pair if pair.iter().any(|number| number.is_nan()) => "nan",
        pair if pair.iter().any(|number| number.is_infinite()) => "inf",
        _ if got == 0.0 && value == 0.0 => "zero-sign",
        _ => "value",
    }
}

impl Interval {
    /// Why `got` is not allowed: its shape, its dtype, or its first number that lies outside.
    /// It knows nothing of truncation or noise, which [`Golden::judge`](crate::Golden::judge) tests too.
    pub fn fault_in(&self, got: &Tensor) -> Option<Verdict> {
        self.misfit(got).or_else(|| self.outside(got, &(0..self.flags.len()).collect::<Vec<_>>()))
    }

    pub(crate) fn misfit(&self, got: &Tensor) -> Option<Verdict> {
        let (name, wanted) = (&self.name, &self.value);
        if got.shape != wanted.shape {
            return Some(failure("shape", format!("{name} has shape {:?}, expected {:?}", got.shape, wanted.shape)));
        }
        if got.dtype != wanted.dtype {
            let (got, wanted) = (got.dtype.name(), wanted.dtype.name());
            return Some(failure("dtype", format!("{name} has dtype {got}, expected {wanted}")));
        }
        (!got.is_whole()).then(|| failure("error", format!("the bytes of {name} do not fit its shape")))
    }

    /// The first of these numbers that is not allowed, in an output that fits.
    pub(crate) fn outside(&self, got: &Tensor, indices: &[usize]) -> Option<Verdict> {
        let tensors = [got, &self.value, &self.lo, &self.hi].map(|tensor| tensor.gathered(indices));
        let tensors = tensors.each_ref();
        let (kind, i, [got, value, lo, hi]) = if got.dtype.real().is_float() {
            let [got, value, lo, hi] = tensors.map(Tensor::floats);
            let i = (0..got.len()).find(|&i| !allows(got[i], value[i], lo[i], hi[i], self.flags[indices[i]]))?;
            (kind_of(got[i], value[i]), i, [got, value, lo, hi].map(|numbers| format!("{:?}", numbers[i])))
        } else {
            let [got, value, lo, hi] = tensors.map(Tensor::integers);
            let i = (0..got.len()).find(|&i| got[i] < lo[i] || got[i] > hi[i])?;
            ("value", i, [got, value, lo, hi].map(|numbers| numbers[i].to_string()))
        };
        let (i, name) = (indices[i], &self.name);
        Some(failure(kind, format!("number {i} of {name}: got {got}, expected {value}, allowed [{lo}, {hi}]")))
    }
}
