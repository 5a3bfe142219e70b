//! One router: how busy and how well it is, and one attempt at a call to it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use railstock_proto::serving::{EXCHANGED_BYTES, Encoded};
use tokio::time::Instant;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::{Request, Status};
use tonic_prost::ProstCodec;

use crate::channel::Channel;
use crate::error::Error;
use crate::stream::Stream;

/// A page of long runs, or every booking of a cancelled one, is more than tonic's default.
const RESPONSE_BYTES: usize = 256 << 20;
/// What a stream adds to a request.
const ENVELOPE_BYTES: usize = 64;
/// After a failure, other routers are preferred for this long. It at least doubles while the router stays
/// silent, since finding that out can cost a call its whole timeout.
const REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(60);
/// A router that is too old for streams, or has too many, gets unary calls for this long.
const UNARY_AFTER_REFUSAL: Duration = Duration::from_secs(10);

pub(crate) struct Router {
    pub(crate) channel: Channel,
    attempts: AtomicUsize,
    /// When its last rest began, and how long that is.
    rest: Mutex<Option<(Instant, Duration)>>,
    stream: Mutex<Option<Stream>>,
}

/// A call, as it is sent each time.
pub(crate) struct Attempt {
    pub(crate) path: &'static str,
    /// It is `None` unless the call is for the stream.
    pub(crate) field: Option<u32>,
    pub(crate) request: Encoded,
    pub(crate) timeout: Option<Duration>,
}

/// Counts an attempt for as long as it lasts.
struct UnderWay<'a>(&'a AtomicUsize);

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Router {
    pub(crate) fn new(channel: Channel) -> Router {
        Router { channel, attempts: 0.into(), rest: Mutex::default(), stream: Mutex::default() }
    }

    /// The router with the least of this gets the next call.
    pub(crate) fn burden(&self) -> (bool, usize) {
        let is_resting = self.rest.lock().is_some_and(|(since, rest)| since.elapsed() < rest);
        (is_resting, self.attempts.load(Relaxed))
    }

    /// Takes what came of an attempt.
    pub(crate) fn note(&self, error: Option<&Error>) {
        let mut known = self.rest.lock();
        *known = error.filter(|error| error.is_transient()).map(|error| match *known {
            _ if error.reason().is_some() => (Instant::now(), REST),
            // Calls that were under way together count as one failure.
            Some((since, rest)) if since.elapsed() < rest => (since, rest),
            Some((since, rest)) => {
                (Instant::now(), since.elapsed().max(2 * rest).min(LONGEST_REST))
            }
            None => (Instant::now(), REST),
        });
    }

    pub(crate) async fn call(&self, attempt: &Attempt) -> Result<Bytes, Error> {
        self.attempts.fetch_add(1, Relaxed);
        let _under_way = UnderWay(&self.attempts);
        let limit = attempt.timeout.unwrap_or(Duration::MAX);
        let outcome = tokio::time::timeout(limit, self.send(attempt)).await;
        let late = |_| Err(Status::deadline_exceeded("the router did not answer in time").into());
        let outcome = outcome.unwrap_or_else(late);
        self.note(outcome.as_ref().err());
        outcome
    }

    async fn send(&self, attempt: &Attempt) -> Result<Bytes, Error> {
        let Attempt { field, request, timeout, .. } = attempt;
        if let Some(field) = field.filter(|_| request.0.len() + ENVELOPE_BYTES <= EXCHANGED_BYTES)
            && let Some(stream) = self.stream()
            && let Some(outcome) = stream.call(field, request.clone(), *timeout).await
        {
            return outcome;
        }
        Ok(Box::pin(self.send_unary(attempt)).await?)
    }

    async fn send_unary(&self, attempt: &Attempt) -> Result<Bytes, Status> {
        let (mut grpc, mut request) = (self.grpc(), Request::new(attempt.request.clone()));
        attempt.timeout.into_iter().for_each(|timeout| request.set_timeout(timeout));
        grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
        let path = PathAndQuery::from_static(attempt.path);
        let Encoded(response) =
            grpc.unary(request, path, ProstCodec::default()).await?.into_inner();
        Ok(response)
    }

    fn stream(&self) -> Option<Stream> {
        let mut stream = self.stream.lock();
        let refused = stream.as_ref().and_then(Stream::refused);
        if refused.is_some_and(|at| at.elapsed() < UNARY_AFTER_REFUSAL) {
            return None;
        }
        stream.take_if(|stream| stream.is_spent());
        Some(stream.get_or_insert_with(|| Stream::open(self.grpc())).clone())
    }

    fn grpc(&self) -> Grpc<Channel> {
        Grpc::new(self.channel.clone()).max_decoding_message_size(RESPONSE_BYTES)
    }
}
