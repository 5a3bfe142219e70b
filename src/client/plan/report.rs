//! What came of one pass through the runs, in the shape of `--json`.

use railstock_planner::Proposal;
use serde::Serialize;

#[derive(Default, Serialize)]
pub(super) struct Report {
    pub(super) plans: Vec<Plan>,
    pub(super) removals: Vec<Removal>,
    pub(super) failures: Vec<Failure>,
}

impl Report {
    pub(super) fn runs(&self) -> usize {
        self.plans.len() + self.removals.len() + self.failures.len()
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Plan {
    #[serde(flatten)]
    pub(super) proposal: Proposal,
    /// Whether the run has been changed by it.
    pub(super) is_applied: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Removal {
    pub(super) train: String,
    pub(super) service_date: String,
    /// How many rules.
    pub(super) deleted: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Failure {
    pub(super) train: String,
    pub(super) service_date: String,
    pub(super) message: String,
}

impl Failure {
    pub(super) fn new(train: String, service_date: String, error: &anyhow::Error) -> Failure {
        Failure { train, service_date, message: format!("{error:#}") }
    }
}
