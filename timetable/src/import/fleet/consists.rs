//! Builds the fleet file's consists from its car types.

use std::collections::BTreeMap;
use std::sync::Arc;

use railstock_stock::{Car, Consist, Name, Section};
use serde::Deserialize;
use toml::{Spanned, Value};

use super::source::{Source, Unread};
use crate::import::ImportError;
use crate::import::report::Line;
use crate::limits;

/// By name. `None` is one whose problem has been reported, and which is no news where it is used.
pub(super) type Declared<T> = BTreeMap<Name, Option<T>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    cars: Vec<Spanned<String>>,
    labels: Option<Vec<Spanned<Value>>>,
    #[serde(default)]
    standing: u16,
}

pub(super) fn read(
    source: &Source,
    (name, line): (&Name, Line),
    written: Unread,
    car_types: &Declared<Vec<Section>>,
) -> Result<Option<Arc<Consist>>, ImportError> {
    let Written { cars: kinds, labels, standing } = source.read(written)?;
    line.limit(kinds.len(), limits::CARS, "cars in a consist")?;
    let counted = || Ok((1..=kinds.len()).map(|number| number.to_string().into()).collect());
    let labels: Vec<Name> = labels.map_or_else(counted, |labels| source.labels(&labels))?;
    if labels.len() != kinds.len() {
        let (cars, labels) = (kinds.len(), labels.len());
        return Err(line.error(format!("consist {name:?} has {cars} cars and {labels} labels")));
    }
    let mut cars = Vec::new();
    for (label, written) in labels.into_iter().zip(&kinds) {
        let kind = source.name(written)?;
        let unknown = || source.error(written, format!("there is no car {kind:?} under [cars]"));
        let sections = car_types.get(&kind).ok_or_else(unknown)?.clone();
        cars.push(sections.map(|sections| Car {
            label,
            kind,
            sections,
            origin: None,
            destination: None,
        }));
    }
    let Some(cars) = cars.into_iter().collect() else { return Ok(None) };
    let consist =
        Consist::new(cars, standing).map_err(|it| line.error(format!("consist {name:?}: {it}")))?;
    Ok(Some(Arc::new(consist)))
}
