//! Accepts connections, up to a limit. A process that ran out of files could not answer its probes,
//! call a node or write to its disk.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::cork::Corked;
use super::silence::Silence;
use crate::env::Listener;

/// tonic would try again at once, and spin.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// Each connection is closed once its client has been silent for `timeout`.
pub(super) fn connections(
    listener: Listener,
    timeout: Duration,
) -> impl Stream<Item = Result<Corked, Infallible>> {
    let (limit, mut warned) = (listener.connections, None::<Instant>);
    let places = Arc::new(Semaphore::new(limit));
    listener.incoming.filter_map(move |accepted| {
        let pause = if accepted.is_err() { PAUSE_AFTER_ERROR } else { Duration::ZERO };
        let connection = accepted.map_err(|error| error.to_string()).and_then(|socket| {
            let full = |_| format!("{limit} are open, which is all that the limit on files allows");
            let place = places.clone().try_acquire_owned().map_err(full)?;
            Ok(Corked::new(socket, Some((Silence::limited_to(timeout), place))))
        });
        if let Err(cause) = &connection
            && warned.is_none_or(|at| at.elapsed() > WARNING_INTERVAL)
        {
            warned = Some(Instant::now());
            tracing::warn!(cause, "cannot take a connection");
        }
        async move {
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
            connection.ok().map(Ok)
        }
    })
}
