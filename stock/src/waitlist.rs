//! The parties that wait, oldest first, and the searches for one that fits.
//!
//! This is an index of the waitlisted bookings, small enough to go through whenever stock is freed.
//! A search looks at a booking only when the cheaper tests of its [`Waiter`] have passed.

mod need;
mod protection;
mod sieve;
mod waiter;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::ledger::Ledger;
use crate::{Booking, BookingNumber, RunState, Stock, Time};
use need::Need;
pub(crate) use protection::Protection;
pub(crate) use sieve::Sieve;
pub(crate) use waiter::{Fit, Waiter, passengers};

/// A search for the next lapse first tries one waiter in this many.
const SAMPLE: usize = 100;

/// The first lapse of a rule that would let a waiter in, and that waiter.
type Lapse = (Time, BookingNumber);

/// What happens when a pass over the waitlist reaches a waiter.
pub(crate) enum Turn {
    /// It fits, or another option of its wait does.
    Serve(Fit),
    Gather,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Waitlist {
    waiters: BTreeMap<BookingNumber, Waiter>,
    /// Those who [`Waiter::may_gain_by_a_sale`].
    may_gain: BTreeSet<BookingNumber>,
    /// The options of each [wait](Waiter::wait).
    options: BTreeSet<(u64, BookingNumber)>,
    /// Those for whom places have gathered.
    gatherers: BTreeSet<BookingNumber>,
    /// Its time follows from the stock and the bookings, not from the clock or the order of the
    /// search, so a restored run finds the same one.
    next_lapse: Option<Lapse>,
    /// The sum of the waiters' [`work::search_work`].
    work: Duration,
}

impl Waitlist {
    pub(crate) fn len(&self) -> usize {
        self.waiters.len()
    }

    pub(crate) fn work(&self, stock: &Stock) -> Duration {
        match stock.plan().policy.protects_waiters {
            true => work::with_gathering(self.work, self.len(), stock),
            false => self.work,
        }
    }

    pub(crate) fn next_lapse(&self) -> Option<Time> {
        self.next_lapse.map(|(at, _)| at)
    }

    pub(crate) fn insert(&mut self, stock: &Stock, booking: &Booking) {
        self.remove(booking.number);
        let waiter = Waiter::new(stock, booking);
        self.work += waiter.work;
        self.may_gain.extend(waiter.may_gain_by_a_sale().then_some(booking.number));
        self.options.extend((waiter.wait != 0).then_some((waiter.wait, booking.number)));
        let has_places = booking.active_tickets().any(|(_, it)| !it.seatings.is_empty());
        self.gatherers.extend(has_places.then_some(booking.number));
        self.waiters.insert(booking.number, waiter);
    }

    pub(crate) fn remove(&mut self, number: BookingNumber) {
        let Some(waiter) = self.waiters.remove(&number) else { return };
        self.work -= waiter.work;
        self.options.remove(&(waiter.wait, number));
        self.may_gain.remove(&number);
        self.gatherers.remove(&number);
    }

    /// The caller must give its places back.
    pub(crate) fn take_gatherer(&mut self) -> Option<BookingNumber> {
        self.gatherers.pop_first()
    }

    /// From 1, among those who compete with it. The options of one wait do not.
    pub(crate) fn position(&self, number: BookingNumber) -> Option<u32> {
        let own = self.waiters.get(&number)?;
        let competes = |it: &Waiter| {
            Need::compete(&own.needs, &it.needs) && (own.wait == 0 || own.wait != it.wait)
        };
        Some(self.waiters.range(..number).filter(|(_, it)| competes(it)).count() as u32 + 1)
    }

    /// The oldest waiter from `first` on that fits at `now`, or is to gather places.
    pub(crate) fn next_turn(
        &self,
        stock: &Stock,
        ledger: &Ledger,
        sieve: &mut Sieve,
        protection: &mut Option<Protection>,
        first: BookingNumber,
        now: Time,
    ) -> Option<(BookingNumber, Turn)> {
        if stock.plan().amendments.state != RunState::Running {
            return None;
        }
        self.waiters.range(first..).find_map(|(&number, waiter)| {
            if let Some(fit) = waiter.fit(stock, ledger, sieve, now) {
                return Some((number, Turn::Serve(fit)));
            }
            let protection = protection.as_mut()?;
            if !protection.admits(waiter, stock, ledger, sieve, now) {
                return None;
            }
            // What it would gather may be enough for another of its options.
            let other = self.later_options(waiter).find_map(|it| it.fit(stock, ledger, sieve, now));
            if other.is_none() {
                protection.protect(waiter);
            }
            Some((number, other.map_or(Turn::Gather, Turn::Serve)))
        })
    }

    fn later_options(
        &self,
        &Waiter { wait, number, .. }: &Waiter,
    ) -> impl Iterator<Item = &Waiter> {
        let later = self.options.range((wait, number)..=(wait, BookingNumber(u32::MAX))).skip(1);
        later.filter_map(|(_, number)| self.waiters.get(number))
    }

    /// Works out [`Waitlist::next_lapse`] afresh. Here and below, `tried` is
    /// [`History::waiters_tried`](crate::History::waiters_tried).
    pub(crate) fn foresee(&mut self, stock: &Stock, ledger: &Ledger, tried: Time) {
        // Only a waiter that beats the best so far is costly. A sample leaves few that can, even
        // if each fits sooner than the one before.
        let sample = self.waiters.values().step_by(SAMPLE);
        self.next_lapse = earliest(None, sample.chain(self.waiters.values()), stock, ledger, tried);
    }

    /// Brings [`Waitlist::next_lapse`] forward for a waiter that has just joined.
    pub(crate) fn foresee_for(
        &mut self,
        stock: &Stock,
        ledger: &Ledger,
        tried: Time,
        number: BookingNumber,
    ) {
        self.next_lapse =
            earliest(self.next_lapse, self.waiters.get(&number), stock, ledger, tried);
    }

    /// Keeps [`Waitlist::next_lapse`] right after a sale. Unless the sale has spoilt that lapse,
    /// only those who may gain by it can come earlier.
    pub(crate) fn review(&mut self, stock: &Stock, ledger: &Ledger, tried: Time) {
        let stands = |lapse @ (at, number): Lapse| {
            let just_after = Some((at + Duration::from_millis(1), number));
            earliest(just_after, self.waiters.get(&number), stock, ledger, tried) == Some(lapse)
        };
        if self.next_lapse.is_none_or(stands) {
            let may_gain = self.may_gain.iter().filter_map(|number| self.waiters.get(number));
            self.next_lapse = earliest(self.next_lapse, may_gain, stock, ledger, tried);
        } else {
            self.foresee(stock, ledger, tried);
        }
    }
}

/// The first lapse that would let one of `waiters` in, or `best` if none comes before that.
fn earliest<'a>(
    mut best: Option<Lapse>,
    waiters: impl IntoIterator<Item = &'a Waiter>,
    stock: &Stock,
    ledger: &Ledger,
    tried: Time,
) -> Option<Lapse> {
    if stock.waitlist_times().is_empty() || stock.plan().amendments.state != RunState::Running {
        return best;
    }
    let mut sieve = Sieve::default();
    for waiter in waiters {
        let too_late = best.map_or(Time(i64::MAX), |(at, _)| at);
        if let Some(at) = waiter.first_lapse(stock, ledger, &mut sieve, tried..too_late) {
            best = Some((at, waiter.number));
        }
    }
    best
}
