//! Gives plans their rules, with the seats of those that ask for a number of places.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use railstock_stock::{Allotment, Consist, Name, Plan, Reason, Rule};

use super::entries::Entries;
use super::rules::Asked;
use super::{counted, mentions};
use crate::import::report::{self, Report, Topic};
use crate::{Calendar, Listing, limits, text};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Flaw {
    /// The rule's.
    position: usize,
    text: String,
    /// It fails the import.
    is_grave: bool,
}

/// All that the choice of seats depends on: the consist, the stations and the rules' positions.
type Setting = (*const Consist, Vec<Name>, Vec<usize>);

/// It notes which entries it has used, and what was wrong with them.
pub(super) struct Rulebook<'a> {
    pub(super) entries: Entries<'a, Asked>,
    /// Whether any of them asks for a number of places.
    pub(super) has_counts: bool,
    /// A nation has far fewer settings than trips. The fleet file outlives the pointers in them.
    chosen: HashMap<Setting, (Vec<Rule>, Vec<Flaw>)>,
    /// The same with the rules that a run had before.
    kept: HashMap<(Setting, Vec<Rule>), Vec<Rule>>,
    /// The work that has gone into choosing seats.
    steps: usize,
    used: BTreeSet<usize>,
    /// With the trains on which the rule has it.
    flaws: BTreeMap<Flaw, BTreeSet<Name>>,
}

impl<'a> Rulebook<'a> {
    pub(super) fn new(entries: Entries<'a, Asked>) -> Rulebook<'a> {
        let (chosen, kept, steps, used, flaws) = Default::default();
        let has_counts = entries.iter().any(|entry| entry.value.count.is_some());
        Rulebook { entries, has_counts, chosen, kept, steps, used, flaws }
    }

    /// The positions of the rules that apply together. Of those with one name, the first has a
    /// date.
    pub(super) fn divide(
        &self,
        listing: &Listing,
        dates: Calendar,
    ) -> Result<Vec<(Vec<usize>, Calendar)>, String> {
        let mut unclaimed = BTreeMap::<&Name, Calendar>::new();
        let mut parts = vec![(Vec::new(), dates.clone())];
        for (position, entry) in self.entries.matching(&listing.parts) {
            let free = unclaimed.entry(&entry.value.rule.name).or_insert_with(|| dates.clone());
            let claimed = free.intersection(&entry.scope.dates);
            *free = free.without(&claimed);
            claimed.divide(&mut parts, position);
            let most = parts.iter().map(|(rules, _)| rules.len()).max().unwrap_or(0);
            report::limit(most, railstock_stock::limits::RULES, "rules on a run")?;
        }
        Ok(parts)
    }

    /// Gives a plan that has no rules those at `positions`. Fails at the limit.
    pub(super) fn fill(&mut self, plan: &mut Plan, positions: Vec<usize>) -> Result<(), String> {
        self.used.extend(&positions);
        let (rules, flaws) = if positions.iter().any(|&it| self.entries[it].value.count.is_some()) {
            let setting = setting(plan, &positions);
            if !self.chosen.contains_key(&setting) {
                self.spend(plan, &positions)?;
            }
            let known = self.chosen.entry(setting);
            known.or_insert_with(|| rules(&self.entries, plan, &positions)).clone()
        } else {
            rules(&self.entries, plan, &positions)
        };
        plan.rules = rules;
        for flaw in flaws {
            self.flaws.entry(flaw).or_default().insert(plan.train.clone());
        }
        Ok(())
    }

    /// The rules of a plan that was filled from `positions`, for a run that had `earlier`. Counted
    /// seats stay where they were, since some may have been sold. Fails at the limit.
    pub(super) fn keeping_seats(
        &mut self,
        plan: &Plan,
        positions: &[usize],
        earlier: &[Rule],
    ) -> Result<Vec<Rule>, String> {
        let key = (setting(plan, positions), earlier.to_vec());
        if !self.kept.contains_key(&key) {
            self.spend(plan, positions)?;
        }
        let all = positions.iter().map(|&position| (position, &self.entries[position].value));
        let (positions, asked): (Vec<_>, Vec<_>) = all.filter(|it| it.1.count.is_some()).unzip();
        let rules = self.kept.entry(key).or_insert_with(|| {
            counted::keeping(plan, &asked, earlier).unwrap_or_else(|| plan.rules.clone())
        });
        for (position, Asked { rule, .. }) in positions.into_iter().zip(asked) {
            if counted::namesake(rules, rule).is_some_and(|it| counted::has_moved(it, earlier)) {
                let text = "some seats no longer fit, so others are chosen, sold or not,".into();
                let trains = self.flaws.entry(Flaw { position, text, is_grave: false });
                trains.or_default().insert(plan.train.clone());
            }
        }
        Ok(rules.clone())
    }

    fn spend(&mut self, plan: &Plan, positions: &[usize]) -> Result<(), String> {
        self.steps += counted::steps(plan, positions.iter().map(|&it| &self.entries[it].value));
        report::limit(
            self.steps,
            limits::CHOICE_STEPS,
            "steps to choose the places of counted rules",
        )
    }

    pub(super) fn warn_of_entries(&self, report: &Report) {
        for line in self.entries.lines_except(&self.used) {
            report.warn(Topic::Other, line, "this [[rule]] applies to no run");
        }
    }

    /// Each is reported once.
    pub(super) fn report_flaws(&mut self, report: &Report) {
        for (Flaw { position, text, is_grave }, trains) in std::mem::take(&mut self.flaws) {
            let (entry, trains) = (&self.entries[position], trains.iter().map(Name::to_string));
            let (rule, trains) = (&entry.value.rule.name, text::list(trains));
            let note = format!("in rule {rule:?}, {text} on {trains}");
            match is_grave {
                true => report.problem(entry.line.error(note)),
                false => report.warn(Topic::Other, entry.line, note),
            }
        }
    }
}

fn setting(plan: &Plan, positions: &[usize]) -> Setting {
    let stations = plan.stops.iter().map(|stop| stop.station.id.clone()).collect();
    (Arc::as_ptr(&plan.consist), stations, positions.into())
}

/// In the file's order. Named places are taken first, and then those that are counted. It uses the
/// rules of `plan` for its work, and leaves it with none.
fn rules(entries: &Entries<Asked>, plan: &mut Plan, positions: &[usize]) -> (Vec<Rule>, Vec<Flaw>) {
    let asked = || positions.iter().map(|&position| (position, &entries[position].value));
    let named = asked().filter(|(_, it)| it.count.is_none());
    plan.rules = named.map(|(_, it)| it.rule.clone()).collect();
    let (mut flaws, mut placed) = (Vec::new(), 0);
    for (position, Asked { rule, count }) in asked() {
        let flaw = |text, is_grave| Flaw { position, text, is_grave };
        flaws.extend(mentions::flaws(plan, rule).into_iter().map(|text| flaw(text, false)));
        if let Some((count, class)) = count.clone() {
            match (Allotment { rule: rule.clone(), count, class }).choose(plan, |_, _| true) {
                Ok(rule) => plan.rules.insert(placed, rule),
                // What a train lacks matches nothing, but too few places would break a promise.
                Err(refusal) => {
                    let is_grave =
                        refusal.reason == Reason::SoldOut && !mentions::lacks_places(plan, rule);
                    let text = if is_grave { refusal.message } else { left_out(&refusal.message) };
                    flaws.push(flaw(text, is_grave));
                    continue;
                }
            }
        }
        placed += 1;
    }
    (std::mem::take(&mut plan.rules), flaws)
}

fn left_out(cause: &str) -> String {
    format!("{cause}, so it is left out")
}
