//! The cars of a train while an update changes them.
//!
//! A consist takes milliseconds to lay out, and an update may change cars and rules in turn a
//! thousand times. So a rule is checked against each car's own layout, which is worked out once.

use std::slice;

use foldhash::{HashMap, HashSet};
use smol_str::StrExt;

use crate::layout::Layout;
use crate::{Car, Mentions, Name, STANDING, limits};

pub(super) struct Uncoupled {
    cars: Vec<Car>,
    /// Each car's label in lower case.
    labels: Vec<Name>,
    /// By those labels, for the cars that were there when a rule was last checked.
    layouts: HashMap<Name, Layout>,
    /// The position in the update of the last change to them.
    pub(super) last_change: usize,
}

impl Uncoupled {
    pub(super) fn new(cars: &[Car]) -> Uncoupled {
        Uncoupled {
            cars: cars.to_vec(),
            labels: cars.iter().map(|car| car.label.to_lowercase_smolstr()).collect(),
            layouts: HashMap::default(),
            last_change: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.cars.len()
    }

    pub(super) fn into_cars(self) -> Vec<Car> {
        self.cars
    }

    /// In either letter case, as everywhere.
    pub(super) fn find(&self, label: &str) -> Option<usize> {
        let label = label.to_lowercase_smolstr();
        self.labels.iter().position(|it| *it == label)
    }

    pub(super) fn push(&mut self, car: Car) {
        self.labels.push(car.label.to_lowercase_smolstr());
        self.cars.push(car);
    }

    pub(super) fn remove(&mut self, position: usize) {
        self.layouts.remove(&self.labels.remove(position));
        self.cars.remove(position);
    }

    /// Whether they would make a train that has the class, cars and seats that a rule names.
    pub(super) fn have_all(&mut self, mentions: &Mentions, has_standing: bool) -> bool {
        for (car, label) in self.cars.iter().zip(&self.labels) {
            if !self.layouts.contains_key(label) {
                let Ok(layout) = Layout::new(slice::from_ref(car), true) else { return false };
                self.layouts.insert(label.clone(), layout);
            }
        }
        let layouts = || self.layouts.values();
        let classes: HashSet<_> =
            layouts().flat_map(Layout::classes).filter(|it| *it != STANDING).collect();
        let is_train = layouts().map(Layout::len).sum::<usize>() <= limits::PLACES
            && classes.len() <= limits::CLASSES
            && (has_standing || !classes.is_empty());
        let car = |label: &Name| self.layouts.get(&label.to_lowercase_smolstr());
        is_train
            && mentions
                .class
                .is_none_or(|it| classes.contains(it) || has_standing && it == STANDING)
            && mentions.cars().iter().all(|label| car(label).is_some())
            && mentions
                .seats()
                .iter()
                .all(|it| car(&it.car).is_some_and(|car| car.find(it).is_some()))
    }
}
