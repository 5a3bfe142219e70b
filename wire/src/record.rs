//! Giving a type its encoding.

use crate::{Fields, Result};

/// A type that is a message. It may borrow its text from bytes that live for `'a`.
pub trait Record<'a>: Default {
    /// Adds the fields of an encoded message to those that it has.
    fn merge(&mut self, bytes: &'a [u8]) -> Result<()>;

    fn write(&self, to: &mut Fields);

    #[inline]
    fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut record = Self::default();
        record.merge(bytes)?;
        Ok(record)
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut fields = Fields::with_capacity(128);
        self.write(&mut fields);
        fields.0
    }
}

/// A type that is a protobuf enum, none of whose values is 0.
pub trait Enumeration: Copy {
    fn number(self) -> u32;

    fn from_number(number: u32) -> Result<Self>;
}

/// Makes types [`Record`]s. Each line has a field's number, the path to its value, and perhaps an
/// [encoding](crate::Field). The numbers rise, and are below 64. A field that is itself a record or
/// an enumeration is required, unless it is an `Option`.
///
/// `as Other` gives a type the encoding of another, through `From<&Self>` and `TryFrom<Other>`.
#[macro_export]
macro_rules! record {
    ($type:ty as $other:ty) => {
        impl<'a> $crate::Record<'a> for $type {
            #[inline]
            fn merge(&mut self, bytes: &'a [u8]) -> $crate::Result<()> {
                *self = <$other as $crate::Record>::read(bytes)?.try_into()?;
                Ok(())
            }

            #[inline]
            fn write(&self, to: &mut $crate::Fields) {
                $crate::Record::write(&<$other>::from(self), to);
            }
        }
        $crate::record!(@field $type);
    };
    (@field $type:ty) => {
        impl<'a> $crate::Field<'a> for $type {
            const IS_REQUIRED: bool = true;

            #[inline]
            fn read_field(&mut self, value: $crate::Value<'a>) -> $crate::Result<()> {
                $crate::Record::merge(self, value.bytes()?)
            }

            #[inline]
            fn write_field(&self, field: u32, to: &mut $crate::Fields) {
                to.group(field, |to| $crate::Record::write(self, to));
            }
        }
    };
    ($($type:ty { $($number:literal $($path:tt).+ $(as $as:ty)?),* $(,)? })*) => {$(
        #[allow(unused_parens)]
        impl<'a> $crate::Record<'a> for $type {
            fn merge(&mut self, bytes: &'a [u8]) -> $crate::Result<()> {
                fn is_required<'a, As, T: $crate::Field<'a, As>>(_: &T) -> bool {
                    T::IS_REQUIRED
                }
                let (mut reader, mut missing) = ($crate::Reader(bytes), 0);
                $(missing |= u64::from(is_required::<($($as)?), _>(&self.$($path).+)) << $number;)*
                while let Some((number, value)) = reader.field()? {
                    match number {
                        $($number => {
                            missing &= !(1 << $number);
                            $crate::Field::<($($as)?)>::read_field(&mut self.$($path).+, value)?;
                        })*
                        _ => {}
                    }
                }
                if missing == 0 { Ok(()) } else { Err($crate::Unreadable("a field is missing")) }
            }

            fn write(&self, to: &mut $crate::Fields) {
                $(to.field_as::<($($as)?)>($number, &self.$($path).+);)*
            }
        }
        $crate::record!(@field $type);
    )*};
}

/// Makes enums [`Enumeration`]s.
#[macro_export]
macro_rules! enumeration {
    ($($type:ident { $($number:literal $variant:ident),* $(,)? })*) => {$(
        impl $crate::Enumeration for $type {
            #[inline]
            fn number(self) -> u32 {
                match self { $($type::$variant => $number),* }
            }

            #[inline]
            fn from_number(number: u32) -> $crate::Result<$type> {
                match number {
                    $($number => Ok($type::$variant),)*
                    _ => Err($crate::Unreadable(concat!("an unknown ", stringify!($type)))),
                }
            }
        }

        impl $crate::Field<'_> for $type {
            const IS_REQUIRED: bool = true;

            #[inline]
            fn read_field(&mut self, value: $crate::Value) -> $crate::Result<()> {
                *self = $crate::Enumeration::from_number(value.number()? as u32)?;
                Ok(())
            }

            #[inline]
            fn write_field(&self, field: u32, to: &mut $crate::Fields) {
                to.number(field, $crate::Enumeration::number(*self));
            }
        }
    )*};
}
