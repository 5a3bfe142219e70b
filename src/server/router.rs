//! `railstock router`: the public API.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Error, Result};
use railstock_router::{Config, Server};

use super::{Cache, Serving, address, announce, period, stop_on_signal};
use crate::client::parse;
use crate::security::Certificates;
use crate::security::peers::PeerFlags;
use crate::security::public::PublicFlags;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where callers connect
    #[arg(long, env = "RAILSTOCK_LISTEN", value_name = "HOST:PORT", value_parser = address)]
    #[arg(default_value = "127.0.0.1:12306")]
    listen: String,
    /// Some nodes of the cluster; one that answers is enough
    #[arg(long, env = "RAILSTOCK_JOIN", value_name = "A,B,C", required = true)]
    #[arg(value_delimiter = ',', value_parser = address)]
    join: Vec<String>,
    /// Ask callers to connect again after this long, so that added routers get calls. 0s is never
    #[arg(long, env = "RAILSTOCK_CONNECTION_AGE", value_name = "DURATION")]
    #[arg(default_value = "0s", value_parser = age)]
    connection_age: Duration,
    #[command(flatten)]
    public: PublicFlags,
    #[command(flatten)]
    peers: PeerFlags,
    #[command(flatten)]
    cache: Cache,
    #[command(flatten)]
    serving: Serving,
}

fn age(text: &str) -> Result<Duration> {
    let is_never = parse::duration(text).is_ok_and(|age| age.is_zero());
    if is_never { Ok(Duration::ZERO) } else { period(text) }
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let _exporting = args.serving.telemetry.start("railstock-router", "info")?;
    let stop = stop_on_signal()?;
    let mut certificates = Certificates::default();
    let (peers, tokens) = (args.peers.follow(&mut certificates)?, args.public.tokens()?);
    let tls = args.public.follow(&mut certificates)?;
    let (listener, mut http) = args.serving.listen(&args.listen, args.public.lacking()).await?;
    http.tls.clone_from(&tls);
    announce(&listener)?;
    http.announce("console")?;

    let connection_age = Some(args.connection_age).filter(|age| !age.is_zero());
    let cache_bytes = args.cache.cache_budget.as_u64();
    let config = Config {
        join: args.join,
        peers,
        tls,
        connection_age,
        tokens,
        cache_bytes,
        ..Config::default()
    };
    let router = Arc::new(Server::new(config));
    tokio::select! {
        served = router.serve(listener, stop) => served.map_err(Error::from_boxed),
        Err(error) = http.serve(vec![router.clone(), Arc::new(certificates)]) => Err(error),
    }
}
