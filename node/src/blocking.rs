//! Work that reads the disk, kept off the threads that serve calls.

use std::io;

use futures::Stream;
use railstock_net::CallError;

use crate::replica::unavailable;

pub(crate) async fn run<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, CallError> {
    tokio::task::spawn_blocking(work).await.map_err(unavailable)?.map_err(unavailable)
}

/// The items of an iterator that blocks. No thread is held while the reader is slow.
pub(crate) fn stream<I>(items: I) -> impl Stream<Item = I::Item> + Send
where
    I: Iterator<Item: Send> + Send + 'static,
{
    futures::stream::unfold(items, |mut items| async move {
        let next = tokio::task::spawn_blocking(move || Some((items.next()?, items)));
        match next.await.map_err(tokio::task::JoinError::try_into_panic) {
            Ok(next) => next,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The process is stopping, and the stream must not seem to have ended well.
            Err(Err(_)) => std::future::pending().await,
        }
    })
}
