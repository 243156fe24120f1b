//! Read fields of JSON objects, with errors that name them.

use std::io::{BufRead, Read};
use std::ops::Range;

use serde_json::Value;

use crate::Result;

const MOST_LINE_BYTES: u64 = 1 << 20;
const MOST_RANK: usize = 32;

fn field<'a, T>(object: &'a Value, key: &str, read: impl Fn(&'a Value) -> Option<T>) -> Result<T> {
    read(&object[key]).ok_or_else(|| format!("`{key}` is absent or invalid").into())
}

fn as_count(value: &Value) -> Option<usize> {
    value.as_u64().filter(|&count| count <= 1 << 40)?.try_into().ok()
}

pub fn text<'a>(object: &'a Value, key: &str) -> Result<&'a str> {
    field(object, key, Value::as_str)
}

pub fn list<'a>(object: &'a Value, key: &str) -> Result<&'a Vec<Value>> {
    field(object, key, Value::as_array)
}

pub fn count(object: &Value, key: &str) -> Result<usize> {
    field(object, key, as_count)
}

pub fn shape(object: &Value) -> Result<Vec<usize>> {
    field(object, "shape", |value| {
        let shape: Vec<usize> = value.as_array()?.iter().map(as_count).collect::<Option<_>>()?;
        let size = shape.iter().try_fold(1u64, |size, &extent| size.checked_mul(extent.max(1) as u64))?;
        (shape.len() <= MOST_RANK && size <= 1 << 40).then_some(shape)
    })
}

pub fn strides(object: &Value) -> Result<Vec<isize>> {
    field(object, "strides", |value| value.as_array()?.iter().map(|stride| stride.as_i64()?.try_into().ok()).collect())
}

/// A positive number, or `null` for no limit.
pub fn limit(object: &Value, key: &str) -> Result<f64> {
    let is_null = object.get(key).is_some_and(Value::is_null);
    field(object, key, |value| value.as_f64().filter(|&limit| limit > 0.0).or(is_null.then_some(f64::INFINITY)))
}

/// A list that may be absent or `null`.
pub fn optional_list<'a>(object: &'a Value, key: &str) -> Result<&'a [Value]> {
    Ok(if object[key].is_null() { &[] } else { list(object, key)? })
}

pub fn range(ends: &Value) -> Option<Range<usize>> {
    Some(as_count(&ends[0])?..as_count(&ends[1])?)
}

/// So many bytes of a data file, at the position that `key` gives.
pub fn stored(data: &[u8], object: &Value, key: &str, bytes: usize) -> Result<Vec<u8>> {
    let rest = data.get(count(object, key)?..);
    Ok(rest.and_then(|rest| rest.get(..bytes)).ok_or("a tensor lies past the end of its file")?.to_vec())
}

pub fn require_format(object: &Value, newest: u64) -> Result<()> {
    match &object["format"] {
        stated if (1..=newest).any(|known| *stated == known) => Ok(()),
        stated => Err(format!("it has format {stated}, and this crate reads up to {newest}").into()),
    }
}

/// `None` if the stream ends before the line does.
pub fn read_line(stream: &mut impl BufRead) -> Result<Option<Value>> {
    let mut line = Vec::new();
    stream.take(MOST_LINE_BYTES + 1).read_until(b'\n', &mut line)?;
    if line.len() as u64 > MOST_LINE_BYTES {
        return Err(format!("a line is longer than {MOST_LINE_BYTES} bytes").into());
    }
    Ok(if line.ends_with(b"\n") { Some(serde_json::from_slice(&line)?) } else { None })
}

/// `None` if the stream ends first. Memory is taken as the bytes arrive, so a false count costs none.
pub fn read_bytes(stream: &mut impl Read, count: usize) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    stream.take(count as u64).read_to_end(&mut bytes)?;
    Ok((bytes.len() == count).then_some(bytes))
}
