//! How each type is read and written as a field of a message.

use std::time::Duration;

use prost::encoding::decode_varint;
use smallvec::{Array, SmallVec};
use smol_str::SmolStr;

use crate::reader::WRONG_TYPE;
use crate::{Fields, Result, Unreadable, Value, record};

/// `As` chooses among a type's encodings, and `()` is the usual one.
pub trait Field<'a, As = ()> {
    /// Whether a message that lacks the field is unreadable.
    const IS_REQUIRED: bool = false;

    /// Takes one occurrence of the field.
    fn read_field(&mut self, value: Value<'a>) -> Result<()>;

    fn write_field(&self, field: u32, to: &mut Fields);

    /// Whether a message leaves it out. An optional or a repeated value is written all the same.
    fn is_unset(&self) -> bool {
        false
    }
}

/// Encodes a number as `fixed32` or `fixed64`.
pub struct Fixed;
/// Encodes a number as `sint32`.
pub struct Zigzag;
/// Encodes a duration as a number of milliseconds.
pub struct Millis;

macro_rules! varints {
    ($($type:ty, $as:ty: $read:expr, $write:expr;)*) => {$(
        impl Field<'_, $as> for $type {
            #[inline]
            fn read_field(&mut self, value: Value) -> Result<()> {
                let read: fn(u64) -> Option<$type> = $read;
                *self = read(value.number()?).ok_or(Unreadable("a number is out of range"))?;
                Ok(())
            }

            #[inline]
            fn write_field(&self, field: u32, to: &mut Fields) {
                let write: fn($type) -> u64 = $write;
                to.optional(field, Some(write(*self)));
            }

            #[inline]
            fn is_unset(&self) -> bool {
                let write: fn($type) -> u64 = $write;
                write(*self) == 0
            }
        }
    )*};
}

// Protobuf drops the high bits of a number that is too large for its type.
varints! {
    u64, (): Some, |it| it;
    u32, (): |it| Some(it as u32), u64::from;
    u8, (): |it| u8::try_from(it as u32).ok(), u64::from;
    i64, (): |it| Some(it as i64), |it| it as u64;
    i32, (): |it| Some(it as i32), |it| it as u64;
    i32, Zigzag: |it| Some((it as u32 >> 1) as i32 ^ -(it as i32 & 1)),
        |it| u64::from((it << 1 ^ it >> 31) as u32);
    bool, (): |it| Some(it != 0), u64::from;
    Duration, Millis: |it| Some(Duration::from_millis(it)), |it| it.as_millis() as u64;
}

macro_rules! fixed {
    ($($type:ty: $variant:ident),*) => {$(
        impl Field<'_, Fixed> for $type {
            #[inline]
            fn read_field(&mut self, value: Value) -> Result<()> {
                let Value::$variant(number) = value else { return Err(WRONG_TYPE) };
                *self = number;
                Ok(())
            }

            #[inline]
            fn write_field(&self, field: u32, to: &mut Fields) {
                to.fixed(field, self.to_le_bytes());
            }

            #[inline]
            fn is_unset(&self) -> bool {
                *self == 0
            }
        }
    )*};
}

fixed!(u32: Fixed32, u64: Fixed64);

macro_rules! texts {
    ($($type:ty),*) => {$(
        impl<'a> Field<'a> for $type {
            #[inline]
            fn read_field(&mut self, value: Value<'a>) -> Result<()> {
                let text = str::from_utf8(value.bytes()?);
                *self = text.map_err(|_| Unreadable("a text is not UTF-8"))?.into();
                Ok(())
            }

            #[inline]
            fn write_field(&self, field: u32, to: &mut Fields) {
                to.bytes(field, self.as_bytes());
            }

            #[inline]
            fn is_unset(&self) -> bool {
                self.is_empty()
            }
        }
    )*};
}

texts!(&'a str, SmolStr);

impl<'a, As, T: Field<'a, As> + Default> Field<'a, As> for Option<T> {
    #[inline]
    fn read_field(&mut self, value: Value<'a>) -> Result<()> {
        self.get_or_insert_default().read_field(value)
    }

    #[inline]
    fn write_field(&self, field: u32, to: &mut Fields) {
        self.iter().for_each(|it| it.write_field(field, to));
    }

    #[inline]
    fn is_unset(&self) -> bool {
        self.is_none()
    }
}

impl<'a, As, T: Field<'a, As>> Field<'a, As> for Box<T> {
    fn read_field(&mut self, value: Value<'a>) -> Result<()> {
        (**self).read_field(value)
    }

    fn write_field(&self, field: u32, to: &mut Fields) {
        (**self).write_field(field, to);
    }
}

/// Their items are texts or messages, since a list of numbers would be packed.
macro_rules! lists {
    ($([$($bounds:tt)*] $type:ty),*) => {$(
        impl<'a, T: Field<'a> + Default, $($bounds)*> Field<'a> for $type {
            #[inline]
            fn read_field(&mut self, value: Value<'a>) -> Result<()> {
                let last = self.len();
                self.push(T::default());
                self[last].read_field(value)
            }

            #[inline]
            fn write_field(&self, field: u32, to: &mut Fields) {
                self.iter().for_each(|it| it.write_field(field, to));
            }
        }
    )*};
}

lists!([] Vec<T>, [A: Array<Item = T>] SmallVec<A>);

/// A `repeated uint32`. Its items may come together or one by one.
#[derive(Default)]
pub struct Packed(pub Vec<u32>);

impl Field<'_> for Packed {
    fn read_field(&mut self, value: Value) -> Result<()> {
        let Ok(mut bytes) = value.bytes() else {
            return value.number().map(|number| self.0.push(number as u32));
        };
        while !bytes.is_empty() {
            self.0.push(decode_varint(&mut bytes).map_err(|_| WRONG_TYPE)? as u32);
        }
        Ok(())
    }

    fn write_field(&self, field: u32, to: &mut Fields) {
        self.0.iter().for_each(|it| to.optional(field, Some(u64::from(*it))));
    }
}

record! {
    prost_types::Duration { 1 seconds, 2 nanos }
    prost_types::Timestamp { 1 seconds, 2 nanos }
}
