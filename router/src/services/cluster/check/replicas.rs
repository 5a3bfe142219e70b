//! Compares what the replicas of one shard found.

use railstock_net::CallError;
use railstock_proto::internal::GetAuditResponse as Report;

#[derive(Default)]
pub(super) struct Comparison {
    pub(super) nodes: usize,
    pub(super) checked: usize,
    /// There is one for each node that was not checked, and one for each fault.
    pub(super) problems: Vec<String>,
    /// The report that most replicas gave. It is empty if none answered.
    pub(super) report: Report,
}

impl Comparison {
    pub(super) fn impossible(nodes: usize, cause: &str) -> Comparison {
        let problems = vec![format!("it could not be checked: {cause}")];
        Comparison { nodes, problems, ..Comparison::default() }
    }

    /// Whether it reached every replica, or found a fault without doing so.
    pub(super) fn is_conclusive(&self) -> bool {
        self.checked == self.nodes || self.problems.len() > self.nodes - self.checked
    }
}

/// Takes each node's address and answer.
pub(super) fn compare(answers: Vec<(String, Result<Report, CallError>)>) -> Comparison {
    let reports = || answers.iter().filter_map(|(node, it)| Some((node, it.as_ref().ok()?)));
    let support = |report: &Report| {
        reports().filter(|(_, it)| (it.index, it.hash) == (report.index, report.hash)).count()
    };
    let usual = reports().max_by_key(|(_, report)| support(report));

    let mut comparison = Comparison { nodes: answers.len(), ..Comparison::default() };
    let problems = &mut comparison.problems;
    for (node, answer) in &answers {
        if let Err(error) = answer {
            problems.push(format!("{node} could not be checked: {error}"));
        }
    }
    let Some((witness, usual)) = usual else { return comparison };
    problems.extend(usual.problems.iter().cloned());
    for (node, report) in reports() {
        let own = report.problems.iter().filter(|problem| !usual.problems.contains(problem));
        problems.extend(own.map(|problem| format!("on {node}, {problem}")));
        let index = report.index;
        if index != usual.index {
            problems.push(format!("{node} could not be compared: it is at another entry, {index}"));
            continue;
        }
        comparison.checked += 1;
        if report.hash != usual.hash {
            problems.push(format!("{node} differs from {witness} at entry {index}"));
        }
    }
    Comparison { report: usual.clone(), ..comparison }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(index: u64, hash: u64) -> Result<Report, CallError> {
        Ok(Report { index, hash, ..Report::default() })
    }

    fn of(answers: [Result<Report, CallError>; 3]) -> Comparison {
        compare(["n1", "n2", "n3"].map(String::from).into_iter().zip(answers).collect())
    }

    #[test]
    fn the_replica_that_differs_from_the_rest_is_named() {
        assert_eq!(of([at(5, 1), at(5, 1), at(5, 1)]).problems, [""; 0]);
        let split = of([at(5, 1), at(5, 1), at(5, 2)]);
        assert_eq!(split.problems, ["n3 differs from n2 at entry 5"]);
        assert!(split.is_conclusive());
    }

    #[test]
    fn a_replica_that_was_not_compared_is_a_problem_worth_another_try() {
        for odd in [at(6, 2), Err(CallError::unavailable("down"))] {
            let comparison = of([odd, at(5, 1), at(5, 1)]);
            assert_eq!((comparison.checked, comparison.is_conclusive()), (2, false));
            assert!(comparison.problems[0].starts_with("n1 could not be"));
        }
    }

    #[test]
    fn a_failed_recount_is_said_once_and_ends_the_tries() {
        let faulty = || Ok(Report { problems: vec!["sold twice".into()], ..Report::default() });
        let comparison = of([faulty(), faulty(), Err(CallError::unavailable("down"))]);
        assert_eq!(comparison.problems, ["n3 could not be checked: down", "sold twice"]);
        assert!(comparison.is_conclusive());
    }
}
