//! Puts every run's record through the checker and the audit, and saves the evidence of a breach.

use std::num::NonZero;
use std::path::Path;
use std::{fs, thread};

use porcupine_rs::CheckResult;

use super::audit::audit;
use super::calls::RunNumber;
use super::checker;
use super::history::{Event, Operation};

/// One bug spoils many runs, and a few of them tell the story.
const RUNS_REPORTED: usize = 3;
const BREACHES_REPORTED: usize = 3;

pub(super) struct Record {
    pub(super) run: RunNumber,
    pub(super) history: Vec<Event>,
    /// What the run answered once the load had stopped.
    pub(super) closing: Vec<Event>,
}

/// What is wrong with one run.
pub(super) struct Finding {
    pub(super) linearizable: CheckResult,
    pub(super) breaches: Vec<String>,
}

#[must_use]
pub(crate) struct Verdict {
    pub(super) records: Vec<Record>,
    pub(super) findings: Vec<Finding>,
    report: String,
}

impl Verdict {
    pub(super) fn on(records: Vec<Record>, folder: &Path) -> Verdict {
        let threads = thread::available_parallelism().map_or(1, NonZero::get);
        let found: Vec<_> = thread::scope(|scope| {
            let shares = records.chunks(records.len().div_ceil(threads));
            let judges: Vec<_> = shares.map(|share| scope.spawn(|| judge(share))).collect();
            judges.into_iter().flat_map(|judge| judge.join().unwrap()).collect()
        });
        let reported = found.iter().take(RUNS_REPORTED);
        let report = reported.map(|(record, finding)| record.report(finding, folder)).collect();
        let findings = found.into_iter().map(|(_, finding)| finding).collect();
        Verdict { records, findings, report }
    }

    #[track_caller]
    pub(crate) fn assert_sound(&self) {
        assert!(self.findings.is_empty(), "a promise is broken\n{}", self.report);
        assert!(self.events().any(|event| event.answer.booking().is_some()), "nothing was sold");
    }

    pub(super) fn events(&self) -> impl Iterator<Item = &Event> {
        self.records.iter().flat_map(|record| &record.history)
    }
}

fn judge(records: &[Record]) -> Vec<(&Record, Finding)> {
    let findings = records.iter().filter_map(|record| {
        let linearizable = checker::check(&record.to_the_end());
        let breaches = audit(&record.history, &record.closing);
        let is_sound = linearizable == CheckResult::Ok && breaches.is_empty();
        (!is_sound).then_some((record, Finding { linearizable, breaches }))
    });
    findings.take(RUNS_REPORTED).collect()
}

impl Record {
    /// The history with the closing list, which must be just what the model is left with.
    fn to_the_end(&self) -> Vec<Event> {
        let list = self.closing.iter().filter(|event| event.operation == Operation::List);
        self.history.iter().chain(list).cloned().collect()
    }

    fn report(&self, finding: &Finding, folder: &Path) -> String {
        let path = folder.join(self.run.name()).with_extension("history");
        let lines = self.history.iter().chain(&self.closing).map(|event| format!("{event}\n"));
        fs::write(&path, lines.collect::<String>()).unwrap();

        let order = match finding.linearizable {
            CheckResult::Ok => "is linearizable",
            CheckResult::Unknown => "could not be checked in time",
            CheckResult::Illegal => {
                checker::draw(&self.to_the_end(), &path.with_extension("html"));
                "is not linearizable; the .html beside it shows where"
            }
        };
        let breaches = finding.breaches.iter().take(BREACHES_REPORTED);
        let breaches: String = breaches.map(|breach| format!("  {breach}\n")).collect();
        format!("{} {order}\n{breaches}", path.display())
    }
}
