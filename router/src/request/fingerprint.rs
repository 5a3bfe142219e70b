//! A fingerprint tells a retry from a request id that is used again with other fields.
//!
//! Runs store fingerprints, so a request's value can never change. Each is therefore a hash of
//! fields that are named one by one, and not of a message that may grow. The fields are written in
//! protobuf's encoding, under numbers that are fixed for good. A new field goes last, and adds
//! nothing while it is unset.

use prost::encoding::{WireType, encode_key, encode_varint};
use xxhash_rust::xxh3::xxh3_64;

/// The fields so far.
pub(crate) struct Fields(Vec<u8>);

pub(crate) fn of(fields: impl FnOnce(&mut Fields)) -> u64 {
    // There is room for the usual booking.
    let mut written = Fields(Vec::with_capacity(256));
    fields(&mut written);
    xxh3_64(&written.0)
}

impl Fields {
    /// An empty text is unset.
    pub(crate) fn text(&mut self, field: u32, text: &str) {
        self.texts(field, Some(text).filter(|text| !text.is_empty()));
    }

    /// Each text counts, even an empty one.
    pub(crate) fn texts(&mut self, field: u32, texts: impl IntoIterator<Item: AsRef<[u8]>>) {
        self.groups(field, texts, |fields, text| fields.0.extend_from_slice(text.as_ref()));
    }

    /// Zero is unset.
    pub(crate) fn number(&mut self, field: u32, number: impl Into<u64>) {
        self.optional(field, Some(number.into()).filter(|number| *number != 0));
    }

    pub(crate) fn optional(&mut self, field: u32, number: Option<u64>) {
        if let Some(number) = number {
            encode_key(field, WireType::Varint, &mut self.0);
            encode_varint(number, &mut self.0);
        }
    }

    /// A number of 4 or 8 bytes, in little-endian order. Zero is unset.
    pub(crate) fn fixed<const N: usize>(&mut self, field: u32, bytes: [u8; N]) {
        if bytes != [0; N] {
            let width = if N == 4 { WireType::ThirtyTwoBit } else { WireType::SixtyFourBit };
            encode_key(field, width, &mut self.0);
            self.0.extend(bytes);
        }
    }

    /// Adds the fields of each item, as a nested message.
    pub(crate) fn groups<T>(
        &mut self,
        field: u32,
        items: impl IntoIterator<Item = T>,
        fields: impl Fn(&mut Fields, T),
    ) {
        for item in items {
            encode_key(field, WireType::LengthDelimited, &mut self.0);
            let start = self.0.len();
            fields(self, item);
            // The length is known last, and belongs in front.
            let length = self.0.len() - start;
            encode_varint(length as u64, &mut self.0);
            self.0[start..].rotate_left(length);
        }
    }
}
