//! Joins departures, train ids and consists into trips, sharing equal plans and calendars.

use std::sync::Arc;

use foldhash::HashMap;
use railstock_stock::{Consist, Name, Plan, Stop};

use super::ImportError;
use super::departures::{Departure, Size};
use super::fleet::Fleet;
use super::identity::{Likeness, Trains};
use super::report::Warnings;
use super::stations::Stations;
use crate::{Calendar, Contents, PlanIndex, Retired, Trip};

#[derive(Default)]
struct Shared<'a> {
    plans: Vec<Arc<Plan>>,
    /// The fleet shares equal consists, so an address will do for one.
    plan_indexes: HashMap<(&'a Name, &'a [Stop], *const Consist), PlanIndex>,
    calendars: Vec<Calendar>,
    calendar_indexes: HashMap<Calendar, u32>,
}

impl<'a> Shared<'a> {
    fn plan(
        &mut self,
        departure: &'a Departure,
        consist: &Arc<Consist>,
        fleet: &Fleet,
    ) -> PlanIndex {
        let Departure { trip, stops } = departure;
        *self.plan_indexes.entry((&trip.numbers, stops, Arc::as_ptr(consist))).or_insert_with(
            || {
                self.plans.push(Arc::new(Plan {
                    train: trip.numbers.clone(),
                    stops: stops.clone(),
                    consist: consist.clone(),
                    close_before_seconds: fleet.close_before_seconds,
                }));
                PlanIndex(self.plans.len() as u32 - 1)
            },
        )
    }

    fn calendar(&mut self, dates: Calendar) -> u32 {
        *self.calendar_indexes.entry(dates).or_insert_with_key(|dates| {
            self.calendars.push(dates.clone());
            self.calendars.len() as u32 - 1
        })
    }
}

pub(super) fn contents(
    stations: Stations,
    departures: &[Departure],
    trains: Trains,
    fleet: &Fleet,
    warnings: &mut Warnings,
) -> Result<Contents, ImportError> {
    let mut shared = Shared::default();
    let mut assigner = fleet.assigner();
    let mut size = Size::default();
    let mut trips = Vec::new();
    for (departure, assigned) in departures.iter().zip(trains.assigned) {
        for (train, dates) in assigned {
            for (consist, dates) in assigner.consists(&departure.trip, dates)? {
                size.add(departure.trip.line, &departure.stops, &dates)?;
                let plan = shared.plan(departure, consist, fleet);
                trips.push(Trip {
                    train,
                    id: departure.trip.id.clone(),
                    plan,
                    calendar: shared.calendar(dates),
                });
            }
        }
    }
    assigner.finish(warnings);
    trips.sort_by_key(|trip| trip.train);

    let retired = trains.retired.into_iter().map(|((train, likeness), dates)| {
        let Likeness { numbers, departure_seconds, origin, destination } = likeness;
        Retired {
            train,
            numbers,
            departure_seconds,
            origin,
            destination,
            calendar: shared.calendar(dates),
        }
    });
    Ok(Contents {
        zone: stations.zone,
        presale_days: fleet.presale_days,
        stations: stations.entries,
        retired: retired.collect(),
        plans: shared.plans,
        calendars: shared.calendars,
        trips,
        next_train: trains.next,
    })
}
