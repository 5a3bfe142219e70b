//! The trains that parties might move to, with copies of their stocks to plan on.

use std::collections::hash_map::Entry;
use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::civil::Date;
use railstock_stock::{Name, Request, RunState, Station, Time};
use railstock_timetable::RunKey;
use tokio::time::Instant;

use crate::dispatch::{Deadline, Dispatcher, Overview};
use crate::limits::DEFAULT_TIMEOUT;
use crate::view::{Asked, View};

/// A ride, on the plan that its run now has.
pub(super) struct Choice<'a> {
    pub(super) ride: Asked<'a>,
    /// Both are expected times.
    pub(super) departure: Time,
    pub(super) arrival: Time,
}

pub(super) struct Trains<'a> {
    dispatcher: &'a Dispatcher,
    view: &'a View,
    use_suspended: bool,
    /// `None` for one that cannot be used, or whose shard did not answer.
    runs: HashMap<RunKey, Option<Overview>>,
    /// Whether some shard did not answer.
    pub(super) has_gaps: bool,
    /// By the ids of two stations, and the date.
    rides: HashMap<(Name, Name, Date), Vec<Arc<Choice<'a>>>>,
}

impl<'a> Trains<'a> {
    pub(super) fn new(
        dispatcher: &'a Dispatcher,
        view: &'a View,
        use_suspended: bool,
    ) -> Trains<'a> {
        Trains {
            dispatcher,
            view,
            use_suspended,
            has_gaps: false,
            runs: HashMap::default(),
            rides: HashMap::default(),
        }
    }

    /// The rides that leave and arrive within some time, by their arrival.
    pub(super) async fn between(
        &mut self,
        origin: &Station,
        destination: &Station,
        time: RangeInclusive<Time>,
    ) -> Vec<Arc<Choice<'a>>> {
        let [first, last] = [time.start(), time.end()]
            .map(|it| self.view.timetable.local_time(origin, *it).0.date());
        let mut choices = Vec::new();
        // A train that was to leave before midnight may be late.
        for date in first
            .yesterday()
            .unwrap_or(first)
            .series(jiff::Span::new().days(1))
            .take_while(|date| *date <= last)
        {
            let key = (origin.id.clone(), destination.id.clone(), date);
            if !self.rides.contains_key(&key) {
                let rides = self.search(&key).await;
                self.rides.insert(key.clone(), rides);
            }
            let is_in_time =
                |it: &&Arc<Choice>| time.contains(&it.departure) && time.contains(&it.arrival);
            choices.extend(self.rides[&key].iter().filter(is_in_time).cloned());
        }
        choices.sort_by_key(|it| (it.arrival, it.departure));
        choices
    }

    /// Takes a party's places on the copy of its run, if there are any.
    pub(super) fn take(&mut self, run: RunKey, request: &Request) -> bool {
        let copy = self.runs.get_mut(&run).and_then(Option::as_mut);
        copy.is_some_and(|it| it.stock.try_priority_sale(request, it.now).is_ok())
    }

    async fn search(
        &mut self,
        (origin, destination, date): &(Name, Name, Date),
    ) -> Vec<Arc<Choice<'a>>> {
        // A station that the timetable no longer has is served by no train.
        let (view, found) =
            (self.view, self.view.timetable.search(origin, destination, *date).unwrap_or_default());
        let mut unread = Vec::new();
        for run in found.iter().map(|it| it.scheduled.run) {
            if let Entry::Vacant(vacant) = self.runs.entry(run) {
                vacant.insert(None);
                unread.push(run);
            }
        }
        let tasks = unread.iter().map(|run| Overview::task(view, *run, false)).collect();
        let deadline = Deadline::from(Instant::now() + DEFAULT_TIMEOUT).halved();
        for (run, answer) in unread.into_iter().zip(self.dispatcher.ask_each(tasks, deadline).await)
        {
            self.has_gaps |= answer.is_err();
            let is_usable = |it: &Overview| {
                self.use_suspended || it.stock.plan().amendments.state != RunState::Suspended
            };
            self.runs.insert(
                run,
                answer.and_then(|it| Overview::from_answer(view, it)).ok().filter(is_usable),
            );
        }

        let choice = |mut ride: Asked<'a>| {
            let Overview { on, stock, .. } = self.runs.get(&ride.resolved.on.run)?.as_ref()?;
            if on.plan_ref() != ride.resolved.on.plan_ref() {
                view.resolve_again(&mut ride, on.clone()).ok()?;
            }
            let legs = Some(ride.resolved.ride.legs).filter(|it| !stock.plan().cancels(*it))?;
            Some(Arc::new(Choice {
                ride,
                departure: stock.expected_departure(legs),
                arrival: stock.expected_arrival(legs),
            }))
        };
        found.into_iter().map(|found| view.asked(found)).filter_map(choice).collect()
    }
}
