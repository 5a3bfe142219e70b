//! Makes a trip's plans: its stops, with the consist and rules that the fleet file gives each date.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use railstock_stock::{Amendments, Consist, Name, Plan, Rule, Stop};

use super::Fleet;
use super::entries::Entries;
use super::mentions;
use crate::import::report::{self, Warnings};
use crate::{Calendar, text};

/// A trip, as the fleet file's entries see it.
#[derive(Clone, Copy)]
pub(in crate::import) struct Route<'a> {
    pub(in crate::import) trip_id: &'a Name,
    pub(in crate::import) numbers: &'a Name,
    pub(in crate::import) stops: &'a [Stop],
    /// Overrides the `[[assign]]` entries.
    pub(in crate::import) consist: Option<&'a Arc<Consist>>,
}

/// It notes which entries it has used, and what their trains lacked.
pub(in crate::import) struct Planner<'a> {
    fleet: &'a Fleet<'a>,
    rules: Entries<'a, Rule>,
    used_assignments: BTreeSet<usize>,
    used_rules: BTreeSet<usize>,
    /// For a rule's position and something that it names, the trains that lack it.
    missing: BTreeMap<(usize, String), BTreeSet<Name>>,
}

impl<'a> Planner<'a> {
    pub(super) fn new(fleet: &'a Fleet<'a>, rules: Entries<'a, Rule>) -> Planner<'a> {
        Planner {
            fleet,
            rules,
            used_assignments: BTreeSet::new(),
            used_rules: BTreeSet::new(),
            missing: BTreeMap::new(),
        }
    }

    /// Divides `dates` among plans, and gives each to `take`, which may refuse it for its size.
    pub(in crate::import) fn plan(
        &mut self,
        route: Route,
        dates: Calendar,
        mut take: impl FnMut(Arc<Plan>, &Calendar) -> Result<(), String>,
    ) -> Result<(), String> {
        for (consist, dates) in self.consists(route, dates)? {
            for (rules, dates) in self.rule_sets(route, dates)? {
                let plan = Arc::new(Plan {
                    train: route.numbers.clone(),
                    stops: route.stops.to_vec(),
                    consist: consist.clone(),
                    close_before_seconds: self.fleet.close_before_seconds,
                    rules: rules.iter().map(|&rule| self.rules[rule].value.clone()).collect(),
                    amendments: Amendments::default(),
                });
                take(plan.clone(), &dates)?;
                self.note_rules(&rules, &plan);
            }
        }
        Ok(())
    }

    /// The first entry that covers a date has it.
    fn consists(
        &mut self,
        route: Route,
        mut dates: Calendar,
    ) -> Result<Vec<(Arc<Consist>, Calendar)>, String> {
        if let Some(consist) = route.consist {
            return Ok(vec![(consist.clone(), dates)]);
        }
        let mut parts: Vec<(Arc<Consist>, Calendar)> = Vec::new();
        for (position, entry) in self.fleet.assignments.matching(route) {
            let covered = dates.intersection(&entry.dates);
            if covered.is_empty() {
                continue;
            }
            self.used_assignments.insert(position);
            dates = dates.without(&covered);
            match parts.iter_mut().find(|(consist, _)| Arc::ptr_eq(consist, &entry.value)) {
                Some((_, earlier)) => earlier.add(&covered),
                None => parts.push((entry.value.clone(), covered)),
            }
        }
        let Some(day) = dates.first() else { return Ok(parts) };
        Err(format!(
            "no [[assign]] in {} gives train {:?} a consist on {}; trains = [\"*\"] matches every train",
            self.fleet.source.name,
            route.numbers,
            day.date()
        ))
    }

    /// The positions of the rules that apply together. Of those with one name, the first has a
    /// date.
    fn rule_sets(
        &self,
        route: Route,
        dates: Calendar,
    ) -> Result<Vec<(Vec<usize>, Calendar)>, String> {
        let mut unclaimed = BTreeMap::<&Name, Calendar>::new();
        let mut parts = vec![(Vec::new(), dates.clone())];
        for (position, entry) in self.rules.matching(route) {
            let free = unclaimed.entry(&entry.value.name).or_insert_with(|| dates.clone());
            let claimed = free.intersection(&entry.dates);
            *free = free.without(&claimed);
            let mut with_rule = Vec::new();
            for (rules, dates) in parts.iter_mut().filter(|(_, dates)| dates.overlaps(&claimed)) {
                report::limit(rules.len() + 1, railstock_stock::limits::RULES, "rules on a run")?;
                with_rule.push(([&rules[..], &[position]].concat(), dates.intersection(&claimed)));
                *dates = dates.without(&claimed);
            }
            parts.retain(|(_, dates)| !dates.is_empty());
            parts.extend(with_rule);
        }
        Ok(parts)
    }

    fn note_rules(&mut self, positions: &[usize], plan: &Plan) {
        self.used_rules.extend(positions);
        for (&position, rule) in positions.iter().zip(&plan.rules) {
            for what in mentions::missing_from(plan, rule) {
                self.missing.entry((position, what)).or_default().insert(plan.train.clone());
            }
        }
    }

    pub(in crate::import) fn warn_of_missing(&self, warnings: &mut Warnings) {
        for ((position, what), trains) in &self.missing {
            let (entry, trains) = (&self.rules[*position], trains.iter().map(Name::to_string));
            let (rule, trains) = (&entry.value.name, text::list(trains));
            warnings
                .add(entry.line, format!("in rule {rule:?}, {what} matches nothing on {trains}"));
        }
    }

    pub(in crate::import) fn warn_of_unused(&self, warnings: &mut Warnings) {
        for line in self.fleet.assignments.lines_except(&self.used_assignments) {
            warnings.add(line, "this [[assign]] applies to no run");
        }
        for line in self.rules.lines_except(&self.used_rules) {
            warnings.add(line, "this [[rule]] applies to no run");
        }
    }
}
