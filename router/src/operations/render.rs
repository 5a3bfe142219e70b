//! A run's cars, rules and load, in the terms of the public API.

use railstock_proto::v1;
use railstock_stock::{Car, Endpoint, Legs, Name, Places, Rides, Rule, RuleKind, RunState};

use crate::failure::Outcome;
use crate::overview::Overview;
use crate::render::run_id;
use crate::view::View;

pub(crate) fn run(view: &View, overview: &Overview) -> Outcome<v1::Run> {
    let Overview { on, stock, .. } = overview;
    let plan = &on.plan.plan;
    let by_class =
        |counts: Vec<u32>| stock.classes().iter().map(Name::to_string).zip(counts).collect();
    let each_leg = (0..).map_while(|first| Legs::between(first, first + 1));
    let legs = each_leg.zip(stock.load()).map(|(leg, load)| {
        let (origin, destination) = view.calls(on, leg)?;
        Ok(v1::run::Leg {
            origin: Some(origin),
            destination: Some(destination),
            capacity: by_class(load.capacity),
            taken: by_class(load.taken),
        })
    });
    let used = |position| stock.quota_used().get(position).copied().unwrap_or(0);
    let state = match plan.amendments.state {
        RunState::Running => v1::RunState::Running,
        RunState::Suspended => v1::RunState::Suspended,
        RunState::Cancelled | RunState::Withdrawn => v1::RunState::Cancelled,
    };
    Ok(v1::Run {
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

fn car(car: &Car) -> v1::Car {
    v1::Car {
        label: car.label.to_string(),
        r#type: car.kind.to_string(),
        origin: text(car.origin.as_ref()),
        destination: text(car.destination.as_ref()),
    }
}

fn rule(rule: &Rule, used: u32) -> v1::Rule {
    let label = |end: &Option<Endpoint>| text(end.as_ref().map(|end| &end.label));
    let kind = match &rule.kind {
        RuleKind::Quota { rides: matching, class, max } => v1::rule::Kind::Quota(v1::rule::Quota {
            rides: Some(rides(matching)),
            seat_class: text(class.as_ref()),
            max: Some(*max),
            used,
        }),
        RuleKind::Reserve { places: kept, rides: matching } => {
            let (places, rides) = (Some(places(kept)), Some(rides(matching)));
            v1::rule::Kind::Reserve(v1::rule::Reserve { places, rides })
        }
        RuleKind::Block { places: blocked, origin, destination } => {
            let (origin, destination) = (label(origin), label(destination));
            v1::rule::Kind::Block(v1::rule::Block {
                places: Some(places(blocked)),
                origin,
                destination,
            })
        }
    };
    let duration = |seconds: u32| prost_types::Duration { seconds: seconds.into(), nanos: 0 };
    let release_before = rule.release_before_seconds.map(duration);
    v1::Rule { name: rule.name.to_string(), kind: Some(kind), release_before }
}

fn rides(rides: &Rides) -> v1::Rides {
    let labels = |ends: &[Endpoint]| ends.iter().map(|end| end.label.to_string()).collect();
    let (origins, destinations) = (labels(&rides.origins), labels(&rides.destinations));
    v1::Rides { origins, destinations, and_beyond: rides.and_beyond }
}

fn places(places: &Places) -> v1::Places {
    v1::Places {
        cars: places.cars.iter().map(Name::to_string).collect(),
        seats: places.seats.iter().map(crate::render::place).collect(),
    }
}
