//! The changes of an UpdateRun, checked, and with their names looked up in the timetable and the
//! fleet. Whether the run has the cars and stations that they name is for the run to say.

use railstock_proto::api;
use railstock_proto::api::update_run_request::change::Kind;
use railstock_proto::api::update_run_request::{Delay, Stretch};
use railstock_proto::serving::Fields;
use railstock_stock::{Car, Change, Endpoint, Name, RunState, StationPair};
use railstock_timetable::RunKey;

use super::field::Field;
use super::rules;
use crate::failure::{Outcome, Reason};
use crate::request::{fields, fingerprint};
use crate::view::View;

pub(super) fn resolve(
    view: &View,
    run: RunKey,
    request: &api::UpdateRunRequest,
) -> Outcome<Vec<Change>> {
    let at = |position| Field { view, run, path: format!("changes[{position}]") };
    request.changes.iter().enumerate().map(|(n, it)| change(&at(n), it.kind.as_ref())).collect()
}

fn change(field: &Field, kind: Option<&Kind>) -> Outcome<Change> {
    Ok(match kind.ok_or_else(|| field.invalid("is empty"))? {
        Kind::AddCar(added) => Change::AddCar(car(&field.at("add_car"), added)?),
        Kind::RemoveCar(label) => Change::RemoveCar(field.at("remove_car").label(label)?),
        Kind::ReplaceConsist(name) => {
            let field = field.at("replace_consist");
            let consist = field.view.timetable.consist(&field.label(name)?);
            Change::ReplaceConsist(consist.map_err(|message| field.unknown(message))?)
        }
        Kind::PutRule(rule) => rules::read(&field.at("put_rule"), rule)?,
        Kind::DeleteRule(name) => Change::DeleteRule(field.at("delete_rule").label(name)?),
        Kind::SetState(state) => Change::SetState(match api::RunState::try_from(*state) {
            Ok(api::RunState::Running) => RunState::Running,
            Ok(api::RunState::Suspended) => RunState::Suspended,
            Ok(api::RunState::Cancelled) => RunState::Cancelled,
            _ => Err(field.at("set_state").invalid("must be running, suspended or cancelled"))?,
        }),
        Kind::Delay(Delay { origin, duration }) => {
            let (field, length) = (field.at("delay"), field.at("delay.duration"));
            let duration = fields::duration(&length.path, *duration)?
                .ok_or_else(|| length.invalid("is required"))?;
            let seconds = duration.as_secs().try_into().unwrap_or(u32::MAX);
            Change::Delay { origin: station(&field.at("origin"), origin)?, seconds }
        }
        Kind::SkipStop(text) => {
            let field = field.at("skip_stop");
            Change::SkipStop(station(&field, text)?.ok_or_else(|| field.invalid("is required"))?)
        }
        Kind::CancelBetween(it) => Change::CancelBetween(stretch(&field.at("cancel_between"), it)?),
        Kind::Reinstate(it) => Change::Reinstate(stretch(&field.at("reinstate"), it)?),
    })
}

fn stretch(field: &Field, Stretch { origin, destination }: &Stretch) -> Outcome<StationPair> {
    Ok(StationPair {
        origin: station(&field.at("origin"), origin)?,
        destination: station(&field.at("destination"), destination)?,
    })
}

fn car(field: &Field, car: &api::Car) -> Outcome<Car> {
    let (label, of_type) = (field.at("label").label(&car.label)?, field.at("type"));
    let kind = of_type.label(&car.r#type)?;
    let sections = field.view.timetable.car_type(&kind).map_err(|why| of_type.unknown(why))?;
    Ok(Car {
        label,
        sections: sections.to_vec(),
        kind,
        origin: station(&field.at("origin"), &car.origin)?,
        destination: station(&field.at("destination"), &car.destination)?,
    })
}

/// A city will do where the run calls at only one of its stations.
fn station(field: &Field, text: &str) -> Outcome<Option<Name>> {
    let Some(Endpoint { mut stations, .. }) = field.optional_endpoint(text)? else {
        return Ok(None);
    };
    if let Some(on) = field.view.run(field.run).filter(|_| stations.len() > 1) {
        stations.retain(|id| on.plan.plan.stops.iter().any(|stop| stop.station.id == *id));
    }
    match stations.as_slice() {
        [station] => Ok(Some(station.clone())),
        [] => Err(field.unknown(format!("the run does not call at {text:?}"))),
        several => {
            let message = format!("{text:?} could be {}; name one", several.join(" or "));
            Err(Reason::AmbiguousStation.about(&field.path, message))
        }
    }
}

/// Whether a replica of version 1 would drop a part of it, or could not read it.
pub(super) fn has_new_fields(change: &Change) -> bool {
    match change {
        Change::PutRule(rule) => rule.has_new_fields(),
        other => matches!(other, Change::Allot(_)) || other.is_disruption(),
    }
}

/// It is of the caller's own words, since an import in between may resolve them otherwise.
pub(super) fn fingerprint(request: &api::UpdateRunRequest) -> u64 {
    fingerprint::of(|fields| {
        fields.text(1, &request.request_id);
        fields.groups(3, request.changes.iter().flat_map(|change| &change.kind), change_fields);
        fields.number(4, request.allow_displacement);
        fields.optional(6, request.expected_revision);
        fields.text(7, &request.reason);
    })
}

fn change_fields(fields: &mut Fields, kind: &Kind) {
    match kind {
        Kind::AddCar(car) => fields.groups(1, [car], |fields, car| {
            fields.text(1, &car.label);
            fields.text(2, &car.r#type);
            fields.text(3, &car.origin);
            fields.text(4, &car.destination);
        }),
        Kind::RemoveCar(label) => fields.texts(2, [label]),
        Kind::ReplaceConsist(name) => fields.texts(3, [name]),
        Kind::PutRule(rule) => fields.groups(4, [rule], rules::fingerprint),
        Kind::DeleteRule(name) => fields.texts(5, [name]),
        Kind::SetState(state) => fields.optional(6, Some(*state as u64)),
        Kind::Delay(delay) => fields.groups(7, [delay], |fields, delay| {
            fields.text(1, &delay.origin);
            fields.field(2, &delay.duration);
        }),
        Kind::SkipStop(station) => fields.texts(8, [station]),
        Kind::CancelBetween(it) => fields.texts(9, [&it.origin, &it.destination]),
        Kind::Reinstate(it) => fields.texts(10, [&it.origin, &it.destination]),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_update_has_the_fingerprint_of_the_first_release() {
        let found = crate::samples::updates().each_ref().map(super::fingerprint);
        assert_eq!(found, [0x7de1_ea4d_13d3_ee38, 0x3076_1008_82ef_5794]);
    }
}
