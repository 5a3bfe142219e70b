//! `railstock router`: the public API.

use anyhow::{Error, Result};
use railstock_router::Config;

use super::{Logging, address, announce, listen, stop_on_signal};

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
    logging: Logging,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    args.logging.start("info")?;
    let stop = stop_on_signal()?;
    let listener = listen(&args.listen).await?;
    announce(&listener)?;
    let config = Config { join: args.join, needs_timetable: false };
    railstock_router::serve(config, listener, stop).await.map_err(Error::from_boxed)
}
