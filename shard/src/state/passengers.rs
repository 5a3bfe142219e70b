//! The passengers' records: for each passenger, the bookings on any run in which they may have a ticket.
//!
//! A record only orders the sales to one passenger. A router adds a *claim* for a booking that it has
//! prepared, is given the others, and asks their bookings whether they still stand. So nothing here
//! needs to hear of a refund, an expiry or a change of plan.
//!
//! A passenger hashes to a slot, and moves with it. A slot's claims lie in a table whose lowest free
//! place is filled first, so every replica has the same pages, and new claims share few of them.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use hashbrown::HashTable;
use jiff::civil::Date;
use railstock_proto::internal::{self as pb, Claim};
use railstock_stock::Time;
use railstock_timetable::{RunKey, TrainId};
use xxhash_rust::xxh3::xxh3_64;

use crate::convert::Malformed;
use crate::key::Key;
use crate::ring::Slot;

/// The claims of one passenger on rides that are yet to end.
pub const CLAIMS: usize = 500;
const PAGE_CLAIMS: usize = 32;
/// A claim is kept this long after its ride was to end, in case the train is retimed.
const KEPT_MINUTES: i64 = 24 * 60;
/// About what a claim takes when it is stored.
const STORED_BYTES: u64 = 40;

/// What a claim knows a passenger by. It is never 0, and can never change.
pub fn passenger_hash(id: &str) -> u64 {
    xxh3_64(id.as_bytes()).max(1)
}

/// A run that no timetable has, in the slot of the passenger's record. Writes to the record name it,
/// so they are routed as any other.
pub fn passenger_key(hash: u64) -> RunKey {
    RunKey { train: TrainId(hash as u32), date: Date::ZERO }
}

#[derive(Default)]
pub(crate) struct Passengers {
    by_slot: HashMap<Slot, Table>,
    pub(crate) changed: HashSet<Key>,
}

#[derive(Default)]
pub(crate) struct Table {
    /// Whole pages of them. A free place has the passenger 0.
    claims: Vec<Claim>,
    free: BTreeSet<u32>,
    /// The places that are not free.
    index: HashTable<u32>,
}

impl Table {
    /// Pages must come in order.
    pub(crate) fn add_page(&mut self, page: pb::ClaimsRecord) -> Result<(), Malformed> {
        if page.claims.len() != PAGE_CLAIMS {
            return Err(Malformed::new("a page of claims has the wrong size"));
        }
        for (place, claim) in (self.grow()..).zip(page.claims) {
            self.set(place, claim);
        }
        Ok(())
    }

    /// Adds a page, and returns its first place.
    fn grow(&mut self) -> u32 {
        let first = self.claims.len();
        self.claims.resize(first + PAGE_CLAIMS, Claim::default());
        self.free.extend(first as u32..self.claims.len() as u32);
        first as u32
    }

    /// In order.
    fn places_of(&self, passenger: u64) -> Vec<u32> {
        let is_own = |place: &u32| self.claims[*place as usize].passenger == passenger;
        let mut places = Vec::from_iter(self.index.iter_hash(passenger).copied().filter(is_own));
        places.sort_unstable();
        places
    }

    fn set(&mut self, place: u32, claim: Claim) {
        let Table { claims, free, index } = self;
        let old = std::mem::replace(&mut claims[place as usize], claim);
        if let Ok(entry) = index.find_entry(old.passenger, |it| *it == place) {
            entry.remove();
        }
        if claim.passenger == 0 {
            free.insert(place);
        } else {
            free.remove(&place);
            index.insert_unique(claim.passenger, place, |it| claims[*it as usize].passenger);
        }
    }

    fn pages(&self) -> u32 {
        (self.claims.len() / PAGE_CLAIMS) as u32
    }
}

impl Passengers {
    /// Adds a claim, or renews the one for the same booking, and returns the passenger's others.
    pub(crate) fn claim(&mut self, mut claim: Claim, now: Time) -> pb::answer::Claims {
        let slot = Slot::of(passenger_key(claim.passenger));
        let is_over = |it: &Claim| i64::from(it.arrival_minute) + KEPT_MINUTES < now.0 / 60_000;
        let table = self.by_slot.entry(slot).or_default();
        let mut changed = Vec::new();
        // Looking only before the table doubles keeps the work for each claim constant.
        if table.free.is_empty() && table.pages().is_power_of_two() {
            changed.extend((0..).zip(&table.claims).filter(|(_, it)| is_over(it)).map(|it| it.0));
            changed.iter().for_each(|place| table.set(*place, Claim::default()));
        }

        let (mut others, mut own) = (Vec::new(), None);
        for place in table.places_of(claim.passenger) {
            match table.claims[place as usize] {
                old if old.booking == claim.booking => {
                    // This may be an earlier attempt that has come late.
                    (claim.version, claim.until) =
                        (claim.version.max(old.version), claim.until.max(old.until));
                    claim.is_hold &= old.is_hold;
                    own = Some(place);
                }
                old if is_over(&old) => {}
                old => others.push(old),
            }
        }
        let is_full = own.is_none() && others.len() >= CLAIMS;
        if !is_full {
            let place = own.or(table.free.first().copied()).unwrap_or_else(|| table.grow());
            table.set(place, claim);
            changed.push(place);
        }
        self.changed.extend(changed.into_iter().map(|place| page_key(slot, place)));
        pb::answer::Claims { claims: others, is_full }
    }

    /// A claim that has been renewed meanwhile stays.
    pub(crate) fn drop_claim(&mut self, claim: Claim) {
        let slot = Slot::of(passenger_key(claim.passenger));
        let Some(table) = self.by_slot.get_mut(&slot) else { return };
        let mut places = table.places_of(claim.passenger).into_iter();
        if let Some(place) = places.find(|it| table.claims[*it as usize] == claim) {
            table.set(place, Claim::default());
            self.changed.insert(page_key(slot, place));
        }
    }

    /// For loading a checkpoint.
    pub(crate) fn table(&mut self, slot: Slot) -> &mut Table {
        self.by_slot.entry(slot).or_default()
    }

    /// Takes the table of a slot that has arrived. A late duplicate must not undo later claims.
    pub(crate) fn adopt(&mut self, slot: Slot, table: Table) {
        if let Entry::Vacant(vacant) = self.by_slot.entry(slot) {
            self.changed.extend((0..table.pages()).map(|page| Key::Claims(slot, page)));
            vacant.insert(table);
        }
    }

    /// For a slot that has moved away.
    pub(crate) fn forget(&mut self, slot: Slot) {
        let pages = self.by_slot.remove(&slot).map_or(0, |table| table.pages());
        self.changed.extend((0..pages).map(|page| Key::Claims(slot, page)));
    }

    pub(crate) fn page(&self, slot: Slot, page: u32) -> Option<pb::ClaimsRecord> {
        let claims = self.by_slot.get(&slot)?.claims.chunks(PAGE_CLAIMS).nth(page as usize)?;
        Some(pb::ClaimsRecord { claims: claims.to_vec() })
    }

    pub(crate) fn stored_bytes(&self, slot: Slot) -> u64 {
        self.by_slot.get(&slot).map_or(0, |table| table.claims.len() as u64 * STORED_BYTES)
    }
}

fn page_key(slot: Slot, place: u32) -> Key {
    Key::Claims(slot, place / PAGE_CLAIMS as u32)
}
