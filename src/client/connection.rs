//! The flags that every client command shares: which router to call, as whom, and how to show its
//! answer.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use prost::Message;
use railstock_net::transport::root_cause;
use tonic::Status;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{ClientTlsConfig, Endpoint};

use super::failure::{self, CallError};
use super::{Token, output};
use crate::security::Authority;

/// How long a router may take to accept a connection, or to answer a ping.
const TIMEOUT: Duration = Duration::from_secs(10);
const HTTP: &str = "http://";
const HTTPS: &str = "https://";

pub(crate) type Channel = InterceptedService<tonic::transport::Channel, Token>;

pub(crate) async fn connect(
    given: &str,
    tls: Option<ClientTlsConfig>,
    token: Token,
) -> Result<Channel> {
    let addr = given.trim_start_matches(HTTPS).trim_start_matches(HTTP);
    let scheme = if tls.is_some() { "https" } else { "http" };
    let mut endpoint = Endpoint::from_shared(format!("{scheme}://{addr}"))
        .ok()
        .filter(|endpoint| endpoint.uri().port().is_some())
        .with_context(|| format!("--addr must be HOST:PORT, not {given:?}"))?
        .connect_timeout(TIMEOUT)
        // An import may take long, so a dead router is found by pings and not by a deadline.
        .http2_keep_alive_interval(TIMEOUT)
        .keep_alive_timeout(TIMEOUT);
    let may_be_clear = given.starts_with(HTTP) || endpoint.uri().host().is_some_and(is_loopback);
    ensure!(
        tls.is_some() || may_be_clear || !token.is_some(),
        "the token would cross the network in the clear; give --tls-ca, or put {HTTPS} or, if you mean it, {HTTP} before the address"
    );
    let mut advice =
        "Start one with `railstock dev`, or name another with --addr or RAILSTOCK_ADDR.";
    if let Some(tls) = tls {
        endpoint = endpoint.tls_config(tls.timeout(TIMEOUT)).context("cannot set up TLS")?;
        advice =
            "It must use TLS, with a certificate for that name from the authority in --tls-ca.";
    }
    let channel = endpoint.connect().await.map_err(|error| {
        let cause = root_cause(&error);
        let message = format!("cannot reach a router at {addr}: {cause}\n{advice}");
        CallError::from(Status::unavailable(message))
    })?;
    Ok(InterceptedService::new(channel, token))
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[derive(clap::Args)]
pub(crate) struct Connection {
    /// A router's address. With https:// before it, use TLS and trust the system's authorities
    #[arg(long, env = "RAILSTOCK_ADDR", value_name = "HOST:PORT")]
    #[arg(default_value = "127.0.0.1:12306")]
    pub(crate) addr: String,
    /// Use TLS, and trust only this authority
    #[arg(long, env = "RAILSTOCK_TLS_CA", value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// A file with the token to send [default: the token in RAILSTOCK_TOKEN]
    #[arg(long, env = "RAILSTOCK_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Print the response, or the failure, as JSON
    #[arg(long, env = "RAILSTOCK_JSON", value_parser = BoolishValueParser::new())]
    pub(crate) json: bool,
}

impl Connection {
    pub(crate) async fn channel(&self) -> Result<Channel> {
        let tls = match &self.tls_ca {
            Some(file) => {
                Some(ClientTlsConfig::new().ca_certificate(Authority::read(file)?.certificate))
            }
            None => {
                self.addr.starts_with(HTTPS).then(|| ClientTlsConfig::new().with_native_roots())
            }
        };
        connect(&self.addr, tls, Token::find(self.token_file.as_deref())?).await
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
