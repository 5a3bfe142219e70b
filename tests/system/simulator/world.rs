//! Steps turmoil, and between steps starts and stops the hosts, which cannot be done from inside it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use std::{panic, process, thread};

use rustix::process::{Resource, Rlimit, setrlimit};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

use super::host::Host;
use super::libc_shims;
use super::report::{REPORT, Report};

/// A message takes at least one step. Shorter steps would cost time, and add little.
const STEP: Duration = Duration::from_millis(2);
const LONGEST_LATENCY: Duration = Duration::from_millis(10);
const TIME_LIMIT: Duration = Duration::from_secs(20 * 60);
/// A task that spins never lets the simulated time reach its limit.
const PROCESSOR_SECONDS: Option<u64> = Some(300);
/// The futures of a debug build are large.
const STACK_BYTES: usize = 64 << 20;

/// Every host that the scenario has made. Each says whether it should be running.
pub(super) type Hosts = Rc<RefCell<Vec<Arc<Host>>>>;

pub(super) fn run<F: Future<Output = ()> + 'static>(
    seed: u64,
    scenario: impl FnOnce(Hosts) -> F + Send + 'static,
) -> Report {
    setrlimit(Resource::Cpu, Rlimit { current: PROCESSOR_SECONDS, maximum: PROCESSOR_SECONDS })
        .unwrap();
    // tokio would hide a panic in one of a host's tasks.
    let report_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report_panic(panic);
        process::exit(1);
    }));
    // `EnvFilter` makes hash maps as it goes. That draws on chance, and would change the trace.
    if let Ok(filter) = std::env::var("RAILSTOCK_LOG") {
        let filter = filter.parse::<Targets>().unwrap().with_target("turmoil", Level::INFO);
        tracing_subscriber::registry().with(fmt::layer().with_ansi(false)).with(filter).init();
    }
    let simulate = move || {
        libc_shims::take_over_thread(seed);
        step_until_done(seed, scenario)
    };
    thread::Builder::new().stack_size(STACK_BYTES).spawn(simulate).unwrap().join().unwrap()
}

fn step_until_done<F: Future<Output = ()> + 'static>(
    seed: u64,
    scenario: impl FnOnce(Hosts) -> F,
) -> Report {
    let mut sim = turmoil::Builder::new()
        .rng_seed(seed)
        .enable_random_order()
        .tick_duration(STEP)
        .max_message_latency(LONGEST_LATENCY)
        .simulation_duration(TIME_LIMIT)
        .tcp_capacity(1 << 16)
        .build();
    let (hosts, mut known) = (Hosts::default(), BTreeSet::<String>::new());
    let scenario = scenario(hosts.clone());
    sim.client("scenario", async {
        scenario.await;
        Ok(())
    });
    while !sim.step().unwrap_or_else(|error| panic!("{error}")) {
        libc_shims::set_elapsed(sim.elapsed());
        for host in hosts.borrow().iter() {
            let name = host.name.as_str();
            if known.insert(host.name.clone()) {
                let own = host.clone();
                sim.host(name, move || own.clone().run());
                let far = host.node.as_ref().filter(|it| !it.round_trip.is_zero());
                for (node, other) in
                    far.into_iter().flat_map(|it| known.iter().map(move |other| (it, other)))
                {
                    if other != name && other.starts_with(&format!("{}-", node.shard)) {
                        sim.set_link_latency(name, other.as_str(), node.round_trip / 2);
                    }
                }
            }
            match (host.is_on(), sim.is_host_running(name)) {
                (true, false) => sim.bounce(name),
                (false, true) => sim.crash(name),
                _ => {}
            }
        }
    }
    let simulated_seconds = sim.elapsed().as_secs();
    // The process is about to end, and the hosts' sockets cannot be closed from out here.
    std::mem::forget(sim);
    Report { seeds: 1, simulated_seconds, ..REPORT.take() }
}
