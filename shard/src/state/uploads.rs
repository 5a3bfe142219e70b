//! Staged uploads. A timetable, or the runs of a move, may not fit in one log entry. Its pieces wait
//! here, and take effect together with the command that names them.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use railstock_proto::internal as pb;
use railstock_stock::Time;
use xxhash_rust::xxh3::xxh3_64;

use crate::declined::{Declined, refused};
use crate::key::Key;

/// A piece that is still here after this long has lost its sender.
const KEPT_FOR: Duration = Duration::from_secs(10 * 60);
/// Two of the largest timetables fit.
const STAGED_BYTES: usize = 512 << 20;

#[derive(Default)]
pub(crate) struct Uploads {
    /// The key is the upload and the index of the piece.
    pub(crate) pieces: BTreeMap<(u64, u32), pb::PieceRecord>,
    pub(crate) changed: Vec<Key>,
}

/// All that a shard has of one upload.
#[derive(PartialEq)]
pub(crate) struct Pieces {
    id: u64,
    pieces: Vec<Bytes>,
}

impl Pieces {
    pub(crate) fn join(&self) -> Result<Bytes, Declined> {
        let data = self.pieces.concat();
        let is_whole = xxh3_64(&data) == self.id;
        is_whole.then(|| data.into()).ok_or_else(|| refused("a piece is missing; send them again"))
    }
}

impl Uploads {
    pub(crate) fn stage(&mut self, stage: pb::command::Stage, now: Time) -> Result<(), Declined> {
        if self.pieces.values().map(|staged| staged.piece.len()).sum::<usize>() >= STAGED_BYTES {
            return Err(refused("too much is staged; try again in ten minutes"));
        }
        let record = pb::PieceRecord { staged: now.0, piece: stage.piece };
        self.pieces.insert((stage.upload, stage.index), record);
        self.changed.push(Key::Piece(stage.upload, stage.index));
        Ok(())
    }

    pub(crate) fn pieces_of(&self, upload: &pb::Upload) -> Pieces {
        let staged = self.pieces.range((upload.id, 0)..(upload.id, upload.staged));
        let pieces = staged.map(|(_, staged)| &staged.piece).chain([&upload.rest]);
        Pieces { id: upload.id, pieces: pieces.cloned().collect() }
    }

    pub(crate) fn take(&mut self, upload: pb::Upload) -> Result<Bytes, Declined> {
        let data = self.pieces_of(&upload).join()?;
        self.discard(upload.id);
        Ok(data)
    }

    pub(crate) fn discard(&mut self, upload: u64) {
        self.drop_if(|id, _| id == upload);
    }

    pub(crate) fn next_due(&self) -> Option<Time> {
        self.pieces.values().map(|piece| Time(piece.staged) + KEPT_FOR).min()
    }

    pub(crate) fn drop_abandoned(&mut self, now: Time) {
        self.drop_if(|_, staged| staged + KEPT_FOR <= now);
    }

    fn drop_if(&mut self, unwanted: impl Fn(u64, Time) -> bool) {
        let dropped =
            self.pieces.extract_if(.., |(id, _), piece| unwanted(*id, Time(piece.staged)));
        self.changed.extend(dropped.map(|((id, index), _)| Key::Piece(id, index)));
    }
}
