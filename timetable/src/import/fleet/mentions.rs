//! What a rule names, to weigh it and to warn of what a train lacks.

use railstock_stock::{Endpoint, Name, Place, Plan, Rule, RuleKind};

#[derive(Default)]
pub(in crate::import) struct Mentions<'a> {
    endpoints: Vec<&'a Endpoint>,
    class: Option<&'a Name>,
    cars: &'a [Name],
    seats: &'a [Place],
}

impl<'a> Mentions<'a> {
    pub(in crate::import) fn of(rule: &'a Rule) -> Mentions<'a> {
        let mut mentions = Mentions::default();
        if let RuleKind::Quota { rides, .. } | RuleKind::Reserve { rides, .. } = &rule.kind {
            mentions.endpoints.extend(rides.origins.iter().chain(&rides.destinations));
        }
        if let RuleKind::Reserve { places, .. } | RuleKind::Block { places, .. } = &rule.kind {
            (mentions.cars, mentions.seats) = (&places.cars, &places.seats);
        }
        match &rule.kind {
            RuleKind::Quota { class, .. } => mentions.class = class.as_ref(),
            RuleKind::Block { origin, destination, .. } => {
                mentions.endpoints.extend(origin.iter().chain(destination));
            }
            RuleKind::Reserve { .. } => {}
        }
        mentions
    }

    /// The rule itself, and each station, city, car and seat in it.
    pub(in crate::import) fn count(&self) -> usize {
        let stations: usize = self.endpoints.iter().map(|it| 1 + it.stations.len()).sum();
        1 + stations + self.cars.len() + self.seats.len()
    }

    /// Those that match nothing in `plan`, in words.
    pub(super) fn missing_from(&self, plan: &Plan) -> Vec<String> {
        let calls_at = |endpoint: &Endpoint| {
            plan.stops.iter().any(|stop| endpoint.stations.contains(&stop.station.id))
        };
        let has_car = |label: &Name| plan.consist.cars().iter().any(|car| car.label == *label);

        let endpoints = self.endpoints.iter().filter(|it| !calls_at(it)).map(|it| {
            let remark = if it.stations.is_empty() { ", which the feed lacks," } else { "" };
            format!("the station or city {:?}{remark}", it.label)
        });
        let class = self.class.filter(|class| !plan.consist.classes().contains(class));
        let cars = self.cars.iter().filter(|label| !has_car(label));
        let seats = self.seats.iter().filter(|seat| !plan.consist.has(seat));
        endpoints
            .chain(class.map(|class| format!("the class {class:?}")))
            .chain(cars.map(|label| format!("car {label}")))
            .chain(seats.map(|seat| format!("seat {seat}")))
            .collect()
    }
}
