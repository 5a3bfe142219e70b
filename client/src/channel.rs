//! A connection to one router, which hides that the router retires it from time to time.
//!
//! A request that crosses the router's GOAWAY is never looked at, and gRPC's other libraries send it
//! again. tonic does not, so this keeps what a request has sent until its response begins.

use std::error::Error;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::future::BoxFuture;
use http_body::Frame;
use parking_lot::Mutex;
use tonic::body::Body;
use tonic::codegen::http::{Request, Response};
use tonic::{Status, transport};
use tower::{Service, ServiceExt};

use crate::credentials::Credentials;

/// One is enough, unless the next connection is retired too before the request is on it.
const RESENDS: usize = 3;
/// Flow control stops a request that nobody reads well short of this.
const KEPT_BYTES: usize = 8 << 20;

/// A connection that sends the token with each call, for the clients that tonic generates.
#[derive(Clone)]
pub struct Channel {
    inner: transport::Channel,
    credentials: Credentials,
}

impl Channel {
    pub fn new(inner: transport::Channel, credentials: Credentials) -> Channel {
        Channel { inner, credentials }
    }
}

impl Service<Request<Body>> for Channel {
    type Response = Response<Body>;
    type Error = transport::Error;
    type Future = BoxFuture<'static, Result<Response<Body>, transport::Error>>;

    /// Each attempt waits for room itself.
    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), transport::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        self.credentials.authorize(request.headers_mut());
        let (mut inner, (head, rest)) = (self.inner.clone(), request.into_parts());
        let recording = Recording { rest, kept: Some(Vec::new()), bytes: 0, attempt: 0 };
        let recording = Arc::new(Mutex::new(recording));
        Box::pin(async move {
            let mut attempt = 0;
            loop {
                let body = Body::new(Playback { recording: recording.clone(), attempt, next: 0 });
                let request = Request::from_parts(head.clone(), body);
                let outcome = inner.ready().await?.call(request).await;
                let may_resend =
                    attempt < RESENDS && outcome.as_ref().is_err_and(|it| was_unseen(it));
                let mut recording = recording.lock();
                if !may_resend || recording.kept.is_none() {
                    recording.bytes = KEPT_BYTES;
                    return outcome;
                }
                attempt += 1;
                recording.attempt = attempt;
            }
        })
    }
}

/// Whether the request was still queued when its connection ended, or came after the last that the
/// router took.
fn was_unseen(error: &(dyn Error + 'static)) -> bool {
    let is_retired = |it: &h2::Error| {
        it.is_go_away() && it.is_remote() && it.reason() == Some(h2::Reason::NO_ERROR)
    };
    error.downcast_ref().is_some_and(hyper::Error::is_canceled)
        || error.downcast_ref().is_some_and(is_retired)
        || error.source().is_some_and(was_unseen)
}

struct Recording {
    rest: Body,
    /// All that has been taken from `rest`, until more comes after `bytes` has reached its limit.
    kept: Option<Vec<Bytes>>,
    bytes: usize,
    /// Only this one may read, though an earlier one's connection may still be polling.
    attempt: usize,
}

/// The body of one attempt.
struct Playback {
    recording: Arc<Mutex<Recording>>,
    attempt: usize,
    next: usize,
}

impl http_body::Body for Playback {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Playback { recording, attempt, next } = self.get_mut();
        let Recording { rest, kept, bytes, attempt: latest } = &mut *recording.lock();
        if attempt != latest {
            return Poll::Ready(Some(Err(Status::cancelled("the request has been sent again"))));
        }
        if let Some(data) = kept.as_ref().and_then(|kept| kept.get(*next)) {
            *next += 1;
            return Poll::Ready(Some(Ok(Frame::data(data.clone()))));
        }
        let Some(frame) = ready!(Pin::new(&mut *rest).poll_frame(context)) else {
            // A stream that has ended must not be polled by the next attempt.
            *rest = Body::empty();
            return Poll::Ready(None);
        };
        let data = frame.as_ref().ok().and_then(Frame::data_ref).filter(|_| *bytes < KEPT_BYTES);
        match (kept.as_mut(), data) {
            (Some(kept), Some(data)) => {
                kept.push(data.clone());
                (*next, *bytes) = (*next + 1, *bytes + data.len());
            }
            _ => *kept = None,
        }
        Poll::Ready(Some(frame))
    }
}
