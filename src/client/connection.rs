//! The flags that every client command shares: which router to call, as whom, and how to show its
//! answer.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::builder::BoolishValueParser;
use prost::Message;
use railstock_client::{Client, ClientTlsConfig, Code, Credentials, Error};

use super::{failure, output};
use crate::security::{read_authority, read_text};

#[derive(clap::Args)]
pub(crate) struct Connection {
    /// A router's address, or several with commas. With https:// before one, use TLS and trust the system's authorities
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
    /// A client of the first router that can be reached.
    pub(crate) async fn client(&self) -> Result<Client> {
        let mut addresses = self.addresses().peekable();
        loop {
            let client = self.connect(addresses.next()).await;
            if client.is_ok() || addresses.peek().is_none() {
                return client;
            }
        }
    }

    /// A client of every router, with this many connections to each.
    pub(crate) async fn client_of_all(&self, connections: usize) -> Result<Client> {
        self.connect((0..connections).flat_map(|_| self.addresses())).await
    }

    fn addresses(&self) -> impl Iterator<Item = &str> {
        self.addr.split(',').map(str::trim)
    }

    /// A command makes few calls, some of them slow, and its user should hear of a failure at once.
    async fn connect(&self, addresses: impl IntoIterator<Item = &str>) -> Result<Client> {
        let mut credentials = self.token()?;
        if let Some(file) = &self.tls_ca {
            let authority = read_authority(file)?;
            credentials = credentials.with_tls(ClientTlsConfig::new().ca_certificate(authority));
        }
        match Client::connect(addresses, credentials).await {
            Ok(client) => Ok(client.with_stream(false).with_timeout(None).with_retries(0)),
            Err(error) if error.code() == Code::Unavailable => Err(error.into()),
            Err(error) => Err(anyhow!("{error}; see --addr and --tls-ca")),
        }
    }

    /// No flag takes the token, since other users can read a command line.
    fn token(&self) -> Result<Credentials> {
        let (text, source) = match (&self.token_file, env::var("RAILSTOCK_TOKEN")) {
            (Some(file), _) => (read_text(file)?, format!("{file:?}")),
            (None, Ok(text)) if !text.is_empty() => (text, "RAILSTOCK_TOKEN".to_owned()),
            (None, _) => return Ok(Credentials::default()),
        };
        let credentials = Credentials::default().with_token(text.trim()).ok();
        credentials.with_context(|| format!("{source} must hold one token and no more"))
    }

    /// What to try, in terms of the flags.
    fn advice(&self, error: &Error) -> Option<&'static str> {
        let uses_tls = self.tls_ca.is_some() || self.addr.starts_with("https://");
        Some(match (error.code(), error.reason()) {
            (Code::Unauthenticated, _) => "; see --token-file and RAILSTOCK_TOKEN",
            (Code::Unavailable, None) if error.outcome_is_unknown() => {
                "\nIt may have stopped, or want TLS (--tls-ca)."
            }
            (Code::Unavailable, None) if uses_tls => {
                "\nIt must use TLS, with a certificate for that name from the authority in --tls-ca."
            }
            (Code::Unavailable, None) => {
                "\nStart one with `railstock dev`, or name another with --addr or RAILSTOCK_ADDR."
            }
            _ => return None,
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
        let Err(error) = command(self.args, &self.connection).await else { return Ok(()) };
        let advice = error.downcast_ref().and_then(|call| self.connection.advice(call));
        if self.connection.json && !error.is::<failure::Shown>() {
            let mut failure = failure::describe(&error);
            failure.message.extend(advice.filter(|_| failure.reason.is_empty()));
            output::print(&output::json("Failure", &failure)?)?;
        }
        Err(advice.map(|advice| anyhow!("{error:#}{advice}")).unwrap_or(error))
    }
}
