//! How far checkpoints are behind the changes. A run cannot leave memory until a checkpoint has it,
//! so this decides when one starts, and when writes must wait for it.

use railstock_shard::records;

use super::local::State;

/// A restart loads the run of every write that it replays, so a checkpoint is due at this many
/// changed records, however short the log.
const CHANGED_RECORDS: usize = 100_000;
/// What may await a checkpoint beyond the budget, so that a small budget does not stop sales.
const SPARE_BYTES: u64 = 64 << 20;
/// A larger budget allows a quarter of itself.
const UNSAVED_FEED_BYTES: u64 = 128 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Backlog {
    #[default]
    Slight,
    /// Memory is over the budget, but by too little to hurry.
    Small,
    /// A checkpoint should begin, and not pace itself.
    Due,
    /// The leader delays callers' writes.
    Heavy,
    /// The replica stops applying its log.
    Full,
}

impl Backlog {
    pub(crate) fn of(state: &State, budget_bytes: u64) -> Backlog {
        // Retiming a large run makes an event of each of its records.
        let feed_bytes = state.cache.allowance(UNSAVED_FEED_BYTES.max(budget_bytes / 4));
        let budget_bytes = state.cache.allowance(budget_bytes);
        let [changed_bytes, saving_bytes] = state.cache.unsaved_bytes();
        let unsaved_bytes = (changed_bytes + saving_bytes).min(state.cache.hot_bytes);
        let [changed, saving] = records::unsaved_counts(&state.shard);
        // Each is in percent of the most that may await a checkpoint.
        let fullness = [
            percent_of_records(changed + saving),
            (100 * unsaved_bytes / budget_bytes.saturating_add(SPARE_BYTES)) as usize,
            100 * state.shard.feed().unsaved_bytes() / feed_bytes as usize,
        ];
        let crowded = state.cache.hot_bytes > budget_bytes && changed_bytes > budget_bytes / 2;
        match Backlog::at(fullness.into_iter().fold(0, usize::max)) {
            Backlog::Slight if changed >= CHANGED_RECORDS => Backlog::Due,
            Backlog::Slight if crowded && changed_bytes >= SPARE_BYTES / 8 => Backlog::Due,
            Backlog::Slight if crowded => Backlog::Small,
            backlog => backlog,
        }
    }

    /// A large checkpoint stops pacing itself well before writes must wait for it.
    fn at(percent: usize) -> Backlog {
        match percent {
            200.. => Backlog::Full,
            100.. => Backlog::Heavy,
            65.. => Backlog::Due,
            _ => Backlog::Slight,
        }
    }
}

fn percent_of_records(unsaved: usize) -> usize {
    100 * unsaved / (2 * CHANGED_RECORDS)
}

#[cfg(test)]
mod tests {
    use super::Backlog::*;
    use super::*;

    #[test]
    fn a_large_checkpoint_stops_pacing_itself_before_writes_must_wait() {
        let at = |records| Backlog::at(percent_of_records(records));
        assert_eq!([100_000, 150_000, 200_000, 400_000].map(at), [Slight, Due, Heavy, Full]);
    }
}
