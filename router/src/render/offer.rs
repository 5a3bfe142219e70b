//! A ride that can be bought, in the terms of the public API.

use railstock_proto::serving::Fields;
use railstock_stock::{Availability, Name};

use super::{Call, date_text, offset_text, time_text, write_availability, write_run};
use crate::failure::Outcome;
use crate::view::{Resolved, View};

pub(crate) fn write_offer(
    fields: &mut Fields,
    view: &View,
    Resolved { on, ride }: &Resolved,
    products: &[Name],
    left: Option<&Availability>,
) -> Outcome<()> {
    let [origin, destination] = Call::ends(view, on, ride.legs, on.ends(ride.legs)?);
    let (plan, (local, offset)) = (&on.plan.plan, origin.local);
    let boards_twice = on.other_visits(origin.index).any(|(_, stop)| stop.boarding);
    fields.group(1, |ride| {
        ride.text(1, &plan.train);
        ride.bytes(2, &date_text(local.date()));
        ride.text(3, &origin.station.id);
        ride.text(4, &destination.station.id);
        ride.group(5, |text| {
            text.0.extend(time_text(local.hour(), local.minute()));
            // With the run given, only a second visit in the hour that clocks repeat is ambiguous.
            if boards_twice {
                text.0.extend(offset_text(offset));
            }
        });
        ride.group(6, |run| write_run(run, on.run));
    });
    fields.text(2, &plan.train);
    fields.group(3, |call| origin.write(call));
    fields.group(4, |call| destination.write(call));
    fields
        .groups(5, left, |availability, left| write_availability(availability, on, products, left));
    Ok(())
}
