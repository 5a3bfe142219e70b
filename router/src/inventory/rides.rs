//! Sending one operation for each of many rides.
//!
//! A ride is resolved against the timetable, but an open run has a plan of its own, which operators
//! may have changed. Where that differs the shard returns it, and the ride is resolved again. The
//! router remembers it, to spare the next call that round trip.

use foldhash::HashMap;
use quick_cache::sync::Cache;
use railstock_proto::internal as pb;
use railstock_timetable::RideQuery;

use crate::failure::{Outcome, Reason};
use crate::router::Router;
use crate::shards::{Operation, Patience, Reply, Task};
use crate::view::{Planned, Resolved, View};

/// More would take as many updates during one call.
const PLAN_CHANGES: usize = 8;

/// A ride as it was asked for, and as it was found.
pub(super) struct Asked<'a> {
    pub(super) query: RideQuery<'a>,
    pub(super) resolved: Resolved,
}

impl<'a> Asked<'a> {
    pub(super) fn resolve(view: &View, query: RideQuery<'a>) -> Outcome<Asked<'a>> {
        view.resolve(&query).map(|resolved| Asked { query, resolved })
    }
}

impl Router {
    /// A reply for each ride that has not already failed. `operation` is given the ride's position.
    pub(super) async fn send_rides<O: Operation>(
        &self,
        view: &View,
        rides: &mut [Outcome<Asked<'_>>],
        operation: impl Fn(usize, &Resolved) -> Outcome<O>,
        patience: Patience,
    ) -> Vec<Outcome<Reply>> {
        let scheduled = self.recall_own_plans(view, rides);
        let mut replies: Vec<_> = rides.iter().map(|_| None).collect();
        for _ in 0..PLAN_CHANGES {
            if replies.iter().all(Option::is_some) {
                break;
            }
            let (mut positions, mut tasks) =
                (Vec::with_capacity(rides.len()), Vec::with_capacity(rides.len()));
            for (position, (ride, reply)) in rides.iter().zip(&mut replies).enumerate() {
                if reply.is_some() {
                    continue;
                }
                let task =
                    ride.as_ref().map_err(Clone::clone).and_then(|Asked { resolved, .. }| {
                        let (run, plan) = (resolved.on.run, Some(resolved.on.plan.clone()));
                        Ok(Task::new(run, plan, &operation(position, resolved)?))
                    });
                match task {
                    Ok(task) => {
                        positions.push(position);
                        tasks.push(task);
                    }
                    Err(failure) => *reply = Some(Err(failure)),
                }
            }
            for (position, reply) in
                positions.into_iter().zip(self.shards.send(&tasks, patience).await)
            {
                replies[position] = match (reply, &mut rides[position]) {
                    (Ok(reply), Ok(asked)) if reply.error == pb::ShardError::OtherPlan => {
                        self.resolve_again(view, asked, scheduled[position], reply).err().map(Err)
                    }
                    (reply, _) => Some(reply),
                };
            }
        }
        let changing = || Err(Reason::Unavailable.because("the run keeps changing; send it again"));
        replies.into_iter().map(|reply| reply.unwrap_or_else(changing)).collect()
    }

    /// Returns each ride's run as the timetable has it.
    fn recall_own_plans(&self, view: &View, rides: &mut [Outcome<Asked<'_>>]) -> Vec<pb::RunRef> {
        // Most routers know of none, and need not hash each ride's run.
        if self.own_plans.0.is_empty() {
            let named =
                |ride: &Outcome<Asked>| ride.as_ref().ok().map(|it| it.resolved.on.run_ref());
            return rides.iter().map(|ride| named(ride).unwrap_or_default()).collect();
        }
        // One look for each run: rides that named different plans could overtake each other.
        let mut recalled = HashMap::default();
        let recall = |ride: &mut Outcome<Asked>| {
            let Ok(Asked { query, resolved }) = ride else { return pb::RunRef::default() };
            let scheduled = resolved.on.run_ref();
            let own = recalled.entry(scheduled).or_insert_with(|| self.own_plans.0.get(&scheduled));
            if let Some(again) = own.clone().and_then(|own| view.resolve_on(own, query).ok()) {
                *resolved = again;
            }
            scheduled
        };
        rides.iter_mut().map(recall).collect()
    }

    fn resolve_again(
        &self,
        view: &View,
        asked: &mut Asked,
        scheduled: pb::RunRef,
        reply: Reply,
    ) -> Outcome<()> {
        if let Some(own) = Planned::returned(asked.resolved.on.run, &mut reply.answer()?)? {
            self.own_plans.0.insert(scheduled, own.clone());
            asked.resolved = view.resolve_on(own, &asked.query)?;
        }
        Ok(())
    }
}

/// The plans that shards have returned, by the run and plan that the timetable gave.
pub(crate) struct OwnPlans(Cache<pb::RunRef, Planned>);

impl OwnPlans {
    const RUNS: usize = 4_096;

    pub(crate) fn new() -> OwnPlans {
        OwnPlans(Cache::new(OwnPlans::RUNS))
    }
}
