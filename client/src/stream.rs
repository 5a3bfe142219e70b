//! One Exchange stream, which any number of callers share.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use railstock_proto::api::Failure;
use railstock_proto::serving::{Encoded, Fields};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::{Request, Status, Streaming};
use tonic_prost::ProstCodec;

use crate::channel::Channel;
use crate::error::Error;

/// Calls that have yet to be written. Further callers wait, within their timeouts.
const QUEUED_CALLS: usize = 1_024;
/// A stream stays on its connection even when the router has retired that, and cannot tell. A new one
/// costs no round trip, and goes where new calls do.
const LIFETIME: Duration = Duration::from_secs(10);

/// Dropping it says that the router has not taken the call.
type Caller = oneshot::Sender<Result<Bytes, Error>>;

struct Queued {
    field: u32,
    request: Encoded,
    timeout: Option<Duration>,
    caller: Caller,
}

/// An ExchangeResponse whose responses are left for their callers to decode.
#[derive(prost::Message)]
struct Answer {
    #[prost(uint64, tag = "1")]
    tag: u64,
    #[prost(oneof = "Outcome", tags = "2, 3, 4, 5, 6, 7")]
    outcome: Option<Outcome>,
}

#[derive(prost::Oneof)]
enum Outcome {
    #[prost(message, tag = "2")]
    Failure(Failure),
    #[prost(bytes = "bytes", tag = "3")]
    Book(Bytes),
    #[prost(bytes = "bytes", tag = "4")]
    Confirm(Bytes),
    #[prost(bytes = "bytes", tag = "5")]
    Cancel(Bytes),
    #[prost(bytes = "bytes", tag = "6")]
    GetAvailability(Bytes),
    #[prost(bytes = "bytes", tag = "7")]
    Search(Bytes),
}

/// The stream ends when the last clone is dropped.
#[derive(Clone)]
pub(crate) struct Stream {
    queue: mpsc::Sender<Queued>,
    opened: Instant,
    refused: Arc<OnceLock<Instant>>,
}

/// The calls on their way. The router answers each by its deadline, so none is here for long.
struct Calls {
    queue: mpsc::Receiver<Queued>,
    sent: BTreeMap<u64, Caller>,
    last_tag: u64,
}

impl Stream {
    /// Calls can be made at once, before the router has answered.
    pub(crate) fn open(grpc: Grpc<Channel>) -> Stream {
        let (sender, queue) = mpsc::channel(QUEUED_CALLS);
        let calls = Arc::new(Mutex::new(Calls { queue, sent: BTreeMap::new(), last_tag: 0 }));
        let stream = Stream { queue: sender, opened: Instant::now(), refused: Arc::default() };
        let refused = stream.refused.clone();
        tokio::spawn(async move {
            let failure = match exchange(grpc, calls.clone()).await.map_err(Error::from) {
                Ok(answers) => Some(deliver(answers, &calls).await),
                Err(error) if error.was_turned_away() => {
                    refused.set(Instant::now()).ok();
                    None
                }
                Err(error) => Some(error),
            };
            calls.lock().end(failure);
        });
        stream
    }

    /// Whether further calls need a new one. Those that it has taken are still answered.
    pub(crate) fn is_spent(&self) -> bool {
        self.queue.is_closed() || self.opened.elapsed() > LIFETIME
    }

    /// When the router would not open it.
    pub(crate) fn refused(&self) -> Option<Instant> {
        self.refused.get().copied()
    }

    /// Returns `None` if the stream ended before the router had taken the call.
    pub(crate) async fn call(
        &self,
        field: u32,
        request: Encoded,
        timeout: Option<Duration>,
    ) -> Option<Result<Bytes, Error>> {
        let (caller, mut answer) = oneshot::channel();
        self.queue.send(Queued { field, request, timeout, caller }).await.ok()?;
        // A call that is queued just as the stream ends is never looked at.
        tokio::select! {
            biased;
            answer = &mut answer => answer.ok(),
            () = self.queue.closed() => answer.try_recv().ok(),
        }
    }
}

async fn exchange(
    mut grpc: Grpc<Channel>,
    calls: Arc<Mutex<Calls>>,
) -> Result<Streaming<Answer>, Status> {
    let requests = futures::stream::poll_fn(move |context| calls.lock().poll_request(context));
    let path = PathAndQuery::from_static("/railstock.v1.InventoryService/Exchange");
    grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
    Ok(grpc.streaming(Request::new(requests), path, ProstCodec::default()).await?.into_inner())
}

/// Returns the failure of the calls that are left without an answer.
async fn deliver(mut answers: Streaming<Answer>, calls: &Mutex<Calls>) -> Error {
    use Outcome::*;
    let status = loop {
        let Answer { tag, outcome } = match answers.message().await {
            Ok(Some(answer)) => answer,
            Ok(None) => break Status::unavailable("the router ended the stream"),
            Err(status) => break status,
        };
        let outcome = match outcome {
            Some(Book(it) | Confirm(it) | Cancel(it) | GetAvailability(it) | Search(it)) => Ok(it),
            Some(Failure(failure)) => Err(failure.into()),
            None => Err(Status::internal("an answer is empty").into()),
        };
        let caller = calls.lock().sent.remove(&tag);
        caller.map(|caller| caller.send(outcome));
    };
    // Whatever ended the stream, it was no answer to these calls.
    Status::unavailable(Error::from(status).to_string()).into()
}

impl Calls {
    fn poll_request(&mut self, context: &mut Context) -> Poll<Option<Encoded>> {
        while let Some(call) = ready!(self.queue.poll_recv(context)) {
            if call.caller.is_closed() {
                continue;
            }
            self.last_tag += 1;
            self.sent.insert(self.last_tag, call.caller);
            let mut request = Fields::with_capacity(call.request.0.len() + 32);
            request.number(1, self.last_tag);
            request.groups(2, call.timeout, |duration, timeout| {
                duration.number(1, timeout.as_secs().min(i64::MAX as u64));
                duration.number(2, timeout.subsec_nanos());
            });
            request.bytes(call.field, &call.request.0);
            return Poll::Ready(Some(request.finish()));
        }
        Poll::Ready(None)
    }

    /// With no `failure`, the router has taken none of the calls.
    fn end(&mut self, failure: Option<Error>) {
        for caller in std::mem::take(&mut self.sent).into_values() {
            failure.clone().map(|failure| caller.send(Err(failure)));
        }
        self.queue.close();
        while self.queue.try_recv().is_ok() {}
    }
}
