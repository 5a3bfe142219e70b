//! Protobuf for the messages that are too many to build as prost's types first.
//!
//! A [`record!`] gives one of our own types its encoding, with a line for each field, and reading
//! it borrows or inlines its text. [`Fields`] writes a message that has no type at all. Both give
//! the bytes that prost would.
//!
//! This crate is a part of the `railstock` binary, and has no stable API of its own.

mod encoded;
mod field;
mod fields;
mod reader;
mod record;
#[cfg(test)]
mod tests;

pub use self::encoded::Encoded;
pub use self::field::{Field, Fixed, Millis, Packed, Zigzag};
pub use self::fields::{Fields, Messages};
pub use self::reader::{Reader, Result, Unreadable, Value};
pub use self::record::{Enumeration, Record};
