//! Row-major tensors.

use serde_json::Value;

use crate::{json, DType, Result};

/// Little-endian elements in row-major order. A complex element counts as two numbers, the real part first.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Tensor {
    /// Round each number once, to nearest with ties to even. For an integer type, cut off its fraction.
    pub fn from_floats(dtype: DType, shape: &[usize], numbers: impl IntoIterator<Item = f64>) -> Tensor {
        Tensor::from_bits(dtype, shape, numbers.into_iter().map(|number| dtype.float_bits(number)))
    }

    /// A number that the type cannot hold wraps.
    pub fn from_integers(dtype: DType, shape: &[usize], numbers: impl IntoIterator<Item = i128>) -> Tensor {
        Tensor::from_bits(dtype, shape, numbers.into_iter().map(|number| dtype.integer_bits(number)))
    }

    /// Exact, except for integers past 2^53.
    pub fn floats(&self) -> Vec<f64> {
        self.bits().map(|bits| self.dtype.float_from(bits)).collect()
    }

    pub fn integers(&self) -> Vec<i128> {
        self.bits().map(|bits| self.dtype.integer_from(bits)).collect()
    }

    /// Whether it has as many bytes as its dtype and shape need.
    pub(crate) fn is_whole(&self) -> bool {
        self.bytes.len() == self.shape.iter().product::<usize>() * self.dtype.size()
    }

    /// The numbers at these row-major indices, as a vector of the real type.
    pub(crate) fn gathered(&self, indices: &[usize]) -> Tensor {
        let dtype = self.dtype.real();
        let bytes = indices.iter().flat_map(|index| &self.bytes[index * dtype.size()..][..dtype.size()]);
        Tensor { dtype, shape: vec![indices.len()], bytes: bytes.copied().collect() }
    }

    /// The tensor that a JSON object describes. `None` if `read` finds too few bytes.
    pub(crate) fn described(
        object: &Value,
        read: impl FnOnce(usize) -> Result<Option<Vec<u8>>>,
    ) -> Result<Option<Self>> {
        let (dtype, shape) = (DType::named(json::text(object, "dtype")?)?, json::shape(object)?);
        let count = json::count(object, "bytes")?;
        if count != shape.iter().product::<usize>() * dtype.size() {
            return Err(format!("{}{shape:?} does not take {count} bytes", dtype.name()).into());
        }
        Ok(read(count)?.map(|bytes| Tensor { dtype, shape, bytes }))
    }

    fn from_bits(dtype: DType, shape: &[usize], numbers: impl Iterator<Item = u64>) -> Tensor {
        let mut bytes = Vec::new();
        numbers.for_each(|bits| bytes.extend_from_slice(&bits.to_le_bytes()[..dtype.real().size()]));
        Tensor { dtype, shape: shape.to_vec(), bytes }
    }

    fn bits(&self) -> impl Iterator<Item = u64> + '_ {
        let numbers = self.bytes.chunks_exact(self.dtype.real().size());
        numbers.map(|bytes| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }
}
