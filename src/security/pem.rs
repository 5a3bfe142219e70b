//! Certificates and keys in files. They are checked as they are read, since a handshake that fails
//! later cannot say which file is at fault.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tonic::transport::Certificate;

use super::read_text;

#[expect(deprecated, reason = "it is not post-quantum, but it is far less C to build")]
pub(crate) fn ciphers() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// The certificates that a client trusts to sign others.
pub(crate) fn read_authority(path: &Path) -> Result<Certificate> {
    let pem = Pem::read(path)?;
    pem.roots().map(|_| Certificate::from_pem(&pem.text))
}

/// A file as it was when it was read.
#[derive(Clone, PartialEq)]
pub(super) struct Pem {
    pub(super) path: PathBuf,
    text: String,
}

impl Pem {
    pub(super) fn read(path: &Path) -> Result<Pem> {
        Ok(Pem { path: path.to_owned(), text: read_text(path)? })
    }

    /// Never empty.
    pub(super) fn certificates(&self) -> Result<Vec<CertificateDer<'static>>> {
        let found = CertificateDer::pem_slice_iter(self.text.as_bytes());
        let found = found.collect::<Result<Vec<_>, _>>().ok().filter(|found| !found.is_empty());
        found.with_context(|| format!("{:?} is not a certificate in PEM", self.path))
    }

    pub(super) fn roots(&self) -> Result<RootCertStore> {
        let mut roots = RootCertStore::empty();
        let (_, unusable) = roots.add_parsable_certificates(self.certificates()?);
        ensure!(unusable == 0, "{:?} has a damaged certificate", self.path);
        Ok(roots)
    }

    pub(super) fn key(&self) -> Result<PrivateKeyDer<'static>> {
        // The parser's own message may quote the key.
        let key = PrivateKeyDer::from_pem_slice(self.text.as_bytes()).ok();
        key.with_context(|| format!("{:?} is not an unencrypted key in PEM", self.path))
    }
}
