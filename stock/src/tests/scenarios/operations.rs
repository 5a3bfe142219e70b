//! The commands of operators and timetables.

use super::*;
use crate::{
    Allotment, Buyers, LegLoad, Moved, Name, Names, Places, Rides, Rule, RuleKind, RunState,
    StationPair,
};

impl Story {
    pub(super) fn operate(&mut self, words: &Words) -> String {
        let (allow_displacement, now) = (words.has("displace"), self.now);
        let changes = words.0.split(|&word| word == "and").map(|it| change(&Words(it.to_vec())));
        let outcome = match words.0[..] {
            ["used", name] => return self.used(name),
            ["places", name] => return self.places(name),
            ["load"] => return self.load(),
            ["withdraw", ..] => self.run.replan(None, allow_displacement, now),
            ["import", ..] => {
                let day_start = words.option("day").map_or(START, |it| START + span(it));
                self.run.replan(
                    Some((Arc::new(timetable(words)), day_start)),
                    allow_displacement,
                    now,
                )
            }
            _ => {
                self.requests += 1;
                let id = words.option("id").map_or(self.requests.to_string(), String::from);
                let update = Update {
                    fingerprint: words.fingerprint(),
                    allow_displacement,
                    expected_revision: words.option("revision").map(|it| it.parse().unwrap()),
                    ..update(id, changes.collect())
                };
                self.run.update(update, now, true)
            }
        };
        match outcome.map_err(|rejection| (shout(rejection.reason), rejection.change)) {
            Ok(moved) => describe(&moved),
            Err((reason, None | Some(0))) => reason,
            Err((reason, Some(change))) => format!("{reason} (number {})", change + 1),
        }
    }

    fn used(&self, name: &str) -> String {
        let rule = self.run.stock().plan().rules.iter().position(|rule| rule.name == name);
        self.run.stock().quota_used()[rule.unwrap()].to_string()
    }

    fn places(&self, name: &str) -> String {
        let rule = self.run.stock().plan().rules.iter().find(|rule| rule.name == name).unwrap();
        let seat =
            |place: &Place| label(&Seating { place: Some(place.clone()), ..Seating::default() });
        Vec::from_iter(rule.mentions().seats().iter().map(seat)).join(" ")
    }

    fn load(&self) -> String {
        let sum = |counts: &[u32]| counts.iter().sum::<u32>();
        let leg = |leg: &LegLoad| format!("{}/{}", sum(&leg.taken), sum(&leg.capacity));
        self.run.stock().load().iter().map(leg).collect::<Vec<_>>().join(" ")
    }
}

fn change(words: &Words) -> Change {
    let name = || Name::from(words.0[1]);
    let rule = |kind| {
        let seconds = |key| words.option(key).map(|it| span(it).as_secs() as u32);
        let list = |key: &str| words.list(key).into_iter().map(Name::from).collect();
        let names = |key| Names { only: list(key), except: list(&format!("except-{key}")) };
        let rule = Rule {
            name: name(),
            kind,
            buyers: Buyers { products: names("product"), sellers: names("seller") },
            applies_before_seconds: seconds("start"),
            release_before_seconds: seconds("release"),
        };
        match words.option("count") {
            Some(count) => Change::Allot(Allotment {
                rule,
                count: count.parse().unwrap(),
                class: "second".into(),
            }),
            None => Change::PutRule(rule),
        }
    };
    let ends = |key| -> Vec<_> {
        words.list(key).iter().map(|it| endpoint(&it.split('+').collect::<Vec<_>>())).collect()
    };
    let rides =
        Rides { origins: ends("from"), destinations: ends("to"), and_beyond: words.has("beyond") };
    let places = Places {
        cars: words.list("car").into_iter().map(Name::from).collect(),
        seats: words.list("seat").into_iter().map(seat).collect(),
    };
    let [origin, destination] = ["from", "to"].map(|key| words.option(key).map(Name::from));
    let pair = StationPair { origin, destination };
    match words.0[0] {
        "add-car" => Change::AddCar(Car {
            label: name(),
            kind: "coach".into(),
            sections: vec![section(words.0[2])],
            origin: pair.origin,
            destination: pair.destination,
        }),
        "remove-car" => Change::RemoveCar(name()),
        "swap" => Change::ReplaceConsist(Arc::new(consist(words))),
        "quota" => rule(RuleKind::Quota {
            rides,
            class: words.option("class").map(Name::from),
            max: words.option("max").unwrap().parse().unwrap(),
            per_leg: words.has("per-leg"),
        }),
        "reserve" => rule(RuleKind::Reserve { places, rides }),
        "block" => rule(RuleKind::Block {
            places,
            origin: ends("from").pop(),
            destination: ends("to").pop(),
        }),
        "delete-rule" => Change::DeleteRule(name()),
        "delay" => {
            Change::Delay { origin: pair.origin, seconds: span(words.0[1]).as_secs() as u32 }
        }
        "skip" => Change::SkipStop(name()),
        "cancel-legs" => Change::CancelBetween(pair),
        "reinstate" => Change::Reinstate(pair),
        "suspend" => Change::SetState(RunState::Suspended),
        "resume" => Change::SetState(RunState::Running),
        "cancel-run" => Change::SetState(RunState::Cancelled),
        _ => panic!("cannot read {:?}", words.0),
    }
}

fn describe(moved: &Moved) -> String {
    let mut words = Vec::new();
    for (verb, numbers) in [("reseated", &moved.reseated), ("displaced", &moved.displaced)] {
        words.extend(numbers.first().map(|_| verb.to_string()));
        words.extend(numbers.iter().map(|number| format!("#{}", number.0 + 1)));
    }
    if words.is_empty() { "ok".into() } else { words.join(" ") }
}
