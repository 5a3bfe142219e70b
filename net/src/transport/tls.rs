//! TLS whose credentials can change while the process runs. tonic's own are fixed at the start.

use std::io;
use std::sync::Arc;

use tokio::sync::watch;
use tokio_rustls::rustls::{ClientConfig, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tokio_util::sync::CancellationToken;

use super::cork::Corked;
use crate::env::Socket;

/// Checked in place of a host's name, so that one certificate serves nodes that do not exist yet.
pub const PEER_NAME: &str = "railstock-peer";
const HTTP_2: &[u8] = b"h2";

/// Each handshake uses the latest.
pub type Tls = watch::Receiver<Credentials>;

#[derive(Clone)]
pub struct Credentials {
    pub answering: Arc<ServerConfig>,
    /// Only peers' credentials have this.
    pub calling: Option<Arc<ClientConfig>>,
    /// It closes the connections that were made with these, which would otherwise outlast them.
    pub withdrawn: CancellationToken,
}

impl Credentials {
    pub(super) async fn accept(self, socket: Box<dyn Socket>) -> io::Result<Corked> {
        let mut config = ServerConfig::clone(&self.answering);
        config.alpn_protocols = vec![HTTP_2.into()];
        let stream = TlsAcceptor::from(Arc::new(config)).accept(socket).await?;
        Ok(Corked::new(Box::new(stream)).until(self.withdrawn))
    }

    pub(super) async fn connect(self, socket: Box<dyn Socket>) -> io::Result<Corked> {
        let config = self.calling.ok_or_else(|| io::Error::other("these are not a peer's"))?;
        let connector = TlsConnector::from(config);
        let name = PEER_NAME.try_into().map_err(io::Error::other)?;
        let stream = connector.with_alpn(vec![HTTP_2.into()]).connect(name, socket).await?;
        Ok(Corked::new(Box::new(stream)).until(self.withdrawn))
    }
}
