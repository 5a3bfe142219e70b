//! What a status comes to, in a word and in a line.

use railstock_proto::api::{
    ClockState, GetStatusResponse, Health, NodeStatus, RescueStage, Role, ShardState, ShardStatus,
};

const CAUSES_NAMED: usize = 3;

/// Something that is amiss, and how badly.
type Finding = (Health, String);

pub(super) fn judge(status: &GetStatusResponse, restoring: bool) -> (Health, String) {
    let mut findings = Vec::new();
    if restoring {
        let cause = "a restore is unfinished; if it was interrupted, run it again";
        findings.push((Health::Unavailable, cause.to_owned()));
    }
    for shard in status.shards.iter().filter(|shard| shard.state() != ShardState::Drained) {
        let is_target = status.moves.iter().any(|moving| moving.target == shard.name);
        findings.extend(of_shard(shard, is_target));
        findings.extend(shard.nodes.iter().filter_map(|node| of_node(shard, node)));
    }
    for node in status.waiting.iter().filter(|node| node.clock_astray) {
        let cause = format!("{} cannot join, as it has a wrong clock", node.address);
        findings.push((Health::Degraded, cause));
    }
    match status.slots_to_move {
        0 if status.moves.is_empty() => {}
        0 | 1 => findings.push((Health::Rebalancing, "the last move is ending".to_owned())),
        slots => findings.push((Health::Rebalancing, format!("{slots} slots are still to move"))),
    }
    findings.sort_by_key(|(health, _)| std::cmp::Reverse(*health));

    let (health, word) = match findings.first() {
        None => {
            return (Health::Healthy, "Healthy: every node is up and every shard sells.".into());
        }
        Some((Health::Rebalancing, _)) => (Health::Rebalancing, "Rebalancing"),
        Some((Health::Degraded, _)) => (Health::Degraded, "Degraded"),
        Some(_) => (Health::Unavailable, "Unavailable"),
    };
    let mut causes: Vec<_> = findings.into_iter().map(|(_, cause)| cause).collect();
    if causes.len() > CAUSES_NAMED + 1 {
        let more = causes.split_off(CAUSES_NAMED).len();
        causes.push(format!("and {more} more"));
    }
    (health, format!("{word}: {}.", causes.join("; ")))
}

fn of_shard(shard: &ShardStatus, is_target: bool) -> Option<Finding> {
    let name = &shard.name;
    let voters = || shard.nodes.iter().filter(|node| node.role() != Role::Learner);
    let most = |are: fn(&&NodeStatus) -> bool| voters().filter(are).count() * 2 > voters().count();
    let leader = shard.nodes.iter().find(|node| node.role() == Role::Leader);
    let remedy = format!(
        "correct the clocks, or run `railstock cluster set-clock {name}` if they are right"
    );
    let obstacle = match (leader, shard.clock()) {
        _ if shard.rescue() == RescueStage::Loading => {
            Some("is being rescued; if that was interrupted, run it again".into())
        }
        (None, _) => Some("has no leader".into()),
        _ if shard.rescue() == RescueStage::Suspended => {
            Some(format!("is suspended until `railstock cluster resume {name}`"))
        }
        (Some(leader), _) if leader.disk_full || most(|it| it.disk_full) => {
            Some("is out of disk".into())
        }
        _ if most(|it| it.behind) => Some("cannot write to most of its nodes".into()),
        (_, ClockState::Disputed) => Some("is led by a wrong clock".into()),
        (Some(leader), ClockState::Unspecified) if leader.clock_astray => {
            Some("is led by a wrong clock".into())
        }
        (_, ClockState::Ahead) => {
            Some(format!("has a time that is ahead of its clocks ({remedy})"))
        }
        _ => None,
    };
    if let Some(obstacle) = obstacle {
        // A shard with no slots has nothing to sell, unless some are frozen on their way to it.
        let health =
            if shard.slots == 0 && !is_target { Health::Degraded } else { Health::Unavailable };
        Some((health, format!("shard {name} {obstacle}")))
    } else if shard.clock() == ClockState::Leapt {
        Some((
            Health::Degraded,
            format!("the time of shard {name} has leapt by over 30 days ({remedy})"),
        ))
    } else if shard.voters != shard.replicas {
        let ShardStatus { voters, replicas, .. } = shard;
        Some((
            Health::Degraded,
            format!("shard {name} should have {replicas} voters, and has {voters}"),
        ))
    } else if shard.state() == ShardState::Draining {
        Some((Health::Rebalancing, format!("shard {name} is draining")))
    } else {
        None
    }
}

fn of_node(shard: &ShardStatus, node: &NodeStatus) -> Option<Finding> {
    let trouble = match node.role() {
        Role::Down => "is down",
        _ if node.disk_full => "has a full disk",
        _ if node.clock_astray => "has a wrong clock",
        _ if node.behind => "is behind",
        _ => return None,
    };
    Some((Health::Degraded, format!("{} of shard {} {trouble}", node.address, shard.name)))
}

#[cfg(test)]
mod tests {
    use railstock_proto::api::SlotMove;

    use super::*;

    /// The verdict on a sound shard of three, once `change` has happened to it.
    fn after(change: impl FnOnce(&mut ShardStatus)) -> (Health, String) {
        let nodes = [("n1", Role::Leader), ("n2", Role::Follower), ("n3", Role::Follower)];
        let nodes = nodes.map(|(address, role)| NodeStatus {
            address: address.into(),
            role: role.into(),
            ..Default::default()
        });
        let (name, nodes) = ("a".into(), nodes.into());
        let mut shard = ShardStatus { name, slots: 9, nodes, ..Default::default() };
        change(&mut shard);
        judge(&GetStatusResponse { shards: vec![shard], ..Default::default() }, false)
    }

    #[test]
    fn trouble_at_a_follower_degrades_and_at_the_leader_stops_sales() {
        let troubles: [fn(&mut NodeStatus); 3] = [
            |node| node.set_role(Role::Down),
            |node| node.disk_full = true,
            |node| node.clock_astray = true,
        ];
        assert_eq!(after(|_| ()).0, Health::Healthy);
        for trouble in troubles {
            assert_eq!(after(|shard| trouble(&mut shard.nodes[1])).0, Health::Degraded);
            assert_eq!(after(|shard| trouble(&mut shard.nodes[0])).0, Health::Unavailable);
        }
    }

    #[test]
    fn a_spare_is_no_trouble_but_a_majority_of_full_disks_is() {
        let spare = NodeStatus { role: Role::Learner.into(), ..Default::default() };
        assert_eq!(after(|shard| shard.nodes.push(spare)).0, Health::Healthy);
        let full = after(|shard| shard.nodes[1..].iter_mut().for_each(|it| it.disk_full = true));
        assert_eq!(full.0, Health::Unavailable);
    }

    #[test]
    fn a_shard_that_cannot_commit_or_tell_the_time_is_unavailable() {
        let behind = |count| {
            after(|it| it.nodes.iter_mut().rev().take(count).for_each(|it| it.behind = true))
        };
        assert_eq!([1, 2].map(|count| behind(count).0), [Health::Degraded, Health::Unavailable]);
        let clocks =
            [ClockState::Sound, ClockState::Leapt, ClockState::Ahead, ClockState::Disputed];
        assert_eq!(
            clocks.map(|clock| after(|shard| shard.set_clock(clock)).0),
            [Health::Healthy, Health::Degraded, Health::Unavailable, Health::Unavailable]
        );
    }

    #[test]
    fn the_worst_cause_comes_first() {
        let (_, verdict) = after(|shard| {
            shard.set_state(ShardState::Draining);
            shard.nodes[2].set_role(Role::Down);
        });
        assert_eq!(verdict, "Degraded: n3 of shard a is down; shard a is draining.");
    }

    #[test]
    fn a_leaderless_empty_shard_stops_sales_only_if_slots_wait_for_it() {
        let shards = vec![ShardStatus { name: "b".into(), ..Default::default() }];
        let mut status = GetStatusResponse { shards, ..Default::default() };
        assert_eq!(judge(&status, false).0, Health::Degraded);
        status.moves.push(SlotMove { source: "a".into(), target: "b".into(), slots: 256 });
        assert_eq!(judge(&status, false).0, Health::Unavailable);
    }

    #[test]
    fn moves_and_an_unfinished_restore_show() {
        let status = GetStatusResponse { slots_to_move: 7, ..Default::default() };
        let verdict = "Rebalancing: 7 slots are still to move.".to_owned();
        assert_eq!(judge(&status, false), (Health::Rebalancing, verdict));
        assert_eq!(judge(&status, true).0, Health::Unavailable);
    }
}
