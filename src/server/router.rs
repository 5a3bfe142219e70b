//! `railstock router`: the public API.

use std::sync::Arc;

use anyhow::{Error, Result};
use railstock_router::{Config, Server};
use tonic::transport::ServerTlsConfig;

use super::http::Watched;
use super::{Cache, Serving, address, announce, stop_on_signal};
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
    #[command(flatten)]
    public: PublicFlags,
    #[command(flatten)]
    peers: PeerFlags,
    #[command(flatten)]
    cache: Cache,
    #[command(flatten)]
    serving: Serving,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let _exporting = args.serving.telemetry.start("railstock-router", "info")?;
    let stop = stop_on_signal()?;
    let (peers, tokens) = (args.peers.read()?, args.public.tokens()?);
    let (identity, https) = args.public.credentials()?.map(|it| (it.identity, it.server)).unzip();
    let (listener, mut http) = args.serving.listen(&args.listen, args.public.lacking()).await?;
    http.tls = https;
    announce(&listener)?;
    http.announce("console")?;

    let tls = identity.map(|identity| ServerTlsConfig::new().identity(identity));
    let cache_bytes = args.cache.cache_budget.as_u64();
    let config = Config { join: args.join, peers, tls, tokens, cache_bytes, ..Config::default() };
    let router = Arc::new(Server::new(config));
    tokio::select! {
        served = router.serve(listener, stop) => served.map_err(Error::from_boxed),
        Err(error) = http.serve(Watched { router: Some(router.clone()), ..Watched::default() }) => Err(error),
    }
}
