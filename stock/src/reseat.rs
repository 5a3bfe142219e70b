//! Finds room for the parties that have lost places because a run's cars or stops have changed.
//!
//! They are seated in the order that they board, which leaves no gaps that a later ride needs. If
//! that leaves somebody over, they are admitted one at a time by rank instead, and a party is
//! displaced only when neither packing the admitted ones afresh nor moving those of lower rank
//! makes room for it.

mod boarding;
mod budget;
mod mover;

use crate::{BookingNumber, Stock, Time, Version};
use boarding::Boarding;
pub(crate) use mover::Mover;

/// Takes the places that `movers` lack. They are in order of rank, and have claimed the places that
/// they keep. Returns those that are now seated, and the numbers of the rest, who hold nothing.
pub(crate) fn seat_all(
    stock: &mut Stock,
    movers: Vec<Mover>,
    version: Version,
    now: Time,
) -> (Vec<Mover>, Vec<BookingNumber>) {
    match pack(stock.clone(), &movers, now) {
        Some((packed, seated)) => {
            *stock = packed;
            (seated, Vec::new())
        }
        None => Boarding::new(stock, movers, version, now).admit_by_rank(),
    }
}

/// Seats all of `movers` in the order that they board, if they all fit.
fn pack(mut stock: Stock, movers: &[Mover], now: Time) -> Option<(Stock, Vec<Mover>)> {
    let mut order: Vec<_> = movers.iter().collect();
    order.sort_by_key(|mover| mover.ride.from());
    let seated = order.into_iter().map(|it| it.seated(&mut stock, now)).collect::<Option<_>>()?;
    Some((stock, seated))
}
