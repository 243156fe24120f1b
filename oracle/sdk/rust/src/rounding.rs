//! Recognize a 16-bit output that is truncated, or rounded away from zero, though it is inside its intervals.

use std::collections::BTreeMap;

use crate::{DType, Tensor};

const FEWEST_ELEMENTS: usize = 512;
const FEWEST_WITNESSES: usize = 24;
const AGREEING_PERCENT: usize = 95;
const WITNESS: u8 = 1;
const INFINITY_OF: [(DType, i32); 2] = [(DType::F16, 0x7c00), (DType::BF16, 0x7f80)];

/// What a set says of one output's rounding.
#[derive(Clone, Debug)]
pub(crate) enum Rounding {
    Unstated,
    Untested,
    Marked { marks: Vec<u8>, parts: Vec<u16> },
}

pub(crate) enum Finding {
    Towards,
    Away,
    /// Its errors lean to one side, and the set lacks the marks that would tell why.
    Doubtful,
}

/// An element's magnitude and that of its true value, as their bits, with its marks.
type Element = (i32, i32, u8);

fn magnitudes(tensor: &Tensor) -> impl Iterator<Item = i32> + '_ {
    tensor.bytes.chunks_exact(2).map(|pair| i32::from(u16::from_le_bytes([pair[0], pair[1]]) & 0x7fff))
}

fn is_most(count: usize, total: usize) -> bool {
    100 * count >= AGREEING_PERCENT * total
}

fn lean(elements: &[Element], infinity: i32) -> Option<i32> {
    let numbers = elements.iter().filter(|(got, value, _)| *got.max(value) <= infinity);
    let misses = |side| numbers.clone().filter(|(got, value, _)| (got - value).signum() == side).count();
    let [inner, outer] = [-1, 1].map(misses);
    let most = inner.max(outer);
    (most >= FEWEST_ELEMENTS / 4 && is_most(most, inner + outer)).then_some(if inner > outer { -1 } else { 1 })
}

fn agrees(elements: &[Element], side: i32) -> bool {
    let [moves, far, close] = if side < 0 { [2, 4, 8] } else { [16, 32, 64] };
    [WITNESS, far, close].iter().all(|mark| {
        let group = elements.iter().filter(|(_, _, marks)| marks & mark != 0);
        let agreeing = group.clone().filter(|(got, value, marks)| *got == value + side * i32::from(marks & moves != 0));
        let total = group.count();
        total >= FEWEST_WITNESSES && is_most(agreeing.count(), total)
    })
}

impl Rounding {
    /// `got` has the dtype and shape of `value`.
    pub(crate) fn finding(&self, got: &Tensor, value: &Tensor) -> Option<Finding> {
        let (_, infinity) = *INFINITY_OF.iter().find(|(dtype, _)| *dtype == got.dtype)?;
        if got.bytes.len() / 2 < FEWEST_ELEMENTS {
            return None;
        }
        let pairs = magnitudes(got).zip(magnitudes(value));
        let (marks, parts) = match self {
            Rounding::Untested => return None,
            Rounding::Unstated => {
                let elements: Vec<_> = pairs.map(|(got, value)| (got, value, 0)).collect();
                return lean(&elements, infinity).map(|_| Finding::Doubtful);
            }
            Rounding::Marked { marks, parts } => (marks, parts),
        };
        let mut slabs: BTreeMap<u16, Vec<Element>> = BTreeMap::new();
        for (i, (got, value)) in pairs.enumerate() {
            slabs.entry(parts[i]).or_default().push((got, value, marks[i]));
        }
        let side = slabs.values().find_map(|slab| lean(slab, infinity).filter(|&side| agrees(slab, side)))?;
        Some(if side < 0 { Finding::Towards } else { Finding::Away })
    }
}
