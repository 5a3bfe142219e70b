//! Whom a client trusts and calls as, and the connections that follow from that.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use tonic::Code;
use tonic::codegen::http::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use tonic::transport::{ClientTlsConfig, Endpoint};

use crate::error::{Error, root_cause};

/// How long a router may take to accept a connection, or to answer a ping.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Feeds that are left unread take their part of this, and must leave room for answers.
const CONNECTION_WINDOW_BYTES: u32 = 64 << 20;
/// Large frames are copied less often. On a slow link, a still larger one could outlast a keep-alive.
const FRAME_BYTES: u32 = 64 << 10;
const HTTP: &str = "http://";
const HTTPS: &str = "https://";

/// The default has no token, and uses TLS only for an address that begins with `https://`.
#[derive(Clone, Default)]
pub struct Credentials {
    authorization: Option<HeaderValue>,
    tls: Option<Arc<ClientTlsConfig>>,
}

impl Credentials {
    /// It is sent in the clear only over loopback, or to an address that begins with `http://`.
    pub fn with_token(self, token: &str) -> Result<Credentials, Error> {
        let is_one_word = !token.is_empty() && token.bytes().all(|it| it.is_ascii_graphic());
        let header = format!("Bearer {token}").parse().ok().filter(|_| is_one_word);
        let mut header: HeaderValue =
            header.ok_or_else(|| invalid("a token is one word of printable ASCII"))?;
        header.set_sensitive(true);
        Ok(Credentials { authorization: Some(header), ..self })
    }

    /// Uses TLS for every address, with these authorities in place of the system's.
    pub fn with_tls(self, tls: ClientTlsConfig) -> Credentials {
        Credentials { tls: Some(Arc::new(tls)), ..self }
    }

    pub(crate) fn authorize(&self, headers: &mut HeaderMap) {
        if let Some(header) = &self.authorization {
            headers.insert(AUTHORIZATION, header.clone());
        }
    }

    pub(crate) fn endpoint(&self, given: &str) -> Result<Endpoint, Error> {
        let by_system =
            || given.starts_with(HTTPS).then(|| ClientTlsConfig::new().with_native_roots());
        let tls = self.tls.as_deref().cloned().or_else(by_system);
        let address = given.trim_start_matches(HTTPS).trim_start_matches(HTTP);
        let scheme = if tls.is_some() { HTTPS } else { HTTP };
        let endpoint = Endpoint::from_shared(format!("{scheme}{address}"))
            .ok()
            .filter(|endpoint| endpoint.uri().port().is_some())
            .ok_or_else(|| invalid(format_args!("an address must be HOST:PORT, not {given:?}")))?
            .connect_timeout(TIMEOUT)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES)
            // An import may take long, so a dead router is found by pings and not by a deadline.
            .http2_keep_alive_interval(TIMEOUT)
            .keep_alive_timeout(TIMEOUT);
        let may_be_clear =
            given.starts_with(HTTP) || endpoint.uri().host().is_some_and(is_loopback);
        match tls {
            Some(tls) => endpoint.tls_config(tls.timeout(TIMEOUT)).map_err(|error| {
                invalid(format_args!("cannot set up TLS: {}", root_cause(&error)))
            }),
            None if may_be_clear || self.authorization.is_none() => Ok(endpoint),
            None => Err(invalid(format_args!(
                "the token would cross the network in the clear; use TLS, or put {HTTP} before the address if you mean it"
            ))),
        }
    }
}

pub(crate) fn invalid(message: impl std::fmt::Display) -> Error {
    Error::unsent(Code::InvalidArgument, message)
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
