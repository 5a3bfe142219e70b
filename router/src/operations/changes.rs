//! The changes of an UpdateRun, checked, and with their names looked up in the timetable and the
//! fleet. Whether the run has the cars and stations that they name is for the run to say.

use railstock_proto::api;
use railstock_proto::api::update_run_request::change::Kind;
use railstock_stock::{
    Car, Change, Endpoint, Name, Place, Places, Rides, Rule, RuleKind, RunState,
};
use railstock_timetable::RunKey;

use crate::failure::{Failure, Outcome, Reason};
use crate::fields::{self, invalid};
use crate::limits::{LABEL_BYTES, TEXT_BYTES};
use crate::view::View;

pub(super) fn resolve(
    view: &View,
    run: RunKey,
    changes: &[api::update_run_request::Change],
) -> Outcome<Vec<Change>> {
    let at = |position| Field { view, run, path: format!("changes[{position}]") };
    changes.iter().enumerate().map(|(position, change)| at(position).change(change)).collect()
}

/// A place in the request, so that a failure can name it.
struct Field<'a> {
    view: &'a View,
    run: RunKey,
    path: String,
}

impl Field<'_> {
    fn at(&self, name: &str) -> Self {
        Field { path: format!("{}.{name}", self.path), ..*self }
    }

    fn invalid(&self, problem: &str) -> Failure {
        invalid(&self.path, problem)
    }

    fn unknown(&self, message: String) -> Failure {
        Reason::InvalidField.about(&self.path, format_args!("{}: {message}", self.path))
    }

    fn label(&self, text: &str) -> Outcome<Name> {
        fields::required(&self.path, text, LABEL_BYTES).map(Name::from)
    }

    fn change(&self, change: &api::update_run_request::Change) -> Outcome<Change> {
        Ok(match change.kind.as_ref().ok_or_else(|| self.invalid("is empty"))? {
            Kind::AddCar(car) => Change::AddCar(self.at("add_car").car(car)?),
            Kind::RemoveCar(label) => Change::RemoveCar(self.at("remove_car").label(label)?),
            Kind::ReplaceConsist(name) => {
                let field = self.at("replace_consist");
                let consist = self.view.timetable.consist(&field.label(name)?);
                Change::ReplaceConsist(consist.map_err(|message| field.unknown(message))?)
            }
            Kind::PutRule(rule) => Change::PutRule(self.at("put_rule").rule(rule)?),
            Kind::DeleteRule(name) => Change::DeleteRule(self.at("delete_rule").label(name)?),
            Kind::SetState(state) => Change::SetState(match api::RunState::try_from(*state) {
                Ok(api::RunState::Running) => RunState::Running,
                Ok(api::RunState::Suspended) => RunState::Suspended,
                Ok(api::RunState::Cancelled) => RunState::Cancelled,
                _ => {
                    return Err(self
                        .at("set_state")
                        .invalid("must be running, suspended or cancelled"));
                }
            }),
        })
    }

    fn car(&self, car: &api::Car) -> Outcome<Car> {
        let (label, field) = (self.at("label").label(&car.label)?, self.at("type"));
        let kind = field.label(&car.r#type)?;
        let sections =
            self.view.timetable.car_type(&kind).map_err(|message| field.unknown(message))?;
        Ok(Car {
            label,
            sections: sections.to_vec(),
            kind,
            origin: self.at("origin").station(&car.origin)?,
            destination: self.at("destination").station(&car.destination)?,
        })
    }

    /// A city will do where the run calls at only one of its stations.
    fn station(&self, text: &str) -> Outcome<Option<Name>> {
        let Some(Endpoint { mut stations, .. }) = self.optional_endpoint(text)? else {
            return Ok(None);
        };
        if let Some(on) = self.view.run(self.run).filter(|_| stations.len() > 1) {
            stations.retain(|id| on.plan.plan.stops.iter().any(|stop| stop.station.id == *id));
        }
        match stations.as_slice() {
            [station] => Ok(Some(station.clone())),
            [] => Err(self.unknown(format!("the run does not call at {text:?}"))),
            several => {
                let message = format!("{text:?} could be {}; name one", several.join(" or "));
                Err(Reason::AmbiguousStation.about(&self.path, message))
            }
        }
    }

    fn endpoint(&self, text: &str) -> Outcome<Endpoint> {
        Ok(self.view.timetable.endpoint(fields::required(&self.path, text, TEXT_BYTES)?)?)
    }

    fn optional_endpoint(&self, text: &str) -> Outcome<Option<Endpoint>> {
        (!text.is_empty()).then(|| self.endpoint(text)).transpose()
    }

    fn rule(&self, rule: &api::Rule) -> Outcome<Rule> {
        let name = self.at("name").label(&rule.name)?;
        let kind = match &rule.kind {
            None => return Err(self.invalid("must be a quota, a reserve or a block")),
            Some(api::rule::Kind::Quota(quota)) => {
                let (field, class) = (self.at("quota"), &quota.seat_class);
                RuleKind::Quota {
                    rides: field.at("rides").rides(quota.rides.as_ref())?,
                    class: (!class.is_empty())
                        .then(|| field.at("seat_class").label(class))
                        .transpose()?,
                    max: quota.max.ok_or_else(|| field.at("max").invalid("is required"))?,
                }
            }
            Some(api::rule::Kind::Reserve(reserve)) => RuleKind::Reserve {
                places: self.at("reserve.places").places(reserve.places.as_ref())?,
                rides: self.at("reserve.rides").rides(reserve.rides.as_ref())?,
            },
            Some(api::rule::Kind::Block(block)) => RuleKind::Block {
                places: self.at("block.places").places(block.places.as_ref())?,
                origin: self.at("block.origin").optional_endpoint(&block.origin)?,
                destination: self.at("block.destination").optional_endpoint(&block.destination)?,
            },
        };
        let field = self.at("release_before");
        let release_before = fields::duration(&field.path, rule.release_before)?;
        let seconds = release_before.map(|before| u32::try_from(before.as_secs())).transpose();
        let release_before_seconds = seconds.map_err(|_| field.invalid("is too long"))?;
        Ok(Rule { name, kind, release_before_seconds })
    }

    fn rides(&self, rides: Option<&api::Rides>) -> Outcome<Rides> {
        let Some(rides) = rides else { return Ok(Rides::default()) };
        let endpoints = |name, texts: &[String]| {
            let field = self.at(name);
            texts.iter().map(|text| field.endpoint(text)).collect::<Outcome<_>>()
        };
        Ok(Rides {
            origins: endpoints("origins", &rides.origins)?,
            destinations: endpoints("destinations", &rides.destinations)?,
            and_beyond: rides.and_beyond,
        })
    }

    fn places(&self, places: Option<&api::Places>) -> Outcome<Places> {
        let places = places.filter(|places| !places.cars.is_empty() || !places.seats.is_empty());
        let api::Places { cars, seats } =
            places.ok_or_else(|| self.invalid("must name a car or a seat"))?;
        let (of_cars, of_seats) = (self.at("cars"), self.at("seats"));
        let seat = |api::Place { car, seat }: &_| {
            Ok(Place { car: of_seats.label(car)?, seat: of_seats.label(seat)? })
        };
        Ok(Places {
            cars: cars.iter().map(|car| of_cars.label(car)).collect::<Outcome<_>>()?,
            seats: seats.iter().map(seat).collect::<Outcome<_>>()?,
        })
    }
}
