//! Exchange carries many calls on one stream.
//!
//! Requests that are ready together are sorted into `group`s, and each group is answered by the code
//! that answers a batch. A stream has no queue of its own. It works only when gRPC has room
//! for an answer, and reads only when no answer is ready and its `window` has room. So a caller that
//! sends too fast, or reads too slowly, is made to wait, and the `watchdog` ends one that never reads.

mod call;
mod group;
mod watchdog;
mod window;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::{self, FuturesUnordered};
use futures::{FutureExt, StreamExt, TryStreamExt};
use railstock_proto::serving::{EXCHANGED_BYTES, Encoded};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Request, Status, Streaming};

use self::call::Call;
pub(super) use self::group::Handlers;
use self::group::{Caller, Group};
use self::watchdog::while_read;
use self::window::{Ticket, Window};
use crate::failure::{Failure, Outcome, Reason};
use crate::gate::{Pass, exchanged_bytes};
use crate::limits::EXCHANGES;
use crate::request::messages::unreadable;
use crate::room::{Room, Share};
use crate::services::rpc::{Responses, timeout};
use crate::views::Views;

/// What a router's streams share.
pub(super) struct Exchange {
    handlers: Arc<Handlers>,
    views: Arc<Views>,
    places: Arc<Room>,
    stopping: CancellationToken,
}

impl Exchange {
    pub(super) fn new(handlers: Handlers, views: Arc<Views>, stopping: CancellationToken) -> Self {
        let places = Room::new(EXCHANGES);
        Exchange { handlers: Arc::new(handlers), views, places, stopping }
    }

    pub(super) fn open(&self, call: Request<Streaming<Encoded>>) -> Outcome<Responses<Encoded>> {
        let place =
            self.places.take(&Pass::seller(call.extensions().get()).name, 1).ok_or_else(|| {
                Reason::Overloaded.because(format_args!(
                    "this router serves {EXCHANGES} streams, of which a seller gets up to half"
                ))
            })?;
        let ends = timeout(&call).and_then(|timeout| Instant::now().checked_add(timeout));
        let (metadata, extensions, requests) = call.into_parts();
        let (pass, watched) =
            (extensions.get::<Pass>().cloned(), extensions.get::<Pass>().cloned());
        let (gate, stopping) = (self.handlers.gate.clone(), self.stopping.clone());
        let interruption = async move {
            tokio::select! {
                biased;
                failure = gate.tokens.revocation(watched.as_ref()) => failure,
                () = stopping.cancelled() => Reason::Unavailable
                    .because("the router is stopping; send what has no answer to another"),
            }
        };
        let handlers = self.handlers.clone();
        let session = Session {
            caller: Arc::new(Caller { handlers, pass, headers: metadata.into_headers(), ends }),
            views: self.views.clone(),
            requests: Some(requests),
            interruption: interruption.boxed(),
            failure: None,
            running: FuturesUnordered::new(),
            window: Window::default(),
            place,
        };
        let groups = stream::try_unfold(session, |mut session| async move {
            Ok::<_, Status>(session.next().await?.map(|answers| (answers, session)))
        });
        Ok(while_read(groups.map_ok(|it| stream::iter(it).map(Ok)).try_flatten().boxed()))
    }
}

/// The state of one stream.
struct Session {
    caller: Arc<Caller>,
    views: Arc<Views>,
    /// It is `None` once no more are to be read.
    requests: Option<Streaming<Encoded>>,
    interruption: BoxFuture<'static, Failure>,
    /// What the stream ends with, when the calls that it has read are answered.
    failure: Option<Failure>,
    running: FuturesUnordered<BoxFuture<'static, (Ticket, Vec<Encoded>)>>,
    window: Window,
    place: Share,
}

impl Session {
    /// The answers to one group, or `None` at the end.
    async fn next(&mut self) -> Outcome<Option<Vec<Encoded>>> {
        loop {
            let streams = self.place.room().taken();
            let (room, is_open) = (self.window.room(streams), self.requests.is_some());
            let request = async { self.requests.as_mut()?.next().await };
            tokio::select! {
                biased;
                Some((ticket, answers)) = self.running.next() => {
                    self.window.release(ticket);
                    return Ok(Some(answers));
                }
                failure = &mut self.interruption, if is_open => self.close(Some(failure)),
                first = request, if is_open && room > 0 => self.start(first, room),
                () = self.window.relief(), if is_open && room == 0 => {}
                else => return self.failure.take().map_or(Ok(None), Err),
            }
        }
    }

    fn close(&mut self, failure: Option<Failure>) {
        (self.requests, self.failure) = (None, failure);
    }

    /// Starts `first`, and those that are ready behind it for as long as there is room.
    fn start(&mut self, first: Option<Result<Encoded, Status>>, mut room: usize) {
        let (routing, mut groups) = (self.views.routing(), BTreeMap::<_, Group>::new());
        let mut ready = Some(first);
        while let Some(received) = ready {
            match received.map(decode) {
                Some(Ok((request, bytes))) => {
                    room = room.saturating_sub(bytes);
                    match Group::key(&request, routing.as_ref()) {
                        Some(key) => groups.entry(key).or_default().add(request, bytes),
                        None => self.run(bytes, Group::of(request, bytes)),
                    }
                }
                end => self.close(end.and_then(Result::err)),
            }
            let requests = self.requests.as_mut().filter(|_| room > 0);
            ready = requests.and_then(|requests| requests.next().now_or_never());
        }
        for ((shard, ..), group) in groups {
            // A silent shard's queue bounds its calls. In the window they would hold up all others.
            let is_silent = self.caller.handlers.gate.dispatcher.is_silent(shard);
            self.run(if is_silent { 0 } else { group.bytes }, group);
        }
    }

    fn run(&mut self, bytes: usize, group: Group) {
        let ticket = self.window.take(bytes);
        self.running.push(group.answer(self.caller.clone()).map(move |it| (ticket, it)).boxed());
    }
}

/// Also gives about how much memory the call will take.
fn decode(received: Result<Encoded, Status>) -> Outcome<(Call, usize)> {
    let Encoded(message) = received.map_err(|status| match status.code() {
        Code::OutOfRange | Code::ResourceExhausted => Reason::LimitExceeded.because(format_args!(
            "a request on a stream may have {EXCHANGED_BYTES} bytes; make a unary call for a larger"
        )),
        _ => Reason::Unavailable.because(format_args!("the stream broke: {}", status.message())),
    })?;
    Ok((Call::read(&message).map_err(unreadable)?, exchanged_bytes(&message)))
}
