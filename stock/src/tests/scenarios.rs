//! Plays the stories in `scenarios/`, whose README gives the commands. The run is audited after
//! every line.

mod operations;
mod transactions;

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::time::Duration;

use railstock_wire::Record;

use super::*;
use crate::{
    Audience, Booking, BookingNumber, BookingState, Cancellation, Disruption, Feature, Fittings,
    Needs, PERIODS, Policy, Refusal, SaleState, Seating, Station, Tally, TicketUpdate,
    TicketUpdates, Version,
};

#[test]
fn every_scenario_plays_as_written() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios");
    let (mut played, mut failures) = (0, Vec::new());
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.extension().is_none_or(|extension| extension != "txt") {
            continue;
        }
        let mut story = None;
        for (line, number) in fs::read_to_string(&path).unwrap().lines().zip(1..) {
            let (command, expected) = line.split_once("->").unwrap_or((line, ""));
            let words = Words(command.split_whitespace().collect());
            match words.0.first() {
                None | Some(&"#") => {}
                Some(&"run") => story = Some(Story::new(&words)),
                Some(_) => {
                    let answer = story.as_mut().expect("a `run` line comes first").play(&words);
                    played += 1;
                    if answer != expected.trim() {
                        failures
                            .push(format!("{}:{number}: {line}\n  got {answer}", path.display()));
                    }
                }
            }
        }
    }
    assert!(played > 0 && failures.is_empty(), "{}", failures.join("\n"));
}

/// A command, its arguments and its `key=value` options.
struct Words<'a>(Vec<&'a str>);

impl Words<'_> {
    fn arguments(&self) -> Vec<&str> {
        self.0[1..].iter().copied().filter(|word| !word.contains('=')).collect()
    }

    fn has(&self, flag: &str) -> bool {
        self.0.contains(&flag)
    }

    fn fingerprint(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(&self.0)
    }

    fn option(&self, key: &str) -> Option<&str> {
        self.0.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    fn list(&self, key: &str) -> Vec<&str> {
        self.option(key).map(|list| list.split(',').collect()).unwrap_or_default()
    }
}

struct Story {
    run: Run,
    now: Time,
    opens: Time,
    requests: usize,
}

impl Story {
    fn new(words: &Words) -> Story {
        let plan = timetable(words);
        let opens = words.option("opens").map_or(START, |it| START + span(it));
        let mut run = Run::new(Arc::new(plan), START);
        if let Some(version) = words.option("version") {
            run.set_version(Version::known(version.parse().unwrap()).unwrap());
        }
        Story { run, now: START, opens, requests: 0 }
    }

    fn play(&mut self, words: &Words) -> String {
        let arguments = words.arguments();
        let answer = match (words.0[0], &arguments[..]) {
            ("at", [time]) => {
                self.now = START + span(time);
                self.run.advance(self.now);
                Ok(String::new())
            }
            ("count", [from, to]) => self.count(self.ride(from, to), words),
            ("demand", []) => Ok(self.demand()),
            ("book", [from, to, flags @ ..]) => self.book(self.ride(from, to), flags, words),
            ("change", [old, from, to, ..]) => self.change(number(old), self.ride(from, to), words),
            ("wait", options) => self.wait(options, words),
            ("rush", [from, to, buyers]) => {
                let ride = self.ride(from, to);
                let wins = |_: &u32| self.book(ride, &[], words).is_ok();
                Ok(format!("{} held", (0..buyers.parse().unwrap()).filter(wins).count()))
            }
            (verb, [booking, rest @ ..]) if booking.starts_with('#') => {
                self.amend(verb, number(booking), rest, words)
            }
            _ => Ok(self.operate(words)),
        };
        self.deliver_messages();
        assert_same(&self.run, &restored(&self.run).unwrap());
        answer.unwrap_or_else(|refusal| match refusal.subject {
            0 => shout(refusal.reason),
            subject => format!("{} (number {})", shout(refusal.reason), subject + 1),
        })
    }

    /// To the first call at `to` that follows the first call at `from`, else beyond the last stop.
    fn ride(&self, from: &str, to: &str) -> Ride {
        let stops = &self.run.stock().plan().stops;
        let find = |name, start| (start..stops.len()).find(|&at| stops[at].station.id == name);
        let from = find(from, 0).unwrap();
        Ride { opens: self.opens, ..ride(from, find(to, from + 1).unwrap_or(stops.len())) }
    }

    fn count(&self, ride: Ride, words: &Words) -> Result<String, Refusal> {
        let products = [words.option("product").unwrap_or_default().into()];
        let audience =
            Audience { seller: words.option("seller").unwrap_or_default(), products: &products };
        let mut availability = self.run.stock().availability(ride, audience, self.now)?;
        availability.counts.drain(..self.run.stock().classes().len());
        let counts = self.run.stock().classes().iter().zip(&availability.counts);
        let mut words: Vec<_> = match &availability.counts[..] {
            [only] => vec![only.to_string()],
            _ => counts.map(|(class, count)| format!("{class}={count}")).collect(),
        };
        words.extend((availability.sale != SaleState::Open).then(|| shout(availability.sale)));
        Ok(words.join(" "))
    }

    /// Each ride and period, with its passengers: sold, released, waited and refused.
    fn demand(&self) -> String {
        let (stops, demand) =
            (&self.run.stock().plan().stops, self.run.demand(BookingNumber(0), usize::MAX));
        let cells = demand.0.iter().map(|(cell, Tally { sold, released, waited, refused })| {
            let [from, to] =
                [cell.legs.from(), cell.legs.to()].map(|it| &stops[usize::from(it)].station.id);
            let hours = PERIODS[usize::from(cell.period)].as_secs() / 3_600;
            format!("{from}-{to}@{hours}h:{sold}/{released}/{waited}/{refused}")
        });
        Vec::from_iter(cells).join(" ")
    }

    fn book(&mut self, ride: Ride, flags: &[&str], words: &Words) -> Result<String, Refusal> {
        let request = self.request(ride, words);
        let number = self.run.book(request, self.now, !flags.contains(&"overloaded"))?;
        Ok(self.describe(number))
    }

    fn request(&mut self, ride: Ride, words: &Words) -> Request {
        self.requests += 1;
        let id = words.option("id").map_or(self.requests.to_string(), String::from);
        let hold = span(words.option("hold").unwrap_or("10m"));
        Request {
            fingerprint: words.fingerprint(),
            passengers: party(words).into(),
            max_seat_changes: words.option("changes").map_or(0, |it| it.parse().unwrap()),
            wait_until: words.option("wait").map(|it| START + span(it)),
            seller: words.option("seller").unwrap_or_default().into(),
            max_unpaid: words.option("holds").map(|it| it.parse().unwrap()),
            hold: (!words.has("confirm")).then_some(hold),
            has_priority: words.has("priority"),
            ..request(id, ride)
        }
    }

    fn amend(
        &mut self,
        verb: &str,
        number: BookingNumber,
        rest: &[&str],
        words: &Words,
    ) -> Result<String, Refusal> {
        match verb {
            "confirm" => self.run.confirm(number, self.now)?,
            "extend" => self.run.extend_hold(number, START + span(rest[0]), self.now)?,
            "cancel" => {
                let numbers = words.list("tickets").iter().map(|it| it.parse().unwrap()).collect();
                let cancellation = Cancellation {
                    tickets: words.option("tickets").and(Some(numbers)),
                    unless_confirmed: rest == ["unless-confirmed"],
                };
                self.run.cancel(number, &cancellation, self.now)?;
            }
            "update" => self.run.update_tickets(number, &ticket_updates(words), self.now)?,
            "position" => {
                let answer = Booking::read(&self.run.answer(number).unwrap()).unwrap();
                return Ok(answer.waitlist_position.to_string());
            }
            "calls" => return Ok(self.calls(number)),
            _ => assert_eq!(verb, "show"),
        }
        Ok(self.describe(number))
    }

    fn describe(&self, number: BookingNumber) -> String {
        let booking = self.run.booking(number).unwrap();
        let mut words = vec![shout(booking.state).to_lowercase(), format!("#{}", number.0 + 1)];
        for ticket in &booking.tickets {
            match &ticket.seatings[..] {
                _ if ticket.cancelled => words.push("-".into()),
                _ if matches!(booking.state, BookingState::Displaced | BookingState::Replaced) => {}
                _ if booking.is_waiting() => {}
                [only] => words.push(label(only)),
                several => words.extend(several.iter().map(|it| label(it) + &self.stretch(it))),
            }
        }
        words.join(" ")
    }

    /// Where and in which hour the ride begins and ends, as a caller is shown it.
    fn calls(&self, number: BookingNumber) -> String {
        let (booking, stock) = (self.run.booking(number).unwrap(), self.run.stock());
        let ends = [booking.legs.from(), booking.legs.to()];
        let planned = || ends.map(|it| stock.plan().stops[usize::from(it)].clone());
        let stops = booking.former_stops.as_deref().cloned().unwrap_or_else(planned);
        let [from, to] = stops.map(|stop| {
            let seconds = stock.day_start().0 / 1_000 + i64::from(stop.arrival_seconds);
            let Disruption { delay_seconds, is_skipped, .. } = stop.disruption;
            let late = (delay_seconds > 0).then(|| format!("+{}m", delay_seconds / 60));
            let (late, skipped) =
                (late.unwrap_or_default(), if is_skipped { " skipped" } else { "" });
            format!("{} {}h{late}{skipped}", stop.station.id, seconds / 3_600)
        });
        format!("{from} {to} version {}", booking.version)
    }

    fn stretch(&self, seating: &Seating) -> String {
        let (stops, legs) = (&self.run.stock().plan().stops, seating.legs.range());
        format!("({}-{})", stops[legs.start].station.id, stops[legs.end].station.id)
    }
}

/// Reads `#1`.
fn number(text: &str) -> BookingNumber {
    BookingNumber(text[1..].parse::<u32>().unwrap() - 1)
}

fn ticket_updates(words: &Words) -> TicketUpdates {
    let update = |(at, ticket): (usize, &&str)| TicketUpdate {
        number: ticket.parse().unwrap(),
        passenger: words.list("who").get(at).map(|&id| id.into()),
        place: words.list("seat").get(at).map(|it| seat(it)),
    };
    TicketUpdates {
        updates: words.list("tickets").iter().enumerate().map(update).collect(),
        expected_version: words.option("version").map(|it| it.parse().unwrap()),
        claimed: None,
    }
}

fn label(seating: &Seating) -> String {
    match &seating.place {
        Some(place) if place.car == "1" => place.seat.to_string(),
        Some(place) => format!("{}/{}", place.car, place.seat),
        None => "standing".into(),
    }
}

fn timetable(words: &Words) -> Plan {
    let seconds = |key| words.option(key).map_or(0, |it| span(it).as_secs() as u32);
    let stops: Vec<_> =
        words.arguments().into_iter().filter(|it| !["displace", "protect"].contains(it)).collect();
    let mut plan = hourly_plan(stops.len(), consist(words));
    for (stop, name) in plan.stops.iter_mut().zip(stops) {
        stop.station = Arc::new(Station { id: name.into(), ..Station::clone(&stop.station) });
        stop.arrival_seconds += seconds("late");
        stop.departure_seconds += seconds("late");
        stop.boarding = !words.list("no-boarding").contains(&name);
        stop.alighting = !words.list("no-alighting").contains(&name);
    }
    let policy = Policy { protects_waiters: words.has("protect"), ..Policy::default() };
    Plan { close_before_seconds: seconds("closes"), policy, ..plan }
}

fn consist(words: &Words) -> Consist {
    let standing = words.option("standing").map_or(0, |it| it.parse().unwrap());
    Consist::new(cars(sections(words)), standing).unwrap()
}

/// The sections of each car.
fn sections(words: &Words) -> Vec<Vec<Section>> {
    if let Some(count) = words.option("seats") {
        let count: u16 = count.parse().unwrap();
        let section = seats("second", count.div_ceil(5), "ABC DF");
        return vec![vec![Section { places: Some(count), ..section }]];
    }
    words.list("cars").into_iter().map(|car| vec![section(car)]).collect()
}

/// Reads `second:3`.
fn section(text: &str) -> Section {
    let (class, rows) = text.split_once(':').unwrap();
    let rows = rows.parse().unwrap();
    match class {
        "sleeper" => berths(class, rows, &["lower", "upper"]),
        "first" => seats(class, rows, "AC DF"),
        "couchette" => {
            let numbers = (1..=2 * rows).collect();
            let fittings = Fittings { numbers, features: Vec::new(), compartment_rows: 2 };
            Section { fittings, ..berths(class, rows, &["lower", "upper"]) }
        }
        "saloon" => {
            let features = [("table", &["1A", "2A", "2C"][..]), ("wheelchair", &["1A"])];
            let places = |names: &[&str]| names.iter().map(|&it| it.into()).collect();
            let features =
                features.map(|(name, names)| Feature { name: name.into(), places: places(names) });
            let fittings = Fittings { features: features.into(), ..Fittings::default() };
            Section { fittings, ..seats("second", rows, "AC") }
        }
        _ => seats(class, rows, "ABC DF"),
    }
}

/// Reads `2/1A`, or `1A` in car 1.
fn seat(text: &str) -> Place {
    let (car, seat) = text.split_once('/').unwrap_or(("1", text));
    place(car, seat)
}

fn party(words: &Words) -> Vec<Passenger> {
    let lists =
        ["class", "seat", "wish", "who", "require", "near", "product"].map(|key| words.list(key));
    let longest = lists.iter().map(Vec::len).fold(1, usize::max);
    let passenger = |position: usize| {
        let [class, named, wish, id, require, near, product] =
            lists.each_ref().map(|it| it.get(position).copied());
        let require =
            require.into_iter().flat_map(|it| it.split_terminator('+')).map(Into::into).collect();
        let needs =
            Some(Needs { require, near: near.map(seat) }).filter(|it| *it != Needs::default());
        let place = named.filter(|it| !it.is_empty()).map(seat);
        let default_class = if place.is_some() { "" } else { "second" };
        Passenger {
            id: id.unwrap_or_default().into(),
            class: class.or(lists[0].last().copied()).unwrap_or(default_class).into(),
            place,
            prefer: wish.unwrap_or_default().into(),
            needs: needs.map(Box::new),
            product: product.or(lists[6].last().copied()).unwrap_or_default().into(),
        }
    };
    (0..words.option("party").map_or(longest, |it| it.parse().unwrap())).map(passenger).collect()
}

/// `SoldOut` as `SOLD_OUT`.
fn shout(name: impl std::fmt::Debug) -> String {
    let mut shouted = String::new();
    for letter in format!("{name:?}").chars() {
        shouted.extend((letter.is_uppercase() && !shouted.is_empty()).then_some('_'));
        shouted.push(letter.to_ascii_uppercase());
    }
    shouted
}

/// Reads `90s`, `10m` or `23h30m`.
fn span(text: &str) -> Duration {
    let part = |part: &str| {
        let (number, unit) = part.split_at(part.len() - 1);
        let unit_seconds = match unit {
            "h" => 3_600,
            "m" => 60,
            _ => 1,
        };
        Duration::from_secs(number.parse::<u64>().unwrap() * unit_seconds)
    };
    text.split_inclusive(['h', 'm', 's']).map(part).sum()
}
