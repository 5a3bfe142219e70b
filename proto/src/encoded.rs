//! Protobuf that is written a field at a time, for messages that are too many to build first.

use prost::bytes::{Buf, BufMut, Bytes};
use prost::encoding::{self, DecodeContext, WireType, encode_key, encode_varint};
use prost::{DecodeError, Message};

/// The fields of a message so far. Given in order, they have the bytes that prost would write.
#[derive(Debug, Default)]
pub struct Fields(pub Vec<u8>);

impl Fields {
    pub fn with_capacity(bytes: usize) -> Fields {
        Fields(Vec::with_capacity(bytes))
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

    /// A number of 4 or 8 bytes, in little-endian order. Zero is unset.
    pub fn fixed<const N: usize>(&mut self, field: u32, bytes: [u8; N]) {
        if bytes != [0; N] {
            self.key(field, if N == 4 { WireType::ThirtyTwoBit } else { WireType::SixtyFourBit });
            self.0.extend(bytes);
        }
    }

    pub fn message(&mut self, field: u32, message: &impl Message) {
        encoding::message::encode(field, message, &mut self.0);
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
        match field {
            ..0x10 => self.0.push((field << 3) as u8 | wire_type as u8),
            _ => encode_key(field, wire_type, &mut self.0),
        }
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

/// A whole message, which gRPC sends or receives as it is. Its clones share their bytes.
#[derive(Clone, Debug, Default)]
pub struct Encoded(pub Bytes);

impl Encoded {
    pub fn of(message: &impl Message) -> Encoded {
        Encoded(message.encode_to_vec().into())
    }

    /// A message with the fields of both.
    pub fn merged(&self, rest: &impl Message) -> Encoded {
        Encoded([&self.0[..], &rest.encode_to_vec()].concat().into())
    }
}

impl Message for Encoded {
    fn encode_raw(&self, buffer: &mut impl BufMut) {
        buffer.put_slice(&self.0);
    }

    fn merge(&mut self, mut buffer: impl Buf) -> Result<(), DecodeError> {
        self.0 = buffer.copy_to_bytes(buffer.remaining());
        Ok(())
    }

    /// It is never a field of another message, which is when prost would call this.
    fn merge_field(
        &mut self,
        tag: u32,
        wire_type: WireType,
        buffer: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        encoding::skip_field(wire_type, tag, buffer, context)
    }

    fn encoded_len(&self) -> usize {
        self.0.len()
    }

    fn clear(&mut self) {
        self.0.clear();
    }
}
