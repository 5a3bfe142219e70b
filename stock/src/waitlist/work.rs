//! Estimates the most that a waiter's seat changes, required features and mixed buyers can add to one call.
//!
//! A party with room on every leg may still need too many changes, and only a search shows that.
//! Replicas must put off the same writes, so the work is estimated from sizes and not timed. These
//! numbers can therefore change only with a new [`Version`](crate::Version).

use std::time::Duration;

use crate::booking::any_requires;
use crate::party::{self, Member};
use crate::place_set::WORD_PLACES;
use crate::{Legs, Passenger, Stock};

pub(super) fn search_work(
    stock: &Stock,
    ride: Legs,
    passengers: &[Passenger],
    party: &[Member],
    max_changes: u8,
) -> Duration {
    let changes = of_changes(stock, ride, party, max_changes);
    let buyers = party::buyer_groups(party);
    let is_mixed = buyers.iter().any(|it| it.buyer != buyers[0].buyer);
    // With a rule that starts, or buyers who are seated in turns, each lapse may have to be tried.
    let lapses = if is_mixed || stock.has_starting_rules() { stock.releases().len() } else { 0 };
    let (words, named) = (stock.layout().len().div_ceil(WORD_PLACES), party.len());
    let turns =
        if is_mixed { stock.place_legs() / 32 + buyers.len() * 128 * (16 + words) } else { 0 };
    let nanos = turns + lapses * (turns + 300 * named);
    changes * (1 + lapses as u32 / 4)
        + of_features(stock, ride, passengers)
        + Duration::from_nanos(nanos as u64)
}

/// What `searches` grow to where places gather. Each party may also be tried on an empty train, and
/// at most one gathers on each leg in each class.
pub(super) fn with_gathering(searches: Duration, waiters: usize, stock: &Stock) -> Duration {
    let gatherers = waiters.min(stock.classes().len() * usize::from(stock.grid().legs()));
    2 * searches + Duration::from_micros(40 * gatherers as u64)
}

/// Free places may lack the features, which shows only in seating the party, at each lapse in turn.
fn of_features(stock: &Stock, ride: Legs, passengers: &[Passenger]) -> Duration {
    let size = if any_requires(passengers) { passengers.len() } else { 0 };
    let words = stock.layout().len().div_ceil(WORD_PLACES);
    let nanos = size * (500 + words * (16 + ride.range().len()) + 4 * size * size);
    Duration::from_nanos((nanos * (1 + stock.releases().len())) as u64)
}

fn of_changes(stock: &Stock, ride: Legs, party: &[Member], max_changes: u8) -> Duration {
    let legs = ride.range().len();
    let changes = usize::from(max_changes).min(legs - 1);
    if changes == 0 {
        return Duration::ZERO;
    }
    // Each seating takes a binary search, which members between the same two stops share.
    let searches_for = |size: usize| (size * (1 + changes)).min(legs * (legs + 1) / 2);
    let searches: usize =
        party::groups(party, |_| true).iter().map(|it| searches_for(it.size)).sum();
    let probes = searches * (1 + legs.ilog2() as usize);

    let words = stock.layout().len().div_ceil(WORD_PLACES);
    let probe_nanos = 30 + words * (1 + legs / 128 + stock.plan().rules.len() / 64);
    // A party is tested and then seated. Finding the lapse that lets it in is a binary search too.
    let passes = 2 + stock.releases().len().checked_ilog2().map_or(0, |log| 2 + log as usize);
    Duration::from_nanos(probes as u64 * (probe_nanos * passes) as u64)
}
