//! The fleet file's `[[rule]]` entries: their syntax, and how they become the stock's rules.

use jiff::{Span, SpanRelativeTo};
use railstock_stock::{self as stock, Endpoint, RuleKind};
use serde::Deserialize;
use toml::{Spanned, Value};

use super::source::Source;
use crate::directory::Directory;
use crate::import::ImportError;
use crate::limits;
use crate::text::clip;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    pub(super) name: Spanned<String>,
    quota: Option<Quota>,
    reserve: Option<Reserve>,
    block: Option<Block>,
    release_before: Option<Spanned<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Quota {
    #[serde(default)]
    rides: Rides,
    seat_class: Option<Spanned<String>>,
    max: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reserve {
    places: Places,
    #[serde(default)]
    rides: Rides,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Block {
    places: Places,
    origin: Option<Spanned<String>>,
    destination: Option<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Rides {
    origins: Vec<Spanned<String>>,
    destinations: Vec<Spanned<String>>,
    and_beyond: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Places {
    cars: Vec<Spanned<Value>>,
    seats: Vec<Place>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Place {
    car: Spanned<Value>,
    seat: Spanned<Value>,
}

pub(super) struct RuleReader<'a> {
    pub(super) source: &'a Source<'a>,
    pub(super) directory: &'a Directory,
}

impl RuleReader<'_> {
    pub(super) fn rule(&self, written: &Rule) -> Result<stock::Rule, ImportError> {
        let Rule { name, quota, reserve, block, release_before, .. } = written;
        let kind = match (quota, reserve, block) {
            (Some(quota), None, None) => RuleKind::Quota {
                rides: self.rides(&quota.rides)?,
                per_leg: false,
                class: quota.seat_class.as_ref().map(|it| self.source.name(it)).transpose()?,
                max: quota.max,
            },
            (None, Some(reserve), None) => RuleKind::Reserve {
                places: self.places(name, &reserve.places)?,
                rides: self.rides(&reserve.rides)?,
            },
            (None, None, Some(block)) => RuleKind::Block {
                places: self.places(name, &block.places)?,
                origin: block.origin.as_ref().map(|it| self.endpoint(it)).transpose()?,
                destination: block.destination.as_ref().map(|it| self.endpoint(it)).transpose()?,
            },
            _ => {
                let cause = "a rule needs exactly one of quota, reserve and block";
                return Err(self.source.error(name, cause));
            }
        };
        let release_before_seconds = release_before.as_ref().map(|it| self.seconds(it));
        Ok(stock::Rule {
            release_before_seconds: release_before_seconds.transpose()?,
            ..stock::Rule::new(self.source.name(name)?, kind)
        })
    }

    fn rides(&self, written: &Rides) -> Result<stock::Rides, ImportError> {
        let endpoints = |list: &[Spanned<String>]| {
            if let Some(extra) = list.get(limits::RULE_ENDPOINTS) {
                let what = "stations and cities in a list";
                self.source.line(extra).limit(list.len(), limits::RULE_ENDPOINTS, what)?;
            }
            list.iter().map(|it| self.endpoint(it)).collect::<Result<_, _>>()
        };
        Ok(stock::Rides {
            origins: endpoints(&written.origins)?,
            destinations: endpoints(&written.destinations)?,
            and_beyond: written.and_beyond,
        })
    }

    /// One that the feed lacks matches nothing, so that one fleet file outlasts many feeds.
    fn endpoint(&self, written: &Spanned<String>) -> Result<Endpoint, ImportError> {
        let label = self.source.name(written)?;

        if !self.directory.knows(&label) && !self.directory.knows_city(&label) {
            return Ok(Endpoint { label, stations: Vec::new() });
        }
        self.directory.endpoint(&label).map_err(|fault| self.source.error(written, fault))
    }

    fn places(
        &self,
        rule: &Spanned<String>,
        written: &Places,
    ) -> Result<stock::Places, ImportError> {
        let (line, count) = (self.source.line(rule), written.cars.len() + written.seats.len());
        if count == 0 {
            return Err(line.error("the rule's places name no cars and no seats"));
        }
        line.limit(count, stock::limits::PLACES, "cars and seats in a rule")?;
        let seat = |written: &Place| {
            Ok(stock::Place {
                car: self.source.label(&written.car)?,
                seat: self.source.label(&written.seat)?,
            })
        };
        Ok(stock::Places {
            cars: self.source.labels(&written.cars)?,
            seats: written.seats.iter().map(seat).collect::<Result<_, _>>()?,
        })
    }

    fn seconds(&self, written: &Spanned<Value>) -> Result<u32, ImportError> {
        let text = self.source.text_of(written);
        let span = text.parse::<Span>().ok();
        let duration = span.and_then(|it| it.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
        let seconds = duration.filter(|it| !it.is_negative()).map(|it| it.as_secs());
        seconds.and_then(|seconds| seconds.try_into().ok()).ok_or_else(|| {
            let example = "a duration like \"90m\", \"24h\" or \"2d\"";
            self.source.error(written, format!("{:?} is not {example}", clip(text)))
        })
    }
}
