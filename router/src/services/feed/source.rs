//! Reads a shard's feed, a piece at a time, and puts it in public terms. Streams that are at the
//! same position share one read and its rendering.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures::future::join_all;
use prost::Message;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use railstock_net::{CallError, NodeClient, ShardClient};
use railstock_proto::internal as pb;
use railstock_proto::internal::read_feed_request::From;
use railstock_proto::serving::{Encoded, Fields};
use railstock_shard::convert::{FromWire, Malformed};
use railstock_shard::{HashedPlan, ShardId};
use railstock_stock::{Name, Time};
use railstock_timetable::RunKey;
use tokio::time::{Instant, timeout};

use super::cursor::{Cursor, expired};
use crate::dispatch::read_booking;
use crate::failure::{Failure, Outcome, Reason};
use crate::limits::{FEED_PIECE_BYTES, FEED_PLAN_BYTES, FEED_RESPONSE_BYTES};
use crate::render;
use crate::view::{Planned, View};
use crate::views::Views;
use crate::workers::Workers;

/// A node waits a second for news.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(3);
/// A drained shard that is silent for this long has been stopped. It is longer than a failover.
const DRAINED_TIMEOUT: Duration = Duration::from_secs(10);

/// A reader that keeps up lets a few events gather, so that it does not cost a call for each sale.
const GATHERING: Duration = Duration::from_millis(10);
const FEW_EVENTS: u64 = 100;

/// A piece is shared for no longer than this, so that none is served after its retention.
const SHARED_SECONDS: u64 = 2;

/// The position of a piece's first event, and the period in which it was read.
type PieceKey = (ShardId, u64, u64);

#[derive(Clone)]
pub(super) struct Piece {
    bookings: Encoded,
    /// Where those that sellers have made lie in `bookings`.
    of_sellers: Arc<[(Name, Range<usize>)]>,
    /// The position after them.
    pub(super) next: u64,
}

impl Piece {
    pub(super) fn shown_to(&self, seller: &str) -> Encoded {
        if seller.is_empty() {
            return self.bookings.clone();
        }
        let mut own = Fields::default();
        for (_, bytes) in self.of_sellers.iter().filter(|(name, _)| name == seller) {
            own.0.extend_from_slice(&self.bookings.0[bytes.clone()]);
        }
        own.finish()
    }
}

/// Where a shard's feed ends for good, once it is drained.
fn final_end(shard: &pb::Shard) -> Option<u64> {
    (shard.state() == pb::ShardState::Drained).then_some(shard.feed_end)
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<PieceKey, Piece> for ByBytes {
    fn weight(&self, _: &PieceKey, piece: &Piece) -> u64 {
        (4 * size_of::<Piece>() + size_of_val(&*piece.of_sellers) + piece.bookings.encoded_len())
            as u64
    }
}

impl Weighter<u64, (HashedPlan, usize)> for ByBytes {
    /// Decoded, a plan takes a few times its bytes.
    fn weight(&self, _: &u64, (_, bytes): &(HashedPlan, usize)) -> u64 {
        4 * *bytes as u64
    }
}

pub(super) struct Source {
    pub(super) client: Arc<ShardClient>,
    pub(super) views: Arc<Views>,
    /// The plans that events name, by hash, each with its encoded size.
    plans: Cache<u64, (HashedPlan, usize), ByBytes>,
    pieces: Cache<PieceKey, Piece, ByBytes>,
    started: Instant,
    workers: Workers,
}

impl Source {
    pub(super) fn new(client: Arc<ShardClient>, views: Arc<Views>, workers: Workers) -> Source {
        let plans = Cache::with_weighter(1_024, FEED_PLAN_BYTES, ByBytes);
        let pieces = Cache::with_weighter(1_024, FEED_PIECE_BYTES, ByBytes);
        Source { client, views, plans, pieces, started: Instant::now(), workers }
    }

    /// A cursor that lies before every write that has not begun.
    pub(super) async fn present(&self, deadline: Instant) -> Outcome<Cursor> {
        let unready = || Reason::Unavailable.because("this router has not found its cluster");
        let (topology, now) = self.client.topology().zip(self.views.now()).ok_or_else(unready)?;
        let ends = topology.shards.iter().map(|shard| async {
            let ask = self.ask(ShardId(shard.id), None, deadline);
            match final_end(shard) {
                None => ask.await.ok().map(|it| it.position),
                end => end,
            }
        });
        let mut cursor = Cursor::new(topology.cluster_id);
        for (shard, end) in topology.shards.iter().zip(join_all(ends).await) {
            match end {
                Some(end) => cursor.set(ShardId(shard.id), end),
                None => cursor.set_silent(ShardId(shard.id), now),
            }
        }
        Ok(cursor)
    }

    /// Waits for the next piece, however long the shard is down. Returns `None` after its last.
    /// Each read retries for as long as its timeout, so there is no need to pause between reads.
    pub(super) async fn next(&self, shard: ShardId, from: From) -> Outcome<Option<Piece>> {
        let mut drained_since = None;
        loop {
            let topology = self.client.topology();
            let end = topology.and_then(|it| it.shard(shard).and_then(final_end));
            // A feed that ends at position 0 has never had an event.
            if end.is_some_and(|end| end == 0 || from == From::Position(end)) {
                return Ok(None);
            }
            match self.read_shared(shard, from).await {
                Err(failure) if failure.reason == Reason::Unavailable => {}
                piece => return piece.map(Some),
            }
            if end.is_some()
                && drained_since.get_or_insert_with(Instant::now).elapsed() >= DRAINED_TIMEOUT
            {
                let name = self.name(shard);
                return Err(expired(format_args!(
                    "shard {name} was drained and stopped before its last events were read"
                )));
            }
        }
    }

    /// Without `from`, it asks where the feed ends.
    async fn ask(
        &self,
        shard: ShardId,
        from: Option<From>,
        deadline: Instant,
    ) -> Outcome<pb::ReadFeedResponse> {
        let call = |mut node: NodeClient, recipient| {
            let mut from = from;
            if let Some(From::Since(since)) = &mut from {
                let ago = self.views.now().map(|now| now.0.saturating_sub(since.time));
                since.ago_millis = ago.unwrap_or(0).max(0) as u64;
            }
            async move { node.read_feed(pb::ReadFeedRequest { recipient, from }).await }
        };
        let response = self.client.on_leader(shard, deadline, call);
        response.await.map_err(|error| self.failure(shard, error))
    }

    /// A read that brings no event fails here, so that its result is not kept.
    async fn read_shared(&self, shard: ShardId, from: From) -> Outcome<Piece> {
        let From::Position(position) = from else { return self.read(shard, from).await };
        let nothing = || Reason::Unavailable.because("nothing has happened");
        let read = async {
            Some(self.read(shard, from).await?).filter(|it| it.next > position).ok_or_else(nothing)
        };
        let key = (shard, position, self.started.elapsed().as_secs() / SHARED_SECONDS);
        // Streams wait for each other's reads, and must not miss that the shard has been drained.
        timeout(DRAINED_TIMEOUT, self.pieces.get_or_insert_async(&key, read))
            .await
            .map_err(|_| nothing())?
    }

    async fn read(&self, shard: ShardId, from: From) -> Outcome<Piece> {
        let started = Instant::now();
        let pb::ReadFeedResponse { position, events } =
            self.ask(shard, Some(from), started + ATTEMPT_TIMEOUT).await?;
        let decode = || Ok(pb::Events::decode(events).map_err(Malformed::from)?.events);
        let events = self.workers.run(decode).await?;
        let (plans, view) = (self.plans(shard, &events).await?, self.views.current().await?);
        let piece = self.workers.run(move || render(&view, &plans, position, events)).await?;
        if piece.next - position < FEW_EVENTS {
            tokio::time::sleep_until(started + GATHERING).await;
        }
        Ok(piece)
    }

    /// Returns the plans of the first so many events, and at least of one.
    async fn plans(
        &self,
        shard: ShardId,
        events: &[pb::Event],
    ) -> Outcome<HashMap<u64, HashedPlan>> {
        let (mut plans, mut seen, mut missing) = (HashMap::default(), BTreeSet::new(), Vec::new());
        let hashes = events.iter().map(|event| event.run.unwrap_or_default().plan_hash);
        for hash in hashes.filter(|hash| seen.insert(*hash)) {
            match self.plans.get(&hash) {
                Some((plan, _)) => drop(plans.insert(hash, plan)),
                None => missing.push(hash),
            }
        }
        if missing.is_empty() {
            return Ok(plans);
        }
        let deadline = Instant::now() + ATTEMPT_TIMEOUT;
        let response = self.client.on_leader(shard, deadline, |mut node, recipient| {
            let hashes = missing.clone();
            async move { node.get_plans(pb::GetPlansRequest { recipient, hashes }).await }
        });
        let response = response.await.map_err(|error| self.failure(shard, error))?;
        for (hash, wire) in missing.into_iter().zip(response.plans) {
            let bytes = wire.encoded_len();
            let plan = HashedPlan::from_wire(wire)?;
            self.plans.insert(hash, (plan.clone(), bytes));
            plans.insert(hash, plan);
        }
        Ok(plans)
    }

    fn failure(&self, shard: ShardId, error: CallError) -> Failure {
        let CallError::Expired(_) = error else { return error.into() };
        expired(format_args!("shard {} no longer has the events after it", self.name(shard)))
    }

    fn name(&self, shard: ShardId) -> String {
        let topology = self.client.topology();
        topology.and_then(|it| Some(it.shard(shard)?.name.clone())).unwrap_or_default()
    }
}

/// Renders the first events whose plans are at hand, as many as fit in a response. `next` is the first's position.
fn render(
    view: &View,
    plans: &HashMap<u64, HashedPlan>,
    mut next: u64,
    events: Vec<pb::Event>,
) -> Outcome<Piece> {
    let (mut bookings, mut of_sellers) = (Fields::default(), Vec::new());
    for pb::Event { run, booking } in events {
        let named = run.unwrap_or_default();
        let plan = plans.get(&named.plan_hash).filter(|_| bookings.0.len() < FEED_RESPONSE_BYTES);
        let Some(plan) = plan.cloned() else { break };
        let on = Planned::new(RunKey::from_wire(named)?, plan, Time(named.day_start));
        let (booking, start) = (read_booking(&booking)?, bookings.0.len());
        bookings.group(1, |it| render::write_booking(it, view, &on, &booking))?;
        if !booking.seller.is_empty() {
            of_sellers.push((booking.seller, start..bookings.0.len()));
        }
        next += 1;
    }
    Ok(Piece { bookings: bookings.finish(), of_sellers: of_sellers.into(), next })
}
