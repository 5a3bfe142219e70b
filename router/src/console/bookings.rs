//! Bookings by id, by passenger or reference, and by place. A seller's token sees only its own.

use std::sync::Arc;

use railstock_proto::api;
use serde_json::{Value, json};

use super::handler::{Console, Parameters, as_json};
use crate::dispatch::Traffic;
use crate::failure::Outcome;

const PAGE_SIZE: u32 = 20;

pub(super) async fn by_id(console: Arc<Console>, mut query: Parameters) -> Outcome<Value> {
    as_json("Booking", &console.bookings.get(&query.take("id"), &query.call).await?)
}

pub(super) async fn by_key(console: Arc<Console>, mut query: Parameters) -> Outcome<Value> {
    console.dispatcher.check_room(Traffic::Reads, &query.call.seller.name, 1)?;
    let request = api::FindBookingsRequest {
        passenger_id: query.take("passenger"),
        reference: query.take("reference"),
        page_size: PAGE_SIZE,
        page_token: query.take("page"),
        seller: String::new(),
    };
    let found = console.finder.find(&request, &query.call).await?;
    console.workers.run(move || as_json("FindBookingsResponse", &found)).await
}

pub(super) async fn by_place(console: Arc<Console>, mut query: Parameters) -> Outcome<Value> {
    let (run, car, seat) = (query.run()?, query.take("car"), query.take("seat"));
    let bookings = console.finder.in_place(run, &car, &seat, &query.call).await?;
    let render = move || {
        let bookings = bookings.iter().map(|it| as_json("Booking", it));
        Ok(json!({ "bookings": bookings.collect::<Outcome<Vec<_>>>()? }))
    };
    console.workers.run(render).await
}
