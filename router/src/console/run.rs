//! One run as it stands: what each place is used for, and the demand for each ride.

use std::sync::Arc;

use jiff::ToSpan;
use railstock_proto::api::get_demand_response::Pair;
use railstock_stock::{ChartRow, Use};
use railstock_timetable::RunKey;
use serde_json::{Value, json};

use super::handler::{Console, Parameters, as_json};
use crate::dispatch::Overview;
use crate::failure::Outcome;
use crate::services::operations::render_run;
use crate::view::View;

/// How many days away the train's previous and next runs are looked for.
const NEIGHBOURHOOD_DAYS: usize = 14;

pub(super) async fn chart(console: Arc<Console>, mut query: Parameters) -> Outcome<Value> {
    let (key, view) = (query.run()?, console.views.current().await?);
    let task = Overview::task(&view, key, true);
    let answer = console.dispatcher.ask(task, query.call.deadline).await?;
    let render = move || {
        let overview = Overview::from_answer(&view, answer)?;
        let chart = overview.stock.chart(&overview.held, overview.now);
        Ok(json!({
            "run": as_json("Run", &render_run(&view, &overview)?)?,
            "places": Vec::from_iter(chart.into_iter().map(place)),
            "nowMillis": overview.now.0,
            "timeZone": view.timetable.contents().zone.to_string(),
            "previousDate": neighbour(&view, key, -1),
            "nextDate": neighbour(&view, key, 1),
        }))
    };
    console.workers.run(render).await
}

fn place(ChartRow { place, class, legs }: ChartRow) -> Value {
    let legs: String = legs.into_iter().map(letter).collect();
    json!({ "car": *place.car, "seat": *place.seat, "seatClass": *class, "legs": legs })
}

fn letter(how: Use) -> char {
    match how {
        Use::Free => 'f',
        Use::Held => 'h',
        Use::Sold => 's',
        Use::Reserved => 'r',
        Use::Blocked => 'b',
        Use::Uncoupled => 'u',
    }
}

/// The nearest other date on which the train runs, going by `step` days.
fn neighbour(view: &View, run: RunKey, step: i32) -> Option<String> {
    let mut dates = run.date.series(step.days()).skip(1).take(NEIGHBOURHOOD_DAYS);
    let date = dates.find(|&date| view.timetable.run(RunKey { date, ..run }).is_some())?;
    Some(date.to_string())
}

/// The page does not show when passengers asked, so the periods are added up.
pub(super) async fn demand(console: Arc<Console>, mut query: Parameters) -> Outcome<Value> {
    let (key, view) = (query.run()?, console.views.current().await?);
    let demand = console.operations.demand(&view, key, query.call.deadline).await?;
    let render = move || {
        Ok(json!({
            "run": as_json("Run", &demand.run.unwrap_or_default())?,
            "pairs": Vec::from_iter(demand.pairs.iter().map(totals)),
        }))
    };
    console.workers.run(render).await
}

fn totals(pair: &Pair) -> Value {
    let total = |counts: &[u32]| counts.iter().copied().map(u64::from).sum::<u64>();
    json!({
        "origin": pair.origin_stop_index,
        "destination": pair.destination_stop_index,
        "seatClass": pair.seat_class,
        "sold": total(&pair.sold),
        "waited": total(&pair.waited),
        "refused": total(&pair.refused),
    })
}
