//! Plays a round of the schedule on a cluster.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use futures::future::OptionFuture;
use railstock_proto::v1::Failure;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::sleep;

use super::schedule::{Change, Harm, Played, REPLICAS, Round, Victim};
use crate::support::railway::Day;
use crate::support::{Api, Id, Loss, Outcome, Testbed, eventually, railstock, run, sale};

/// Lets the retries of one round end before the next begins.
const LULL: Duration = Duration::from_millis(200);

/// Waits for every move to end, and stops the nodes of the shards that are drained.
pub(super) async fn settle(bed: &mut Testbed, played: &[Played]) {
    bed.settle().await;
    for (round, _) in played {
        if let Some(Change::Drain(shard)) = &round.change {
            bed.replicas(shard).into_iter().for_each(|node| bed.retire(node));
        }
    }
}

pub(super) struct Aftermath {
    pub(super) backup: Option<PathBuf>,
    /// After a lone kill of a leader, how long it took until every shard had sold again.
    pub(super) next_sale: Option<Duration>,
}

pub(super) async fn play(bed: &mut Testbed, round: &Round) -> Aftermath {
    // A new shard can be a victim once it has a leader, and a drained one only while it has.
    if let Some(Change::Add(shard)) = &round.change {
        bed.add_shard(shard, REPLICAS);
    }
    let mut faults = Vec::new();
    for (harm, victim) in &round.faults {
        faults.push((*harm, find(bed, victim, &faults).await));
    }
    if let Some(Change::Drain(shard)) = &round.change {
        bed.drain(shard);
    }
    let new_file = || tempfile::tempdir_in(bed.folder()).unwrap().keep().join("backup");
    let file = (round.change == Some(Change::Backup)).then(new_file);
    let backup = file.as_ref().map(|file| (back_up(bed, file), file));

    sleep(round.delay).await;
    let struck = Instant::now();
    for (harm, ids) in &faults {
        ids.iter().for_each(|&id| println!("    {harm:?} {}", bed.name(id)));
        strike(bed, *harm, ids);
    }
    let router = bed.apis().remove(0);
    let next_sale = round.is_lone_leader_kill().then(|| sell_on_every_shard(&router));
    let mended = async {
        sleep(round.length).await;
        bed.heal();
        for (_, ids) in faults.iter().filter(|(harm, _)| *harm == Harm::Pause) {
            bed.resume(ids[0]);
        }
        bed.start_all();
        if round.is_lone_move() {
            bed.settle().await;
        } else {
            bed.recover().await;
        }
    };
    let (sold, ()) = tokio::join!(OptionFuture::from(next_sale), mended);

    // A fault may fail a backup, but must not spoil the next.
    if let Some((backup, file)) = backup
        && !backup.await.unwrap().status.success()
    {
        back_up(bed, file).await.unwrap().success();
    }
    sleep(LULL).await;
    Aftermath { backup: file, next_sale: sold.map(|sold| sold - struck) }
}

/// One caller, who sets no short timeout, buys a seat on enough days that every shard has some.
async fn sell_on_every_shard(router: &Api) -> Instant {
    let sales = (2..26).map(|day| sale(&Day::from_today(day).ride("G1", "NOR", "SEA")));
    let sales = Vec::from_iter(sales);
    let is_decided =
        |it: &Result<_, Failure>| it.as_ref().err().is_none_or(|it| it.reason == "SOLD_OUT");
    eventually("every shard sells", async || {
        router.batch_book(sales.clone()).await.ok()?.iter().all(is_decided).then(Instant::now)
    })
    .await
}

async fn find(bed: &Testbed, victim: &Victim, chosen: &[(Harm, Vec<Id>)]) -> Vec<Id> {
    let is_spared = |id: &Id| chosen.iter().all(|(_, ids)| !ids.contains(id));
    match victim {
        Victim::Router(position) => vec![bed.routers()[*position]],
        Victim::Shard(shard) => bed.replicas(shard),
        Victim::Leader(shard) | Victim::Follower(shard) => {
            let leader = bed.leader(shard).await;
            let wants_leader = matches!(victim, Victim::Leader(_));
            // An election may just have given the role to another fault's victim.
            let spared = bed.replicas(shard).into_iter().filter(is_spared);
            spared.max_by_key(|&node| (node == leader) == wants_leader).into_iter().collect()
        }
    }
}

fn strike(bed: &mut Testbed, harm: Harm, ids: &[Id]) {
    let (id, others) = (ids[0], bed.all_but(ids));
    match harm {
        Harm::Kill | Harm::Readdress | Harm::Wipe | Harm::Replace => bed.kill(ids),
        Harm::Terminate => bed.terminate(id),
        Harm::Pause => bed.pause(id),
        Harm::Isolate => bed.partition(ids, &others),
        Harm::Strand => bed.partition(ids, &bed.nodes()),
        Harm::Deafen => bed.cut(&others, ids, Loss::Requests),
        Harm::Mute => bed.cut(ids, &others, Loss::Requests),
        Harm::LoseReplies => bed.cut(&others, ids, Loss::Replies),
    }
    if matches!(harm, Harm::Wipe | Harm::Replace) {
        bed.wipe(id);
    }
    if matches!(harm, Harm::Readdress | Harm::Replace) {
        bed.readdress(id);
    }
}

fn back_up(bed: &Testbed, file: &Path) -> JoinHandle<Outcome> {
    let mut command = railstock(&["backup", "--addr", bed.address(bed.routers()[0])]);
    command.arg(file);
    spawn_blocking(move || run(&mut command))
}
