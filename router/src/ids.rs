//! The ids that callers hold. They are opaque to callers, but kept by them, so their forms can
//! never change.

use std::fmt;

use jiff::civil::Date;
use railstock_proto::internal as pb;
use railstock_shard::convert::{FromWire, Malformed, booking_ref, run_address};
use railstock_stock::{Address, Booking, BookingNumber};
use railstock_timetable::{RunKey, TrainId};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub(crate) struct PublicTrainId(pub(crate) TrainId);

impl PublicTrainId {
    /// As it is displayed, but quicker.
    pub(crate) fn push_to(&self, text: &mut Vec<u8>) {
        text.push(b't');
        text.extend_from_slice(itoa::Buffer::new().format(self.0.0).as_bytes());
    }
}

impl fmt::Display for PublicTrainId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "t{}", self.0.0)
    }
}

pub(crate) fn parse_train_id(text: &str) -> Option<TrainId> {
    text.strip_prefix('t')?.parse().ok().map(TrainId)
}

/// A booking's id names its run, so any router can find it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct BookingId {
    pub(crate) run: RunKey,
    pub(crate) booking: pb::BookingRef,
}

impl BookingId {
    /// Because of the tag, a mistyped id names no booking. A restored cluster has another id, so it
    /// never gives out the id of a booking that its backup missed.
    pub(crate) fn tag(cluster_id: u64, request_id: &str) -> u32 {
        xxh3_64_with_seed(request_id.as_bytes(), cluster_id) as u32
    }

    pub(crate) fn on(run: RunKey, booking: &Booking) -> BookingId {
        BookingId { run, booking: pb::BookingRef { number: booking.number.0, tag: booking.tag } }
    }

    pub(crate) fn of(address: Address) -> Result<BookingId, Malformed> {
        Ok(BookingId { run: RunKey::from_wire(address.run)?, booking: booking_ref(address) })
    }

    pub(crate) fn address(self) -> Address {
        let pb::BookingRef { number, tag } = self.booking;
        Address { run: run_address(self.run), number: BookingNumber(number), tag }
    }

    pub(crate) fn parse(text: &str) -> Option<BookingId> {
        let mut parts = text.split('-');
        let train = parse_train_id(parts.next()?)?;
        let date: Date = parts.next()?.parse().ok()?;
        let number = parts.next()?.parse().ok()?;
        let tag = u32::from_str_radix(parts.next()?, 16).ok()?;
        let id = BookingId { run: RunKey { train, date }, booking: pb::BookingRef { number, tag } };
        parts.next().is_none().then_some(id)
    }

    /// As it is displayed, but quicker.
    pub(crate) fn push_to(self, text: &mut Vec<u8>) {
        let (date, pb::BookingRef { number, tag }) = (self.run.date, self.booking);
        PublicTrainId(self.run.train).push_to(text);
        text.push(b'-');
        text.extend(digits::<4>(date.year()));
        text.extend([date.month(), date.day()].map(digits::<2>).as_flattened());
        text.push(b'-');
        text.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        text.push(b'-');
        text.extend((0..8).rev().map(|at| b"0123456789abcdef"[(tag >> (4 * at)) as usize % 16]));
    }
}

impl fmt::Display for BookingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.push_to(&mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}

/// The id of a journey or a wait is a letter, and the id of its coordinator.
pub(crate) struct TransactionId<const LETTER: char>(pub(crate) BookingId);

pub(crate) type JourneyId = TransactionId<'j'>;
pub(crate) type WaitId = TransactionId<'w'>;

impl<const LETTER: char> TransactionId<LETTER> {
    pub(crate) fn of(coordinator: BookingId) -> Self {
        TransactionId(coordinator)
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        BookingId::parse(text.strip_prefix(LETTER)?).map(TransactionId)
    }
}

impl<const LETTER: char> fmt::Display for TransactionId<LETTER> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{LETTER}{}", self.0)
    }
}

/// The last `N` digits of a number. The formatters would take a fifth of a search's time.
pub(crate) fn digits<const N: usize>(number: impl Into<i32>) -> [u8; N] {
    let (mut digits, mut number) = ([b'0'; N], number.into().unsigned_abs());
    for digit in digits.iter_mut().rev() {
        *digit += (number % 10) as u8;
        number /= 10;
    }
    digits
}

/// How operators see the id of a cluster, a node or a backup.
pub(crate) fn hex(id: u64) -> String {
    format!("{id:016x}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_booking_id_keeps_its_form() {
        let run = RunKey { train: TrainId(7), date: jiff::civil::date(2016, 3, 1) };
        let id = BookingId { run, booking: pb::BookingRef { number: 12, tag: 0xbeef } };
        assert_eq!(id.to_string(), "t7-20160301-12-0000beef");
        assert_eq!(BookingId::parse("t7-20160301-12-0000beef"), Some(id));
        assert_eq!(JourneyId::of(id).to_string(), "jt7-20160301-12-0000beef");
        for bad in ["", "t7", "7-20160301-12-beef", "t7-20161301-12-beef", "t7-20160301-1-be-ef"] {
            assert_eq!(BookingId::parse(bad), None, "{bad}");
        }
    }
}
