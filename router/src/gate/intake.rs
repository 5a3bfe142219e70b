//! Receives a request whole before it is decoded, within limits of time and of memory.
//!
//! Requests share one budget, which each pays into as its bytes arrive, and again for what its lists
//! will take once decoded. A small request that arrives promptly is free, so no others can keep a
//! sale out.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::body::Body;
use bytes::{Buf, BytesMut};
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
    /// Replaces `body` by all its bytes. With no `lists`, only a small request is taken.
    pub(super) async fn receive(&self, body: &mut Body, lists: Option<&Lists>) -> Outcome<Share> {
        let mut share = Share::default();
        let budget = if lists.is_some() { &self.budget } else { &self.health_budget };
        let bytes = tokio::select! {
            biased;
            bytes = self.read(body, lists.is_some(), &mut share) => bytes?,
            failure = lose_patience(budget) => return Err(failure),
        };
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
            if bytes.len() > SMALL_REQUEST_BYTES {
                if !may_be_large || bytes.len() > PREFIX_BYTES + REQUEST_BYTES {
                    return Err(Reason::LimitExceeded.because("the request is too large"));
                }
                self.charge(share, piece.len())?;
            }
        }
        Ok(bytes)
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

/// A call should have one message, but tonic would decode any number.
fn count(lists: &Lists, mut messages: &[u8]) -> usize {
    let mut elements = 0;
    while elements <= LIST_ELEMENTS
        && let Some(length) = declared_length(messages)
        && let Some(message) = messages.split_off(..PREFIX_BYTES + length)
    {
        elements += 1 + lists.count(&message[PREFIX_BYTES..], LIST_ELEMENTS);
    }
    elements
}
