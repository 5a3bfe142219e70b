//! The flag that gives each kind of rule.

use std::num::NonZeroU32;

use railstock_proto::api::rule::{Block, Kind, Quota, Reserve};
use railstock_proto::api::{Places, Rides, Rule};

use super::fields::{Fields, Parsed};
use crate::client::{clock, parse};

pub(super) const HELP: &str = "  --quota   NAME,max=N[,per=leg][,class=CLASS][,RIDES][,BUYERS]
            [,except-product=PRODUCT*][,except-seller=SELLER*]
  --reserve NAME,PLACES[,RIDES][,BUYERS]
  --block   NAME,PLACES[,from=STATION][,to=STATION]
  PLACES    car=LABEL*, seat=CAR:SEAT*; or count=N,class=CLASS to have free ones chosen
  RIDES     from=STATION*, and to=STATION* or to-and-beyond=STATION*; a city will also do
  BUYERS    product=PRODUCT*, seller=SELLER*
  Any rule also takes start=DURATION and release=DURATION. It applies from, and until, that long
  before a ride departs.";

const PLACES: &[&str] = &["car", "seat", "count", "class"];
const RIDES_AND_BUYERS: &[&str] = &["from", "to", "to-and-beyond", "product", "seller"];
const TIMES: &[&str] = &["start", "release"];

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
    let own = &["max", "per", "class", "except-product", "except-seller"];
    let fields = Fields::parse(text, &[own, RIDES_AND_BUYERS, TIMES].concat())?;
    let per = fields.one("per")?;
    if per.as_ref().is_some_and(|per| per != "leg") {
        return Err("write per=leg, or leave it out to count all rides together".to_owned());
    }
    let max = fields.one("max")?.and_then(|max| max.parse().ok());
    fields.rule(Kind::Quota(Quota {
        rides: Some(fields.rides()?),
        seat_class: fields.one("class")?.unwrap_or_default(),
        max: Some(max.ok_or("give the most tickets to sell, as max=20")?),
        per_leg: per.is_some(),
        products: fields.all("product"),
        sellers: fields.all("seller"),
        except_products: fields.all("except-product"),
        except_sellers: fields.all("except-seller"),
        ..Default::default()
    }))
}

fn reserve(text: &str) -> Parsed<Rule> {
    let fields = Fields::parse(text, &[PLACES, RIDES_AND_BUYERS, TIMES].concat())?;
    fields.rule(Kind::Reserve(Reserve {
        places: Some(fields.places()?),
        rides: Some(fields.rides()?),
        products: fields.all("product"),
        sellers: fields.all("seller"),
        ..Default::default()
    }))
}

fn block(text: &str) -> Parsed<Rule> {
    let fields = Fields::parse(text, &[PLACES, &["from", "to"], TIMES].concat())?;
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
        let count = self.one("count")?.map(|it| it.parse::<NonZeroU32>()).transpose();
        let (count, class) =
            (count.map_err(|_| "give a number of places, as count=40")?, self.one("class")?);
        if count.is_some() != class.is_some() {
            return Err("give count= and class= together, as count=40,class=second".to_owned());
        }
        let (count, seat_class) = (count.map_or(0, u32::from), class.unwrap_or_default());
        let places = Places { cars: self.all("car"), seats, count, seat_class };
        if places == Places::default() {
            return Err("give its places, as car=3, seat=3:12F or count=40,class=second".to_owned());
        }
        Ok(places)
    }

    fn rule(&self, kind: Kind) -> Parsed<Rule> {
        let time = |key| -> Parsed<_> {
            Ok(self
                .one(key)?
                .map(|text| parse::duration(&text))
                .transpose()?
                .map(clock::wire_duration))
        };
        Ok(Rule {
            name: self.name.to_owned(),
            kind: Some(kind),
            applies_before: time("start")?,
            release_before: time("release")?,
            ..Default::default()
        })
    }
}
