//! What the console asks for, as JSON. It is for the console alone, and may change with it.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use railstock_proto::api;
use serde_json::{Value, json};
use tokio::time::Instant;
use tonic::Code;

use super::handler::{Console, Parameters, as_json};
use super::{bookings, history, plan, run};
use crate::dispatch::Traffic;
use crate::failure::{Failure, Outcome};
use crate::gate::{Access, Pass};
use crate::limits::DEFAULT_TIMEOUT;
use crate::request::messages::SearchRequest;
use crate::services::cluster;
use crate::services::rpc::Context;
use crate::services::timetable::lookup;

const SUGGESTIONS: u32 = 8;

pub(super) fn routes(console: Arc<Console>) -> axum::Router {
    axum::Router::new()
        .route("/data/timetable", guarded(Access::READ, summary))
        .route("/data/stations", guarded(Access::READ, stations))
        .route("/data/search", guarded(Access::READ, search))
        .route("/data/train", guarded(Access::READ, train))
        .route("/data/booking", guarded(Access::READ_BOOKINGS, bookings::by_id))
        .route("/data/bookings", guarded(Access::READ_BOOKINGS, bookings::by_key))
        .route("/data/occupants", guarded(Access::READ_BOOKINGS, bookings::by_place))
        .route("/data/run", guarded(Access::READ_RUNS, run::chart))
        .route("/data/demand", guarded(Access::READ_RUNS, run::demand))
        .route("/data/history", guarded(Access::READ_RUNS, history::page))
        .route("/data/plan", guarded(Access::READ_RUNS, plan::proposal))
        .route("/data/cluster", guarded(Access::READ_RUNS, ring))
        .with_state(console)
}

fn guarded<F>(
    access: Access,
    answer: fn(Arc<Console>, Parameters) -> F,
) -> MethodRouter<Arc<Console>>
where
    F: Future<Output = Outcome<Value>> + Send + 'static,
{
    get(move |State(console): State<Arc<Console>>, headers: HeaderMap, Query(query)| async move {
        let seller = Pass::seller(console.tokens.check(&headers, access)?.as_ref());
        let call = Context { seller, deadline: Instant::now() + DEFAULT_TIMEOUT };
        let _turn = console.turns.try_acquire().map_err(|_| Failure::overloaded())?;
        answer(console.clone(), Parameters { query, call }).await.map(Json)
    })
}

async fn summary(console: Arc<Console>, _: Parameters) -> Outcome<Value> {
    as_json("GetTimetableResponse", &lookup::get_timetable(&console.views).await?)
}

async fn stations(console: Arc<Console>, mut query: Parameters) -> Outcome<Value> {
    let request = api::FindStationsRequest { query: query.take("query"), limit: SUGGESTIONS };
    as_json("FindStationsResponse", &lookup::find_stations(&console.views, &request).await?)
}

async fn train(console: Arc<Console>, mut query: Parameters) -> Outcome<Value> {
    let request =
        api::GetTrainRequest { train: query.take("train"), service_date: query.take("date") };
    as_json("GetTrainResponse", &lookup::get_train(&console.views, &request).await?)
}

async fn search(console: Arc<Console>, mut query: Parameters) -> Outcome<Value> {
    console.dispatcher.check_room(Traffic::Reads, &query.call.seller.name, 1)?;
    let [origin, destination, date] = ["origin", "destination", "date"].map(|it| query.take(it));
    let request = SearchRequest {
        origin: &origin,
        destination: &destination,
        date: &date,
        ..Default::default()
    };
    let offers = console.search.search(&request, &query.call).await?;
    as_json("SearchResponse", &offers)
}

async fn ring(console: Arc<Console>, _: Parameters) -> Outcome<Value> {
    let status = cluster::status(&console.client, console.views.topology().await?).await;
    let topology = console.views.topology().await?;
    let names: HashMap<_, _> = topology.shards.iter().map(|it| (it.id, &it.name)).collect();
    let wanted: Vec<_> = topology.wanted_owners().iter().map(|shard| shard.0).collect();
    let moving: Vec<_> = topology.moves.iter().flat_map(|it| &it.slots).collect();
    Ok(json!({
        "status": as_json("GetStatusResponse", &status)?,
        "ring": { "names": names, "owners": topology.owners, "wanted": wanted, "moving": moving },
    }))
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let ((code, reason), message) = (self.reason.describe(), self.message);
        let status = match code {
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        };
        (status, Json(json!({ "reason": reason, "message": message }))).into_response()
    }
}
