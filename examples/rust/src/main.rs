//! An example backend: softmax in four float types, and casts between all the real float types.

use std::process::ExitCode;

use opgold::{Answer, Case, DType, Refusal, Tensor};

fn softmax(x: &Tensor, dim: i128) -> Answer {
    let axes = x.shape.len().max(1) as i128;
    if !(-axes..axes).contains(&dim) {
        return Err(Refusal::Error("dim is out of range".to_owned()));
    }
    let (mut values, axis) = (x.floats(), dim.rem_euclid(axes) as usize);
    let length = x.shape.get(axis).copied().unwrap_or(1);
    let step: usize = x.shape.iter().skip(axis + 1).product();
    for row in 0..values.len() / length.max(1) {
        let start = row / step * step * length + row % step;
        let places = (0..length).map(|i| start + i * step);
        let largest = places.clone().map(|at| values[at]).fold(f64::NEG_INFINITY, f64::max);
        let total: f64 = places.clone().map(|at| (values[at] - largest).exp()).sum();
        places.for_each(|at| values[at] = (values[at] - largest).exp() / total);
    }
    Ok(vec![Tensor::from_floats(x.dtype, &x.shape, values)])
}

fn kernel(case: &Case) -> Answer {
    let unsupported = |why: &str| Err(Refusal::Unsupported(why.to_owned()));
    let Some(x) = case.input("x").filter(|x| x.dtype.is_float()) else {
        return unsupported("the input is not a real float");
    };
    let x = x.contiguous();
    let target = case.attrs["target"].as_str().and_then(|name| DType::named(name).ok());
    match (case.op.as_str(), case.integer("dim"), target) {
        ("softmax", Some(dim), _) if case.attrs["dtype"].is_null() => softmax(&x, dim),
        ("cast", _, Some(target)) if target.is_float() => Ok(vec![Tensor::from_floats(target, &x.shape, x.floats())]),
        _ => unsupported("only softmax without `dtype`, and casts to real floats"),
    }
}

fn main() -> ExitCode {
    opgold::main(kernel)
}

/// `opgold golden write op softmax cast --out DIR` makes a fuller set, which `GOLDENS=DIR cargo test` uses.
#[test]
fn conforms_to_the_goldens() {
    let small_set = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/format1/goldens");
    opgold::assert_conforms(std::env::var("GOLDENS").unwrap_or(small_set.to_owned()), kernel);
}
