//! Certificates and keys in files. They are checked as they are read, since a handshake that fails
//! later cannot say which file is at fault.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{RootCertStore, ServerConfig};
use tonic::transport::{Certificate, Identity};

use super::read_text;

#[expect(deprecated, reason = "it is not post-quantum, but it is far less C to build")]
pub(super) fn ciphers() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

fn certificates(path: &Path) -> Result<(String, Vec<CertificateDer<'static>>)> {
    let text = read_text(path)?;
    let found = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>();
    let found = found.ok().filter(|found| !found.is_empty());
    Ok((text, found.with_context(|| format!("{path:?} is not a certificate in PEM"))?))
}

/// The certificates that are trusted to sign others.
pub(crate) struct Authority {
    pub(crate) certificate: Certificate,
    pub(super) roots: RootCertStore,
}

impl Authority {
    pub(crate) fn read(path: &Path) -> Result<Authority> {
        let ((text, found), mut roots) = (certificates(path)?, RootCertStore::empty());
        let (_, unusable) = roots.add_parsable_certificates(found);
        ensure!(unusable == 0, "{path:?} has a damaged certificate");
        Ok(Authority { certificate: Certificate::from_pem(text), roots })
    }
}

/// A certificate with its key.
pub(crate) struct Credentials {
    pub(crate) identity: Identity,
    pub(crate) server: ServerConfig,
    /// Never empty.
    pub(super) chain: Vec<CertificateDer<'static>>,
}

impl Credentials {
    pub(super) fn read(certificate: &Path, key: &Path) -> Result<Credentials> {
        let ((chain_text, chain), key_text) = (certificates(certificate)?, read_text(key)?);
        // The parser's own message may quote the key.
        let parsed = PrivateKeyDer::from_pem_slice(key_text.as_bytes()).ok();
        let parsed = parsed.with_context(|| format!("{key:?} is not an unencrypted key in PEM"))?;
        let server =
            ServerConfig::builder_with_provider(ciphers()).with_safe_default_protocol_versions()?;
        let server = server.with_no_client_auth().with_single_cert(chain.clone(), parsed);
        let server =
            server.with_context(|| format!("{key:?} is not the key of {certificate:?}"))?;
        Ok(Credentials { identity: Identity::from_pem(chain_text, key_text), server, chain })
    }
}
