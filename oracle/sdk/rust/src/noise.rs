//! The noise test: is an output further from the truth than a right kernel's rounding is likely to put it?

use serde_json::Value;

use crate::judge::{failure, kind_of};
use crate::{json, DType, Interval, Result, Tensor, Verdict};

/// What a set stores of the noise of one slab.
#[derive(Clone, Debug)]
pub(crate) struct Noise {
    /// `None` if it is the output's value.
    centre: Option<Tensor>,
    scale: Tensor,
    largest: f64,
    squares: f64,
    slope: f64,
}

/// A number that the test applies to.
struct Number {
    index: usize,
    got: f64,
    centre: f64,
    scale: f64,
}

impl Number {
    fn error(&self) -> f64 {
        self.got - self.centre
    }

    /// Its error over its scale, once the last rounding is taken off.
    fn ratio(&self, dtype: DType) -> f64 {
        (self.error().abs() - dtype.half_ulp(self.got)).max(0.0) / self.scale
    }

    fn shown(&self, name: &str) -> String {
        format!("number {} of {name}: got {:?}, expected {:?}", self.index, self.got, self.centre)
    }
}

/// The relative error that the numbers share.
fn slope_of(numbers: &[Number], dtype: DType) -> f64 {
    let (mut shared, mut signals) = (0.0, 0.0);
    for number in numbers {
        let doubt = number.scale + dtype.half_ulp(number.centre);
        let signal = number.centre / doubt;
        shared += signal * (number.error() / doubt);
        signals += signal * signal;
    }
    shared / f64::max(signals, 1.0)
}

impl Noise {
    pub(crate) fn described(stored: &Value, output: DType, numbers: usize, data: &[u8]) -> Result<Noise> {
        let dtype = if output.real() == DType::F64 { DType::F64 } else { DType::F32 };
        let tensor = |key| -> Result<Tensor> {
            Ok(Tensor { dtype, shape: vec![numbers], bytes: json::stored(data, stored, key, numbers * dtype.size())? })
        };
        Ok(Noise {
            centre: if stored.get("centre") == Some(&Value::Null) { None } else { Some(tensor("centre")?) },
            scale: tensor("scale")?,
            largest: json::limit(stored, "largest")?,
            squares: json::limit(stored, "squares")?,
            slope: json::limit(stored, "slope")?,
        })
    }

    /// In the slab that has these numbers, of an output that fits its interval.
    pub(crate) fn fault_in(&self, output: &Tensor, interval: &Interval, indices: &[usize]) -> Option<Verdict> {
        let (dtype, got, scale) = (output.dtype, output.gathered(indices).floats(), self.scale.floats());
        let centre = self.centre.as_ref().map_or_else(|| interval.value.gathered(indices).floats(), Tensor::floats);
        let number = |i: usize| Number { index: indices[i], got: got[i], centre: centre[i], scale: scale[i] };
        let numbers: Vec<_> = (0..indices.len()).map(number).filter(|each| each.scale < f64::INFINITY).collect();
        if let Some(lost) = numbers.iter().find(|each| !each.got.is_finite()) {
            return Some(failure(kind_of(lost.got, lost.centre), lost.shown(&interval.name)));
        }
        let ranked = numbers.iter().map(|each| (each.ratio(dtype), each.error().abs() / each.scale, each));
        let (largest, _, worst) = ranked.max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)))?;
        let squares: f64 = numbers.iter().map(|each| each.ratio(dtype).powi(2)).sum();
        let slope = slope_of(&numbers, dtype).abs() / self.slope;
        let amount = if squares > self.squares {
            format!("on average the error is {} the expected noise", times((squares / indices.len() as f64).sqrt()))
        } else if largest > self.largest {
            format!("the error is {} the expected noise", times(largest))
        } else if slope > 1.0 {
            format!("the error that the elements share is {} the most that noise explains", times(slope))
        } else {
            return None;
        };
        Some(failure("imprecise", format!("{}; {amount}", worst.shown(&interval.name))))
    }
}

fn times(ratio: f64) -> String {
    if (0.1..1e6).contains(&ratio) {
        format!("{ratio:.2} times")
    } else {
        format!("{ratio:.2e} times")
    }
}
