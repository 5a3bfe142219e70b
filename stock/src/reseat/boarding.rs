//! Fills a train that has no room for everybody, in order of rank.

use std::collections::VecDeque;
use std::slice;

use super::budget::Budget;
use super::{Mover, has_room_on_each_leg, pack};
use crate::{BookingNumber, Stock, Time, Version};

pub(super) struct Boarding<'a> {
    stock: &'a mut Stock,
    now: Time,
    budget: Budget,
    /// The parties whose turn has yet to come, lowest rank first.
    juniors: Vec<Mover>,
    /// The positions of the juniors that keep some of their places, in the same order.
    keepers: VecDeque<usize>,
    /// Whether the juniors have all let go of their places until their own turn.
    all_have_yielded: bool,
    /// The admitted parties with only the places that they keep, and with all their places.
    before: Vec<Mover>,
    after: Vec<Mover>,
}

impl<'a> Boarding<'a> {
    pub(super) fn new(
        stock: &'a mut Stock,
        mut movers: Vec<Mover>,
        version: Version,
        now: Time,
    ) -> Boarding<'a> {
        movers.reverse();
        Boarding {
            budget: Budget::new(stock, version),
            stock,
            now,
            keepers: (0..movers.len()).filter(|&it| movers[it].has_places()).collect(),
            juniors: movers,
            all_have_yielded: false,
            before: Vec::new(),
            after: Vec::new(),
        }
    }

    /// Returns the parties that are seated, and the numbers of the rest.
    pub(super) fn admit_by_rank(mut self) -> (Vec<Mover>, Vec<BookingNumber>) {
        let mut left_over = Vec::new();
        while let Some(mover) = self.next_in_turn() {
            if !self.admit(&mover)
                && !self.admit_by_repacking(&mover)
                && !self.admit_before_juniors(&mover)
            {
                mover.release(self.stock);
                left_over.push(mover);
            }
        }
        // Packing afresh may since have opened a gap.
        let mut unseated = Vec::new();
        for mut mover in left_over {
            mover.claim(self.stock);
            if !self.admit(&mover) {
                mover.release(self.stock);
                unseated.push(mover.number);
            }
        }
        (self.after, unseated)
    }

    fn next_in_turn(&mut self) -> Option<Mover> {
        let mut mover = self.juniors.pop()?;
        self.keepers.pop_back_if(|position| *position == self.juniors.len());
        if self.all_have_yielded {
            mover.claim(self.stock);
        }
        Some(mover)
    }

    fn admit(&mut self, mover: &Mover) -> bool {
        let Some(seated) = mover.seated(self.stock, self.now) else { return false };
        self.budget.note_admitted(mover);
        self.before.push(mover.clone());
        self.after.push(seated);
        true
    }

    fn admit_by_repacking(&mut self, mover: &Mover) -> bool {
        if !self.budget.allows_repacking()
            || !has_room_on_each_leg(self.stock, slice::from_ref(mover))
        {
            return false;
        }
        self.budget.charge_repacking();
        let mut trial = self.stock.clone();
        self.after.iter().for_each(|party| party.release(&mut trial));
        self.before.iter_mut().for_each(|party| party.claim(&mut trial));
        self.before.push(mover.clone());
        let Some(packed) = pack(trial, &self.before, self.now) else {
            self.before.pop();
            return false;
        };
        (*self.stock, self.after) = packed;
        self.budget.note_admitted(mover);
        true
    }

    /// Lets `mover` have places that juniors keep, lowest rank first. They have lost others, and so
    /// have to move or be displaced in any case.
    fn admit_before_juniors(&mut self, mover: &Mover) -> bool {
        let (mut yielded, mut is_admitted) = (Vec::new(), false);
        while !is_admitted && let Some(position) = self.keepers.pop_front() {
            self.juniors[position].release(self.stock);
            yielded.push(position);
            is_admitted = self.admit(mover);
            if !is_admitted && !self.budget.charge_yielding(mover, &self.juniors[position]) {
                self.make_all_yield();
                return self.admit(mover);
            }
        }
        for position in yielded.into_iter().rev() {
            self.juniors[position].claim(self.stock);
            if self.juniors[position].has_places() {
                self.keepers.push_front(position);
            }
        }
        is_admitted
    }

    /// Rank still decides who travels, but a junior may now lose a place that it could have kept.
    fn make_all_yield(&mut self) {
        self.keepers.drain(..).for_each(|position| self.juniors[position].release(self.stock));
        self.all_have_yielded = true;
    }
}
