//! Gathers trips into a timetable's contents, sharing equal plans and calendars.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use foldhash::HashMap;
use railstock_stock::{Name, Plan};

use super::departures::Size;
use super::identity::{Likeness, RetiredRuns};
use crate::{Calendar, Contents, PlanIndex, Retired, TrainId, Trip};

#[derive(Default)]
pub(super) struct Assembly {
    plans: Vec<Arc<Plan>>,
    plan_indexes: HashMap<SharedPlan, PlanIndex>,
    /// By train, `trip_id` and plan.
    trips: BTreeMap<(TrainId, Name, PlanIndex), Calendar>,
    size: Size,
}

#[derive(PartialEq, Eq)]
struct SharedPlan(Arc<Plan>);

impl Hash for SharedPlan {
    /// Leaves out the consist, which is large and seldom the only difference.
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.0.train, &self.0.stops, &self.0.rules).hash(state);
    }
}

impl Assembly {
    /// Fails at a limit.
    pub(super) fn add(
        &mut self,
        train: TrainId,
        trip_id: &Name,
        plan: Arc<Plan>,
        dates: &Calendar,
    ) -> Result<(), String> {
        self.size.add(&plan.stops, &plan.rules, dates)?;
        let plan = *self.plan_indexes.entry(SharedPlan(plan)).or_insert_with_key(|plan| {
            self.plans.push(plan.0.clone());
            PlanIndex(self.plans.len() as u32 - 1)
        });
        self.trips.entry((train, trip_id.clone(), plan)).or_default().add(dates);
        Ok(())
    }

    /// Contents that have only their plans, calendars, trips and retired runs.
    pub(super) fn finish(self, retired: RetiredRuns) -> Contents {
        let (mut calendars, mut positions) = (Vec::new(), HashMap::default());
        let mut share = |dates: Calendar| {
            *positions.entry(dates).or_insert_with_key(|dates| {
                calendars.push(dates.clone());
                calendars.len() as u32 - 1
            })
        };
        let trips = (self.trips.into_iter())
            .map(|((train, id, plan), dates)| Trip { train, id, plan, calendar: share(dates) })
            .collect();
        let retired = retired.latest().map(|(train, likeness, dates)| {
            let Likeness { numbers, departure_seconds, origin, destination } = likeness;
            let calendar = share(dates);
            Retired { train, numbers, departure_seconds, origin, destination, calendar }
        });
        let retired = retired.collect();
        Contents { plans: self.plans, calendars, trips, retired, ..Contents::default() }
    }
}
