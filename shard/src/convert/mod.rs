//! Protobuf becomes validated domain types here, once, and goes back the same way. A request and a
//! booking need no conversion, since the stock reads and writes their records itself.

mod demand;
mod parts;
mod refusal;
mod rule;
mod stock;
mod timetable;

use std::fmt::Display;

use jiff::SignedDuration;
use jiff::civil::{Date, date};
pub use parts::{booking_ref, notify, run_address};
use railstock_proto::internal as pb;
use railstock_stock::{Name, Time};
use railstock_timetable::{RunKey, TrainId};
pub use timetable::{decode_timetable, encode_timetable};

/// Bytes or fields that no sound peer or disk would give.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(String);

impl Malformed {
    pub fn new(cause: impl Display) -> Malformed {
        Malformed(cause.to_string())
    }
}

impl From<prost::DecodeError> for Malformed {
    fn from(error: prost::DecodeError) -> Malformed {
        Malformed::new(error)
    }
}

impl From<railstock_wire::Unreadable> for Malformed {
    fn from(error: railstock_wire::Unreadable) -> Malformed {
        Malformed::new(error)
    }
}

/// Stored bytes that cannot be read are corrupt.
impl From<Malformed> for std::io::Error {
    fn from(cause: Malformed) -> std::io::Error {
        std::io::Error::new(std::io::ErrorKind::InvalidData, cause)
    }
}

pub trait ToWire {
    type Wire;

    fn to_wire(&self) -> Self::Wire;
}

pub trait FromWire<W>: Sized {
    fn from_wire(wire: W) -> Result<Self, Malformed>;

    /// For a field that must be set.
    fn from_field(wire: Option<W>) -> Result<Self, Malformed> {
        let missing = || Malformed::new(format_args!("no {}", std::any::type_name::<W>()));
        Self::from_wire(wire.ok_or_else(missing)?)
    }

    fn from_each<C: FromIterator<Self>>(wire: Vec<W>) -> Result<C, Malformed> {
        wire.into_iter().map(Self::from_wire).collect()
    }
}

pub fn each_to_wire<'a, T: ToWire + 'a>(items: impl IntoIterator<Item = &'a T>) -> Vec<T::Wire> {
    items.into_iter().map(T::to_wire).collect()
}

/// Converts between two enums whose variants have the same names.
macro_rules! mirror_enum {
    ($name:ident: $($variant:ident),+ $(,)?) => {
        impl ToWire for $name {
            type Wire = i32;

            fn to_wire(&self) -> i32 {
                match self { $($name::$variant => pb::$name::$variant.into()),+ }
            }
        }

        impl FromWire<i32> for $name {
            fn from_wire(wire: i32) -> Result<$name, Malformed> {
                match pb::$name::try_from(wire) {
                    $(Ok(pb::$name::$variant) => Ok($name::$variant),)+
                    _ => Err(Malformed::new(format_args!("{} {wire}", stringify!($name)))),
                }
            }
        }
    };
}
use mirror_enum;

pub(crate) fn narrow<T: TryFrom<u32>>(number: u32) -> Result<T, Malformed> {
    T::try_from(number).map_err(|_| Malformed::new(format_args!("{number} is out of range")))
}

fn names(texts: Vec<String>) -> Vec<Name> {
    texts.into_iter().map(Name::from).collect()
}

fn optional_name(text: String) -> Option<Name> {
    (!text.is_empty()).then(|| text.into())
}

fn texts(names: &[Name]) -> Vec<String> {
    names.iter().map(Name::to_string).collect()
}

const EPOCH: Date = date(1970, 1, 1);
const DAY_SECONDS: i64 = 24 * 60 * 60;

pub fn days_since_epoch(date: Date) -> i32 {
    (date.duration_since(EPOCH).as_secs() / DAY_SECONDS) as i32
}

pub fn run_key(train: u32, days: i32) -> Result<RunKey, Malformed> {
    let date = EPOCH.checked_add(SignedDuration::from_secs(i64::from(days) * DAY_SECONDS));
    Ok(RunKey { train: TrainId(train), date: date.map_err(Malformed::new)? })
}

pub fn run_ref(run: RunKey, plan_hash: u64, day_start: Time) -> pb::RunRef {
    let date = days_since_epoch(run.date);
    pb::RunRef { train: run.train.0, date, plan_hash, day_start: day_start.0, timetable_version: 0 }
}

impl FromWire<pb::RunRef> for RunKey {
    fn from_wire(wire: pb::RunRef) -> Result<RunKey, Malformed> {
        run_key(wire.train, wire.date)
    }
}
