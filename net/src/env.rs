//! All that a node or a router takes from the world: the wall clock, chance, sockets, threads for
//! blocking work, and the faults that a test has planted.
//!
//! A simulator implements [`Platform`] to run a whole cluster from one seed. For that to work,
//! nothing else may touch these, which `clippy.toml` enforces. Elapsed time and sleeping are
//! tokio's, whose clock a simulator drives already.

// This is the one place that may.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::net::SocketAddr;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fmt, io};

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use railstock_stock::Time;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Handle, RuntimeFlavor};
use tonic::transport::server::TcpIncoming;

/// The moments between two steps of a protocol, which a kill from outside would rarely hit.
pub const CRASH_POINTS: &[&str] = &[
    "change-concluded",
    "change-decided",
    "change-locked",
    "change-prepared",
    "checkpoint-published",
    "checkpoint-written",
    "handover-frozen",
    "handover-installed",
    "handover-installing",
    "handover-released",
    "handover-staged",
    "job-decided",
    "journey-concluded",
    "journey-decided",
    "journey-gathered",
    "journey-prepared",
    "membership-joint",
    "message-answered",
    "message-due",
    "move-begun",
    "move-ended",
    "move-released",
    "passengers-claimed",
    "rescue-founded",
    "rescue-loaded",
    "rescue-resumed",
    "snapshot-published",
    "snapshot-written",
    "wait-concluded",
    "wait-decided",
    "wait-gathered",
    "wait-prepared",
];

const MOST_CONNECTIONS: u64 = 65_536;

pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

pub struct Listener {
    pub address: SocketAddr,
    /// How many connections it may have open at once.
    pub connections: usize,
    pub incoming: BoxStream<'static, io::Result<Box<dyn Socket>>>,
}

pub trait Platform: Send + Sync {
    /// The wall clock, which may jump either way.
    fn now(&self) -> Time;

    fn random(&self) -> u64;

    fn cores(&self) -> usize;

    fn connect(&self, address: String) -> BoxFuture<'static, io::Result<Box<dyn Socket>>>;

    fn listen(&self, address: String) -> BoxFuture<'static, io::Result<Listener>>;

    /// Runs work that blocks, away from the threads that serve calls.
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>);

    /// Pauses such work.
    fn sleep_blocking(&self, duration: Duration);

    /// Whether a test has asked for this: a bug, to show that its checks can fail, or a rare state.
    fn is_planted(&self, fault: &str) -> bool;

    /// One of the [`CRASH_POINTS`] has been reached, and a test may have the process die here.
    fn crash_point(&self, name: &str);
}

/// A shared [`Platform`]. The default is the [`System`].
#[derive(Clone)]
pub struct Env(Arc<dyn Platform>);

/// Blocking work ended in a panic, with this message.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Panicked(String);

impl From<Panicked> for io::Error {
    fn from(panic: Panicked) -> io::Error {
        io::Error::other(panic)
    }
}

impl Env {
    pub fn new(platform: impl Platform + 'static) -> Env {
        Env(Arc::new(platform))
    }

    /// Never 0, which is an unset id on the wire.
    pub fn random_id(&self) -> u64 {
        self.random().max(1)
    }

    /// Starts work that blocks. It goes on even if its result is no longer awaited.
    pub fn blocking<T: Send + 'static, W: FnOnce() -> T + Send + 'static>(
        &self,
        work: W,
    ) -> impl Future<Output = Result<T, Panicked>> + Send + use<T, W> {
        let (done, result) = tokio::sync::oneshot::channel();
        self.spawn_blocking(Box::new(|| drop(done.send(catch_unwind(AssertUnwindSafe(work))))));
        async {
            // The work is dropped only when the process is stopping.
            let Ok(result) = result.await else { return std::future::pending().await };
            result.map_err(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                Panicked(text.or(panic.downcast_ref().copied()).unwrap_or("a panic").to_owned())
            })
        }
    }

    /// The items of an iterator that blocks. No thread is held while the reader is slow.
    pub fn blocking_stream<I>(&self, items: I) -> impl Stream<Item = I::Item> + Send + use<I>
    where
        I: Iterator<Item: Send + 'static> + Send + 'static,
    {
        let env = self.clone();
        futures::stream::unfold(items, move |mut items| {
            let next = env.blocking(move || Some((items.next()?, items)));
            // The stream must not seem to have ended well.
            next.map(|next| next.unwrap_or_else(|panic| panic!("{panic}")))
        })
    }
}

impl Deref for Env {
    type Target = dyn Platform;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Default for Env {
    fn default() -> Env {
        Env::new(System)
    }
}

impl fmt::Debug for Env {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Env")
    }
}

/// Blocks this thread, after handing its other tasks to another, if the runtime has any.
pub fn block_in_place<T>(wait: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(wait),
        _ => wait(),
    }
}

/// Raises the limit on open files as far as is allowed, and leaves a quarter of them for other uses.
pub fn connection_limit() -> usize {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).ok();
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    (files / 4 * 3).min(MOST_CONNECTIONS) as usize
}

/// The real world.
pub struct System;

impl Platform for System {
    fn now(&self) -> Time {
        Time(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |it| it.as_millis() as i64))
    }

    fn random(&self) -> u64 {
        rand::random()
    }

    fn cores(&self) -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }

    fn connect(&self, address: String) -> BoxFuture<'static, io::Result<Box<dyn Socket>>> {
        Box::pin(async {
            let stream = TcpStream::connect(address).await?;
            stream.set_nodelay(true)?;
            Ok(Box::new(stream) as _)
        })
    }

    fn listen(&self, address: String) -> BoxFuture<'static, io::Result<Listener>> {
        Box::pin(async {
            let listener = TcpListener::bind(address).await?;
            let address = listener.local_addr()?;
            let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
            let incoming = incoming.map_ok(|it| Box::new(it) as _).boxed();
            Ok(Listener { address, connections: connection_limit(), incoming })
        })
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        tokio::task::spawn_blocking(work);
    }

    fn sleep_blocking(&self, duration: Duration) {
        std::thread::sleep(duration);
    }

    /// Tests name faults in `RAILSTOCK_FAULT`. An optimised build has none.
    fn is_planted(&self, fault: &str) -> bool {
        static ASKED: LazyLock<String> =
            LazyLock::new(|| std::env::var("RAILSTOCK_FAULT").unwrap_or_default());
        cfg!(debug_assertions) && ASKED.split(',').any(|asked| asked == fault)
    }

    fn crash_point(&self, name: &str) {
        debug_assert!(CRASH_POINTS.contains(&name), "{name} is not listed");
        if self.is_planted(name) {
            tracing::error!(name, "crashing as asked");
            std::process::exit(137);
        }
    }
}
