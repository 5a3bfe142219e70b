//! The gate is the middleware that every call passes before it is decoded. It checks the call's
//! token, sheds it if the queues are full, and counts and traces it. `methods` says what each call
//! needs.

mod methods;
mod token_file;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use futures::{StreamExt, stream};
use railstock_net::traces;
use tonic::{Code, Status};
use tracing::Instrument;

use self::methods::Method;
pub(crate) use self::token_file::Role;
pub use self::token_file::TokensError;
pub(crate) use self::tokens::Pass;
pub use self::tokens::Tokens;
use crate::dispatch::Dispatcher;
use crate::failure::Failure;
use crate::limits::REQUEST_BYTES;
use crate::metrics::Metrics;

/// How long a refused request is read for, since a stream may never end.
const DISCARD_TIMEOUT: Duration = Duration::from_millis(250);

pub(crate) struct Gate {
    pub(crate) tokens: Arc<Tokens>,
    pub(crate) metrics: Metrics,
    pub(crate) dispatcher: Arc<Dispatcher>,
}

pub(crate) async fn guard(
    State(gate): State<Arc<Gate>>,
    mut request: Request,
    next: Next,
) -> Response {
    let method = Method::at(request.uri().path());
    let call = gate.metrics.begin(method.name);
    let response = match method.role.map(|role| gate.tokens.check(request.headers(), role)) {
        None => next.run(request).await,
        Some(Err(failure)) => refuse(request, failure).await,
        Some(Ok(pass)) => {
            if let Some(pass) = pass {
                request.extensions_mut().insert(pass);
            }
            let span = traces::answering(request.uri().path(), request.headers());
            let response = answer(&gate, method, request, next).instrument(span.clone()).await;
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

async fn answer(gate: &Gate, method: Method, mut request: Request, next: Next) -> Response {
    let Some((traffic, items)) = method.load else { return next.run(request).await };
    // A batch must arrive first, or all those on their way would be given the same room.
    if items > 1 {
        *request.body_mut() = arrived(std::mem::take(request.body_mut())).await;
    }
    match gate.dispatcher.check_room(traffic, items) {
        Ok(()) => next.run(request).await,
        Err(failure) => refuse(request, failure).await,
    }
}

/// The same body, once it is all here or is known to be too large.
async fn arrived(body: Body) -> Body {
    let (mut rest, mut pieces, mut bytes) = (body.into_data_stream().fuse(), Vec::new(), 0);
    while bytes <= REQUEST_BYTES
        && let Some(piece) = rest.next().await
    {
        // An error ends it, and an empty piece takes memory too.
        bytes += piece.as_ref().map_or(REQUEST_BYTES + 1, |it| it.len().max(size_of_val(it)));
        pieces.push(piece);
    }
    Body::from_stream(stream::iter(pieces).chain(rest))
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
