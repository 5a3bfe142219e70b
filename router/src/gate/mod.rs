//! The gate is the middleware that every call passes before it is decoded. It checks the call's
//! token and its rate, receives it within limits, sheds it if the queues are full, and counts and traces it.
//! `methods` says what each call needs.

mod intake;
mod lists;
mod methods;
mod pass;
mod rates;
mod token_file;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use futures::StreamExt;
use http_body_util::BodyExt;
use railstock_net::traces;
use tokio::sync::Semaphore;
use tonic::{Code, Status};
use tracing::Instrument;

pub(crate) use self::intake::{Intake, exchanged_bytes};
use self::methods::{Arrival, Method};
pub(crate) use self::pass::{Access, Pass};
pub use self::token_file::TokensError;
pub use self::tokens::Tokens;
use crate::dispatch::Dispatcher;
use crate::failure::{Failure, Outcome};
use crate::limits::REQUEST_BYTES;
use crate::metrics::{Calls, Metrics};
use crate::seller::Seller;

/// How long a refused request is read for, since a stream may never end.
const DISCARD_TIMEOUT: Duration = Duration::from_millis(250);

pub(crate) struct Gate {
    pub(crate) tokens: Arc<Tokens>,
    pub(crate) intake: Intake,
    pub(crate) health_watches: Arc<Semaphore>,
    pub(crate) metrics: Metrics,
    pub(crate) dispatcher: Arc<Dispatcher>,
}

impl Gate {
    /// Does for calls that came together on a stream what [`guard`] does for a unary call to `path`.
    pub(crate) fn admit(
        &self,
        path: &str,
        pass: Option<&Pass>,
        calls: usize,
    ) -> (Calls<'_>, Outcome<Seller>) {
        let (method, _) = Method::at(path);
        let pass =
            pass.zip(method.access).map(|(pass, it)| self.tokens.check_again(pass, it, calls));
        let admitted = pass.transpose().and_then(|pass| {
            let seller = Pass::seller(pass.as_ref());
            let room = |(traffic, _)| self.dispatcher.check_room(traffic, &seller.name, calls);
            method.load.map_or(Ok(()), room).map(|()| seller)
        });
        (self.metrics.begin(method.name, calls), admitted)
    }
}

pub(crate) async fn guard(
    State(gate): State<Arc<Gate>>,
    mut request: Request,
    next: Next,
) -> Response {
    let (method, arrival) = Method::at(request.uri().path());
    let mut call = gate.metrics.begin(method.name, 1);
    let response = match method.access.map(|access| gate.tokens.check(request.headers(), access)) {
        None if method.name == "Watch" => watch_health(&gate, method, arrival, request, next).await,
        None => answer(&gate, method, arrival, request, next).await,
        Some(Err(failure)) => refuse(request, failure).await,
        Some(Ok(pass)) => {
            if let Some(pass) = pass {
                request.extensions_mut().insert(pass);
            }
            let span = traces::answering(request.uri().path(), request.headers());
            let response =
                answer(&gate, method, arrival, request, next).instrument(span.clone()).await;
            let code = code(&response);
            span.record("rpc.grpc.status_code", code as i64);
            if matches!(code, Code::Unavailable | Code::Internal) {
                span.record("otel.status_code", "ERROR");
            }
            response
        }
    };
    call.end(code(&response));
    response
}

async fn answer(
    gate: &Gate,
    method: &Method,
    arrival: &Arrival,
    mut request: Request,
    next: Next,
) -> Response {
    let lists = match arrival {
        Arrival::Streamed => return next.run(request).await,
        Arrival::Small => None,
        Arrival::Whole(lists) => Some(lists),
    };
    let seller = Pass::seller(request.extensions().get()).name;
    let check_room = || {
        let check = |(traffic, items)| gate.dispatcher.check_room(traffic, &seller, items);
        method.load.map_or(Ok(()), check)
    };
    // The first look spares a flood the copying. Without the second, all the batches on their way
    // would be given the same room.
    let admit = async {
        check_room()?;
        let share = gate.intake.receive(&mut request, lists).await;
        check_room().and(share)
    };
    match admit.await {
        Ok(_share) => next.run(request).await,
        Err(failure) => refuse(request, failure).await,
    }
}

/// It needs no token and lasts for ever, so only so many may be open.
async fn watch_health(
    gate: &Gate,
    method: &Method,
    arrival: &Arrival,
    request: Request,
    next: Next,
) -> Response {
    let Ok(place) = gate.health_watches.clone().try_acquire_owned() else {
        return refuse(request, Failure::overloaded()).await;
    };
    let keep = move |frame| {
        let _kept = &place;
        frame
    };
    answer(gate, method, arrival, request, next).await.map(|body| Body::new(body.map_frame(keep)))
}

/// A request that is left unread resets its stream, and h2 closes a connection with many of those.
async fn refuse(request: Request, failure: Failure) -> Response {
    let discarding = async {
        let (mut pieces, mut bytes) = (request.into_body().into_data_stream(), 0);
        while bytes <= REQUEST_BYTES
            && let Some(Ok(piece)) = pieces.next().await
        {
            bytes += piece.len();
        }
    };
    tokio::time::timeout(DISCARD_TIMEOUT, discarding).await.ok();
    Status::from(failure).into_http()
}

/// For a stream, this is the status with which it opened.
fn code(response: &Response) -> Code {
    response.extensions().get::<Status>().map_or(Code::Ok, Status::code)
}
