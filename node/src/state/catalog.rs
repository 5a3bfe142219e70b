//! Changes to the catalog, which only the first shard holds.

use railstock_proto::internal as pb;
use xxhash_rust::xxh3::xxh3_64;

use super::{Declined, State};

impl State {
    pub(super) fn put_timetable(&mut self, put: pb::command::PutTimetable) -> Result<(), Declined> {
        let parcel = put.timetable.unwrap_or_default();
        let current = &self.catalog.timetable;
        if current.version > 0 && xxh3_64(&current.data) == parcel.id {
            return Ok(());
        }
        // Train ids were chosen against the version that the import began from.
        if current.version != put.replaces {
            return Err(Declined::Refused("another import came first; import again".into()));
        }
        let data = self.parcels.take(parcel)?;
        self.catalog.timetable = pb::TimetableFile { version: put.replaces + 1, data };
        self.timetable_changed = true;
        Ok(())
    }
}
