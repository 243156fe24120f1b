//! A slab: a box within an output, which the tests take by itself.

use std::ops::Range;

use serde_json::Value;

use crate::noise::Noise;
use crate::{json, Result, Tensor};

#[derive(Clone, Debug)]
pub(crate) struct Slab {
    /// For each axis, its range and the output's extent. The components of a complex element are a further axis.
    axes: Vec<(Range<usize>, usize)>,
    pub(crate) noise: Option<Noise>,
}

impl Slab {
    /// Every slab of a stored output.
    pub(crate) fn all_of(output: &Value, value: &Tensor, data: &[u8]) -> Result<Vec<Slab>> {
        let (boxes, noises) = (json::optional_list(output, "slabs")?, json::optional_list(output, "noise")?);
        let count = boxes.len().max(1);
        if !output["noise"].is_null() && (noises.len() != count || !value.dtype.real().is_float()) {
            return Err("the noise does not fit its output".into());
        }
        let slab = |number: usize| {
            let axes = axes_of(boxes.get(number), value).ok_or("a slab does not fit the shape of its output")?;
            let numbers = axes.iter().map(|(range, _)| range.len()).product();
            let stored = noises.get(number).filter(|noise| !noise.is_null());
            let noise = stored.map(|noise| Noise::described(noise, value.dtype, numbers, data)).transpose()?;
            Ok(Slab { axes, noise })
        };
        (0..count).map(slab).collect()
    }

    /// Where its numbers lie in the output, in row-major order.
    pub(crate) fn indices(&self) -> Vec<usize> {
        if self.axes.iter().any(|(range, _)| range.is_empty()) {
            return Vec::new();
        }
        self.axes.iter().fold(vec![0], |outer, (range, extent)| {
            outer.iter().flat_map(|row| range.clone().map(move |i| row * extent + i)).collect()
        })
    }
}

/// Without a stored box, the slab is the whole output.
fn axes_of(stored: Option<&Value>, value: &Tensor) -> Option<Vec<(Range<usize>, usize)>> {
    let ranges: Vec<_> = match stored {
        Some(stored) => stored.as_array()?.iter().map(json::range).collect::<Option<_>>()?,
        None => value.shape.iter().map(|&extent| 0..extent).collect(),
    };
    let (rank, parts) = (ranges.len(), value.dtype.size() / value.dtype.real().size());
    let axes: Vec<_> = ranges.into_iter().zip(value.shape.clone()).chain([(0..parts, parts)]).collect();
    let fits = axes.iter().all(|(range, extent)| range.start <= range.end && range.end <= *extent);
    (fits && rank == value.shape.len()).then_some(axes)
}
