//! A certificate, its key and, for a peer, its authority: read together, and checked as a whole.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use railstock_net::transport::{Credentials, PEER_NAME};
use rustls::client::danger::ServerCertVerifier;
use rustls::client::{Resumption, WebPkiServerVerifier};
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_util::sync::CancellationToken;

use super::pem::{Pem, ciphers};

pub(super) struct Files {
    pub(super) certificate: PathBuf,
    pub(super) key: PathBuf,
    /// With it, both ends of a connection must show a certificate that it has signed.
    pub(super) authority: Option<PathBuf>,
}

impl Files {
    pub(super) fn read(&self) -> Result<Contents> {
        let authority = self.authority.as_deref().map(Pem::read).transpose()?;
        Ok(Contents {
            certificate: Pem::read(&self.certificate)?,
            key: Pem::read(&self.key)?,
            authority,
        })
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct Contents {
    certificate: Pem,
    key: Pem,
    authority: Option<Pem>,
}

pub(super) struct Identity {
    pub(super) credentials: Credentials,
    pub(super) expiry: Timestamp,
    roots: Arc<RootCertStore>,
}

impl Identity {
    pub(super) fn trusts_all_of(&self, other: &Identity) -> bool {
        other.roots.roots.iter().all(|root| self.roots.roots.contains(root))
    }
}

impl Contents {
    pub(super) fn check(&self) -> Result<Identity> {
        let (path, chain) = (&self.certificate.path, self.certificate.certificates()?);
        let expiry = expiry(path, &chain[0])?;
        let own = CertifiedKey::from_der(chain.clone(), self.key.key()?, &ciphers());
        let own = own.with_context(|| format!("{:?} is not the key of {path:?}", self.key.path))?;
        let own = Arc::new(SingleCertAndKey::from(own));
        let server =
            ServerConfig::builder_with_provider(ciphers()).with_safe_default_protocol_versions()?;
        let identity = |answering, calling, roots| {
            let (answering, withdrawn) = (Arc::new(answering), CancellationToken::new());
            Identity { credentials: Credentials { answering, calling, withdrawn }, expiry, roots }
        };
        let Some(authority) = &self.authority else {
            let server = server.with_no_client_auth().with_cert_resolver(own);
            return Ok(identity(server, None, RootCertStore::empty().into()));
        };

        let roots = Arc::new(authority.roots()?);
        let of_servers =
            WebPkiServerVerifier::builder_with_provider(roots.clone(), ciphers()).build()?;
        let of_clients =
            WebPkiClientVerifier::builder_with_provider(roots.clone(), ciphers()).build()?;
        let (leaf, rest, now) = (&chain[0], &chain[1..], UnixTime::now());
        let as_server = of_servers.verify_server_cert(leaf, rest, &PEER_NAME.try_into()?, &[], now);
        as_server.and(of_clients.verify_client_cert(leaf, rest, now)).with_context(|| {
            format!(
                "peers would refuse {path:?}: it must be signed by {:?}, and for the name \
                 {PEER_NAME} as both a server and a client",
                authority.path
            )
        })?;

        // A resumed session shows no certificate, and would let in a peer whose own has expired.
        let mut server =
            server.with_client_cert_verifier(of_clients).with_cert_resolver(own.clone());
        server.session_storage = Arc::new(NoServerSessionStorage {});
        let client =
            ClientConfig::builder_with_provider(ciphers()).with_safe_default_protocol_versions()?;
        let mut client = client.with_webpki_verifier(of_servers).with_client_cert_resolver(own);
        client.resumption = Resumption::disabled();
        Ok(identity(server, Some(Arc::new(client)), roots))
    }
}

/// It fails unless the certificate is in date.
fn expiry(path: &Path, certificate: &CertificateDer) -> Result<Timestamp> {
    let parsed = x509_parser::parse_x509_certificate(certificate).ok();
    let (_, parsed) = parsed.with_context(|| format!("{path:?} has a damaged certificate"))?;
    // One that is meant never to expire ends in the last second of 9999, which is out of range.
    let [from, until] = [parsed.validity().not_before, parsed.validity().not_after]
        .map(|time| Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX));
    let now = Timestamp::now();
    ensure!(now < until, "the certificate in {path:?} expired at {until}");
    ensure!(now >= from, "the certificate in {path:?} is not valid until {from}");
    Ok(until)
}
