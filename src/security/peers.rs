//! The flags for mutual TLS between routers and nodes.

use std::path::PathBuf;

use anyhow::{Context, Result};
use railstock_net::transport::Peers;

use super::Certificates;
use super::identity::Files;

#[derive(clap::Args)]
pub(crate) struct PeerFlags {
    /// The certificate that it shows to routers and nodes
    #[arg(long, env = "RAILSTOCK_PEER_CERT", value_name = "FILE")]
    #[arg(requires = "peer_key", requires = "peer_ca")]
    peer_cert: Option<PathBuf>,
    /// The key of --peer-cert
    #[arg(long, env = "RAILSTOCK_PEER_KEY", value_name = "FILE", requires = "peer_cert")]
    peer_key: Option<PathBuf>,
    /// The authority that signs the certificates of this cluster's routers and nodes, and no others
    #[arg(long, env = "RAILSTOCK_PEER_CA", value_name = "FILE", requires = "peer_cert")]
    peer_ca: Option<PathBuf>,
}

impl PeerFlags {
    /// For a command, which has no metrics.
    pub(crate) fn read(&self) -> Result<Peers> {
        self.follow(&mut Certificates::default())
    }

    pub(crate) fn follow(&self, certificates: &mut Certificates) -> Result<Peers> {
        let Some((certificate, key)) = self.peer_cert.clone().zip(self.peer_key.clone()) else {
            return Ok(Peers::default());
        };
        let authority = Some(self.peer_ca.clone().context("--peer-cert needs --peer-ca")?);
        certificates.follow("peer", Files { certificate, key, authority }).map(Peers::mutual)
    }
}
