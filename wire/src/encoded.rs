//! A message that is left as its bytes.

use prost::bytes::{Buf, BufMut, Bytes};
use prost::encoding::{self, DecodeContext, WireType};
use prost::{DecodeError, Message};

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
