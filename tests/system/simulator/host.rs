//! One machine, through all its restarts, and the node or the routers that run on it.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures::future::{BoxFuture, try_join};
use futures::{StreamExt, stream};
use railstock_net::{Env, Listener, Platform, Socket};
use railstock_node::{Config, Keeping, Node};
use railstock_shard::Version;
use railstock_stock::Time;
use railstock_store::{Disk, MemoryStore};
use tokio_util::sync::CancellationToken;
use turmoil::net::{TcpListener, TcpStream};

use super::agent::market::tokens;
use super::clock::Clock;
use super::disk::{Condition, SimulatedDisk};
use super::report::{REPORT, count};

const PORT: u16 = 7001;
/// A router's host has a second router here, which asks for tokens.
const GUARDED_PORT: u16 = 7002;
pub(super) const FEED_RETENTION: Duration = Duration::from_hours(7 * 24);

/// What a node is started with. The sizes are small, so that snapshots are sent and runs evicted.
#[derive(Clone)]
pub(super) struct NodeSettings {
    pub(super) shard: String,
    pub(super) replicas: u8,
    pub(super) checkpoint_bytes: u64,
    pub(super) memory_budget_bytes: u64,
    pub(super) retention: Duration,
    /// As a leader it takes half of the runs for slow, and makes jobs of their writes.
    pub(super) has_slow_runs: bool,
    pub(super) round_trip: Duration,
}

#[derive(Default)]
pub(super) struct Host {
    pub(super) name: String,
    /// `None` for a router.
    pub(super) node: Option<NodeSettings>,
    pub(super) join: Vec<String>,
    pub(super) disk: Arc<Mutex<Condition>>,
    pub(super) state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) is_off: bool,
    pub(super) store: MemoryStore,
    /// It has lost its disk, and its shard has not been rescued since.
    pub(super) was_wiped: bool,
    pub(super) clock: Clock,
    pub(super) max_version: Version,
    /// The crash points at which it dies.
    pub(super) traps: Vec<&'static str>,
    /// One more, which is taken away when it dies there.
    pub(super) snare: Option<&'static str>,
    /// Its new connections to the first address reach the second.
    pub(super) stale_name: Option<(String, String)>,
}

pub(super) fn address(name: &str) -> String {
    format!("{name}:{PORT}")
}

pub(super) fn guarded_address(name: &str) -> String {
    format!("{name}:{GUARDED_PORT}")
}

impl Host {
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(super) fn is_on(&self) -> bool {
        !self.state().is_off
    }

    /// Ends the process. Its writes reach the disk, synced or not.
    pub(super) fn kill(&self) {
        self.stop(|unsynced| unsynced);
    }

    pub(super) fn cut_power(&self) {
        self.stop(|unsynced| rand::random_range(0..=unsynced));
    }

    /// The process runs on to the end of turmoil's step, but can no longer use its store.
    fn stop(&self, survivors: impl FnOnce(usize) -> usize) {
        let mut state = self.state();
        (state.is_off, state.store) = (true, state.store.lose_power(survivors));
    }

    pub(super) async fn run(self: Arc<Host>) -> turmoil::Result {
        let env = Env::new(Machine(self.clone()));
        let (listener, stop) = (env.listen(address(&self.name)).await?, CancellationToken::new());
        let Some(settings) = &self.node else {
            let serve = async |listener, tokens| {
                let (env, join) = (env.clone(), self.join.clone());
                let config = railstock_router::Config { env, join, tokens, ..Default::default() };
                railstock_router::Server::new(config).serve(listener, stop.clone()).await
            };
            let guarded = env.listen(guarded_address(&self.name)).await?;
            let served = try_join(serve(listener, Default::default()), serve(guarded, tokens()));
            return served.await.map(drop).map_err(|error| error as _);
        };
        let store = self.state().store.clone();
        let disk = Disk::new(SimulatedDisk::start(&self.name, store, self.disk.clone()));
        let served = async {
            Node::open_on(disk, self.config(env, settings)).await?.serve(listener, stop).await
        };
        match served.await {
            Err(_) if !self.is_on() => {}
            Err(_) if *self.disk.lock().unwrap() == Condition::Failing => self.cut_power(),
            Err(error) if error.to_string().contains("has been rescued") => self.kill(),
            ended => panic!("{} has ended by itself: {ended:?}", self.name),
        }
        // The world stops it, which also drops the tasks that it has left.
        std::future::pending().await
    }

    fn config(&self, env: Env, settings: &NodeSettings) -> Config {
        let NodeSettings { memory_budget_bytes, retention, .. } = *settings;
        Config {
            clock: railstock_node::Clock::offset_by(&env, 0),
            env,
            data: self.name.clone().into(),
            shard: settings.shard.clone(),
            advertise: address(&self.name),
            join: self.join.clone(),
            peers: Default::default(),
            checkpoint_bytes: settings.checkpoint_bytes,
            replicas: Some(settings.replicas),
            disk_reserve_bytes: None,
            round_trip: settings.round_trip,
            keeping: Keeping { memory_budget_bytes, retention, feed_retention: FEED_RETENTION },
            max_version: self.state().max_version,
        }
    }
}

/// The world as a host's process sees it.
pub(super) struct Machine(pub(super) Arc<Host>);

impl Platform for Machine {
    fn now(&self) -> Time {
        self.0.state().clock.now()
    }

    fn random(&self) -> u64 {
        rand::random()
    }

    fn cores(&self) -> usize {
        2
    }

    fn connect(&self, address: String) -> BoxFuture<'static, io::Result<Box<dyn Socket>>> {
        let stale = self.0.state().stale_name.clone().filter(|(meant, _)| *meant == address);
        let address = stale.map_or(address, |(_, reached)| reached);
        Box::pin(async { Ok(Box::new(TcpStream::connect(address).await?) as _) })
    }

    fn listen(&self, address: String) -> BoxFuture<'static, io::Result<Listener>> {
        let port = address.rsplit_once(':').unwrap().1.parse().unwrap();
        Box::pin(async move {
            let address = SocketAddr::from((Ipv4Addr::UNSPECIFIED, port));
            let incoming = stream::unfold(TcpListener::bind(address).await?, async |listener| {
                Some((listener.accept().await.map(|(it, _)| Box::new(it) as _), listener))
            });
            Ok(Listener { address, connections: 1_000, incoming: incoming.boxed() })
        })
    }

    /// The work is done in one go, but other tasks may come first.
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        tokio::spawn(async {
            if rand::random_bool(0.3) {
                tokio::time::sleep(Duration::from_millis(rand::random_range(0..10))).await;
            }
            work();
        });
    }

    fn sleep_blocking(&self, _: Duration) {}

    fn is_planted(&self, fault: &str) -> bool {
        (fault == "slow-runs" && self.0.node.as_ref().is_some_and(|it| it.has_slow_runs))
            || std::env::var("SIM_BUG").is_ok_and(|bug| bug == fault)
    }

    fn crash_point(&self, name: &str) {
        let is_caught = |state: &mut State| {
            state.snare.take_if(|it| *it == name).is_some() || state.traps.contains(&name)
        };
        if self.0.is_on() && is_caught(&mut self.0.state()) {
            println!("    {} dies at {name}", self.0.name);
            REPORT.with_borrow_mut(|report| count(&mut report.crashes, name, 1));
            self.0.cut_power();
        }
    }
}
