//! The flags of `railstock run` that change a run. A car or a rule is written `NAME,key=value,…`.

use clap::builder::BoolishValueParser;
use railstock_proto::api::rule::{self, Block, Quota, Reserve};
use railstock_proto::api::update_run_request::Change;
use railstock_proto::api::update_run_request::change::Kind;
use railstock_proto::api::{Car, Places, Rides, Rule, RunState};

use crate::client::{clock, parse};

pub(super) const HELP: &str = "\
Cars and rules (* marks a key that may be repeated):
  --add-car LABEL,type=TYPE[,from=STATION][,to=STATION]
  --quota   NAME,max=N[,class=CLASS][,RIDES]
  --reserve NAME,PLACES,RIDES
  --block   NAME,PLACES[,from=STATION][,to=STATION]

  PLACES    car=LABEL*, seat=CAR:SEAT*
  RIDES     from=STATION*, and to=STATION* or to-and-beyond=STATION*; a city will also do
  Any rule also takes release=DURATION, and lapses that long before a ride departs.

Example:
  railstock run X1 2026-12-26 --add-car 6,type=second --quota short,max=20,to=Cloverdale,release=1d";

#[derive(clap::Args)]
pub(super) struct Changes {
    /// Replace every car with a consist from the fleet file
    #[arg(long, env = "RAILSTOCK_CONSIST", value_name = "NAME")]
    consist: Option<String>,
    /// Take off the car with this label
    #[arg(long, env = "RAILSTOCK_REMOVE_CAR", value_name = "LABEL")]
    remove_car: Vec<String>,
    /// Couple a car, for the whole route or a part of it: 9,type=second,from=Dunlin
    #[arg(long, env = "RAILSTOCK_ADD_CAR", value_name = "CAR", value_parser = car)]
    add_car: Vec<Car>,
    /// Delete the rule with this name
    #[arg(long, env = "RAILSTOCK_DELETE_RULE", value_name = "NAME")]
    delete_rule: Vec<String>,
    /// Cap the tickets for some rides: short,max=20,from=Amberley,to=Cloverdale
    #[arg(long, env = "RAILSTOCK_QUOTA", value_name = "RULE", value_parser = quota)]
    quota: Vec<Rule>,
    /// Keep places for some rides: long,car=5,to-and-beyond=Hazelcombe
    #[arg(long, env = "RAILSTOCK_RESERVE", value_name = "RULE", value_parser = reserve)]
    reserve: Vec<Rule>,
    /// Take places off sale: crew,seat=3:1A,seat=3:1B
    #[arg(long, env = "RAILSTOCK_BLOCK", value_name = "RULE", value_parser = block)]
    block: Vec<Rule>,
    /// Stop new sales; bookings stand
    #[arg(long, env = "RAILSTOCK_SUSPEND", value_parser = BoolishValueParser::new())]
    #[arg(conflicts_with_all = ["resume", "cancel"])]
    suspend: bool,
    /// Sell a suspended or cancelled run again
    #[arg(long, env = "RAILSTOCK_RESUME", value_parser = BoolishValueParser::new())]
    #[arg(conflicts_with = "cancel")]
    resume: bool,
    /// Cancel the run, which displaces every booking
    #[arg(long, env = "RAILSTOCK_CANCEL", value_parser = BoolishValueParser::new())]
    cancel: bool,
}

impl Changes {
    /// Cars come before rules and removals before additions, so that a label can be used again and
    /// a rule can name a new car.
    pub(super) fn in_order(self) -> Vec<Change> {
        let rules = [self.quota, self.reserve, self.block].into_iter().flatten();
        let states = [
            self.suspend.then_some(RunState::Suspended),
            self.resume.then_some(RunState::Running),
            self.cancel.then_some(RunState::Cancelled),
        ];
        (self.consist.into_iter().map(Kind::ReplaceConsist))
            .chain(self.remove_car.into_iter().map(Kind::RemoveCar))
            .chain(self.add_car.into_iter().map(Kind::AddCar))
            .chain(self.delete_rule.into_iter().map(Kind::DeleteRule))
            .chain(rules.map(Kind::PutRule))
            .chain(states.into_iter().flatten().map(|state| Kind::SetState(state.into())))
            .map(|kind| Change { kind: Some(kind) })
            .collect()
    }
}

type Parsed<T> = Result<T, String>;

fn car(text: &str) -> Parsed<Car> {
    let fields = Fields::parse(text, &["type", "from", "to"])?;
    Ok(Car {
        label: fields.name.to_owned(),
        r#type: fields.one("type")?.ok_or("give its type from the fleet file, as type=second")?,
        origin: fields.one("from")?.unwrap_or_default(),
        destination: fields.one("to")?.unwrap_or_default(),
    })
}

fn quota(text: &str) -> Parsed<Rule> {
    let fields = Fields::parse(text, &["max", "class", "from", "to", "to-and-beyond", "release"])?;
    let max = fields.one("max")?.and_then(|max| max.parse().ok());
    fields.rule(rule::Kind::Quota(Quota {
        rides: Some(fields.rides()?),
        seat_class: fields.one("class")?.unwrap_or_default(),
        max: Some(max.ok_or("give the most tickets to sell, as max=20")?),
        used: 0,
    }))
}

fn reserve(text: &str) -> Parsed<Rule> {
    let fields = Fields::parse(text, &["car", "seat", "from", "to", "to-and-beyond", "release"])?;
    fields.rule(rule::Kind::Reserve(Reserve {
        places: Some(fields.places()?),
        rides: Some(fields.rides()?),
    }))
}

fn block(text: &str) -> Parsed<Rule> {
    let fields = Fields::parse(text, &["car", "seat", "from", "to", "release"])?;
    fields.rule(rule::Kind::Block(Block {
        places: Some(fields.places()?),
        origin: fields.one("from")?.unwrap_or_default(),
        destination: fields.one("to")?.unwrap_or_default(),
    }))
}

/// `NAME,key=value,…`, taken apart.
struct Fields<'a> {
    name: &'a str,
    pairs: Vec<(&'a str, &'a str)>,
}

impl<'a> Fields<'a> {
    fn parse(text: &'a str, keys: &[&str]) -> Parsed<Fields<'a>> {
        let mut parts = text.split(',').map(str::trim);
        let name = parts.next().filter(|name| !name.is_empty() && !name.contains('='));
        let name = name.ok_or("begin with a name or label, as in NAME,key=value")?;
        let pair = |part: &'a str| {
            let pair = part.split_once('=');
            let pair = pair.filter(|(key, value)| keys.contains(key) && !value.is_empty());
            pair.ok_or_else(|| format!("{part:?} is not key=value with one of {}", keys.join(", ")))
        };
        Ok(Fields { name, pairs: parts.map(pair).collect::<Parsed<_>>()? })
    }

    fn all(&self, wanted: &str) -> Vec<String> {
        let pairs = self.pairs.iter().filter(|(key, _)| *key == wanted);
        pairs.map(|(_, value)| (*value).to_owned()).collect()
    }

    fn one(&self, key: &str) -> Parsed<Option<String>> {
        let mut values = self.all(key);
        if values.len() > 1 { Err(format!("give {key}= only once")) } else { Ok(values.pop()) }
    }

    fn rides(&self) -> Parsed<Rides> {
        let (exactly, onward) = (self.all("to"), self.all("to-and-beyond"));
        let and_beyond = !onward.is_empty();
        if and_beyond && !exactly.is_empty() {
            return Err("give to= or to-and-beyond=, not both".to_owned());
        }
        let destinations = if and_beyond { onward } else { exactly };
        Ok(Rides { origins: self.all("from"), destinations, and_beyond })
    }

    fn places(&self) -> Parsed<Places> {
        let seats = self.all("seat").into_iter().map(|seat| parse::place(&seat));
        let places = Places { cars: self.all("car"), seats: seats.collect::<Result<_, _>>()? };
        if places == Places::default() {
            return Err("give its places, as car=3 or seat=3:12F".to_owned());
        }
        Ok(places)
    }

    fn rule(&self, kind: rule::Kind) -> Parsed<Rule> {
        let release = self.one("release")?.map(|text| parse::duration(&text)).transpose()?;
        Ok(Rule {
            name: self.name.to_owned(),
            kind: Some(kind),
            release_before: release.map(clock::wire_duration),
        })
    }
}
