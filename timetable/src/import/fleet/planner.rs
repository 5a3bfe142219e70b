//! Makes a train's plans: its stops, with the consist, rules and opening times that
//! the fleet file gives each date.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use railstock_stock::{Amendments, Consist, Name, Plan, Stop};

use super::openings::OpeningTimes;
use super::rulebook::Rulebook;
use super::{Fleet, counted};
use crate::import::ImportError;
use crate::import::assemble::{Draft, Size};
use crate::import::report::{Line, Report, Topic};
use crate::import::trains::Departure;
use crate::{Calendar, Listing, Timetable, TrainId, text};

/// A train, as the fleet file's entries see it.
#[derive(Clone, Copy)]
pub(in crate::import) struct Subject<'a> {
    pub(in crate::import) listing: &'a Listing,
    pub(in crate::import) numbers: &'a Name,
    pub(in crate::import) stops: &'a [Stop],
    /// Overrides the `[[assign]]` entries.
    pub(in crate::import) consist: Option<&'a Arc<Consist>>,
}

/// It notes which entries it has used, and what was wrong with them.
pub(in crate::import) struct Planner<'a> {
    fleet: &'a Fleet<'a>,
    rules: Rulebook<'a>,
    openings: OpeningTimes<'a>,
    size: Size,
    /// For the position of an `[[assign]]`, whether it applies to a train, and the buses that it applies to.
    used_assignments: BTreeMap<usize, (bool, BTreeSet<Name>)>,
}

impl<'a> Planner<'a> {
    pub(super) fn new(
        fleet: &'a Fleet<'a>,
        rules: Rulebook<'a>,
        openings: OpeningTimes<'a>,
    ) -> Self {
        let (size, used_assignments) = Default::default();
        Planner { fleet, rules, openings, size, used_assignments }
    }

    /// The line of an entry that goes by a trip's route, if one does.
    pub(in crate::import) fn line_by_route(&self) -> Option<Line<'a>> {
        let lines =
            self.fleet.assignments.lines_by_route().chain(self.rules.entries.lines_by_route());
        lines.chain(self.openings.entries.lines_by_route()).next()
    }

    /// The drafts of each departure. Fails at a limit. A train that has no consist is one more
    /// problem.
    pub(in crate::import) fn plan_all(
        &mut self,
        departures: &[Departure],
        report: &Report,
    ) -> Result<Vec<Vec<Draft>>, ImportError> {
        let (mut drafts, mut twins) = (Vec::<Vec<Draft>>::new(), BTreeSet::new());
        for Departure { numbers, listing, stops, dates, line, other_branch, consist, .. } in
            departures
        {
            let subject = Subject { listing, numbers, stops, consist: consist.as_ref() };
            let consists = self.consists(subject, dates.clone()).unwrap_or_else(|cause| {
                self.fleet.is_whole.then(|| report.problem(line.error(cause)));
                Vec::new()
            });
            let own = self.with_rules(subject, consists).map_err(|cause| line.error(cause))?;
            if let Some((a, b)) =
                other_branch.and_then(|other| drafts[other].first()).zip(own.first())
                && let Some(label) = shared_label(&a.plan.consist, &b.plan.consist)
                && twins.insert((a.listing.id.clone(), &listing.id))
            {
                let warning = format!(
                    "trips {:?} and {:?} are branches of one train, and each has a car {label}; give each its own cars",
                    a.listing.id, listing.id
                );
                report.warn(Topic::Other, line, warning);
            }
            drafts.push(own);
        }
        self.warn_of_entries(report);
        self.report_flaws(report);
        Ok(drafts)
    }

    /// Divides `dates` among plans.
    pub(in crate::import) fn plan(
        &mut self,
        subject: Subject,
        dates: Calendar,
    ) -> Result<Vec<Draft>, String> {
        let consists = self.consists(subject, dates)?;
        self.with_rules(subject, consists)
    }

    /// Divides `dates` of a draft that has become `train` by the counted seats that its runs have in
    /// `previous`. Fails at a limit.
    pub(in crate::import) fn keeping_seats(
        &mut self,
        draft: &Draft,
        mut dates: Calendar,
        previous: &Timetable,
        train: TrainId,
    ) -> Result<Vec<Draft>, String> {
        let (mut parts, has_counts) = (Vec::new(), self.rules.has_counts);
        for trip in previous.trips_of(train).filter(|_| has_counts) {
            let earlier = &previous.contents.plan_of(trip).rules;
            let both = dates.intersection(previous.contents.dates_of(trip));
            if both.is_empty() || !counted::has_other_places(&draft.plan.rules, earlier) {
                continue;
            }
            dates = dates.without(&both);
            for (positions, dates) in self.rules.divide(&draft.listing, both)? {
                let rules = self.rules.keeping_seats(&draft.plan, &positions, earlier)?;
                let plan = Arc::new(Plan { rules, ..Plan::clone(&draft.plan) });
                parts.push(Draft { plan, ..draft.on(dates) });
            }
        }
        parts.push(draft.on(dates));
        Ok(parts)
    }

    fn with_rules(
        &mut self,
        subject: Subject,
        consists: Vec<(Arc<Consist>, Calendar)>,
    ) -> Result<Vec<Draft>, String> {
        let mut drafts = Vec::new();
        for (consist, dates) in consists {
            for (rules, dates) in self.rules.divide(subject.listing, dates)? {
                let mut plan = Plan {
                    train: subject.numbers.clone(),
                    stops: subject.stops.to_vec(),
                    consist: consist.clone(),
                    close_before_seconds: self.fleet.close_before_seconds,
                    policy: self.fleet.policy,
                    rules: Vec::new(),
                    amendments: Amendments::default(),
                };
                self.rules.fill(&mut plan, rules)?;
                let plan = Arc::new(plan);
                for (openings, dates) in self.openings.divide(subject, dates) {
                    self.size.add(plan.stops.len(), &plan.rules, &dates)?;
                    let (listing, plan) = (subject.listing.clone(), plan.clone());
                    drafts.push(Draft { listing, plan, openings, dates });
                }
            }
        }
        Ok(drafts)
    }

    /// The first entry that covers a date has it. A branch's cars are those of its own trips.
    fn consists(
        &mut self,
        subject: Subject,
        mut dates: Calendar,
    ) -> Result<Vec<(Arc<Consist>, Calendar)>, String> {
        if let Some(consist) = subject.consist {
            return Ok(vec![(consist.clone(), dates)]);
        }
        let mut parts: Vec<(Arc<Consist>, Calendar)> = Vec::new();
        for (position, entry) in self.fleet.assignments.matching(subject.listing.own_parts()) {
            let covered = dates.intersection(&entry.scope.dates);
            if covered.is_empty() {
                continue;
            }
            let (has_train, buses) = self.used_assignments.entry(position).or_default();
            match subject.listing.parts.iter().all(|part| part.route.is_bus()) {
                true => buses.extend([subject.numbers.clone()]),
                false => *has_train = true,
            }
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
            subject.numbers,
            day.date()
        ))
    }

    pub(in crate::import) fn report_flaws(&mut self, report: &Report) {
        self.rules.report_flaws(report);
    }

    fn warn_of_entries(&self, report: &Report) {
        let assignments = &self.fleet.assignments;
        for line in assignments.lines_except(&self.used_assignments.keys().copied().collect()) {
            report.warn(Topic::Other, line, "this [[assign]] applies to no run");
        }
        self.rules.warn_of_entries(report);
        self.openings.warn_of_entries(report);
        for (&position, (_, buses)) in
            self.used_assignments.iter().filter(|(_, it)| it.0 && !it.1.is_empty())
        {
            let warning = format!(
                "this [[assign]] gives a train's cars to the buses {}; route_types tells them apart",
                text::list(buses.iter().map(Name::to_string))
            );
            report.warn(Topic::Other, assignments[position].line, warning);
        }
    }
}

fn shared_label<'a>(a: &'a Consist, b: &Consist) -> Option<&'a Name> {
    a.cars()
        .iter()
        .map(|car| &car.label)
        .find(|&label| b.cars().iter().any(|car| car.label == *label))
}
