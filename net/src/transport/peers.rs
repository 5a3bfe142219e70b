//! How routers and nodes know each other: by a certificate from the cluster's own authority.

use std::fmt;

use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};

/// Checked in place of a host's name, so that one certificate serves nodes that do not exist yet.
pub const PEER_NAME: &str = "railstock-peer";

/// This process's credentials. The default is none, and connections in the clear.
#[derive(Clone, Default)]
pub struct Peers(Option<(Certificate, Identity)>);

impl Peers {
    pub fn mutual(authority: Certificate, own: Identity) -> Peers {
        Peers(Some((authority, own)))
    }

    pub fn are_verified(&self) -> bool {
        self.0.is_some()
    }

    pub(super) fn calling(&self) -> Option<ClientTlsConfig> {
        let (authority, own) = self.0.clone()?;
        Some(ClientTlsConfig::new().ca_certificate(authority).identity(own).domain_name(PEER_NAME))
    }

    pub fn answering(&self) -> Option<ServerTlsConfig> {
        let (authority, own) = self.0.clone()?;
        Some(ServerTlsConfig::new().client_ca_root(authority).identity(own))
    }
}

/// It must not show the key.
impl fmt::Debug for Peers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.are_verified() { "mutual TLS" } else { "in the clear" })
    }
}
