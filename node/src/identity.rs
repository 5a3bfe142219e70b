//! Who a node is, and which cluster it belongs to: what it keeps apart from its shard's log.

use std::io;
use std::sync::Arc;

use parking_lot::RwLock;
use railstock_net::CallError;
use railstock_net::ShardClient;
use railstock_proto::internal as pb;
use railstock_shard::{Catalog, ShardId, Topology};
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;

use railstock_store::corrupt;
use railstock_store::{Change, Disk, Durability, keys};

pub(crate) struct Identity {
    /// It is made with the data folder, so a node that lost its data is not taken for its old self.
    pub(crate) node_id: u64,
    pub(crate) shard_name: String,
    pub(crate) address: String,
    pub(crate) started: Instant,
    /// The version of the timetable that is on the disk.
    pub(crate) stored_timetable: watch::Sender<u64>,
    joined: RwLock<Option<pb::Recipient>>,
    /// The copy of the catalog that is on the disk.
    stored: Mutex<Catalog>,
    disk: Disk,
}

impl Identity {
    /// Reads the identity, or makes one, and gives `cluster` the stored copy of the catalog.
    pub(crate) async fn open(
        disk: Disk,
        shard_name: &str,
        address: &str,
        cluster: &ShardClient,
    ) -> io::Result<Identity> {
        let stored = disk.get(keys::IDENTITY)?.unwrap_or_else(|| pb::Identity {
            node_id: cluster.env.random_id(),
            ..Default::default()
        });
        if ShardId::from_wire(stored.shard).is_some() && stored.shard_name != shard_name {
            let cause = format!("it holds shard {:?}, not {shard_name:?}", stored.shard_name);
            return Err(io::Error::other(cause));
        }
        if let Some(topology) = disk.get::<pb::Topology>(keys::TOPOLOGY_COPY)? {
            let topology = Some(Arc::new(Topology::try_from(topology).map_err(corrupt)?));
            let timetable = disk.get(keys::TIMETABLE_COPY)?.unwrap_or_default();
            cluster.catalog.offer(Catalog { topology, timetable });
        }
        let identity = Identity {
            node_id: stored.node_id,
            shard_name: shard_name.to_owned(),
            address: address.to_owned(),
            started: Instant::now(),
            stored_timetable: watch::Sender::new(cluster.catalog.get().timetable.version),
            joined: RwLock::default(),
            stored: Mutex::new(cluster.catalog.get()),
            disk,
        };
        let pb::Identity { shard, incarnation, .. } = stored;
        let cluster_id = cluster.catalog.cluster_id().unwrap_or_default();
        identity.join(pb::Recipient { cluster_id, shard, incarnation, node_id: 0 }).await?;
        Ok(identity)
    }

    pub(crate) fn member(&self) -> pb::Member {
        pb::Member { id: self.node_id, address: self.address.clone() }
    }

    /// How others address this node, once it has joined a shard.
    pub(crate) fn recipient(&self) -> Option<pb::Recipient> {
        *self.joined.read()
    }

    pub(crate) fn shard(&self) -> Option<ShardId> {
        self.recipient().map(|own| ShardId(own.shard))
    }

    /// That of its shard when the node joined it.
    pub(crate) fn incarnation(&self) -> u32 {
        self.recipient().map_or(0, |own| own.incarnation)
    }

    /// Refuses a call that is meant for another cluster, shard or node.
    pub(crate) fn check(&self, recipient: Option<pb::Recipient>) -> Result<(), CallError> {
        // A call for any replica of the shard leaves the node unset.
        match (self.recipient(), recipient) {
            (Some(own), Some(to)) if to == own || to == (pb::Recipient { node_id: 0, ..own }) => {
                Ok(())
            }
            _ => Err(CallError::unavailable("the node at that address is not of that shard")),
        }
    }

    /// Binds the node to the shard that `to` names, if it names one. The catalog must be stored first.
    pub(crate) async fn join(&self, to: pb::Recipient) -> io::Result<()> {
        let (node_id, pb::Recipient { shard, incarnation, .. }) = (self.node_id, to);
        let stored =
            pb::Identity { node_id, shard_name: self.shard_name.clone(), shard, incarnation };
        // An earlier incarnation must not give it a log while the disk is written.
        *self.joined.write() = None;
        self.disk.write(vec![Change::put(keys::IDENTITY, &stored)], Durability::Synced).await?;
        let is_whole = to.cluster_id != 0 && ShardId::from_wire(shard).is_some();
        *self.joined.write() = is_whole.then_some(pb::Recipient { node_id, ..to });
        Ok(())
    }

    /// Stores the parts of `catalog` that are newer than the stored copy.
    pub(crate) async fn store_catalog(&self, catalog: Catalog) -> io::Result<()> {
        let mut stored = self.stored.lock().await;
        let mut changes = Vec::new();
        if let Some(topology) = &catalog.topology
            && topology.version > stored.topology_version()
        {
            changes.push(Change::put(keys::TOPOLOGY_COPY, &topology.to_wire()));
            stored.topology = catalog.topology;
        }
        if catalog.timetable.version > stored.timetable.version {
            changes.push(Change::put(keys::TIMETABLE_COPY, &catalog.timetable));
            stored.timetable = catalog.timetable;
        }
        if changes.is_empty() {
            return Ok(());
        }
        self.disk.write(changes, Durability::Synced).await?;
        self.stored_timetable.send_replace(stored.timetable.version);
        Ok(())
    }
}
