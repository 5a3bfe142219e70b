//! `railstock cluster set-clock`: the way back from a clock that has jumped.

use anyhow::Result;
use railstock_proto::api::SetClockRequest;

use crate::client::Connection;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shard's name. Check its nodes' clocks first: runs past their retention by them are deleted
    shard: String,
}

pub(super) async fn run(Args { shard }: Args, connection: &Connection) -> Result<()> {
    let client = connection.client().await?;
    let set = client.call(SetClockRequest { shard }).await?;
    connection.show("SetClockResponse", &set, |set| {
        let time = jiff::Timestamp::from_second(set.time.unwrap_or_default().seconds)?;
        Ok(format!("The shard's time is now {time}."))
    })
}
