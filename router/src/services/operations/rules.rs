//! Rules, between the public API and the stock: how each kind is read, fingerprinted and rendered.

use railstock_proto::api;
use railstock_proto::api::rule::{Block, Kind, Quota, Reserve};
use railstock_proto::serving::Fields;
use railstock_stock::{Endpoint, Name, Place, Places, Rides, Rule, RuleKind};

use super::field::Field;
use crate::failure::Outcome;
use crate::render::{place, text};
use crate::request::fields;

pub(super) fn read(field: &Field, rule: &api::Rule) -> Outcome<Rule> {
    let name = field.at("name").label(&rule.name)?;
    let kind = match &rule.kind {
        None => return Err(field.invalid("must be a quota, a reserve or a block")),
        Some(Kind::Quota(quota)) => {
            let (field, class) = (field.at("quota"), fields::given(&quota.seat_class));
            RuleKind::Quota {
                rides: read_rides(&field.at("rides"), quota.rides.as_ref())?,
                class: class.map(|class| field.at("seat_class").label(class)).transpose()?,
                max: quota.max.ok_or_else(|| field.at("max").invalid("is required"))?,
            }
        }
        Some(Kind::Reserve(reserve)) => RuleKind::Reserve {
            places: read_places(&field.at("reserve.places"), reserve.places.as_ref())?,
            rides: read_rides(&field.at("reserve.rides"), reserve.rides.as_ref())?,
        },
        Some(Kind::Block(block)) => RuleKind::Block {
            places: read_places(&field.at("block.places"), block.places.as_ref())?,
            origin: field.at("block.origin").optional_endpoint(&block.origin)?,
            destination: field.at("block.destination").optional_endpoint(&block.destination)?,
        },
    };
    let field = field.at("release_before");
    let release_before = fields::duration(&field.path, rule.release_before)?;
    let seconds = release_before.map(|before| u32::try_from(before.as_secs())).transpose();
    let release_before_seconds = seconds.map_err(|_| field.invalid("is too long"))?;
    Ok(Rule { name, kind, release_before_seconds })
}

fn read_rides(field: &Field, rides: Option<&api::Rides>) -> Outcome<Rides> {
    let Some(rides) = rides else { return Ok(Rides::default()) };
    let endpoints = |name, texts: &[String]| {
        let field = field.at(name);
        texts.iter().map(|text| field.endpoint(text)).collect::<Outcome<_>>()
    };
    Ok(Rides {
        origins: endpoints("origins", &rides.origins)?,
        destinations: endpoints("destinations", &rides.destinations)?,
        and_beyond: rides.and_beyond,
    })
}

fn read_places(field: &Field, places: Option<&api::Places>) -> Outcome<Places> {
    let places = places.filter(|places| !places.cars.is_empty() || !places.seats.is_empty());
    let api::Places { cars, seats } =
        places.ok_or_else(|| field.invalid("must name a car or a seat"))?;
    let (of_cars, of_seats) = (field.at("cars"), field.at("seats"));
    let seat = |api::Place { car, seat }: &_| {
        Ok(Place { car: of_seats.label(car)?, seat: of_seats.label(seat)? })
    };
    Ok(Places {
        cars: cars.iter().map(|car| of_cars.label(car)).collect::<Outcome<_>>()?,
        seats: seats.iter().map(seat).collect::<Outcome<_>>()?,
    })
}

pub(super) fn fingerprint(fields: &mut Fields, rule: &api::Rule) {
    let rides = |fields: &mut Fields, rides: &api::Rides| {
        fields.texts(1, &rides.origins);
        fields.texts(2, &rides.destinations);
        fields.number(3, rides.and_beyond);
    };
    let places = |fields: &mut Fields, places: &api::Places| {
        fields.texts(1, &places.cars);
        fields.groups(2, &places.seats, |fields, place| {
            fields.text(1, &place.car);
            fields.text(2, &place.seat);
        });
    };
    fields.text(1, &rule.name);
    match &rule.kind {
        None => {}
        Some(Kind::Quota(quota)) => fields.groups(2, [quota], |fields, quota| {
            fields.groups(1, &quota.rides, rides);
            fields.text(2, &quota.seat_class);
            fields.optional(3, quota.max.map(u64::from));
            fields.number(4, quota.used);
        }),
        Some(Kind::Reserve(reserve)) => fields.groups(3, [reserve], |fields, reserve| {
            fields.groups(1, &reserve.places, places);
            fields.groups(2, &reserve.rides, rides);
        }),
        Some(Kind::Block(block)) => fields.groups(4, [block], |fields, block| {
            fields.groups(1, &block.places, places);
            fields.text(2, &block.origin);
            fields.text(3, &block.destination);
        }),
    }
    fields.groups(5, rule.release_before, |fields, before| {
        fields.number(1, before.seconds as u64);
        fields.number(2, before.nanos as u64);
    });
}

/// `used` is how much of a quota has been sold.
pub(super) fn render(rule: &Rule, used: u32) -> api::Rule {
    let label = |end: &Option<Endpoint>| text(end.as_ref().map(|end| &end.label));
    let labels = |ends: &[Endpoint]| ends.iter().map(|end| end.label.to_string()).collect();
    let of_rides = |rides: &Rides| {
        let (origins, destinations) = (labels(&rides.origins), labels(&rides.destinations));
        Some(api::Rides { origins, destinations, and_beyond: rides.and_beyond })
    };
    let of_places = |places: &Places| {
        let cars = places.cars.iter().map(Name::to_string).collect();
        Some(api::Places { cars, seats: places.seats.iter().map(place).collect() })
    };
    let kind = match &rule.kind {
        RuleKind::Quota { rides, class, max } => {
            let (rides, seat_class) = (of_rides(rides), text(class.as_ref()));
            Kind::Quota(Quota { rides, seat_class, max: Some(*max), used })
        }
        RuleKind::Reserve { places, rides } => {
            Kind::Reserve(Reserve { places: of_places(places), rides: of_rides(rides) })
        }
        RuleKind::Block { places, origin, destination } => {
            let (origin, destination) = (label(origin), label(destination));
            Kind::Block(Block { places: of_places(places), origin, destination })
        }
    };
    let duration = |seconds: u32| prost_types::Duration { seconds: seconds.into(), nanos: 0 };
    let release_before = rule.release_before_seconds.map(duration);
    api::Rule { name: rule.name.to_string(), kind: Some(kind), release_before }
}
