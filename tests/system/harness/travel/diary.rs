//! A tour's calls and their replies.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use railstock_proto::v1::{self, BookJourneyRequest, BookRequest, Booking, Journey};
use tonic::Status;

use crate::harness::calls::{reason, timed};
use crate::harness::client::{FIRST_TIMEOUT, LONGEST_TIMEOUT, RETRY_PAUSE};
use crate::support::Api;

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "many of them are orders")]
pub(super) enum Call {
    BookJourney(BookJourneyRequest),
    ConfirmJourney(String),
    CancelJourney(String),
    GetJourney(String),
    /// A change of ticket.
    Book(BookRequest),
    Confirm(String),
    Cancel(String),
    Get(String),
}

#[derive(Clone, Debug)]
pub(super) enum Reply {
    Journey(Journey),
    Booking(Box<Booking>),
    Refused(String),
    /// The client gave up, so it may have taken effect or not.
    Unknown,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) sent: Duration,
    pub(super) answered: Duration,
    pub(super) call: Call,
    pub(super) reply: Reply,
}

impl Call {
    /// Of an order.
    pub(super) fn request_id(&self) -> Option<&str> {
        match self {
            Call::BookJourney(request) => Some(&request.request_id),
            Call::Book(request) => Some(&request.request_id),
            _ => None,
        }
    }

    async fn send(&self, router: &Api, limit: Duration) -> Result<Reply, Status> {
        let mut api = router.inventory();
        let journey = |journey: Option<_>| Reply::Journey(journey.unwrap());
        let booking = |booking: Option<_>| Reply::Booking(Box::new(booking.unwrap()));
        Ok(match self.clone() {
            Call::BookJourney(request) => {
                journey(api.book_journey(timed(request, limit)).await?.into_inner().journey)
            }
            Call::ConfirmJourney(journey_id) => {
                let request = timed(v1::ConfirmJourneyRequest { journey_id }, limit);
                journey(api.confirm_journey(request).await?.into_inner().journey)
            }
            Call::CancelJourney(journey_id) => {
                let request = v1::CancelJourneyRequest { journey_id, unless_confirmed: false };
                journey(api.cancel_journey(timed(request, limit)).await?.into_inner().journey)
            }
            Call::GetJourney(journey_id) => {
                let request = timed(v1::GetJourneyRequest { journey_id }, limit);
                journey(api.get_journey(request).await?.into_inner().journey)
            }
            Call::Book(request) => {
                booking(api.book(timed(request, limit)).await?.into_inner().booking)
            }
            Call::Confirm(booking_id) => {
                let request = timed(v1::ConfirmRequest { booking_id }, limit);
                booking(api.confirm(request).await?.into_inner().booking)
            }
            Call::Cancel(booking_id) => {
                let request = v1::CancelRequest { booking_id, all: true, ..Default::default() };
                booking(api.cancel(timed(request, limit)).await?.into_inner().booking)
            }
            Call::Get(booking_id) => {
                let request = timed(v1::GetBookingRequest { booking_id }, limit);
                booking(api.get_booking(request).await?.into_inner().booking)
            }
        })
    }
}

impl Entry {
    /// Those that the reply showed.
    pub(super) fn bookings(&self) -> &[Booking] {
        match &self.reply {
            Reply::Journey(journey) => &journey.bookings,
            Reply::Booking(booking) => std::slice::from_ref(booking),
            Reply::Refused(_) | Reply::Unknown => &[],
        }
    }

    pub(super) fn outcome(&self) -> String {
        match &self.reply {
            Reply::Journey(journey) => format!("journey {:?}", journey.state()).to_lowercase(),
            Reply::Booking(it) if it.replaces.is_empty() => "other booking".into(),
            Reply::Booking(change) => format!("change {:?}", change.state()).to_lowercase(),
            Reply::Refused(reason) => reason.clone(),
            Reply::Unknown => "given up".into(),
        }
    }
}

pub(super) struct Diary {
    epoch: Instant,
    entries: Mutex<Vec<Entry>>,
}

impl Diary {
    pub(super) fn new(epoch: Instant) -> Diary {
        Diary { epoch, entries: Mutex::default() }
    }

    pub(super) fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.entries.lock().unwrap()
    }

    pub(super) fn into_entries(self) -> Vec<Entry> {
        self.entries.into_inner().unwrap()
    }

    /// Goes round the routers until it has an answer, unless it `gives_up` after one attempt.
    pub(super) async fn ask(&self, call: &Call, routers: &[Api], first: usize, gives_up: bool) {
        let (sent, mut limit) = (self.epoch.elapsed(), FIRST_TIMEOUT);
        for router in routers.iter().cycle().skip(first) {
            let reply = call.send(router, limit).await;
            let reply =
                reply.unwrap_or_else(|it| reason(&it).map_or(Reply::Unknown, Reply::Refused));
            if gives_up || !matches!(reply, Reply::Unknown) {
                let answered = self.epoch.elapsed();
                return self.entries().push(Entry { sent, answered, call: call.clone(), reply });
            }
            tokio::time::sleep(RETRY_PAUSE).await;
            limit = LONGEST_TIMEOUT.min(limit * 2);
        }
    }
}
