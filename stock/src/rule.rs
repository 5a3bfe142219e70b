//! The rules by which a run is sold, as people write them. They name stations, cars and seats
//! rather than count them, so they outlive changes to the route and the consist.

use crate::{Name, Place, Plan};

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

impl Rides {
    /// For each stop, whether one of them may start there, and whether one may end there.
    pub(crate) fn at_each_stop(&self, plan: &Plan) -> impl Iterator<Item = (bool, bool)> {
        plan.stops.iter().scan(false, |is_beyond, stop| {
            let is_among = |ends: &[Endpoint]| {
                ends.is_empty() || ends.iter().any(|end| end.stations.contains(&stop.station.id))
            };
            let may_end = *is_beyond || is_among(&self.destinations);
            *is_beyond = may_end && self.and_beyond;
            Some((is_among(&self.origins), may_end))
        })
    }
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

/// What a rule names. Checks and limits go by this, so they need not know the kinds of rule.
#[derive(Default)]
pub struct Mentions<'a> {
    pub class: Option<&'a Name>,
    pub(crate) places: Option<&'a Places>,
    rides: Option<&'a Rides>,
    /// The origin and the destination of a part of the route.
    pub(crate) stretch: Option<[&'a Option<Endpoint>; 2]>,
}

impl Rule {
    /// Why it cannot do what it says on `plan`, though that has all its stations.
    pub fn flaw(&self, plan: &Plan) -> Option<&'static str> {
        let mentions = self.mentions();
        let calls_at =
            |end: &Endpoint| plan.stops.iter().any(|it| end.stations.contains(&it.station.id));
        let rides = mentions.rides.filter(|_| mentions.endpoints().all(calls_at))?;
        let mut onward = rides.at_each_stop(plan).skip_while(|(may_start, _)| !may_start).skip(1);
        if !onward.any(|(_, may_end)| may_end) {
            return Some("no origin comes before a destination, so it matches no ride");
        }
        let is_for_all = mentions.places.is_some() && mentions.endpoints().next().is_none();
        is_for_all
            .then_some("no origin or destination is named, so the places are kept from no ride")
    }

    pub fn mentions(&self) -> Mentions<'_> {
        let nothing = Mentions::default();
        match &self.kind {
            RuleKind::Quota { rides, class, max: _ } => {
                Mentions { rides: Some(rides), class: class.as_ref(), ..nothing }
            }
            RuleKind::Reserve { places, rides } => {
                Mentions { places: Some(places), rides: Some(rides), ..nothing }
            }
            RuleKind::Block { places, origin, destination } => {
                Mentions { places: Some(places), stretch: Some([origin, destination]), ..nothing }
            }
        }
    }
}

impl Mentions<'_> {
    pub fn endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        let of_rides = self.rides.iter().flat_map(|it| it.origins.iter().chain(&it.destinations));
        of_rides.chain(self.stretch.into_iter().flatten().flatten())
    }

    pub fn cars(&self) -> &[Name] {
        self.places.map_or(&[], |places| &places.cars)
    }

    pub fn seats(&self) -> &[Place] {
        self.places.map_or(&[], |places| &places.seats)
    }
}

/// The station ids of a stretch's end.
pub(crate) fn stations(end: &Option<Endpoint>) -> Option<&[Name]> {
    end.as_ref().map(|endpoint| endpoint.stations.as_slice())
}
