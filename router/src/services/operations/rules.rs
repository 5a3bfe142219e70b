//! Rules, between the public API and the stock: how each kind is read, fingerprinted and rendered.

use railstock_proto::api;
use railstock_proto::api::rule::{Block, Kind, Quota, Reserve};
use railstock_proto::serving::Fields;
use railstock_stock::{
    Allotment, Buyers, Change, Endpoint, Name, Names, Place, Places, Rides, Rule, RuleKind, limits,
};

use super::field::Field;
use crate::failure::Outcome;
use crate::render::{place, text};
use crate::request::fields;

/// A rule that asks for a number of places is an allotment.
pub(super) fn read(field: &Field, asked: &api::Rule) -> Outcome<Change> {
    let rule = read_rule(field, asked)?;
    if let Some(flaw) = field.view.run(field.run).and_then(|on| rule.flaw(&on.plan.plan)) {
        return Err(field.unknown(flaw.into()));
    }
    let (field, places) = match &asked.kind {
        Some(Kind::Reserve(it)) => (field.at("reserve.places.seat_class"), it.places.as_ref()),
        Some(Kind::Block(it)) => (field.at("block.places.seat_class"), it.places.as_ref()),
        _ => return Ok(Change::PutRule(rule)),
    };
    match places.map(|it| (it.count, &it.seat_class)) {
        Some((count @ 1.., class)) => {
            Ok(Change::Allot(Allotment { rule, count, class: field.label(class)? }))
        }
        Some((0, class)) if !class.is_empty() => Err(field.invalid("needs a count")),
        _ => Ok(Change::PutRule(rule)),
    }
}

fn read_rule(field: &Field, rule: &api::Rule) -> Outcome<Rule> {
    let mut buyers = Buyers::default();
    let name = field.at("name").label(&rule.name)?;
    let kind = match &rule.kind {
        None => return Err(field.invalid("must be a quota, a reserve or a block")),
        Some(Kind::Quota(quota)) => {
            let (field, class) = (field.at("quota"), fields::given(&quota.seat_class));
            buyers.products =
                read_names(&field, "products", &quota.products, &quota.except_products)?;
            buyers.sellers = read_names(&field, "sellers", &quota.sellers, &quota.except_sellers)?;
            RuleKind::Quota {
                rides: read_rides(&field.at("rides"), quota.rides.as_ref())?,
                class: class.map(|class| field.at("seat_class").label(class)).transpose()?,
                max: quota.max.ok_or_else(|| field.at("max").invalid("is required"))?,
                per_leg: quota.per_leg,
            }
        }
        Some(Kind::Reserve(reserve)) => {
            let field = field.at("reserve");
            buyers.products = read_names(&field, "products", &reserve.products, &[])?;
            buyers.sellers = read_names(&field, "sellers", &reserve.sellers, &[])?;
            RuleKind::Reserve {
                places: read_places(&field.at("places"), reserve.places.as_ref())?,
                rides: read_rides(&field.at("rides"), reserve.rides.as_ref())?,
            }
        }
        Some(Kind::Block(block)) => RuleKind::Block {
            places: read_places(&field.at("block.places"), block.places.as_ref())?,
            origin: field.at("block.origin").optional_endpoint(&block.origin)?,
            destination: field.at("block.destination").optional_endpoint(&block.destination)?,
        },
    };
    let applies_before_seconds = read_seconds(&field.at("applies_before"), rule.applies_before)?;
    let release_before_seconds = read_seconds(&field.at("release_before"), rule.release_before)?;
    Ok(Rule { name, kind, buyers, applies_before_seconds, release_before_seconds })
}

fn read_seconds(field: &Field, duration: Option<prost_types::Duration>) -> Outcome<Option<u32>> {
    let seconds = fields::duration(&field.path, duration)?.map(|it| u32::try_from(it.as_secs()));
    seconds.transpose().map_err(|_| field.invalid("is too long"))
}

fn read_names(rule: &Field, name: &str, only: &[String], except: &[String]) -> Outcome<Names> {
    let read = |field: Field, texts: &[String]| {
        fields::at_most(&field.path, texts.len(), limits::BUYERS, "items")?;
        texts.iter().map(|text| field.label(text)).collect::<Outcome<_>>()
    };
    Ok(Names {
        only: read(rule.at(name), only)?,
        except: read(rule.at(&format!("except_{name}")), except)?,
    })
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
    let places = places.filter(|it| !it.cars.is_empty() || !it.seats.is_empty() || it.count > 0);
    let api::Places { cars, seats, .. } =
        places.ok_or_else(|| field.invalid("must name a car or a seat, or give a count"))?;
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
        fields.number(3, places.count);
        fields.text(4, &places.seat_class);
    };
    fields.text(1, &rule.name);
    match &rule.kind {
        None => {}
        Some(Kind::Quota(quota)) => fields.groups(2, [quota], |fields, quota| {
            fields.groups(1, &quota.rides, rides);
            fields.text(2, &quota.seat_class);
            fields.optional(3, quota.max.map(u64::from));
            fields.number(4, quota.used);
            fields.texts(5, &quota.products);
            fields.texts(6, &quota.sellers);
            fields.number(7, quota.per_leg);
            fields.texts(8, &quota.except_products);
            fields.texts(9, &quota.except_sellers);
        }),
        Some(Kind::Reserve(reserve)) => fields.groups(3, [reserve], |fields, reserve| {
            fields.groups(1, &reserve.places, places);
            fields.groups(2, &reserve.rides, rides);
            fields.texts(3, &reserve.products);
            fields.texts(4, &reserve.sellers);
        }),
        Some(Kind::Block(block)) => fields.groups(4, [block], |fields, block| {
            fields.groups(1, &block.places, places);
            fields.text(2, &block.origin);
            fields.text(3, &block.destination);
        }),
    }
    fields.field(5, &rule.release_before);
    fields.field(6, &rule.applies_before);
}

/// `used` is how much of a quota has been sold.
pub(super) fn render(rule: &Rule, used: u32) -> api::Rule {
    let label = |end: &Option<Endpoint>| text(end.as_ref().map(|end| &end.label));
    let labels = |ends: &[Endpoint]| ends.iter().map(|end| end.label.to_string()).collect();
    let of_rides = |rides: &Rides| {
        let (origins, destinations) = (labels(&rides.origins), labels(&rides.destinations));
        Some(api::Rides { origins, destinations, and_beyond: rides.and_beyond })
    };
    let texts = |names: &[Name]| Vec::from_iter(names.iter().map(Name::to_string));
    let of_places = |places: &Places| {
        let (cars, seats) = (texts(&places.cars), places.seats.iter().map(place).collect());
        Some(api::Places { cars, seats, ..Default::default() })
    };
    let (products, sellers) = (texts(&rule.buyers.products.only), texts(&rule.buyers.sellers.only));
    let kind = match &rule.kind {
        RuleKind::Quota { rides, class, max, per_leg } => Kind::Quota(Quota {
            rides: of_rides(rides),
            seat_class: text(class.as_ref()),
            max: Some(*max),
            used,
            products,
            sellers,
            per_leg: *per_leg,
            except_products: texts(&rule.buyers.products.except),
            except_sellers: texts(&rule.buyers.sellers.except),
        }),
        RuleKind::Reserve { places, rides } => Kind::Reserve(Reserve {
            places: of_places(places),
            rides: of_rides(rides),
            products,
            sellers,
        }),
        RuleKind::Block { places, origin, destination } => {
            let (origin, destination) = (label(origin), label(destination));
            Kind::Block(Block { places: of_places(places), origin, destination })
        }
    };
    let duration = |seconds: u32| prost_types::Duration { seconds: seconds.into(), nanos: 0 };
    let release_before = rule.release_before_seconds.map(duration);
    api::Rule {
        name: rule.name.to_string(),
        kind: Some(kind),
        release_before,
        applies_before: rule.applies_before_seconds.map(duration),
    }
}
