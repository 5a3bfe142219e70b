//! Writing a random timetable in another way, which leaves its real trains alone, changes no offer
//! and no run. Changing the real trains moves no run to another.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;

const STATIONS: usize = 8;
const SERVICES: [&str; 3] = ["daily", "early", "mondays"];

#[derive(Clone)]
struct Train {
    /// `None` has only its line's name.
    number: Option<u32>,
    service: &'static str,
    /// Each a station, and the minutes of arrival and departure.
    calls: Vec<(usize, u32, u32)>,
}

/// The nth train of a railway starts in the nth half hour, so no two are taken for each other.
fn train(rng: &mut Rng, nth: u32) -> Train {
    let mut stations = Vec::from_iter(0..STATIONS);
    rng.shuffle(&mut stations);
    let mut minutes = 6 * 60 + 30 * nth + rng.u32(..5);
    let calls = stations[..rng.usize(2..=5)].iter().map(|&station| {
        let (arrival, departure) = (minutes, minutes + rng.u32(..4));
        minutes = departure + rng.u32(20..300);
        (station, arrival, departure)
    });
    let mut calls = Vec::from_iter(calls);
    // Nobody sees when a train comes to its first stop, or leaves its last.
    let last = calls.len() - 1;
    (calls[0].1, calls[last].2) = (calls[0].2, calls[last].1);
    Train {
        number: (rng.u8(..4) > 0).then_some(100 + nth),
        service: SERVICES[rng.usize(..3)],
        calls,
    }
}

/// One of the ways in which a feed could list these trains.
struct Writer<'a> {
    rng: &'a mut Rng,
    stop_ids: Vec<usize>,
    /// Each as its fields after the id, and its stops.
    trips: Vec<(String, Vec<String>)>,
    links: Vec<(usize, usize)>,
}

fn written(rng: &mut Rng, trains: &[Train], id_base: usize) -> Draft {
    let mut stop_ids = Vec::from_iter(0..STATIONS + 2);
    rng.shuffle(&mut stop_ids);
    let number_base = 1_000 * rng.u32(..3);
    let mut writer = Writer { rng, stop_ids, trips: Vec::new(), links: Vec::new() };
    trains.iter().for_each(|train| writer.add(train, number_base));
    let Writer { rng, stop_ids, trips, links } = writer;

    let services = "early,1,1,1,1,1,1,1,20300301,20300310\nmondays,1,0,0,0,0,0,0,20300301,20300331";
    let mut draft = Draft::new().with("calendar.txt", services);
    for (station, id) in stop_ids.iter().enumerate().take(STATIONS) {
        draft = draft.with("stops.txt", &format!("{id},Town{station},{},9", 10 + station));
    }
    let mut ids = Vec::from_iter(id_base..id_base + trips.len());
    rng.shuffle(&mut ids);
    for ((fields, stops), id) in trips.iter().zip(&ids) {
        draft = draft
            .trip(&format!("x{id},{fields}"), &Vec::from_iter(stops.iter().map(String::as_str)));
    }
    draft = links
        .iter()
        .fold(draft, |it, &(a, b)| it.linking(&format!("x{}", ids[a]), &format!("x{}", ids[b])));
    for text in draft.files.values_mut() {
        let mut lines = Vec::from_iter(text.lines());
        rng.shuffle(&mut lines[1..]);
        *text = lines.join("\n");
    }
    draft
}

impl Writer<'_> {
    fn add(&mut self, train: &Train, number_base: u32) {
        let number = train.number.map(|number| number + number_base);
        let copies = if number.is_some() { self.rng.usize(..3) } else { 0 };
        let last = train.calls.len() - 1;
        self.add_stretch(train, number, 0, last);
        for _ in 0..copies {
            let from = self.rng.usize(..last);
            let to = self.rng.usize(from + 1..=last);
            self.add_stretch(train, number, from, to);
        }
    }

    /// As one trip, or as two that a link or a block joins.
    fn add_stretch(&mut self, train: &Train, number: Option<u32>, from: usize, to: usize) {
        let (first, cut) = (self.trips.len(), self.rng.usize(from..to));
        let by_block = number.is_some() && self.rng.bool();
        let block = if by_block { format!("b{first}") } else { String::new() };
        for (from, to) in [(from, cut), (cut, to)].into_iter().filter(|(from, to)| from < to) {
            let label = number.map_or(String::new(), |number| match self.rng.u8(..4) {
                0 => format!("IC {number}"),
                1 => format!("{number:06}"),
                2 => format!("IC {number} Morning Star"),
                _ => number.to_string(),
            });
            let stops = (from..=to).map(|at| {
                let (station, arrival, departure) = train.calls[at];
                let times = [
                    if at == from { departure } else { arrival },
                    if at == to { arrival } else { departure },
                ];
                let [arrival, departure] = times.map(|minutes| clock(minutes * 60));
                format!("{} {arrival} {departure}", self.stop_ids[station])
            });
            self.trips.push((format!("{label},{},r,{block}", train.service), stops.collect()));
        }
        self.links.extend((cut > from && !by_block).then_some((first, first + 1)));
    }
}

/// Each offer of the 4th, a Monday, and of the 20th, as its run, its stations' ids and its times.
fn offers(timetable: &Timetable) -> BTreeSet<(RunKey, String)> {
    let towns = || (0..STATIONS).map(|station| format!("Town{station}"));
    let pairs = towns().flat_map(|from| towns().map(move |to| (from.clone(), to)));
    let found = pairs.flat_map(|(from, to)| {
        [4, 20].map(|day| timetable.search(&from, &to, march(day)).unwrap())
    });
    let offer = |Found { scheduled, ride }| {
        let (stops, legs) = (&plan(timetable, scheduled.run).stops, ride.legs.range());
        let (from, to) = (&stops[legs.start], &stops[legs.end]);
        (
            scheduled.run,
            format!(
                "{:?} {} {:?} {}",
                from.station, from.departure_seconds, to.station, to.arrival_seconds
            ),
        )
    };
    found.flatten().map(offer).collect()
}

fn runs(offers: &BTreeSet<(RunKey, String)>) -> Vec<RunKey> {
    offers.iter().map(|(run, _)| *run).collect()
}

#[test]
fn another_way_of_writing_gives_the_same_offers_on_the_same_runs() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let trains = Vec::from_iter((0..12).map(|nth| train(rng, nth)));
        let mut timetable = written(rng, &trains, 0).timetable();
        let expected = offers(&timetable);
        assert_eq!(timetable.summary().trains, trains.len(), "seed {seed}");
        for _ in 0..3 {
            timetable = written(rng, &trains, 0).booked(&runs(&expected)).after(&timetable);
            assert_eq!(offers(&timetable), expected, "seed {seed}");
            assert_eq!(timetable.merged_runs().count(), 0, "seed {seed}");
        }
    }
}

#[test]
fn no_run_passes_to_another_real_train() {
    let (mut kept, mut dropped) = (0, 0);
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let mut trains = Vec::from_iter((0..12).map(|nth| train(rng, nth)));
        let old = written(rng, &trains, 0).timetable();
        let before = offers(&old);
        // A train that takes the place of another has its route and its name, 13 hours later.
        let mut gone = BTreeSet::new();
        for train in trains.iter_mut().filter(|_| rng.u8(..3) == 0) {
            gone.insert(train.calls[0].2 * 60);
            train.calls.iter_mut().for_each(|call| (call.1, call.2) = (call.1 + 780, call.2 + 780));
        }
        let new = written(rng, &trains, 1_000).booked(&runs(&before)).after(&old);
        let after = offers(&new);
        for offer @ (run, _) in &before {
            if gone.contains(&plan(&old, *run).stops[0].departure_seconds) {
                assert_eq!(new.run(*run), None, "seed {seed}: {offer:?}");
                dropped += 1;
            } else {
                assert!(after.contains(offer), "seed {seed}: {offer:?}");
                kept += 1;
            }
        }
    }
    assert!(kept > 1_000 && dropped > 500, "{kept} and {dropped}");
}
