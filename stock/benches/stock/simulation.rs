//! How much of a train each way of choosing seats sells, given the same buyers.
//!
//! Single passengers ask for random rides until they have asked for 130% of the train's seat-legs.
//! 15% of them cancel, at a random later moment. The yardstick is a seller that only counts each
//! leg, as if passengers could change seat at every stop.

use fastrand::Rng;
use railstock_stock::{BookingNumber, Legs, Request, Run};

use crate::{EVERY_TICKET, NOW, first_fit_scan, plan, request};

const LEGS: usize = 15;
const SEATS: usize = 600;
const DEMAND_PERCENT: usize = 130;
const CANCELLED_PERCENT: usize = 15;
const TRAINS: u64 = 200;

pub(crate) fn compare() {
    let trains: Vec<_> = (0..TRAINS).map(demand).collect();
    let plan = plan(LEGS + 1, &[("second", SEATS / 100)]);
    let stock = |max_seat_changes| Placement { run: Run::new(plan.clone(), NOW), max_seat_changes };
    let bound = sold(&trains, || LegCounts([SEATS; LEGS]));
    println!(
        "\nSeat-legs sold on {} stops x {SEATS} seats, {DEMAND_PERCENT}% demand, \
         {CANCELLED_PERCENT}% cancelled, mean of {TRAINS} trains",
        LEGS + 1
    );
    for (name, sold) in [
        ("first fit", sold(&trains, || FirstFit(vec![0; SEATS]))),
        ("best fit", sold(&trains, || stock(0))),
        ("best fit, one seat change", sold(&trains, || stock(1))),
        ("ignoring seat identity", bound),
    ] {
        println!("  {name:<34}{sold:10.1}{:8.2}%", 100.0 * sold / bound);
    }
}

/// A buyer's ride, which is asked for where it first appears, and cancelled if it appears again.
#[derive(Clone, Copy)]
struct Event {
    buyer: usize,
    legs: Legs,
    cancels: bool,
}

fn demand(seed: u64) -> Vec<Event> {
    let mut rng = Rng::with_seed(seed);
    let (mut events, mut asked) = (Vec::new(), 0);
    while asked < SEATS * LEGS * DEMAND_PERCENT / 100 {
        let Some(legs) = Legs::between(rng.usize(..=LEGS), rng.usize(..=LEGS)) else { continue };
        let (buyer, moment) = (events.len(), rng.u32(..));
        events.push((moment, Event { buyer, legs, cancels: false }));
        if rng.usize(..100) < CANCELLED_PERCENT {
            events.push((rng.u32(moment..), Event { buyer, legs, cancels: true }));
        }
        asked += legs.range().len();
    }
    events.sort_by_key(|&(moment, _)| moment);
    events.into_iter().map(|(_, event)| event).collect()
}

/// The seat-legs that are still sold when a train leaves, on average.
fn sold<S: Seller>(trains: &[Vec<Event>], new_seller: impl Fn() -> S) -> f64 {
    let mut seat_legs = 0;
    for events in trains {
        let (mut seller, mut tickets) = (new_seller(), vec![None; events.len()]);
        for &Event { buyer, legs, cancels } in events {
            if !cancels {
                tickets[buyer] = seller.sell(buyer, legs);
                seat_legs += tickets[buyer].map_or(0, |_| legs.range().len());
            } else if let Some(ticket) = tickets[buyer] {
                seller.refund(ticket, legs);
                seat_legs -= legs.range().len();
            }
        }
    }
    seat_legs as f64 / trains.len() as f64
}

trait Seller {
    /// Gives what `refund` needs to find the ticket.
    fn sell(&mut self, buyer: usize, legs: Legs) -> Option<usize>;
    fn refund(&mut self, ticket: usize, legs: Legs);
}

struct LegCounts([usize; LEGS]);

impl Seller for LegCounts {
    fn sell(&mut self, buyer: usize, legs: Legs) -> Option<usize> {
        let left = Some(&mut self.0[legs.range()]).filter(|left| !left.contains(&0))?;
        left.iter_mut().for_each(|left| *left -= 1);
        Some(buyer)
    }

    fn refund(&mut self, _: usize, legs: Legs) {
        self.0[legs.range()].iter_mut().for_each(|left| *left += 1);
    }
}

struct FirstFit(Vec<u128>);

impl Seller for FirstFit {
    fn sell(&mut self, _: usize, legs: Legs) -> Option<usize> {
        first_fit_scan(&mut self.0, legs)
    }

    fn refund(&mut self, seat: usize, legs: Legs) {
        legs.range().for_each(|leg| self.0[seat] &= !(1 << leg));
    }
}

struct Placement {
    run: Run,
    max_seat_changes: u8,
}

impl Seller for Placement {
    fn sell(&mut self, buyer: usize, legs: Legs) -> Option<usize> {
        let request =
            Request { max_seat_changes: self.max_seat_changes, ..request(buyer, legs, 1) };
        self.run.book(request, NOW, false).ok().map(|number| number.0 as usize)
    }

    fn refund(&mut self, number: usize, _: Legs) {
        self.run.cancel(BookingNumber(number as u32), &EVERY_TICKET, NOW).expect("a booking");
    }
}
