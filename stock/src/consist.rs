//! The cars of a train, and the places in them.

use crate::Name;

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
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Car {
    /// As printed on tickets.
    pub label: Name,
    /// Its type's name in the fleet file.
    pub kind: Name,
    pub sections: Vec<Section>,
}

/// A seat or berth, as printed on a ticket.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub car: Name,
    /// "12F" or "12-lower".
    pub seat: Name,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConsistError {}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Consist {
    cars: Vec<Car>,
    standing: u16,
}

impl Consist {
    /// `standing` is how many may travel without a place on each leg.
    pub fn new(cars: Vec<Car>, standing: u16) -> Result<Consist, ConsistError> {
        Ok(Consist { cars, standing })
    }

    pub fn cars(&self) -> &[Car] {
        &self.cars
    }

    pub fn standing(&self) -> u16 {
        self.standing
    }
}
