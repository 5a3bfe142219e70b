//! Closes a connection whose client says nothing. HTTP/2's keep-alive begins only after a handshake,
//! so without this a client that never makes one would hold a file for ever.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep};

/// A client speaks first, and at once.
pub(super) const FIRST_BYTE_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Silence {
    timeout: Duration,
    deadline: Pin<Box<Sleep>>,
}

impl Silence {
    /// After its first bytes, the client may be silent for `timeout` at a time.
    pub(super) fn limited_to(timeout: Duration) -> Silence {
        Silence { timeout, deadline: Box::pin(sleep(FIRST_BYTE_TIMEOUT)) }
    }

    /// Passes on the result of a read, unless the client has been silent for too long.
    pub(super) fn check(
        &mut self,
        read: Poll<io::Result<()>>,
        context: &mut Context,
    ) -> Poll<io::Result<()>> {
        if read.is_pending() {
            return self
                .deadline
                .as_mut()
                .poll(context)
                .map(|()| Err(io::ErrorKind::TimedOut.into()));
        }
        self.deadline.as_mut().reset(Instant::now() + self.timeout);
        read
    }
}
