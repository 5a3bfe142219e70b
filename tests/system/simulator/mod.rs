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
//! | `agent::commuters` | Callers who race for the same passengers, with changes, waits and disruptions |
//! | `rescue` | Another scenario, in which a shard is lost and rescued |
//! | `nemesis`, `upheaval` | The faults, of which each seed turns on a random subset |
//! | `snares` | Crashes at each step of the commuters' calls |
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
mod rescue;
mod scenario;
mod snares;
mod upheaval;
mod world;

use self::agent::commuters::NO_RECORDS;
use self::agent::market::{NAMELESS_SELLER, NO_CAPS};
use self::campaign::{in_a_process, run_seeds};
use self::report::{COMMUTERS_OUTCOMES, RESCUE_OUTCOMES, Report};
use self::scenario::{has_commuters, loses_a_quorum};
use crate::harness::setting;

#[test]
fn three_dozen_seeds_keep_every_promise() {
    let seeds = (1..).filter(|it| !has_commuters(*it) && !loses_a_quorum(*it));
    let report = run_seeds(seeds, &[], |seeds, _| seeds >= 36);
    assert!(report.faults() > 150 && report.operations > 10_000, "{report}");
    assert!(report.outcomes["COUNT_COMPARED"] > 100, "{report}");
}

#[test]
fn commuters_keep_their_tickets_through_a_crash_at_every_step() {
    let missed = |report: &Report| {
        let crashes =
            snares::crash_points().into_iter().filter(|it| !report.crashes.contains_key(*it));
        let outcomes =
            COMMUTERS_OUTCOMES.into_iter().filter(|it| !report.outcomes.contains_key(*it));
        // That one takes several times as many seeds, and so is left to the campaign.
        Vec::from_iter(crashes.chain(outcomes).filter(|it| *it != "TOO_MANY_HOLDS"))
    };
    // Any change to the product changes what a seed reaches, so it takes as many as it needs.
    let seeds = (1..).filter(|it| has_commuters(*it)).take(40);
    let report = run_seeds(seeds, &[], |_, report| missed(report).is_empty());
    assert_eq!(missed(&report), [""; 0], "{report}");
}

#[test]
fn lost_shards_are_rescued_and_sell_no_place_twice() {
    let seeds = (1..).filter(|it| loses_a_quorum(*it)).take(setting("SIM_SEEDS").unwrap_or(60));
    let has_all =
        |report: &Report| RESCUE_OUTCOMES.iter().all(|it| report.outcomes.contains_key(*it));
    let least = setting("SIM_SEEDS").unwrap_or(8);
    let report = run_seeds(seeds, &[], |seeds, report| seeds >= least && has_all(report));
    assert!(has_all(&report), "{report}");
    println!("{report}");
}

#[test]
fn a_rescue_without_a_replay_is_caught() {
    let mut seeds = (1..).filter(|it| loses_a_quorum(*it)).take(8);
    let failure = seeds.find_map(|it| in_a_process(it, &[("SIM_BUG", rescue::NO_REPLAY)]).err());
    assert!(failure.as_ref().is_some_and(|it| it.contains("that the feed has")), "{failure:?}");
}

#[test]
fn nodes_that_have_left_do_not_dispute_the_clocks_for_ever() {
    run_seeds(1..=2, &[(scenario::STOPS_SPARES, "yes")], |_, _| false);
}

#[test]
fn one_seed_gives_one_trace() {
    // The second has commuters.
    let [first, other] = [104, 103].map(|seed| {
        let report = in_a_process(seed, &[]).unwrap();
        let again = in_a_process(seed, &[("RAILSTOCK_LOG", "railstock_node=info")]).unwrap();
        assert_eq!(report, again);
        report.trace
    });
    assert_ne!(first, other);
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
fn a_railway_that_keeps_no_records_of_passengers_is_caught() {
    let planted = [("SIM_BUG", NO_RECORDS), ("SIM_ONLY", "")];
    let mut seeds = (1..).filter(|it| has_commuters(*it)).take(5);
    let failure = seeds.find_map(|it| in_a_process(it, &planted).err()).expect("it is caught");
    assert!(failure.contains("overlapping tickets, at"), "{failure}");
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
    let total = run_seeds(first_seed.., &settings, |seeds, it| {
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
