//! The harness must be able to fail: nodes with a bug planted in them are caught.

use porcupine_rs::CheckResult;

use super::verdict::Verdict;
use super::{Load, Traffic};
use crate::support::Testbed;

pub(super) async fn with_bug(bug: &str, shards: &[(&str, usize)]) -> Testbed {
    let mut bed = Testbed::of(shards);
    bed.set_env(&bed.nodes(), "RAILSTOCK_FAULT", bug);
    bed.open().await;
    bed
}

/// Both checks must see it, each on its own.
#[track_caller]
fn assert_writes_lost(verdict: &Verdict) {
    let findings = &verdict.findings;
    assert!(findings.iter().any(|finding| finding.linearizable == CheckResult::Illegal));
    let mut breaches = findings.iter().flat_map(|finding| &finding.breaches);
    assert!(breaches.any(|breach| breach.starts_with("a write is lost")));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shard_that_serves_slots_it_has_given_away_is_caught() {
    let mut bed = with_bug("skip-ownership-check", &[("a", 1)]).await;
    // Each move has only a moment in which routers still send to the old owner.
    let load = Load::start(&bed, Traffic { busy_runs: 32, ..Traffic::LIGHT });
    for shard in ["b", "c", "d"] {
        load.progress().await;
        bed.add_shard(shard, 1);
        bed.settle().await;
    }

    assert_writes_lost(&load.finish(&bed).await);
}
