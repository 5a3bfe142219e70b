//! Every method that a router serves, and who may call it.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::lists::Lists;
use super::pass::Access;
use crate::dispatch::Traffic::{self, Reads, Sales};
use crate::limits::ITEMS;
use crate::reflection::API;

#[derive(Clone, Copy)]
pub(super) struct Method {
    pub(super) name: &'static str,
    /// It is `None` if anyone may call the method.
    pub(super) access: Option<Access>,
    /// The most operations that it brings, if it is shed under load.
    pub(super) load: Option<(Traffic, usize)>,
}

const fn method(name: &'static str, access: Access) -> Method {
    Method { name, access: Some(access), load: None }
}

const fn shed(name: &'static str, access: Access, traffic: Traffic, items: usize) -> Method {
    Method { load: Some((traffic, items)), ..method(name, access) }
}

/// Load balancers have no token.
const fn open(name: &'static str) -> Method {
    Method { name, access: None, load: None }
}

/// What is not listed takes the highest role.
static UNLISTED: (Method, Arrival) = (method("Unknown", Access::OPERATE), Arrival::Streamed);
const REFLECTION: &[Method] = &[method("ServerReflectionInfo", Access::READ)];

const SERVICES: &[(&str, &[Method])] = &[
    (
        "railstock.v1.InventoryService",
        &[
            shed("Search", Access::READ, Reads, 1),
            shed("SearchTransfers", Access::READ, Reads, 1),
            shed("GetAvailability", Access::READ, Reads, 1),
            shed("BatchGetAvailability", Access::READ, Reads, ITEMS),
            method("GetSeatMap", Access::READ),
            shed("Book", Access::TRADE, Sales, 1),
            shed("BatchBook", Access::TRADE, Sales, ITEMS),
            shed("BookJourney", Access::TRADE, Sales, 1),
            shed("JoinWaitlist", Access::TRADE, Sales, 1),
            method("Confirm", Access::TRADE),
            method("ExtendHold", Access::TRADE),
            method("Cancel", Access::TRADE),
            method("ConfirmJourney", Access::TRADE),
            method("CancelJourney", Access::TRADE),
            method("UpdateTickets", Access::TRADE),
            method("CancelWait", Access::TRADE),
            method("GetBooking", Access::READ_BOOKINGS),
            method("ListBookings", Access::READ_BOOKINGS),
            shed("FindBookings", Access::READ_BOOKINGS, Reads, 1),
            method("GetJourney", Access::READ_BOOKINGS),
            method("GetWait", Access::READ_BOOKINGS),
            method("WatchBookings", Access::READ_BOOKINGS),
            // Each call on it needs the role of its unary twin.
            method("Exchange", Access::READ),
        ],
    ),
    (
        "railstock.v1.TimetableService",
        &[
            method("GetTimetable", Access::READ),
            method("ListStations", Access::READ),
            method("FindStations", Access::READ),
            method("GetTrain", Access::READ),
            method("ImportTimetable", Access::OPERATE),
            method("PutTrain", Access::OPERATE),
            method("RemoveTrain", Access::OPERATE),
        ],
    ),
    (
        "railstock.v1.OperationsService",
        &[
            method("ListRuns", Access::READ_RUNS),
            method("GetRun", Access::READ_RUNS),
            method("ListRunChanges", Access::READ_RUNS),
            method("GetDemand", Access::READ_RUNS),
            method("UpdateRun", Access::OPERATE),
            method("BatchUpdateRuns", Access::OPERATE),
            method("Reaccommodate", Access::OPERATE),
        ],
    ),
    (
        "railstock.v1.ClusterService",
        &[
            method("GetStatus", Access::READ_RUNS),
            method("DrainShard", Access::OPERATE),
            method("SetClock", Access::OPERATE),
            method("CheckCluster", Access::OPERATE),
            method("Backup", Access::OPERATE),
            method("Restore", Access::OPERATE),
            method("SetReplicas", Access::OPERATE),
            method("RescueShard", Access::OPERATE),
            method("ReplayBookings", Access::OPERATE),
            method("ResumeShard", Access::OPERATE),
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
        _ if method.access.is_none() => Arrival::Small,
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
