//! A loopback proxy in front of each process, which gives it an address that outlasts a restart
//! and lets a test cut it off from some callers.
//!
//! A cut link is silent, as when packets are lost: nothing is refused, and the bytes that it held
//! back arrive once it heals, as TCP would resend them. The test's own calls always get through.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{mpsc, watch};

use super::Id;
use super::sockets::{Ports, Sockets, has_socket};

const BUFFER_BYTES: usize = 64 << 10;
const READS_UNDER_WAY: usize = 64;

/// Which half of a call a cut holds back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Loss {
    Requests,
    /// The callee does the work, and the caller never hears of it.
    Replies,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Cut {
    pub(super) caller: Id,
    pub(super) callee: Id,
    pub(super) loss: Loss,
}

/// A running process.
struct Backend {
    pid: u32,
    listens_at: String,
    reached_at: String,
}

#[derive(Default)]
struct Wiring {
    backends: HashMap<Id, Backend>,
    cuts: HashSet<Cut>,
    /// New connections that are meant for the first process reach the second.
    stale_names: HashMap<Id, Id>,
    /// How long bytes take, each way.
    latency: Duration,
}

pub(super) struct Network {
    wiring: watch::Sender<Wiring>,
    sockets: Arc<Mutex<Sockets>>,
    /// A thread of its own, so that bytes flow while a test blocks on a command.
    runtime: Option<Runtime>,
}

impl Network {
    pub(super) fn new() -> Network {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        Network {
            wiring: watch::Sender::default(),
            sockets: Arc::default(),
            runtime: Some(runtime),
        }
    }

    /// A new address for a process. It stays bound, so that no other test is given its port.
    pub(super) fn address_for(&self, callee: Id) -> String {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let proxy = Proxy {
            callee,
            address: address.clone(),
            wiring: self.wiring.subscribe(),
            sockets: self.sockets.clone(),
        };
        self.runtime.as_ref().unwrap().spawn(Arc::new(proxy).serve(listener));
        address
    }

    pub(super) fn plug(&self, id: Id, pid: u32, listens_at: &str, reached_at: &str) {
        let backend = Backend { pid, listens_at: listens_at.into(), reached_at: reached_at.into() };
        self.wiring.send_modify(|wiring| drop(wiring.backends.insert(id, backend)));
    }

    pub(super) fn unplug(&self, id: Id) {
        self.wiring.send_modify(|wiring| drop(wiring.backends.remove(&id)));
    }

    pub(super) fn cut(&self, cuts: impl Iterator<Item = Cut>) {
        self.wiring.send_modify(|wiring| wiring.cuts.extend(cuts));
    }

    pub(super) fn misdirect(&self, meant: Id, reached: Id) {
        self.wiring.send_modify(|wiring| _ = wiring.stale_names.insert(meant, reached));
    }

    pub(super) fn set_latency(&self, latency: Duration) {
        self.wiring.send_modify(|wiring| wiring.latency = latency);
    }

    pub(super) fn heal(&self) {
        self.wiring.send_modify(|wiring| (wiring.cuts, wiring.stale_names) = Default::default());
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        // A runtime may not simply be dropped inside another.
        self.runtime.take().unwrap().shutdown_background();
    }
}

struct Proxy {
    callee: Id,
    address: String,
    wiring: watch::Receiver<Wiring>,
    sockets: Arc<Mutex<Sockets>>,
}

impl Proxy {
    async fn serve(self: Arc<Proxy>, listener: std::net::TcpListener) {
        let listener = TcpListener::from_std(listener).unwrap();
        loop {
            let (caller, _) = listener.accept().await.unwrap();
            tokio::spawn(self.clone().forward(caller));
        }
    }

    /// Hangs up at once if no process is at this address.
    async fn forward(self: Arc<Proxy>, mut caller: TcpStream) -> io::Result<()> {
        let link = Link {
            proxy: &self,
            ports: (caller.peer_addr()?.port(), caller.local_addr()?.port()),
            accepted_at: Instant::now(),
            caller: OnceLock::new(),
        };
        let backend = self.backend().ok_or(io::ErrorKind::ConnectionRefused)?;
        let mut callee = TcpStream::connect(backend).await?;
        caller.set_nodelay(true)?;
        callee.set_nodelay(true)?;
        let ((requests, to_caller), (replies, to_callee)) = (caller.split(), callee.split());
        tokio::try_join!(
            link.carry(requests, to_callee, Loss::Requests),
            link.carry(replies, to_caller, Loss::Replies),
        )?;
        Ok(())
    }

    fn backend(&self) -> Option<String> {
        let wiring = self.wiring.borrow();
        if let Some(other) = wiring.stale_names.get(&self.callee) {
            return Some(wiring.backends.get(other)?.listens_at.clone());
        }
        let backend = wiring.backends.get(&self.callee)?;
        (backend.reached_at == self.address).then(|| backend.listens_at.clone())
    }
}

/// One connection through a proxy.
struct Link<'a> {
    proxy: &'a Proxy,
    ports: Ports,
    accepted_at: Instant,
    /// Looked up only when a cut makes it matter.
    caller: OnceLock<Id>,
}

impl Link<'_> {
    async fn carry(
        &self,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
        loss: Loss,
    ) -> io::Result<()> {
        let mut wiring = self.proxy.wiring.clone();
        wiring.mark_changed();
        let (sender, mut under_way) = mpsc::channel(READS_UNDER_WAY);
        let reading = async move {
            let mut buffer = vec![0; BUFFER_BYTES];
            while let length @ 1.. = from.read(&mut buffer).await? {
                let due = Instant::now() + self.proxy.wiring.borrow().latency;
                sender.send((due, buffer[..length].to_vec())).await.map_err(io::Error::other)?;
            }
            Ok(())
        };
        let writing = async {
            loop {
                let read = under_way.recv().await;
                if wiring.has_changed().map_err(io::Error::other)? {
                    let is_open = |wiring: &Wiring| !self.is_cut(wiring, loss);
                    wiring.wait_for(is_open).await.map_err(io::Error::other)?;
                }
                let Some((due, bytes)) = read else { return to.shutdown().await };
                if due > Instant::now() {
                    tokio::time::sleep_until(due.into()).await;
                }
                to.write_all(&bytes).await?;
            }
        };
        tokio::try_join!(reading, writing).map(drop)
    }

    fn is_cut(&self, wiring: &Wiring, loss: Loss) -> bool {
        let callee = self.proxy.callee;
        let is_cut_off = |caller| wiring.cuts.contains(&Cut { caller, callee, loss });
        if let Some(&caller) = self.caller.get() {
            return is_cut_off(caller);
        }
        let mut suspects = wiring.backends.iter().filter(|(id, _)| is_cut_off(**id));
        let caller = suspects.find(|(_, backend)| self.comes_from(backend.pid));
        caller.inspect(|(id, _)| _ = self.caller.set(**id)).is_some()
    }

    fn comes_from(&self, pid: u32) -> bool {
        let inode = self.proxy.sockets.lock().unwrap().inode(self.ports, self.accepted_at);
        inode.is_some_and(|inode| has_socket(pid, inode))
    }
}
