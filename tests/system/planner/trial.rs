//! Sells the same passengers a train that the planner controls, and a twin that nobody does.

use futures::future::join_all;

use super::market::{Market, Party, SALE_HOURS};
use super::railway::{self, Railway};

/// The hours before departure at which the clock stops. The planner runs at each but the last.
const PLANNED_STEPS: [f64; 17] = [
    168.0, 156.0, 144.0, 132.0, 120.0, 108.0, 96.0, 84.0, 72.0, 60.0, 48.0, 36.0, 24.0, 12.0, 6.0,
    3.0, 0.0,
];
/// Without the planner, one stop in each period of the demand's record is enough.
const PLAIN_STEPS: [f64; 8] = [120.0, 72.0, 48.0, 24.0, 12.0, 6.0, 3.0, 0.0];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Control {
    /// The planner runs at every step, as `--every` would have it.
    Current,
    /// It runs only before sales begin.
    Once,
}

pub(super) struct Trial {
    pub(super) market: Market,
    /// The last week's demand, as a multiple of what the earlier ones lead one to expect.
    pub(super) surprise: f64,
    pub(super) control: Control,
}

/// The last week's seat-minutes.
#[derive(Debug)]
pub(super) struct Score {
    pub(super) hindsight: f64,
    pub(super) unplanned: f64,
    pub(super) planned: f64,
    /// How often the planner changed the run.
    pub(super) updates: u64,
}

/// Those who ask from `before` until `hours` ahead of the departure.
pub(super) fn asking(parties: &[Party], before: f64, hours: f64) -> &[Party] {
    let [first, end] = [before, hours].map(|time| parties.partition_point(|it| it.hours > time));
    &parties[first..end]
}

/// Sells some weeks without the planner and then some with it. The trials share one clock.
pub(super) async fn run(trials: &[Trial], plain_weeks: u64, planned_weeks: u64) -> Vec<Score> {
    let name = |(number, trial): (usize, &Trial)| format!("{:?}{number}", trial.control);
    let trains = Vec::from_iter(trials.iter().enumerate().map(name));
    // Trips with the same digits and the same stops would be taken for one train.
    let twins = (trials.len()..2 * trials.len()).map(|number| format!("Twin{number}"));
    let trains = Vec::from_iter(trains.into_iter().chain(twins));
    let mut railway = Railway::open(&trains, trials[0].market.seats).await;

    let last = plain_weeks + planned_weeks - 1;
    for week in 0..last {
        let parties = Vec::from_iter(trials.iter().map(|it| it.market.week(week, 1.0)));
        let sales = Vec::from_iter(trains.iter().zip(&parties));
        sell_week(&mut railway, week, &sales, week >= plain_weeks).await;
    }
    let parties = Vec::from_iter(trials.iter().map(|it| it.market.week(last, it.surprise)));
    let sales = Vec::from_iter(trains.iter().zip(parties.iter().cycle()));
    let sold = sell_week(&mut railway, last, &sales, true).await;

    let score = |(number, trial): (usize, &Trial)| {
        let run =
            railway.command(&format!("run {} {} --json", trains[number], railway::date(last)));
        Score {
            hindsight: trial.market.hindsight(&parties[number]),
            unplanned: sold[trials.len() + number],
            planned: sold[number],
            updates: run.json()["run"]["revision"].as_str().map_or(0, |it| it.parse().unwrap()),
        }
    };
    trials.iter().enumerate().map(score).collect()
}

/// Gives the seat-minutes that each train sold.
async fn sell_week(
    railway: &mut Railway,
    week: u64,
    sales: &[(&String, &Vec<Party>)],
    is_planned: bool,
) -> Vec<f64> {
    let (mut sold, mut before) = (vec![0.0; sales.len()], SALE_HOURS);
    for &hours in if is_planned { &PLANNED_STEPS[..] } else { &PLAIN_STEPS[..] } {
        railway.go_to(week, hours).await;
        let sales =
            sales.iter().map(|(train, all)| railway.sell(train, week, asking(all, before, hours)));
        sold.iter_mut().zip(join_all(sales).await).for_each(|(sold, more)| *sold += more);
        if is_planned && hours > 0.0 {
            let trains = if hours == SALE_HOURS { "Current*,Once*" } else { "Current*" };
            railway.command(&format!("plan {trains} {} --apply", railway::date(week))).success();
        }
        before = hours;
    }
    sold
}
