//! Kitbag's domain.

mod error;
mod place;

pub use error::{Error, ErrorCode, ErrorKind, Result, Warning};
pub use place::{Place, Step};
