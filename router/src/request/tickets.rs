//! Reads an UpdateTicketsRequest.

use railstock_proto::api;
use railstock_stock::limits::PASSENGERS;
use railstock_stock::{Place, TicketUpdate, TicketUpdates};

use super::fields::{at_most, invalid, optional, required};
use crate::failure::Outcome;
use crate::limits::{ID_BYTES, LABEL_BYTES};

pub(crate) fn updates(request: &api::UpdateTicketsRequest) -> Outcome<TicketUpdates> {
    at_most("updates", request.updates.len(), PASSENGERS, "items")?;
    let mut updates = Vec::<TicketUpdate>::new();
    for (n, asked) in request.updates.iter().enumerate() {
        let update = update(asked).map_err(|failure| failure.within(&format!("updates[{n}]")))?;
        if updates.iter().any(|earlier| earlier.number == update.number) {
            return Err(invalid(
                format_args!("updates[{n}].ticket_number"),
                "is in an earlier update too",
            ));
        }
        updates.push(update);
    }
    if updates.is_empty() {
        return Err(invalid("updates", "is required"));
    }
    // No booking has the highest version, so a larger one is refused as any wrong one is.
    let expected_version = request.expected_version.map(|it| it.try_into().unwrap_or(u32::MAX));
    Ok(TicketUpdates { updates, expected_version, claimed: None })
}

fn update(asked: &api::update_tickets_request::Update) -> Outcome<TicketUpdate> {
    let place = |api::Place { car, seat }: &api::Place| -> Outcome<_> {
        let car = required("place.car", car, LABEL_BYTES)?.into();
        Ok(Place { car, seat: required("place.seat", seat, LABEL_BYTES)?.into() })
    };
    let passenger = asked.passenger_id.as_ref().map(|id| optional("passenger_id", id, ID_BYTES));
    if passenger.is_none() && asked.place.is_none() {
        return Err(invalid("passenger_id", "or place must be set"));
    }
    Ok(TicketUpdate {
        number: asked.ticket_number,
        passenger: passenger.transpose()?.map(Into::into),
        place: asked.place.as_ref().map(place).transpose()?,
    })
}
