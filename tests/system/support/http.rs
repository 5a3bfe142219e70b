//! Fetches from a server's `--http` port.

use std::collections::BTreeMap;

use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::PATIENCE;

#[derive(Clone)]
pub(crate) struct Web {
    pub(crate) url: String,
    /// In PEM.
    pub(crate) authority: Option<String>,
    pub(crate) token: Option<String>,
}

impl Web {
    /// The status and the body.
    pub(crate) fn get(&self, path: &str) -> (u16, String) {
        let roots = self.authority.iter().map(|pem| Certificate::from_pem(pem.as_bytes()).unwrap());
        let tls = TlsConfig::builder().root_certs(RootCerts::from(roots)).build();
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = config.tls_config(tls).timeout_global(Some(PATIENCE)).build().new_agent();
        let mut request = agent.get(format!("{}{path}", self.url));
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let mut response = request.call().unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    pub(crate) fn status(&self, path: &str) -> u16 {
        self.get(path).0
    }

    #[track_caller]
    pub(crate) fn json(&self, path: &str) -> serde_json::Value {
        let (status, body) = self.get(path);
        assert_eq!(status, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    /// Each series, with its labels.
    pub(crate) fn metrics(&self) -> BTreeMap<String, f64> {
        let (_, text) = self.get("/metrics");
        let samples = text.lines().filter(|line| !line.starts_with('#'));
        let samples = samples.map(|line| line.rsplit_once(' ').unwrap());
        samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
    }
}
