//! A crash at each step of a move, under load. The leader at the move's other end is killed too.
//!
//! Shard "a" holds the catalog. It is the source while a shard is added, and the target while that
//! one drains.

use super::*;
use crate::harness::Traffic;

async fn crash_both_ends(bed: &mut Testbed, armed: Id, other_shard: &str) {
    await_crash(bed, armed);
    let leader = bed.leader(other_shard).await;
    bed.kill(&[leader]);
    bed.start_all();
    bed.settle().await;
}

async fn crash_while_adding_and_draining(adding: &str, draining: &str) {
    let mut bed = Testbed::selling(&[("a", 3)]).await;
    let load = Load::start(&bed, Traffic::LIGHT);
    let armed = arm_leader(&mut bed, "a", adding).await;
    load.progress().await;
    bed.add_shard("b", 3);
    crash_both_ends(&mut bed, armed, "b").await;

    let armed = arm_leader(&mut bed, "b", draining).await;
    bed.drain("b");
    crash_both_ends(&mut bed, armed, "a").await;
    judge(&bed, load).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn after_the_catalog_begins_a_move_and_after_the_freeze() {
    crash_while_adding_and_draining("move-begun", "handover-frozen").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn before_the_catalog_ends_a_move_and_before_the_install() {
    crash_while_adding_and_draining("move-released", "handover-staged").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn after_the_catalog_ends_a_move_and_after_the_install() {
    crash_while_adding_and_draining("move-ended", "handover-installed").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn during_the_install_and_after_the_release() {
    let mut bed = Testbed::selling(&[("a", 1)]).await;
    let load = Load::start(&bed, Traffic::LIGHT);
    load.progress().await;
    let target = bed.place_shard("b", 1);
    bed.set_env(&target, "RAILSTOCK_FAULT", "handover-installing");
    bed.start_all();
    crash_both_ends(&mut bed, target[0], "a").await;

    restart_with(&mut bed, &target, "RAILSTOCK_FAULT", "handover-released");
    bed.drain("b");
    crash_both_ends(&mut bed, target[0], "a").await;
    judge(&bed, load).await;
}
