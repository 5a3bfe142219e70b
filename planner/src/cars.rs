//! Where every earlier run had more demand than this one has places, and which car would help.

use crate::forecast::Forecast;
use crate::proposal::CarAdvice;
use crate::route::Route;

/// Fewer runs than this do not show a habit.
const RUNS: usize = 3;
/// A car is not worth coupling for fewer passengers than this share of its places.
const LEAST_LOAD: f64 = 0.25;

pub(crate) fn advice(route: &Route, forecast: &Forecast) -> Vec<CarAdvice> {
    let is_unused = |label: &String| route.run.cars.iter().all(|car| car.label != *label);
    let mut labels = (route.run.cars.len() + 1..).map(|it| it.to_string()).filter(is_unused);
    let mut advice = Vec::new();
    for class in forecast.classes.iter().filter(|class| class.past_demand.len() >= RUNS) {
        let types = route.demand.car_types.iter();
        let types = types.filter_map(|it| Some((*it.places.get(class.name)?, &it.name)));
        let Some((places, car_type)) = types.max() else { continue };
        let runs = class.past_demand.len();
        // Each leg's mean excess, if every run had some.
        let excess = Vec::from_iter((0..route.run.legs.len()).map(|leg| {
            let capacity = f64::from(route.capacity(class.name, leg));
            let excess = class.past_demand.iter().map(|demand| demand[leg] - capacity);
            (leg, excess.map(|it| (it >= 1.0).then_some(it / runs as f64)).sum::<Option<f64>>())
        }));
        for stretch in excess.chunk_by(|one, other| one.1.is_some() == other.1.is_some()) {
            let short_by = stretch.iter().filter_map(|it| it.1).fold(0.0, f64::max);
            if short_by < LEAST_LOAD * f64::from(places) {
                continue;
            }
            let (from, to) = (stretch[0].0, stretch[0].0 + stretch.len());
            let (from, to) = coupling(route, from, to);
            let mut add_car = format!("{},type={car_type}", labels.next().unwrap_or_default());
            if from > 0 {
                add_car += &format!(",from={}", route.station(from));
            }
            if to < route.run.legs.len() {
                add_car += &format!(",to={}", route.station(to));
            }
            advice.push(CarAdvice {
                seat_class: class.name.to_owned(),
                car_type: car_type.clone(),
                places,
                origin: route.stops[from].station_name.clone(),
                destination: route.stops[to].station_name.clone(),
                short_by: short_by.round() as u32,
                runs,
                add_car,
            });
        }
    }
    advice
}

/// The stops nearest to these at which a car can be coupled and uncoupled by naming their stations.
/// A name means the first call there, which matters on a route that calls at a station twice.
fn coupling(route: &Route, from: usize, to: usize) -> (usize, usize) {
    let calls = |stop: usize| route.calls_at(route.station(stop));
    let (from, last) = (calls(from)[0], route.run.legs.len());
    let is_next_call = |stop: &usize| calls(*stop).iter().find(|it| **it > from) == Some(stop);
    (from, (to..last).find(is_next_call).unwrap_or(last))
}
