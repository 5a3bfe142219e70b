//! A run's cars, rules and load, in the terms of the public API.

use railstock_proto::api;
use railstock_stock::{Car, Legs, Name, RunState};

use super::rules;
use crate::dispatch::Overview;
use crate::failure::Outcome;
use crate::render::{calls, run_id, text};
use crate::view::View;

pub(crate) fn render_run(view: &View, overview: &Overview) -> Outcome<api::Run> {
    let Overview { on, stock, .. } = overview;
    let plan = &on.plan.plan;
    let by_class =
        |counts: Vec<u32>| stock.classes().iter().map(Name::to_string).zip(counts).collect();
    let each_leg = (0..).map_while(|first| Legs::between(first, first + 1));
    let legs = each_leg.zip(stock.load()).map(|(leg, load)| {
        let (origin, destination) = calls(view, on, leg)?;
        Ok(api::run::Leg {
            origin: Some(origin),
            destination: Some(destination),
            capacity: by_class(load.capacity),
            taken: by_class(load.taken),
            cancelled: on.stop(leg.from())?.disruption.is_leg_cancelled,
        })
    });

    Ok(api::Run {
        id: Some(run_id(on.run)),
        train: plan.train.to_string(),
        cars: plan.consist.cars().iter().map(car).collect(),
        rules: plan
            .rules
            .iter()
            .zip(stock.quota_used())
            .map(|(it, used)| rules::render(it, used))
            .collect(),
        legs: legs.collect::<Outcome<_>>()?,
        waitlisted: overview.waitlisted,
        state: state(plan.amendments.state).into(),
        revision: overview.revision,
        refused_passengers: overview.refused_passengers,
    })
}

pub(super) fn state(state: RunState) -> api::RunState {
    match state {
        RunState::Running => api::RunState::Running,
        RunState::Suspended => api::RunState::Suspended,
        RunState::Cancelled | RunState::Withdrawn => api::RunState::Cancelled,
    }
}

pub(super) fn car(car: &Car) -> api::Car {
    api::Car {
        label: car.label.to_string(),
        r#type: car.kind.to_string(),
        origin: text(car.origin.as_ref()),
        destination: text(car.destination.as_ref()),
    }
}
