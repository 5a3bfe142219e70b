//! Finding what is on sale through the public API: ListRuns names the trains, GetTrain gives their
//! stops and dates, and a count says which of those runs are open.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{Timestamp, ToSpan};
use railstock_client::Client;
use railstock_proto::api::batch_get_availability_response::result::Outcome;
use railstock_proto::api::{
    BatchGetAvailabilityRequest, BatchGetAvailabilityResponse, GetTimetableRequest,
    GetTrainRequest, ListRunsRequest, SaleState, Schedule, TimetableSummary,
};
use railstock_wire::{Encoded, Record};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use smol_str::{SmolStr, ToSmolStr};

use super::{Run, Stop, Targets, Train};
use crate::bench::args::{Args, Spread};
use crate::bench::wire::LookupRequest;
use crate::client::output;

/// How far ahead runs are looked for.
const DAYS: usize = 400;
/// A week of listings names every train that runs weekly.
const DAYS_LISTED: usize = 7;
const PAGE: usize = 1_000;
const CALLS_AT_ONCE: usize = 32;

impl Targets {
    pub(in crate::bench) async fn discover(client: &Client, args: &Args) -> Result<Targets> {
        let _spinner = output::progress_bar("finding what is on sale", 0)?;
        let timetable = client.call(GetTimetableRequest::default()).await?;
        let summary = timetable.timetable.unwrap_or_default();
        ensure!(
            summary.version > 0,
            "the cluster has no timetable; `railstock bench generate` writes one to import"
        );
        let now = Timestamp::from_second(timetable.now.unwrap_or_default().seconds)?;
        let first = Offset::UTC.to_datetime(now).date().max(summary.first_date.parse()?);
        let dates: Vec<_> = first.series(1.day()).take(DAYS).collect();

        let mut schedules = schedules(client, numbers(client, &summary, &dates).await?).await?;
        if let Some(hubs) = args.hubs {
            keep_hubs(&mut schedules, hubs as usize);
        }
        let mut rng = SmallRng::seed_from_u64(args.seed);
        schedules.shuffle(&mut rng);

        let dates = dates.iter().map(Date::to_smolstr).collect();
        let mut targets = Targets { dates, ..Targets::default() };
        let (mut candidates, mut lists) = (Vec::new(), Lists::default());
        for schedule in schedules {
            if let Some(train) = Train::new(&schedule, &mut lists)? {
                let position = targets.trains.len() as u32;
                let days = days_ahead(&schedule, first, now + args.notice)?.into_iter();
                candidates.extend(days.map(|day| Run { train: position, day, free_places: 0 }));
                targets.trains.push(train);
            }
        }
        candidates.shuffle(&mut rng);
        for page in candidates.chunks(PAGE) {
            let open = targets.those_open(client, page).await?;
            targets.runs.extend(open);
            if targets.runs.len() >= args.runs as usize {
                break;
            }
        }
        ensure!(!targets.runs.is_empty(), "no run that leaves after the --notice is on sale");
        targets.runs.truncate(args.runs as usize);
        targets.runs.sort_unstable_by_key(|run| (run.train, run.day));
        if matches!(args.spread, Some(Spread::Sweep)) {
            let trains = &targets.trains;
            targets.runs.sort_by_key(|run| (run.day, trains[run.train as usize].leaves_seconds));
        }
        Ok(targets)
    }

    /// Asks for each run's last ride, which is the last to open.
    async fn those_open(&self, client: &Client, runs: &[Run]) -> Result<Vec<Run>> {
        let last_ride = |run: &Run| {
            let rides = &self.trains[run.train as usize].rides;
            self.ride(*run, rides[rides.len() - 1])
        };
        let rides = runs.iter().map(last_ride).collect();
        let request = Encoded(LookupRequest { rides, max_staleness: None }.to_bytes().into());
        let response: BatchGetAvailabilityResponse =
            client.call_as::<BatchGetAvailabilityRequest, _>(&request).await?;
        let open = runs.iter().zip(response.results).filter_map(|(run, result)| {
            let Outcome::Availability(left) = result.outcome? else { return None };
            let free_places = left.classes.iter().map(|class| class.available).sum();
            (left.sale_state() == SaleState::Open).then_some(Run { free_places, ..*run })
        });
        Ok(open.collect())
    }
}

async fn numbers(
    client: &Client,
    summary: &TimetableSummary,
    dates: &[Date],
) -> Result<BTreeSet<String>> {
    let (mut numbers, mut ids) = (BTreeSet::new(), BTreeSet::new());
    for date in dates.iter().take(DAYS_LISTED) {
        let mut request = ListRunsRequest {
            service_date: date.to_string(),
            page_size: PAGE as u32,
            ..Default::default()
        };
        loop {
            let page = client.call(request.clone()).await?;
            for run in page.runs {
                ids.insert(run.id.unwrap_or_default().train_id);
                numbers.insert(run.train);
            }
            if page.next_page_token.is_empty() {
                break;
            }
            request.page_token = page.next_page_token;
        }
        if ids.len() >= summary.trains as usize {
            break;
        }
    }
    Ok(numbers)
}

async fn schedules(client: &Client, numbers: BTreeSet<String>) -> Result<Vec<Schedule>> {
    let asked = stream::iter(numbers).map(async |train| {
        let request = GetTrainRequest { train, ..Default::default() };
        client.call(request).await.map(|response| response.schedules)
    });
    let mut schedules: Vec<_> = asked.buffered(CALLS_AT_ONCE).try_concat().await?;
    // Trains that share a number are listed under each of their names.
    let mut seen = BTreeSet::new();
    schedules.retain(|it| seen.insert((it.train_id.clone(), it.service_dates.first().cloned())));
    Ok(schedules)
}

/// Closes every stop but those at the `hubs` busiest stations.
fn keep_hubs(schedules: &mut [Schedule], hubs: usize) {
    let mut calls = BTreeMap::<String, usize>::new();
    for stop in schedules.iter().flat_map(|schedule| &schedule.stops) {
        *calls.entry(stop.station_id.clone()).or_default() += 1;
    }
    let mut stations: Vec<_> = calls.into_iter().collect();
    stations.sort_by_key(|(_, calls)| Reverse(*calls));
    let busiest: BTreeSet<_> = stations.into_iter().take(hubs).map(|(id, _)| id).collect();
    for stop in schedules.iter_mut().flat_map(|schedule| &mut schedule.stops) {
        if !busiest.contains(&stop.station_id) {
            (stop.boarding, stop.alighting) = (false, false);
        }
    }
}

/// Its service dates on which it leaves after `earliest`, in days from `first`.
fn days_ahead(schedule: &Schedule, first: Date, earliest: Timestamp) -> Result<Vec<u16>> {
    let shown: Date = schedule.shown_date.parse()?;
    let leaves: Timestamp = schedule.stops[0].departure.parse()?;
    let mut days = Vec::new();
    for date in &schedule.service_dates {
        let date: Date = date.parse()?;
        let day = u16::try_from((date - first).get_days()).ok();
        if leaves.checked_add(date.duration_since(shown))? > earliest {
            days.extend(day.filter(|day| usize::from(*day) < DAYS));
        }
    }
    Ok(days)
}

impl Train {
    /// `None` if it has nothing to sell.
    fn new(schedule: &Schedule, lists: &mut Lists) -> Result<Option<Train>> {
        let numbered = || (0..=u8::MAX).zip(&schedule.stops);
        let mut rides = Vec::new();
        for (origin, _) in numbered().filter(|(_, stop)| stop.boarding) {
            let ends = numbered().filter(|(at, stop)| *at > origin && stop.alighting);
            rides.extend(ends.map(|(destination, _)| (origin, destination)));
        }
        let mut classes: Vec<_> =
            (schedule.capacity.iter()).map(|(class, places)| (class.into(), *places)).collect();
        classes.sort();
        let places = classes.iter().map(|(_, places)| places).sum();
        if rides.is_empty() || places == 0 {
            return Ok(None);
        }

        let shown: Date = schedule.shown_date.parse()?;
        let mut stops = Vec::new();
        for stop in &schedule.stops {
            let leaves: Date = stop.departure.parse()?;
            let days_later = (leaves - shown).get_days().try_into()?;
            stops.push(Stop { station: stop.station_id.as_str().into(), days_later });
        }
        let leaves: Timestamp = schedule.stops[0].departure.parse()?;
        let leaves_seconds = Offset::UTC.to_datetime(leaves).duration_since(shown.into()).as_secs();
        Ok(Some(Train {
            id: schedule.train_id.as_str().into(),
            leaves_seconds,
            stops: intern(&mut lists.stops, stops),
            rides: intern(&mut lists.rides, rides),
            classes: intern(&mut lists.classes, classes),
            places,
        }))
    }
}

/// Keeps one copy of each list until the process ends. Trains have much in common, and a draw from
/// lists of their own would spend most of its time waiting for memory.
fn intern<T: Ord>(known: &mut BTreeSet<&'static [T]>, list: Vec<T>) -> &'static [T] {
    let kept = known.get(&*list).copied().unwrap_or_else(|| list.leak());
    known.insert(kept);
    kept
}

#[derive(Default)]
struct Lists {
    stops: BTreeSet<&'static [Stop]>,
    rides: BTreeSet<&'static [(u8, u8)]>,
    classes: BTreeSet<&'static [(SmolStr, u32)]>,
}
