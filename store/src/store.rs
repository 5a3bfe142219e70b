//! What a node asks of its storage.

use std::fmt::Display;
use std::io;

use bytes::Bytes;
use futures::future::BoxFuture;
use prost::Message;

/// The first byte of a key says who owns it. No key is a prefix of another.
pub mod keys {
    pub(crate) const CHECKPOINT: u8 = b'c';
    pub(crate) const GENERATIONS: &[u8] = b"g";
    pub const IDENTITY: &[u8] = b"i";
    pub const LOG: u8 = b'l';
    pub(crate) const MANIFEST: &[u8] = b"m";
    pub const PURGED: &[u8] = b"p";
    pub(crate) const SYNCS: &[u8] = b"s";
    pub const TIMETABLE_COPY: &[u8] = b"tt";
    pub const TOPOLOGY_COPY: &[u8] = b"to";
    pub const VOTE: &[u8] = b"v";
}

#[derive(Clone)]
pub enum Change {
    /// A crash leaves all of a put or a removal, or none of it.
    Put(Vec<u8>, Bytes),
    Remove(Vec<u8>),
    /// Adding and discarding are cheaper, but a crash may leave a part of the value. The key that is
    /// added must be new.
    Add(Vec<u8>, Bytes),
    Discard(Vec<u8>),
}

impl Change {
    pub fn put(key: &[u8], message: &impl Message) -> Change {
        Change::Put(key.to_vec(), message.encode_to_vec().into())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// The changes survive power loss.
    Synced,
    /// The changes are readable, and the next sync covers them.
    Buffered,
}

pub struct Job {
    pub changes: Vec<Change>,
    pub durability: Durability,
    /// It is called, on any thread, once the changes are as durable as was asked.
    pub done: Box<dyn FnOnce(io::Result<()>) + Send>,
}

/// An ordered map of bytes. Changes take effect in order, so after a crash none has survived one
/// that came before it. Once a write has failed, every later one does. Reading may block.
pub trait Store: Send + Sync {
    fn read(&self, key: &[u8]) -> io::Result<Option<Bytes>>;

    /// The next keys with a prefix, even those of which a crash left only a part of the value.
    /// There may be fewer than `limit` before the end, but there is at least one.
    fn keys_after(
        &self,
        prefix: &[u8],
        after: Option<&[u8]>,
        limit: usize,
    ) -> io::Result<Vec<Vec<u8>>>;

    /// Returns once the job has its place in the order.
    fn submit(&self, job: Job) -> BoxFuture<'_, io::Result<()>>;

    /// Does the same as a job, for a thread that may block.
    fn write_blocking(&self, changes: Vec<Change>, durability: Durability) -> io::Result<()>;

    /// Keeps out the releases that do not know this format. It never lowers it.
    fn raise_format(&self, format: u32) -> io::Result<()>;

    fn used_bytes(&self) -> u64;

    fn free_bytes(&self) -> u64;

    /// The size of the whole disk.
    fn total_bytes(&self) -> io::Result<u64>;

    /// Sets room aside that nothing else can take, or with `None` gives it back.
    fn set_ballast(&self, bytes: Option<u64>) -> io::Result<()>;
}

/// The error for stored bytes that are not what was written.
pub fn corrupt(cause: impl Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

/// Submits a job, and waits until it is done.
pub(crate) async fn write(
    store: &dyn Store,
    changes: Vec<Change>,
    durability: Durability,
) -> io::Result<()> {
    let (done, outcome) = tokio::sync::oneshot::channel();
    let done = Box::new(|result| drop(done.send(result)));
    store.submit(Job { changes, durability, done }).await?;
    outcome.await.map_err(stopped)?
}

pub(crate) fn stopped(_: impl Sized) -> io::Error {
    io::Error::other("the disk writer has stopped")
}
