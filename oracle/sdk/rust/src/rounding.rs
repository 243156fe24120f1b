//! Recognize a 16-bit output that is truncated, or rounded away from zero, though it is inside its intervals.

use crate::{DType, Tensor};

const FEWEST_ELEMENTS: usize = 512;
const FEWEST_WITNESSES: usize = 24;
const AGREEING_PERCENT: usize = 95;
const WITNESS: u8 = 1;
const INFINITY_OF: [(DType, i32); 2] = [(DType::F16, 0x7c00), (DType::BF16, 0x7f80)];

/// What a set says of the rounding of one output.
#[derive(Clone, Debug)]
pub(crate) enum Rounding {
    Unstated,
    Untested,
    Marked(Vec<u8>),
}

pub(crate) enum Finding {
    Towards,
    Away,
    /// Its errors lean to one side, and the set lacks the marks that would tell why.
    Doubtful,
}

/// An element's magnitude and that of its true value, as their bits, with its marks.
type Element = (i32, i32, u8);

fn magnitude(tensor: &Tensor, index: usize) -> i32 {
    i32::from(u16::from_le_bytes([tensor.bytes[2 * index], tensor.bytes[2 * index + 1]]) & 0x7fff)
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
    /// Of the slab that has these elements. `got` has the dtype and shape of `value`.
    pub(crate) fn finding(&self, got: &Tensor, value: &Tensor, indices: &[usize]) -> Option<Finding> {
        let (_, infinity) = *INFINITY_OF.iter().find(|(dtype, _)| *dtype == got.dtype)?;
        let marks = match self {
            Rounding::Marked(marks) => Some(marks),
            Rounding::Unstated => None,
            Rounding::Untested => return None,
        };
        let element = |&i: &usize| (magnitude(got, i), magnitude(value, i), marks.map_or(0, |marks| marks[i]));
        let elements: Vec<Element> = indices.iter().map(element).collect();
        match lean(&elements, infinity).filter(|_| elements.len() >= FEWEST_ELEMENTS)? {
            _ if marks.is_none() => Some(Finding::Doubtful),
            side => agrees(&elements, side).then_some(if side < 0 { Finding::Towards } else { Finding::Away }),
        }
    }
}
