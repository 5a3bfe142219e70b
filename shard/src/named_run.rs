//! How a read or a write names its run.

use std::num::NonZeroU64;

use railstock_proto::internal as pb;
use railstock_stock::Time;
use railstock_timetable::RunKey;

use crate::convert::{FromWire, Malformed, ToWire, run_ref};

/// The wire has no options for these, and logged writes fix their values.
const NO_PLAN_HASH: u64 = 0;
const NO_USE_FOR_PLAN: Time = Time(i64::MIN);

/// A plan, by its hash, on the day that starts at this time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlanRef {
    pub hash: u64,
    pub day_start: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NamedRun {
    pub key: RunKey,
    /// The plan that the sender believes the run to have. `None` if its timetable lacks the run.
    pub plan: Option<PlanRef>,
    /// Whether the answer should carry the run's plan, if that is another.
    pub wants_plan: bool,
    /// The version of the sender's timetable, if it says.
    pub timetable_version: Option<NonZeroU64>,
}

impl NamedRun {
    pub fn new(key: RunKey, plan: Option<PlanRef>) -> NamedRun {
        NamedRun { key, plan, wants_plan: true, timetable_version: None }
    }

    /// For a sender that has no use for plans.
    pub fn by_key(key: RunKey) -> NamedRun {
        NamedRun { key, plan: None, wants_plan: false, timetable_version: None }
    }
}

impl ToWire for NamedRun {
    type Wire = pb::RunRef;

    fn to_wire(&self) -> pb::RunRef {
        let named = match self.plan {
            Some(plan) => run_ref(self.key, plan.hash, plan.day_start),
            None if self.wants_plan => run_ref(self.key, NO_PLAN_HASH, Time::default()),
            None => run_ref(self.key, NO_PLAN_HASH, NO_USE_FOR_PLAN),
        };
        pb::RunRef { timetable_version: self.timetable_version.map_or(0, u64::from), ..named }
    }
}

impl FromWire<pb::RunRef> for NamedRun {
    fn from_wire(wire: pb::RunRef) -> Result<NamedRun, Malformed> {
        let (hash, day_start) = (wire.plan_hash, Time(wire.day_start));
        Ok(NamedRun {
            key: RunKey::from_wire(wire)?,
            plan: (hash != NO_PLAN_HASH).then_some(PlanRef { hash, day_start }),
            wants_plan: day_start != NO_USE_FOR_PLAN,
            timetable_version: NonZeroU64::new(wire.timetable_version),
        })
    }
}
