//! What one run should answer, written from the API's promises and sharing no code with the stock.
//!
//! It keeps only the setup and the outcome of each request, and looks through the bookings whenever
//! it needs to know what is free. It chooses no seats: it accepts any free ones that were named.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::history::*;
use super::setup::Setup;
use super::vacancy::Vacancy;

/// Its parts are shared, because the checker copies a run at each step.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Run {
    /// A booking as it stands, whom an update moved, or a refusal.
    outcomes: BTreeMap<RequestId, Arc<Answer>>,
    /// The orders that have a booking, oldest first.
    orders: Vec<Order>,
    setup: Arc<Setup>,
    /// The closing list. It tells what no answer does at the time: which of two bookings is the
    /// older, and which seats a waiter was given.
    foreseen: Option<Arc<Vec<Booking>>>,
    /// A hold has expired, and another expires in the same instant, before any waiter is served.
    is_expiring: bool,
}

/// The checker hashes a run at each step too, so this is as cheap as still tells most apart.
impl Hash for Run {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let mark = |booking: &Booking| u64::from(booking.request) * booking.version;
        self.bookings().map(mark).sum::<u64>().hash(hasher);
    }
}

impl Run {
    /// Does an operation and returns the right answer. `told` is what the cluster answered, from
    /// which a booking takes its id and seats. `None` if those cannot be had.
    pub(super) fn apply(&mut self, operation: &Operation, told: &Answer) -> Option<Answer> {
        if self.is_expiring {
            return None;
        }
        match *operation {
            Operation::Book(ref order) => self.once(order.request, |run| run.book(order, told)),
            Operation::Update(ref it) => self.once(it.request, |run| run.update(it, told)),
            Operation::Confirm(request) => self.amend(request, confirm),
            Operation::Cancel { request, ticket, unless_confirmed } => {
                let answer = self.amend(request, |it| cancel(it, ticket, unless_confirmed))?;
                self.serve_waiters()?;
                // A waiter that gives up a ticket may then fit.
                answer.booking().map_or(Some(answer.clone()), |_| self.outcome(request))
            }
            Operation::Get(request) => self.outcome(request),
            Operation::Count(ref legs) => Some(Answer::Count(self.vacancy().count(legs))),
            Operation::Inspect => Some(Answer::Overview(self.vacancy().overview())),
            Operation::List => {
                let oldest_first = self.orders.iter().map(|it| self.booking(it.request).clone());
                Some(Answer::List(oldest_first.collect()))
            }
        }
    }

    /// What the run may be once the time of a hold is up. Nothing, if it has not been made yet.
    pub(super) fn expiring(mut self, request: RequestId) -> Vec<Run> {
        let expired = self.amend(request, |booking| {
            if booking.state == State::Held {
                booking.state = State::Expired;
            }
            Ok(())
        });
        if expired.is_none() {
            return Vec::new();
        }
        let awaiting_another =
            self.oldest_waiter_that_fits().map(|_| Run { is_expiring: true, ..self.clone() });
        let served = self.serve_waiters().map(|()| Run { is_expiring: false, ..self });
        served.into_iter().chain(awaiting_another).collect()
    }

    pub(super) fn foreseeing(self, closing_list: &[Booking]) -> Run {
        Run { foreseen: Some(Arc::new(closing_list.to_vec())), ..self }
    }

    /// What an order might have been told at once. A retry shows a booking as it stands, and by
    /// then its passenger may have been moved out of a car that was removed.
    pub(super) fn first_answers(&self, operation: &Operation, told: &Answer) -> Vec<Answer> {
        let mut answers = vec![told.clone()];
        if let (Operation::Book(order), Answer::Booking(booking)) = (operation, told)
            && booking.version > 1
            && !self.outcomes.contains_key(&order.request)
        {
            answers.extend(self.setup.seats().filter(|&seat| seat >= SEATS).map(|seat| {
                let ticket = Ticket { seats: vec![seat; order.legs.len()], cancelled: false };
                Answer::Booking(Booking { tickets: vec![ticket], ..booking.clone() })
            }));
        }
        answers
    }

    pub(super) fn vacancy(&self) -> Vacancy<'_> {
        Vacancy::of(&self.setup, self.bookings())
    }

    fn once(
        &mut self,
        request: RequestId,
        decide: impl FnOnce(&mut Run) -> Option<Answer>,
    ) -> Option<Answer> {
        if !self.outcomes.contains_key(&request) {
            let outcome = decide(self)?;
            self.outcomes.insert(request, Arc::new(outcome));
        }
        self.outcome(request)
    }

    fn book(&mut self, order: &Order, told: &Answer) -> Option<Answer> {
        let obstacles = self.vacancy().obstacles(order, order.party);
        if !obstacles.is_empty() && (!order.waits || self.setup.suspended) {
            // The API does not say which of two true reasons is given.
            let mut refusals = obstacles.into_iter().map(|reason| Answer::Refused(reason.into()));
            return refusals.find(|refusal| refusal == told);
        }
        if let Some(list) = &self.foreseen {
            list.get(self.orders.len()).filter(|next| next.request == order.request)?;
        }
        let told = told.booking()?;
        let mut booking = Booking {
            request: order.request,
            id: told.id.clone(),
            state: State::Waitlisted,
            version: 1,
            legs: order.legs.clone(),
            tickets: vec![Ticket::default(); order.party],
        };
        if obstacles.is_empty() {
            booking = self.seated(&booking, order, told)?;
        }
        self.orders.push(order.clone());
        Some(Answer::Booking(booking))
    }

    /// The booking with the seats that `named` has, if they are free.
    fn seated(&self, booking: &Booking, order: &Order, named: &Booking) -> Option<Booking> {
        let state = if order.terms == Terms::Sale { State::Confirmed } else { State::Held };
        let (mut booking, mut vacancy) = (Booking { state, ..booking.clone() }, self.vacancy());
        for (index, ticket) in booking.tickets.iter_mut().enumerate() {
            if !ticket.cancelled {
                ticket.seats = named.tickets.get(index)?.seats.clone();
                vacancy.take(&ticket.seats, &order.legs)?;
            }
        }
        Some(booking)
    }

    fn serve_waiters(&mut self) -> Option<()> {
        while let Some(order) = self.oldest_waiter_that_fits() {
            let named = self.foreseen.as_ref()?.iter().find(|it| it.request == order.request)?;
            let served = self.seated(self.booking(order.request), order, named)?;
            self.replace(served)?;
        }
        Some(())
    }

    fn oldest_waiter_that_fits(&self) -> Option<&Order> {
        let vacancy = self.vacancy();
        self.orders.iter().find(|order| {
            let booking = self.booking(order.request);
            booking.state == State::Waitlisted
                && vacancy.obstacles(order, booking.party()).is_empty()
        })
    }

    /// Cars are removed only from runs on which everybody travels alone.
    fn update(&mut self, update: &Update, told: &Answer) -> Option<Answer> {
        let setup = self.setup.after(&update.changes);
        let stranded = self.stranded_by(&setup);
        let Answer::Moved(told) = told else {
            let may_refuse = !update.allow_displacement && self.might_not_fit(&stranded, &setup);
            return may_refuse.then(|| Answer::Refused("WOULD_DISPLACE".into()));
        };
        self.setup = Arc::new(setup);
        let (mut moved, mut lost_rides) = (Moved::default(), Vec::new());
        for mut booking in stranded {
            if let Some(seats) = told.reseated.get(&booking.request) {
                let jumps_the_queue = lost_rides.contains(&booking.legs);
                self.vacancy().take(seats, &booking.legs).filter(|()| !jumps_the_queue)?;
                booking.tickets[0].seats = seats.clone();
                moved.reseated.insert(booking.request, seats.clone());
            } else {
                booking.state = State::Displaced;
                moved.displaced.insert(booking.request);
                lost_rides.push(booking.legs.clone());
            }
            self.replace(booking)?;
        }
        let is_just = |ride| update.allow_displacement && self.vacancy().through_seats(ride) == 0;
        lost_rides.iter().all(is_just).then_some(())?;
        self.serve_waiters()?;
        Some(Answer::Moved(moved))
    }

    /// Those who lose a seat, in the order of their claim to another: confirmed first, then oldest.
    fn stranded_by(&self, setup: &Setup) -> Vec<Booking> {
        let bookings = self.orders.iter().map(|order| self.booking(order.request));
        let mut stranded: Vec<_> = bookings.filter(|it| !setup.seats_all_of(it)).cloned().collect();
        stranded.sort_by_key(|booking| booking.state != State::Confirmed);
        stranded
    }

    /// A refusal does not say where the others would have sat, so it is believed if they could have
    /// taken every seat that one passenger could use.
    fn might_not_fit(&self, stranded: &[Booking], setup: &Setup) -> bool {
        let vacancy = Vacancy::of(setup, self.bookings());
        stranded.iter().any(|Booking { legs, .. }| {
            let overlaps = |it: &&Booking| it.legs.start < legs.end && legs.start < it.legs.end;
            vacancy.through_seats(legs) < stranded.iter().filter(overlaps).count()
        })
    }

    fn replace(&mut self, booking: Booking) -> Option<Answer> {
        self.amend(booking.request, |old| {
            *old = booking;
            Ok(())
        })
    }

    fn amend(
        &mut self,
        request: RequestId,
        change: impl FnOnce(&mut Booking) -> Result<(), &'static str>,
    ) -> Option<Answer> {
        let outcome = Arc::make_mut(self.outcomes.get_mut(&request)?);
        let Answer::Booking(booking) = outcome else { return None };
        let before = booking.clone();
        if let Err(reason) = change(booking) {
            return Some(Answer::Refused(reason.into()));
        }
        booking.version += u64::from(*booking != before);
        Some(Answer::Booking(booking.clone()))
    }

    fn outcome(&self, request: RequestId) -> Option<Answer> {
        self.outcomes.get(&request).map(|outcome| Answer::clone(outcome))
    }

    fn booking(&self, request: RequestId) -> &Booking {
        self.outcomes[&request].booking().unwrap()
    }

    fn bookings(&self) -> impl Iterator<Item = &Booking> {
        self.outcomes.values().filter_map(|outcome| outcome.booking())
    }
}

fn confirm(booking: &mut Booking) -> Result<(), &'static str> {
    booking.state = match booking.state {
        State::Held | State::Confirmed => State::Confirmed,
        State::Expired => return Err("HOLD_EXPIRED"),
        State::Cancelled | State::Waitlisted | State::Displaced => return Err("WRONG_STATE"),
    };
    Ok(())
}

fn cancel(
    booking: &mut Booking,
    ticket: Option<usize>,
    unless_confirmed: bool,
) -> Result<(), &'static str> {
    match booking.state {
        State::Confirmed if unless_confirmed => return Err("WRONG_STATE"),
        State::Cancelled | State::Expired | State::Displaced => return Ok(()),
        State::Held | State::Confirmed | State::Waitlisted => {}
    }
    for (position, each) in booking.tickets.iter_mut().enumerate() {
        each.cancelled |= ticket.is_none_or(|ticket| ticket == position);
    }
    if booking.party() == 0 {
        booking.state = State::Cancelled;
    }
    Ok(())
}
