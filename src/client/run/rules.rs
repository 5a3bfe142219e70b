//! Rules at a terminal: the flag that gives each kind, and the table that shows them.

use jiff::SignedDuration;
use railstock_proto::api::rule::{Block, Kind, Quota, Reserve};
use railstock_proto::api::{Place, Places, Rides, Rule};

use super::fields::{Fields, Parsed};
use crate::client::output::Table;
use crate::client::{clock, parse};

pub(super) const HELP: &str = "  --quota   NAME,max=N[,class=CLASS][,RIDES]
  --reserve NAME,PLACES,RIDES
  --block   NAME,PLACES[,from=STATION][,to=STATION]

  PLACES    car=LABEL*, seat=CAR:SEAT*
  RIDES     from=STATION*, and to=STATION* or to-and-beyond=STATION*; a city will also do
  Any rule also takes release=DURATION, and lapses that long before a ride departs.";

#[derive(clap::Args)]
pub(super) struct Flags {
    /// Cap the tickets for some rides: short,max=20,from=Amberley,to=Cloverdale
    #[arg(long, env = "RAILSTOCK_QUOTA", value_name = "RULE", value_parser = quota)]
    quota: Vec<Rule>,
    /// Keep places for some rides: long,car=5,to-and-beyond=Hazelcombe
    #[arg(long, env = "RAILSTOCK_RESERVE", value_name = "RULE", value_parser = reserve)]
    reserve: Vec<Rule>,
    /// Take places off sale: crew,seat=3:1A,seat=3:1B
    #[arg(long, env = "RAILSTOCK_BLOCK", value_name = "RULE", value_parser = block)]
    block: Vec<Rule>,
}

impl Flags {
    pub(super) fn in_order(self) -> impl Iterator<Item = Rule> {
        let Flags { quota, reserve, block } = self;
        [quota, reserve, block].into_iter().flatten()
    }
}

fn quota(text: &str) -> Parsed<Rule> {
    let fields = Fields::parse(text, &["max", "class", "from", "to", "to-and-beyond", "release"])?;
    let max = fields.one("max")?.and_then(|max| max.parse().ok());
    fields.rule(Kind::Quota(Quota {
        rides: Some(fields.rides()?),
        seat_class: fields.one("class")?.unwrap_or_default(),
        max: Some(max.ok_or("give the most tickets to sell, as max=20")?),
        ..Default::default()
    }))
}

fn reserve(text: &str) -> Parsed<Rule> {
    let fields = Fields::parse(text, &["car", "seat", "from", "to", "to-and-beyond", "release"])?;
    fields.rule(Kind::Reserve(Reserve {
        places: Some(fields.places()?),
        rides: Some(fields.rides()?),
        ..Default::default()
    }))
}

fn block(text: &str) -> Parsed<Rule> {
    let fields = Fields::parse(text, &["car", "seat", "from", "to", "release"])?;
    fields.rule(Kind::Block(Block {
        places: Some(fields.places()?),
        origin: fields.one("from")?.unwrap_or_default(),
        destination: fields.one("to")?.unwrap_or_default(),
        ..Default::default()
    }))
}

impl Fields<'_> {
    fn rides(&self) -> Parsed<Rides> {
        let (exactly, onward) = (self.all("to"), self.all("to-and-beyond"));
        let and_beyond = !onward.is_empty();
        if and_beyond && !exactly.is_empty() {
            return Err("give to= or to-and-beyond=, not both".to_owned());
        }
        let destinations = if and_beyond { onward } else { exactly };
        Ok(Rides { origins: self.all("from"), destinations, and_beyond, ..Default::default() })
    }

    fn places(&self) -> Parsed<Places> {
        let seats = self.all("seat").into_iter().map(|seat| parse::place(&seat));
        let seats = seats.collect::<Result<_, _>>()?;
        let places = Places { cars: self.all("car"), seats, ..Default::default() };
        if places == Places::default() {
            return Err("give its places, as car=3 or seat=3:12F".to_owned());
        }
        Ok(places)
    }

    fn rule(&self, kind: Kind) -> Parsed<Rule> {
        let release = self.one("release")?.map(|text| parse::duration(&text)).transpose()?;
        Ok(Rule {
            name: self.name.to_owned(),
            kind: Some(kind),
            release_before: release.map(clock::wire_duration),
            ..Default::default()
        })
    }
}

pub(super) fn table(rules: &[Rule]) -> Table {
    let mut table = Table::new(["Rule", "Kind", "Of", "Where", "Used", "Lapses"]);
    for rule in rules {
        let none = || "-".to_owned();
        let (kind, subject, mut scope, used) = match &rule.kind {
            Some(Kind::Quota(quota)) => {
                let class =
                    if quota.seat_class.is_empty() { "any class" } else { &quota.seat_class };
                let used = format!("{}/{}", quota.used, quota.max());
                ("quota", class.to_owned(), rides(&quota.rides), used)
            }
            Some(Kind::Reserve(it)) => ("reserve", places(&it.places), rides(&it.rides), none()),
            Some(Kind::Block(it)) => {
                ("block", places(&it.places), stretch(&it.origin, &it.destination), none())
            }
            None => ("unknown", none(), none(), none()),
        };
        if scope.is_empty() {
            scope = "anywhere".to_owned();
        }
        let lapses = rule.release_before.map_or_else(none, |before| {
            format!("{:#} before", SignedDuration::from_secs(before.seconds))
        });
        table.row([&rule.name, kind, &subject, &scope, &used, &lapses]);
    }
    table
}

fn places(places: &Option<Places>) -> String {
    let cars = places.iter().flat_map(|it| &it.cars).map(|label| format!("car {label}"));
    let seats = places.iter().flat_map(|it| &it.seats).map(place);
    cars.chain(seats).collect::<Vec<_>>().join(", ")
}

pub(super) fn place(Place { car, seat, .. }: &Place) -> String {
    format!("{car}:{seat}")
}

fn rides(rides: &Option<Rides>) -> String {
    let Some(Rides { origins, destinations, and_beyond, .. }) = rides else { return String::new() };
    let stretch = stretch(&origins.join(" or "), &destinations.join(" or "));
    if *and_beyond && !destinations.is_empty() { stretch + " and beyond" } else { stretch }
}

pub(super) fn stretch(origin: &str, destination: &str) -> String {
    match (origin, destination) {
        ("", "") => String::new(),
        (_, "") => format!("from {origin}"),
        ("", _) => format!("to {destination}"),
        _ => format!("{origin} to {destination}"),
    }
}
