//! Builds the fleet file's consists from its car types.

use std::sync::Arc;

use railstock_stock::{Car, Consist, ConsistError, Row, Section};
use toml::Spanned;

use super::source::Source;
use super::syntax::{self, File};
use crate::import::ImportError;
use crate::{RollingStock, limits};

pub(super) fn build(source: &Source, file: &File) -> Result<RollingStock, ImportError> {
    let RollingStock { mut car_types, mut consists } = RollingStock::default();
    for (kind, sections) in &file.cars {
        source.line(kind).limit(car_types.len() + 1, limits::FLEET_ENTRIES, "car types")?;
        car_types.insert(source.name(kind)?, car_sections(source, kind, sections)?);
    }

    for (name, written) in &file.consists {
        source.line(name).limit(consists.len() + 1, limits::FLEET_ENTRIES, "consists")?;
        source.line(name).limit(written.cars.len(), limits::CARS, "cars in a consist")?;
        let cars = (1..).zip(&written.cars).map(|(label, written): (u32, _)| {
            let kind = source.name(written)?;
            let unknown =
                || source.error(written, format!("there is no car {kind:?} under [cars]"));
            let sections = car_types.get(&kind).ok_or_else(unknown)?.clone();
            Ok(Car {
                label: label.to_string().into(),
                kind,
                sections,
                origin: None,
                destination: None,
            })
        });
        let consist =
            Consist::new(cars.collect::<Result<_, _>>()?, written.standing).map_err(|fault| {
                source.error(name, format!("consist {:?}: {fault}", name.get_ref()))
            })?;
        let equal = consists.values().find(|&other| **other == consist).cloned();
        consists.insert(source.name(name)?, equal.unwrap_or_else(|| Arc::new(consist)));
    }
    Ok(RollingStock { car_types, consists })
}

/// Tries the car alone, so that a fault in it is reported at its own line.
fn car_sections(
    source: &Source,
    kind: &Spanned<String>,
    written: &[Spanned<syntax::Section>],
) -> Result<Vec<Section>, ImportError> {
    source.line(kind).limit(written.len(), limits::SECTIONS, "sections in a car")?;
    let sections: Vec<_> =
        written.iter().map(|it| section(source, it)).collect::<Result<_, _>>()?;
    let kind = source.name(kind)?;
    let alone = Car {
        label: kind.clone(),
        kind,
        sections: sections.clone(),
        origin: None,
        destination: None,
    };
    match Consist::new(vec![alone], 0) {
        Err(ConsistError::Section { kind, section, fault, .. }) => Err(source
            .error(&written[section - 1], format!("car {kind:?}, section {section}: {fault}"))),
        // Other faults are those of a whole consist: a car may have no places, for one.
        _ => Ok(sections),
    }
}

fn section(source: &Source, written: &Spanned<syntax::Section>) -> Result<Section, ImportError> {
    let syntax::Section { class, rows, letters, berths, seats } = written.get_ref();
    let row = match (letters, berths) {
        (Some(letters), None) => {
            source.line(written).limit(letters.len(), limits::NAME_BYTES, "bytes in letters")?;
            Row::Seats(letters.into())
        }
        (None, Some(berths)) => {
            source.line(written).limit(berths.len(), limits::BERTHS, "berths in a row")?;
            Row::Berths(berths.iter().map(|berth| source.name(berth)).collect::<Result<_, _>>()?)
        }
        _ => return Err(source.error(written, "a section needs either letters or berths")),
    };
    Ok(Section { class: source.name(class)?, rows: *rows, row, places: *seats })
}
