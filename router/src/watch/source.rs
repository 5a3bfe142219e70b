//! Reading one shard's feed, a piece at a time, and putting it in public terms.

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashMap;
use prost::Message;
use railstock_net::CallError;
use railstock_proto::internal::read_feed_request::From;
use railstock_proto::{api, internal as pb};
use railstock_shard::convert::{FromWire, Malformed};
use railstock_shard::{HashedPlan, ShardId};
use railstock_stock::Time;
use railstock_timetable::RunKey;
use tokio::time::Instant;

use super::expired;
use crate::failure::{Failure, Outcome, Reason};
use crate::limits::FEED_RESPONSE_BYTES;
use crate::router::Router;
use crate::view::Planned;

/// A node waits a second for news.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(3);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// A drained shard that is silent for this long has been stopped. It is longer than a failover.
const DRAINED_PATIENCE: Duration = Duration::from_secs(10);

/// A reader that keeps up lets a few events gather, so that it does not cost a call for each sale.
const GATHERING: Duration = Duration::from_millis(10);
const FEW_EVENTS: usize = 100;

pub(super) struct Piece {
    pub(super) bookings: Vec<api::Booking>,
    /// The position after them.
    pub(super) next: u64,
}

/// Where a shard's feed ends for good, once it is drained.
pub(super) fn final_end(shard: &pb::Shard) -> Option<u64> {
    (shard.state() == pb::ShardState::Drained).then_some(shard.feed_end)
}

pub(super) struct Source<'a> {
    pub(super) router: &'a Router,
    pub(super) shard: ShardId,
}

impl Source<'_> {
    /// Waits for the next piece, however long the shard is down. `None` after its last.
    pub(super) async fn next(&self, from: From) -> Outcome<Option<Piece>> {
        let mut drained_since = None;
        loop {
            let topology = self.router.cluster.topology();
            let end = topology.and_then(|it| it.shard(self.shard).and_then(final_end));
            if end.is_some_and(|end| end == 0 || from == From::Position(end)) {
                return Ok(None);
            }
            match self.read(from).await {
                Err(failure) if failure.reason == Reason::Unavailable => {}
                piece => return piece.map(Some),
            }
            if end.is_some()
                && drained_since.get_or_insert_with(Instant::now).elapsed() >= DRAINED_PATIENCE
            {
                let name = self.name();
                return Err(expired(format_args!(
                    "shard {name} was drained and stopped before its last events were read"
                )));
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    /// `None` asks where the feed ends.
    pub(super) async fn ask(
        &self,
        from: Option<From>,
        deadline: Instant,
    ) -> Outcome<pb::ReadFeedResponse> {
        let cluster = &self.router.cluster;
        let call = |mut node: railstock_net::NodeClient, recipient| {
            let mut from = from;
            if let Some(From::Since(since)) = &mut from {
                let ago = cluster.catalog.now().map(|now| now.0.saturating_sub(since.time));
                since.ago_millis = ago.unwrap_or(0).max(0) as u64;
            }
            async move { node.read_feed(pb::ReadFeedRequest { recipient, from }).await }
        };
        let response = cluster.on_leader_within(self.shard, deadline, ATTEMPT_TIMEOUT, call);
        response.await.map_err(|status| self.failure(status))
    }

    async fn read(&self, from: From) -> Outcome<Piece> {
        let started = Instant::now();
        let response = self.ask(Some(from), started + ATTEMPT_TIMEOUT).await?;
        let events = pb::Events::decode(response.events).map_err(Malformed::from)?.events;
        let (plans, view) = (self.plans(&events).await?, self.router.view().await?);

        let (mut bookings, mut bytes) = (Vec::new(), 0);
        for pb::Event { run, booking } in events {
            let named = run.unwrap_or_default();
            let plan = plans.get(&named.plan_hash).filter(|_| bytes < FEED_RESPONSE_BYTES);
            let Some(plan) = plan.cloned() else { break };
            let on =
                Planned { run: RunKey::from_wire(named)?, plan, day_start: Time(named.day_start) };
            let booking = view.booking(&on, booking.unwrap_or_default())?;
            bytes += booking.encoded_len();
            bookings.push(booking);
        }
        if bookings.len() < FEW_EVENTS {
            tokio::time::sleep_until(started + GATHERING).await;
        }
        Ok(Piece { next: response.position + bookings.len() as u64, bookings })
    }

    /// The plans of the first so many events, and at least of one.
    async fn plans(&self, events: &[pb::Event]) -> Outcome<HashMap<u64, HashedPlan>> {
        let cache = &self.router.watching.plans;
        let (mut plans, mut seen, mut missing) = (HashMap::default(), BTreeSet::new(), Vec::new());
        let hashes = events.iter().map(|event| event.run.unwrap_or_default().plan_hash);
        for hash in hashes.filter(|hash| seen.insert(*hash)) {
            match cache.get(&hash) {
                Some((plan, _)) => drop(plans.insert(hash, plan)),
                None => missing.push(hash),
            }
        }
        if missing.is_empty() {
            return Ok(plans);
        }
        let deadline = Instant::now() + ATTEMPT_TIMEOUT;
        let response =
            self.router.cluster.on_leader(self.shard, deadline, |mut node, recipient| {
                let hashes = missing.clone();
                async move { node.get_plans(pb::GetPlansRequest { recipient, hashes }).await }
            });
        let response = response.await.map_err(|status| self.failure(status))?;
        for (hash, wire) in missing.into_iter().zip(response.plans) {
            let bytes = wire.encoded_len();
            let plan = HashedPlan::from_wire(wire)?;
            cache.insert(hash, (plan.clone(), bytes));
            plans.insert(hash, plan);
        }
        Ok(plans)
    }

    fn failure(&self, status: CallError) -> Failure {
        match status {
            CallError::Expired(_) => {
                expired(format_args!("shard {} no longer has the events after it", self.name()))
            }
            _ => status.into(),
        }
    }

    fn name(&self) -> String {
        let topology = self.router.cluster.topology();
        topology.and_then(|it| Some(it.shard(self.shard)?.name.clone())).unwrap_or_default()
    }
}
