//! Every method that a router serves, and who may call it.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::lists::Lists;
use super::token_file::Role::{self, Operate, Read, Trade};
use crate::dispatch::Traffic::{self, Reads, Sales};
use crate::limits::ITEMS;
use crate::reflection::API;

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
static UNLISTED: (Method, Arrival) = (method("Unknown", Operate), Arrival::Streamed);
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
            // Each call on it needs the role of its unary twin.
            method("Exchange", Read),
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
            method("SetClock", Operate),
            method("CheckCluster", Operate),
            method("Backup", Operate),
            method("Restore", Operate),
        ],
    ),
    ("grpc.health.v1.Health", &[open("Check"), open("Watch")]),
    ("grpc.reflection.v1.ServerReflection", REFLECTION),
    ("grpc.reflection.v1alpha.ServerReflection", REFLECTION),
];

/// How a method's request is received.
pub(super) enum Arrival {
    /// The handler reads it piece by piece, within limits of its own.
    Streamed,
    /// It is one message, which must be small.
    Small,
    /// It is one message, with these lists.
    Whole(Lists),
}

static BY_PATH: LazyLock<HashMap<String, (Method, Arrival)>> = LazyLock::new(|| {
    let each = |(service, methods): &'static (&str, &[Method])| {
        methods
            .iter()
            .map(move |it| (format!("/{service}/{}", it.name), (*it, arrival(service, it))))
    };
    SERVICES.iter().flat_map(each).collect()
});

fn arrival(service: &str, method: &Method) -> Arrival {
    let service = API.get_service_by_name(service);
    match service.and_then(|it| it.methods().find(|it| it.name() == method.name)) {
        Some(own) if !own.is_client_streaming() => Arrival::Whole(Lists::of(&own.input())),
        _ if method.role.is_none() => Arrival::Small,
        _ => Arrival::Streamed,
    }
}

impl Method {
    pub(super) fn at(path: &str) -> &'static (Method, Arrival) {
        BY_PATH.get(path).unwrap_or(&UNLISTED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_public_method_is_listed() {
        assert_eq!(API.services().len(), 4);
        for service in API.services() {
            for method in service.methods() {
                let path = format!("/{}/{}", service.full_name(), method.name());
                assert_eq!(Method::at(&path).0.name, method.name());
            }
        }
    }
}
