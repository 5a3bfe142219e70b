//! What the callers have asked for on one day, and what they have been told.

use std::collections::{BTreeMap, BTreeSet};

use railstock_proto::api::{BookRequest, Booking, BookingState, Wait};

use super::promises::{Verdict, require};
use super::snapshot::is_live;
use crate::simulator::report::note_outcome;

#[derive(Default)]
pub(super) struct Diary {
    /// The highest version of each booking that any answer or event has shown.
    pub(super) latest: BTreeMap<String, Booking>,
    /// For each order that was answered, the id of what it made, or `None` if it was refused.
    pub(super) answers: BTreeMap<String, Option<String>>,
    /// For each wait that is over, the option that was served, if one was.
    served: BTreeMap<String, Option<String>>,
    /// The rest were asked for, and may have taken effect whatever the answer was.
    pub(super) changes: BTreeMap<String, BookRequest>,
    pub(super) cancelled_tickets: BTreeSet<(String, u32)>,
    pub(super) cancelled_journeys: BTreeSet<String>,
    pub(super) renamed: BTreeSet<String>,
}

impl Diary {
    pub(super) fn see(&mut self, booking: &Booking) -> Verdict {
        let known = self.latest.get(&booking.id);
        if known.is_none_or(|it| it.version < booking.version) {
            note_news(known, booking);
            self.latest.insert(booking.id.clone(), booking.clone());
        }
        if !booking.wait_id.is_empty() && (is_live(booking) || booking.confirm_time.is_some()) {
            self.note_end(&booking.wait_id, Some(booking.id.clone()))?;
        }
        Ok(())
    }

    pub(super) fn see_wait(&mut self, wait: &Wait) -> Verdict {
        wait.options.iter().try_for_each(|it| self.see(it))?;
        let has_ended = matches!(wait.state(), BookingState::Cancelled | BookingState::Expired);
        match &wait.booking {
            Some(served) => self.note_end(&wait.id, Some(served.id.clone())),
            None if has_ended => self.note_end(&wait.id, None),
            None => Ok(()),
        }
    }

    fn note_end(&mut self, wait_id: &str, served: Option<String>) -> Verdict {
        let first = self.served.entry(wait_id.into()).or_insert_with(|| served.clone());
        require(*first == served, "a wait is served once", (wait_id, &first, &served))
    }

    pub(super) fn note_answer(&mut self, request_id: &str, made: Option<String>) -> Verdict {
        let first = self.answers.entry(request_id.into()).or_insert_with(|| made.clone());
        require(*first == made, "a request has one outcome", (request_id, &first, &made))
    }

    pub(super) fn may_have_cancelled(&self, booking: &Booking, ticket: u32) -> bool {
        self.cancelled_tickets.contains(&(booking.id.clone(), ticket))
            || self.cancelled_journeys.contains(&booking.journey_id)
    }
}

/// Reports which features a booking's new version shows at work.
fn note_news(old: Option<&Booking>, new: &Booking) {
    let was_waiting = old.is_some_and(|it| it.state() == BookingState::Waitlisted);
    let news = [
        (new.state().as_str_name(), true),
        ("WAIT_SERVED", was_waiting && is_live(new) && !new.wait_id.is_empty()),
        ("TICKET_REPLACED", new.tickets.iter().any(|it| !it.replaced_by.is_empty())),
        ("JOURNEY_CHANGED", !new.replaces.is_empty() && !new.journey_id.is_empty()),
    ];
    news.into_iter().filter(|(_, is_so)| *is_so).for_each(|(name, _)| note_outcome(name));
}
