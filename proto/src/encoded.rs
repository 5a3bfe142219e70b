//! A response that is built an item at a time, each encoded while it is still in the cache.

use prost::bytes::{Buf, BufMut};
use prost::encoding::{self, DecodeContext, WireType};
use prost::{DecodeError, Message};

/// On the wire, any message whose first field is its only one.
#[derive(Clone, Debug, Default)]
pub struct Encoded(Vec<u8>);

impl Encoded {
    pub fn with_capacity(bytes: usize) -> Encoded {
        Encoded(Vec::with_capacity(bytes))
    }

    pub fn push(&mut self, item: &impl Message) {
        self.push_merged(&[], item);
    }

    /// An item with the fields of both: one already encoded, and one not.
    pub fn push_merged(&mut self, encoded: &[u8], rest: &impl Message) {
        encoding::encode_key(1, WireType::LengthDelimited, &mut self.0);
        encoding::encode_varint((encoded.len() + rest.encoded_len()) as u64, &mut self.0);
        self.0.extend_from_slice(encoded);
        rest.encode_raw(&mut self.0);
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
