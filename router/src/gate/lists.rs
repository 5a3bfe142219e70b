//! Counts the elements of the lists in an encoded request, without decoding it.
//!
//! An empty element takes two bytes on the wire and hundreds in memory, and prost decodes a list
//! whole. So a limit on bytes alone would let a small request exhaust the router.

use bytes::Buf;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost_reflect::{Kind, MessageDescriptor};

/// The fields of a message that are lists, or that lead to one.
#[derive(Default)]
pub(super) struct Lists(Vec<Field>);

struct Field {
    number: u32,
    is_list: bool,
    /// A list of numbers may be packed, with as little as one byte for each.
    may_be_packed: bool,
    inner: Lists,
}

impl Lists {
    /// The message must not contain itself, and no request does.
    pub(super) fn of(message: &MessageDescriptor) -> Lists {
        let fields = message.fields().map(|field| Field {
            number: field.number(),
            is_list: field.is_list() || field.is_map(),
            may_be_packed: !matches!(field.kind(), Kind::Message(_) | Kind::String | Kind::Bytes),
            inner: field.kind().as_message().map(Lists::of).unwrap_or_default(),
        });
        Lists(fields.filter(|field| field.is_list || !field.inner.0.is_empty()).collect())
    }

    /// Counts until it is past `limit`, or the bytes make no sense. Decoding stops there too.
    pub(super) fn count(&self, mut message: &[u8], limit: usize) -> usize {
        let mut count = 0;
        while !self.0.is_empty()
            && count <= limit
            && let Some(more) = self.count_field(&mut message, limit - count)
        {
            count += more;
        }
        count
    }

    fn count_field(&self, rest: &mut &[u8], limit: usize) -> Option<usize> {
        let (number, wire_type) = rest.has_remaining().then(|| decode_key(rest).ok())??;
        let field = self.0.iter().find(|field| field.number == number);
        let Some(field) = field.filter(|_| wire_type == WireType::LengthDelimited) else {
            skip_field(wire_type, number, rest, DecodeContext::default()).ok()?;
            return Some(field.is_some().into());
        };
        let length = decode_varint(rest).ok()?.try_into().ok()?;
        let value = rest.split_off(..length)?;
        let own = if field.may_be_packed { value.len() } else { field.is_list.into() };
        Some(own + field.inner.count(value, limit))
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use railstock_proto::api::{BatchBookRequest, BookRequest, CancelRequest, Passenger};

    use super::*;
    use crate::reflection::API;

    fn count(name: &str, bytes: &[u8], limit: usize) -> usize {
        Lists::of(&API.get_message_by_name(&format!("railstock.v1.{name}")).unwrap())
            .count(bytes, limit)
    }

    #[test]
    fn lists_inside_lists_are_counted_and_other_fields_are_not() {
        let passengers = vec![Passenger { id: "someone".into(), ..Default::default() }; 3];
        let request =
            BookRequest { request_id: "r".into(), count: 3, passengers, ..Default::default() };
        let batch = BatchBookRequest { requests: vec![request; 5] }.encode_to_vec();
        assert_eq!(count("BatchBookRequest", &batch, 100), 5 + 5 * 3);
        assert_eq!(count("BatchBookRequest", &batch, 5), 7, "it stops soon after the limit");
        assert_eq!(count("BatchBookRequest", &batch[..batch.len() - 1], 100), 4 + 4 * 3);
    }

    #[test]
    fn numbers_count_whether_or_not_they_are_packed() {
        let packed = CancelRequest { ticket_numbers: vec![1; 9], ..Default::default() };
        assert_eq!(count("CancelRequest", &packed.encode_to_vec(), 100), 9);
        assert_eq!(count("CancelRequest", &[2 << 3, 1].repeat(9), 100), 9);
    }
}
