//! When the live parts of a group's blocks are written again, so that the blocks can go.
//!
//! A block *wastes* the bytes of records that have been replaced. A record that has been added to
//! lies in several blocks, and each further extent counts as waste too, since it takes a read.

use super::directory::Directory;

/// What a further extent counts as.
pub(super) const EXTENT_WASTE: usize = 256;
/// Compacting is worth it once it moves no more than so many bytes for each that is wasted.
const MOVED_PER_WASTED: usize = 2;

/// Evenly spread sales make every group due at once. So one checkpoint moves bytes only in
/// proportion to the waste that it makes, at twice the rate that would keep up.
#[derive(Default)]
pub(super) struct Compactor {
    wasted: usize,
    moved: usize,
}

impl Compactor {
    pub(super) fn note_waste(&mut self, bytes: usize) {
        self.wasted += bytes;
    }

    /// For each of the directory's blocks, whether its records are to be written again.
    pub(super) fn choose(&mut self, directory: &Directory) -> Vec<bool> {
        let blocks = directory.blocks();
        let (mut live, mut chosen) = (vec![0; blocks.len()], vec![false; blocks.len()]);
        let mut waste = 0;
        for extents in directory.entries().map(|(_, location)| location.extents()) {
            waste += extents.len().saturating_sub(1) * EXTENT_WASTE;
            for &[block, _, length] in extents {
                live[block as usize] += length as usize;
                chosen[block as usize] |= extents.len() > 1;
            }
        }
        let mut to_move = 0;
        for ((block, live), is_chosen) in blocks.iter().zip(live).zip(&mut chosen) {
            let dead = (block.bytes as usize).saturating_sub(live);
            *is_chosen |= dead > 0;
            waste += dead;
            to_move += if *is_chosen { live } else { 0 };
        }
        if to_move <= MOVED_PER_WASTED * waste && self.moved <= 2 * MOVED_PER_WASTED * self.wasted {
            self.moved += to_move;
        } else {
            chosen.fill(false);
        }
        chosen
    }
}
