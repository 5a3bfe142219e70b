//! A run's cars, rules and load, in the terms of the public API.

use railstock_proto::api;
use railstock_stock::{Car, Endpoint, Legs, Name, Places, Rides, Rule, RuleKind, RunState};

use crate::failure::Outcome;
use crate::overview::Overview;
use crate::render::run_id;
use crate::view::View;

pub(crate) fn run(view: &View, overview: &Overview) -> Outcome<api::Run> {
    let Overview { on, stock, .. } = overview;
    let plan = &on.plan.plan;
    let by_class =
        |counts: Vec<u32>| stock.classes().iter().map(Name::to_string).zip(counts).collect();
    let each_leg = (0..).map_while(|first| Legs::between(first, first + 1));
    let legs = each_leg.zip(stock.load()).map(|(leg, load)| {
        let (origin, destination) = view.calls(on, leg)?;
        Ok(api::run::Leg {
            origin: Some(origin),
            destination: Some(destination),
            capacity: by_class(load.capacity),
            taken: by_class(load.taken),
        })
    });
    let used = |position| stock.quota_used().get(position).copied().unwrap_or(0);
    let state = match plan.amendments.state {
        RunState::Running => api::RunState::Running,
        RunState::Suspended => api::RunState::Suspended,
        RunState::Cancelled | RunState::Withdrawn => api::RunState::Cancelled,
    };
    Ok(api::Run {
        id: Some(run_id(on.run)),
        train: plan.train.to_string(),
        cars: plan.consist.cars().iter().map(car).collect(),
        rules: plan.rules.iter().enumerate().map(|(at, each)| rule(each, used(at))).collect(),
        legs: legs.collect::<Outcome<_>>()?,
        waitlisted: overview.waitlisted,
        state: state.into(),
        revision: overview.revision,
        refused_passengers: overview.refused_passengers,
    })
}

fn text(name: Option<&Name>) -> String {
    name.map(Name::to_string).unwrap_or_default()
}

fn car(car: &Car) -> api::Car {
    api::Car {
        label: car.label.to_string(),
        r#type: car.kind.to_string(),
        origin: text(car.origin.as_ref()),
        destination: text(car.destination.as_ref()),
    }
}

fn rule(rule: &Rule, used: u32) -> api::Rule {
    let label = |end: &Option<Endpoint>| text(end.as_ref().map(|end| &end.label));
    let kind = match &rule.kind {
        RuleKind::Quota { rides: matching, class, max } => {
            api::rule::Kind::Quota(api::rule::Quota {
                rides: Some(rides(matching)),
                seat_class: text(class.as_ref()),
                max: Some(*max),
                used,
            })
        }
        RuleKind::Reserve { places: kept, rides: matching } => {
            let (places, rides) = (Some(places(kept)), Some(rides(matching)));
            api::rule::Kind::Reserve(api::rule::Reserve { places, rides })
        }
        RuleKind::Block { places: blocked, origin, destination } => {
            let (origin, destination) = (label(origin), label(destination));
            api::rule::Kind::Block(api::rule::Block {
                places: Some(places(blocked)),
                origin,
                destination,
            })
        }
    };
    let duration = |seconds: u32| prost_types::Duration { seconds: seconds.into(), nanos: 0 };
    let release_before = rule.release_before_seconds.map(duration);
    api::Rule { name: rule.name.to_string(), kind: Some(kind), release_before }
}

fn rides(rides: &Rides) -> api::Rides {
    let labels = |ends: &[Endpoint]| ends.iter().map(|end| end.label.to_string()).collect();
    let (origins, destinations) = (labels(&rides.origins), labels(&rides.destinations));
    api::Rides { origins, destinations, and_beyond: rides.and_beyond }
}

fn places(places: &Places) -> api::Places {
    api::Places {
        cars: places.cars.iter().map(Name::to_string).collect(),
        seats: places.seats.iter().map(crate::render::place).collect(),
    }
}
