//! The parties that wait, oldest first, and the searches for one that fits.
//!
//! This is an index of the waitlisted bookings, small enough to go through whenever stock is freed.
//! A search looks at a booking only when each [`Need`] of its party can be met.

use std::collections::BTreeMap;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::layout::ClassId;
use crate::ledger::Ledger;
use crate::party::{self, Party};
use crate::placement::{self, SeatChange};
use crate::{Booking, BookingNumber, Legs, Passenger, RunState, Stock, Time};

/// Room for the members of a party who are in one class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Need {
    ride: Legs,
    class: ClassId,
    size: u8,
    max_changes: u8,
}

impl Need {
    fn is_met(self, stock: &Stock, at: Time) -> bool {
        let offer = stock.offer(self.ride, at);
        placement::has_room(&offer, self.class, self.size.into(), self.max_changes)
    }

    /// The first lapse of a rule after which it would be met, as the stock stands.
    fn met_from(self, stock: &Stock) -> Option<Time> {
        let (departure, releases) = (stock.departure(self.ride), stock.releases());
        if !self.is_met(stock, departure - *releases.last()?) {
            return None;
        }
        let unmet = releases.partition_point(|&before| !self.is_met(stock, departure - before));
        releases.get(unmet).map(|&before| departure - before)
    }
}

/// Spares one search from asking the stock about most needs: many have a full leg on their ride,
/// and many are the same.
struct Sieve<T> {
    /// For each leg, the free places in each class.
    free: Vec<SmallVec<[u32; 8]>>,
    answers: HashMap<Need, Option<T>>,
}

impl<T: Copy> Sieve<T> {
    fn new(stock: &Stock) -> Sieve<T> {
        let free = stock.grid().each_leg().map(|leg| stock.free_on(leg)).collect();
        Sieve { free, answers: HashMap::default() }
    }

    /// `None` if the need cannot be met.
    #[inline]
    fn ask(&mut self, need: Need, question: impl FnOnce() -> Option<T>) -> Option<T> {
        let is_full = |free: &SmallVec<_>| free[usize::from(need.class)] < u32::from(need.size);
        if self.free[need.ride.range()].iter().any(is_full) {
            return None;
        }
        *self.answers.entry(need).or_insert_with(question)
    }
}

#[derive(Clone, Debug)]
struct Waiter {
    /// Empty while the train lacks a class or a place that it asks for.
    needs: SmallVec<[Need; 2]>,
    until: Time,
}

impl Waiter {
    /// A sale never makes room for a waiter, with one exception. Sharing several changes of seat
    /// out among a party is a rule of thumb, which can succeed with fewer places to choose from.
    fn may_gain_by_a_sale(&self) -> bool {
        self.needs.iter().any(|need| need.size > 1 && need.max_changes > 1)
    }
}

/// A waiter that fits, and where.
pub(crate) struct Fit {
    pub(crate) number: BookingNumber,
    pub(crate) party: Party,
    pub(crate) changes: Vec<SeatChange>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Waitlist {
    waiters: BTreeMap<BookingNumber, Waiter>,
    /// How many [`Waiter::may_gain_by_a_sale`].
    may_gain: usize,
    /// The first lapse of a rule that would let a waiter in, and that waiter. It follows from the
    /// stock and the bookings, not from the time, so a restored run finds the same one.
    next_lapse: Option<(Time, BookingNumber)>,
}

impl Waitlist {
    pub(crate) fn len(&self) -> usize {
        self.waiters.len()
    }

    pub(crate) fn next_lapse(&self) -> Option<Time> {
        self.next_lapse.map(|(at, _)| at)
    }

    pub(crate) fn insert(&mut self, stock: &Stock, booking: &Booking) {
        let party = party::resolve(stock.layout(), &passengers(booking)).unwrap_or_default();
        let need = |group: party::Group| Need {
            ride: booking.legs,
            class: group.class,
            size: group.size as u8,
            max_changes: booking.max_seat_changes(),
        };
        let needs = party::groups(&party, |_| true).into_iter().map(need).collect();
        let waiter = Waiter { needs, until: booking.expires.unwrap_or_default() };
        self.may_gain += usize::from(waiter.may_gain_by_a_sale());
        self.waiters.insert(booking.number, waiter);
    }

    pub(crate) fn remove(&mut self, number: BookingNumber) {
        if let Some(waiter) = self.waiters.remove(&number) {
            self.may_gain -= usize::from(waiter.may_gain_by_a_sale());
        }
    }

    /// The oldest waiter from `first` on that fits at `now`.
    pub(crate) fn oldest_fit(
        &self,
        stock: &Stock,
        ledger: &Ledger,
        first: BookingNumber,
        now: Time,
    ) -> Option<Fit> {
        if stock.plan().amendments.state != RunState::Running {
            return None;
        }
        let mut sieve = Sieve::new(stock);
        self.waiters.range(first..).find_map(|(&number, waiter)| {
            let is_met =
                |&need: &Need| sieve.ask(need, || need.is_met(stock, now).then_some(())).is_some();
            let has_room = !waiter.needs.is_empty() && waiter.needs.iter().all(is_met);
            has_room.then(|| fit(stock, ledger.get(number)?, now))?
        })
    }

    /// Works out [`Waitlist::next_lapse`] afresh.
    pub(crate) fn foresee(&mut self, stock: &Stock, ledger: &Ledger) {
        self.next_lapse = None;
        self.foresee_from(stock, ledger, BookingNumber(0));
    }

    /// Brings [`Waitlist::next_lapse`] forward for the waiters from `first` on.
    pub(crate) fn foresee_from(&mut self, stock: &Stock, ledger: &Ledger, first: BookingNumber) {
        if stock.releases().is_empty() || stock.plan().amendments.state != RunState::Running {
            return;
        }
        let mut sieve = Sieve::new(stock);
        for (&number, waiter) in self.waiters.range(first..) {
            let Some(&Need { ride, .. }) = waiter.needs.first() else { continue };
            let all_met = waiter.needs.iter().try_fold(Time(i64::MIN), |latest, &need| {
                Some(latest.max(sieve.ask(need, || need.met_from(stock))?))
            });
            let too_late = self.next_lapse.map_or(waiter.until, |(at, _)| at.min(waiter.until));
            let Some(all_met) = all_met.filter(|&at| at < too_late) else { continue };
            let lapses = stock.releases().iter().map(|&before| stock.departure(ride) - before);
            let mut lapses = lapses.filter(|at| (all_met..too_late).contains(at));
            if let Some(at) = lapses.find(|&at| self.fits(stock, ledger, number, at)) {
                self.next_lapse = Some((at, number));
            }
        }
    }

    /// Keeps [`Waitlist::next_lapse`] right after a sale, which seldom takes a search.
    pub(crate) fn review(&mut self, stock: &Stock, ledger: &Ledger) {
        let is_spoilt = |(at, number)| !self.fits(stock, ledger, number, at);
        if self.may_gain > 0 || self.next_lapse.is_some_and(is_spoilt) {
            self.foresee(stock, ledger);
        }
    }

    /// The test of [`Waitlist::oldest_fit`], so that a foreseen lapse does serve somebody.
    fn fits(&self, stock: &Stock, ledger: &Ledger, number: BookingNumber, at: Time) -> bool {
        let has_room = |waiter: &Waiter| waiter.needs.iter().all(|need| need.is_met(stock, at));
        self.waiters.get(&number).is_some_and(has_room)
            && ledger.get(number).is_some_and(|booking| fit(stock, booking, at).is_some())
    }
}

fn fit(stock: &Stock, booking: &Booking, at: Time) -> Option<Fit> {
    let passengers = passengers(booking);
    let mut party = party::resolve(stock.layout(), &passengers).ok()?;
    let offer = stock.offer(booking.legs, at);
    let changes = placement::seat(&offer, &passengers, &mut party, booking.max_seat_changes());
    Some(Fit { number: booking.number, party, changes: changes.ok()? })
}

/// Those who still wait, each in the class of their ticket.
fn passengers(booking: &Booking) -> SmallVec<[Passenger; 1]> {
    let asked = booking.terms.iter().flat_map(|terms| &terms.passengers);
    let waiting = asked.zip(&booking.tickets).filter(|(_, ticket)| !ticket.cancelled);
    waiting
        .map(|(asked, ticket)| Passenger { class: ticket.class.clone(), ..asked.clone() })
        .collect()
}
