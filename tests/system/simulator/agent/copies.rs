//! The agent sells on two trains, and then imports a feed by which they are copies of one.

use std::collections::BTreeSet;

use jiff::ToSpan;
use railstock_proto::v1::{BookRequest, BookingState, Ride};
use rand::random_range;

use super::Agent;
use super::trains::{Run, add_trip};
use crate::support::railway::Files;
use crate::support::{places, sale, seat};

const SEATS: [&str; 2] = ["1:1A", "1:1B"];

pub(super) fn with_copies(mut files: Files) -> Files {
    for (id, number) in [("copy-1", "M1"), ("copy-2", "M2")] {
        add_trip(&mut files, id, number, &[("LAK", 600), ("VI2", 660)]);
    }
    files
}

impl Agent {
    /// It does this once.
    pub(super) async fn merge_copies(&mut self) {
        if !self.files.0["trips.txt"].contains("copy-2,M2") {
            return;
        }
        let date = (Run::random().date + 2.days()).to_string();
        let ride = |train: &str| Ride {
            train: train.into(),
            date: date.clone(),
            origin: "LAK".into(),
            destination: "VI2".into(),
            ..Ride::default()
        };
        let mut sold = Vec::new();
        for train in ["M1", "M2"] {
            let request = BookRequest {
                passengers: vec![seat(SEATS[random_range(0..2)])],
                ..sale(&ride(train))
            };
            let Ok(booking) = self.ask(async |api| api.book(request.clone()).await).await else {
                return;
            };
            sold.push((request, booking));
        }
        self.files = self.files.clone().replace("trips.txt", "copy-2,M2", "copy-2,M1");
        self.import_all().await;

        let mut taken = BTreeSet::new();
        for (request, booking) in &sold {
            let again = self.ask(async |api| api.book(request.clone()).await).await;
            if !again
                .as_ref()
                .is_ok_and(|it| it.id == booking.id && it.state() == BookingState::Confirmed)
            {
                self.breach("a booking outlives the merging of its run", (booking, again));
            }
            taken.extend(places(booking));
        }
        for request in SEATS.map(|_| sale(&ride("M1"))) {
            let Ok(booking) = self.ask(async |api| api.book(request.clone()).await).await else {
                break;
            };
            if !taken.insert(places(&booking).remove(0)) {
                self.breach("no seat is sold twice", (&sold, booking));
            }
        }
        if taken.len() < SEATS.len() {
            self.breach("a merged train sells its other seats", sold);
        }
    }
}
