//! The gRPC settings that every Railstock server and internal client uses.

mod accept;
mod channel;
mod cork;
mod peers;
mod silence;
mod tls;

use std::time::Duration;

use railstock_shard::convert::Malformed;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic::transport::{Endpoint, Server};
use tonic::{Response, Status};

pub use self::channel::{Channel, answering_as, channel};
pub use self::peers::Peers;
pub use self::tls::{Credentials, PEER_NAME, Tls};
use crate::env::Listener;
use crate::error::CallError;
pub use crate::error::root_cause;

/// The largest internal message: a whole timetable must fit.
pub const MESSAGE_BYTES: usize = 256 << 20;

/// Calls in progress on one connection. Further ones wait in the client.
const STREAMS_PER_CONNECTION: u32 = 4_096;
const STREAM_WINDOW_BYTES: u32 = 4 << 20;
const CONNECTION_WINDOW_BYTES: u32 = 16 << 20;

const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);
/// A live client answers each keep-alive, so this is longer than one and its timeout.
const SILENCE_TIMEOUT: Duration = CLIENT_TIMEOUT.saturating_mul(3);

/// How long calls in progress get to finish at shutdown.
const GRACE: Duration = Duration::from_secs(2);

/// Checks that an address is `host:port`.
pub fn endpoint(address: &str) -> Result<Endpoint, Malformed> {
    Endpoint::from_shared(format!("http://{address}"))
        .ok()
        .filter(|endpoint| {
            let authority = endpoint.uri().authority();
            authority
                .is_some_and(|at| at == address && at.port().is_some() && !at.host().is_empty())
        })
        .ok_or_else(|| Malformed::new(format_args!("{address:?} is not a HOST:PORT address")))
}

/// Awaits a call for at most `limit`. Giving up resets its stream, which stops the handler.
pub async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<Response<T>, Status>>,
) -> Result<T, CallError> {
    let answer = tokio::time::timeout(limit, call).await.map_err(|_| CallError::timed_out())?;
    Ok(answer?.into_inner())
}

pub fn server() -> Server {
    Server::builder()
        .max_concurrent_streams(STREAMS_PER_CONNECTION)
        // Callers that time out in a burst must not lose their connection for it.
        .http2_max_pending_accept_reset_streams(Some(STREAMS_PER_CONNECTION as usize))
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .http2_keepalive_interval(Some(CLIENT_TIMEOUT))
        .http2_keepalive_timeout(Some(CLIENT_TIMEOUT))
}

/// Serves until `stop` is cancelled and the calls in progress have had their grace.
pub async fn serve(
    mut server: Server,
    routes: Routes,
    listener: Listener,
    tls: Option<Tls>,
    stop: CancellationToken,
) -> Result<(), tonic::transport::Error> {
    let server = server.add_routes(routes).serve_with_incoming_shutdown(
        accept::connections(listener, tls, SILENCE_TIMEOUT),
        stop.cancelled(),
    );
    let grace = async {
        stop.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        result = server => result,
        () = grace => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_is_a_host_and_a_port() {
        for good in ["127.0.0.1:7001", "[::1]:7001", "s1-0.s1.railstock.svc:7001"] {
            assert!(super::endpoint(good).is_ok(), "{good}");
        }
        for bad in ["", "localhost", ":7001", "http://localhost:7001", "a:1/b", "a:99999", "a b:1"]
        {
            assert!(super::endpoint(bad).is_err(), "{bad}");
        }
    }
}
