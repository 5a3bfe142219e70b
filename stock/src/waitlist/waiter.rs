//! One waiting party: whether it fits, and which lapse of a rule would first let it in.

use std::ops::Range;
use std::time::Duration;

use smallvec::SmallVec;

use super::need::Need;
use super::sieve::Sieve;
use super::work::search_work;
use crate::booking::any_requires;
use crate::ledger::Ledger;
use crate::party::{self, Group, Party};
use crate::place_set::PlaceIndex;
use crate::placement::{self, SeatChange};
use crate::rulebook::Buyer;
use crate::travellers::wait_of;
use crate::{Booking, BookingNumber, Legs, Passenger, Stock, Time};

#[derive(Clone, Debug)]
pub(crate) struct Waiter {
    pub(super) number: BookingNumber,
    ride: Legs,
    /// See [`wait_of`].
    pub(super) wait: u64,
    /// Empty while the train lacks a class or a place that it asks for.
    pub(super) needs: SmallVec<[Need; 2]>,
    named_places: SmallVec<[(PlaceIndex, Buyer); 2]>,
    requires_features: bool,
    until: Time,
    pub(crate) work: Duration,
}

/// A waiter that fits, and where.
pub(crate) struct Fit {
    pub(crate) number: BookingNumber,
    pub(crate) ride: Legs,
    pub(crate) party: Party,
    pub(crate) changes: Vec<SeatChange>,
}

impl Waiter {
    pub(crate) fn new(stock: &Stock, booking: &Booking) -> Waiter {
        let passengers = passengers(booking);
        let party = party::resolve(stock, &booking.seller, &passengers).unwrap_or_default();
        let need = |group: Group| Need {
            ride: booking.legs,
            class: group.class,
            buyer: group.buyer,
            size: group.size as u8,
            max_changes: booking.max_seat_changes(),
        };
        Waiter {
            number: booking.number,
            ride: booking.legs,
            wait: wait_of(booking.part().map(|it| &it.participant)),
            needs: party::buyer_groups(&party).into_iter().map(need).collect(),
            named_places: party.iter().filter_map(|it| Some((it.place?, it.buyer))).collect(),
            requires_features: any_requires(&passengers),
            until: booking.expires.unwrap_or_default(),
            work: search_work(stock, booking.legs, &passengers, &party, booking.max_seat_changes()),
        }
    }

    /// Whether it is seated by a heuristic, which may succeed with fewer places and fail with more.
    pub(super) fn may_gain_by_a_sale(&self) -> bool {
        self.needs.iter().any(|need| {
            !need.is_monotonic()
                || (self.requires_features && need.max_changes > 0)
                || need.buyer != self.needs[0].buyer
        })
    }

    /// Its places, if it fits at that time.
    #[inline]
    pub(super) fn fit(
        &self,
        stock: &Stock,
        ledger: &Ledger,
        sieve: &mut Sieve,
        at: Time,
    ) -> Option<Fit> {
        let has_room = self.has_free_places(stock, sieve)
            && self.rules_allow(stock, at)
            && self.needs.iter().all(|&need| sieve.is_met(need, stock, at));
        has_room.then(|| seat(stock, &ledger.get(self.number)?, at))?
    }

    /// The first lapse at which it would fit, as the stock stands. It is after the waiters were last
    /// `tried`, where a rule may have started since an earlier one.
    pub(super) fn first_lapse(
        &self,
        stock: &Stock,
        ledger: &Ledger,
        sieve: &mut Sieve,
        Range { start: tried, end: too_late }: Range<Time>,
    ) -> Option<Time> {
        let (departure, releases) = (stock.departure(self.ride), stock.waitlist_times());
        let lapse = |&before: &Duration| departure - before;
        let too_late = too_late.min(self.until);
        let in_time = &releases[..releases.partition_point(|it| lapse(it) < too_late)];
        let last = lapse(in_time.last()?);
        // Any lapse may give it something to gather, and any start may leave it no use for that.
        if stock.plan().policy.protects_waiters {
            return in_time.get(in_time.partition_point(|it| lapse(it) <= tried)).map(lapse);
        }
        if !self.has_free_places(stock, sieve) {
            return None;
        }
        // The searches below need rules that only ever lapse.
        if stock.has_starting_rules() {
            let mut lapses = in_time.iter().map(lapse).filter(|&at| at > tried);
            return lapses.find(|&at| self.fit(stock, ledger, sieve, at).is_some());
        }
        if !self.may_fit(stock, sieve, last) {
            return None;
        }

        let mut earliest = Time(i64::MIN);
        for &need in self.needs.iter().filter(|need| !need.is_monotonic()) {
            earliest = earliest.max(sieve.met_from(need, stock)?);
        }
        let too_soon = in_time
            .partition_point(|it| lapse(it) < earliest || !self.may_fit(stock, sieve, lapse(it)));
        let mut lapses = in_time[too_soon..].iter().map(lapse);
        lapses.find(|&at| self.fit(stock, ledger, sieve, at).is_some())
    }

    /// Whether the train has its named places and enough others free, whatever the rules say.
    #[inline]
    fn has_free_places(&self, stock: &Stock, sieve: &mut Sieve) -> bool {
        !self.needs.is_empty()
            && self.named_places.iter().all(|&(place, _)| stock.is_free(Some(place), self.ride))
            && self.needs.iter().all(|&need| sieve.has_room_on_each_leg(need, stock))
    }

    /// Tests what its needs leave out: the named places, and the quotas that its classes share.
    fn rules_allow(&self, stock: &Stock, at: Time) -> bool {
        let offer = || stock.offer(self.ride, at);
        let groups = || self.needs.iter().map(|need| need.group()).collect::<SmallVec<[_; 2]>>();
        self.named_places.iter().all(|&(place, buyer)| offer().to(buyer).can_sell(place))
            && (self.needs.len() == 1 || offer().has_quota(&groups()).is_ok())
    }

    /// A test that fitting implies, and that stays true as further rules lapse.
    fn may_fit(&self, stock: &Stock, sieve: &mut Sieve, at: Time) -> bool {
        self.rules_allow(stock, at) && self.needs.iter().all(|&it| sieve.may_be_met(it, stock, at))
    }
}

fn seat(stock: &Stock, booking: &Booking, at: Time) -> Option<Fit> {
    let passengers = passengers(booking);
    let mut party = party::resolve(stock, &booking.seller, &passengers).ok()?;
    let offer = stock.offer(booking.legs, at);
    let changes = placement::seat(&offer, &passengers, &mut party, booking.max_seat_changes());
    Some(Fit { number: booking.number, ride: booking.legs, party, changes: changes.ok()? })
}

/// Those who still wait, each in the class of their ticket.
pub(crate) fn passengers(booking: &Booking) -> SmallVec<[Passenger; 1]> {
    let asked = booking.terms.iter().flat_map(|terms| &terms.passengers);
    let waiting = asked.zip(&booking.tickets).filter(|(_, ticket)| !ticket.cancelled);
    waiting
        .map(|(asked, ticket)| Passenger { class: ticket.class.clone(), ..asked.clone() })
        .collect()
}
