//! A response that is built an item at a time, each encoded while it is still in the cache.

use prost::bytes::{Buf, BufMut, Bytes};
use prost::encoding::{self, DecodeContext, WireType};
use prost::{DecodeError, Message};

/// The items of a message whose first field is its only one.
#[derive(Debug, Default)]
pub struct Items(Vec<u8>);

impl Items {
    pub fn with_capacity(bytes: usize) -> Items {
        Items(Vec::with_capacity(bytes))
    }

    pub fn push(&mut self, item: &impl Message) {
        self.push_merged(&[], item);
    }

    /// An item with the fields of both: one already encoded, and one not.
    pub fn push_merged(&mut self, encoded: &[u8], rest: &impl Message) {
        self.begin(1, encoded.len() + rest.encoded_len());
        self.0.extend_from_slice(encoded);
        rest.encode_raw(&mut self.0);
    }

    /// The `Result` of one item of a batch: its answer in field 1, or its failure in field 2.
    pub fn push_result(&mut self, result: Result<&impl Message, crate::api::Failure>) {
        match result {
            Ok(answer) => self.push_wrapped(1, answer),
            Err(failure) => self.push_wrapped(2, &failure),
        }
    }

    fn push_wrapped(&mut self, field: u32, inner: &impl Message) {
        let length = inner.encoded_len();
        self.begin(1, encoding::key_len(field) + prost::length_delimiter_len(length) + length);
        self.begin(field, length);
        inner.encode_raw(&mut self.0);
    }

    fn begin(&mut self, field: u32, length: usize) {
        encoding::encode_key(field, WireType::LengthDelimited, &mut self.0);
        encoding::encode_varint(length as u64, &mut self.0);
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    pub fn finish(self) -> Encoded {
        Encoded(self.0.into())
    }
}

/// A whole message. Its clones share their bytes.
#[derive(Clone, Debug, Default)]
pub struct Encoded(Bytes);

impl Encoded {
    /// A message with the fields of both.
    pub fn merged(&self, rest: &impl Message) -> Encoded {
        Encoded([&self.0[..], &rest.encode_to_vec()].concat().into())
    }
}

impl Message for Encoded {
    fn encode_raw(&self, buffer: &mut impl BufMut) {
        buffer.put_slice(&self.0);
    }

    /// It is only ever sent.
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
