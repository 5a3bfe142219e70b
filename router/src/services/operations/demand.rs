//! GetDemand: adds up what a run's shard counts, a page of bookings at a time.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use railstock_proto::api;
use railstock_proto::api::get_demand_response::{CarType, Kept, Pair, Scope};
use railstock_proto::internal::answer::Kind;
use railstock_proto::internal::read;
use railstock_shard::convert::FromWire;
use railstock_stock::{Cell, Demand, Name, PERIODS, Stock, Tally};
use railstock_timetable::RunKey;
use tokio::time::Instant;

use super::{Operations, render_run};
use crate::dispatch::{Overview, Task, UNTOUCHED};
use crate::failure::{Failure, Outcome};
use crate::limits::DEMAND_PAIRS;
use crate::render::timestamp;
use crate::view::View;

impl Operations {
    pub(crate) async fn demand(
        &self,
        view: &View,
        run: RunKey,
        deadline: Instant,
    ) -> Outcome<api::GetDemandResponse> {
        // Cells are numbered by the run's plan, so it starts again if that changes meanwhile.
        loop {
            let overview = self.dispatcher.overview(view, run, deadline).await?;
            let Some(demand) = self.count_demand(view, &overview, deadline).await? else {
                continue;
            };
            return Ok(api::GetDemandResponse {
                run: Some(render_run(view, &overview)?),
                periods: PERIODS.iter().flat_map(|period| (*period).try_into()).collect(),
                pairs: pairs(demand, overview.stock.classes())?,
                now: Some(timestamp(overview.now)),
                scopes: scopes(&overview.stock),
                car_types: car_types(&overview.stock),
            });
        }
    }

    async fn count_demand(
        &self,
        view: &View,
        Overview { on, .. }: &Overview,
        deadline: Instant,
    ) -> Outcome<Option<Demand>> {
        let (mut demand, mut next) = (Demand::default(), Some(0));
        while let Some(first) = next.take() {
            let task = Task::new(view, on.run, read::Kind::Demand(first));
            let answer = self.dispatcher.ask(task, deadline).await?;
            match answer.kind {
                _ if answer.on.is_none_or(|it| it.plan_ref() != on.plan_ref()) => return Ok(None),
                Kind::Demand(page) => {
                    demand.add(Demand::from_field(page.demand)?);
                    next = page.next;
                }
                UNTOUCHED => {}
                _ => return Err(Failure::unexpected_answer()),
            }
        }
        Ok(Some(demand))
    }
}

fn scopes(stock: &Stock) -> Vec<Scope> {
    let kept = |(class, places): (Name, _)| Kept { seat_class: class.into(), places };
    let scopes = stock.scopes().into_iter().map(|scope| Scope {
        origin_stop_indexes: scope.origins,
        destination_stop_indexes: scope.destinations,
        kept: scope.kept.into_iter().map(kept).collect(),
    });
    scopes.collect()
}

fn car_types(stock: &Stock) -> Vec<CarType> {
    let cars = BTreeMap::from_iter(stock.plan().consist.cars().iter().map(|it| (&it.kind, it)));
    let types = cars.into_iter().map(|(name, car)| CarType {
        name: name.to_string(),
        places: stock.places_in_car(&car.label).map(|(class, it)| (class.into(), it)).collect(),
    });
    types.collect()
}

fn pairs(demand: Demand, classes: &[Name]) -> Outcome<Vec<Pair>> {
    let mut pairs = BTreeMap::<_, Pair>::new();
    for (Cell { legs, class, period }, Tally { sold, released, waited, refused }) in demand.0 {
        let name = classes.get(usize::from(class)).ok_or_else(Failure::unexpected_answer)?;
        let pair = pairs.entry((legs, class)).or_insert_with(|| Pair {
            origin_stop_index: legs.from().0.into(),
            destination_stop_index: legs.to().0.into(),
            seat_class: name.to_string(),
            ..Default::default()
        });
        let lists = [&mut pair.sold, &mut pair.released, &mut pair.waited, &mut pair.refused];
        for (list, count) in
            lists.into_iter().zip([sold, released, waited, refused]).filter(|it| it.1 > 0)
        {
            list.resize(PERIODS.len(), 0);
            list[usize::from(period)] = count;
        }
    }
    let mut pairs = Vec::from_iter(pairs.into_values());
    if pairs.len() > DEMAND_PAIRS {
        let asked = |it: &Pair| {
            it.sold
                .iter()
                .chain(&it.waited)
                .chain(&it.refused)
                .map(|&it| u64::from(it))
                .sum::<u64>()
        };
        pairs.sort_by_cached_key(|pair| Reverse(asked(pair)));
        pairs.truncate(DEMAND_PAIRS);
    }
    Ok(pairs)
}
