//! Weighs what a rule names against the import's limit, and warns of what a train lacks.

use railstock_stock::{Endpoint, Name, Plan, Rule};

/// Counts the rule itself, and each station, city, car and seat in it.
pub(in crate::import) fn count(rule: &Rule) -> usize {
    let mentions = rule.mentions();
    let stations: usize = mentions.endpoints().map(|it| 1 + it.stations.len()).sum();
    1 + stations + mentions.cars().len() + mentions.seats().len()
}

/// Describes the names in a rule that match nothing in `plan`, or else why it has no effect there.
pub(super) fn flaws(plan: &Plan, rule: &Rule) -> Vec<String> {
    let missing = missing_from(plan, rule).into_iter().map(|it| format!("{it} matches nothing"));
    missing.chain(rule.flaw(plan).map(String::from)).collect()
}

/// Whether the train lacks a car or a seat that the rule names.
pub(super) fn lacks_places(plan: &Plan, rule: &Rule) -> bool {
    let mentions = rule.mentions();
    mentions.cars().iter().any(|label| !has_car(plan, label))
        || mentions.seats().iter().any(|seat| !plan.consist.has(seat))
}

fn has_car(plan: &Plan, label: &Name) -> bool {
    plan.consist.cars().iter().any(|car| car.label == *label)
}

fn missing_from(plan: &Plan, rule: &Rule) -> Vec<String> {
    let mentions = rule.mentions();
    let calls_at = |endpoint: &Endpoint| {
        plan.stops.iter().any(|stop| endpoint.stations.contains(&stop.station.id))
    };

    let endpoints = mentions.endpoints().filter(|it| !calls_at(it)).map(|it| {
        let remark = if it.stations.is_empty() { ", which the feed lacks," } else { "" };
        format!("the station or city {:?}{remark}", it.label)
    });
    let class = mentions.class.filter(|class| !plan.consist.classes().contains(class));
    let cars = mentions.cars().iter().filter(|label| !has_car(plan, label));
    let seats = mentions.seats().iter().filter(|seat| !plan.consist.has(seat));
    endpoints
        .chain(class.map(|class| format!("the class {class:?}")))
        .chain(cars.map(|label| format!("car {label}")))
        .chain(seats.map(|seat| format!("seat {seat}")))
        .collect()
}
