//! What a run is before anything is sold: where it stops and what it is made of.

use std::sync::Arc;

use crate::{Consist, Name};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Station {
    pub id: Name,
    pub name: Name,
    /// An IANA time zone. The stock only carries it.
    pub zone: Name,
}

/// Times count from the run's day start, so that one plan serves every date.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stop {
    pub station: Arc<Station>,
    pub arrival_seconds: u32,
    pub departure_seconds: u32,
    pub boarding: bool,
    pub alighting: bool,
}

/// Shared by every run that has the same one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The printed numbers, "D3136/D3137".
    pub train: Name,
    /// 2 to [`crate::limits::STOPS`].
    pub stops: Vec<Stop>,
    pub consist: Arc<Consist>,
    /// A ride's sale closes this long before it departs.
    pub close_before_seconds: u32,
}
