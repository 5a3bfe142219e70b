//! The flags that every client command shares: which router to call, and how to show its answer.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::BoolishValueParser;
use prost::Message;
use tonic::Status;
use tonic::transport::{Channel, Endpoint};

use super::failure::{self, CallError};
use super::output;

/// How long a router may take to accept a connection, or to answer a ping.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub(crate) struct Connection {
    /// A router's address
    #[arg(long, env = "RAILSTOCK_ADDR", value_name = "HOST:PORT")]
    #[arg(default_value = "127.0.0.1:12306")]
    pub(crate) addr: String,
    /// Print the response, or the failure, as JSON
    #[arg(long, env = "RAILSTOCK_JSON", value_parser = BoolishValueParser::new())]
    pub(crate) json: bool,
}

impl Connection {
    pub(crate) async fn channel(&self) -> Result<Channel> {
        let addr = self.addr.strip_prefix("http://").unwrap_or(&self.addr);
        let endpoint = Endpoint::from_shared(format!("http://{addr}"))
            .ok()
            .filter(|endpoint| endpoint.uri().port().is_some())
            .with_context(|| format!("--addr must be HOST:PORT, not {:?}", self.addr))?
            .connect_timeout(PATIENCE)
            // An import may take long, so a dead router is found by pings and not by a deadline.
            .http2_keep_alive_interval(PATIENCE)
            .keep_alive_timeout(PATIENCE);
        endpoint.connect().await.map_err(|error| {
            let cause = failure::root_cause(&error);
            CallError::from(Status::unavailable(format!(
                "cannot reach a router at {addr}: {cause}\n\
                 Start one with `railstock dev`, or name another with --addr or RAILSTOCK_ADDR."
            )))
            .into()
        })
    }

    /// Prints `response`, a `railstock.v1` message called `name`, as JSON or as `text` renders it.
    pub(crate) fn show<M: Message>(
        &self,
        name: &str,
        response: &M,
        text: impl FnOnce(&M) -> Result<String>,
    ) -> Result<()> {
        output::print(&if self.json { output::json(name, response)? } else { text(response)? })
    }
}

// A command's own arguments, with the shared ones.
#[derive(clap::Args)]
pub(crate) struct Connected<A: clap::Args> {
    #[command(flatten)]
    args: A,
    #[command(flatten)]
    connection: Connection,
}

impl<A: clap::Args> Connected<A> {
    /// Runs `command`. With `--json`, stdout gets one JSON value however that ends.
    pub(crate) async fn run(
        self,
        command: impl AsyncFnOnce(A, &Connection) -> Result<()>,
    ) -> Result<()> {
        let outcome = command(self.args, &self.connection).await;
        if let Err(error) = &outcome
            && self.connection.json
            && !error.is::<failure::Shown>()
        {
            output::print(&output::json("Failure", &failure::describe(error))?)?;
        }
        outcome
    }
}
