//! How routers and nodes know each other: by a certificate from the cluster's own authority.

use std::fmt;

use super::tls::Tls;

/// This process's credentials. The default is none, and connections in the clear.
#[derive(Clone, Default)]
pub struct Peers(Option<Tls>);

impl Peers {
    pub fn mutual(tls: Tls) -> Peers {
        Peers(Some(tls))
    }

    pub fn tls(&self) -> Option<Tls> {
        self.0.clone()
    }
}

/// It must not show the key.
impl fmt::Debug for Peers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "mutual TLS" } else { "in the clear" })
    }
}
