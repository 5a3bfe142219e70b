//! What staff can choose: what a ride is worth, and when the quotas lapse.

use std::collections::HashMap;
use std::time::Duration;

use crate::error::Error;
use crate::forecast::Forecast;
use crate::route::Route;

#[derive(Clone, Debug)]
pub struct Options {
    /// Without any, a ticket is worth its hours of scheduled running.
    pub values: Vec<PairValue>,
    /// The quotas lapse this long before a ride departs.
    pub release_before: Duration,
}

impl Default for Options {
    fn default() -> Options {
        Options { values: Vec::new(), release_before: Duration::from_hours(1) }
    }
}

/// What a ticket is worth. It also holds for the way back, unless that has a value of its own.
#[derive(Clone, Debug, PartialEq)]
pub struct PairValue {
    pub origin_id: String,
    pub destination_id: String,
    /// In any letter case. Empty is every class that has no value of its own.
    pub seat_class: String,
    pub value: f64,
}

impl Options {
    /// The value of each of the forecast's rides. One that staff have left out is worth as much for
    /// each hour as the others in its class, or failing those, on the train.
    pub(crate) fn values(&self, route: &Route, forecast: &Forecast) -> Result<Vec<f64>, Error> {
        let hours = forecast.rides.iter().map(|ride| route.hours(ride.legs()));
        if self.values.is_empty() || forecast.rides.is_empty() {
            return Ok(hours.collect());
        }
        let listed = HashMap::<_, _>::from_iter(self.values.iter().map(|it| {
            ((&*it.origin_id, &*it.destination_id, it.seat_class.to_lowercase()), it.value)
        }));
        let given = Vec::from_iter(forecast.rides.iter().map(|ride| {
            let [from, to] = [ride.from, ride.to].map(|stop| route.station(stop));
            let (class, any) = (forecast.classes[ride.class].name.to_lowercase(), String::new);
            let keys = [
                (from, to, class.clone()),
                (to, from, class),
                (from, to, any()),
                (to, from, any()),
            ];
            keys.iter().find_map(|key| listed.get(key).copied())
        }));
        let hourly = |class: Option<usize>| {
            let (mut value, mut time) = (0.0, 0.0);
            for ((ride, given), hours) in forecast.rides.iter().zip(&given).zip(hours.clone()) {
                if let Some(given) = given.filter(|_| class.is_none_or(|it| it == ride.class)) {
                    (value, time) = (value + given, time + hours);
                }
            }
            (time > 0.0).then(|| value / time)
        };
        let overall = hourly(None).ok_or(Error::NoValues)?;
        let rates = Vec::from_iter(
            (0..forecast.classes.len()).map(|it| hourly(Some(it)).unwrap_or(overall)),
        );
        let rides = forecast.rides.iter().zip(&given).zip(hours);
        Ok(rides.map(|((ride, given), hours)| given.unwrap_or(hours * rates[ride.class])).collect())
    }
}
