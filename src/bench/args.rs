//! The flags that every workload takes.

use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::value_parser;
use jiff::Timestamp;

use crate::client::parse;

const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Stop after this long, as in 30s or 20m
    #[arg(long, env = "RAILSTOCK_DURATION", default_value = "10s", value_parser = duration)]
    pub(super) duration: Duration,
    /// Stop after this many operations [default: before the trains fill]
    #[arg(long, env = "RAILSTOCK_COUNT", value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub(super) count: Option<u64>,
    /// How many callers, each of which waits for an answer before it calls again
    #[arg(long, env = "RAILSTOCK_CALLERS", value_name = "N", default_value_t = 64)]
    #[arg(value_parser = value_parser!(u32).range(1..=100_000))]
    pub(super) callers: u32,
    /// Instead start this many operations a second, however slowly they are answered
    #[arg(long, env = "RAILSTOCK_RATE", value_name = "N", conflicts_with = "callers")]
    #[arg(value_parser = value_parser!(u32).range(1..=100_000_000))]
    pub(super) rate: Option<u32>,
    /// With --rate, the most calls in flight. Operations past that are counted and not sent
    #[arg(long, env = "RAILSTOCK_IN_FLIGHT", value_name = "N", default_value_t = 4_096)]
    #[arg(value_parser = value_parser!(u32).range(1..=100_000))]
    pub(super) in_flight: u32,
    /// Operations in each call, for book and lookup
    #[arg(long, env = "RAILSTOCK_BATCH", value_name = "N", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000))]
    pub(super) batch: u32,
    /// Send single bookings, confirmations, cancellations, lookups and searches on a stream
    #[arg(long, env = "RAILSTOCK_STREAM", value_parser = BoolishValueParser::new())]
    pub(super) stream: bool,
    /// Connections to each router
    #[arg(long, env = "RAILSTOCK_CONNECTIONS", value_name = "N", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u16).range(1..=256))]
    pub(super) connections: u16,
    /// How old a count may be [default: exact, but 1s for the searches of mix]
    #[arg(long, env = "RAILSTOCK_STALENESS", value_name = "DURATION", value_parser = duration)]
    pub(super) staleness: Option<Duration>,
    /// How long a hold lasts
    #[arg(long, env = "RAILSTOCK_HOLD", value_name = "DURATION", value_parser = duration)]
    #[arg(default_value = "5s")]
    pub(super) hold: Duration,
    /// Give each booking of book a reference and one of this many passenger ids, which find looks for
    #[arg(long, env = "RAILSTOCK_PASSENGER_IDS", value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub(super) passenger_ids: Option<u64>,
    /// Use at most this many runs, drawn from those on sale
    #[arg(long, env = "RAILSTOCK_RUNS", value_name = "N", default_value_t = 1_000_000)]
    #[arg(value_parser = value_parser!(u32).range(1..=10_000_000))]
    pub(super) runs: u32,
    /// Only rides between this many stations, those with the most trains
    #[arg(long, env = "RAILSTOCK_HUBS", value_name = "N", value_parser = value_parser!(u32).range(2..))]
    pub(super) hubs: Option<u32>,
    /// How each operation's run is chosen [default: even, but popular for mix]
    #[arg(long, env = "RAILSTOCK_SPREAD")]
    pub(super) spread: Option<Spread>,
    /// Operations that a sweep spends on each run before it takes the next
    #[arg(long, env = "RAILSTOCK_BURST", value_name = "N", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u64).range(1..))]
    pub(super) burst: u64,
    /// Only runs that leave at least this long from now. A sooner one might close meanwhile
    #[arg(long, env = "RAILSTOCK_NOTICE", value_name = "DURATION", value_parser = duration)]
    #[arg(default_value = "1h")]
    pub(super) notice: Duration,
    /// The same seed asks for the same rides, under new request ids
    #[arg(long, env = "RAILSTOCK_SEED", value_name = "N", default_value_t = 1)]
    pub(super) seed: u64,
    /// Get ready, and wait until then, so that several generators start together
    #[arg(long, env = "RAILSTOCK_START_AT", value_name = "RFC3339")]
    pub(super) start_at: Option<Timestamp>,
    /// Do not audit the stock afterwards
    #[arg(long, env = "RAILSTOCK_NO_AUDIT", value_parser = BoolishValueParser::new())]
    pub(super) no_audit: bool,
    /// Report each shard's Raft term before and after
    #[arg(long, env = "RAILSTOCK_RAFT_TERMS", value_parser = BoolishValueParser::new())]
    pub(super) raft_terms: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Spread {
    /// At random
    Even,
    /// A hundredth of the runs get a fifth of the operations, and a tenth nearly half
    Popular,
    /// Each in turn, by departure, so that as many operations as runs reach them all
    Sweep,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = parse::duration(text).ok().and_then(|it| Duration::try_from(it).ok());
    duration
        .filter(|duration| !duration.is_zero() && *duration <= LONGEST)
        .ok_or("write a duration above zero and up to 24h, such as 500ms, 30s or 20m")
}
