//! Checks an update's changes, each against the plan as those before it have left it.

use std::slice;
use std::sync::Arc;
use std::time::Duration;

use super::disruption;
use super::uncoupled::Uncoupled;
use crate::layout::Layout;
use crate::{
    Allotment, Car, Change, Consist, ConsistError, Mentions, Name, Plan, Reason, Rejection, Rule,
    RuleKind, RunState, Stock, Time, Version, limits,
};

/// The stock's plan after `changes`.
pub fn changed_plan(
    stock: &Stock,
    changes: Vec<Change>,
    version: Version,
    now: Time,
) -> Result<Plan, Rejection> {
    if changes.len() > limits::CHANGES {
        return Err(Rejection::over_limit("an update", limits::CHANGES, "changes"));
    }
    if changes.iter().filter(|it| matches!(it, Change::Allot(_))).count() > limits::ALLOTMENTS {
        return Err(Rejection::over_limit("an update", limits::ALLOTMENTS, "rules with a count"));
    }
    let mut draft = Draft { stock, version, now, plan: Plan::clone(stock.plan()), cars: None };
    for (position, change) in changes.into_iter().enumerate() {
        let blame = |it: Rejection| Rejection { change: it.change.or(Some(position)), ..it };
        draft.apply(position, change).map_err(blame)?;
    }
    draft.couple()?;
    disruption::note(&mut draft.plan);
    Ok(draft.plan)
}

struct Draft<'a> {
    stock: &'a Stock,
    version: Version,
    now: Time,
    plan: Plan,
    /// Cars that are not yet the plan's consist. They need not make a train until a rule or the end
    /// of the update needs one.
    cars: Option<Uncoupled>,
}

impl Draft<'_> {
    fn apply(&mut self, position: usize, change: Change) -> Result<(), Rejection> {
        match change {
            Change::AddCar(car) => self.add_car(position, car),
            Change::RemoveCar(label) => {
                let cars = self.cars(position);
                cars.remove(cars.find(&label).ok_or_else(|| unknown_car(&label))?);
                Ok(())
            }
            Change::ReplaceConsist(consist) => {
                self.cars = None;
                self.set_consist(consist);
                Ok(())
            }
            Change::PutRule(rule) => self.put_rule(rule),
            Change::Allot(allotment) => self.allot(allotment),
            Change::DeleteRule(name) => {
                let unknown = || invalid(format!("the run has no rule named {name:?}"));
                self.plan.rules.remove(self.find_rule(&name).ok_or_else(unknown)?);
                self.note_amended(name)
            }
            Change::SetState(state) => self.set_state(state),
            Change::Delay { origin, seconds } => disruption::delay(&mut self.plan, origin, seconds),
            Change::SkipStop(station) => disruption::skip(&mut self.plan, &station),
            Change::CancelBetween(stretch) => disruption::cancel(&mut self.plan, &stretch),
            Change::Reinstate(stretch) => disruption::reinstate(&mut self.plan, &stretch),
        }
    }

    fn cars(&mut self, position: usize) -> &mut Uncoupled {
        let cars = self.cars.get_or_insert_with(|| Uncoupled::new(self.plan.consist.cars()));
        cars.last_change = position;
        cars
    }

    fn add_car(&mut self, position: usize, car: Car) -> Result<(), Rejection> {
        Layout::new(slice::from_ref(&car), true).map_err(bad_consist)?;
        for station in car.origin.iter().chain(&car.destination) {
            self.check_calls_at(station, slice::from_ref(station))?;
        }
        if self.plan.coupling(&car).is_none() {
            return Err(invalid(format!(
                "car {:?} must be coupled before it is uncoupled",
                car.label
            )));
        }
        let cars = self.cars(position);
        if cars.find(&car.label).is_some() {
            return Err(invalid(format!("the run already has a car labelled {:?}", car.label)));
        }
        if cars.len() >= limits::CARS {
            return Err(Rejection::over_limit("a run", limits::CARS, "cars"));
        }
        cars.push(car);
        Ok(())
    }

    /// Makes a consist of the cars, if they have changed.
    fn couple(&mut self) -> Result<(), Rejection> {
        let Some(cars) = self.cars.take() else { return Ok(()) };
        let last_change = cars.last_change;
        let consist = Consist::new(cars.into_cars(), self.plan.consist.standing())
            .map_err(|error| Rejection { change: Some(last_change), ..bad_consist(error) })?;
        self.set_consist(Arc::new(consist));
        Ok(())
    }

    fn set_consist(&mut self, consist: Arc<Consist>) {
        self.plan.consist = consist;
        self.plan.amendments.cars = true;
    }

    fn set_state(&mut self, state: RunState) -> Result<(), Rejection> {
        if state == RunState::Withdrawn {
            return Err(invalid("only a timetable withdraws a run; cancel it instead"));
        }
        if self.plan.amendments.state == RunState::Withdrawn && state != RunState::Cancelled {
            return Err(invalid("the timetable no longer has this run; import one that does"));
        }
        self.plan.amendments.state = state;
        Ok(())
    }

    fn put_rule(&mut self, rule: Rule) -> Result<(), Rejection> {
        let has_standing = self.plan.consist.standing() > 0;
        if !self.cars.as_mut().is_some_and(|cars| cars.have_all(&rule.mentions(), has_standing)) {
            // The consist has the words for what is wrong.
            self.couple()?;
        }
        self.check_rule(&rule)?;
        self.note_amended(rule.name.clone())?;
        match self.find_rule(&rule.name) {
            Some(position) => self.plan.rules[position] = rule,
            None if self.plan.rules.len() < limits::RULES => self.plan.rules.push(rule),
            None => return Err(Rejection::over_limit("a run", limits::RULES, "rules")),
        }
        Ok(())
    }

    fn allot(&mut self, allotment: Allotment) -> Result<(), Rejection> {
        self.couple()?;
        self.check_rule(&allotment.rule)?;
        // A place of a car that has just been added is not in the stock yet.
        let Draft { stock, .. } = self;
        let is_free = |place: &_, legs| {
            stock.layout().find(place).is_none_or(|place| stock.is_free(Some(place), legs))
        };
        let keeps_sold = self.has_kept_places_for(&allotment.rule);
        self.put_rule(allotment.choose_keeping(&self.plan, is_free, keeps_sold)?)
    }

    /// Whether the rule that `new` replaces has let only the same buyers have its places on the same legs.
    fn has_kept_places_for(&self, new: &Rule) -> bool {
        let old = self.find_rule(&new.name).map(|position| &self.plan.rules[position]);
        old.zip(new.reach(&self.plan)).is_some_and(|(old, legs)| {
            let release = Duration::from_secs(old.release_before_seconds.unwrap_or(0).into());
            let is_alike = old.buyers == new.buyers && old.reach(&self.plan) == Some(legs);
            is_alike
                && old.applies_before_seconds.is_none()
                && self.now < self.stock.departure(legs) - release
        })
    }

    fn find_rule(&self, name: &Name) -> Option<usize> {
        self.plan.rules.iter().position(|rule| rule.name == *name)
    }

    fn note_amended(&mut self, name: Name) -> Result<(), Rejection> {
        let names = &mut self.plan.amendments.rules;
        if !names.contains(&name) {
            if names.len() >= limits::AMENDED_RULES {
                let parts = "rule names, counting deleted ones; use one of them again";
                return Err(Rejection::over_limit("a run", limits::AMENDED_RULES, parts));
            }
            names.push(name);
        }
        Ok(())
    }

    fn check_rule(&self, rule: &Rule) -> Result<(), Rejection> {
        if rule.name.trim().is_empty() {
            return Err(invalid("a rule needs a name"));
        }
        let mentions = rule.mentions();
        let may_lack = rule.keeps_merged_places() && self.version.blocks_absent_places();
        // Cars that are still uncoupled have passed this test.
        if self.cars.is_none() && !may_lack {
            check_has_all(&self.plan.consist, &mentions)?;
        }
        mentions.endpoints().try_for_each(|it| self.check_calls_at(&it.label, &it.stations))?;
        if matches!(rule.kind, RuleKind::Block { .. }) && rule.reach(&self.plan).is_none() {
            return Err(invalid("a block's origin must come before its destination"));
        }
        Ok(())
    }

    fn check_calls_at(&self, label: &Name, stations: &[Name]) -> Result<(), Rejection> {
        if self.plan.stops.iter().any(|stop| stations.contains(&stop.station.id)) {
            return Ok(());
        }
        Err(invalid(format!("the run does not call at {label:?}")))
    }
}

fn check_has_all(consist: &Consist, mentions: &Mentions) -> Result<(), Rejection> {
    if let Some(class) = mentions.class.filter(|class| !consist.classes().contains(class)) {
        let known = consist.classes().join(", ");
        let message = format!("the run has no class {class:?}; it has {known}");
        return Err(Rejection::new(Reason::UnknownClass, message));
    }
    if let Some(label) = mentions.cars().iter().find(|it| consist.layout().car(it).is_none()) {
        return Err(unknown_car(label));
    }
    if let Some(place) = mentions.seats().iter().find(|place| !consist.has(place)) {
        let message = format!("the run has no seat {:?} in car {:?}", place.seat, place.car);
        return Err(Rejection::new(Reason::UnknownPlace, message));
    }
    Ok(())
}

pub(super) fn invalid(message: impl Into<String>) -> Rejection {
    Rejection::new(Reason::InvalidChange, message)
}

fn unknown_car(label: &Name) -> Rejection {
    Rejection::new(Reason::UnknownPlace, format!("the run has no car labelled {label:?}"))
}

fn bad_consist(error: ConsistError) -> Rejection {
    let reason = match error {
        ConsistError::TooManyPlaces | ConsistError::TooManyClasses => Reason::LimitExceeded,
        _ => Reason::InvalidChange,
    };
    Rejection::new(reason, format!("that would not be a train: {error}"))
}
