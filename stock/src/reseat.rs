//! Finds room for a run's passengers after its cars or stops have changed.
//!
//! Every party first takes the places that it keeps. The others are seated in the order that they
//! board, which leaves no gaps that a later ride needs. If that leaves somebody over, they are
//! admitted one at a time by rank instead, and a party is displaced only when neither packing the
//! admitted ones afresh nor moving those of lower rank makes room for it.

mod mover;

use crate::{Stock, Time};
pub(crate) use mover::Mover;

/// How many parties may be placed again in search of a tighter packing. Finding the best one is
/// NP-hard, and the run sells nothing meanwhile.
const REPACKING_BUDGET: usize = 200_000;

/// Takes places on an empty `stock` for `parties`, which are in order of rank, and returns those
/// that got them all.
pub(crate) fn seat_all(stock: &mut Stock, mut parties: Vec<Mover>, now: Time) -> Vec<Mover> {
    parties.iter_mut().for_each(|party| party.claim(stock));
    let (mut seated, movers): (Vec<_>, Vec<_>) = parties.into_iter().partition(Mover::is_seated);
    let moved = pack(stock, &movers, now).unwrap_or_else(|| {
        let mut boarding = Boarding {
            stock,
            now,
            before: Vec::new(),
            after: Vec::new(),
            budget: REPACKING_BUDGET,
        };
        boarding.admit_by_rank(movers);
        boarding.after
    });
    seated.extend(moved);
    seated
}

/// Seats all of `movers`, in the order that they board, or takes nothing.
fn pack(stock: &mut Stock, movers: &[Mover], now: Time) -> Option<Vec<Mover>> {
    let mut order: Vec<_> = movers.iter().collect();
    order.sort_by_key(|mover| mover.ride.from());
    let mut trial = stock.clone();
    let seated =
        order.into_iter().map(|mover| mover.seated(&mut trial, now)).collect::<Option<_>>()?;
    *stock = trial;
    Some(seated)
}

/// A train without room for everybody, as it fills.
struct Boarding<'a> {
    stock: &'a mut Stock,
    now: Time,
    /// The admitted parties with only the places that they keep, and with all their places.
    before: Vec<Mover>,
    after: Vec<Mover>,
    budget: usize,
}

impl Boarding<'_> {
    fn admit_by_rank(&mut self, mut movers: Vec<Mover>) {
        let mut left_over = Vec::new();
        movers.reverse();
        while let Some(mover) = movers.pop() {
            if !self.admit(&mover) && !self.admit_before(&mover, &mut movers) {
                mover.release(self.stock);
                left_over.push(mover);
            }
        }
        // Packing afresh may since have opened a gap.
        for mut mover in left_over {
            mover.claim(self.stock);
            if !self.admit_as_things_stand(&mover) {
                mover.release(self.stock);
            }
        }
    }

    fn admit(&mut self, mover: &Mover) -> bool {
        self.admit_as_things_stand(mover) || self.admit_by_repacking(mover)
    }

    fn admit_as_things_stand(&mut self, mover: &Mover) -> bool {
        let Some(seated) = mover.seated(self.stock, self.now) else { return false };
        self.before.push(mover.clone());
        self.after.push(seated);
        true
    }

    fn admit_by_repacking(&mut self, mover: &Mover) -> bool {
        if self.budget < self.before.len() || !mover.has_room_on_each_leg(self.stock) {
            return false;
        }
        self.budget -= self.before.len();
        let mut trial = self.stock.clone();
        self.after.iter().for_each(|party| party.release(&mut trial));
        self.before.iter_mut().for_each(|party| party.claim(&mut trial));
        self.before.push(mover.clone());
        let Some(after) = pack(&mut trial, &self.before, self.now) else {
            self.before.pop();
            return false;
        };
        *self.stock = trial;
        self.after = after;
        true
    }

    /// Lets `mover` have places that `juniors` keep, lowest rank first. They have lost others, and
    /// so have to move or be displaced in any case.
    fn admit_before(&mut self, mover: &Mover, juniors: &mut [Mover]) -> bool {
        let mut yielded = Vec::new();
        let admitted = juniors.iter_mut().filter(|junior| junior.has_places()).any(|junior| {
            junior.release(self.stock);
            yielded.push(junior);
            self.admit_as_things_stand(mover)
        });
        yielded.into_iter().rev().for_each(|junior| junior.claim(self.stock));
        admitted
    }
}
