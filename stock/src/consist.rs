//! The cars of a train, and the places in them.

use std::fmt;

use crate::layout::Layout;
use crate::rulebook::TableCache;
use crate::{Name, limits};

/// The class of tickets without a place.
pub const STANDING: &str = "standing";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Row {
    /// One seat per letter; a space is the aisle.
    Seats(Name),
    /// One berth per name.
    Berths(Vec<Name>),
}

/// Rows of one class. Rows are numbered on from 1 through the car.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Section {
    pub class: Name,
    pub rows: u16,
    pub row: Row,
    /// Cuts the last row short.
    pub places: Option<u16>,
    pub fittings: Fittings,
}

/// What a section may have beyond its rows. The first release knows none of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fittings {
    /// The label of each place in turn. Without them, a place is labelled by its row and letter.
    pub numbers: Vec<u16>,
    pub features: Vec<Feature>,
    /// How many rows make a compartment. 0 is an open saloon.
    pub compartment_rows: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Feature {
    pub name: Name,
    /// Labels, seat letters or berth names. Empty is every place in the section.
    pub places: Vec<Name>,
}

/// Where a place is in its car, for drawing it. Each counts from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spot {
    pub row: u16,
    /// An aisle takes a column.
    pub column: u16,
    /// 0 in an open saloon.
    pub compartment: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Car {
    /// As printed on tickets.
    pub label: Name,
    /// Its type's name in the fleet file.
    pub kind: Name,
    pub sections: Vec<Section>,
    /// Station ids. It is coupled from the first call at `origin` to the next call at
    /// `destination`; `None` is that end of the route.
    pub origin: Option<Name>,
    pub destination: Option<Name>,
}

/// A seat or berth, as printed on a ticket.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub car: Name,
    /// "12F", "12-lower" or "45".
    pub seat: Name,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in car {}", self.seat, self.car)
    }
}

/// Why some cars do not make a train.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConsistError {
    #[error("it has no seats, berths or standing places")]
    Empty,
    #[error("it has more than {} seats and berths", limits::PLACES)]
    TooManyPlaces,
    #[error("it has more than {} classes", limits::CLASSES)]
    TooManyClasses,
    #[error("a car of type {kind:?} has no label")]
    UnlabelledCar { kind: Name },
    #[error("two cars are labelled {label:?}")]
    DuplicateCar { label: Name },
    /// `section` counts from 1.
    #[error("car {car} ({kind}), section {section}: {fault}")]
    Section { car: Name, kind: Name, section: usize, fault: SectionError },
}

/// What is wrong with one section of a car.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SectionError {
    #[error("it has no class")]
    NoClass,
    #[error("the class {STANDING:?} is kept for tickets without a seat or berth")]
    StandingClass,
    #[error("it needs at least one row, and a seat letter or berth in it")]
    Empty,
    #[error("{0:?} is not a seat letter; use letters, and a space for the aisle")]
    NotALetter(char),
    #[error("a berth has no name")]
    UnnamedBerth,
    #[error("{0:?} appears twice in a row")]
    Duplicate(Name),
    #[error("its rows hold {least} to {most} places, so it cannot be cut to {places}")]
    BadCut { places: usize, least: usize, most: usize },
    #[error("it has {places} places and {numbers} numbers")]
    NumberCount { places: usize, numbers: usize },
    #[error("the car has two places numbered {0}")]
    DuplicateNumber(u16),
    #[error("the feature {feature:?} names {place:?}, which the section lacks")]
    UnknownPlace { feature: Name, place: Name },
}

/// A valid train. Building one works out its layout, so share it rather than build it again.
#[derive(Clone)]
pub struct Consist {
    cars: Vec<Car>,
    standing: u16,
    layout: Layout,
    rule_tables: TableCache,
}

impl Consist {
    /// `standing` is how many may travel without a place on each leg.
    pub fn new(cars: Vec<Car>, standing: u16) -> Result<Consist, ConsistError> {
        let layout = Layout::new(&cars, standing > 0)?;
        Ok(Consist { cars, standing, layout, rule_tables: TableCache::default() })
    }

    pub fn cars(&self) -> &[Car] {
        &self.cars
    }

    pub fn standing(&self) -> u16 {
        self.standing
    }

    /// In order of first appearance, then [`STANDING`] if anyone may stand.
    pub fn classes(&self) -> &[Name] {
        self.layout.classes()
    }

    /// How many each of [`Consist::classes`] carries.
    pub fn capacity(&self) -> Vec<(Name, u32)> {
        let seated = self.layout.class_places().iter().map(|places| places.len() as u32);
        self.classes().iter().cloned().zip(seated.chain([self.standing.into()])).collect()
    }

    /// How many seats and berths it has.
    pub fn places(&self) -> usize {
        self.layout.len()
    }

    /// Whether it has this seat or berth, in either letter case.
    pub fn has(&self, place: &Place) -> bool {
        self.layout.find(place).is_some()
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn rule_tables(&self) -> &TableCache {
        &self.rule_tables
    }
}

// The rest follows from the cars and standing places, so it is neither compared nor printed.
impl PartialEq for Consist {
    fn eq(&self, other: &Consist) -> bool {
        self.standing == other.standing && self.cars == other.cars
    }
}

impl Eq for Consist {}

impl fmt::Debug for Consist {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consist")
            .field("cars", &self.cars)
            .field("standing", &self.standing)
            .finish_non_exhaustive()
    }
}
