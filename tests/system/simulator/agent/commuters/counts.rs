//! Compares a run's figures with a recount from its bookings.

use std::collections::BTreeSet;

use railstock_proto::api::{Booking, BookingState, Run, RunState};

use super::promises::{Verdict, require};
use super::snapshot::{Snapshot, active, is_live, is_open};
use super::trains::{CLASS, Policy};
use crate::simulator::agent::legs::{Legs, legs_of, overlap};

/// What routers have said of one run.
#[derive(Debug)]
pub(super) struct Figures {
    pub(super) run: Run,
    /// For every ride.
    pub(super) available: Vec<(Legs, usize)>,
}

/// Each is a leg, and a seat that the booking has on it.
pub(super) fn places(booking: &Booking) -> BTreeSet<(usize, &str)> {
    let seatings = active(booking).filter(|_| is_live(booking)).flat_map(|it| &it.seatings);
    let on_each_leg = seatings.flat_map(|it| {
        let seat = it.place.as_ref().unwrap().seat.as_str();
        (it.origin_stop_index..it.destination_stop_index).map(move |leg| (leg as usize, seat))
    });
    on_each_leg.collect()
}

/// Each counts once, though a pending change may share it with its old ticket.
pub(super) fn seats_on<'a>(legs: &Legs, places: impl Iterator<Item = (usize, &'a str)>) -> usize {
    BTreeSet::from_iter(places.filter(|(leg, _)| legs.contains(leg)).map(|(_, seat)| seat)).len()
}

impl Figures {
    /// A transaction that is being prepared takes places out of sight, so a breach may pass.
    pub(super) fn check(&self, snapshot: &Snapshot, policy: Policy) -> Verdict {
        let open = snapshot.all().filter(|it| it.train == self.run.train && is_open(it));
        let open = Vec::from_iter(open);
        let evidence = (self, &open);
        let runs = open.iter().all(|it| self.carries(&legs_of(it)));
        require(runs, "nobody has a ride that does not run", evidence)?;

        let sold_on = |legs: &Legs| seats_on(legs, open.iter().flat_map(|it| places(it)));
        let waiters = open.iter().filter(|it| it.state() == BookingState::Waitlisted);
        let waiters = Vec::from_iter(waiters.map(|it| (legs_of(it), active(it).count())));
        // A protected party gathers places for all but one of its passengers, at most.
        let gathered_on = |legs: &Legs| {
            let parties =
                waiters.iter().filter(|it| policy.protects_waiters && overlap(&it.0, legs));
            parties.map(|(_, size)| size - 1).sum::<usize>()
        };

        for leg in 0..self.run.legs.len() {
            let (legs, taken) = (leg..leg + 1, self.taken(leg));
            let possible = sold_on(&legs)..=sold_on(&legs) + gathered_on(&legs);
            require(possible.contains(&taken), "no place stays taken", (leg, evidence))?;
        }
        for (legs, available) in &self.available {
            let seats = self.run.legs[0].capacity.get(CLASS).map_or(0, |it| *it as usize);
            let free = if self.carries(legs) { seats - sold_on(legs) } else { 0 };
            let possible = free.saturating_sub(gathered_on(legs))..=free;
            require(possible.contains(available), "a count is exact", (legs, evidence))?;
            let fits = waiters.iter().any(|(own, size)| own == legs && size <= available);
            require(!fits, "no waiter fits", (legs, evidence))?;
        }
        Ok(())
    }

    /// Whether some places are taken for a party that is still waiting.
    pub(super) fn shows_gathering(&self, snapshot: &Snapshot) -> bool {
        let sold = snapshot.all().filter(|it| it.train == self.run.train).flat_map(places);
        (0..self.run.legs.len()).map(|leg| self.taken(leg)).sum::<usize>()
            > BTreeSet::from_iter(sold).len()
    }

    fn taken(&self, leg: usize) -> usize {
        self.run.legs[leg].taken.get(CLASS).map_or(0, |it| *it as usize)
    }

    fn carries(&self, legs: &Legs) -> bool {
        let legs = &self.run.legs[legs.clone()];
        let ends = legs[0].origin.iter().chain(&legs[legs.len() - 1].destination);
        self.run.state() == RunState::Running
            && !legs.iter().any(|it| it.cancelled)
            && !ends.into_iter().any(|it| it.skipped)
    }
}
