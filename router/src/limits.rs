//! Every size and time that a router bounds. `docs/api.md` lists them for callers.

use std::time::Duration;

pub(crate) const REQUEST_BYTES: usize = 16 << 20;
/// A request of up to this size is not counted against [`INTAKE_BYTES`].
pub(crate) const SMALL_REQUEST_BYTES: usize = 4 << 10;
/// The memory for all the larger requests that are arriving, and the largest that are being answered.
pub(crate) const INTAKE_BYTES: usize = 96 << 20;
/// The elements of all a request's lists. A full batch of the largest parties has half as many.
pub(crate) const LIST_ELEMENTS: usize = 200_000;
/// How long a request may take to arrive, unless it is a stream.
pub(crate) const UPLOAD_TIMEOUT: Duration = Duration::from_secs(30);
/// What gRPC clients take unless they are told otherwise, less room for what goes with the items.
pub(crate) const RESPONSE_BYTES: usize = (4 << 20) - 1_024;
/// Items in a batch or a page.
pub(crate) const ITEMS: usize = 1_000;
/// Request ids and passenger ids.
pub(crate) const ID_BYTES: usize = 128;
pub(crate) const REFERENCE_BYTES: usize = 256;
/// Classes, places, wishes and products.
pub(crate) const LABEL_BYTES: usize = 128;
/// Stations, trains, dates and other text that is looked up.
pub(crate) const TEXT_BYTES: usize = 512;
/// The products that one call asks to have counted.
pub(crate) const COUNTED_PRODUCTS: usize = 16;
/// The answer to a batch repeats their names for each class of each ride.
pub(crate) const BATCH_PRODUCT_BYTES: usize = 128 << 10;
/// Why a run is changed.
pub(crate) const REASON_BYTES: usize = 1_000;
/// The bookings that one Reaccommodate reads into memory, and how late it may make them.
pub(crate) const REACCOMMODATED_BOOKINGS: usize = 200_000;
pub(crate) const REACCOMMODATION_DELAY: Duration = Duration::from_secs(72 * 60 * 60);
/// The runs of one BatchUpdateRuns, and such calls and Reaccommodates on one router.
pub(crate) const BATCH_RUNS: usize = 100_000;
pub(crate) const BATCH_UPDATES: usize = 4;
/// The pairs of stops, each in one class, in the demand of one run.
pub(crate) const DEMAND_PAIRS: usize = 10_000;
/// The changes of one UpdateRun.
pub(crate) const UPDATE_BYTES: usize = 256 << 10;
/// The bookings of a journey, with all that have replaced its parts.
pub(crate) const JOURNEY_BOOKINGS: usize = 100;
pub(crate) const ITINERARIES: usize = 100;
/// How often a search for transfers starts again, to get past trains that cannot be booked.
pub(crate) const TRANSFER_ROUNDS: usize = 12;
pub(crate) const MIN_CONNECTION: Duration = Duration::from_secs(24 * 60 * 60);
/// Searches for transfers that run or wait for a core.
pub(crate) const TRANSFER_SEARCHES: usize = 1_000;
/// FindBookings calls that are being answered.
pub(crate) const FINDS: usize = 256;
pub(crate) const FLEET_BYTES: usize = 16 << 20;
pub(crate) const TIMETABLE_BYTES: usize = 128 << 20;
/// The transactions that ResumeShard lists.
pub(crate) const UNSETTLED_LISTED: usize = 10_000;
/// A restore keeps a backup's plans in memory.
pub(crate) const BACKUP_PLAN_BYTES: usize = 1 << 30;

/// How long a call may take if the caller sets no deadline.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// No call takes longer. It is well under the time for which a refusal is remembered.
pub(crate) const MAX_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a backup or a restore waits for its next piece to be sent or read.
pub(crate) const STREAM_TIMEOUT: Duration = Duration::from_secs(60);

/// Operations of each kind (reads, sales, changes of plan and other writes) that wait for one shard. Reads and sales
/// have the same limit over all the shards that are answering.
pub(crate) const QUEUED_OPERATIONS: usize = 50_000;
/// The copies of stocks that are kept for callers who allow a stale count, unless a flag says more.
pub const CACHE_BYTES: u64 = 256 << 20;
/// The stocks of the seat maps that are being made. Further ones wait.
pub(crate) const SEAT_MAP_BYTES: usize = 2 << 20;

/// Exchange streams on one router.
pub(crate) const EXCHANGES: usize = 512;
/// The recent calls that one stream has under way, and that all have. Further ones wait unread.
pub(crate) const EXCHANGE_WINDOW_BYTES: usize = 2 << 20;
pub(crate) const EXCHANGE_WINDOWS_BYTES: usize = 64 << 20;
/// A stream whose answers are left unread ends after this long, or at most twice as long.
pub(crate) const UNREAD_TIMEOUT: Duration = Duration::from_secs(30);
/// What a caller may send on one call before the router reads it.
pub(crate) const UNREAD_BYTES: u32 = 256 << 10;

/// Requests for the console's data that are being answered.
pub(crate) const CONSOLE_CALLS: usize = 64;
/// The plans among those. Each reads nine runs whole, and may hold a core for seconds.
pub(crate) const CONSOLE_PLANS: usize = 2;

/// What health checks may hold while they are slow to arrive.
pub(crate) const HEALTH_INTAKE_BYTES: usize = 16 << 20;
/// Streams of the health service on one router.
pub(crate) const HEALTH_WATCHES: usize = 8_192;

/// WatchBookings streams on one router.
pub(crate) const FEEDS: usize = 256;
/// A response of the feed ends with the booking that takes it past this.
pub(crate) const FEED_RESPONSE_BYTES: usize = 1 << 20;
pub(crate) const FEED_PLAN_BYTES: u64 = 64 << 20;
/// The rendered pieces of the feed that streams share.
pub(crate) const FEED_PIECE_BYTES: u64 = 64 << 20;
pub(crate) const CURSOR_BYTES: usize = 64 << 10;
