//! The fleet file's car types.

use std::collections::BTreeMap;

use railstock_stock::{Car, Consist, ConsistError, Feature, Fittings, Name, Row, Section};
use serde::Deserialize;
use toml::{Spanned, Value};

use super::source::{Source, Unread};
use crate::import::ImportError;
use crate::limits;
use crate::text::clip;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    class: Spanned<String>,
    rows: Option<u16>,
    letters: Option<String>,
    berths: Option<Vec<Spanned<String>>>,
    seats: Option<u16>,
    #[serde(default)]
    numbers: Vec<Spanned<Value>>,
    #[serde(default)]
    features: BTreeMap<Spanned<String>, Spanned<Value>>,
    #[serde(default)]
    compartment_rows: u16,
}

/// Tries the car alone, so that a fault in it is reported at its own line.
pub(super) fn read(
    source: &Source,
    kind: &Name,
    written: Unread,
) -> Result<Vec<Section>, ImportError> {
    let line = source.line(&written);
    let written: Vec<Spanned<Written>> = source.read(written)?;
    line.limit(written.len(), limits::SECTIONS, "sections in a car")?;
    let sections: Vec<_> =
        written.iter().map(|it| section(source, it)).collect::<Result<_, _>>()?;
    let (label, kind) = (kind.clone(), kind.clone());
    let alone = Car { label, kind, sections: sections.clone(), origin: None, destination: None };
    match Consist::new(vec![alone], 0) {
        Err(ConsistError::Section { kind, section, fault, .. }) => Err(source
            .error(&written[section - 1], format!("car {kind:?}, section {section}: {fault}"))),
        // Other faults are those of a whole consist: a car may have no places, for one.
        _ => Ok(sections),
    }
}

fn section(source: &Source, written: &Spanned<Written>) -> Result<Section, ImportError> {
    let Written { class, rows, letters, berths, seats, numbers, features, compartment_rows } =
        written.get_ref();
    let (class, line) = (source.name(class)?, source.line(written));
    let numbers = ranges(source, numbers)?;
    let (rows, row) = match (*rows, letters, berths) {
        (Some(rows), Some(letters), None) => {
            line.limit(letters.len(), limits::NAME_BYTES, "bytes in letters")?;
            (rows, Row::Seats(letters.into()))
        }
        (Some(rows), None, Some(berths)) => {
            line.limit(berths.len(), limits::BERTHS, "berths in a row")?;
            (rows, Row::Berths(berths.iter().map(|it| source.name(it)).collect::<Result<_, _>>()?))
        }
        // Such as bicycle places, which have nothing but a number.
        (None, None, None) if !numbers.is_empty() => {
            (numbers.len() as u16, Row::Berths(vec![class.clone()]))
        }
        (None, ..) => return Err(line.error("a section needs rows, unless it has only numbers")),
        _ => return Err(line.error("a section needs either letters or berths")),
    };
    line.limit(features.len(), limits::FEATURES, "features in a section")?;
    let features = features.iter().map(|(name, places)| feature(source, name, places));
    let features = features.collect::<Result<_, _>>()?;
    let fittings = Fittings { numbers, features, compartment_rows: *compartment_rows };
    Ok(Section { class, rows, row, places: *seats, fittings })
}

/// Each of `written` is a number, or a range such as "11-16", which may count down.
fn ranges(source: &Source, written: &[Spanned<Value>]) -> Result<Vec<u16>, ImportError> {
    let mut numbers = Vec::new();
    for value in written {
        let text = source.text_of(value);
        let bad = || {
            source.error(
                value,
                format!("{:?} is not a number, or a range like \"11-16\"", clip(text)),
            )
        };
        numbers.extend(range(text).ok_or_else(bad)?);
        source.line(value).limit(numbers.len(), railstock_stock::limits::PLACES, "numbers")?;
    }
    Ok(numbers)
}

fn range(text: &str) -> Option<Vec<u16>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let (first, last): (u16, u16) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
    Some(if first <= last { (first..=last).collect() } else { (last..=first).rev().collect() })
}

/// `true` gives it to every place. Otherwise it lists labels, ranges of numbers, letters or berths.
fn feature(
    source: &Source,
    name: &Spanned<String>,
    written: &Spanned<Value>,
) -> Result<Feature, ImportError> {
    let mut places = Vec::new();
    match written.get_ref() {
        Value::Boolean(true) => {}
        Value::Array(list) if !list.is_empty() => {
            for value in list {
                let label = source.label(&Spanned::new(written.span(), value.clone()))?;
                match range(&label) {
                    Some(numbers) => places.extend(numbers.iter().map(|it| it.to_string().into())),
                    None => places.push(label),
                }
                source.line(written).limit(
                    places.len(),
                    limits::FEATURE_PLACES,
                    "places in a feature",
                )?;
            }
        }
        _ => return Err(source.error(written, "a feature is true, or a list of places")),
    }
    Ok(Feature { name: source.name(name)?, places })
}
