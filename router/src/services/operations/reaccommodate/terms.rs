//! Reads a ReaccommodateRequest.

use std::time::Duration;

use railstock_proto::api;
use railstock_stock::Name;
use railstock_stock::limits::CLASSES;
use railstock_timetable::RunKey;

use crate::failure::{Outcome, Reason};
use crate::limits::{ID_BYTES, ITEMS, LABEL_BYTES, REACCOMMODATION_DELAY};
use crate::request::fields::{self, at_most, invalid, required};
use crate::request::order;
use crate::view::View;

const DEFAULT_DELAY: Duration = Duration::from_secs(24 * 60 * 60);
const DEFAULT_HOLD: prost_types::Duration = prost_types::Duration { seconds: 30 * 60, nanos: 0 };

pub(super) struct Terms {
    pub(super) request_id: String,
    /// In order, each once.
    pub(super) runs: Vec<RunKey>,
    pub(super) other_classes: Vec<Name>,
    pub(super) max_delay: Duration,
    pub(super) hold: Option<Duration>,
    pub(super) use_suspended: bool,
    pub(super) is_dry_run: bool,
}

impl Terms {
    pub(super) fn read(view: &View, request: &api::ReaccommodateRequest) -> Outcome<Terms> {
        at_most("runs", request.runs.len(), ITEMS, "items")?;
        at_most("other_classes", request.other_classes.len(), CLASSES, "items")?;
        let runs = request
            .runs
            .iter()
            .enumerate()
            .map(|(n, it)| fields::run(&format!("runs[{n}]"), Some(it)));
        let mut runs = runs.collect::<Outcome<Vec<_>>>()?;
        // The passengers of a run that is merged into one are on the same train.
        let merged = view.timetable.merged_runs().filter(|it| runs.contains(&it.into));
        runs.extend(Vec::from_iter(merged.map(|it| it.run)));
        runs.sort();
        runs.dedup();
        if runs.is_empty() {
            return Err(invalid("runs", "is required"));
        }
        let max_delay = fields::duration("max_delay", request.max_delay)?.unwrap_or(DEFAULT_DELAY);
        if max_delay > REACCOMMODATION_DELAY {
            return Err(
                Reason::LimitExceeded.in_field("max_delay", "is over the limit of 72 hours")
            );
        }
        Ok(Terms {
            request_id: required("request_id", &request.request_id, ID_BYTES)?.into(),
            runs,
            other_classes: request
                .other_classes
                .iter()
                .map(|it| class(view, it))
                .collect::<Outcome<_>>()?,
            max_delay,
            hold: order::hold(false, request.hold_duration.or(Some(DEFAULT_HOLD)))?,
            use_suspended: request.use_suspended,
            is_dry_run: request.validate_only,
        })
    }
}

/// A class that is misspelt would otherwise only leave more passengers over.
fn class(view: &View, name: &str) -> Outcome<Name> {
    let name = required("other_classes", name, LABEL_BYTES)?;
    let mut known = view.timetable.plans().iter().flat_map(|plan| plan.consist.classes());
    let unknown = || {
        Reason::UnknownClass.about("other_classes", format_args!("no train has the class {name:?}"))
    };
    known.find(|it| *it == name).cloned().ok_or_else(unknown)
}
