//! PutTrain and RemoveTrain: changing one train over a range of dates.

use std::sync::Arc;

use railstock_proto::{api, internal as pb};
use railstock_stock::Time;
use railstock_timetable::{EditError, EditOptions, Imported, Timetable, TrainDates, WrittenStop};
use tokio::time::{Instant, timeout_at};

use super::open_runs::Options;
use super::pipeline::{Pipeline, Publisher, Report};
use crate::failure::{Failure, Outcome, Reason};
use crate::ids::parse_train_id;
use crate::limits::TEXT_BYTES;
use crate::request::fields::{self, invalid};

pub(super) async fn put(
    publisher: Arc<Publisher>,
    request: api::PutTrainRequest,
    note: pb::Note,
    deadline: Instant,
) -> Outcome<api::PutTrainResponse> {
    let api::PutTrainRequest {
        runs,
        stops,
        consist,
        validate_only,
        allow_displacement,
        keep,
        lift,
        ..
    } = request;
    let runs = train_dates(runs)?;
    if lift && (keep || !stops.is_empty() || !consist.is_empty()) {
        return Err(invalid("lift", "cannot go with stops, consist or keep"));
    }
    fields::at_most("stops", stops.len(), railstock_stock::limits::STOPS, "stops")?;
    for (index, stop) in stops.iter().enumerate() {
        fields::required(format_args!("stops[{index}].station"), &stop.station, TEXT_BYTES)?;
    }
    let make = move |timetable: &Timetable, runs: &TrainDates, now| {
        if lift {
            return timetable.without_marks(runs, now);
        }
        let stops: Vec<_> = stops.iter().map(written).collect();
        timetable.with_train(runs, &stops, fields::given(&consist), EditOptions { keep, now })
    };
    let options = Options { validate_only, allow_displacement };
    let Report { timetable, warnings, changes } =
        edit(&publisher, runs, options, note, deadline, make).await?;
    Ok(api::PutTrainResponse { timetable, warnings, changes })
}

pub(super) async fn remove(
    publisher: Arc<Publisher>,
    request: api::RemoveTrainRequest,
    note: pb::Note,
    deadline: Instant,
) -> Outcome<api::RemoveTrainResponse> {
    let api::RemoveTrainRequest { runs, validate_only, allow_displacement, keep, .. } = request;
    let (runs, options) = (train_dates(runs)?, Options { validate_only, allow_displacement });
    let make = move |timetable: &Timetable, runs: &TrainDates, now| {
        timetable.without_train(runs, EditOptions { keep, now })
    };
    let Report { timetable, warnings, changes } =
        edit(&publisher, runs, options, note, deadline, make).await?;
    Ok(api::RemoveTrainResponse { timetable, warnings, changes })
}

/// Waits for its turn until `deadline`.
async fn edit(
    publisher: &Publisher,
    runs: TrainDates,
    options: Options,
    note: pb::Note,
    deadline: Instant,
    make: impl Fn(&Timetable, &TrainDates, Time) -> Result<Imported, EditError> + Send + Sync + 'static,
) -> Outcome<Report> {
    let busy = |_| Reason::Overloaded.because("this router is busy with another timetable");
    let _turn = timeout_at(deadline, publisher.turn.acquire()).await.map_err(busy)?;
    let only = runs.clone();
    let pipeline = Pipeline { publisher, options, note, only: Some(&only), progress: &|_| {} };
    pipeline.run(move |timetable, options| Ok(make(timetable, &runs, options.now)?)).await
}

fn train_dates(runs: Option<api::TrainDates>) -> Outcome<TrainDates> {
    let runs = runs.ok_or_else(|| invalid("runs", "is required"))?;
    let numbers = fields::required("runs.train", &runs.train, TEXT_BYTES)?;
    let not_an_id = || invalid("runs.train_id", "must come from GetTrain or Search");
    let train = fields::given(&runs.train_id);
    let train = train.map(|id| parse_train_id(id).ok_or_else(not_an_id)).transpose()?;
    let first = fields::date("runs.from_date", &runs.from_date)?;
    let last = fields::optional_date("runs.to_date", &runs.to_date)?.unwrap_or(first);
    let weekdays = fields::weekdays("runs.weekdays", &runs.weekdays)?;
    Ok(TrainDates::new(numbers, train, (first, last), &weekdays)?)
}

fn written(stop: &api::put_train_request::Stop) -> WrittenStop<'_> {
    WrittenStop {
        station: &stop.station,
        arrival: &stop.arrival,
        departure: &stop.departure,
        boarding: !stop.no_boarding,
        alighting: !stop.no_alighting,
    }
}

impl From<EditError> for Failure {
    fn from(error: EditError) -> Failure {
        match error {
            EditError::Invalid { field, problem } => invalid(field, problem),
            EditError::Lookup(error) => error.into(),
            EditError::Unfit(cause) => Reason::InvalidField.about("runs", cause),
        }
    }
}
