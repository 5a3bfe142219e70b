//! Credentials: making them, reading them, and the rule that a server which others can reach needs
//! them.

mod certificates;
mod identity;
pub(crate) mod peers;
mod pem;
pub(crate) mod public;
pub(crate) mod secrets;

use std::fs;
use std::path::Path;

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;

pub(crate) use self::certificates::Certificates;
pub(crate) use self::pem::{ciphers, read_authority};

pub(crate) fn read_text(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {path:?}"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

#[derive(clap::Args)]
pub(crate) struct Exposure {
    /// Listen beyond this machine without credentials, so that anyone there may do anything
    #[arg(long, env = "RAILSTOCK_INSECURE", value_parser = BoolishValueParser::new())]
    insecure: bool,
}

impl Exposure {
    /// `lacking` says what would make the listener safe, unless it is.
    pub(crate) fn check(&self, address: SocketAddr, lacking: Option<&str>) -> Result<()> {
        if let Some(remedy) = lacking.filter(|_| !address.ip().to_canonical().is_loopback()) {
            ensure!(
                self.insecure,
                "other machines can reach {address}, and nothing would keep them out; {remedy}, \
                 or accept that with --insecure"
            );
            tracing::warn!(%address, "listening without credentials");
        }
        Ok(())
    }
}
