//! WatchBookings merges the feeds of all shards into one stream.
//!
//! A stream has one read under way for each shard, and starts the next only when the caller has
//! taken the last. So a slow caller costs a piece for each shard, and a shard that is down holds up
//! no other.

mod cursor;
mod source;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use prost::Message;
use railstock_net::ShardClient;
use railstock_proto::api;
use railstock_proto::serving::Encoded;
use railstock_shard::{Catalog, ShardId};
use railstock_stock::Name;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::cursor::Cursor;
use self::source::{Piece, Source};
use crate::failure::{Outcome, Reason};
use crate::gate::{Pass, Tokens};
use crate::limits::FEEDS;
use crate::request::fields;
use crate::room::{Room, Share};
use crate::services::rpc::Context;
use crate::views::Views;
use crate::workers::Workers;

const HEARTBEAT: Duration = Duration::from_secs(30);
/// How long a stream from now waits to hear where each shard's feed ends.
const OPENING: Duration = Duration::from_secs(2);

/// What a router's streams share.
pub(crate) struct Feed {
    source: Source,
    tokens: Arc<Tokens>,
    turns: Arc<Room>,
    /// It ends every stream.
    stopping: CancellationToken,
}

impl Feed {
    pub(crate) fn new(
        client: Arc<ShardClient>,
        views: Arc<Views>,
        tokens: Arc<Tokens>,
        workers: Workers,
        stopping: CancellationToken,
    ) -> Feed {
        let (source, turns) = (Source::new(client, views, workers), Room::new(FEEDS));
        Feed { source, tokens, turns, stopping }
    }

    pub(super) async fn watch(
        self: Arc<Self>,
        request: &api::WatchBookingsRequest,
        pass: Option<Pass>,
        Context { seller, deadline }: Context,
    ) -> Outcome<BoxStream<'static, Outcome<Encoded>>> {
        let turn = self.turns.take(&seller.name, 1).ok_or_else(|| {
            Reason::Overloaded.because(format_args!(
                "this router serves {FEEDS} feeds, of which a seller gets up to half"
            ))
        })?;
        let cluster_id = self.source.views.current().await?.cluster_id;
        let cursor = match fields::given(&request.cursor) {
            None => self.source.present(deadline.min(Instant::now() + OPENING)).await?,
            Some(text) => Cursor::parse(text, cluster_id)?,
        };
        let first = response(&Encoded::default(), &cursor);
        let catalogs = self.source.client.catalog.watch();
        let (shards, reads) = Default::default();
        let reader = Reader {
            feed: self,
            pass,
            seller: seller.name,
            cursor,
            catalogs,
            shards,
            reads,
            _turn: turn,
        };
        let rest = stream::try_unfold(reader, move |mut reader| async move {
            let (feed, pass) = (reader.feed.clone(), reader.pass.clone());
            let bookings = tokio::select! {
                biased;
                failure = feed.tokens.revocation(pass.as_ref()) => Err(failure),
                bookings = reader.next() => bookings,
            }?;
            Ok(Some((response(&bookings, &reader.cursor), reader)))
        });
        Ok(stream::iter([Ok(first)]).chain(rest).boxed())
    }
}

fn response(bookings: &Encoded, cursor: &Cursor) -> Encoded {
    bookings.merged(&api::WatchBookingsResponse { bookings: Vec::new(), cursor: cursor.text() })
}

/// The state of one stream.
struct Reader {
    feed: Arc<Feed>,
    pass: Option<Pass>,
    /// It is given only the bookings that this may see.
    seller: Name,
    /// It lies after all that the caller has been given.
    cursor: Cursor,
    catalogs: watch::Receiver<Catalog>,
    /// The shards that are being read, or have been read to their end.
    shards: BTreeSet<ShardId>,
    /// Each read has a task of its own, since an answer that lay unread would take up the window
    /// of a connection that sales use too.
    reads: JoinSet<(ShardId, Outcome<Option<Piece>>)>,
    _turn: Share,
}

impl Reader {
    /// Returns no bookings if nothing has happened for a while.
    async fn next(&mut self) -> Outcome<Encoded> {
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
                () = self.feed.stopping.cancelled() => {
                    return Err(Reason::Unavailable
                        .because("the router is stopping; watch again from the last cursor"));
                }
                () = tokio::time::sleep_until(heartbeat) => return Ok(Encoded::default()),
                Some(read) = self.reads.join_next() => read,
                _ = self.catalogs.changed() => continue,
            };
            let (shard, piece) = read.map_err(|error| Reason::Internal.because(error))?;
            if let Some(piece) = piece? {
                let bookings = piece.shown_to(&self.seller);
                self.cursor.set(shard, piece.next);
                self.read(shard);
                if bookings.encoded_len() > 0 {
                    return Ok(bookings);
                }
            }
        }
    }

    fn read(&mut self, shard: ShardId) {
        let (feed, from) = (self.feed.clone(), self.cursor.place(shard));
        self.reads.spawn(async move { (shard, feed.source.next(shard, from).await) });
    }
}
