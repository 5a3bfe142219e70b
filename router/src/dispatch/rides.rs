//! Sends one operation for each of many rides.
//!
//! A ride is resolved against the timetable, but an open run has a plan of its own, which operators
//! may have changed. Where that differs the shard returns it, and the ride is resolved again. The
//! router remembers the plan, to spare the next call that round trip.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;
use quick_cache::unsync::Cache;
use railstock_proto::internal::{self as pb, read};
use railstock_shard::PlanRef;
use railstock_shard::convert::ToWire;
use railstock_stock::{Name, Request, Role};
use railstock_timetable::RunKey;

use super::Dispatcher;
use super::shard::Deadline;
use super::task::{Operation, Reply, Task};
use crate::failure::{Failure, Outcome, Reason};
use crate::request::order::{self, Order};
use crate::request::wanted::Wanted;
use crate::view::{Asked, Planned, Resolved, View};

/// A ride is resolved at most this often, since each further time takes an update during the call.
const PLAN_CHANGES: usize = 8;
const REMEMBERED_RUNS: usize = 4_096;

pub(crate) struct RideDispatcher {
    dispatcher: Arc<Dispatcher>,
    /// The plans that shards have returned, each beside the timetable's plan that it stands in for.
    own_plans: RwLock<Cache<RunKey, (Option<PlanRef>, Planned)>>,
}

impl RideDispatcher {
    pub(crate) fn new(dispatcher: Arc<Dispatcher>) -> RideDispatcher {
        RideDispatcher { dispatcher, own_plans: Cache::new(REMEMBERED_RUNS).into() }
    }

    /// The orders are all of one seller.
    pub(crate) async fn book(
        &self,
        view: &View,
        orders: Vec<&mut Order<'_>>,
        deadline: Deadline,
    ) -> Vec<Outcome<Reply>> {
        let seller = orders.first().map(|order| order.request.seller.clone()).unwrap_or_default();
        let rides = orders.into_iter().map(|order| (&mut order.ride, &order.request)).collect();
        let write = |request: &_, ride: &Resolved| order::write(request, ride, view.cluster_id);
        self.send(view, &seller, rides, write, follow_sale, deadline).await
    }

    pub(crate) async fn count(
        &self,
        view: &View,
        rides: &mut [&mut Asked<'_>],
        wanted: &Wanted,
        deadline: Deadline,
    ) -> Vec<Outcome<Reply>> {
        let rides = rides.iter_mut().map(|ride| (&mut **ride, &())).collect();
        let read = |_: &(), on: &Resolved| {
            let products = wanted.products.iter().map(Name::to_string).collect();
            Ok(pb::Read {
                kind: Some(read::Kind::Counts(on.ride.to_wire())),
                products,
                ..Default::default()
            })
        };
        let follow =
            |view: &View, ride: &mut Asked, _: &()| view.resolve(ride.query).map(|it| *ride = it);
        self.send(view, &wanted.seller, rides, read, follow, deadline).await
    }

    /// Each ride comes with whatever else `operation` needs, and is left on the plan of its reply.
    /// `follow` finds a ride again in a later timetable.
    async fn send<T, O: Operation>(
        &self,
        view: &View,
        seller: &Name,
        mut rides: Vec<(&mut Asked<'_>, &T)>,
        operation: impl Fn(&T, &Resolved) -> Outcome<O>,
        follow: impl Fn(&View, &mut Asked, &T) -> Outcome<()>,
        deadline: Deadline,
    ) -> Vec<Outcome<Reply>> {
        self.recall_own_plans(view, rides.iter_mut().map(|(ride, _)| &mut **ride));
        let mut replies: Vec<_> = rides.iter().map(|_| None).collect();
        // A ride passes a fence only once it has been found again in that timetable.
        let mut newer = HashMap::<usize, Arc<View>>::default();
        for _ in 0..PLAN_CHANGES {
            if replies.iter().all(Option::is_some) {
                break;
            }
            let mut tasks = Vec::with_capacity(rides.len());
            for (at, ((Asked { resolved, .. }, with), reply)) in
                rides.iter().zip(&mut replies).enumerate()
            {
                match reply.is_none().then(|| operation(with, resolved)) {
                    Some(Ok(operation)) => {
                        let (view, on) = (newer.get(&at).map_or(view, |it| it), &resolved.on);
                        tasks.push(
                            Task::on(view, on.run, Some(on.clone()), operation).of_seller(seller),
                        );
                    }
                    Some(Err(failure)) => *reply = Some(Err(failure)),
                    None => {}
                }
            }
            let new = self.dispatcher.send(&tasks, deadline).await;
            let sent = rides.iter_mut().zip(&mut replies).enumerate();
            let sent = sent.filter(|(_, (_, reply))| reply.is_none());
            for ((at, ((ride, with), reply)), new) in sent.zip(new) {
                *reply = match new {
                    Ok(new) if new.has_other_plan => self.learn(view, ride, &new).err().map(Err),
                    Ok(new) if let Some(view) = self.dispatcher.newer_view(&new) => {
                        follow(newer.entry(at).insert_entry(view).get(), ride, with).err().map(Err)
                    }
                    new => Some(new),
                };
            }
        }
        let changing = || Err(Reason::Unavailable.because("the run keeps changing; send it again"));
        replies.into_iter().map(|reply| reply.unwrap_or_else(changing)).collect()
    }

    fn recall_own_plans<'r, 'q: 'r>(
        &self,
        view: &View,
        rides: impl Iterator<Item = &'r mut Asked<'q>>,
    ) {
        // The lock is held throughout, since rides that named different plans could overtake each other.
        let own_plans = self.own_plans.read();
        for ride in rides {
            let on = &ride.resolved.on;
            if let Some((replaced, own)) = own_plans.get(&on.run)
                && *replaced == Some(on.plan_ref())
            {
                // The memory may be out of date, so only the shard can say that the ride is gone.
                view.resolve_again(ride, own.clone()).ok();
            }
        }
    }

    fn learn(&self, view: &View, ride: &mut Asked, reply: &Reply) -> Outcome<()> {
        let run = ride.resolved.on.run;
        let Some(own) = reply.answer(run, None)?.on else { return Ok(()) };
        self.own_plans.write().insert(run, (view.plan_of(run), own.clone()));
        view.resolve_again(ride, own)
    }
}

/// A sale goes on only if no timetable has led its request elsewhere, or to other participants, where
/// another attempt may have booked. Otherwise its caller sends it again, and those runs are searched.
fn follow_sale(view: &View, ride: &mut Asked, request: &Request) -> Outcome<()> {
    let run = ride.resolved.on.run;
    let may_be_elsewhere = matches!(request.role.as_deref(), Some(Role::Coordinator(_)))
        || view.timetable.former_runs(&ride.query).iter().any(|(former, _)| *former != run);
    let again = view.resolve(ride.query).ok();
    let again = again.filter(|again| again.resolved.on.run == run && !may_be_elsewhere);
    *ride = again.ok_or_else(|| Failure::unknown_outcome("the timetable has just been changed"))?;
    Ok(())
}

/// Pairs the items of a batch with the replies to those that had not failed before they were sent.
pub(crate) fn with_replies<T, R>(
    items: &[Outcome<T>],
    replies: Vec<Outcome<R>>,
) -> impl Iterator<Item = Outcome<(&T, R)>> {
    let mut replies = replies.into_iter();
    items.iter().map(move |item| {
        let item = item.as_ref().map_err(Failure::clone)?;
        Ok((item, replies.next().ok_or_else(Failure::unexpected_answer)??))
    })
}
