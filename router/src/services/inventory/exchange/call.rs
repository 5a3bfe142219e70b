//! One request of a stream. The call in it stays encoded until it is answered.

use bytes::Bytes;
use railstock_wire::{Field, Reader, Unreadable};

/// Each is the number of its field, in a request and in a response.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    #[default]
    Unset = 0,
    Book = 3,
    Confirm = 4,
    Cancel = 5,
    GetAvailability = 6,
    Search = 7,
}

impl Kind {
    /// Of the unary call that does the same.
    pub(super) fn path(self) -> &'static str {
        match self {
            Kind::Unset => "/railstock.v1.InventoryService/Exchange",
            Kind::Book => "/railstock.v1.InventoryService/Book",
            Kind::Confirm => "/railstock.v1.InventoryService/Confirm",
            Kind::Cancel => "/railstock.v1.InventoryService/Cancel",
            Kind::GetAvailability => "/railstock.v1.InventoryService/GetAvailability",
            Kind::Search => "/railstock.v1.InventoryService/Search",
        }
    }
}

#[derive(Default)]
pub(super) struct Call {
    pub(super) tag: u64,
    pub(super) timeout: Option<prost_types::Duration>,
    pub(super) kind: Kind,
    pub(super) request: Bytes,
}

impl Call {
    /// Takes an ExchangeRequest.
    pub(super) fn read(message: &Bytes) -> Result<Call, Unreadable> {
        use Kind::{Book, Cancel, Confirm, GetAvailability, Search};
        let (mut call, mut reader) = (Call::default(), Reader(message));
        while let Some((field, value)) = reader.field()? {
            let mut kinds = [Book, Confirm, Cancel, GetAvailability, Search].into_iter();
            match (field, kinds.find(|kind| *kind as u32 == field)) {
                (1, _) => call.tag = value.number()?,
                (2, _) => call.timeout.read_field(value)?,
                // Protobuf merges a message that comes in pieces.
                (_, Some(kind)) if kind == call.kind => {
                    let mut pieces = Vec::from(call.request);
                    pieces.extend(value.bytes()?);
                    call.request = pieces.into();
                }
                (_, Some(kind)) => {
                    (call.kind, call.request) = (kind, message.slice_ref(value.bytes()?))
                }
                _ => {}
            }
        }
        Ok(call)
    }
}

#[cfg(test)]
#[test]
fn a_call_that_comes_in_pieces_is_read_as_prost_would() {
    use prost::Message;
    use railstock_proto::api::exchange_request::Call::{Book, Search};
    use railstock_proto::api::{BookRequest, ExchangeRequest};

    let pieces = [
        Search(Default::default()),
        Book(BookRequest { confirm: true, ..Default::default() }),
        Book(BookRequest { request_id: "r".into(), ..Default::default() }),
    ];
    let pieces = pieces.map(|it| ExchangeRequest { call: Some(it), ..Default::default() });
    let message = Bytes::from_iter(pieces.iter().flat_map(Message::encode_to_vec));
    let read = BookRequest::decode(Call::read(&message).unwrap().request).unwrap();
    assert_eq!(Some(Book(read)), ExchangeRequest::decode(message).unwrap().call);
}
