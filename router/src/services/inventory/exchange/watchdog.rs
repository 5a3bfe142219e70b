//! Ends a stream whose caller has stopped reading.
//!
//! gRPC does not poll such a stream, so it could not end by itself. It would keep its place and its
//! memory, and its unread requests might be decided after their refusals had been forgotten.

use std::sync::Arc;
use std::task::Waker;

use futures::{StreamExt, stream};
use parking_lot::Mutex;

use crate::failure::Reason;
use crate::limits::UNREAD_TIMEOUT;
use crate::services::rpc::Responses;

struct Watched<T> {
    responses: Responses<T>,
    /// It is set if the stream has been polled since the watchdog last looked.
    reader: Option<Waker>,
}

pub(super) fn while_read<T: Send + 'static>(responses: Responses<T>) -> Responses<T> {
    let shared = Arc::new(Mutex::new(Watched { responses, reader: None }));
    let watched = Arc::downgrade(&shared);
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(UNREAD_TIMEOUT).await;
            let Some(watched) = watched.upgrade() else { return };
            let mut watched = watched.lock();
            // A stream that is merely idle is polled when it is woken.
            let Some(reader) = watched.reader.take() else {
                let unread = Reason::Unavailable.because("the stream's answers were left unread");
                watched.responses = stream::iter([Err(unread.into())]).boxed();
                return;
            };
            reader.wake();
        }
    });
    Box::pin(stream::poll_fn(move |context| {
        let mut watched = shared.lock();
        watched.reader.get_or_insert_with(|| context.waker().clone());
        watched.responses.poll_next_unpin(context)
    }))
}

#[cfg(test)]
mod tests {
    use tokio::time::{sleep, timeout};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_stream_that_is_not_read_ends_and_one_that_is_idle_does_not() {
        let mut idle = while_read(stream::pending::<Result<(), _>>().boxed());
        assert!(timeout(10 * UNREAD_TIMEOUT, idle.next()).await.is_err());

        let mut unread = while_read(stream::repeat(Ok(())).boxed());
        unread.next().await.unwrap().unwrap();
        sleep(3 * UNREAD_TIMEOUT).await;
        assert!(unread.next().await.unwrap().unwrap_err().message().contains("unread"));
    }
}
