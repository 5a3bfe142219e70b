//! Gives stations their ids, so that a station stays the same station from import to import.
//!
//! Bookings, rules and request fingerprints all know a station by its id. So it keeps the id that it
//! first had, and whatever the feed now calls it becomes another name for it.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use railstock_stock::Name;

use super::locations::{Locations, Point};
use super::{Group, WALK_METRES};
use crate::StationEntry;
use crate::import::report::{Report, Topic};
use crate::text::fold_to_string;

/// No station is moved further, unless its name and id say that its position was wrong.
const FAR_METRES: f64 = 5_000.0;

/// How many stations of one name are told apart by their positions.
const NAMESAKES: usize = 1_000;

fn metres(old: &StationEntry, new: &Group) -> Option<f64> {
    old.position.zip(new.head.point).map(|(old, new)| new.metres_to(Point::at(old)))
}

/// How much speaks for an old and a new station's being one. Feeds often number their stops afresh,
/// so an id counts least.
fn score(old: &StationEntry, new: &Group) -> i8 {
    let mut ids = new.all.iter().map(|stop| &stop.id);
    let has_id = ids.any(|id| *id == old.station.id || old.members.binary_search(id).is_ok());
    let has_name = fold_to_string(&old.station.name) == fold_to_string(&new.head.name);
    let of_position = match metres(old, new) {
        Some(..=WALK_METRES) => 2,
        Some(FAR_METRES..) => -2,
        _ => 0,
    };
    i8::from(has_id) + 2 * i8::from(has_name) + of_position
}

/// The positions of the old stations that are worth a score.
struct Index<'a> {
    ids: HashMap<&'a Name, usize>,
    names: HashMap<String, Vec<usize>>,
    /// `None` where several share it.
    positions: HashMap<[i32; 2], Option<usize>>,
}

impl<'a> Index<'a> {
    fn new(old: &'a [StationEntry]) -> Index<'a> {
        let mut index = Index {
            ids: old.iter().map(|entry| &entry.station.id).zip(0..).collect(),
            names: HashMap::default(),
            positions: HashMap::default(),
        };
        for (at, entry) in old.iter().enumerate() {
            index.ids.extend(entry.members.iter().map(|id| (id, at)));
            index.names.entry(fold_to_string(&entry.station.name)).or_default().push(at);
            if let Some(position) = entry.position {
                index.positions.entry(position).and_modify(|it| *it = None).or_insert(Some(at));
            }
        }
        index
    }

    fn like(&self, new: &Group, old: &[StationEntry]) -> HashSet<usize> {
        let by_id = new.all.iter().filter_map(|stop| self.ids.get(&stop.id));
        let namesakes =
            self.names.get(&fold_to_string(&new.head.name)).map_or(&[][..], Vec::as_slice);
        let is_near = |at: &&usize| metres(&old[**at], new).is_some_and(|it| it <= WALK_METRES);
        let by_name =
            namesakes.iter().take(NAMESAKES).filter(|at| namesakes.len() == 1 || is_near(at));
        let by_position = new.head.position.and_then(|position| self.positions.get(&position));
        by_id.chain(by_name).chain(by_position.into_iter().flatten()).copied().collect()
    }
}

/// Returns the id of each group, and for each old station the group that it now is or is a part of.
pub(super) fn assign(
    groups: &[Group],
    old: &[StationEntry],
    locations: &Locations,
    report: &Report,
) -> (Vec<Name>, Vec<Option<usize>>) {
    let (index, mut pairs) = (Index::new(old), Vec::new());
    for (new, group) in groups.iter().enumerate() {
        for was in index.like(group, old) {
            let id = &old[was].station.id;
            let has_its_id = group.all.iter().any(|stop| stop.id == *id);
            let rank = (score(&old[was], group), has_its_id, group.head.id == *id);
            pairs.extend((rank.0 > 0).then_some((Reverse(rank), was, new)));
        }
    }
    pairs.sort_unstable();

    let (mut ids, mut successors) = (vec![None; groups.len()], vec![None; old.len()]);
    for &(_, was, new) in &pairs {
        if ids[new].is_none() && successors[was].is_none() {
            (ids[new], successors[was]) = (Some(old[was].station.id.clone()), Some(new));
        }
    }
    // A station that is left over, and whose name and id another has too, is now a part of that.
    for &(Reverse((score, has_its_id, _)), was, new) in &pairs {
        if has_its_id && score >= 3 {
            successors[was].get_or_insert(new);
        }
    }

    let is_old = |id: &Name| old.binary_search_by(|entry| entry.station.id.cmp(id)).is_ok();
    let is_free = |id: &Name| !is_old(id) && !locations.contains_key(id);
    let ids = ids.into_iter().zip(groups).map(|(kept, Group { head, .. })| {
        let mut variants = (2..).map(|number| Name::from(format!("{}~{number}", head.id)));
        let own = || if is_old(&head.id) { variants.find(is_free) } else { None };
        kept.or_else(own).unwrap_or_else(|| head.id.clone())
    });
    let ids = Vec::from_iter(ids);
    for (id, Group { head, .. }) in ids.iter().zip(groups).filter(|(id, it)| **id != it.head.id) {
        let warning =
            format!("{}, which the feed calls {:?}, has the id {id:?}", head.name, head.id);
        report.warn(Topic::Renamed, head.line, warning);
    }
    (ids, successors)
}
