//! An image is the state, or a part of it, as it was at one log entry: a checkpoint, with the changes
//! since. Snapshots, moves, backups and audits all stream their records from one.

use std::io;

use prost::Message;
use railstock_proto::internal as pb;
use railstock_shard::records::{Changes, Edit, Selection};
use railstock_shard::{ENTRY_BYTES, Key, RecordKey};
use railstock_store::{Checkpoint, CheckpointWriter, corrupt};

use super::local::State;

pub(crate) struct Image {
    checkpoint: Checkpoint,
    selection: Selection,
}

/// Adds a change to a checkpoint. `None` deletes.
pub(crate) fn add_change(
    writer: &mut CheckpointWriter,
    key: RecordKey,
    edit: Option<Edit>,
) -> io::Result<()> {
    let Some(Edit { kept, added }) = edit else { return writer.delete(key) };
    // This record comes first. Version 1 has none, and its folders must open in the first release.
    if key == Key::Version.encode() {
        writer.use_blocks();
    }
    writer.put(key, kept, &added)
}

/// Stores a record of another replica's image.
pub(crate) fn add_record(writer: &mut CheckpointWriter, record: pb::Record) -> io::Result<()> {
    let key = RecordKey::try_from(&*record.key).map_err(corrupt)?;
    add_change(writer, key, Some(Edit { kept: 0, added: record.value }))
}

impl Image {
    pub(crate) fn new(state: &State, selection: Selection) -> Image {
        Image { checkpoint: state.checkpoint.clone(), selection }
    }

    pub(crate) fn of_everything(state: &State) -> Image {
        Image::new(state, Selection::everything(&state.shard, &state.cache))
    }

    /// Gives the records in key order. It blocks.
    pub(crate) fn into_records(self) -> impl Iterator<Item = io::Result<pb::Record>> + Send {
        let Image { checkpoint, selection: Selection { ranges, changes } } = self;
        let stored: Vec<_> = ranges.into_iter().map(|range| checkpoint.keys(range)).collect();
        let mut stored = stored.into_iter().flatten().peekable();
        let mut changes = std::iter::once(changes).flat_map(Changes::encode).peekable();
        let record = |key: RecordKey, value| pb::Record { key: key.to_vec().into(), value };
        std::iter::from_fn(move || {
            while let Some((key, edit)) =
                changes.next_if(|(key, _)| stored.peek().is_none_or(|next| key <= next))
            {
                stored.next_if_eq(&key);
                let value = match edit {
                    None => continue,
                    Some(Edit { kept: 0, added }) => Ok(added),
                    Some(Edit { kept, added }) => checkpoint.read_edited(&key, kept, &added),
                };
                return Some(value.map(|value| record(key, value)));
            }
            let key = stored.next()?;
            Some(checkpoint.read(&key).map(|value| record(key, value)))
        })
    }

    /// The records in groups of a size to send.
    pub(crate) fn into_batches(self) -> impl Iterator<Item = io::Result<Vec<pb::Record>>> + Send {
        let mut records = self.into_records();
        std::iter::from_fn(move || {
            let mut bytes = 0;
            let batch = std::iter::from_fn(|| {
                let record = (bytes < ENTRY_BYTES / 4).then(|| records.next())??;
                bytes += record.as_ref().map_or(0, Message::encoded_len);
                Some(record)
            });
            let batch: io::Result<Vec<_>> = batch.collect();
            batch.map(|batch| (!batch.is_empty()).then_some(batch)).transpose()
        })
    }
}
