//! Builders of the changes that `UpdateRun` takes.

use railstock_proto::v1::update_run_request::change::Kind;
use railstock_proto::v1::{Car, Places, Rides, Rule, RunState, rule};

use super::seat;

pub(crate) fn add_car(label: &str, kind: &str) -> Kind {
    couple(label, kind, "", "")
}

pub(crate) fn couple(label: &str, kind: &str, origin: &str, destination: &str) -> Kind {
    let [label, r#type, origin, destination] = [label, kind, origin, destination].map(Into::into);
    Kind::AddCar(Car { label, r#type, origin, destination })
}

pub(crate) fn remove_car(label: &str) -> Kind {
    Kind::RemoveCar(label.into())
}

pub(crate) fn consist(name: &str) -> Kind {
    Kind::ReplaceConsist(name.into())
}

pub(crate) fn state(state: RunState) -> Kind {
    Kind::SetState(state.into())
}

pub(crate) fn delete_rule(name: &str) -> Kind {
    Kind::DeleteRule(name.into())
}

/// An empty `class` is every class.
pub(crate) fn quota(name: &str, rides: Rides, class: &str, max: u32) -> Kind {
    let quota =
        rule::Quota { rides: Some(rides), seat_class: class.into(), max: Some(max), used: 0 };
    put(name, rule::Kind::Quota(quota))
}

/// Each of `labels` is a car, "2", or a seat, "2:1A".
pub(crate) fn reserve(name: &str, labels: &[&str], rides: Rides) -> Kind {
    put(name, rule::Kind::Reserve(rule::Reserve { places: places(labels), rides: Some(rides) }))
}

pub(crate) fn block(name: &str, labels: &[&str], origin: &str, destination: &str) -> Kind {
    let (origin, destination) = (origin.into(), destination.into());
    put(name, rule::Kind::Block(rule::Block { places: places(labels), origin, destination }))
}

/// The same rule, lapsing this long before a ride departs.
pub(crate) fn released(change: Kind, seconds: i64) -> Kind {
    let Kind::PutRule(rule) = change else { panic!("not a rule: {change:?}") };
    Kind::PutRule(Rule {
        release_before: Some(prost_types::Duration { seconds, nanos: 0 }),
        ..rule
    })
}

pub(crate) fn rides(origins: &[&str], destinations: &[&str]) -> Rides {
    let [origins, destinations] =
        [origins, destinations].map(|names| names.iter().map(|&name| name.into()).collect());
    Rides { origins, destinations, and_beyond: false }
}

fn put(name: &str, kind: rule::Kind) -> Kind {
    Kind::PutRule(Rule { name: name.into(), kind: Some(kind), release_before: None })
}

fn places(labels: &[&str]) -> Option<Places> {
    let (seats, cars): (Vec<&str>, _) = labels.iter().partition(|label| label.contains(':'));
    Some(Places {
        cars: cars.into_iter().map(Into::into).collect(),
        seats: seats.into_iter().filter_map(|label| seat(label).place).collect(),
    })
}
