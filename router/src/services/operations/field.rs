//! A field of an UpdateRun, which knows its path so that a failure can name it.

use railstock_stock::{Endpoint, Name};
use railstock_timetable::RunKey;

use crate::failure::{Failure, Outcome, Reason};
use crate::limits::{LABEL_BYTES, TEXT_BYTES};
use crate::request::fields::{self, invalid};
use crate::view::View;

pub(super) struct Field<'a> {
    pub(super) view: &'a View,
    pub(super) run: RunKey,
    pub(super) path: String,
}

impl Field<'_> {
    pub(super) fn at(&self, name: &str) -> Self {
        Field { path: format!("{}.{name}", self.path), ..*self }
    }

    pub(super) fn invalid(&self, problem: &str) -> Failure {
        invalid(&self.path, problem)
    }

    pub(super) fn unknown(&self, message: String) -> Failure {
        Reason::InvalidField.about(&self.path, format_args!("{}: {message}", self.path))
    }

    pub(super) fn label(&self, text: &str) -> Outcome<Name> {
        fields::required(&self.path, text, LABEL_BYTES).map(Name::from)
    }

    pub(super) fn endpoint(&self, text: &str) -> Outcome<Endpoint> {
        let timetable = &self.view.timetable;
        let mut endpoint = timetable.endpoint(fields::required(&self.path, text, TEXT_BYTES)?)?;
        endpoint.stations.extend(timetable.former_ids(&endpoint, self.run));
        Ok(endpoint)
    }

    pub(super) fn optional_endpoint(&self, text: &str) -> Outcome<Option<Endpoint>> {
        fields::given(text).map(|text| self.endpoint(text)).transpose()
    }
}
