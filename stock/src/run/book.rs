//! Turns a request into a booking or a refusal, once.

use std::mem;
use std::time::Duration;

use smallvec::SmallVec;

use super::Run;
use super::loan::Loan;
use super::replay::ANY_FINGERPRINT;
use crate::booking::any_requires;
use crate::party::{self, Member, Party};
use crate::placement::{self, SeatChange, Stretch};
use crate::travellers::{Presence, wait_of};
use crate::{
    Booking, BookingNumber, BookingState, Coordinator, Decision, Legs, Links, Participants,
    Participation, Reason, Refusal, Request, RequestKey, Role, SaleState, Seating, Stock, Terms,
    Ticket, Time, limits,
};

impl Run {
    /// Takes places for the whole party or for nobody, who may then wait for them. A retry gets
    /// the first answer again.
    ///
    /// A refusal that another moment might turn into a ticket has to be remembered. If the caller
    /// has no room for that (`may_remember`), it becomes [`Reason::Overloaded`], which promises
    /// nothing.
    pub fn book(
        &mut self,
        mut request: Request,
        now: Time,
        may_remember: bool,
    ) -> Result<BookingNumber, Refusal> {
        self.advance(now);
        let part = request.part().copied();
        if let Some(participant) = &part {
            if let Some(held) = self.participant(participant) {
                return Ok(held.number);
            }
        } else if let Some(outcome) = self.outcome_of(&request) {
            return outcome;
        }

        // These would be refused again at any time, so they need no remembering.
        if !(1..=limits::PASSENGERS).contains(&request.passengers.len()) {
            return Err(Reason::PartySize.into());
        }
        if request.hold.is_some_and(|hold| hold > limits::HOLD) {
            return Err(Reason::HoldTooLong.into());
        }
        if self.ledger.len() >= limits::BOOKINGS {
            return Err(Reason::TooManyBookings.into());
        }
        if request.role.is_some() && self.unsettled() >= limits::UNSETTLED {
            return Err(Reason::Overloaded.into());
        }

        request.max_seat_changes = request.max_seat_changes.min(limits::SEAT_CHANGES);

        let loan = match request.role.as_deref() {
            Some(Role::Coordinator(Participants::Options(_))) => {
                if let Err(refusal) = self.stock.sale(request.ride, now) {
                    self.remember(request.key(), request.fingerprint, refusal, now, may_remember)?;
                    return Err(refusal);
                }
                return Ok(self.open_wait(request, now));
            }
            Some(Role::Coordinator(participants)) => self.lend(participants, &request.seller),
            _ => None,
        };
        let mut party = Party::new();
        let mut refusal = match self.admit(&request, &mut party, loan.as_ref(), now) {
            Ok(changes) => return Ok(self.sell(request, &party, &changes, loan, now)),
            Err(refusal) => refusal,
        };
        if let Some(loan) = loan {
            self.take_back(&loan, None);
        }
        if part.is_some_and(|part| self.abort_earlier_attempt(&part, request.key(), now)) {
            return self.book(request, now, may_remember);
        }
        let (shortage, is_shortage) = (refusal.reason, refusal.reason.is_shortage());
        if let Some(until) = request.wait_until.filter(|&until| is_shortage && until > now) {
            // A seller leaves as much of the waitlist free as it has taken.
            let own = self.ledger.account(&request.seller).map_or(0, |it| it.waiters);
            if self.waitlisted() + own < limits::WAITERS {
                return Ok(self.enlist(request, &party, until, now));
            }
            refusal = Reason::WaitlistFull.into();
        }
        // A part's refusal is kept by its coordinator.
        if part.is_none() {
            self.remember(request.key(), request.fingerprint, refusal, now, may_remember)?;
        }
        if is_shortage {
            self.count_refusal(&party, request.ride.legs, shortage, now);
        }
        Err(refusal)
    }

    pub(super) fn remember(
        &mut self,
        key: RequestKey,
        fingerprint: u64,
        refusal: Refusal,
        now: Time,
        may_remember: bool,
    ) -> Result<(), Reason> {
        if !may_remember {
            return Err(Reason::Overloaded);
        }
        self.refusals.remember(key, fingerprint, refusal, now, self.version)
    }

    /// The answer for a request whose id has been used.
    fn outcome_of(&self, request: &Request) -> Option<Result<BookingNumber, Refusal>> {
        let reused = Err(Reason::RequestIdReused.into());
        if let Some(booking) = self.ledger.by_request(request.key()) {
            let is_retry = [request.fingerprint, ANY_FINGERPRINT].contains(&booking.fingerprint);
            Some(if is_retry { Ok(booking.number) } else { reused })
        } else if request.seller.is_empty() && self.history.update(&request.id).is_some() {
            Some(reused)
        } else {
            self.refusals.replay(request.key(), request.fingerprint).map(Err)
        }
    }

    /// Fills in `party`, and decides whether it can travel and where it sits.
    fn admit(
        &self,
        request: &Request,
        party: &mut Party,
        loan: Option<&Loan>,
        now: Time,
    ) -> Result<Vec<SeatChange>, Refusal> {
        let sale = self.stock.sale(request.ride, now)?;
        *party = party::resolve(&self.stock, &request.seller, &request.passengers)?;
        let offer = match sale {
            _ if request.has_priority => self.stock.priority_offer(request, now)?,
            SaleState::Open => self.stock.offer(request.ride.legs, now),
            SaleState::NotYetOpen => return Err(Reason::SaleNotOpen.into()),
            SaleState::Closed => return Err(Reason::SaleClosed.into()),
            SaleState::Suspended => return Err(Reason::SaleSuspended.into()),
            SaleState::TrainCancelled => return Err(Reason::TrainCancelled.into()),
        };
        if let Some(most) = request.max_unpaid.filter(|_| request.hold.is_some())
            && self.ledger.account(&request.seller).map_or(0, |it| it.unpaid_places)
                + party.len() as u32
                > most
        {
            return Err(Reason::TooManyHolds.into());
        }
        self.check_travellers(request)?;
        if let Some(loan) = loan {
            loan.keep_places(&offer, &request.passengers, party);
        }
        placement::seat(&offer, &request.passengers, party, request.max_seat_changes)
    }

    #[inline]
    fn check_travellers(&self, request: &Request) -> Result<(), Refusal> {
        match request.role.as_deref() {
            Some(Role::Coordinator(participants)) if participants.on_same_run().is_some() => {
                self.check_changing_travellers(request, participants)
            }
            _ => self.travellers.check(&request.passengers, self.presence(request), None),
        }
    }

    /// That of the next booking, if this request makes it.
    #[inline]
    pub(super) fn presence(&self, request: &Request) -> Presence {
        let (legs, booking) = (request.ride.legs, self.ledger.next_number());
        Presence { legs, booking, wait: wait_of(request.part()), ticket: 0 }
    }

    fn sell(
        &mut self,
        request: Request,
        party: &[Member],
        changes: &[SeatChange],
        loan: Option<Loan>,
        now: Time,
    ) -> BookingNumber {
        let hold = if request.role.is_some() { Some(limits::PREPARATION) } else { request.hold };
        let mut booking = self.draft(request, party, Some(changes), now);
        begin(&mut booking, hold, now);
        if let Some(loan) = loan {
            self.borrow(&mut booking, loan, now);
        }
        let number = self.enter(&booking);
        self.review_next_lapse();
        number
    }

    fn enlist(
        &mut self,
        request: Request,
        party: &[Member],
        until: Time,
        now: Time,
    ) -> BookingNumber {
        let mut booking = self.draft(request, party, None, now);
        if booking.is_hidden() {
            // It joins the queue once it is prepared, or it might be served with nothing locked.
            booking.expires = Some(now + limits::PREPARATION);
            return self.enter(&booking);
        }
        booking.expires = Some(until.min(self.stock.closes(booking.legs)));
        let number = self.enter(&booking);
        self.queue(&booking);
        if self.stock.plan().policy.protects_waiters {
            self.serve_waiters(now);
        }
        number
    }

    /// The next booking, as a waiter. Its passengers now count as on board, and given the `changes`
    /// of a party that has been placed, they take their places.
    #[inline(always)]
    pub(super) fn draft(
        &mut self,
        mut request: Request,
        party: &[Member],
        changes: Option<&[SeatChange]>,
        now: Time,
    ) -> Booking {
        let Request { ride, hold, max_seat_changes, wait_until, .. } = request;
        let presence @ Presence { booking: number, .. } = self.presence(&request);
        let is_paid_transaction =
            hold.is_none() && request.role.is_some() && !request.seller.is_empty();
        let terms = (changes.is_none()
            || is_paid_transaction
            || presence.wait != 0
            || max_seat_changes > 0
            || any_requires(&request.passengers))
        .then(|| {
            Box::new(Terms { passengers: request.passengers.to_vec(), hold, max_seat_changes })
        });
        let mut tickets = SmallVec::with_capacity(party.len());
        for (position, passenger) in request.passengers.iter_mut().enumerate() {
            self.travellers.add(&passenger.id, presence, position);
            tickets.push(Ticket {
                passenger: mem::take(&mut passenger.id),
                class: self.stock.layout().class_name(party[position].class).clone(),
                seatings: match changes {
                    Some(changes) => {
                        take_places(&mut self.stock, ride.legs, party, position, changes)
                    }
                    None => SmallVec::new(),
                },
                cancelled: false,
                product: mem::take(&mut passenger.product),
                replaced_by: None,
            });
        }
        Booking {
            number,
            tag: request.tag,
            request_id: request.id,
            seller: request.seller,
            fingerprint: request.fingerprint,
            state: BookingState::Waitlisted,
            version: request.role.is_none().into(),
            legs: ride.legs,
            tickets,
            details: request.details,
            created: now,
            updated: now,
            expires: None,
            confirmed: None,
            terms,
            held_since: None,
            former_stops: None,
            detached: false,
            links: request.role.map(|role| self.links(*role, ride.legs, hold, wait_until, now)),
            waitlist_position: 0,
        }
    }

    #[inline(always)]
    pub(super) fn enter(&mut self, booking: &Booking) -> BookingNumber {
        self.deadlines.extend(booking.deadline().map(|deadline| (deadline, booking.number)));
        self.ledger.push(booking);
        if booking.links.is_some() {
            self.index_outbox(booking);
        }
        booking.number
    }

    #[cold]
    fn links(
        &self,
        role: Role,
        ride: Legs,
        hold: Option<Duration>,
        wait_until: Option<Time>,
        now: Time,
    ) -> Box<Links> {
        let (decision, mut links) = (Decision::preparing(now), Box::<Links>::default());
        if self.version.looks_after_passengers() {
            let stops =
                [ride.from(), ride.to()].map(|it| &self.stock.plan().stops[usize::from(it)]);
            let at =
                |seconds: u32| Some(self.stock.day_start() + Duration::from_secs(seconds.into()));
            links.booked_departure = at(stops[0].departure_seconds);
            links.booked_arrival = at(stops[1].arrival_seconds);
        }
        match role {
            Role::Coordinator(participants) => {
                links.coordinator = Some(Coordinator {
                    participants,
                    decision,
                    hold,
                    wait_until,
                    ..Default::default()
                });
            }
            Role::Part(participant) => {
                links.part = Some(Participation { participant, heard: decision })
            }
        }
        links
    }
}

/// Takes the places and quota of the member at `position` of a party that has been placed.
#[inline(always)]
pub(crate) fn take_places(
    stock: &mut Stock,
    ride: Legs,
    party: &[Member],
    position: usize,
    changes: &[SeatChange],
) -> SmallVec<[Seating; 1]> {
    let Member { class, buyer, place } = party[position];
    stock.charge_quotas(class, buyer, ride, 1);
    let mut take = |stretch: Stretch| {
        stock.take(stretch.place, stretch.legs);
        stretch.seating(stock.layout())
    };
    if changes.is_empty() {
        return SmallVec::from_buf([take(Stretch { place, legs: ride })]);
    }
    placement::stretches(ride, party, position, changes).map(take).collect()
}

/// Holds or confirms a booking that has just got its places.
#[inline]
pub(super) fn begin(booking: &mut Booking, hold: Option<Duration>, now: Time) {
    booking.state = if hold.is_some() { BookingState::Held } else { BookingState::Confirmed };
    booking.expires = hold.map(|hold| now + hold);
    booking.confirmed = hold.is_none().then_some(now);
}
