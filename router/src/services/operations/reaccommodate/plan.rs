//! Gives each party in turn the train that gets it there first, on copies of the trains' stocks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use railstock_stock::{Address, BookingState, Name, Request, Time};
use railstock_timetable::RunKey;
use xxhash_rust::xxh3::xxh3_64;

use super::parties::{Party, Turn};
use super::terms::Terms;
use super::trains::{Choice, Trains};
use crate::failure::{Failure, Outcome, Reason};
use crate::request::order::Order;
use crate::transaction::itinerary::CONNECTION;

/// Nobody is put on a train that leaves sooner than this.
const NOTICE: Duration = Duration::from_secs(5 * 60);

pub(super) struct Move<'a> {
    pub(super) party: Party,
    pub(super) to: Arc<Choice<'a>>,
    pub(super) request: Request,
    /// How many parts of its journey, just before it, are moved too.
    pub(super) depth: usize,
}

impl<'a> Move<'a> {
    pub(super) fn run(&self) -> RunKey {
        self.to.ride.resolved.on.run
    }

    pub(super) fn order(&self) -> Order<'a> {
        let old = &self.party.record;
        let mut order = Order { request: self.request.clone(), ride: self.to.ride.clone() };
        order.replace(old.id(), old.booking.wanted_tickets());
        order
    }
}

/// For each booking, why it was not moved in earlier rounds, with the run that refused it. With no run,
/// no other would take it either.
pub(super) type Refusals = HashMap<Address, Vec<(Option<RunKey>, Failure)>>;

pub(super) struct Planner<'a> {
    pub(super) terms: &'a Terms,
    pub(super) trains: Trains<'a>,
    pub(super) refusals: &'a Refusals,
    pub(super) now: Time,
}

/// When each booking that is moved will now arrive, and the depth of its move.
type Arrivals = HashMap<Address, (Time, usize)>;

impl<'a> Planner<'a> {
    /// Returns the moves in their turns, and the parties that are left over.
    pub(super) async fn plan(
        mut self,
        parties: Vec<Party>,
    ) -> Outcome<(Vec<Move<'a>>, Vec<(Party, Failure)>)> {
        let mut queue =
            BTreeMap::<Turn, _>::from_iter(parties.into_iter().map(|it| (it.turn(), it)));
        let (mut moves, mut left, mut arrivals) = (Vec::new(), Vec::new(), Arrivals::default());
        while let Some((_, party)) = queue.pop_first() {
            tokio::task::coop::consume_budget().await;
            // Nobody can see a change that is being prepared, and it may yet come to nothing.
            if party.unfinished_change().is_some() {
                let cause = "a change of it is unfinished; send it again";
                left.push((party, Reason::Unavailable.because(cause)));
                continue;
            }
            // Its seller is changing it, or it has been given a train.
            if party.record.booking.is_locked()
                || arrivals.contains_key(&party.record.id().address())
            {
                continue;
            }
            let found = match ready(&party, &arrivals) {
                // An earlier part has been given a train that makes this connection after all.
                Ok((time, 1..))
                    if party.record.booking.state.is_live()
                        && time <= party.record.expected()?.start =>
                {
                    continue;
                }
                Ok((time, depth)) => self.choose(&party, time).await.map(|it| (it, depth)),
                Err(failure) => Err(failure),
            };
            match found {
                Ok(((to, request), depth)) => {
                    arrivals.insert(party.record.id().address(), (to.arrival, depth));
                    let onward = party
                        .itinerary()?
                        .into_iter()
                        .flat_map(|journey| journey.onward(&party.record));
                    for record in onward.filter(|it| it.booking.state.is_live()).cloned() {
                        let next = Party { record, journey: party.journey.clone() };
                        queue.insert(next.turn(), next);
                    }
                    moves.push(Move { party, to, request, depth });
                }
                Err(failure) => left.push((party, failure)),
            }
        }
        Ok((moves, left))
    }

    async fn choose(&mut self, party: &Party, ready: Time) -> Outcome<(Arc<Choice<'a>>, Request)> {
        let record = &party.record;
        let refusals = self.refusals.get(&record.id().address()).map_or(&[][..], Vec::as_slice);
        if let Some((None, failure)) = refusals.last() {
            return Err(failure.clone());
        }
        let (origin, start) = party.start()?;
        let time =
            start.max(ready).max(self.now + NOTICE)..=record.planned()?.end + self.terms.max_delay;
        let choices = self.trains.between(&origin, &record.ends()?[1].station, time).await;
        let own = Vec::from_iter(party.passengers().take(1).map(|it| it.class));
        let mut requests = Vec::from_iter(
            own.iter().chain(&self.terms.other_classes).map(|class| self.request(party, class)),
        );
        for choice in &choices {
            let run = choice.ride.resolved.on.run;
            if refusals.iter().any(|(by, _)| *by == Some(run)) {
                continue;
            }
            for request in &mut requests {
                request.ride = choice.ride.resolved.ride;
                if self.trains.take(run, request) {
                    return Ok((choice.clone(), request.clone()));
                }
            }
        }
        Err(match choices.len() {
            _ if let Some((_, failure)) = refusals.last() => failure.clone(),
            _ if self.trains.has_gaps => Reason::Unavailable
                .because("no train has room, but some could not be read; send it again"),
            0 => Reason::NoSuchRide.because("no later train makes that ride within max_delay"),
            trains => Reason::SoldOut
                .because(format_args!("the later trains ({trains}) have no room for the party")),
        })
    }

    /// Those in the class of the party's first ticket go in `class`. Others, such as its bicycles, stay in theirs.
    fn request(&self, party: &Party, class: &Name) -> Request {
        let old = &party.record.booking;
        let names = String::from_iter(party.passengers().map(|it| format!(" {}", it.id)));
        let words = format!("{} {} {class}{names}", self.terms.request_id, party.record.id());
        let mut request = Request {
            id: format!("rebook-{:016x}", xxh3_64(words.as_bytes())).into(),
            passengers: party.passengers().collect(),
            hold: self.terms.hold.filter(|_| old.confirmed.is_none()),
            details: old.details.clone(),
            max_seat_changes: old.max_seat_changes(),
            seller: old.seller.clone(),
            has_priority: true,
            ..Request::default()
        };
        let own = request.passengers[0].class.clone();
        request
            .passengers
            .iter_mut()
            .filter(|it| it.class == own)
            .for_each(|it| it.class = class.clone());
        request
    }
}

/// When the earlier parts of its journey let a party leave, and how many of those are moved.
fn ready(party: &Party, arrivals: &Arrivals) -> Outcome<(Time, usize)> {
    let (record, journey) = (&party.record, party.itinerary()?);
    if journey.is_some_and(|it| it.decision.stage.is_undecided()) {
        return Err(
            Reason::WrongState.because("its journey is only held; confirm or cancel that first")
        );
    }
    let (mut time, mut depth) = (Time::default(), 0);
    for before in journey.iter().flat_map(|journey| journey.inbound(record)) {
        let arrival = match arrivals.get(&before.id().address()) {
            Some(&(arrival, moved)) => {
                depth = depth.max(moved + 1);
                arrival
            }
            None if before.booking.state.is_live() => before.expected()?.end,
            None if before.booking.state == BookingState::Displaced
                && !before.booking.wanted_tickets().is_empty() =>
            {
                return Err(
                    Reason::WrongState.because("an earlier part of its journey has no train")
                );
            }
            None => continue,
        };
        time = time.max(arrival + CONNECTION);
    }
    Ok((time, depth))
}
