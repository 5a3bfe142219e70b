//! The flags for mutual TLS between routers and nodes.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use railstock_net::transport::{PEER_NAME, Peers};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::UnixTime;
use rustls::server::WebPkiClientVerifier;

use super::pem::{Authority, Credentials, ciphers};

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
    pub(crate) fn read(&self) -> Result<Peers> {
        let PeerFlags { peer_cert: Some(cert), peer_key: Some(key), peer_ca: Some(ca) } = self
        else {
            return Ok(Peers::default());
        };
        let (authority, own) = (Authority::read(ca)?, Credentials::read(cert, key)?);
        verify(&authority, &own).with_context(|| {
            format!(
                "peers would refuse {cert:?}: it must be in date, signed by {ca:?}, and for the \
                 name {PEER_NAME} as both a server and a client"
            )
        })?;
        Ok(Peers::mutual(authority.certificate, own.identity))
    }
}

fn verify(authority: &Authority, own: &Credentials) -> Result<()> {
    let (roots, now) = (Arc::new(authority.roots.clone()), UnixTime::now());
    let (leaf, rest) = own.chain.split_first().context("it is empty")?;
    let as_server =
        WebPkiServerVerifier::builder_with_provider(roots.clone(), ciphers()).build()?;
    as_server.verify_server_cert(leaf, rest, &PEER_NAME.try_into()?, &[], now)?;
    let as_client = WebPkiClientVerifier::builder_with_provider(roots, ciphers()).build()?;
    as_client.verify_client_cert(leaf, rest, now)?;
    Ok(())
}
