//! The catalog: who is in the cluster, where each slot is, and the timetable. The first shard
//! replicates it, and every process keeps a copy.

use std::sync::Arc;

use railstock_proto::internal as pb;

use crate::topology::Topology;

/// The two parts are versioned apart, so that a move does not resend the timetable.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// `None` until the process has found its cluster.
    pub topology: Option<Arc<Topology>>,
    /// Its version counts the imports.
    pub timetable: pb::TimetableFile,
}

impl From<Topology> for Catalog {
    fn from(topology: Topology) -> Catalog {
        Catalog { topology: Some(Arc::new(topology)), ..Catalog::default() }
    }
}

impl Catalog {
    pub fn cluster_id(&self) -> Option<u64> {
        self.topology.as_ref().map(|topology| topology.cluster_id)
    }

    /// It counts the changes, and the founding is the first.
    pub fn topology_version(&self) -> u64 {
        self.topology.as_ref().map_or(0, |topology| topology.version)
    }

    pub fn has_timetable(&self) -> bool {
        self.timetable.version > 0
    }
}
