//! What the planner says about one run.

use railstock_proto::api::Rule;
use railstock_proto::api::update_run_request::{Change, change};
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Proposal {
    pub train: String,
    pub service_date: String,
    /// The revision of the run that it is for.
    pub revision: u64,
    /// The service dates of the runs that the forecast comes from, newest first.
    pub learnt_from: Vec<String>,
    pub measure: Measure,
    /// What the sales still to come should be worth without the planner's rules, and with `rules`.
    /// Both are 0 where there is no forecast, or nothing to plan.
    pub value_without: f64,
    pub value_with: f64,
    /// All the planner's rules that the run should have.
    pub rules: Vec<PlannedRule>,
    /// The names of the planner's rules that it should lose.
    pub delete: Vec<String>,
    /// Those that have a forecast.
    pub classes: Vec<ClassForecast>,
    /// By class, and then along the route.
    pub legs: Vec<LegForecast>,
    pub cars: Vec<CarAdvice>,
    /// Why it sets no new rule, as a clause.
    pub reason: Option<String>,
}

impl Proposal {
    /// The update that carries it out. It is empty if the run is as it should be.
    pub fn changes(&self) -> Vec<Change> {
        let new = self.rules.iter().filter(|it| !it.is_set);
        (self.delete.iter().cloned().map(change::Kind::DeleteRule))
            .chain(new.map(|it| change::Kind::PutRule(it.rule.clone())))
            .map(|kind| Change { kind: Some(kind) })
            .collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Measure {
    /// Tickets times their hours of scheduled running, which stand in for distance.
    SeatHours,
    /// The values that staff supplied.
    Values,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedRule {
    pub name: String,
    /// "at most 40 in second from Amberley to Cloverdale or Dunlin"
    pub description: String,
    /// Whether the run already has it, just so.
    pub is_set: bool,
    #[serde(skip)]
    pub rule: Rule,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClassForecast {
    pub seat_class: String,
    /// This run's demand against that of the earlier ones, where 1 is the same.
    pub level: f64,
    /// Refusals for each passenger who was turned away, if any was. Retries raise it, and
    /// passengers who never ask lower it.
    pub refusals_per_passenger: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LegForecast {
    pub seat_class: String,
    /// The leg's position in the run, from 0.
    pub index: usize,
    /// Station names.
    pub origin: String,
    pub destination: String,
    pub capacity: u32,
    pub taken: u32,
    /// Passengers who have still to ask.
    pub forecast: f64,
}

/// A car for a stretch on which every earlier run had more demand than this one has places.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CarAdvice {
    pub seat_class: String,
    pub car_type: String,
    /// How many places of the class the car has.
    pub places: u32,
    /// Station names.
    pub origin: String,
    pub destination: String,
    /// Passengers over capacity on the stretch's busiest leg, in the mean.
    pub short_by: u32,
    /// How many earlier runs show it.
    pub runs: usize,
    /// The value for `railstock run --add-car`.
    pub add_car: String,
}
