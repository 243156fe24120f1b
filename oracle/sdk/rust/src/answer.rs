//! What a kernel answers: a line of JSON and the outputs' bytes, on a pipe or in an OUTPUTS folder.

use std::io::{self, Read, Write};

use serde_json::{json, Value};

use crate::{json, Result, Tensor};

/// Every output in order, those that the op writes into an input included.
pub type Answer = std::result::Result<Vec<Tensor>, Refusal>;

#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// The kernel does not claim this case. It neither passes nor fails.
    Unsupported(String),
    /// The right answer to an invalid call, and a failure otherwise.
    Error(String),
}

/// Add the answer to the object `line`, and write it with the bytes.
pub(crate) fn write(stream: &mut impl Write, mut line: Value, answer: &Answer) -> io::Result<()> {
    let describe = |y: &Tensor| json!({"dtype": y.dtype.name(), "shape": y.shape, "bytes": y.bytes.len()});
    match answer {
        Ok(outputs) => line["outputs"] = outputs.iter().map(describe).collect(),
        Err(Refusal::Unsupported(why)) => line["unsupported"] = why.as_str().into(),
        Err(Refusal::Error(why)) => line["error"] = why.as_str().into(),
    }
    writeln!(stream, "{line}")?;
    answer.iter().flatten().try_for_each(|output| stream.write_all(&output.bytes))
}

/// The answer that `line` begins. `None` if its bytes are cut short.
pub(crate) fn read(stream: &mut impl Read, line: &Value) -> Result<Option<Answer>> {
    if let Some(why) = line["unsupported"].as_str() {
        return Ok(Some(Err(Refusal::Unsupported(why.to_owned()))));
    }
    if let Some(why) = line["error"].as_str() {
        return Ok(Some(Err(Refusal::Error(why.to_owned()))));
    }
    let outputs = json::list(line, "outputs")?.iter();
    let outputs = outputs.map(|output| Tensor::described(output, |count| json::read_bytes(stream, count)));
    Ok(outputs.collect::<Result<Option<_>>>()?.map(Ok))
}
