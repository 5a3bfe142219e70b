//! Receives a request whole before it is decoded, within limits of time and of memory.
//!
//! Requests share one budget, which each pays into as its bytes arrive, and again for what its lists
//! will take once decoded. A small request that arrives promptly is free, so no others can keep a
//! sale out.

use std::io::Read;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use bytes::{Buf, BytesMut};
use flate2::bufread::GzDecoder;
use futures::StreamExt;
use http_body_util::BodyDataStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;

use super::lists::Lists;
use crate::failure::{Failure, Outcome, Reason};
use crate::limits::{
    HEALTH_INTAKE_BYTES, INTAKE_BYTES, LIST_ELEMENTS, REQUEST_BYTES, SMALL_REQUEST_BYTES,
    UPLOAD_TIMEOUT,
};
use crate::reflection::API;
use crate::request::messages::unreadable;

/// About what one element of a list takes once it is decoded.
const ELEMENT_BYTES: usize = 256;
/// About what a call on a stream takes, beside its request.
const CALL_BYTES: usize = 2 << 10;
/// A request that costs more keeps its share until it is answered.
const ORDINARY_BATCH_BYTES: usize = 2 << 20;
/// A request that takes longer than this to arrive pays for its small body, task and stream.
const PROMPTLY: Duration = Duration::from_millis(100);
const STALLED_BYTES: u32 = 32 << 10;
/// Each gRPC message comes after a flag and its length.
const PREFIX_BYTES: usize = 5;
const COMPRESSED: u8 = 1;

pub(crate) struct Intake {
    budget: Arc<Semaphore>,
    /// Stalled health checks need no token, so they must not use up the others' budget.
    health_budget: Arc<Semaphore>,
}

/// A request's share of the budget.
#[derive(Default)]
pub(super) struct Share(Option<OwnedSemaphorePermit>);

impl Default for Intake {
    fn default() -> Intake {
        let budget = |bytes| Arc::new(Semaphore::new(bytes));
        Intake { budget: budget(INTAKE_BYTES), health_budget: budget(HEALTH_INTAKE_BYTES) }
    }
}

impl Intake {
    /// Replaces the body by all its bytes. With no `lists`, only a small request is taken.
    pub(super) async fn receive(
        &self,
        request: &mut Request,
        lists: Option<&Lists>,
    ) -> Outcome<Share> {
        let is_gzip = request.headers().get("grpc-encoding").is_some_and(|it| it == "gzip");
        let body = request.body_mut();
        let mut share = Share::default();
        let budget = if lists.is_some() { &self.budget } else { &self.health_budget };
        let mut bytes = tokio::select! {
            biased;
            bytes = self.read(body, lists.is_some(), &mut share) => bytes?,
            failure = lose_patience(budget) => return Err(failure),
        };
        if is_gzip {
            bytes = self.inflate(&bytes, lists.is_some(), &mut share)?;
        }
        if let Some(lists) = lists.filter(|_| bytes.len() > SMALL_REQUEST_BYTES) {
            let elements = count(lists, &bytes);
            if elements > LIST_ELEMENTS {
                return Err(Reason::LimitExceeded.because(format_args!(
                    "the request's lists have over {LIST_ELEMENTS} elements in all"
                )));
            }
            self.charge(&mut share, elements * ELEMENT_BYTES)?;
        }
        *body = bytes.freeze().into();
        // The queues bound ordinary batches from here on. If those kept their shares, the ones that
        // wait for a shard that is down would crowd out the rest.
        share.0.take_if(|held| held.num_permits() <= ORDINARY_BATCH_BYTES);
        Ok(share)
    }

    /// It stops at a message that is too large, and leaves tonic to say so.
    async fn read(
        &self,
        body: &mut Body,
        may_be_large: bool,
        share: &mut Share,
    ) -> Outcome<BytesMut> {
        // The body is only borrowed, so that what is left of a refused one can be discarded.
        let (mut pieces, mut bytes) = (BodyDataStream::new(body), BytesMut::new());
        while let Some(piece) = pieces.next().await {
            let piece =
                piece.map_err(|_| Reason::Unavailable.because("the request was cut short"))?;
            bytes.extend_from_slice(&piece);
            if declared_length(&bytes) > Some(REQUEST_BYTES) {
                break;
            }
            self.admit(bytes.len(), piece.len(), may_be_large, share)?;
        }
        Ok(bytes)
    }

    /// tonic could do this, but only after the budget and the count of lists had seen a small request.
    fn inflate(
        &self,
        mut messages: &[u8],
        may_be_large: bool,
        share: &mut Share,
    ) -> Outcome<BytesMut> {
        let (mut plain, mut piece) = (BytesMut::new(), [0; SMALL_REQUEST_BYTES]);
        while let Some(message) = next_message(&mut messages) {
            let (mut rest, start) = (&message[PREFIX_BYTES..], plain.len());
            let mut gzip = (message[0] == COMPRESSED).then(|| GzDecoder::new(rest));
            let source: &mut dyn Read = gzip.as_mut().map_or(&mut rest, |gzip| gzip);
            plain.extend_from_slice(&[0; PREFIX_BYTES]);
            while let size @ 1.. = source.read(&mut piece).map_err(unreadable)? {
                self.admit(plain.len() + size, size, may_be_large, share)?;
                plain.extend_from_slice(&piece[..size]);
            }
            let length = (plain.len() - start - PREFIX_BYTES) as u32;
            plain[start + 1..][..size_of::<u32>()].copy_from_slice(&length.to_be_bytes());
        }
        // What is left is no whole message, and tonic says what is wrong with it.
        plain.extend_from_slice(messages);
        Ok(plain)
    }

    /// Lets a request grow by `more` bytes, to `size`.
    fn admit(
        &self,
        size: usize,
        more: usize,
        may_be_large: bool,
        share: &mut Share,
    ) -> Outcome<()> {
        if size <= SMALL_REQUEST_BYTES {
            return Ok(());
        }
        if !may_be_large || size > PREFIX_BYTES + REQUEST_BYTES {
            return Err(Reason::LimitExceeded.because("the request is too large"));
        }
        self.charge(share, more)
    }

    fn charge(&self, share: &mut Share, bytes: usize) -> Outcome<()> {
        let more = self.budget.clone().try_acquire_many_owned(bytes as u32);
        let more = more.map_err(|_| Failure::overloaded())?;
        match &mut share.0 {
            Some(held) => held.merge(more),
            None => share.0 = Some(more),
        }
        Ok(())
    }
}

async fn lose_patience(budget: &Semaphore) -> Failure {
    sleep(PROMPTLY).await;
    let Ok(_paid) = budget.try_acquire_many(STALLED_BYTES) else { return Failure::overloaded() };
    sleep(UPLOAD_TIMEOUT - PROMPTLY).await;
    Reason::LimitExceeded.because("the request took over 30 seconds to arrive")
}

/// About how much memory a call on a stream takes while it is answered.
pub(crate) fn exchanged_bytes(request: &[u8]) -> usize {
    static LISTS: LazyLock<Lists> = LazyLock::new(|| {
        let request = API.get_message_by_name("railstock.v1.ExchangeRequest");
        request.as_ref().map(Lists::of).expect("the API has that message")
    });
    CALL_BYTES + request.len() + LISTS.count(request, LIST_ELEMENTS) * ELEMENT_BYTES
}

fn declared_length(messages: &[u8]) -> Option<usize> {
    messages.get(1..PREFIX_BYTES).map(|mut length| length.get_u32() as usize)
}

/// It comes with its prefix.
fn next_message<'a>(messages: &mut &'a [u8]) -> Option<&'a [u8]> {
    messages.split_off(..PREFIX_BYTES + declared_length(messages)?)
}

/// A call should have one message, but tonic would decode any number.
fn count(lists: &Lists, mut messages: &[u8]) -> usize {
    let mut elements = 0;
    while elements <= LIST_ELEMENTS
        && let Some(message) = next_message(&mut messages)
    {
        elements += 1 + lists.count(&message[PREFIX_BYTES..], LIST_ELEMENTS);
    }
    elements
}
