//! The nodes of a process, for its probes and for Prometheus.

use std::sync::{Arc, Weak};

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use railstock_shard::Version;
use railstock_store::SYNC_SECONDS;

use crate::condition::{describe, doubts_time, is_ready};
use crate::raft::{CHECKPOINT_SECONDS, index};
use crate::replica::Replica;

/// Watches the nodes of one process.
#[derive(Default)]
pub struct Monitor(pub(crate) Vec<Weak<Replica>>);

impl Monitor {
    pub fn are_ready(&self) -> bool {
        self.0.iter().all(|node| node.upgrade().is_some_and(|node| is_ready(&node)))
    }

    /// Adds their metrics as they stand.
    pub fn measure(&self, registry: &mut Registry) {
        let nodes: Vec<Arc<Replica>> = self.0.iter().filter_map(Weak::upgrade).collect();
        let readings: Vec<_> = nodes.iter().map(|node| readings(node)).collect();
        let shards: Vec<_> = nodes.iter().map(|node| node.identity.shard_name.as_str()).collect();
        let Some(first) = readings.first() else { return };

        let registry = registry.sub_registry_with_prefix("railstock_node");
        for (index, (name, help, _)) in first.iter().enumerate() {
            let gauges = Family::<[(&str, String); 1], Gauge>::default();
            for (shard, readings) in shards.iter().zip(&readings) {
                let (labels, (_, _, value)) = ([("shard", shard.to_string())], readings[index]);
                gauges.get_or_create(&labels).set(value.try_into().unwrap_or(i64::MAX));
            }
            registry.register(*name, *help, gauges);
        }
        let registry = registry.sub_registry_with_label(("shard".into(), shards.join(",").into()));
        registry.register("sync_duration_seconds", "How long syncs took", SYNC_SECONDS.clone());
        let help = "How long checkpoints took";
        registry.register("checkpoint_duration_seconds", help, CHECKPOINT_SECONDS.clone());
    }
}

/// How many entries a replica is behind. For a leader, how many its slowest voter is.
fn lag(replica: &Replica) -> u64 {
    let metrics = replica.metrics();
    let behind =
        |has: Option<u64>, end: Option<u64>| end.unwrap_or(0).saturating_sub(has.unwrap_or(0));
    let Some(matched) = &metrics.replication else {
        return behind(index(metrics.last_applied), index(metrics.cluster_committed));
    };
    let others = metrics.membership_config.voter_ids().filter(|id| *id != metrics.id);
    let slowest = others.map(|id| index(matched.get(&id).copied().flatten())).min();
    slowest.map_or(0, |has| behind(has, metrics.last_log_index))
}

fn readings(replica: &Replica) -> Vec<(&'static str, &'static str, u64)> {
    let (it, budget) = (describe(replica), replica.config.keeping.memory_budget_bytes);
    let search = replica.machine.read().cache.search.clone();
    vec![
        ("leader", "1 if it leads a majority", it.leads.into()),
        ("ready", "1 if it has caught up with a leader", is_ready(replica).into()),
        (
            "shard_version",
            "The version of its shard",
            Version::from_wire(it.version).number().into(),
        ),
        ("raft_term", "Grows with each election", it.term),
        ("raft_lag_entries", "How far it, or a leader's slowest voter, is behind", lag(replica)),
        ("slots", "Slots that its shard owns", it.slots.into()),
        ("runs", "Runs that have been written to", it.runs),
        ("bookings", "Bookings in every state", it.bookings),
        ("booking_memory_bytes", "What counts against the memory budget", it.hot_bytes),
        ("memory_budget_bytes", "The memory budget for the runs in use", budget),
        ("search_index_bytes", "About how much memory its search index takes", search.bytes()),
        (
            "search_queued_pages",
            "Pages of bookings that it has yet to index",
            search.queued_pages(),
        ),
        ("disk_used_bytes", "The size of its data folder", it.disk_used_bytes),
        ("disk_free_bytes", "What is free on its disk", it.disk_free_bytes),
        ("disk_full", "1 if it refuses writes for want of room", it.disk_full.into()),
        (
            "clock_astray",
            "1 if its clock or its shard's time is in doubt",
            doubts_time(replica).into(),
        ),
    ]
}
