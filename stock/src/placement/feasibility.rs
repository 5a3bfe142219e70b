//! Says whether [`changes::seat`](super::changes::seat) would seat a party, without choosing places.
//!
//! That gives whoever needs a place one that stays free furthest. Which of those it gives makes no
//! difference to the changes needed, so counting them is enough, and one search serves all who go
//! between the same two stops.

use std::cmp::Reverse;

use smallvec::{SmallVec, smallvec};

use crate::Legs;
use crate::layout::ClassId;
use crate::offer::Offer;

/// Members who have been seated as far as the same stop, in as many places each.
#[derive(Clone, Copy)]
struct Cohort {
    until: usize,
    seatings: u8,
    size: usize,
}

pub(super) fn fits_with_changes(
    offer: &Offer,
    class: ClassId,
    size: usize,
    max_changes: u8,
) -> bool {
    if max_changes == 0 || offer.layout().places_in(class).is_none() {
        return false;
    }
    let ride = offer.legs().range();
    let mut cohorts: SmallVec<[_; 8]> = smallvec![Cohort { until: ride.start, seatings: 0, size }];
    loop {
        // At one stop, those who have changed most get the places that go furthest.
        let order = |&it: &usize| (cohorts[it].until, Reverse(cohorts[it].seatings));
        let next = (0..cohorts.len()).min_by_key(order);
        let Some(next) = next.filter(|&it| cohorts[it].until < ride.end) else { return true };
        let Cohort { until: stop, seatings, size } = cohorts[next];
        let Some((until, places)) = free_furthest(offer, class, &cohorts, stop) else {
            return false;
        };
        if until < ride.end && seatings == max_changes {
            return false;
        }
        if places < size {
            cohorts[next].size -= places;
        } else {
            cohorts.swap_remove(next);
        }
        cohorts.push(Cohort { until, seatings: seatings + 1, size: size.min(places) });
    }
}

/// The furthest stop to which places that no member is in are free from `stop`, and how many are.
fn free_furthest(
    offer: &Offer,
    class: ClassId,
    cohorts: &[Cohort],
    stop: usize,
) -> Option<(usize, usize)> {
    let (mut reached, mut at_most, mut furthest) = (stop, offer.legs().range().end, None);
    while reached < at_most {
        let probe = (reached + at_most).div_ceil(2);
        let occupied: usize = cohorts.iter().filter(|it| it.until >= probe).map(|it| it.size).sum();
        match offer.on(Legs::between(stop, probe)?).room(class).saturating_sub(occupied) {
            0 => at_most = probe - 1,
            places => (reached, furthest) = (probe, Some((probe, places))),
        }
    }
    furthest
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::Stock;
    use crate::party::Member;
    use crate::place_set::PlaceIndex;
    use crate::placement::changes;
    use crate::tests::{START, plan, ride};

    #[test]
    fn counting_agrees_with_seating() {
        let mut outcomes = [0; 2];
        for seed in 0..300 {
            let mut rng = Rng::with_seed(seed);
            let (legs, rows, sparseness) = (rng.usize(2..40), rng.u16(1..8), rng.u8(3..12));
            let mut stock = Stock::new(plan(legs + 1, rows, "ABCD", 0), START);
            for place in 0..4 * rows {
                for leg in (0..legs).filter(|_| rng.u8(..sparseness) == 0) {
                    stock.take(Some(PlaceIndex(place)), ride(leg, leg + 1).legs);
                }
            }
            let class = stock.layout().class(&"second".into()).unwrap();
            for _ in 0..20 {
                let offer = stock.offer(ride(rng.usize(..legs / 2), legs).legs, START);
                let (size, max_changes) = (rng.usize(1..=3 * usize::from(rows)), rng.u8(..=8));
                let mut party =
                    vec![Member { class, place: None, buyer: Default::default() }; size];
                let fits = changes::seat(&offer, &[], &mut party, class, max_changes).is_some();
                assert_eq!(
                    fits_with_changes(&offer, class, size, max_changes),
                    fits,
                    "seed {seed}"
                );
                outcomes[usize::from(fits)] += 1;
            }
        }
        assert!(outcomes.iter().all(|&it| it > 1_000), "{outcomes:?}");
    }
}
