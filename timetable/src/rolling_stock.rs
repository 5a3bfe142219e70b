//! The fleet file's car types and consists, by the names that operators give them.

use std::collections::BTreeMap;
use std::sync::Arc;

use railstock_stock::{Consist, Name, Section};

use crate::Timetable;
use crate::text::{self, clip};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RollingStock {
    pub car_types: BTreeMap<Name, Vec<Section>>,
    /// Equal ones are shared.
    pub consists: BTreeMap<Name, Arc<Consist>>,
}

impl Timetable {
    /// The error lists those that there are.
    pub fn car_type(&self, name: &str) -> Result<&[Section], String> {
        named(&self.contents.rolling_stock.car_types, "car type", name).map(Vec::as_slice)
    }

    /// The error lists those that there are.
    pub fn consist(&self, name: &str) -> Result<Arc<Consist>, String> {
        named(&self.contents.rolling_stock.consists, "consist", name).cloned()
    }
}

fn named<'a, T>(all: &'a BTreeMap<Name, T>, what: &str, name: &str) -> Result<&'a T, String> {
    all.get(name.trim()).ok_or_else(|| {
        let unknown = format!("the fleet file has no {what} {:?}", clip(name));
        match text::list(all.keys().map(Name::to_string)) {
            known if known.is_empty() => unknown,
            known => format!("{unknown}; it has {known}"),
        }
    })
}
