//! Why a command other than a batch of writes did nothing.

use crate::convert::Malformed;

#[derive(Debug)]
pub(crate) enum Declined {
    /// It may be sent again.
    Busy,
    /// The text is part of the outcome, so changing it is a change to `apply`.
    Refused(String),
}

pub(crate) fn refused(why: &str) -> Declined {
    Declined::Refused(why.to_owned())
}

impl From<Malformed> for Declined {
    fn from(cause: Malformed) -> Declined {
        Declined::Refused(cause.to_string())
    }
}
