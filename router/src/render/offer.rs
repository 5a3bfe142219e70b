//! A ride that can be bought, in the terms of the public API.

use railstock_proto::api;

use super::{calls, push_offset, run_id};
use crate::failure::Outcome;
use crate::view::{Resolved, View};

pub(crate) fn offer(
    view: &View,
    Resolved { on, ride }: &Resolved,
    availability: Option<api::Availability>,
) -> Outcome<api::Offer> {
    let (origin, destination) = calls(view, on, ride.legs)?;
    let boarding = on.stop(ride.legs.from())?;
    let (local, offset) =
        view.timetable.local_time(&boarding.station, on.time(boarding.departure_seconds));
    let mut departure = format!("{:02}:{:02}", local.hour(), local.minute());
    // With the run given, only a second visit in the hour that clocks repeat is ambiguous.
    let plan = &on.plan.plan;
    let visits = plan.stops.iter().filter(|it| it.boarding && it.station == boarding.station);
    if visits.count() > 1 {
        push_offset(&mut departure, offset);
    }
    let ride = api::Ride {
        train: plan.train.as_str().into(),
        date: local.date().to_string(),
        origin: origin.station_id.clone(),
        destination: destination.station_id.clone(),
        departure,
        run: Some(run_id(on.run)),
    };
    Ok(api::Offer {
        train: ride.train.clone(),
        ride: Some(ride),
        origin: Some(origin),
        destination: Some(destination),
        availability,
    })
}
