//! Why a run says no.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Reason {
    #[default]
    SoldOut,
    NoThroughSeat,
    PlaceTaken,
    PassengerConflict,
    SaleNotOpen,
    SaleClosed,
    /// The legs are not on this run, or nobody may board or alight at their ends.
    NoSuchRide,
    UnknownClass,
    UnknownPlace,
    /// The place asked for is not of the class asked for.
    PlaceNotInClass,
    UnknownBooking,
    UnknownTicket,
    HoldExpired,
    WrongState,
    HoldTooLong,
    RequestIdReused,
    /// The party is empty, or larger than [`crate::limits::PASSENGERS`].
    PartySize,
    TooManyBookings,
    /// The request was refused, but there is no room to remember that.
    Overloaded,
    QuotaReached,
    SaleSuspended,
    TrainCancelled,
    WaitlistFull,
    WouldDisplace,
    /// A change that makes no sense on this run.
    InvalidChange,
    /// A change that would take the run over one of its [`crate::limits`].
    LimitExceeded,
    /// It changes only with its journey, as far as this run has heard.
    InJourney,
    /// Another booking has locked it, as far as this run has heard.
    BeingReplaced,
    /// A passenger is on an earlier part of the journey at the same time.
    PartsOverlap,
    /// No place of the class, or not the place asked for, has the features that are required.
    UnknownFeature,
    /// The seller would hold more unpaid places than it may.
    TooManyHolds,
    /// The passenger is on another run at that time.
    PassengerElsewhere,
    /// The passenger would have more unpaid holds than the railway allows.
    PassengerHolds,
    /// The passenger's record is full.
    PassengerTickets,
    /// The booking is not at the expected version.
    OtherVersion,
}

impl Reason {
    /// Whether it is for want of places or quota, which waiting may cure.
    pub(crate) fn is_shortage(self) -> bool {
        matches!(self, Reason::SoldOut | Reason::NoThroughSeat | Reason::QuotaReached)
    }

    /// This reason, blamed on the passenger or ticket at `position` in the request.
    pub(crate) fn at(self, position: usize) -> Refusal {
        Refusal { reason: self, subject: u8::try_from(position).unwrap_or(u8::MAX) }
    }
}

/// Small, because a sold-out train remembers very many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Refusal {
    pub reason: Reason,
    /// The position in the request of the passenger, ticket or change at fault, if there is one.
    /// For [`Reason::WouldDisplace`], how many bookings.
    pub subject: u8,
}

impl From<Reason> for Refusal {
    fn from(reason: Reason) -> Refusal {
        reason.at(0)
    }
}
