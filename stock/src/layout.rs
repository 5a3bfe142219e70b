//! A consist's places, numbered from the front of the train: what each is called, where it is, and
//! the set of places in each class and for each wish.

mod row;

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use hashbrown::HashTable;
use smol_str::{StrExt, ToSmolStr, format_smolstr};

use crate::place_set::{PlaceIndex, PlaceSet};
use crate::{Car, ConsistError, Name, Place, STANDING, Section, SectionError, Spot, limits};
use row::Pattern;

/// A class's position in [`Layout::classes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ClassId(pub(crate) u8);

impl From<ClassId> for usize {
    fn from(class: ClassId) -> usize {
        class.0.into()
    }
}

#[derive(Clone)]
pub(crate) struct Description {
    pub(crate) place: Place,
    pub(crate) class: ClassId,
    pub(crate) features: Vec<Name>,
    pub(crate) spot: Spot,
    /// Its seat letter or berth name.
    name: Name,
}

/// Where a place is. Each field counts on through the whole train.
#[derive(Clone, Copy, Default)]
struct Position {
    car: u16,
    row: u16,
    /// Aisles crossed on the way here, passing along each row in turn.
    aisles: u16,
}

/// How far apart two places are. Less is closer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Spread(u32);

impl Spread {
    /// Each kind of distance outweighs any amount of the one before.
    const AISLE: u32 = 1;
    const PLACE: u32 = 2;
    const ROW: u32 = 1 << 16;
    const CAR: u32 = 1 << 30;

    /// A key that orders by this spread, and in a tie by `other`.
    #[inline]
    pub(crate) fn then(self, other: Spread) -> u64 {
        u64::from(self.0) << u32::BITS | u64::from(other.0)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Layout {
    descriptions: Vec<Description>,
    positions: Vec<Position>,
    has_compartments: bool,
    classes: Vec<Name>,
    /// One for each class but standing.
    class_places: Vec<PlaceSet>,
    /// The keys of these three are in lower case.
    by_car: HashMap<Name, Range<u16>>,
    by_label: HashMap<Place, PlaceIndex>,
    by_wish: HashMap<Name, PlaceSet>,
    /// By the labels as they are printed, which is how every booking has them.
    by_printed_label: HashTable<PlaceIndex>,
    hasher: RandomState,
}

impl Layout {
    pub(crate) fn new(cars: &[Car], has_standing: bool) -> Result<Layout, ConsistError> {
        let mut layout = Layout::default();
        for car in cars {
            if car.label.trim().is_empty() {
                return Err(ConsistError::UnlabelledCar { kind: car.kind.clone() });
            }
            if layout.car(&car.label).is_some() {
                return Err(ConsistError::DuplicateCar { label: car.label.clone() });
            }
            let first = layout.len() as u16;
            layout.add_car(car)?;
            layout.by_car.insert(car.label.to_lowercase_smolstr(), first..layout.len() as u16);
        }
        layout.build_indexes();
        layout.classes.extend(has_standing.then_some(Name::new_static(STANDING)));
        if layout.classes.is_empty() {
            return Err(ConsistError::Empty);
        }
        Ok(layout)
    }

    fn add_car(&mut self, car: &Car) -> Result<(), ConsistError> {
        let mut position = self.positions.last().copied().unwrap_or_default();
        position.car += 1;
        let (mut last, mut numbers) = (Spot::default(), HashSet::default());
        for (index, section) in car.sections.iter().enumerate() {
            let (label, kind) = (&car.label, &car.kind);
            let at_fault = |fault| ConsistError::Section {
                car: label.clone(),
                kind: kind.clone(),
                section: index + 1,
                fault,
            };
            let (pattern, first) = (Pattern::of(section).map_err(at_fault)?, self.len());
            if first.saturating_add(pattern.places()) > limits::PLACES {
                return Err(ConsistError::TooManyPlaces);
            }
            if let Some(&twin) = section.fittings.numbers.iter().find(|it| !numbers.insert(**it)) {
                return Err(at_fault(SectionError::DuplicateNumber(twin)));
            }
            self.add_section(label, section, &pattern, &mut position, &mut last)?;
            row::add_features(&mut self.descriptions[first..], &section.fittings.features)
                .map_err(at_fault)?;
        }
        Ok(())
    }

    /// `last` has the last row and the last compartment of the car so far.
    fn add_section(
        &mut self,
        car: &Name,
        section: &Section,
        pattern: &Pattern,
        position: &mut Position,
        last: &mut Spot,
    ) -> Result<(), ConsistError> {
        let class = self.add_class(&section.class)?;
        let compartment_rows = usize::from(section.fittings.compartment_rows);
        self.has_compartments |= compartment_rows > 0;
        let mut numbers = section.fittings.numbers.iter();
        for (index, row) in pattern.rows().enumerate() {
            (last.row, position.row) = (last.row + 1, position.row + 1);
            last.compartment += u16::from(index.checked_rem(compartment_rows) == Some(0));
            let compartment = if compartment_rows > 0 { last.compartment } else { 0 };
            for column in row {
                position.aisles += u16::from(column.after_aisle);
                let by_row = || format_smolstr!("{}{}{}", last.row, column.joiner, column.name);
                let seat = numbers.next().map_or_else(by_row, ToSmolStr::to_smolstr);
                self.positions.push(*position);
                self.descriptions.push(Description {
                    place: Place { car: car.clone(), seat },
                    class,
                    features: column.features.clone(),
                    spot: Spot { row: last.row, column: column.number, compartment },
                    name: column.name.clone(),
                });
            }
        }
        Ok(())
    }

    fn add_class(&mut self, name: &Name) -> Result<ClassId, ConsistError> {
        if let Some(class) = self.class(name) {
            return Ok(class);
        }
        if self.classes.len() == limits::CLASSES {
            return Err(ConsistError::TooManyClasses);
        }
        self.classes.push(name.clone());
        Ok(ClassId(self.classes.len() as u8 - 1))
    }

    fn build_indexes(&mut self) {
        let none = PlaceSet::empty(self.len());
        self.class_places = vec![none.clone(); self.classes.len()];
        let hash =
            |it: &PlaceIndex| self.hasher.hash_one(&self.descriptions[usize::from(it.0)].place);
        self.by_printed_label.reserve(self.descriptions.len(), hash);
        for (index, description) in (0..).map(PlaceIndex).zip(&self.descriptions) {
            self.class_places[usize::from(description.class.0)].insert(index);
            self.by_label.insert(lower_case(&description.place), index);
            self.by_printed_label.insert_unique(hash(&index), index, hash);
            for wish in description.features.iter().chain([&description.name]) {
                let places = self.by_wish.entry(wish.to_lowercase_smolstr());
                places.or_insert_with(|| none.clone()).insert(index);
            }
        }
    }

    /// How many seats and berths there are.
    pub(crate) fn len(&self) -> usize {
        self.descriptions.len()
    }

    pub(crate) fn places(&self) -> impl Iterator<Item = PlaceIndex> {
        (0..self.len() as u16).map(PlaceIndex)
    }

    pub(crate) fn describe(&self, place: PlaceIndex) -> &Description {
        &self.descriptions[usize::from(place.0)]
    }

    /// Looks a place up by its labels, in either letter case.
    pub(crate) fn find(&self, place: &Place) -> Option<PlaceIndex> {
        let is_printed = |&it: &PlaceIndex| self.describe(it).place == *place;
        let printed = self.by_printed_label.find(self.hasher.hash_one(place), is_printed);
        printed.or_else(|| self.by_label.get(&lower_case(place))).copied()
    }

    /// The places in the car with this label, in either letter case.
    pub(crate) fn car(&self, label: &str) -> Option<impl Iterator<Item = PlaceIndex> + use<>> {
        Some(self.by_car.get(&label.to_lowercase_smolstr())?.clone().map(PlaceIndex))
    }

    pub(crate) fn classes(&self) -> &[Name] {
        &self.classes
    }

    pub(crate) fn class(&self, name: &Name) -> Option<ClassId> {
        self.classes.iter().position(|class| class == name).map(|index| ClassId(index as u8))
    }

    pub(crate) fn class_name(&self, class: ClassId) -> &Name {
        &self.classes[usize::from(class.0)]
    }

    pub(crate) fn class_places(&self) -> &[PlaceSet] {
        &self.class_places
    }

    /// `None` for standing.
    pub(crate) fn places_in(&self, class: ClassId) -> Option<&PlaceSet> {
        self.class_places.get(usize::from(class.0))
    }

    /// The places with a seat letter or feature, in either letter case, if there are any.
    pub(crate) fn places_wished(&self, wish: &str) -> Option<&PlaceSet> {
        if wish.is_empty() { None } else { self.by_wish.get(&wish.to_lowercase_smolstr()) }
    }

    /// The places in `class` that have all of `features`. `None` if there are none.
    pub(crate) fn places_with(&self, class: ClassId, features: &[Name]) -> Option<PlaceSet> {
        let mut places = self.places_in(class)?.clone();
        for feature in features {
            places &= self.places_wished(feature)?;
        }
        (!places.is_empty()).then_some(places)
    }

    pub(crate) fn has_compartments(&self) -> bool {
        self.has_compartments
    }

    pub(crate) fn share_a_compartment(&self, one: PlaceIndex, other: PlaceIndex) -> bool {
        let [one, other] = [one, other].map(|place| {
            (self.positions[usize::from(place.0)].car, self.describe(place).spot.compartment)
        });
        one == other && one.1 != 0
    }

    pub(crate) fn share_a_row(&self, one: PlaceIndex, other: PlaceIndex) -> bool {
        self.positions[usize::from(one.0)].row == self.positions[usize::from(other.0)].row
    }

    /// How far it is from `first` back to `last`: in cars, else in rows, else along their row.
    #[inline]
    pub(crate) fn spread(&self, first: PlaceIndex, last: PlaceIndex) -> Spread {
        let position = |place: PlaceIndex| self.positions[usize::from(place.0)];
        let (front, back) = (position(first), position(last));
        Spread(if front.car != back.car {
            Spread::CAR + u32::from(back.car - front.car)
        } else if front.row != back.row {
            Spread::ROW * u32::from(back.row - front.row)
        } else {
            Spread::PLACE * u32::from(last.0 - first.0)
                + Spread::AISLE * u32::from(front.aisles != back.aisles)
        })
    }
}

fn lower_case(place: &Place) -> Place {
    Place { car: place.car.to_lowercase_smolstr(), seat: place.seat.to_lowercase_smolstr() }
}
