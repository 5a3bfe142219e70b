//! The plan that an update or a new timetable leads to.

use std::sync::Arc;

use super::rules::stretch;
use super::{Model, disruptions, seats};
use crate::{
    Car, Change, Consist, Endpoint, Name, Places, Plan, Reason, Rides, Rule, RuleKind, RunState,
    STANDING,
};

impl Model {
    /// The plan after these changes, or why there is none and which change is to blame.
    pub(in crate::tests) fn changed(&self, changes: &[Change]) -> Result<Plan, (Reason, usize)> {
        let (cars, standing) = (self.plan.consist.cars().to_vec(), self.plan.consist.standing());
        let mut draft = Draft { plan: self.plan.clone(), cars, standing };
        let mut last_removal = 0;
        let couple = |draft: &Draft, blamed| {
            Consist::new(draft.cars.clone(), draft.standing)
                .or(Err((Reason::InvalidChange, blamed)))
        };
        for (position, change) in changes.iter().enumerate() {
            match change {
                Change::RemoveCar(_) => last_removal = position,
                // A rule is checked against a train, so by then there has to be one.
                Change::PutRule(_) => _ = couple(&draft, last_removal)?,
                _ => {}
            }
            draft.apply(change).map_err(|reason| (reason, position))?;
        }
        Ok(Plan { consist: Arc::new(couple(&draft, last_removal)?), ..draft.plan })
    }

    /// The timetable's plan, under what operators have changed.
    pub(in crate::tests) fn replanned(&self, scheduled: Option<&Plan>) -> Plan {
        let mut plan = scheduled.unwrap_or(&self.plan).clone();
        plan.amendments = self.plan.amendments.clone();
        plan.amendments.state = match (self.plan.amendments.state, scheduled) {
            (RunState::Cancelled, _) => RunState::Cancelled,
            (_, None) => RunState::Withdrawn,
            (RunState::Withdrawn, Some(_)) => RunState::Running,
            (state, Some(_)) => state,
        };
        if plan.amendments.cars {
            plan.consist = self.plan.consist.clone();
        }
        let is_amended = |rule: &Rule| self.plan.amendments.rules.contains(&rule.name);
        plan.rules.retain(|rule| !is_amended(rule));
        plan.rules.extend(self.plan.rules.iter().filter(|rule| is_amended(rule)).cloned());
        disruptions::carry_over(&self.plan, &mut plan);
        plan
    }
}

/// A plan between two changes, when its train may have no cars.
struct Draft {
    plan: Plan,
    cars: Vec<Car>,
    standing: u16,
}

impl Draft {
    fn apply(&mut self, change: &Change) -> Result<(), Reason> {
        match change {
            Change::AddCar(car) => {
                let legs = stretch(&self.plan, car.origin.as_slice(), car.destination.as_slice());
                ensure(!legs.is_empty() && !self.has_car(&car.label), Reason::InvalidChange)?;
                self.amend_cars().push(car.clone());
            }
            Change::RemoveCar(label) => {
                ensure(self.has_car(label), Reason::UnknownPlace)?;
                self.amend_cars().retain(|car| car.label != *label);
            }
            Change::ReplaceConsist(consist) => {
                *self.amend_cars() = consist.cars().to_vec();
                self.standing = consist.standing();
            }
            Change::PutRule(rule) => {
                self.check_rule(rule)?;
                self.set_rule(&rule.name, Some(rule));
            }
            Change::Delay { origin, seconds } => {
                disruptions::delay(&mut self.plan, origin.as_ref(), *seconds)?
            }
            Change::SkipStop(station) => disruptions::skip(&mut self.plan, station)?,
            Change::CancelBetween(pair) => disruptions::set_running(&mut self.plan, pair, false)?,
            Change::Reinstate(pair) => disruptions::set_running(&mut self.plan, pair, true)?,
            Change::Allot(_) => unreachable!("a trial puts the rule that the run has chosen"),
            Change::DeleteRule(name) => {
                ensure(self.plan.rules.iter().any(|it| it.name == *name), Reason::InvalidChange)?;
                self.set_rule(name, None);
            }
            Change::SetState(state) => {
                let is_withdrawn = self.plan.amendments.state == RunState::Withdrawn;
                ensure(!is_withdrawn || *state == RunState::Cancelled, Reason::InvalidChange)?;
                self.plan.amendments.state = *state;
            }
        }
        Ok(())
    }

    fn has_car(&self, label: &Name) -> bool {
        self.cars.iter().any(|car| car.label == *label)
    }

    fn amend_cars(&mut self) -> &mut Vec<Car> {
        self.plan.amendments.cars = true;
        &mut self.cars
    }

    fn set_rule(&mut self, name: &Name, rule: Option<&Rule>) {
        self.plan.rules.retain(|it| it.name != *name);
        self.plan.rules.extend(rule.cloned());
        self.plan.amendments.rules.push(name.clone());
    }

    fn check_rule(&self, rule: &Rule) -> Result<(), Reason> {
        let seats = seats::views(&self.cars);
        let has_class = |class: &Name| match class.as_str() {
            STANDING => self.standing > 0,
            _ => seats.iter().any(|seat| seat.class == *class),
        };
        let is_called_at =
            |end: &Endpoint| self.plan.stops.iter().any(|it| end.stations.contains(&it.station.id));
        let check_rides = |rides: &Rides| {
            let mut ends = rides.origins.iter().chain(&rides.destinations);
            ensure(ends.all(is_called_at), Reason::InvalidChange)
        };
        let check_places = |places: &Places| {
            let has_seats =
                places.seats.iter().all(|it| seats.iter().any(|seat| seat.place == *it));
            ensure(has_seats && places.cars.iter().all(|it| self.has_car(it)), Reason::UnknownPlace)
        };
        match &rule.kind {
            RuleKind::Quota { rides, class, .. } => {
                ensure(class.iter().all(has_class), Reason::UnknownClass).and(check_rides(rides))
            }
            RuleKind::Reserve { places, rides } => check_places(places).and(check_rides(rides)),
            RuleKind::Block { places, origin, destination } => {
                check_places(places)?;
                let [from, to] = [origin, destination]
                    .map(|end| end.as_ref().map(|it| it.stations.clone()).unwrap_or_default());
                ensure(!stretch(&self.plan, &from, &to).is_empty(), Reason::InvalidChange)
            }
        }
    }
}

pub(super) fn ensure(holds: bool, reason: Reason) -> Result<(), Reason> {
    holds.then_some(()).ok_or(reason)
}
