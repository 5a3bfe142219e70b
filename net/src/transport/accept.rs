//! Accepts connections, up to a limit. A process that ran out of files could not answer its probes,
//! call a node or write to its disk.

use std::convert::Infallible;
use std::future::ready;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::cork::Corked;
use super::silence::{FIRST_BYTE_TIMEOUT, Silence};
use super::tls::Tls;
use crate::env::{Listener, Socket};

/// tonic would try again at once, and spin.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// Each connection is closed once its client has been silent for `timeout`.
pub(super) fn connections(
    listener: Listener,
    tls: Option<Tls>,
    timeout: Duration,
) -> impl Stream<Item = Result<Corked, Infallible>> {
    let finish = move |(connection, place): (Corked, _)| {
        Ok(connection.accepted(Silence::limited_to(timeout), place))
    };
    let Some(tls) = tls else {
        let plain = sockets(listener).map(|(socket, place)| (Corked::new(socket), place));
        return plain.map(finish).left_stream();
    };
    // Each handshake is a task, so a slow one holds up no other. The places bound their number.
    let handshakes = sockets(listener).map(move |(socket, place)| {
        let handshake = tls.borrow().clone().accept(socket);
        AbortOnDropHandle::new(tokio::spawn(async {
            let outcome = tokio::time::timeout(FIRST_BYTE_TIMEOUT, handshake).await.ok()?;
            let note = |cause: &io::Error| tracing::debug!(%cause, "a handshake failed");
            Some((outcome.inspect_err(note).ok()?, place))
        }))
    });
    let secured = handshakes.buffer_unordered(usize::MAX).filter_map(|it| ready(it.ok().flatten()));
    secured.map(finish).right_stream()
}

fn sockets(listener: Listener) -> impl Stream<Item = (Box<dyn Socket>, OwnedSemaphorePermit)> {
    let (limit, mut warned) = (listener.connections, None::<Instant>);
    let places = Arc::new(Semaphore::new(limit));
    listener.incoming.filter_map(move |accepted| {
        let pause = if accepted.is_err() { PAUSE_AFTER_ERROR } else { Duration::ZERO };
        let connection = accepted.map_err(|error| error.to_string()).and_then(|socket| {
            let full = |_| format!("{limit} are open, which is all that the limit on files allows");
            let place = places.clone().try_acquire_owned().map_err(full)?;
            Ok((socket, place))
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
            connection.ok()
        }
    })
}
