//! Backups in S3, or in any store that speaks its protocol. The `AWS_*` variables configure it.

use std::ops::Range;
use std::time::Duration;
use std::{env, fmt};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::{
    ClientConfigKey, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, WriteMultipart,
};
use railstock_net::transport::root_cause;

use crate::security::ciphers;

/// S3 takes 10,000 parts, so a backup may have 156 GiB.
const PART_BYTES: usize = 16 << 20;
const PARTS_IN_FLIGHT: usize = 2;
/// A store that has stopped answering must not keep the process from ending.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);

/// An object, or a prefix.
#[derive(Clone)]
pub(crate) struct Key {
    bucket: String,
    path: Path,
    is_prefix: bool,
}

impl Key {
    /// Takes what follows `s3://`.
    pub(super) fn parse(text: &str) -> Result<Key> {
        let (bucket, key) = text.split_once('/').unwrap_or((text, ""));
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "-._".contains(it);
        let is_name = bucket.starts_with(char::is_alphanumeric) && bucket.chars().all(is_allowed);
        ensure!(is_name, "{bucket:?} is not the name of a bucket; a host goes in AWS_ENDPOINT_URL");
        let (path, is_prefix) = (Path::parse(key)?, key.is_empty() || key.ends_with('/'));
        Ok(Key { bucket: bucket.to_owned(), path, is_prefix })
    }

    pub(super) fn child(&self, name: &str) -> Key {
        Key { bucket: self.bucket.clone(), path: self.path.clone().join(name), is_prefix: false }
    }

    pub(super) async fn list(&self) -> Result<Vec<String>> {
        let found = self.store()?.list_with_delimiter(Some(&self.path)).await.map_err(explain)?;
        Ok(found.objects.iter().filter_map(|it| it.location.filename()).map(Into::into).collect())
    }

    pub(super) async fn delete(&self) -> Result<()> {
        self.store()?.delete(&self.path).await.map_err(explain)
    }

    /// Returns `None` if no object has this key.
    pub(super) async fn open(&self) -> Result<Option<Source>> {
        if self.is_prefix {
            return Ok(None);
        }
        let store = self.store()?;
        match store.head(&self.path).await {
            Ok(object) => Ok(Some(Source { store, object })),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(explain(error)),
        }
    }

    pub(super) async fn create(&self) -> Result<Draft> {
        let upload = self.store()?.put_multipart(&self.path).await.map_err(explain)?;
        let upload = WriteMultipart::new_with_chunk_size(upload, PART_BYTES);
        Ok(Draft { upload, key: self.clone() })
    }

    fn store(&self) -> Result<AmazonS3> {
        check_variables()?;
        // The HTTP client takes its ciphers from the process, and a second install is refused.
        ciphers().as_ref().clone().install_default().ok();
        let mut builder = AmazonS3Builder::from_env().with_bucket_name(&self.bucket);
        let setting = |key| builder.get_config_value(&key);
        let endpoint = setting(AmazonS3ConfigKey::S3Endpoint);
        if let Some(endpoint) = endpoint.or_else(|| setting(AmazonS3ConfigKey::Endpoint)) {
            let url = endpoint.parse::<reqwest::Url>().ok();
            let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
            let url = url.context("AWS_ENDPOINT_URL must begin with https:// or http://")?;
            if url.scheme() == "http" {
                let allowance = setting(AmazonS3ConfigKey::Client(ClientConfigKey::AllowHttp));
                let is_allowed = allowance.is_some_and(|it| it != "false");
                ensure!(is_allowed, "{url} has no TLS; accept that with AWS_ALLOW_HTTP=true");
                // The client would insist on the system's authorities, which an image may lack.
                let key = AmazonS3ConfigKey::Client(ClientConfigKey::NoSystemCertificates);
                builder = builder.with_config(key, "true");
            }
        }
        builder.build().map_err(explain).context("cannot set up the S3 client")
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.is_prefix && !self.path.as_ref().is_empty() { "/" } else { "" };
        write!(f, "s3://{}/{}{slash}", self.bucket, self.path)
    }
}

/// A secret that was made with `echo` ends in a line break, and the client would blame a header.
fn check_variables() -> Result<()> {
    for (name, value) in env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let is_sound = !name.starts_with("AWS_") || !value.ends_with(char::is_whitespace);
        // A certificate in PEM does end in one.
        ensure!(is_sound || value.starts_with("-----"), "{name} ends with a space or a line break");
    }
    Ok(())
}

/// These errors repeat most of their causes in their own text, but leave out the last.
fn explain(error: object_store::Error) -> anyhow::Error {
    let (text, cause) = (error.to_string(), root_cause(&error).to_string());
    if text.contains(&cause) { anyhow!(text) } else { anyhow!("{text}: {cause}") }
}

pub(super) struct Source {
    store: AmazonS3,
    object: ObjectMeta,
}

impl Source {
    pub(super) fn size(&self) -> u64 {
        self.object.size
    }

    /// Each range is a request of its own, since the client's timeout covers a whole response.
    pub(super) async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let ObjectMeta { location, e_tag, .. } = &self.object;
        let options = GetOptions::new().with_range(Some(range)).with_if_match(e_tag.clone());
        let response = self.store.get_opts(location, options).await.map_err(explain)?;
        response.bytes().await.map_err(explain)
    }
}

pub(super) struct Draft {
    upload: WriteMultipart,
    key: Key,
}

impl Draft {
    pub(super) async fn write(&mut self, data: &[u8]) -> Result<()> {
        self.upload.wait_for_capacity(PARTS_IN_FLIGHT).await.map_err(explain)?;
        self.upload.write(data);
        Ok(())
    }

    /// The client cannot make the end of an upload conditional, so this looks once more just before.
    pub(super) async fn publish(self) -> Result<()> {
        let error = match self.key.open().await {
            Ok(None) => return self.upload.finish().await.map(drop).map_err(explain),
            Ok(Some(_)) => anyhow!("another object has taken its name"),
            Err(error) => error,
        };
        self.discard().await;
        Err(error)
    }

    /// The store would keep the parts, and charge for them.
    pub(super) async fn discard(self) {
        tokio::time::timeout(DISCARD_TIMEOUT, self.upload.abort()).await.ok();
    }
}
