//! Bookings and operators' changes know stations by id. So where a station has become a part of
//! another, a run that has either goes on calling there under the former id.

use std::collections::BTreeSet;
use std::sync::Arc;

use railstock_stock::{Consist, Endpoint, Name, Plan, RuleKind, Station};

use super::assemble::Assembly;
use super::identity::Previous;
use crate::{RunKey, StationEntry, Timetable};

pub(super) fn keep(assembly: &mut Assembly, stations: &[StationEntry], previous: Previous) {
    for &run in previous.options.booked.union(&previous.options.amended) {
        let Some(trip) = previous.timetable.trip_on(run.train, run.date.into()) else { continue };
        let stops = &previous.timetable.contents.plan_of(trip).stops;
        for (stop, call) in stops.iter().zip(previous.calls(trip)) {
            let former = &stop.station.id;
            let Some(now) = stations.get(call.station as usize) else { continue };
            if now.station.id != *former && now.members.contains(former) {
                assembly.amend(run, |plan| rename(plan, &now.station, former));
            }
        }
    }
}

/// The runs for which an import has kept an id.
pub(super) fn keepers(timetable: &Timetable) -> BTreeSet<RunKey> {
    let contents = &timetable.contents;
    let trips = contents.trips.iter().filter(|trip| {
        let mut stops = contents.plan_of(trip).stops.iter().zip(timetable.calls(trip.plan));
        stops.any(|(stop, call)| {
            stop.station.id != contents.stations[call.station as usize].station.id
        })
    });
    trips
        .flat_map(|trip| {
            contents.dates_of(trip).dates().map(|date| RunKey { train: trip.train, date })
        })
        .collect()
}

/// Rules and couplings name stations too.
fn rename(plan: &mut Plan, now: &Station, former: &Name) {
    let kept = Arc::new(Station { id: former.clone(), ..now.clone() });
    let there = plan.stops.iter_mut().filter(|stop| stop.station.id == now.id);
    there.for_each(|stop| stop.station = kept.clone());

    let mut cars = plan.consist.cars().to_vec();
    let couplings =
        cars.iter_mut().flat_map(|car| car.origin.iter_mut().chain(&mut car.destination));
    let ends = plan.rules.iter_mut().flat_map(|rule| -> Vec<&mut Endpoint> {
        match &mut rule.kind {
            RuleKind::Quota { rides, .. } | RuleKind::Reserve { rides, .. } => {
                rides.origins.iter_mut().chain(&mut rides.destinations).collect()
            }
            RuleKind::Block { origin, destination, .. } => {
                origin.iter_mut().chain(destination).collect()
            }
        }
    });
    let ids = couplings.chain(ends.flat_map(|end| &mut end.stations));
    ids.filter(|id| **id == now.id).for_each(|id| *id = former.clone());
    if cars != plan.consist.cars()
        && let Ok(consist) = Consist::new(cars, plan.consist.standing())
    {
        plan.consist = Arc::new(consist);
    }
}
