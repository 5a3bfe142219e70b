//! A cluster to break: nodes and routers as real processes, each behind a proxy.
//!
//! This file starts and stops them and cuts their links. `shards` asks how they are doing, and
//! waits for them. If the test fails, the folder with their data and logs is kept.

mod inspector;
mod network;
mod shards;
mod sockets;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::{env, fs, thread};

use tempfile::TempDir;

pub(crate) use self::inspector::Inspector;
pub(crate) use self::network::Loss;
use self::network::{Cut, Network};
use super::railway::Files;
use super::{Api, BINARY, Outcome, Server, Signal, command, run};

/// Small, so that a replica that was away for a moment needs a snapshot.
const CHECKPOINT_BYTES: &str = "65536";
/// A few runs, so that nearly every write and read finds its run on the disk.
const MEMORY_BUDGET: &str = "16KiB";
const ROUTERS: usize = 2;

/// A node or a router, through all its restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Id(usize);

struct Host {
    /// As "b-4" or "router-6".
    name: String,
    /// `None` for a router.
    shard: Option<String>,
    address: String,
    binary: String,
    env: Vec<(String, String)>,
    server: Option<Server>,
    /// Stopped for good.
    retired: bool,
}

pub(crate) struct Testbed {
    hosts: Vec<Host>,
    /// It founds the cluster, and new hosts run it.
    binary: String,
    network: Network,
    folder: TempDir,
}

impl Testbed {
    /// A founded cluster of these shards and numbers of replicas, with two routers that can sell.
    pub(crate) async fn selling(shards: &[(&str, usize)]) -> Testbed {
        let mut bed = Testbed::of(shards);
        bed.open().await;
        bed
    }

    /// The same nodes, with nothing started yet.
    pub(crate) fn of(shards: &[(&str, usize)]) -> Testbed {
        Testbed::of_binary(BINARY, shards)
    }

    /// The same, for another release.
    pub(crate) fn of_binary(binary: &str, shards: &[(&str, usize)]) -> Testbed {
        let folder = TempDir::with_prefix("railstock-testbed-").unwrap();
        let mut bed =
            Testbed { hosts: Vec::new(), binary: binary.into(), network: Network::new(), folder };
        for &(shard, replicas) in shards {
            bed.place_shard(shard, replicas);
        }
        bed
    }

    /// A new cluster with a backup restored into it, and its clocks this far ahead.
    pub(crate) async fn restored(shards: &[(&str, usize)], file: &str, offset: &str) -> Testbed {
        let mut bed = Testbed::of(shards);
        bed.set_env(&bed.nodes(), "RAILSTOCK_CLOCK_OFFSET", offset);
        bed.found().await;
        bed.command(&["restore", file]).success();
        for api in bed.apis() {
            api.has_timetable().await;
        }
        bed
    }

    /// Starts the nodes, founds the cluster and starts two routers.
    pub(crate) async fn found(&mut self) {
        self.start_all();
        self.init().success();
        for _ in 0..ROUTERS {
            self.place(None);
        }
        self.start_all();
        self.settle().await;
    }

    /// The same, and imports the test railway.
    pub(crate) async fn open(&mut self) {
        self.found().await;
        let apis = self.apis();
        apis[0].import(&Files::new().with_shuttles()).await.unwrap();
        for api in apis {
            api.has_timetable().await;
        }
    }

    /// Runs `cluster init` on every node.
    pub(crate) fn init(&self) -> Outcome {
        run(&mut command(&self.binary, &["cluster", "init", "--join", &self.join()]))
    }

    /// Gives new nodes of a shard their addresses, and does not start them.
    pub(crate) fn place_shard(&mut self, shard: &str, replicas: usize) -> Vec<Id> {
        let nodes: Vec<_> = (0..replicas).map(|_| self.place(Some(shard))).collect();
        self.set_env(&nodes, "RAILSTOCK_CHECKPOINT_BYTES", CHECKPOINT_BYTES);
        self.set_env(&nodes, "RAILSTOCK_MEMORY_BUDGET", MEMORY_BUDGET);
        self.set_env(&nodes, "RAILSTOCK_REPLICAS", &replicas.to_string());
        nodes
    }

    fn place(&mut self, shard: Option<&str>) -> Id {
        let id = Id(self.hosts.len());
        let log = env::var("RAILSTOCK_LOG").map(|filter| ("RAILSTOCK_LOG".into(), filter));
        self.hosts.push(Host {
            name: format!("{}-{}", shard.unwrap_or("router"), id.0),
            shard: shard.map(str::to_owned),
            address: self.network.address_for(id),
            binary: self.binary.clone(),
            env: log.into_iter().collect(),
            server: None,
            retired: false,
        });
        id
    }

    /// Sets a variable from the next start on. Every flag has one, as `RAILSTOCK_CLOCK_OFFSET`.
    pub(crate) fn set_env(&mut self, ids: &[Id], name: &str, value: &str) {
        for id in ids {
            self.hosts[id.0].env.push((name.into(), value.into()));
        }
    }

    pub(crate) fn began_with_another_release(&self) -> bool {
        self.binary != BINARY
    }

    /// Sets the binary that a host runs from its next start on.
    pub(crate) fn set_binary(&mut self, id: Id, binary: &str) {
        self.hosts[id.0].binary = binary.into();
    }

    /// Stops a process cleanly, and starts it again from this binary.
    pub(crate) fn restart_as(&mut self, id: Id, binary: &str) {
        self.terminate(id);
        self.set_binary(id, binary);
        self.start(id);
    }

    /// Starts a process, and returns once it is listening.
    pub(crate) fn start(&mut self, id: Id) {
        let (join, data) = (self.join(), self.data(id));
        let host = &mut self.hosts[id.0];
        assert!(host.server.is_none(), "{} is running", host.name);
        let mut args = match &host.shard {
            Some(shard) => vec!["node", "--shard", shard, "--advertise", &host.address],
            None => vec!["router"],
        };
        args.extend(["--join", &join]);
        if host.shard.is_some() {
            args.extend(["--data", data.to_str().unwrap()]);
        }
        let server = Server::start_binary(&host.binary, &args, &host.env);
        self.network.plug(id, server.pid(), &server.addr, &host.address);
        host.server = Some(server);
    }

    /// Starts every process that is new or stopped.
    pub(crate) fn start_all(&mut self) {
        for id in self.select(|host| host.server.is_none()) {
            self.start(id);
        }
    }

    /// `kill -9`, to all of them in the same moment.
    pub(crate) fn kill(&mut self, ids: &[Id]) {
        for &id in ids {
            self.signal(id, Signal::KILL);
        }
        for &id in ids {
            self.await_exit(id);
        }
    }

    /// Sends SIGTERM, and expects a clean exit.
    pub(crate) fn terminate(&mut self, id: Id) {
        self.signal(id, Signal::TERM);
        assert_eq!(self.await_exit(id).code(), Some(0), "{} after SIGTERM", self.name(id));
    }

    pub(crate) fn pause(&mut self, id: Id) {
        self.signal(id, Signal::STOP);
    }

    pub(crate) fn resume(&mut self, id: Id) {
        self.signal(id, Signal::CONT);
    }

    fn signal(&mut self, id: Id, signal: Signal) {
        self.hosts[id.0].server.as_mut().expect("a running process").signal(signal);
    }

    /// Waits for a process to end, after which it can be started again.
    pub(crate) fn await_exit(&mut self, id: Id) -> ExitStatus {
        let status = self.hosts[id.0].server.as_mut().expect("a running process").wait();
        self.network.unplug(id);
        self.save_log(id);
        self.hosts[id.0].server = None;
        status
    }

    /// Kills a process if it runs, and no longer counts it as a part of the cluster.
    pub(crate) fn retire(&mut self, id: Id) {
        self.network.unplug(id);
        self.save_log(id);
        let host = &mut self.hosts[id.0];
        (host.server, host.retired) = (None, true);
    }

    /// Empties the disk of a stopped node.
    pub(crate) fn wipe(&self, id: Id) {
        fs::remove_dir_all(self.data(id)).unwrap();
    }

    /// Gives a stopped process a new address. Nobody answers at the old one again.
    pub(crate) fn readdress(&mut self, id: Id) {
        self.hosts[id.0].address = self.network.address_for(id);
    }

    /// Cuts calls one way: the callees can still call the callers. Linux only.
    pub(crate) fn cut(&self, callers: &[Id], callees: &[Id], loss: Loss) {
        let cuts = |&caller| callees.iter().map(move |&callee| Cut { caller, callee, loss });
        self.network.cut(callers.iter().flat_map(cuts).filter(|cut| cut.caller != cut.callee));
    }

    /// Lets nothing pass between the two sides.
    pub(crate) fn partition(&self, one: &[Id], other: &[Id]) {
        for loss in [Loss::Requests, Loss::Replies] {
            self.cut(one, other, loss);
            self.cut(other, one, loss);
        }
    }

    /// Makes every call take this much longer.
    pub(crate) fn set_round_trip(&self, round_trip: std::time::Duration) {
        self.network.set_latency(round_trip / 2);
    }

    /// Has new connections to one process reach another, as when that has taken its IP address.
    pub(crate) fn misdirect(&self, meant: Id, reached: Id) {
        self.network.misdirect(meant, reached);
    }

    /// Ends every cut, and lets new connections reach the process that they are meant for.
    pub(crate) fn heal(&self) {
        self.network.heal();
    }

    /// Every node and router but these.
    pub(crate) fn all_but(&self, ids: &[Id]) -> Vec<Id> {
        self.select(|_| true).into_iter().filter(|id| !ids.contains(id)).collect()
    }

    pub(crate) fn nodes(&self) -> Vec<Id> {
        self.select(|host| host.shard.is_some())
    }

    pub(crate) fn replicas(&self, shard: &str) -> Vec<Id> {
        self.select(|host| host.shard.as_deref() == Some(shard))
    }

    pub(crate) fn routers(&self) -> Vec<Id> {
        self.select(|host| host.shard.is_none())
    }

    fn select(&self, wanted: impl Fn(&Host) -> bool) -> Vec<Id> {
        let hosts = self.hosts.iter().enumerate();
        hosts.filter(|(_, host)| !host.retired && wanted(host)).map(|(id, _)| Id(id)).collect()
    }

    /// A client of each router.
    pub(crate) fn apis(&self) -> Vec<Api> {
        self.routers().into_iter().map(|router| Api::new(self.address(router))).collect()
    }

    pub(crate) fn name(&self, id: Id) -> &str {
        &self.hosts[id.0].name
    }

    pub(crate) fn address(&self, id: Id) -> &str {
        &self.hosts[id.0].address
    }

    pub(crate) fn data(&self, id: Id) -> PathBuf {
        self.folder().join("data").join(self.name(id))
    }

    /// Everything that a process has logged, through all its restarts.
    pub(crate) fn log(&self, id: Id) -> String {
        let running = self.hosts[id.0].server.as_ref().map(Server::log);
        fs::read_to_string(self.log_path(id)).unwrap_or_default() + &running.unwrap_or_default()
    }

    fn log_path(&self, id: Id) -> PathBuf {
        self.folder().join(format!("{}.log", self.name(id)))
    }

    /// What is put here is kept if the test fails.
    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn join(&self) -> String {
        self.nodes().into_iter().map(|node| self.address(node)).collect::<Vec<_>>().join(",")
    }

    fn save_log(&self, id: Id) {
        let Some(server) = &self.hosts[id.0].server else { return };
        let mut file =
            fs::File::options().create(true).append(true).open(self.log_path(id)).unwrap();
        write!(file, "---- started at {} ----\n{}", self.address(id), server.log()).unwrap();
    }
}

impl Drop for Testbed {
    fn drop(&mut self) {
        // Each server fails the test as it goes if it has panicked, so look ahead.
        let mut servers = self.hosts.iter().filter_map(|host| host.server.as_ref());
        if thread::panicking() || servers.any(Server::has_panicked) {
            self.all_but(&[]).into_iter().for_each(|id| self.save_log(id));
            self.folder.disable_cleanup(true);
            eprintln!("The cluster's logs and data are kept in {}", self.folder().display());
        }
    }
}
