//! The rules by which a run is sold, as people write them. They name stations, cars and seats
//! rather than count them, so they outlive changes to the route and the consist.

use foldhash::HashSet;
use smol_str::StrExt;

use crate::layout::Layout;
use crate::place_set::PlaceSet;
use crate::{Legs, Name, Place, Plan};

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

    /// The legs from the first stop where one of them may start to the last where one may end.
    fn span(&self, plan: &Plan) -> Option<Legs> {
        let stops = Vec::from_iter(self.at_each_stop(plan));
        Legs::between(stops.iter().position(|it| it.0)?, stops.iter().rposition(|it| it.1)?)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Places {
    /// Whole cars, by label.
    pub cars: Vec<Name>,
    pub seats: Vec<Place>,
}

impl Places {
    /// Those that the train has.
    pub(crate) fn set(&self, layout: &Layout) -> PlaceSet {
        let mut set = PlaceSet::empty(layout.len());
        // A rule may name a large car many times over.
        let cars: HashSet<_> = self.cars.iter().map(|car| car.to_lowercase_smolstr()).collect();
        set.extend(cars.iter().filter_map(|car| layout.car(car)).flatten());
        set.extend(self.seats.iter().filter_map(|seat| layout.find(seat)));
        set
    }
}

/// Products, or sellers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Names {
    /// If it is empty, all match, and so does a ticket that has none.
    pub only: Vec<Name>,
    pub except: Vec<Name>,
}

/// The tickets that a quota or a reservation is for. The default is all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Buyers {
    pub products: Names,
    pub sellers: Names,
}

impl Buyers {
    /// Whether it is for named products or sellers, and so not for the public.
    pub fn are_named(&self) -> bool {
        !self.products.only.is_empty() || !self.sellers.only.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RuleKind {
    /// At most `max` live tickets for these rides, together or `per_leg`. `None` is every class.
    Quota { rides: Rides, class: Option<Name>, max: u32, per_leg: bool },
    /// These places are sold only to these rides, which get them first. If the rule names buyers, they
    /// are kept only on the legs that these rides can cover.
    Reserve { places: Places, rides: Rides },
    /// These places are not sold from the first call at `origin` to the next call at
    /// `destination`. `None` is that end of the route.
    Block { places: Places, origin: Option<Endpoint>, destination: Option<Endpoint> },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    pub name: Name,
    pub kind: RuleKind,
    pub buyers: Buyers,
    /// The rule starts to apply to a ride this long before that ride departs.
    pub applies_before_seconds: Option<u32>,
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
    stretch: Option<[&'a Option<Endpoint>; 2]>,
}

impl Rule {
    /// The name of the rule that closes a merged run.
    pub const MERGED: &str = "merged-into-another-run";
    /// How the name begins of a rule that closes the run that goes on selling, during a merge.
    pub const MERGING: &str = "merging-t";
    /// How the name begins of a rule that blocks the places that a merged run has sold.
    pub const SOLD_ON: &str = "sold-on-t";

    /// One that applies to all buyers, at all times.
    pub fn new(name: impl Into<Name>, kind: RuleKind) -> Rule {
        let (name, buyers) = (name.into(), Buyers::default());
        Rule { name, kind, buyers, applies_before_seconds: None, release_before_seconds: None }
    }

    /// The quota of none that closes a run when two are merged, and whose name says so.
    pub fn closure(name: impl Into<Name>) -> Rule {
        let rides = Rides::default();
        let rule = Rule::new(name, RuleKind::Quota { rides, class: None, max: 0, per_leg: false });
        debug_assert!(rule.is_closure());
        rule
    }

    /// Another run may have sold any place of a closed one. So unlike an operator's quota, this also
    /// stops changes of seat and sales that go ahead of the public.
    pub(crate) fn is_closure(&self) -> bool {
        matches!(self.kind, RuleKind::Quota { max: 0, class: None, .. })
            && (self.name == Rule::MERGED || Rule::names_a_merge(&self.name))
    }

    /// Whether it keeps the places that a merged run has sold. It names those that the train lacks too,
    /// so that nobody is reseated into one when the train gains it.
    pub(crate) fn keeps_merged_places(&self) -> bool {
        matches!(self.kind, RuleKind::Block { .. }) && Rule::names_a_merge(&self.name)
    }

    /// Whether `name` is that of a rule which guards a merged run's places on the run that sells.
    pub fn names_a_merge(name: &str) -> bool {
        let rest = [Rule::MERGING, Rule::SOLD_ON].into_iter().find_map(|it| name.strip_prefix(it));
        rest.is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))
    }

    /// Whether a replica of version 1 would drop a part of it.
    pub fn has_new_fields(&self) -> bool {
        self.buyers != Buyers::default()
            || self.applies_before_seconds.is_some()
            || matches!(self.kind, RuleKind::Quota { per_leg: true, .. })
    }

    /// Why it cannot do what it says on `plan`, though that has all its stations.
    pub fn flaw(&self, plan: &Plan) -> Option<&'static str> {
        let release = self.release_before_seconds.unwrap_or(0);
        if self.applies_before_seconds.is_some_and(|start| start <= release) {
            return Some("it would be released before it applies, so it never does");
        }
        let mentions = self.mentions();
        let calls_at =
            |end: &Endpoint| plan.stops.iter().any(|it| end.stations.contains(&it.station.id));
        let rides = mentions.rides.filter(|_| mentions.endpoints().all(calls_at))?;
        if rides.span(plan).is_none() {
            return Some("no origin comes before a destination, so it matches no ride");
        }
        let is_for_all = mentions.endpoints().next().is_none() && !self.buyers.are_named();
        (is_for_all && mentions.places.is_some()).then_some(
            "no origin, destination, product or seller is named, so the places are kept from nobody",
        )
    }

    /// The legs on which it keeps places from somebody.
    pub(crate) fn reach(&self, plan: &Plan) -> Option<Legs> {
        match &self.kind {
            RuleKind::Quota { .. } => None,
            RuleKind::Reserve { rides, .. } if self.buyers.are_named() => rides.span(plan),
            RuleKind::Reserve { .. } => plan.legs_between(None, None),
            RuleKind::Block { origin, destination, .. } => {
                plan.legs_between(stations(origin), stations(destination))
            }
        }
    }

    pub fn mentions(&self) -> Mentions<'_> {
        let nothing = Mentions::default();
        match &self.kind {
            RuleKind::Quota { rides, class, .. } => {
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
fn stations(end: &Option<Endpoint>) -> Option<&[Name]> {
    end.as_ref().map(|endpoint| endpoint.stations.as_slice())
}
