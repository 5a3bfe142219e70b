//! Writing a message a field at a time.

use std::mem;

use prost::Message;
use prost::bytes::Bytes;
use prost::encoding::{self, WireType, encode_varint};

use crate::{Encoded, Field};

/// The fields of a message so far. Given in order, they have the bytes that prost would write.
#[derive(Debug, Default)]
pub struct Fields(pub Vec<u8>);

impl Fields {
    pub fn with_capacity(bytes: usize) -> Fields {
        Fields(Vec::with_capacity(bytes))
    }

    /// Adds a value in its usual encoding, unless it is unset.
    #[inline]
    pub fn field<'a>(&mut self, field: u32, value: &impl Field<'a>) {
        self.field_as::<()>(field, value);
    }

    #[inline]
    pub fn field_as<'a, As>(&mut self, field: u32, value: &impl Field<'a, As>) {
        if !value.is_unset() {
            value.write_field(field, self);
        }
    }

    /// An empty text is unset.
    #[inline]
    pub fn text(&mut self, field: u32, text: &str) {
        if !text.is_empty() {
            self.bytes(field, text.as_bytes());
        }
    }

    /// Each text counts, even an empty one.
    pub fn texts(&mut self, field: u32, texts: impl IntoIterator<Item: AsRef<[u8]>>) {
        texts.into_iter().for_each(|text| self.bytes(field, text.as_ref()));
    }

    /// A text, or a message that is already encoded.
    #[inline]
    pub fn bytes(&mut self, field: u32, bytes: &[u8]) {
        self.key(field, WireType::LengthDelimited);
        self.varint(bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }

    /// Zero is unset.
    #[inline]
    pub fn number(&mut self, field: u32, number: impl Into<u64>) {
        self.optional(field, Some(number.into()).filter(|number| *number != 0));
    }

    #[inline]
    pub fn optional(&mut self, field: u32, number: Option<u64>) {
        if let Some(number) = number {
            self.key(field, WireType::Varint);
            self.varint(number);
        }
    }

    /// A number of 4 or 8 bytes, in little-endian order. Even zero counts.
    #[inline]
    pub fn fixed<const N: usize>(&mut self, field: u32, bytes: [u8; N]) {
        self.key(field, if N == 4 { WireType::ThirtyTwoBit } else { WireType::SixtyFourBit });
        self.0.extend_from_slice(&bytes);
    }

    pub fn message(&mut self, field: u32, message: &impl Message) {
        encoding::message::encode(field, message, &mut self.0);
    }

    /// Adds the fields of a message. Two encoded messages, end to end, are one with the fields of both.
    pub fn merge(&mut self, message: &impl Message) {
        message.encode_raw(&mut self.0);
    }

    /// Adds whatever `write` does, as a nested message or as one text.
    #[inline]
    pub fn group<T>(&mut self, field: u32, write: impl FnOnce(&mut Fields) -> T) -> T {
        self.key(field, WireType::LengthDelimited);
        // The length is known last and belongs in front, where it nearly always takes one byte.
        self.0.push(0);
        let start = self.0.len();
        let result = write(self);
        match self.0.len() - start {
            length @ ..0x80 => self.0[start - 1] = length as u8,
            length => self.widen(start, length),
        }
        result
    }

    /// Adds the fields of each item, as a nested message.
    pub fn groups<T>(
        &mut self,
        field: u32,
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&mut Fields, T),
    ) {
        items.into_iter().for_each(|item| self.group(field, |fields| write(fields, item)));
    }

    pub fn finish(self) -> Encoded {
        Encoded(self.0.into())
    }

    fn widen(&mut self, start: usize, length: usize) {
        let more = prost::length_delimiter_len(length) - 1;
        self.0.resize(start + length + more, 0);
        self.0.copy_within(start..start + length, start + more);
        encode_varint(length as u64, &mut &mut self.0[start - 1..]);
    }

    #[inline]
    fn key(&mut self, field: u32, wire_type: WireType) {
        self.varint(u64::from(field) << 3 | wire_type as u64);
    }

    #[inline]
    fn varint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }
}

/// Several messages that share one buffer.
#[derive(Default)]
pub struct Messages {
    written: Fields,
    ends: Vec<usize>,
}

impl Messages {
    pub fn with_capacity(messages: usize, usual_bytes: usize) -> Messages {
        let written = Fields::with_capacity(messages * usual_bytes);
        Messages { written, ends: Vec::with_capacity(messages) }
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> usize {
        self.written.0.len()
    }

    /// Adds the message that `write` writes.
    #[inline]
    pub fn push(&mut self, write: impl FnOnce(&mut Fields)) {
        write(&mut self.written);
        self.ends.push(self.written.0.len());
    }

    pub fn finish(self) -> Vec<Bytes> {
        let (all, mut start) = (Bytes::from(self.written.0), 0);
        self.ends.into_iter().map(|end| all.slice(mem::replace(&mut start, end)..end)).collect()
    }
}
