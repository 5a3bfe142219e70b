//! The rules by which a run is sold, as people write them. They name stations, cars and seats
//! rather than count them, so they outlive changes to the route and the consist.

use crate::{Name, Place};

/// A station or a city.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    /// As the user named it.
    pub label: Name,
    /// Station ids.
    pub stations: Vec<Name>,
}

/// Rides, by where they start and end. An empty list matches any stop.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rides {
    pub origins: Vec<Endpoint>,
    pub destinations: Vec<Endpoint>,
    /// `destinations` also matches every later stop.
    pub and_beyond: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Places {
    /// Whole cars, by label.
    pub cars: Vec<Name>,
    pub seats: Vec<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RuleKind {
    /// At most `max` live tickets, together, for these rides. `None` is every class.
    Quota { rides: Rides, class: Option<Name>, max: u32 },
    /// These places are sold only to these rides, which get them first.
    Reserve { places: Places, rides: Rides },
    /// These places are not sold from the first call at `origin` to the next call at
    /// `destination`. `None` is that end of the route.
    Block { places: Places, origin: Option<Endpoint>, destination: Option<Endpoint> },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    pub name: Name,
    pub kind: RuleKind,
    /// The rule stops applying to a ride this long before that ride departs.
    pub release_before_seconds: Option<u32>,
}

/// The station ids of a block's end.
pub(crate) fn stations(end: &Option<Endpoint>) -> Option<&[Name]> {
    end.as_ref().map(|endpoint| endpoint.stations.as_slice())
}
