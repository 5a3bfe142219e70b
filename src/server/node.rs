//! `railstock node`: one replica of one shard.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::SignedDuration;
use railstock_net::Env;
use railstock_node::{Clock, Config, Monitor, Node};
use railstock_shard::{Version, check_shard_name};

use super::{Keeping, Serving, address, announce, stop_on_signal};
use crate::client::parse;
use crate::security::Certificates;
use crate::security::peers::PeerFlags;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where routers and other nodes connect
    #[arg(long, env = "RAILSTOCK_LISTEN", value_name = "HOST:PORT", value_parser = address)]
    #[arg(default_value = "127.0.0.1:7001")]
    listen: String,
    /// This node's own folder, made if it is missing
    #[arg(long, env = "RAILSTOCK_DATA", value_name = "DIR")]
    data: PathBuf,
    /// The shard that it is a replica of
    #[arg(long, env = "RAILSTOCK_SHARD", value_name = "NAME")]
    shard: String,
    /// Some nodes of the cluster; it may be among them
    #[arg(long, env = "RAILSTOCK_JOIN", value_name = "A,B,C")]
    #[arg(value_delimiter = ',', value_parser = address)]
    join: Vec<String>,
    /// The address that others reach it at [default: --listen]
    #[arg(long, env = "RAILSTOCK_ADVERTISE", value_name = "HOST:PORT", value_parser = address)]
    advertise: Option<String>,
    /// How many nodes the shard has, if it is new [default: as many as the first shard]
    #[arg(long, env = "RAILSTOCK_REPLICAS", value_name = "N")]
    #[arg(value_parser = PossibleValuesParser::new(["1", "3", "5"]).try_map(|n| n.parse::<u8>()))]
    replicas: Option<u8>,
    /// The longest round trip between two nodes of the shard, up to 200ms. Give them all the same
    #[arg(long, env = "RAILSTOCK_ROUND_TRIP", value_name = "DURATION")]
    #[arg(default_value = "0ms", value_parser = round_trip)]
    round_trip: Duration,
    /// Refuse writes when the disk has less free [default: a 16th of it, from 16 to 512 MiB]
    #[arg(long, env = "RAILSTOCK_DISK_RESERVE", value_name = "BYTES")]
    disk_reserve: Option<u64>,
    /// Take a checkpoint after this much log. Less shortens a restart, and costs more writing
    #[arg(long, env = "RAILSTOCK_CHECKPOINT_BYTES", value_name = "BYTES")]
    #[arg(default_value_t = Config::CHECKPOINT_BYTES)]
    #[arg(value_parser = clap::value_parser!(u64).range(4 << 10..=1 << 30))]
    checkpoint_bytes: u64,
    /// Run the clock this far from the system's, as in -5s or 2h, to rehearse or replay
    #[arg(long, env = "RAILSTOCK_CLOCK_OFFSET", value_name = "DURATION")]
    #[arg(default_value = "0s", allow_hyphen_values = true, value_parser = parse::duration)]
    clock_offset: SignedDuration,
    /// Keep the cluster at this version, so that an upgrade can still be undone [default: the newest]
    #[arg(long, env = "RAILSTOCK_MAX_VERSION", value_name = "N", value_parser = version)]
    max_version: Option<Version>,
    #[command(flatten)]
    keeping: Keeping,
    #[command(flatten)]
    peers: PeerFlags,
    #[command(flatten)]
    serving: Serving,
}

fn version(text: &str) -> Result<Version> {
    let known = text.trim().parse().ok().and_then(Version::known);
    known.with_context(|| format!("this release has versions 1 to {}", Version::NEWEST))
}

fn round_trip(text: &str) -> Result<Duration> {
    let (given, most) = (
        parse::duration(text).map_err(anyhow::Error::msg)?.try_into().ok(),
        Config::LONGEST_ROUND_TRIP,
    );
    given.filter(|it| *it <= most).with_context(|| format!("it must be from 0 to {most:?}"))
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let _exporting = args.serving.telemetry.start("railstock-node", "info")?;
    check_shard_name(&args.shard)?;
    let stop = stop_on_signal()?;
    let mut certificates = Certificates::default();
    let peers = args.peers.follow(&mut certificates)?;
    let remedy = "give --peer-cert, --peer-key and --peer-ca, which `railstock secrets` can make";
    let lacking = peers.tls().is_none().then_some(remedy);
    let (listener, http) = args.serving.listen(&args.listen, lacking).await?;
    let local = listener.address;
    ensure!(
        args.advertise.is_some() || !local.ip().is_unspecified(),
        "others cannot connect to {local}; say where they can with --advertise"
    );
    let listening_at = if args.listen.ends_with(":0") { local.to_string() } else { args.listen };
    let env = Env::default();
    let config = Config {
        env: env.clone(),
        data: args.data,
        shard: args.shard,
        advertise: args.advertise.unwrap_or(listening_at),
        join: args.join,
        peers,
        clock: Clock::offset_by(&env, args.clock_offset.as_millis().try_into()?),
        checkpoint_bytes: args.checkpoint_bytes,
        replicas: args.replicas,
        round_trip: args.round_trip,
        max_version: args.max_version.unwrap_or(Version::NEWEST),
        disk_reserve_bytes: args.disk_reserve,
        keeping: args.keeping.config(1),
    };
    let node = Node::open(config).await?;
    announce(&listener)?;
    http.announce("metrics")?;
    let mut monitor = Monitor::default();
    node.join_monitor(&mut monitor);
    tokio::select! {
        served = node.serve(listener, stop) => Ok(served?),
        Err(error) = http.serve(vec![Arc::new(monitor), Arc::new(certificates)]) => Err(error),
    }
}
