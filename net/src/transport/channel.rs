//! A connection to the node that advertises an address.
//!
//! In containers, a name that is a moment out of date can lead to the node that has taken over its
//! IP address. Such a connection would never break, and would keep the right node out of reach. So a
//! node puts its address on every answer, and a caller that meant another connects again.

use std::sync::Arc;
use std::time::Duration;

use futures::TryFutureExt;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use railstock_shard::convert::Malformed;
use tokio::time::Instant;
use tonic::body::Body;
use tonic::codegen::http::{HeaderName, HeaderValue, Request, Response};
use tonic::service::Routes;
use tonic::transport;
use tower::ServiceExt;
use tower::util::{BoxCloneSyncService, MapResponseLayer};

use super::cork::Corked;
use super::{CONNECTION_WINDOW_BYTES, Peers, STREAM_WINDOW_BYTES, endpoint};
use crate::env::Env;

const ADDRESS: HeaderName = HeaderName::from_static("railstock-address");
/// A seed may rightly be another name for a node, and is then connected to again this often.
const RECONNECT_PERIOD: Duration = Duration::from_secs(2);
/// How soon a connection to a dead or cut-off node is dropped, so that a fresh one can be tried.
const PEER_TIMEOUT: Duration = Duration::from_secs(2);
/// Large frames are copied less often. On a slow link, a still larger one could outlast a keep-alive.
const FRAME_BYTES: u32 = 64 << 10;

pub type Channel = BoxCloneSyncService<Request<Body>, Response<Body>, transport::Error>;

/// Puts a node's address on all its answers.
pub fn answering_as(address: &str, routes: Routes) -> Routes {
    let Ok(address) = HeaderValue::from_str(address) else { return routes };
    let sign = move |mut response: Response<_>| {
        response.headers_mut().insert(ADDRESS, address);
        response
    };
    routes.into_axum_router().layer(MapResponseLayer::new(sign)).into()
}

/// It connects when it is first used, and again whenever it breaks or has reached another node.
pub fn channel(env: &Env, address: &str, peers: &Peers) -> Result<Channel, Malformed> {
    let connect = connector(env, address, peers)?;
    let shared = Arc::new((Mutex::new((connect(), Instant::now())), connect, address.to_owned()));
    Ok(Channel::new(tower::service_fn(move |request| {
        let shared = shared.clone();
        async move {
            let (current, connect, address) = &*shared;
            let connection = current.lock().0.clone();
            let response = connection.oneshot(request).await?;
            if response.headers().get(ADDRESS).is_some_and(|reached| reached != address) {
                let mut current = current.lock();
                if current.1.elapsed() >= RECONNECT_PERIOD {
                    *current = (connect(), Instant::now());
                }
            }
            Ok(response)
        }
    })))
}

fn connector(
    env: &Env,
    address: &str,
    peers: &Peers,
) -> Result<impl Fn() -> transport::Channel + use<>, Malformed> {
    let endpoint = endpoint(address)?;
    let (env, address, tls) = (env.clone(), address.to_owned(), peers.tls());
    let connector = tower::service_fn(move |_| {
        let credentials = tls.as_ref().map(|tls| tls.borrow().clone());
        let secure = async |socket| match credentials {
            Some(credentials) => credentials.connect(socket).await,
            None => Ok(Corked::new(socket)),
        };
        env.connect(address.clone()).and_then(secure).map_ok(TokioIo::new)
    });
    let endpoint = endpoint
        .connect_timeout(PEER_TIMEOUT)
        .http2_keep_alive_interval(PEER_TIMEOUT / 2)
        .keep_alive_timeout(PEER_TIMEOUT)
        .keep_alive_while_idle(true)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES);
    Ok(move || endpoint.connect_with_connector_lazy(connector.clone()))
}
