//! `railstock secrets`: makes the certificates and tokens of one cluster.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use railstock_net::transport::PEER_NAME;
use rand::distr::{Alphanumeric, SampleString};
use rcgen::ExtendedKeyUsagePurpose::{self, ClientAuth, ServerAuth};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::ServerName;

use crate::client::output;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// The longest that Apple's systems accept.
const VALID_DAYS: u32 = 825;
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
const TOKEN_CHARACTERS: usize = 40;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder to write them to. One that has them already is left alone
    dir: PathBuf,
    /// A host name or IP address at which callers reach the routers, besides loopback
    #[arg(long, env = "RAILSTOCK_NAME", value_name = "HOST", value_delimiter = ',')]
    name: Vec<String>,
}

pub(crate) fn run(Args { dir, name: mut names }: Args) -> Result<()> {
    for name in &names {
        let is_host = ServerName::try_from(name.strip_prefix("*.").unwrap_or(name)).is_ok();
        ensure!(is_host, "--name {name:?} is not a host name or an IP address; give no port");
    }
    names.extend(LOOPBACK.map(String::from));
    let [ca, certificate, key] = signed("Railstock routers", names, &[ServerAuth])?;
    let [peer_ca, peer_certificate, peer_key] =
        signed("Railstock peers", vec![PEER_NAME.into()], &[ServerAuth, ClientAuth])?;
    let [read, trade, operate] =
        [(); 3].map(|()| Alphanumeric.sample_string(&mut rand::rng(), TOKEN_CHARACTERS) + "\n");
    let files = [
        ("ca.crt", ca),
        ("tls.crt", certificate),
        ("tls.key", key),
        ("peer-ca.crt", peer_ca),
        ("peer.crt", peer_certificate),
        ("peer.key", peer_key),
        ("tokens", format!("read {read}trade {trade}operate {operate}")),
        ("read.token", read),
        ("trade.token", trade),
        ("operate.token", operate),
    ];

    let (present, missing): (Vec<_>, Vec<_>) =
        files.iter().map(|(name, _)| *name).partition(|name| dir.join(name).exists());
    if missing.is_empty() {
        return output::print(&format!("{dir:?} has its secrets already. Nothing was changed."));
    }
    ensure!(
        present.is_empty(),
        "{dir:?} has some secrets but not {}; they only work together, so use an empty folder",
        missing.join(", ")
    );
    fs::create_dir_all(&dir).with_context(|| format!("cannot make {dir:?}"))?;
    for (name, text) in files {
        let (path, mode) = (dir.join(name), if name.ends_with(".crt") { 0o644 } else { 0o600 });
        write(&path, mode, &text).with_context(|| format!("cannot write {path:?}"))?;
    }
    output::print(&format!(
        "Wrote to {dir:?}, valid for {VALID_DAYS} days:\n\n\
         For routers and nodes  peer.crt, peer.key, peer-ca.crt\n\
         For routers            tls.crt, tls.key, tokens\n\
         For callers            ca.crt, and one of read.token, trade.token, operate.token"
    ))
}

/// A new authority, and a certificate from it with its key. The authority's own key is not kept, so
/// nobody can sign another.
fn signed(
    holder: &str,
    names: Vec<String>,
    purposes: &[ExtendedKeyUsagePurpose],
) -> Result<[String; 3]> {
    let described = |common_name: String, names| -> Result<_> {
        let mut params = CertificateParams::new(names)?;
        params.distinguished_name.push(DnType::CommonName, common_name);
        // Another machine's clock may be behind.
        let from = SystemTime::now() - DAY;
        (params.not_before, params.not_after) = (from.into(), (from + VALID_DAYS * DAY).into());
        Ok(params)
    };
    // Two authorities are trusted side by side during a renewal, so their names must differ.
    let mut authority = described(format!("{holder} CA {:08x}", rand::random::<u32>()), vec![])?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

    let (mut leaf, key) = (described(holder.into(), names)?, KeyPair::generate()?);
    leaf.extended_key_usages = purposes.into();
    leaf.use_authority_key_identifier_extension = true;
    Ok([authority.pem(), leaf.signed_by(&key, &authority)?.pem(), key.serialize_pem()])
}

fn write(path: &Path, mode: u32, text: &str) -> std::io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(mode).open(path)?;
    file.write_all(text.as_bytes()).and_then(|()| file.sync_all())
}
