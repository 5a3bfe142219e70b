//! What the console asks for, as JSON. It is for the console alone, and may change with it.

use std::collections::HashMap;
use std::sync::Arc;

use crate::reflection::reflected;
use axum::Json;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use prost::Message;
use prost_reflect::SerializeOptions;
use railstock_proto::api;
use railstock_shard::convert::Malformed;
use railstock_stock::{ChartRow, Use};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tonic::Code;

use crate::failure::{Failure, Outcome};
use crate::gate::Role;
use crate::limits::{CONSOLE_CALLS, DEFAULT_PATIENCE};
use crate::router::Router;
use crate::shards::Traffic;
use crate::{cluster, fields, operations};

const SUGGESTIONS: u32 = 8;

/// A request's query string.
struct Asked(HashMap<String, String>);

impl Asked {
    fn take(&mut self, name: &str) -> String {
        self.0.remove(name).unwrap_or_default()
    }
}

type Shared = (Arc<Router>, Arc<Semaphore>);

pub(super) fn routes(router: Arc<Router>) -> axum::Router {
    axum::Router::new()
        .route("/data/timetable", guarded(Role::Read, summary))
        .route("/data/stations", guarded(Role::Read, stations))
        .route("/data/search", guarded(Role::Read, search))
        .route("/data/run", guarded(Role::Operate, run))
        .route("/data/cluster", guarded(Role::Operate, ring))
        .with_state((router, Arc::new(Semaphore::new(CONSOLE_CALLS))))
}

fn guarded<F>(role: Role, answer: fn(Arc<Router>, Asked) -> F) -> MethodRouter<Shared>
where
    F: Future<Output = Outcome<Value>> + Send + 'static,
{
    get(move |State((router, turns)): State<Shared>, headers: HeaderMap, Query(query)| async move {
        router.tokens.admit(&headers, role)?;
        let _turn = turns.try_acquire().map_err(|_| Failure::overloaded())?;
        answer(router, Asked(query)).await.map(Json)
    })
}

async fn summary(router: Arc<Router>, _: Asked) -> Outcome<Value> {
    as_json("GetTimetableResponse", &router.get_timetable().await?)
}

async fn stations(router: Arc<Router>, mut asked: Asked) -> Outcome<Value> {
    let request = api::FindStationsRequest { query: asked.take("query"), limit: SUGGESTIONS };
    as_json("FindStationsResponse", &router.find_stations(&request).await?)
}

async fn search(router: Arc<Router>, mut asked: Asked) -> Outcome<Value> {
    router.shards.admit(Traffic::Reads, 1)?;
    let [origin, destination, date] = ["origin", "destination", "date"].map(|it| asked.take(it));
    let request = api::SearchRequest { origin, destination, date, max_staleness: None };
    as_json("SearchResponse", &router.search(&request, Instant::now() + DEFAULT_PATIENCE).await?)
}

async fn run(router: Arc<Router>, mut asked: Asked) -> Outcome<Value> {
    let id = api::RunId { train_id: asked.take("train"), service_date: asked.take("date") };
    let (run, view) = (fields::run("run", Some(&id))?, router.view().await?);
    let overview = router.overview(&view, run, true, Instant::now() + DEFAULT_PATIENCE).await?;
    let chart =
        overview.stock.chart(&overview.held, router.cluster.catalog.now().unwrap_or_default());
    let place = |ChartRow { place, class, legs }| {
        let legs: String = legs.into_iter().map(letter).collect();
        json!({ "car": *place.car, "seat": *place.seat, "seatClass": *class, "legs": legs })
    };
    let places: Vec<_> = chart.into_iter().map(place).collect();
    let run = as_json("Run", &operations::render::run(&view, &overview)?)?;
    Ok(json!({ "run": run, "places": places }))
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

async fn ring(router: Arc<Router>, _: Asked) -> Outcome<Value> {
    let status = cluster::status(&router.cluster, router.topology().await?).await;
    let topology = router.topology().await?;
    let names: HashMap<_, _> = topology.shards.iter().map(|it| (it.id, &it.name)).collect();
    let wanted: Vec<_> = topology.wanted_owners().iter().map(|shard| shard.0).collect();
    let moving: Vec<_> = topology.moves.iter().flat_map(|it| &it.slots).collect();
    Ok(json!({
        "status": as_json("GetStatusResponse", &status)?,
        "ring": { "names": names, "owners": topology.owners, "wanted": wanted, "moving": moving },
    }))
}

/// A `railstock.v1` message, with every field present.
fn as_json(name: &str, message: &impl Message) -> Outcome<Value> {
    let message = reflected(name, message)?;
    let options =
        SerializeOptions::new().skip_default_fields(false).stringify_64_bit_integers(false);
    let value = message.serialize_with_options(serde_json::value::Serializer, &options);
    Ok(value.map_err(Malformed::new)?)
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
