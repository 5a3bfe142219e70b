//! Reading a message's fields where they lie.

use prost::encoding::{WireType, skip_field};

/// Why some bytes are not the message that they should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub &'static str);

pub type Result<T> = std::result::Result<T, Unreadable>;

const CUT_SHORT: Unreadable = Unreadable("a field is cut short");
pub(crate) const WRONG_TYPE: Unreadable = Unreadable("a field has the wrong type");

/// A field's value, as far as protobuf says what it is.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Number(u64),
    Fixed32(u32),
    Fixed64(u64),
    /// A text or a message.
    Bytes(&'a [u8]),
    /// An old form of message, which no field of ours has.
    Group,
}

impl<'a> Value<'a> {
    #[inline]
    pub fn number(self) -> Result<u64> {
        if let Value::Number(number) = self { Ok(number) } else { Err(WRONG_TYPE) }
    }

    #[inline]
    pub fn bytes(self) -> Result<&'a [u8]> {
        if let Value::Bytes(bytes) = self { Ok(bytes) } else { Err(WRONG_TYPE) }
    }
}

/// The fields that have yet to be read.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    /// The next field's number and value, or `None` at the end.
    #[inline(always)]
    pub fn field(&mut self) -> Result<Option<(u32, Value<'a>)>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let key = u32::try_from(self.varint()?).ok().filter(|key| key >> 3 > 0);
        let key = key.ok_or(Unreadable("a field has an impossible number"))?;
        let value = match key & 7 {
            0 => Value::Number(self.varint()?),
            1 => Value::Fixed64(u64::from_le_bytes(self.array()?)),
            2 => {
                let length = usize::try_from(self.varint()?).map_err(|_| CUT_SHORT)?;
                Value::Bytes(self.0.split_off(..length).ok_or(CUT_SHORT)?)
            }
            3 => self.skip_group(key >> 3)?,
            5 => Value::Fixed32(u32::from_le_bytes(self.array()?)),
            _ => return Err(WRONG_TYPE),
        };
        Ok(Some((key >> 3, value)))
    }

    #[cold]
    fn skip_group(&mut self, field: u32) -> Result<Value<'a>> {
        let skipped = skip_field(WireType::StartGroup, field, &mut self.0, Default::default());
        skipped.map(|()| Value::Group).map_err(|_| CUT_SHORT)
    }

    #[inline(always)]
    fn varint(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.0.split_off_first().ok_or(CUT_SHORT)?;
            number |= u64::from(byte & 0x7f) << shift;
            // The last of ten bytes has room for one bit.
            if *byte < if shift == 63 { 2 } else { 0x80 } {
                return Ok(number);
            }
        }
        Err(Unreadable("a number is too long"))
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or(CUT_SHORT)?;
        self.0 = rest;
        Ok(*array)
    }
}
