//! The keys that say to which trips, and on which dates, an entry of the fleet file applies.

use foldhash::HashSet;
use jiff::civil::Date;
use serde::Deserialize;
use toml::de::{DeTable, DeValue};
use toml::{Spanned, Value};

use super::source::{Source, Unread};
use crate::import::ImportError;
use crate::import::services::WEEKDAYS;
use crate::text::{self, clip, fold_to_string};
use crate::{Calendar, Route};

const KEYS: [&str; 7] =
    ["trains", "routes", "route_types", "agencies", "weekdays", "from_date", "to_date"];

type List = Option<Vec<Spanned<Value>>>;

#[derive(Deserialize)]
struct Written {
    trains: List,
    routes: List,
    route_types: List,
    agencies: List,
    weekdays: List,
    from_date: Option<Spanned<Value>>,
    to_date: Option<Spanned<Value>>,
}

/// A list that is `None` matches every trip.
#[derive(PartialEq)]
pub(super) struct Scope {
    pub(super) trains: List,
    /// These three are folded.
    routes: Option<HashSet<String>>,
    route_types: Option<HashSet<String>>,
    agencies: Option<HashSet<String>>,
    pub(super) dates: Calendar,
}

impl Scope {
    /// Returns the scope of an entry, and the entry with only its other keys.
    pub(super) fn take_from<'a>(
        source: &Source<'a>,
        entry: Unread<'a>,
    ) -> Result<(Result<Scope, ImportError>, Unread<'a>), ImportError> {
        let span = entry.span();
        let is_own = |key: &str| KEYS.contains(&key);
        let (own, others): (DeTable, DeTable) =
            source.table(entry)?.into_iter().partition(|it| is_own(it.0.get_ref()));
        let [own, others] = [own, others].map(|it| Spanned::new(span.clone(), DeValue::Table(it)));
        Ok((source.read(own).and_then(|written| Scope::new(source, written)), others))
    }

    fn new(source: &Source, written: Written) -> Result<Scope, ImportError> {
        let folded = |list: &List| {
            let labels = list.as_deref().map(|list| source.labels(list)).transpose()?;
            Ok(labels.map(|labels| labels.iter().map(|it| fold_to_string(it)).collect()))
        };
        for kind in written.route_types.iter().flatten() {
            let text = fold_to_string(source.text_of(kind));
            if text.parse::<u32>().is_err() && text != "rail" && text != "bus" {
                return Err(source.error(kind, "a route type is a number, \"rail\" or \"bus\""));
            }
        }
        Ok(Scope {
            routes: folded(&written.routes)?,
            route_types: folded(&written.route_types)?,
            agencies: folded(&written.agencies)?,
            dates: dates(source, &written)?,
            trains: written.trains,
        })
    }

    pub(super) fn needs_routes(&self) -> bool {
        self.routes.is_some() || self.route_types.is_some() || self.agencies.is_some()
    }

    pub(super) fn has(&self, route: &Route) -> bool {
        let is_among = |list: &Option<HashSet<String>>, names: &[&str]| {
            list.as_ref()
                .is_none_or(|list| names.iter().any(|it| list.contains(&fold_to_string(it))))
        };
        let number = || route.route_type.map(|it| it.to_string()).unwrap_or_default();
        is_among(&self.routes, &[&route.id, &route.short_name, &route.long_name])
            && is_among(&self.agencies, &[&route.agency_id, &route.agency_name])
            && (self.route_types.is_none()
                || is_among(&self.route_types, &[&number(), route.mode().unwrap_or("")]))
    }
}

fn dates(source: &Source, written: &Written) -> Result<Calendar, ImportError> {
    let date = |value: &Spanned<Value>| {
        let text = source.text_of(value);
        let bad = || source.error(value, format!("{:?} is not a date like 2016-03-01", clip(text)));
        text::date(text).ok_or_else(bad)
    };
    let first = written.from_date.as_ref().map_or(Ok(Date::MIN), date)?;
    let last = written.to_date.as_ref().map_or(Ok(Date::MAX), date)?;
    if let Some(date) = written.to_date.as_ref().filter(|_| last < first) {
        return Err(source.error(date, "to_date is before from_date"));
    }
    let mut weekdays = [written.weekdays.is_none(); 7];
    for value in written.weekdays.iter().flatten() {
        let text = fold_to_string(source.text_of(value));
        let is_meant = |day: &usize| {
            text == (day + 1).to_string() || (text.len() >= 3 && WEEKDAYS[*day].starts_with(&text))
        };
        let bad =
            || source.error(value, format!("{:?} is not a weekday like \"mon\"", clip(&text)));
        weekdays[(0..7).find(is_meant).ok_or_else(bad)?] = true;
    }
    Ok(Calendar::weekly(first, last, weekdays))
}
