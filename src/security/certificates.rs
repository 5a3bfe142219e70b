//! Keeps a server's certificates in step with their files, and says when they expire.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use railstock_net::transport::{Credentials, Tls};
use tokio::sync::watch;

use super::identity::{Contents, Files, Identity};

/// Reading the files again works however they are replaced, as a watch on their folder does not.
const PERIOD: Duration = Duration::from_secs(1);

type Gauges = Family<[(&'static str, &'static str); 1], Gauge>;

#[derive(Default)]
pub(crate) struct Certificates {
    followed: Vec<Tls>,
    expiry: Gauges,
    stale: Gauges,
}

impl Certificates {
    /// Files that are wrong now are an error. Later, the last good ones stay in force.
    pub(super) fn follow(&mut self, name: &'static str, files: Files) -> Result<Tls> {
        let contents = files.read()?;
        let identity = contents.check()?;
        let (published, tls) = watch::channel(identity.credentials.clone());
        let [expiry, stale] = [&self.expiry, &self.stale]
            .map(|gauges| gauges.get_or_create_owned(&[("certificate", name)]));
        expiry.set(identity.expiry.as_second());
        let (seen, complaint) = (Some(contents.clone()), None);
        let follower =
            Follower { name, files, contents, identity, seen, complaint, published, expiry, stale };
        thread::Builder::new().name("certificate".into()).spawn(|| follower.run())?;
        self.followed.push(tls.clone());
        Ok(tls)
    }

    pub(crate) fn are_in_date(&self) -> bool {
        self.followed.iter().all(|tls| !tls.borrow().withdrawn.is_cancelled())
    }

    pub(crate) fn measure(&self, registry: &mut Registry) {
        let registry = registry.sub_registry_with_prefix("railstock_certificate");
        let (expiry, stale) = (self.expiry.clone(), self.stale.clone());
        registry.register("expiry_timestamp_seconds", "When the one in force expires", expiry);
        registry.register("stale", "1 while its files are bad, and older ones are in force", stale);
    }
}

struct Follower {
    name: &'static str,
    files: Files,
    /// These two are in force.
    contents: Contents,
    identity: Identity,
    /// What the files held at the last reading.
    seen: Option<Contents>,
    complaint: Option<String>,
    published: watch::Sender<Credentials>,
    expiry: Gauge,
    stale: Gauge,
}

impl Follower {
    fn run(mut self) {
        loop {
            thread::sleep(PERIOD);
            let complaint = self.reload().err().map(|error| format!("{error:#}"));
            if let Some(cause) = complaint.as_ref().filter(|_| complaint != self.complaint) {
                tracing::error!(certificate = self.name, cause, "keeping the old certificate");
            }
            self.stale.set(complaint.is_some().into());
            self.complaint = complaint;
            self.withdraw_if_expired();
        }
    }

    fn reload(&mut self) -> Result<()> {
        let contents = self.files.read()?;
        // Half of a list of authorities may look whole, so files count once they have stood still.
        let is_settled = self.seen.replace(contents.clone()).is_some_and(|seen| seen == contents);
        if !is_settled || contents == self.contents {
            return Ok(());
        }
        let mut identity = contents.check()?;
        let old = self.identity.credentials.withdrawn.clone();
        // Connections go on, unless an authority that is no longer trusted may have let them in.
        let keeps_connections = !old.is_cancelled() && identity.trusts_all_of(&self.identity);
        if keeps_connections {
            identity.credentials.withdrawn = old.clone();
        }
        self.published.send_replace(identity.credentials.clone());
        if !keeps_connections {
            old.cancel();
        }
        self.expiry.set(identity.expiry.as_second());
        tracing::info!(certificate = self.name, expiry = %identity.expiry, "read the certificate again");
        (self.contents, self.identity) = (contents, identity);
        Ok(())
    }

    /// Open connections would hide an expiry until the next restart, which is the worst time for it.
    fn withdraw_if_expired(&self) {
        let Identity { credentials: Credentials { withdrawn, .. }, expiry, .. } = &self.identity;
        if Timestamp::now() >= *expiry && !withdrawn.is_cancelled() {
            let file = &self.files.certificate;
            tracing::error!(certificate = self.name, ?file, %expiry, "the certificate has expired; replace its files");
            self.published.send_modify(|_| withdrawn.cancel());
        }
    }
}
