//! The flags that guard a router from its callers.

use std::path::PathBuf;

use anyhow::Result;
use railstock_net::transport::Tls;
use railstock_router::Tokens;

use super::Certificates;
use super::identity::Files;

#[derive(clap::Args)]
pub(crate) struct PublicFlags {
    /// The certificate that it shows to callers and browsers, followed by any that signed it
    #[arg(long, env = "RAILSTOCK_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The key of --tls-cert
    #[arg(long, env = "RAILSTOCK_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Let in only these: a role and a token on each line. Changes take effect within seconds
    #[arg(long, env = "RAILSTOCK_TOKENS", value_name = "FILE")]
    tokens: Option<PathBuf>,
}

impl PublicFlags {
    pub(crate) fn follow(&self, certificates: &mut Certificates) -> Result<Option<Tls>> {
        let files = self.tls_cert.clone().zip(self.tls_key.clone());
        let files = files.map(|(certificate, key)| Files { certificate, key, authority: None });
        files.map(|files| certificates.follow("public", files)).transpose()
    }

    pub(crate) fn tokens(&self) -> Result<Tokens> {
        Ok(self.tokens.clone().map(Tokens::open).transpose()?.unwrap_or_default())
    }

    pub(crate) fn lacking(&self) -> Option<&'static str> {
        let remedy = "give --tls-cert, --tls-key and --tokens, which `railstock secrets` can make";
        (self.tls_cert.is_none() || self.tokens.is_none()).then_some(remedy)
    }
}
