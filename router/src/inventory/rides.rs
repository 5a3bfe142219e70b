//! Sending one operation for each of many rides.
//!
//! A ride is resolved against the timetable, but an open run keeps the plan that it was opened
//! with. Where that differs the shard returns it, and the ride is resolved again.

use railstock_proto::internal as pb;
use railstock_proto::internal::answer::Kind;
use railstock_timetable::RideQuery;

use crate::failure::{Outcome, Reason};
use crate::router::Router;
use crate::shards::{Operation, Patience, Reply, Task};
use crate::view::{Planned, Resolved, View};

/// More would take as many imports during one call.
const PLAN_CHANGES: usize = 3;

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

pub(super) fn is_detour(answer: &pb::Answer, detour: pb::Detour) -> bool {
    answer.kind == Some(Kind::Detour(detour.into()))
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
        let mut replies: Vec<_> = rides.iter().map(|_| None).collect();
        for _ in 0..PLAN_CHANGES {
            let (mut positions, mut tasks) = (Vec::new(), Vec::new());
            for (position, (ride, reply)) in rides.iter().zip(&mut replies).enumerate() {
                if reply.is_some() {
                    continue;
                }
                let task =
                    ride.as_ref().map_err(Clone::clone).and_then(|Asked { resolved, .. }| {
                        let (run, plan) = (resolved.on.run, Some(resolved.on.plan.clone()));
                        Ok(Task { run, plan, operation: operation(position, resolved)? })
                    });
                match task {
                    Ok(task) => {
                        positions.push(position);
                        tasks.push(task);
                    }
                    Err(failure) => *reply = Some(Err(failure)),
                }
            }
            if tasks.is_empty() {
                break;
            }
            for (position, reply) in
                positions.into_iter().zip(self.shards.send(&tasks, patience).await)
            {
                replies[position] = match (reply, &mut rides[position]) {
                    (Ok(reply), Ok(asked)) if is_detour(&reply.answer, pb::Detour::OtherPlan) => {
                        resolve_again(view, asked, reply).err().map(Err)
                    }
                    (reply, _) => Some(reply),
                };
            }
        }
        let changing = || Err(Reason::Unavailable.because("the run keeps changing; send it again"));
        replies.into_iter().map(|reply| reply.unwrap_or_else(changing)).collect()
    }
}

fn resolve_again(view: &View, asked: &mut Asked, mut reply: Reply) -> Outcome<()> {
    if let Some(kept) = Planned::returned(asked.resolved.on.run, &mut reply.answer)? {
        asked.resolved = view.resolve_on(kept, &asked.query)?;
    }
    Ok(())
}
