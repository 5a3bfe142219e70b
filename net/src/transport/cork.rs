//! Gathers a connection's messages into one write.
//!
//! h2 flushes after every message of over 256 bytes, which is a system call for each booking and a
//! fifth of a router's time. Here a flush only has the connection polled again, behind the tasks
//! that are ready. h2 then reads, as it does whenever it is polled, and that sends what is owed.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, BufWriter, ReadBuf};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};
use tonic::transport::server::Connected;

use super::silence::Silence;
use crate::env::Socket;

const BUFFER_BYTES: usize = 32 << 10;

pub(super) struct Corked {
    stream: BufWriter<Box<dyn Socket>>,
    owes_a_flush: bool,
    /// For one that a server has accepted, with its place among the connections.
    accepted: Option<(Silence, OwnedSemaphorePermit)>,
    withdrawal: Option<Pin<Box<WaitForCancellationFutureOwned>>>,
}

impl Corked {
    pub(super) fn new(stream: Box<dyn Socket>) -> Corked {
        let stream = BufWriter::with_capacity(BUFFER_BYTES, stream);
        Corked { stream, owes_a_flush: false, accepted: None, withdrawal: None }
    }

    pub(super) fn accepted(self, silence: Silence, place: OwnedSemaphorePermit) -> Corked {
        Corked { accepted: Some((silence, place)), ..self }
    }

    /// It breaks once its credentials are `withdrawn`.
    pub(super) fn until(self, withdrawn: CancellationToken) -> Corked {
        Corked { withdrawal: Some(Box::pin(withdrawn.cancelled_owned())), ..self }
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
        if read.is_pending()
            && self.withdrawal.as_mut().is_some_and(|it| it.as_mut().poll(context).is_ready())
        {
            let cause = "its certificate has expired, or an authority has been removed";
            return Poll::Ready(Err(io::Error::new(io::ErrorKind::ConnectionAborted, cause)));
        }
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
        if self.stream.buffer().is_empty() {
            // A large write has passed this buffer by, but part of it may still wait in that of TLS.
            return Pin::new(&mut self.stream).poll_flush(context);
        }
        if !self.owes_a_flush {
            self.owes_a_flush = true;
            context.waker().wake_by_ref();
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
