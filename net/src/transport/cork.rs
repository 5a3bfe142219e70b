//! Gathers a connection's messages into one write.
//!
//! h2 flushes after every message of over 256 bytes, which is a system call for each booking and a
//! fifth of a router's time. Here a flush only has the connection polled again, behind the tasks
//! that are ready. h2 then reads, as it does whenever it is polled, and that sends what is owed.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use tokio::io::{AsyncRead, AsyncWrite, BufWriter, ReadBuf};
use tokio::sync::OwnedSemaphorePermit;
use tonic::transport::server::Connected;

use super::silence::Silence;
use crate::env::Socket;

const BUFFER_BYTES: usize = 32 << 10;

pub(super) struct Corked {
    stream: BufWriter<Box<dyn Socket>>,
    owes_a_flush: bool,
    /// For one that a server has accepted, with its place among the connections.
    accepted: Option<(Silence, OwnedSemaphorePermit)>,
}

impl Corked {
    pub(super) fn new(
        stream: Box<dyn Socket>,
        accepted: Option<(Silence, OwnedSemaphorePermit)>,
    ) -> Corked {
        let stream = BufWriter::with_capacity(BUFFER_BYTES, stream);
        Corked { stream, owes_a_flush: false, accepted }
    }
}

impl Connected for Corked {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

impl AsyncRead for Corked {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.owes_a_flush {
            self.owes_a_flush = Pin::new(&mut self.stream).poll_flush(context)?.is_pending();
        }
        let read = Pin::new(&mut self.stream).poll_read(context, buffer);
        match &mut self.accepted {
            Some((silence, _)) => silence.check(read, context),
            None => read,
        }
    }
}

impl AsyncWrite for Corked {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[io::IoSlice::new(data)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        data: &[io::IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, data)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        if !self.owes_a_flush && !self.stream.buffer().is_empty() {
            self.owes_a_flush = true;
            context.waker().wake_by_ref();
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

/// A refused handshake ends with an alert that says why, and no shutdown.
impl Drop for Corked {
    fn drop(&mut self) {
        let _ = Pin::new(&mut self.stream).poll_flush(&mut Context::from_waker(Waker::noop()));
    }
}
