//! Disks that fill, rot or lose power at a bad moment.

use std::fs;

use rustix::fs::{FallocateFlags, fallocate, statvfs};

use super::*;

/// Writes enough that the log is checkpointed and trimmed.
#[cfg(debug_assertions)]
#[tokio::test(flavor = "multi_thread")]
async fn a_crash_during_a_checkpoint_or_a_snapshot_install_loses_nothing() {
    use crate::harness::Traffic;

    let mut bed = Testbed::selling(&[("a", 3)]).await;
    let load = Load::start(&bed, Traffic::LIGHT);
    for step in
        ["checkpoint-written", "checkpoint-published", "snapshot-written", "snapshot-published"]
    {
        let node = follower(&bed, "a").await;
        bed.kill(&[node]);
        if step.starts_with("snapshot") {
            bed.outgrow_the_log().await;
        }
        bed.set_env(&[node], "RAILSTOCK_FAULT", step);
        bed.start(node);
        await_crash(&mut bed, node);
        bed.start(node);
        bed.recover().await;
        bed.check();
    }
    judge(&bed, load).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_with_a_flipped_byte_stops_and_is_mended_as_its_message_says() {
    let mut bed = Testbed::selling(&[("a", 3)]).await;
    let (api, ride) = (bed.apis().remove(0), &rides()[0]);
    let reference = "a reference that is easy to find";
    let request = railstock_proto::v1::BookRequest { reference: reference.into(), ..sale(ride) };
    let node = bed.leader("a").await;
    let booking = api.book(request).await.unwrap();
    bed.check();
    bed.kill(&[node]);

    let (data, file) = (bed.data(node), bed.data(node).join("sled/db"));
    let mut bytes = fs::read(&file).unwrap();
    while let Some(at) = bytes.windows(reference.len()).position(|w| w == reference.as_bytes()) {
        bytes[at] ^= 1;
    }
    fs::write(file, bytes).unwrap();
    let start =
        ["node", "--listen", "127.0.0.1:0", "--shard", "a", "--data", data.to_str().unwrap()];
    let message = run(&mut railstock(&start)).failure();
    assert!(
        message.contains("is corrupt") && message.contains("Move that folder away"),
        "{message}"
    );

    bed.wipe(node);
    bed.start(node);
    make_leader(&mut bed, "a", node).await;
    assert_eq!(api.booking(&booking.id).await.unwrap(), booking);
}

#[tokio::test(flavor = "multi_thread")]
async fn full_disks_refuse_writes_until_there_is_room() {
    // Far more than the other tests take and give back meanwhile.
    const MARGIN_BYTES: u64 = 1 << 30;

    let mut bed = Testbed::selling(&[("a", 3)]).await;
    let (api, ride, nodes) = (bed.apis().remove(0), &rides()[0], bed.nodes());
    let filler = bed.folder().join("filler");
    let file = fs::File::create(&filler).unwrap();
    fallocate(file, FallocateFlags::empty(), 0, 2 * MARGIN_BYTES).unwrap();
    let disk = statvfs(bed.folder()).unwrap();
    let reserve = (disk.f_bavail * disk.f_frsize + MARGIN_BYTES).to_string();
    let (first, second) = (sale(ride), sale(ride));

    restart_with(&mut bed, &nodes[..1], "RAILSTOCK_DISK_RESERVE", &reserve);
    let booking = until_decided(async || api.book(first.clone()).await).await.unwrap();

    restart_with(&mut bed, &nodes[1..2], "RAILSTOCK_DISK_RESERVE", &reserve);
    let full = async || {
        let refusal = api.confirm(&booking.id).await.err();
        refusal.filter(|status| status.code() == Code::ResourceExhausted)
    };
    eventually("a majority is known to be full", full).await;
    assert_refused(until_decided(async || api.book(second.clone()).await).await, "DISK_FULL");
    assert_eq!(audit(&api, ride).await, [booking]);

    fs::remove_file(filler).unwrap();
    eventually("sales go on", async || api.book(second.clone()).await.ok()).await;
    assert_eq!(audit(&api, ride).await.len(), 2);
}
