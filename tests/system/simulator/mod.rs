//! Deterministic simulation: real routers and nodes, with real tonic and openraft, in one thread on
//! turmoil's network and on stores in memory. The harness's clients call them and check the answers.
//!
//! One seed decides everything, so a failure can be replayed. Each seed has a process of its own,
//! because some libraries keep counters for a whole process.
//!
//! | File | Job |
//! |---|---|
//! | `scenario` | What one seed does, from founding the cluster to the checks |
//! | `agent` | A client that changes timetables and runs, lets days pass, and checks as it goes |
//! | `agent::market` | Its part as rival sellers, with products, their rules and runs' histories |
//! | `nemesis`, `upheaval` | The faults, of which each seed turns on a random subset |
//! | `cluster` | The hosts, as the scenario sees them |
//! | `host`, `clock`, `disk` | What one node or router runs on |
//! | `world` | Steps turmoil, and starts and stops hosts |
//! | `libc_shims` | The clock and the chance of the libraries that do not use `Env` |
//! | `campaign` | Runs many seeds, and adds up their `report`s |

mod agent;
mod campaign;
mod clock;
mod cluster;
mod disk;
mod host;
mod libc_shims;
mod nemesis;
mod report;
mod scenario;
mod upheaval;
mod world;

use self::agent::market::{NAMELESS_SELLER, NO_CAPS};
use self::campaign::{in_a_process, run_seeds};
use crate::harness::setting;

#[test]
fn three_dozen_seeds_keep_every_promise() {
    let report = run_seeds(1, &[], |seeds, _| seeds >= 36);
    assert!(report.faults() > 150 && report.operations > 10_000, "{report}");
    assert!(report.outcomes["COUNT_COMPARED"] > 100, "{report}");
}

#[test]
fn one_seed_gives_one_trace() {
    let [first, other] = [104, 105].map(|seed| in_a_process(seed, &[]).unwrap());
    let again = in_a_process(104, &[("RAILSTOCK_LOG", "railstock_node=info")]).unwrap();
    assert_eq!(first, again);
    assert_ne!(first.trace, other.trace);
}

#[test]
fn a_disk_that_does_not_sync_is_caught() {
    let planted = [("SIM_BUG", disk::NEVER_SYNCS), ("SIM_ONLY", "Blackout")];
    // With some seeds the cluster falls apart before the agent can tell what it has lost.
    let mut failures = (3..8).filter_map(|seed| in_a_process(seed, &planted).err());
    let failure = failures.find(|it| it.contains("a promise is broken")).expect("it is caught");
    assert!(failure.contains("To replay it:\n  SIM_SEED="), "{failure}");
}

#[test]
fn routers_that_misjudge_a_seller_are_caught() {
    for (bug, promise) in [(NO_CAPS, "cap, at"), (NAMELESS_SELLER, "only its own bookings, at")] {
        let planted = [("SIM_BUG", bug), ("SIM_ONLY", "")];
        let failure =
            [2, 5, 11].iter().find_map(|it| in_a_process(*it, &planted).err()).expect(bug);
        assert!(failure.contains(promise), "{failure}");
    }
}

#[test]
#[ignore = "takes over half an hour on two cores"]
fn campaign() {
    let first_seed = setting("SIM_SEED").unwrap_or_else(|| rand::random::<u32>().into());
    let faults = setting("SIM_FAULTS").unwrap_or(10_000);
    let operations = setting("SIM_OPERATIONS").unwrap_or(10_000_000);
    println!("first seed: {first_seed}");
    // An operation costs less in a larger crowd.
    let busy_runs = setting("SIM_BUSY_RUNS").unwrap_or(64).to_string();
    let settings = [("SIM_BUSY_RUNS", &busy_runs[..])];
    let total = run_seeds(first_seed, &settings, |seeds, it| {
        if seeds % 50 == 0 {
            println!("{seeds} seeds begun: {} faults, {} operations", it.faults(), it.operations);
        }
        it.faults() >= faults && it.operations >= operations
    });
    println!("{total}");
}

#[test]
#[ignore = "it runs the seed in SIM_SEED, and must have its process to itself"]
fn replay() {
    let seed = setting("SIM_SEED").expect("SIM_SEED is set");
    world::run(seed, move |hosts| scenario::play(seed, hosts)).print();
}
