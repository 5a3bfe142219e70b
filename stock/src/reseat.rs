//! Finds room for the parties that have lost places because a run's cars or stops have changed.
//!
//! They are seated in the order that they board, which leaves no gaps that a later ride needs. If
//! that leaves somebody over, they are admitted one at a time by rank instead, and a party is
//! displaced only when neither packing the admitted ones afresh nor moving those of lower rank
//! makes room for it.

mod boarding;
mod budget;
mod mover;

use foldhash::HashMap;

use crate::{BookingNumber, Stock, Time, Version, limits};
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
    let may_all_fit = has_room_on_each_leg(stock, &movers);
    match may_all_fit.then(|| pack(stock.clone(), &movers, now)).flatten() {
        Some((packed, seated)) => {
            *stock = packed;
            (seated, Vec::new())
        }
        None => Boarding::new(stock, movers, version, now).admit_by_rank(),
    }
}

/// Whether every leg has as many free places as `movers` lack there, whatever the rules say.
fn has_room_on_each_leg(stock: &Stock, movers: &[Mover]) -> bool {
    let mut lacking = HashMap::default();
    for (class, gap) in movers.iter().flat_map(Mover::gaps) {
        let on_each_leg = lacking.entry(class).or_insert([0_u32; limits::STOPS]);
        on_each_leg[gap.range()].iter_mut().for_each(|places| *places += 1);
    }
    lacking.iter().all(|(&class, on_each_leg)| {
        let mut legs = stock.grid().each_leg().zip(on_each_leg);
        legs.all(|(leg, &places)| places == 0 || places <= stock.free_in_class(class, leg).into())
    })
}

/// Seats all of `movers` in the order that they board, if they all fit. Those who require a
/// feature have fewest choices, and go first.
fn pack(mut stock: Stock, movers: &[Mover], now: Time) -> Option<(Stock, Vec<Mover>)> {
    let mut order: Vec<_> = movers.iter().collect();
    order.sort_by_key(|mover| (!mover.requires_features(), mover.ride.from()));
    let seated = order.into_iter().map(|it| it.seated(&mut stock, now)).collect::<Option<_>>()?;
    Some((stock, seated))
}
