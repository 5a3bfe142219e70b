//! What the services' handlers share: deadlines, streams of responses, and work that must finish.

use std::time::Duration;

use futures::stream::{BoxStream, poll_fn};
use railstock_proto::internal as pb;
use railstock_proto::serving::Encoded;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tonic::{Request, Response, Status};
use tracing::Instrument;

use crate::failure::{Outcome, Reason};
use crate::gate::Pass;
use crate::limits::{DEFAULT_TIMEOUT, MAX_TIMEOUT, REASON_BYTES};
use crate::request::fields;
use crate::seller::Seller;

pub(super) type Rpc<T> = Result<Response<T>, Status>;
pub(super) type Responses<T> = BoxStream<'static, Result<T, Status>>;
pub(super) type Responder<T> = mpsc::Sender<Result<T, Status>>;

/// A stream of responses that a task of its own fills.
pub(super) fn responses<T: Send + 'static>(capacity: usize) -> (Responder<T>, Responses<T>) {
    let (sender, mut receiver) = mpsc::channel(capacity);
    (sender, Box::pin(poll_fn(move |context| receiver.poll_recv(context))))
}

/// Runs work of several steps to its end even if its caller goes, which drops the handler. A
/// journey that stopped half-way would keep its places until its preparation lapsed.
pub(super) async fn to_completion<T: Send + 'static>(
    work: impl Future<Output = Outcome<T>> + Send + 'static,
) -> Outcome<T> {
    tokio::spawn(work.in_current_span()).await.map_err(|cause| Reason::Internal.because(cause))?
}

/// Who a call is for, and when to give up on it.
#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) seller: Seller,
    pub(crate) deadline: Instant,
}

impl Context {
    pub(super) fn of<T>(request: &Request<T>) -> Context {
        Context { seller: Pass::seller(request.extensions().get()), deadline: deadline(request) }
    }
}

/// Keeps the encoded response to a batch of one.
pub(super) fn keep_response(kept: &mut Vec<Outcome<Encoded>>, response: Outcome<&[u8]>) {
    kept.push(response.map(|bytes| Encoded(bytes.to_vec().into())));
}

/// For a run's history.
pub(super) fn note<T>(request: &Request<T>, reason: &str) -> Outcome<pb::Note> {
    let reason = fields::optional("reason", reason, REASON_BYTES)?.into();
    Ok(pb::Note { actor: Pass::actor(request.extensions().get()).into(), reason })
}

/// How long the caller will wait, if it says.
pub(super) fn timeout<T>(request: &Request<T>) -> Option<Duration> {
    grpc_timeout(request.metadata().get("grpc-timeout")?.to_str().ok()?)
}

pub(super) fn deadline<T>(request: &Request<T>) -> Instant {
    deadline_after(timeout(request).unwrap_or(DEFAULT_TIMEOUT))
}

/// When to give up on a call: a little before its caller does, so that the caller hears why.
pub(super) fn deadline_after(timeout: Duration) -> Instant {
    let timeout = timeout.min(MAX_TIMEOUT);
    Instant::now() + timeout - (timeout / 20).min(Duration::from_millis(100))
}

fn grpc_timeout(header: &str) -> Option<Duration> {
    let (amount, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(60 * 60),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(amount.parse().ok()?)
}
