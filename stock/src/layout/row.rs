//! Checks a section, and reads its row of letters or berths.

use foldhash::HashSet;
use smol_str::{StrExt, ToSmolStr};

use super::Description;
use crate::{Feature, Name, Row, STANDING, Section, SectionError};

const AISLE: char = ' ';

/// One place in every row of a section.
pub(super) struct Column {
    /// The seat letter or berth name.
    pub(super) name: Name,
    /// What a label has between the row number and the name.
    pub(super) joiner: &'static str,
    pub(super) features: Vec<Name>,
    pub(super) after_aisle: bool,
    /// Its position across the car, from 1.
    pub(super) number: u16,
}

/// The shape of a valid section.
pub(super) struct Pattern {
    columns: Vec<Column>,
    places: usize,
}

impl Pattern {
    pub(super) fn of(section: &Section) -> Result<Pattern, SectionError> {
        if section.class.trim().is_empty() {
            return Err(SectionError::NoClass);
        }
        if section.class.eq_ignore_ascii_case(STANDING) {
            return Err(SectionError::StandingClass);
        }
        let columns = match &section.row {
            Row::Seats(letters) => seats(letters)?,
            Row::Berths(names) => {
                names.iter().zip(1..=u16::MAX).map(berth).collect::<Result<_, _>>()?
            }
        };
        let mut names = HashSet::default();
        if let Some(twin) = columns.iter().find(|it| !names.insert(it.name.to_lowercase_smolstr()))
        {
            return Err(SectionError::Duplicate(twin.name.clone()));
        }

        let most = columns.len().saturating_mul(section.rows.into());
        if most == 0 {
            return Err(SectionError::Empty);
        }
        let least = most - columns.len() + 1;
        let places = section.places.map_or(most, usize::from);
        if !(least..=most).contains(&places) {
            return Err(SectionError::BadCut { places, least, most });
        }
        let numbers = section.fittings.numbers.len();
        if numbers != 0 && numbers != places {
            return Err(SectionError::NumberCount { places, numbers });
        }
        Ok(Pattern { columns, places })
    }

    pub(super) fn places(&self) -> usize {
        self.places
    }

    /// The columns of each row. The last may be short.
    pub(super) fn rows(&self) -> impl Iterator<Item = &[Column]> {
        let width = self.columns.len();
        (0..self.places).step_by(width).map(move |at| &self.columns[..width.min(self.places - at)])
    }
}

fn seats(letters: &str) -> Result<Vec<Column>, SectionError> {
    let letters: Vec<char> = letters.chars().collect();
    let seat = |at: usize| {
        let letter = letters[at];
        if !letter.is_alphabetic() {
            return Err(SectionError::NotALetter(letter));
        }
        let sides = [letters[..at].last(), letters.get(at + 1)];
        let (window, aisle) = (sides.contains(&None), sides.contains(&Some(&AISLE)));
        let features = [("window", window), ("aisle", aisle), ("middle", !window && !aisle)]
            .into_iter()
            .filter_map(|(feature, has)| has.then_some(Name::new_static(feature)))
            .collect();
        let after_aisle = sides[0] == Some(&AISLE);
        Ok(Column {
            name: letter.to_smolstr(),
            joiner: "",
            features,
            after_aisle,
            number: at.wrapping_add(1) as u16,
        })
    };
    (0..letters.len()).filter(|&at| letters[at] != AISLE).map(seat).collect()
}

fn berth((name, number): (&Name, u16)) -> Result<Column, SectionError> {
    if name.trim().is_empty() {
        return Err(SectionError::UnnamedBerth);
    }
    Ok(Column {
        name: name.clone(),
        joiner: "-",
        features: vec![name.clone()],
        after_aisle: false,
        number,
    })
}

/// Gives the places of a section the features that name them.
pub(super) fn add_features(
    places: &mut [Description],
    features: &[Feature],
) -> Result<(), SectionError> {
    for Feature { name, places: named } in features {
        let wanted: HashSet<_> = named.iter().map(|it| it.to_lowercase_smolstr()).collect();
        let mut found = HashSet::default();
        for place in places.iter_mut() {
            let own = [&place.place.seat, &place.name].map(|it| it.to_lowercase_smolstr());
            let has_it = wanted.is_empty() || own.iter().any(|it| wanted.contains(it));
            place.features.extend((has_it && !place.features.contains(name)).then(|| name.clone()));
            found.extend(own.into_iter().filter(|_| has_it));
        }
        if let Some(place) = named.iter().find(|it| !found.contains(&it.to_lowercase_smolstr())) {
            return Err(SectionError::UnknownPlace { feature: name.clone(), place: place.clone() });
        }
    }
    Ok(())
}
