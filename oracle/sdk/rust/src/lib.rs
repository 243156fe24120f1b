//! Judge tensor kernels against opgold's golden folders with no Python, and serve its `exec:` protocol.
//!
//! A kernel is a function from a [`Case`] to an [`Answer`]. Give it to [`assert_conforms`] in a test, or to [`main`]
//! in a program. opgold's docs/goldens.md describes the files, and docs/backends.md the protocol.

mod answer;
mod case;
mod commands;
mod dtype;
mod goldens;
mod json;
mod judge;
mod noise;
mod rounding;
mod slab;
mod tensor;

pub use answer::{Answer, Refusal};
pub use case::{serve, Case, Input};
pub use commands::{assert_conforms, check, main, run, verify, Summary};
pub use dtype::DType;
pub use goldens::{Golden, Goldens};
pub use judge::{Interval, Verdict};
pub use serde_json;
pub use tensor::Tensor;

/// A file or a stream cannot be used. The text names it, and says why.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
pub type Result<T> = std::result::Result<T, Error>;
