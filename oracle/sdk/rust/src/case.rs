//! What a kernel is asked, and the `exec:` loop that asks it.

use std::io::{self, BufWriter, Write};

use serde_json::{json, Value};

use crate::{answer, json, Answer, DType, Refusal, Result, Tensor};

const MOST_ELEMENTS: usize = 1 << 28;

/// A view of a buffer. Strides and offset count elements, and the gaps hold poison.
#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
    pub offset: usize,
    pub buffer: Vec<u8>,
}

impl Input {
    /// A row-major copy, for a kernel that does not take strides.
    pub fn contiguous(&self) -> Tensor {
        let size = self.dtype.size();
        let mut bytes = Vec::new();
        for index in 0..self.shape.iter().product() {
            let (mut rest, mut place): (usize, _) = (index, self.offset as isize);
            for (extent, stride) in self.shape.iter().zip(&self.strides).rev() {
                place += (rest % extent) as isize * stride;
                rest /= extent;
            }
            bytes.extend_from_slice(&self.buffer[place as usize * size..][..size]);
        }
        Tensor { dtype: self.dtype, shape: self.shape.clone(), bytes }
    }

    fn described(object: &Value, buffer: Vec<u8>) -> Result<Input> {
        let (name, dtype) = (json::text(object, "name")?.to_owned(), DType::named(json::text(object, "dtype")?)?);
        let (shape, strides, offset) = (json::shape(object)?, json::strides(object)?, json::count(object, "offset")?);
        let reaches = || shape.iter().zip(&strides).map(|(&extent, &stride)| (extent as i128 - 1) * stride as i128);
        let first = offset as i128 + reaches().map(|reach| reach.min(0)).sum::<i128>();
        let last = offset as i128 + reaches().map(|reach| reach.max(0)).sum::<i128>();
        let is_inside = shape.contains(&0) || (first >= 0 && last < (buffer.len() / dtype.size()) as i128);
        if strides.len() != shape.len() || !is_inside || shape.iter().product::<usize>() > MOST_ELEMENTS {
            return Err(format!("the input {name:?} does not fit its buffer").into());
        }
        Ok(Input { name, dtype, shape, strides, offset, buffer })
    }
}

#[derive(Clone, Debug)]
pub struct Case {
    pub id: String,
    pub op: String,
    /// An object with every attribute, as in `case.attrs["approximate"] == "tanh"`. Read numbers with the methods.
    pub attrs: Value,
    /// In the order of the op's parameters. The tensors of a list share their name.
    pub inputs: Vec<Input>,
}

impl Case {
    /// `None` for an optional tensor that is not given, and for an operand that is a scalar in `attrs`.
    pub fn input(&self, name: &str) -> Option<&Input> {
        self.inputs.iter().find(|input| input.name == name)
    }

    /// A real attribute, NaN and the infinities included.
    pub fn float(&self, name: &str) -> Option<f64> {
        let value = &self.attrs[name];
        value.as_f64().or_else(|| value.as_str()?.parse().ok())
    }

    /// An integer attribute of any size.
    pub fn integer(&self, name: &str) -> Option<i128> {
        let value = &self.attrs[name];
        value.as_i64().map(i128::from).or_else(|| value.as_str()?.parse().ok())
    }

    pub(crate) fn described(object: &Value, mut buffer: impl FnMut(&Value) -> Result<Vec<u8>>) -> Result<Case> {
        let inputs = json::list(object, "inputs")?.iter().map(|input| Input::described(input, buffer(input)?));
        Ok(Case {
            id: json::text(object, "case")?.to_owned(),
            op: json::text(object, "op")?.to_owned(),
            attrs: object["attrs"].clone(),
            inputs: inputs.collect::<Result<_>>()?,
        })
    }

    /// Call a kernel. An output whose bytes do not fill its shape would put the stream out of step, so it is an error.
    pub(crate) fn put_to(&self, kernel: impl FnOnce(&Case) -> Answer) -> Answer {
        let parent = std::process::id();
        let answer = kernel(self);
        if std::process::id() != parent {
            std::process::exit(0); // A process that the kernel forked would answer too.
        }
        let outputs = answer?;
        match outputs.iter().position(|output| !output.is_whole()) {
            Some(position) => Err(Refusal::Error(format!("the bytes of output {position} do not fit its shape"))),
            None => Ok(outputs),
        }
    }
}

/// Answer `opgold check --backend exec:PROGRAM` until standard input ends. The kernel must not print to stdout.
pub fn serve(mut kernel: impl FnMut(&Case) -> Answer) -> Result<()> {
    let (mut requests, mut replies) = (io::stdin().lock(), BufWriter::new(io::stdout()));
    while let Some(request) = json::read_line(&mut requests)? {
        let case = Case::described(&request, |input| {
            Ok(json::read_bytes(&mut requests, json::count(input, "bytes")?)?.ok_or("a request is cut short")?)
        })?;
        answer::write(&mut replies, json!({}), &case.put_to(&mut kernel))?;
        replies.flush()?;
    }
    Ok(())
}
