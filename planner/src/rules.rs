//! The planner's quotas: which rules are its own, which rides it may cap, and how it writes a cap.
//!
//! One quota closes all the rides from a station that should get no more tickets in a class. A ride
//! that should get only some has a quota to itself, and there are no more of those than full legs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use railstock_proto::api::get_demand_response::Scope;
use railstock_proto::api::rule::{Kind, Quota};
use railstock_proto::api::update_run_request::{Change, change};
use railstock_proto::api::{Rides, Rule, Run};

use crate::forecast::{Forecast, Ride};
use crate::limits::Limit;
use crate::options::Options;
use crate::proposal::PlannedRule;
use crate::route::{self, Route, total};

const PREFIX: &str = "planner-";
/// A quota of this name, or of this and a hyphen and more, takes its rides out of the planner's hands.
const MANUAL: &str = "manual";
/// The most rules that the planner sets.
const OWN_RULES: usize = 64;
/// The most that it lets a run have. That leaves eight for staff, who may have to block a car.
const RUN_RULES: usize = 248;
/// The most products, and the most sellers, that a quota can leave out.
const EXCEPTIONS: usize = 64;
/// The most of a class's or a station's name that goes into a rule's, which may have 128.
const NAME_BYTES: usize = 48;
/// A ride that should get all but this share of its demand is left open, and one that should get
/// only this share is closed.
const NEGLIGIBLE: f64 = 0.02;

fn quota(rule: &Rule) -> Option<&Quota> {
    match &rule.kind {
        Some(Kind::Quota(quota)) => Some(quota),
        _ => None,
    }
}

pub(crate) fn is_own(rule: &Rule) -> bool {
    rule.name.starts_with(PREFIX) && quota(rule).is_some()
}

pub(crate) fn own(run: &Run) -> impl Iterator<Item = &Rule> {
    run.rules.iter().filter(|rule| is_own(rule))
}

/// The update that deletes all the planner's rules from `run`.
pub fn removal(run: &Run) -> Vec<Change> {
    own(run).map(|it| Change { kind: Some(change::Kind::DeleteRule(it.name.clone())) }).collect()
}

/// Whether `rule` is a quota that counts tickets for a ride in `class`.
pub(crate) fn covers(rule: &Rule, scope: &Scope, class: &str, ride: &Ride) -> bool {
    quota(rule).is_some_and(|it| it.seat_class.is_empty() || it.seat_class == class)
        && route::matches(scope, ride.legs())
}

/// Whether staff have left a ride to the planner, and a quota can tell it from every other.
pub(crate) fn may_cap(route: &Route, class: &str, ride: &Ride) -> bool {
    let is_manual = route.rules().any(|(rule, scope)| {
        let word = rule.name.split('-').next().unwrap_or_default();
        word.eq_ignore_ascii_case(MANUAL) && covers(rule, scope, class, ride)
    });
    let [starts, ends] = [ride.from, ride.to].map(|stop| route.calls_at(route.station(stop)));
    let namesakes = starts.iter().flat_map(|start| ends.iter().filter(move |end| start < *end));
    !is_manual && namesakes.count() == 1
}

/// What all the planner's quotas on a run have in common.
pub(crate) struct Terms {
    except_products: Vec<String>,
    except_sellers: Vec<String>,
    release_before: prost_types::Duration,
}

impl Terms {
    /// The buyers of allotments have their own places, and must be able to take them. This is `None`
    /// if there are too many to name.
    pub(crate) fn new(run: &Run, options: &Options) -> Option<Terms> {
        let (mut products, mut sellers) = (BTreeSet::new(), BTreeSet::new());
        for rule in &run.rules {
            match &rule.kind {
                Some(Kind::Reserve(it)) if it.products.is_empty() => sellers.extend(&it.sellers),
                Some(Kind::Reserve(it)) => products.extend(&it.products),
                _ => {}
            }
        }
        let seconds = i64::try_from(options.release_before.as_secs()).unwrap_or(i64::MAX);
        (products.len().max(sellers.len()) <= EXCEPTIONS).then(|| Terms {
            except_products: products.into_iter().cloned().collect(),
            except_sellers: sellers.into_iter().cloned().collect(),
            release_before: prost_types::Duration { seconds, nanos: 0 },
        })
    }

    pub(crate) fn are_those_of(&self, rule: &Rule) -> bool {
        rule.release_before == Some(self.release_before)
            && quota(rule).is_some_and(|it| {
                it.except_products == self.except_products
                    && it.except_sellers == self.except_sellers
            })
    }

    fn rule(&self, name: String, class: &str, rides: Rides, max: u32) -> Rule {
        let quota = Quota {
            rides: Some(rides),
            seat_class: class.to_owned(),
            max: Some(max),
            except_products: self.except_products.clone(),
            except_sellers: self.except_sellers.clone(),
            ..Quota::default()
        };
        let (kind, release_before) = (Some(Kind::Quota(quota)), Some(self.release_before));
        Rule { name, kind, release_before, ..Rule::default() }
    }
}

/// The programme's answer for one ride that may be capped.
pub(crate) struct Share {
    /// Its position in [`Forecast::rides`].
    pub(crate) ride: usize,
    pub(crate) demand: f64,
    pub(crate) tickets: f64,
}

/// The quotas that hold rides to their `shares`, each with the limit that it sets. If there are too
/// many, it gives those that turn away most passengers.
pub(crate) fn write(
    route: &Route,
    forecast: &Forecast,
    terms: &Terms,
    shares: impl Iterator<Item = Share>,
) -> Vec<(Rule, Limit)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for share in shares.filter(|it| it.tickets < it.demand * (1.0 - NEGLIGIBLE)) {
        let ride = &forecast.rides[share.ride];
        let capped_to = (share.tickets > share.demand * NEGLIGIBLE).then_some(ride.to);
        groups.entry((ride.class, ride.from, capped_to)).or_default().push(share);
    }
    let turned_away =
        |shares: &[Share]| shares.iter().map(|it| it.demand - it.tickets).sum::<f64>();
    let mut groups = Vec::from_iter(groups.into_iter().filter(|it| turned_away(&it.1) >= 1.0));
    let others = route.run.rules.iter().filter(|rule| !is_own(rule));
    groups.sort_by(|one, other| turned_away(&other.1).total_cmp(&turned_away(&one.1)));
    groups.truncate(OWN_RULES.min(RUN_RULES.saturating_sub(others.clone().count())));
    groups.sort_by_key(|(key, _)| *key);

    let mut names = BTreeSet::from_iter(others.map(|rule| rule.name.clone()));
    let rules = groups.into_iter().map(|((class, from, capped_to), shares)| {
        let (class, is_open) = (forecast.classes[class].name, capped_to.is_some());
        let ends = Vec::from_iter(shares.iter().map(|it| forecast.rides[it.ride].to));
        let (room, max) = if let Some(to) = capped_to {
            let room = shares.iter().map(|it| it.tickets).sum::<f64>().round();
            (room, room + used(route, class, from..to))
        } else {
            (0.0, 0.0)
        };
        let rides = Rides {
            origins: vec![route.station(from).to_owned()],
            destinations: ends.iter().map(|end| route.station(*end).to_owned()).collect(),
            ..Rides::default()
        };
        let name = name(class, &route.stops[from].station_name, is_open, &mut names);
        let rule = terms.rule(name, class, rides, max as u32);
        let rides = shares.iter().map(|it| it.ride).collect();
        let limit = Limit { rides, room, in_force: route::in_force(&rule) };
        (rule, limit)
    });
    rules.collect()
}

/// The tickets that a cap on one ride would count. Demand includes the buyers whom it leaves out,
/// so the count of the cap that the ride has already is better.
fn used(route: &Route, class: &str, legs: Range<usize>) -> f64 {
    let is_cap = |(rule, scope): &(&Rule, &Scope)| {
        is_own(rule)
            && scope.origin_stop_indexes == [legs.start as u32]
            && scope.destination_stop_indexes == [legs.end as u32]
    };
    let mut caps = route.rules().filter(is_cap).filter_map(|(rule, _)| quota(rule));
    if let Some(cap) = caps.find(|it| it.seat_class == class) {
        return cap.used.into();
    }
    let pairs = route.demand.pairs.iter();
    let pairs = pairs.filter(|pair| pair.seat_class == class && route::legs(pair) == legs);
    pairs.map(|pair| total(&pair.sold)).sum()
}

/// "planner-second-Amberley-cap", with a number after it if that is `taken`. A run remembers only so
/// many names, so they leave out the destinations, which change from one plan to the next.
fn name(class: &str, station: &str, is_open: bool, taken: &mut BTreeSet<String>) -> String {
    let [class, station] = [class, station].map(|text| {
        let words =
            text[..text.floor_char_boundary(NAME_BYTES)].split(|it: char| !it.is_alphanumeric());
        Vec::from_iter(words.filter(|word| !word.is_empty())).join("-")
    });
    let stem = format!("{PREFIX}{class}-{station}-{}", if is_open { "cap" } else { "closed" });
    let (mut name, mut number) = (stem.clone(), 1);
    while !taken.insert(name.clone()) {
        number += 1;
        name = format!("{stem}-{number}");
    }
    name
}

/// `rule` as the proposal shows it.
pub(crate) fn planned(route: &Route, mut rule: Rule) -> PlannedRule {
    let unused = |mut rule: Rule| {
        if let Some(Kind::Quota(quota)) = &mut rule.kind {
            quota.used = 0;
        }
        rule
    };
    rule = unused(rule);
    let is_set = own(route.run).any(|it| it.name == rule.name && unused(it.clone()) == rule);
    let description = quota(&rule).map(|it| describe(route, it)).unwrap_or_default();
    PlannedRule { name: rule.name.clone(), description, is_set, rule }
}

fn describe(route: &Route, quota: &Quota) -> String {
    let mut text = match quota.max() {
        0 => "no more tickets".to_owned(),
        max => format!("at most {max}"),
    };
    if !quota.seat_class.is_empty() {
        text += &format!(" in {}", quota.seat_class);
    }
    let ends = quota.rides.iter().flat_map(|it| [("from", &it.origins), ("to", &it.destinations)]);
    for (word, ids) in ends.filter(|(_, ids)| !ids.is_empty()) {
        let names = ids.iter().map(|id| match route.calls_at(id) {
            [stop, ..] => route.stops[*stop].station_name.as_str(),
            [] => id,
        });
        text += &format!(" {word} {}", Vec::from_iter(names).join(" or "));
    }
    text
}
