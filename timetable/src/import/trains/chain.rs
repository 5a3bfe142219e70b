//! The trips that make one run on some dates, and the stops that they have together.

use std::collections::BTreeMap;

use foldhash::HashMap;
use railstock_stock::Name;

use super::ties::{Kind, Tie};
use crate::calendar::DAY_SECONDS;
use crate::import::overlap::{self, Overlap};
use crate::import::stop_times::Visit;
use crate::import::trips::FeedTrip;
use crate::rides::Call;
use crate::{Part, Sharing, limits, numbers};

/// Some trips that all run together, each with the days by which its service date is later than
/// the earliest of theirs. Times count from that one.
pub(super) struct Together<'a> {
    pub(super) trips: &'a [FeedTrip],
    pub(super) days: BTreeMap<usize, i64>,
    pub(super) ties: Vec<Tie>,
}

pub(super) struct Chain {
    /// The trips that follow on from each other, in order.
    pub(super) path: Vec<usize>,
    /// The trips that are copies of those.
    pub(super) copies: Vec<usize>,
    pub(super) visits: Vec<Visit>,
}

/// For each trip, the positions of the chains that have it, in order.
pub(super) type Owners = HashMap<usize, Vec<usize>>;

impl Together<'_> {
    /// A chain for each branch. Every trip is in at least one.
    pub(super) fn chains(&self) -> Vec<Chain> {
        let mut chains = Vec::from_iter(self.paths().into_iter().map(|path| self.joined(path)));
        // The longest is the train, and the others are copies of it.
        chains.sort_by_key(|chain| std::cmp::Reverse(chain.visits.len()));
        let mut copies = self.ties.iter().filter(|tie| tie.kind == Kind::Copy).collect::<Vec<_>>();
        // Two that do not overlap may come to, through a third.
        loop {
            let before = chains.len();
            copies.retain(|tie| !merge_copies(&mut chains, tie));
            if chains.len() == before {
                return chains;
            }
        }
    }

    /// Follows the links from each trip that no path has yet. Where there is a choice, a path takes
    /// the trip that fewest paths have, and then one of its own number.
    fn paths(&self) -> Vec<Vec<usize>> {
        let mut neighbours = HashMap::<(usize, bool), Vec<usize>>::default();
        for &Tie { from, to, .. } in self.ties.iter().filter(|tie| tie.kind == Kind::Continues) {
            neighbours.entry((from, true)).or_default().push(to);
            neighbours.entry((to, false)).or_default().push(from);
        }
        let mut seeds = Vec::from_iter(self.days.keys().copied());
        seeds.sort_by_key(|&trip| self.calls(trip).next().map(|it| it.departure_seconds));

        let (mut paths, mut uses) = (Vec::new(), HashMap::<usize, usize>::default());
        for seed in seeds {
            if uses.contains_key(&seed) {
                continue;
            }
            let mut path = vec![seed];
            for is_onward in [false, true] {
                while let Some(&end) = if is_onward { path.last() } else { path.first() } {
                    let is_namesake =
                        |it: usize| self.trips[it].numbers() == self.trips[seed].numbers();
                    let choice = neighbours.get(&(end, is_onward)).into_iter().flatten().copied();
                    let choice = choice.filter(|it| !path.contains(it));
                    let Some(next) = choice.min_by_key(|&it| (uses.get(&it), !is_namesake(it)))
                    else {
                        break;
                    };
                    let at = if is_onward { path.len() } else { 0 };
                    let is_repeat = path.iter().any(|&trip| self.repeats(trip, next));
                    path.insert(at, next);
                    if is_repeat || !self.fits_a_run(&path) {
                        // The link is cut, or the next path would take the same trips again.
                        path.remove(at);
                        for (one, other, way) in [(end, next, is_onward), (next, end, !is_onward)] {
                            neighbours.entry((one, way)).or_default().retain(|it| *it != other);
                        }
                    }
                }
            }
            path.iter().for_each(|trip| *uses.entry(*trip).or_default() += 1);
            paths.push(path);
        }
        paths
    }

    /// Whether both go from some station to another, as the laps of a ring or a shuttle do. A run
    /// that had both would leave a ride between those in doubt.
    fn repeats(&self, a: usize, b: usize) -> bool {
        let position = |call: Call| self.calls(a).position(|it| it.station == call.station);
        !self.calls(b).filter_map(position).is_sorted_by(|one, next| one >= next)
    }

    fn fits_a_run(&self, path: &[usize]) -> bool {
        let legs: usize = path.iter().map(|&trip| self.trips[trip].visits.len() - 1).sum();
        let days = self.days[&path[path.len() - 1]] - self.days[&path[0]];
        legs < railstock_stock::limits::STOPS && days * DAY_SECONDS <= limits::TRIP_SECONDS.into()
    }

    fn joined(&self, path: Vec<usize>) -> Chain {
        let mut visits = Vec::new();
        for &trip in &path {
            let platforms = self.trips[trip].visits.iter().map(|it| it.platform.clone());
            let own =
                self.calls(trip).zip(platforms).map(|(call, platform)| Visit { call, platform });
            let junction = visits.len().checked_sub(1).map(|end| (end, 0));
            visits = combined(&visits, &Vec::from_iter(own), junction.as_slice());
        }
        Chain { path, copies: Vec::new(), visits }
    }

    fn calls(&self, trip: usize) -> impl DoubleEndedIterator<Item = Call> {
        let seconds = self.days[&trip] * DAY_SECONDS;
        self.trips[trip].visits.iter().map(move |visit| visit.call.later(seconds))
    }

    /// The parts of the chain at `position`, the one that stands for it first.
    pub(super) fn parts(&self, chain: &Chain, position: usize, owners: &Owners) -> Vec<Part> {
        let calls = chain.calls();
        let part = |trip: usize| {
            let ends = [self.calls(trip).next(), self.calls(trip).next_back()];
            let [from, to] = ends.map(|end| end.and_then(|end| overlap::nearest(&calls, &end, 0)));
            let sharing = match owners[&trip][..] {
                [_] => Sharing::Own,
                [first, ..] if first == position => Sharing::First,
                _ => Sharing::Later,
            };
            Part {
                legs: from.unwrap_or(0)..to.unwrap_or(0),
                sharing,
                ..self.trips[trip].part.clone()
            }
        };
        let mut parts = Vec::from_iter(chain.trips().map(part));
        // A copy of the common stretch is merged into one branch, but is no more its own for that.
        let (path, copies) = parts.split_at_mut(chain.path.len());
        for copy in copies {
            let covers =
                |it: &&Part| it.legs.start <= copy.legs.start && copy.legs.end <= it.legs.end;
            copy.sharing = path.iter().find(covers).map_or(copy.sharing, |it| it.sharing);
        }
        parts.sort_by_key(|part| part.sharing != Sharing::Own);
        parts
    }

    /// Each of the path's numbers once, for as long as they fit in a name.
    pub(super) fn printed(&self, chain: &Chain) -> Name {
        let mut names = chain.path.iter().map(|&trip| self.trips[trip].numbers());
        let mut printed = names.next().map(Name::to_string).unwrap_or_default();
        for (piece, number) in names.flat_map(|it| numbers::pieces(it).zip(numbers::read(it))) {
            let known = numbers::read(&printed);
            let longer = match known.last().filter(|_| piece.bytes().all(|it| it.is_ascii_digit()))
            {
                // Fewer digits would be read as the end of the number before.
                Some(last) => format!("{printed}/{:0>1$}", number.serial, last.serial.len()),
                None => format!("{printed}/{piece}"),
            };
            let fits = known.len() < limits::NUMBERS && longer.len() <= limits::NAME_BYTES;
            if fits && !known.iter().any(|it| it.may_be(&number)) {
                printed = longer;
            }
        }
        printed.into()
    }
}

impl Chain {
    pub(super) fn trips(&self) -> impl Iterator<Item = usize> {
        self.path.iter().chain(&self.copies).copied()
    }

    fn has(&self, trip: usize) -> bool {
        self.trips().any(|own| own == trip)
    }

    pub(super) fn calls(&self) -> Vec<Call> {
        self.visits.iter().map(|visit| visit.call).collect()
    }
}

/// Merges a chain that has one end of `tie` with one that has the other, unless they are branches.
/// Returns whether some chain now has both.
fn merge_copies(chains: &mut Vec<Chain>, &Tie { from, to, .. }: &Tie) -> bool {
    if chains.iter().any(|chain| chain.has(from) && chain.has(to)) {
        return true;
    }
    let having = |trip| Vec::from_iter((0..chains.len()).filter(|&at| chains[at].has(trip)));
    let (firsts, seconds) = (having(from), having(to));
    for (&a, &b) in firsts.iter().flat_map(|a| seconds.iter().map(move |b| (a, b))) {
        let (kept, copy) = (a.min(b), a.max(b));
        let overlap = Overlap::in_time(&chains[kept].calls(), &chains[copy].calls(), 0);
        if let Some(overlap) = overlap.filter(|it| !it.branches()) {
            let copy = chains.remove(copy);
            let kept = &mut chains[kept];
            kept.visits = combined(&kept.visits, &copy.visits, &overlap.shared);
            let others = Vec::from_iter(copy.trips().filter(|&trip| !kept.has(trip)));
            kept.copies.extend(others);
            return true;
        }
    }
    false
}

/// The stops of both, of which `shared` are pairs of the same. There the times of `a` count, unless
/// only `b` arrives or goes on.
fn combined(a: &[Visit], b: &[Visit], shared: &[(usize, usize)]) -> Vec<Visit> {
    let (mut visits, mut next) = (Vec::new(), (0, 0));
    for &(i, j) in shared {
        let before = visits.len();
        visits.extend(a[next.0..i].iter().chain(&b[next.1..j]).cloned());
        visits[before..].sort_by_key(|visit| visit.call.arrival_seconds);
        let (mut both, other) = (a[i].clone(), b[j].call);
        let call = &mut both.call;
        match (i > 0, j > 0) {
            (false, true) => {
                (call.arrival_seconds, call.alighting) = (other.arrival_seconds, other.alighting)
            }
            (_, arrives) => call.alighting |= arrives && other.alighting,
        }
        match (i + 1 < a.len(), j + 1 < b.len()) {
            (false, true) => {
                (call.departure_seconds, call.boarding) = (other.departure_seconds, other.boarding)
            }
            (_, goes_on) => call.boarding |= goes_on && other.boarding,
        }
        visits.push(both);
        next = (i + 1, j + 1);
    }
    visits.extend(a[next.0..].iter().chain(&b[next.1..]).cloned());

    // Copies may differ by some minutes, which must not send the train back in time.
    let mut latest = 0;
    for Visit { call, .. } in &mut visits {
        for seconds in [&mut call.arrival_seconds, &mut call.departure_seconds] {
            latest = latest.max(*seconds);
            *seconds = latest;
        }
    }
    visits
}
