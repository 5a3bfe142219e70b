//! `railstock dev`: a router and real nodes in one process, loaded and ready to sell.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Error, Result, ensure};
use jiff::Timestamp;
use railstock_client::{Client, Credentials};
use railstock_net::Env;
use railstock_net::transport::Peers;
use railstock_node::{Clock, Config, Monitor, Node};
use railstock_proto::api::TimetableSummary;
use railstock_shard::Version;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Cache, Keeping, Serving, address, announce, listen, stop_on_signal};
use crate::client::import::Files;
use crate::client::{import, output};
use crate::demo::{self, EXAMPLE};

const DEFAULT_SHARDS: u8 = 2;
const DEFAULT_ADDRESS: &str = "127.0.0.1:12306";
const ANY_PORT: &str = "127.0.0.1:0";
const FOUNDING_TIMEOUT: Duration = Duration::from_secs(5);

/// In the data folder while its timetable is the demo, which each start may then renew.
const DEMO_MARK: &str = "DEMO";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where callers connect
    #[arg(long, env = "RAILSTOCK_LISTEN", value_name = "HOST:PORT", value_parser = address)]
    #[arg(default_value = DEFAULT_ADDRESS)]
    listen: String,
    /// Keep the timetable and bookings here [default: a folder that is removed on exit]
    #[arg(long, env = "RAILSTOCK_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// How many shards, of one node each [default: as many as --data has, or 2]
    #[arg(long, env = "RAILSTOCK_SHARDS", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=32))]
    shards: Option<u8>,
    /// A GTFS folder or zip [default: the one that --data has, or the demo]
    #[arg(long, env = "RAILSTOCK_TIMETABLE", value_name = "GTFS", requires = "fleet")]
    timetable: Option<PathBuf>,
    /// The fleet file for --timetable
    #[arg(long, env = "RAILSTOCK_FLEET", value_name = "FILE", requires = "timetable")]
    fleet: Option<PathBuf>,
    /// Start the clock here, or where the stored one stopped if that is later
    #[arg(long, env = "RAILSTOCK_NOW", value_name = "RFC3339")]
    now: Option<Timestamp>,
    #[command(flatten)]
    keeping: Keeping,
    #[command(flatten)]
    cache: Cache,
    #[command(flatten)]
    serving: Serving,
}

pub(crate) async fn run(mut args: Args) -> Result<()> {
    let _exporting = args.serving.telemetry.start("railstock-dev", "warn")?;
    args.serving.http.get_or_insert_with(|| ANY_PORT.to_owned());
    let stop = stop_on_signal()?;
    let scratch = tempfile::Builder::new().prefix("railstock-").tempdir()?;
    let data = args.data.as_deref().unwrap_or(scratch.path());
    let remedy = "run `railstock node` and `railstock router`, which take credentials";
    let (listener, http) = args.serving.listen(&args.listen, Some(remedy)).await?;
    let address = listener.address.to_string();
    announce(&listener)?;
    http.announce("console")?;

    // The nodes outlast the router, so that calls in progress can finish.
    let stop_nodes = CancellationToken::new();
    let mut nodes = JoinSet::new();
    let mut monitor = Monitor::default();
    let join = start_nodes(&args, data, &mut nodes, &mut monitor, &stop_nodes).await?;
    let config = railstock_router::Config {
        join: join.clone(),
        needs_timetable: true,
        cache_bytes: args.cache.cache_budget.as_u64(),
        ..Default::default()
    };
    let router = Arc::new(railstock_router::Server::new(config));
    let loading = async {
        railstock_net::found(Env::default(), &join, Peers::default(), FOUNDING_TIMEOUT).await?;
        load(&args, data, address).await
    };
    let outcome = tokio::select! {
        served = router.serve(listener, stop) => served.map_err(Error::from_boxed),
        Err(error) = http.serve(vec![router.clone(), Arc::new(monitor)]) => Err(error),
        Err(error) = loading => Err(error),
        Some(failed) = nodes.join_next() => Ok(failed??),
    };
    stop_nodes.cancel();
    nodes.join_all().await.into_iter().try_for_each(|stopped| Ok(stopped?)).and(outcome)
}

/// Returns their addresses.
async fn start_nodes(
    args: &Args,
    data: &Path,
    nodes: &mut JoinSet<Result<(), railstock_node::Error>>,
    monitor: &mut Monitor,
    stop: &CancellationToken,
) -> Result<Vec<String>> {
    let name = |number: u8| format!("s{number}");
    let stored = (1..=u8::MAX).take_while(|number| data.join(name(*number)).exists()).last();
    let count = args.shards.or(stored).unwrap_or(DEFAULT_SHARDS);
    if let Some(stored) = stored {
        ensure!(count >= stored, "{data:?} holds {stored} shards; --shards cannot be fewer");
    }

    let (mut listeners, mut addresses) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let listener = listen(ANY_PORT).await?;
        addresses.push(listener.address.to_string());
        listeners.push(listener);
    }
    let env = Env::default();
    let clock = match args.now {
        Some(now) => Clock::replaying_from(&env, now.as_millisecond()),
        None => Clock::offset_by(&env, 0),
    };
    for ((number, listener), address) in (1..).zip(listeners).zip(&addresses) {
        let config = Config {
            env: env.clone(),
            data: data.join(name(number)),
            shard: name(number),
            advertise: address.clone(),
            join: addresses.clone(),
            peers: Peers::default(),
            clock: clock.clone(),
            checkpoint_bytes: Config::CHECKPOINT_BYTES,
            replicas: Some(1),
            max_version: Version::NEWEST,
            disk_reserve_bytes: None,
            round_trip: Default::default(),
            keeping: args.keeping.config(count),
        };
        let node = Node::open(config).await?;
        node.join_monitor(monitor);
        nodes.spawn(node.serve(listener, stop.clone()));
    }
    Ok(addresses)
}

/// Puts the right timetable in force, and says what to try.
async fn load(args: &Args, data: &Path, address: String) -> Result<()> {
    let client = Client::connect([&address], Credentials::default()).await?;
    let is_demo = |stored: &TimetableSummary| {
        fs::read_to_string(data.join(DEMO_MARK)).is_ok_and(|it| it == stored.version.to_string())
    };
    let timetable = if let Some((gtfs, fleet)) = args.timetable.as_ref().zip(args.fleet.as_ref()) {
        let imported = import::send(&client, &Files::read(gtfs, fleet)?).await?;
        imported.warnings.iter().for_each(|warning| output::note(&format!("warning: {warning}")));
        imported.timetable.unwrap_or_default()
    } else if let Some(stored) = import::in_force(&client).await?.filter(|it| !is_demo(it)) {
        stored
    } else {
        let today = import::today(&client).await?;
        let imported = import::send(&client, &Files::demo(today)?).await?;
        let version = imported.timetable.unwrap_or_default().version;
        fs::write(data.join(DEMO_MARK), version.to_string())?;
        return output::print(&demo_examples(&address, &today.tomorrow()?.to_string()));
    };
    let (program, flag) = (program(), addr_flag(&address));
    output::print(&format!(
        "\nOn sale: {} trains, from {} to {}. Try, in another terminal:\n\n  {program} stations{flag}\n",
        timetable.trains, timetable.first_date, timetable.last_date
    ))
}

fn demo_examples(address: &str, date: &str) -> String {
    let demo::Example { train, origin, destination, seat_class } = EXAMPLE;
    let (program, flag) = (program(), addr_flag(address));
    let search =
        format!(r#"{{"origin":"{origin}","destination":"{destination}","date":"{date}"}}"#);
    format!(
        "\nThe demo railway is on sale. Try, in another terminal:\n\n  \
         {program} search {origin} {destination} {date}{flag}\n  \
         {program} book {train} {origin} {destination} {date} --class {seat_class}{flag}\n  \
         grpcurl -plaintext -d '{search}' {address} railstock.v1.InventoryService/Search\n"
    )
}

/// This binary, as a shell word that works from any folder.
fn program() -> String {
    let path = std::env::current_exe().unwrap_or_else(|_| "railstock".into());
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}

fn addr_flag(address: &str) -> String {
    if address == DEFAULT_ADDRESS { String::new() } else { format!(" --addr {address}") }
}
