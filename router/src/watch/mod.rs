//! WatchBookings: the feeds of all shards as one stream.
//!
//! A stream has one read under way for each shard, and starts the next only when the caller has
//! taken the last. So a slow caller costs a piece for each shard, and a shard that is down holds up
//! no other.

mod cursor;
mod source;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::{self, BoxStream};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use railstock_proto::api;
use railstock_shard::{Catalog, HashedPlan, ShardId};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use self::cursor::Cursor;
use self::source::{Piece, Source, final_end};
use crate::failure::{Failure, Outcome, Reason};
use crate::gate::Pass;
use crate::limits::{FEED_PLAN_BYTES, FEEDS};
use crate::router::Router;

const HEARTBEAT: Duration = Duration::from_secs(30);
/// How long a stream from now waits to hear where each shard's feed ends.
const OPENING: Duration = Duration::from_secs(2);

pub(crate) type Feed = BoxStream<'static, Result<api::WatchBookingsResponse, Status>>;

fn expired(why: impl Display) -> Failure {
    Reason::CursorExpired.because(format_args!(
        "the cursor cannot be resumed: {why}. Watch from now, then list the bookings that you follow"
    ))
}

#[derive(Clone)]
struct PlanWeight;

impl Weighter<u64, (HashedPlan, usize)> for PlanWeight {
    /// Decoded, a plan takes a few times its bytes.
    fn weight(&self, _: &u64, (_, bytes): &(HashedPlan, usize)) -> u64 {
        4 * *bytes as u64
    }
}

/// What a router's streams share.
pub(crate) struct Watching {
    turns: Arc<Semaphore>,
    /// Those that events name, by hash, each with its encoded size.
    plans: Cache<u64, (HashedPlan, usize), PlanWeight>,
    stopping: CancellationToken,
}

impl Watching {
    pub(crate) fn new() -> Watching {
        Watching {
            turns: Arc::new(Semaphore::new(FEEDS)),
            plans: Cache::with_weighter(1_024, FEED_PLAN_BYTES, PlanWeight),
            stopping: CancellationToken::new(),
        }
    }

    /// Ends every stream.
    pub(crate) fn stop(&self) {
        self.stopping.cancel();
    }
}

impl Router {
    pub(crate) async fn watch_bookings(
        self: Arc<Router>,
        request: api::WatchBookingsRequest,
        pass: Option<Pass>,
        deadline: Instant,
    ) -> Outcome<Feed> {
        let turn = self.watching.turns.clone().try_acquire_owned().map_err(|_| {
            Reason::Overloaded.because(format_args!("this router already serves {FEEDS} feeds"))
        })?;
        let cluster_id = self.view().await?.cluster_id;
        let cursor = match request.cursor.as_str() {
            "" => self.present(deadline.min(Instant::now() + OPENING)).await?,
            text => Cursor::parse(text, cluster_id)?,
        };
        let first = api::WatchBookingsResponse { bookings: Vec::new(), cursor: cursor.text() };
        let catalogs = self.cluster.catalog.watch();
        let (shards, reads) = Default::default();
        let reader = Reader { router: self, cursor, catalogs, shards, reads, _turn: turn };
        let rest = stream::try_unfold(reader, move |mut reader| async move {
            let router = reader.router.clone();
            let bookings = tokio::select! {
                biased;
                failure = router.tokens.revocation(pass) => Err(failure),
                bookings = reader.next() => bookings,
            }?;
            let response = api::WatchBookingsResponse { bookings, cursor: reader.cursor.text() };
            Ok(Some((response, reader)))
        });
        Ok(stream::iter([Ok(first)]).chain(rest).boxed())
    }

    /// A cursor that lies before every write that has not begun.
    async fn present(&self, deadline: Instant) -> Outcome<Cursor> {
        let unready = || Reason::Unavailable.because("this router has not found its cluster");
        let (topology, now) =
            self.cluster.topology().zip(self.cluster.catalog.now()).ok_or_else(unready)?;
        let ends = topology.shards.iter().map(|shard| async {
            let source = Source { router: self, shard: ShardId(shard.id) };
            match final_end(shard) {
                Some(end) => Some(end),
                None => source.ask(None, deadline).await.ok().map(|it| it.position),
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
}

struct Reader {
    router: Arc<Router>,
    /// After all that the caller has been given.
    cursor: Cursor,
    catalogs: watch::Receiver<Catalog>,
    /// Those that are being read, or have been read to their end.
    shards: BTreeSet<ShardId>,
    /// Tasks of their own, since an answer that lay unread would take up the window of a
    /// connection that sales use too.
    reads: JoinSet<(ShardId, Outcome<Option<Piece>>)>,
    _turn: OwnedSemaphorePermit,
}

impl Reader {
    /// Empty if nothing has happened for a while.
    async fn next(&mut self) -> Outcome<Vec<api::Booking>> {
        let heartbeat = Instant::now() + HEARTBEAT;
        loop {
            let topology = self.catalogs.borrow_and_update().topology.clone();
            for shard in topology.iter().flat_map(|it| &it.shards).map(|shard| ShardId(shard.id)) {
                if self.shards.insert(shard) {
                    self.read(shard);
                }
            }
            let read = tokio::select! {
                biased;
                () = self.router.watching.stopping.cancelled() => {
                    return Err(Reason::Unavailable
                        .because("the router is stopping; watch again from the last cursor"));
                }
                Some(read) = self.reads.join_next() => read,
                () = tokio::time::sleep_until(heartbeat) => return Ok(Vec::new()),
                _ = self.catalogs.changed() => continue,
            };
            let (shard, piece) = read.map_err(|error| Reason::Internal.because(error))?;
            if let Some(Piece { bookings, next }) = piece? {
                self.cursor.set(shard, next);
                self.read(shard);
                if !bookings.is_empty() {
                    return Ok(bookings);
                }
            }
        }
    }

    fn read(&mut self, shard: ShardId) {
        let (router, from) = (self.router.clone(), self.cursor.place(shard));
        self.reads
            .spawn(async move { (shard, Source { router: &router, shard }.next(from).await) });
    }
}
