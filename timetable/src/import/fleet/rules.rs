//! The fleet file's `[[rule]]` entries: their syntax, and how they become the stock's rules.

use jiff::{Span, SpanRelativeTo};
use railstock_stock::{self as stock, Buyers, Endpoint, Name, Names, RuleKind};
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
    applies_before: Option<Spanned<Value>>,
    release_before: Option<Spanned<Value>>,
}

/// Products, or sellers.
type Labels = Vec<Spanned<Value>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Quota {
    #[serde(default)]
    rides: Rides,
    seat_class: Option<Spanned<String>>,
    max: u32,
    #[serde(default)]
    per_leg: bool,
    #[serde(default)]
    products: Labels,
    #[serde(default)]
    sellers: Labels,
    #[serde(default)]
    except_products: Labels,
    #[serde(default)]
    except_sellers: Labels,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reserve {
    places: Places,
    #[serde(default)]
    rides: Rides,
    #[serde(default)]
    products: Labels,
    #[serde(default)]
    sellers: Labels,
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
    count: Option<Spanned<u32>>,
    seat_class: Option<Spanned<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Place {
    car: Spanned<Value>,
    seat: Spanned<Value>,
}

pub(super) struct Asked {
    pub(super) rule: stock::Rule,
    /// So many places of this class are to be chosen, from those that the rule names if it does.
    pub(super) count: Option<(u32, Name)>,
}

pub(super) struct RuleReader<'a, 'd> {
    pub(super) source: &'a Source<'a>,
    pub(super) directory: &'d Directory,
}

impl RuleReader<'_, '_> {
    pub(super) fn rule(&self, written: &Rule) -> Result<Asked, ImportError> {
        let Rule { name, quota, reserve, block, applies_before, release_before } = written;
        let mut buyers = Buyers::default();
        let (kind, count) = match (quota, reserve, block) {
            (Some(quota), None, None) => {
                buyers.products = self.names(&quota.products, &quota.except_products)?;
                buyers.sellers = self.names(&quota.sellers, &quota.except_sellers)?;
                let class = quota.seat_class.as_ref().map(|it| self.source.name(it)).transpose()?;
                let (rides, Quota { max, per_leg, .. }) = (self.rides(&quota.rides)?, quota);
                (RuleKind::Quota { rides, class, max: *max, per_leg: *per_leg }, None)
            }
            (None, Some(reserve), None) => {
                buyers.products = self.names(&reserve.products, &[])?;
                buyers.sellers = self.names(&reserve.sellers, &[])?;
                let count = self.count(&reserve.places)?;
                let places = self.places(name, &reserve.places)?;
                (RuleKind::Reserve { places, rides: self.rides(&reserve.rides)? }, count)
            }
            (None, None, Some(block)) => {
                let count = self.count(&block.places)?;
                let kind = RuleKind::Block {
                    places: self.places(name, &block.places)?,
                    origin: block.origin.as_ref().map(|it| self.endpoint(it)).transpose()?,
                    destination: block
                        .destination
                        .as_ref()
                        .map(|it| self.endpoint(it))
                        .transpose()?,
                };
                (kind, count)
            }
            _ => {
                let cause = "a rule needs exactly one of quota, reserve and block";
                return Err(self.source.error(name, cause));
            }
        };
        let seconds = |written: &Option<_>| written.as_ref().map(|it| self.seconds(it)).transpose();
        let rule = stock::Rule {
            name: self.source.name(name)?,
            kind,
            buyers,
            applies_before_seconds: seconds(applies_before)?,
            release_before_seconds: seconds(release_before)?,
        };
        Ok(Asked { rule, count })
    }

    fn names(
        &self,
        only: &[Spanned<Value>],
        except: &[Spanned<Value>],
    ) -> Result<Names, ImportError> {
        let name = |(count, written)| {
            let (name, line) = (self.source.label(written)?, self.source.line(written));
            line.limit(count, stock::limits::BUYERS, "products or sellers in a list")?;
            line.limit(name.len(), limits::BUYER_BYTES, "bytes in a product or a seller")?;
            Ok(name)
        };
        let [only, except] = [only, except]
            .map(|list| (1..).zip(list).map(name).collect::<Result<_, ImportError>>());
        Ok(Names { only: only?, except: except? })
    }

    fn count(&self, written: &Places) -> Result<Option<(u32, Name)>, ImportError> {
        match (&written.count, &written.seat_class) {
            (None, None) => Ok(None),
            (None, Some(class)) => Err(self.source.error(class, "seat_class needs a count here")),
            (Some(count), None) => Err(self.source.error(count, "count needs a seat_class")),
            (Some(count), Some(class)) => {
                let (line, count) = (self.source.line(count), *count.get_ref());
                if count == 0 {
                    return Err(line.error("count must be at least 1"));
                }
                line.limit(count as usize, stock::limits::PLACES, "places in a rule")?;
                Ok(Some((count, self.source.name(class)?)))
            }
        }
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
    pub(super) fn endpoint(
        &self,
        written: &Spanned<impl AsRef<str>>,
    ) -> Result<Endpoint, ImportError> {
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
        if count == 0 && written.count.is_none() {
            return Err(
                line.error("the rule's places name no cars and no seats, and have no count")
            );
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
