//! Every method that a router serves, and who may call it.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::token_file::Role::{self, Operate, Read, Trade};
use crate::dispatch::Traffic::{self, Reads, Sales};
use crate::limits::ITEMS;

#[derive(Clone, Copy)]
pub(super) struct Method {
    pub(super) name: &'static str,
    /// It is `None` if anyone may call the method.
    pub(super) role: Option<Role>,
    /// The most operations that it brings, if it is shed under load.
    pub(super) load: Option<(Traffic, usize)>,
}

const fn method(name: &'static str, role: Role) -> Method {
    Method { name, role: Some(role), load: None }
}

const fn shed(name: &'static str, role: Role, traffic: Traffic, items: usize) -> Method {
    Method { load: Some((traffic, items)), ..method(name, role) }
}

/// Load balancers have no token.
const fn open(name: &'static str) -> Method {
    Method { name, role: None, load: None }
}

/// What is not listed takes the highest role.
const UNKNOWN: Method = method("Unknown", Operate);
const REFLECTION: &[Method] = &[method("ServerReflectionInfo", Read)];

const SERVICES: &[(&str, &[Method])] = &[
    (
        "railstock.v1.InventoryService",
        &[
            shed("Search", Read, Reads, 1),
            shed("SearchTransfers", Read, Reads, 1),
            shed("GetAvailability", Read, Reads, 1),
            shed("BatchGetAvailability", Read, Reads, ITEMS),
            method("GetSeatMap", Read),
            shed("Book", Trade, Sales, 1),
            shed("BatchBook", Trade, Sales, ITEMS),
            shed("BookJourney", Trade, Sales, 1),
            method("Confirm", Trade),
            method("ExtendHold", Trade),
            method("Cancel", Trade),
            method("ConfirmJourney", Trade),
            method("CancelJourney", Trade),
            // These only read, but they show passenger ids.
            method("GetBooking", Trade),
            method("ListBookings", Trade),
            method("GetJourney", Trade),
            method("WatchBookings", Trade),
        ],
    ),
    (
        "railstock.v1.TimetableService",
        &[
            method("GetTimetable", Read),
            method("ListStations", Read),
            method("FindStations", Read),
            method("GetTrain", Read),
            method("ImportTimetable", Operate),
            method("PutTrain", Operate),
            method("RemoveTrain", Operate),
        ],
    ),
    (
        "railstock.v1.OperationsService",
        &[method("ListRuns", Operate), method("GetRun", Operate), method("UpdateRun", Operate)],
    ),
    (
        "railstock.v1.ClusterService",
        &[
            method("GetStatus", Operate),
            method("DrainShard", Operate),
            method("CheckCluster", Operate),
            method("Backup", Operate),
            method("Restore", Operate),
        ],
    ),
    ("grpc.health.v1.Health", &[open("Check"), open("Watch")]),
    ("grpc.reflection.v1.ServerReflection", REFLECTION),
    ("grpc.reflection.v1alpha.ServerReflection", REFLECTION),
];

static BY_PATH: LazyLock<HashMap<String, Method>> = LazyLock::new(|| {
    let each = |(service, methods): &'static (&str, &[Method])| {
        methods.iter().map(move |method| (format!("/{service}/{}", method.name), *method))
    };
    SERVICES.iter().flat_map(each).collect()
});

impl Method {
    pub(super) fn at(path: &str) -> Method {
        BY_PATH.get(path).copied().unwrap_or(UNKNOWN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_public_method_is_listed() {
        let api = prost_reflect::DescriptorPool::decode(railstock_proto::DESCRIPTORS).unwrap();
        assert_eq!(api.services().len(), 4);
        for service in api.services() {
            for method in service.methods() {
                let path = format!("/{}/{}", service.full_name(), method.name());
                assert_eq!(Method::at(&path).name, method.name());
            }
        }
    }
}
