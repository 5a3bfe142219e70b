//! Sellers' orders, and their changes to their own bookings.

use std::time::{Duration, SystemTime};

use railstock_client::Client;
use railstock_proto::api::batch_book_response::result::Outcome;
use railstock_proto::api::book_journey_request::Part;
use railstock_proto::api::*;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{random, random_bool, random_range, rng};

use super::Market;
use super::callers::Caller;
use super::snapshot::{Demand, LEAD, Snapshot, active_tickets};
use super::trains::{CLASS, PRODUCTS, Run};
use crate::simulator::agent::calls::breach;
use crate::simulator::agent::legs::{Legs, any_legs};
use crate::simulator::agent::{HOUR, SLACK};
use crate::support::duration;

const REFUSAL_MEMORY: Duration = Duration::from_mins(5);
const SHORTAGES: [&str; 3] = ["SOLD_OUT", "NO_THROUGH_SEAT", "QUOTA_REACHED"];

pub(super) type Answer = Result<Booking, String>;

#[derive(Clone, Debug)]
pub(super) struct Order {
    seller: Caller,
    request: BookRequest,
    legs: Legs,
    answer: Answer,
    /// A refusal is replayed at least until then.
    remembered_until: SystemTime,
}

pub(super) fn is_shortage(answer: &Answer) -> bool {
    answer.as_ref().is_err_and(|reason| SHORTAGES.contains(&&reason[..]))
}

impl Market {
    /// Half of the orders have an id that another seller has used, and many have its fields too.
    pub(super) async fn sell(&mut self, run: Run) {
        let (seller, mut legs) = (Caller::any_seller(), any_legs());
        let mut request = self.any_request(run, &legs);
        if let Some(rival) = self.order_of_a_rival(run, seller).filter(|_| random()) {
            request.request_id.clone_from(&rival.request.request_id);
            if random() {
                (request, legs) = (rival.request.clone(), rival.legs.clone());
            }
        }
        let before = self.look(run).await;
        let answer = self.book(seller, &request).await;
        self.note(run, seller, &request, &answer);
        let demand = Demand { seller: seller.name, product: &request.product, legs: legs.clone() };
        let may_be_judged = !run.has_links() && before.is_current();
        if answer == Err("REQUEST_ID_REUSED".into())
            || may_be_judged && !is_foretold(&before, &demand, &request, &answer)
        {
            breach(
                "an order is decided by its own seller's count and cap",
                (seller, request, answer, before),
            );
        }
        let remembered_until = before.now + REFUSAL_MEMORY - SLACK;
        self.record(run).orders.push(Order { seller, request, legs, answer, remembered_until });
    }

    fn order_of_a_rival(&self, run: Run, seller: Caller) -> Option<&Order> {
        let orders = &self.runs[&run].orders;
        let is_unused = |order: &&Order| {
            let mut own = orders.iter().filter(|it| it.seller == seller);
            own.all(|it| it.request.request_id != order.request.request_id)
        };
        orders.iter().filter(is_unused).choose(&mut rng())
    }

    /// Sends every order with some id again, each as its own seller.
    pub(super) async fn retry(&mut self, run: Run) {
        let orders = &self.runs[&run].orders;
        let Some(id) = orders.choose(&mut rng()).map(|it| &it.request.request_id) else { return };
        for order in
            Vec::from_iter(orders.iter().filter(|it| it.request.request_id == *id).cloned())
        {
            if order.answer.is_err() && order.remembered_until < SystemTime::now() + 2 * LEAD {
                continue;
            }
            let again = self.book(order.seller, &order.request).await;
            if again.as_ref().map(|it| &it.id) != order.answer.as_ref().map(|it| &it.id) {
                breach("a retry gets its own seller's answer", (order, again));
            }
            again.into_iter().for_each(|booking| self.see(booking));
        }
    }

    /// A shard whose clock has been far ahead has forgotten them.
    pub(in crate::simulator) fn forget_refusals(&mut self) {
        let orders = self.runs.values_mut().flat_map(|record| &mut record.orders);
        orders.for_each(|order| order.remembered_until = SystemTime::UNIX_EPOCH);
    }

    /// A seller confirms or cancels a booking of its own, or cancels one of its tickets.
    pub(super) async fn amend(&mut self, run: Run) {
        use BookingState::{Confirmed, Held, Waitlisted};
        let before = self.look(run).await;
        let open =
            before.bookings.iter().filter(|it| matches!(it.state(), Held | Confirmed | Waitlisted));
        let Some(booking) = open.choose(&mut rng()) else { return };
        let (routers, seller) = (&self.routers, Caller::named(&booking.seller));
        let (booking_id, journey_id) = (booking.id.clone(), booking.journey_id.clone());
        let changed = match (booking.state(), journey_id.is_empty(), random()) {
            (Held, true, true) => {
                routers.call(seller, ConfirmRequest { booking_id }).await.map(|it| it.booking)
            }
            (Held, false, true) => {
                routers.call(seller, ConfirmJourneyRequest { journey_id }).await.map(|_| None)
            }
            (Held, false, false) => {
                let request = CancelJourneyRequest { journey_id, ..Default::default() };
                routers.call(seller, request).await.map(|_| None)
            }
            (state, ..) => {
                let all = state == Waitlisted || random();
                let one = active_tickets(booking).next().filter(|_| !all).map(|it| it.number);
                let ticket_numbers = Vec::from_iter(one);
                let request =
                    CancelRequest { booking_id, ticket_numbers, all, ..Default::default() };
                routers.call(seller, request).await.map(|it| it.booking)
            }
        };
        if changed.is_err() && !run.has_links() && before.is_current() {
            breach("a seller can change its own booking", (booking, changed));
        }
        changed.into_iter().flatten().for_each(|booking| self.see(booking));
    }

    /// Books a journey on the train that has them, or changes a ticket there.
    pub(super) async fn link(&mut self, run: Run) {
        let runs = Vec::from_iter(Run::on_sale().filter(|it| it.has_links()));
        let run = *runs.iter().find(|it| it.date == run.date).unwrap();
        let request = self.any_request(run, &any_legs());
        let is_replaceable = |it: &&Booking| {
            it.state() == BookingState::Confirmed && runs.iter().any(|run| it.run == self.id(*run))
        };
        let old = self.bookings.values().filter(is_replaceable).choose(&mut rng());
        if let Some(old) = old.filter(|_| random()) {
            let seller = Caller::named(&old.seller);
            let request = BookRequest { replaces: old.id.clone(), ..request };
            let answer = self.book(seller, &request).await;
            if answer == Err("UNKNOWN_BOOKING".into()) {
                breach("a seller can change its own booking", request);
            }
            self.note(run, seller, &request, &answer);
        } else {
            let BookRequest {
                request_id, seat_class, count, product, confirm, hold_duration, ..
            } = request;
            let part = Part { seat_class, count, product, ..Part::default() };
            let part = |run: &Run| Part { ride: self.ride(*run, &any_legs()), ..part.clone() };
            let parts = runs.iter().map(part).collect();
            let request = BookJourneyRequest {
                request_id,
                parts,
                confirm,
                hold_duration,
                ..Default::default()
            };
            let seller = Caller::any_seller();
            let journey = self.routers.call(seller, request).await.ok().and_then(|it| it.journey);
            journey.iter().flat_map(|it| &it.bookings).for_each(|it| self.note_made(seller, it));
        }
        for run in runs {
            self.look(run).await;
        }
    }

    /// A hold for one passenger, under a new id.
    pub(super) fn request(&mut self, run: Run, legs: &Legs) -> BookRequest {
        BookRequest {
            request_id: format!("order-{}", self.next_serial()),
            ride: self.ride(run, legs),
            seat_class: CLASS.into(),
            count: 1,
            hold_duration: duration(random_range(1..=24) * HOUR),
            ..BookRequest::default()
        }
    }

    fn any_request(&mut self, run: Run, legs: &Legs) -> BookRequest {
        let confirm = random_bool(0.3);
        let waits = !confirm && random_bool(0.3);
        BookRequest {
            count: random_range(1..=2),
            product: PRODUCTS.choose(&mut rng()).unwrap().to_string(),
            confirm,
            wait_until: waits.then(|| (SystemTime::now() + 96 * HOUR).into()),
            ..self.request(run, legs)
        }
    }

    /// Alone, or as a batch of one.
    pub(super) async fn book(&self, seller: Caller, request: &BookRequest) -> Answer {
        let attempt = async |client: &Client| {
            if random_bool(0.8) {
                return Ok(client.call(request.clone()).await?.booking.unwrap());
            }
            let mut batch =
                client.call(BatchBookRequest { requests: vec![request.clone()] }).await?;
            match batch.results.remove(0).outcome.unwrap() {
                Outcome::Booking(booking) => Ok(booking),
                Outcome::Failure(failure) => Err(failure.into()),
            }
        };
        self.routers.ask(seller, attempt).await
    }

    /// For the answer to a new request.
    pub(super) fn note(
        &mut self,
        run: Run,
        seller: Caller,
        request: &BookRequest,
        answer: &Answer,
    ) {
        if let Ok(booking) = answer {
            self.note_made(seller, booking);
        } else if is_shortage(answer) {
            self.record(run).refused_passengers += u64::from(request.count);
        }
    }

    fn note_made(&mut self, seller: Caller, booking: &Booking) {
        let old = self.bookings.insert(booking.id.clone(), booking.clone());
        if old.is_some() || booking.seller != seller.name {
            breach("each seller's request makes a booking of its own", (seller, booking, old));
        }
    }
}

fn is_foretold(before: &Snapshot, demand: &Demand, request: &BookRequest, answer: &Answer) -> bool {
    let (party, cap) = (request.count as usize, Caller::named(demand.seller).holds);
    if !request.confirm && cap.is_some_and(|cap| before.unpaid_places(demand.seller) + party > cap)
    {
        return *answer == Err("TOO_MANY_HOLDS".into());
    }
    let fits = party <= before.left(demand);
    let Ok(booking) = answer else {
        return !fits && request.wait_until.is_none() && is_shortage(answer);
    };
    let is_right = |Ticket { product, seatings, .. }: &Ticket| {
        let mut seats = seatings.iter().flat_map(|it| &it.place);
        product == demand.product && seats.all(|it| before.offers(&it.seat, demand))
    };
    fits == (booking.state() != BookingState::Waitlisted) && booking.tickets.iter().all(is_right)
}
