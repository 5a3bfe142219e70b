//! Whether a party fits, and whether the real run chose its places well.

use std::ops::Range;

use super::{Booking, Model, Ticket, Who};
use crate::{Passenger, STANDING};

impl Model {
    /// A party's changes must be few enough for each passenger. Where that depends on how they are
    /// shared out, the real run is believed (`is_sold`), and its seats are checked like any others.
    /// So it is for a mixed party, unless there are enough seats that all its members may have.
    pub(super) fn has_room(
        &self,
        party: &[&Passenger],
        booking: &Booking,
        max_changes: usize,
        is_sold: bool,
    ) -> bool {
        let legs = &booking.legs;
        party.iter().all(|one| {
            let size = party.iter().filter(|it| it.class == one.class).count();
            if one.class == STANDING {
                return self.standing_room(legs) >= size;
            }
            let who = booking.who(one);
            if booking.is_mixed() {
                let suits_all = |seat: &usize| {
                    party.iter().all(|it| self.is_sellable(*seat, legs, legs, booking.who(it)))
                };
                return is_sold || self.seats_in(&one.class).filter(suits_all).count() >= size;
            }
            let allowed = if is_sold { max_changes * size } else { max_changes };
            self.sellable(&one.class, legs, who).len() >= size
                || self
                    .fewest_changes(&one.class, size, legs, who)
                    .is_some_and(|changes| changes <= allowed || max_changes >= legs.len() - 1)
        })
    }

    /// The fewest changes that carry `size` passengers, summed over them: each keeps a seat while
    /// it lasts, and then takes the one that lasts longest.
    fn fewest_changes(
        &self,
        class: &str,
        size: usize,
        legs: &Range<usize>,
        who: Who,
    ) -> Option<usize> {
        let (mut taken, mut seatings) = (Vec::new(), 0);
        for leg in legs.clone() {
            let lasts = |&seat: &usize| {
                (leg..legs.end)
                    .take_while(|&it| self.is_sellable(seat, &(it..it + 1), legs, who))
                    .count()
            };
            taken.retain(|&seat| self.is_sellable(seat, &(leg..leg + 1), legs, who));
            while taken.len() < size {
                let others = self.seats_in(class).filter(|seat| !taken.contains(seat));
                taken.push(others.max_by_key(lasts).filter(|seat| lasts(seat) > 0)?);
                seatings += 1;
            }
        }
        Some(seatings - size)
    }

    /// The booking has its seatings, which are not yet marked as sold.
    pub(super) fn check_placement(&self, booking: &Booking) {
        let legs = &booking.legs;
        for ticket in booking.uncancelled() {
            self.check_seatings(ticket, booking);
            let (one, seat) = (&ticket.passenger, self.seat_of(&ticket.seatings[0]));
            for seating in &ticket.seatings {
                let sellable =
                    |seat| self.is_sellable(seat, &seating.legs.range(), legs, booking.who(one));
                assert!(self.seat_of(seating).is_none_or(sellable), "{seating:?} is not for sale");
            }
            if one.place.is_some() {
                assert_eq!((seat, ticket.seatings.len()), (self.named_seat(one), 1));
            }
        }
        if booking.is_mixed() {
            return;
        }
        let who = booking.who(booking.party()[0]);
        for class in self.plan.consist.classes().iter().filter(|&class| class != STANDING) {
            let group: Vec<_> =
                booking.uncancelled().filter(|it| it.passenger.class == *class).collect();
            let changes: usize = group.iter().map(|it| it.seatings.len() - 1).sum();
            if changes > 0 {
                let fewest = self.fewest_changes(class, group.len(), legs, who);
                assert_eq!(Some(changes), fewest, "not the fewest changes of seat");
            } else if !group.is_empty() {
                self.check_choice(&group, legs, who);
            }
        }
    }

    /// They join up into the ride, in the ticket's class, with no more changes than were allowed.
    pub(super) fn check_seatings(&self, ticket: &Ticket, booking: &Booking) {
        let covered = ticket.seatings.iter().flat_map(|it| it.legs.range());
        assert!(covered.eq(booking.legs.clone()), "{:?} is not the ride", ticket.seatings);
        assert!(ticket.seatings.len() <= booking.max_seat_changes + 1, "too many changes of seat");
        for seating in &ticket.seatings {
            let class = self.seat_of(seating).map_or(STANDING, |it| &self.seats[it].view.class);
            assert_eq!(class, ticket.passenger.class);
        }
    }

    /// For passengers of one class, who each keep one seat.
    fn check_choice(&self, group: &[&Ticket], legs: &Range<usize>, who: Who) {
        let has_no_say =
            |it: &Ticket| it.passenger.place.is_none() && it.passenger.prefer.is_empty();
        let given: Vec<_> = group.iter().filter_map(|it| self.seat_of(&it.seatings[0])).collect();
        let free = self.sellable(&group[0].passenger.class, legs, who);
        let is_reserved =
            |&seat: &usize| !self.reservations(&self.seats[seat], legs, legs, who).is_empty();
        let reserved: Vec<_> = free.iter().copied().filter(is_reserved).collect();

        if group.len() > 1 && group.iter().all(|it| has_no_say(it)) {
            let used = given.iter().copied().filter(is_reserved).count();
            assert_eq!(used, reserved.len().min(group.len()), "reserved places go first");
            if reserved.is_empty() || used == group.len() {
                let first_choice = if reserved.is_empty() { &free } else { &reserved };
                let closest = first_choice.windows(group.len()).map(|it| self.spread(it)).min();
                assert_eq!(Some(self.spread(&given)), closest, "could have sat closer");
            }
            return;
        }
        let claimed = |seat| group.iter().zip(&given).any(|it| *it.1 == seat && !has_no_say(it.0));
        for (ticket, &seat) in group.iter().zip(&given).filter(|it| it.0.passenger.place.is_none())
        {
            let meets = |seat: usize| self.seats[seat].meets(&ticket.passenger.prefer);
            if group.len() == 1 {
                let rank = |&&seat: &&usize| {
                    (!meets(seat), !is_reserved(&seat), self.seats[seat].fit(legs))
                };
                assert_eq!(Some(&seat), free.iter().min_by_key(rank), "not the best fit");
            } else if !meets(seat) {
                assert!(
                    free.iter().all(|&it| !meets(it) || claimed(it)),
                    "dropped a wish: {group:?} of {free:?}"
                );
            }
        }
    }

    /// Cars, else rows, else seats from the first to the last.
    fn spread(&self, seats: &[usize]) -> (usize, usize, usize) {
        let (first, last) = (*seats.iter().min().unwrap(), *seats.iter().max().unwrap());
        let (front, back) = (&self.seats[first], &self.seats[last]);
        if front.car != back.car {
            (back.car - front.car, 0, 0)
        } else if front.row() != back.row() {
            (0, back.row() - front.row(), 0)
        } else {
            (0, 0, last - first)
        }
    }
}
