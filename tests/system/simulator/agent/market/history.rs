//! Compares a run's history with the changes that were acknowledged.

use std::collections::BTreeMap;

use railstock_proto::api::update_run_request::Change;
use railstock_proto::api::update_run_request::change::Kind;
use railstock_proto::api::{self, Places, Rule, RunChange, rule};

#[derive(Clone, Debug, Default)]
pub(super) struct History {
    /// In any order, since an update may race a batch that was cut.
    pub(super) acknowledged: Vec<Acknowledged>,
    /// As it was last listed.
    pub(super) listed: Vec<RunChange>,
}

/// A new timetable has no reason and no changes.
#[derive(Clone, Debug, Default)]
pub(super) struct Acknowledged {
    pub(super) actor: &'static str,
    pub(super) reason: String,
    pub(super) changes: Vec<Change>,
}

impl History {
    /// A failure is the promise that is broken.
    pub(super) fn check(&self, listed: &[RunChange], run: &api::Run) -> Result<(), &'static str> {
        if !listed.iter().map(|it| it.revision).eq(1..=run.revision) {
            return Err("a history has every revision");
        }
        if !listed.starts_with(&self.listed) {
            return Err("a history only grows");
        }
        let (mut unlisted, mut rules) = (Vec::from_iter(&self.acknowledged), BTreeMap::new());
        for entry in listed {
            let position = unlisted.iter().position(|it| it.is_recorded_by(entry));
            let asked = unlisted.remove(position.ok_or("a change is made once, by its actor")?);
            for kind in entry.changes.iter().flat_map(|it| &it.kind) {
                match kind {
                    Kind::PutRule(rule) => rules.insert(&rule.name, rule.clone()),
                    Kind::DeleteRule(name) => rules.remove(name),
                    _ => return Err("a history says what was changed"),
                };
            }
            if !asked.changes.iter().all(|change| has_effect(change, &rules)) {
                return Err("a history says what was changed");
            }
        }
        if !unlisted.is_empty() {
            return Err("an acknowledged change is in the history");
        }
        match rules == run.rules.iter().map(|it| (&it.name, unused(it))).collect() {
            true => Ok(()),
            false => Err("a run has the rules that its history leads to"),
        }
    }
}

impl Acknowledged {
    fn is_recorded_by(&self, entry: &RunChange) -> bool {
        let is_import = self.changes.is_empty();
        (self.actor, &self.reason) == (&entry.actor, &entry.reason)
            && (entry.by_timetable, entry.retimed) == (is_import, is_import)
    }
}

fn has_effect(change: &Change, rules: &BTreeMap<&String, Rule>) -> bool {
    match &change.kind {
        Some(Kind::PutRule(asked)) => rules.get(&asked.name).is_some_and(|it| grants(it, asked)),
        Some(Kind::DeleteRule(name)) => !rules.contains_key(name),
        other => panic!("the market changes only rules: {other:?}"),
    }
}

/// An allotment may be given any seats, if they are as many as it asked for.
fn grants(given: &Rule, asked: &Rule) -> bool {
    let (mut given, mut asked) = (given.clone(), asked.clone());
    if let Some((given, asked)) = places(&mut given).zip(places(&mut asked))
        && asked.count as usize == given.seats.len()
    {
        *asked = given.clone();
    }
    given == asked
}

fn places(rule: &mut Rule) -> Option<&mut Places> {
    match rule.kind.as_mut()? {
        rule::Kind::Reserve(it) => it.places.as_mut(),
        rule::Kind::Block(it) => it.places.as_mut(),
        rule::Kind::Quota(_) => None,
    }
}

fn unused(rule: &Rule) -> Rule {
    let mut rule = rule.clone();
    if let Some(rule::Kind::Quota(quota)) = &mut rule.kind {
        quota.used = 0;
    }
    rule
}

#[test]
fn a_bad_history_is_caught() {
    use super::rules::marker;

    let put = |serial| vec![Change { kind: Some(Kind::PutRule(marker(serial))) }];
    let asked =
        |serial| Acknowledged { actor: "ann", reason: format!("{serial}"), changes: put(serial) };
    let entry = |revision, serial| {
        let Acknowledged { actor, reason, changes } = asked(serial);
        RunChange { revision, actor: actor.into(), reason, changes, ..Default::default() }
    };
    let history = History { acknowledged: vec![asked(1), asked(2)], listed: vec![entry(1, 1)] };
    let check = |later: &[RunChange], serial| {
        let listed = [&history.listed, later].concat();
        let revision = listed.last().unwrap().revision;
        let run = api::Run { revision, rules: vec![marker(serial)], ..Default::default() };
        history.check(&listed, &run)
    };
    assert_eq!(check(&[entry(2, 2)], 2), Ok(()));
    for (later, serial, promise) in [
        (vec![], 1, "an acknowledged change is in the history"),
        (vec![entry(3, 2)], 2, "a history has every revision"),
        (vec![entry(2, 2), entry(3, 1)], 1, "a change is made once, by its actor"),
        (
            vec![RunChange { actor: "bo".into(), ..entry(2, 2) }],
            2,
            "a change is made once, by its actor",
        ),
        (vec![RunChange { changes: put(3), ..entry(2, 2) }], 3, "a history says what was changed"),
        (vec![entry(2, 2)], 1, "a run has the rules that its history leads to"),
    ] {
        assert_eq!(check(&later, serial), Err(promise));
    }
    let reordered = api::Run { revision: 2, rules: vec![marker(1)], ..Default::default() };
    assert_eq!(history.check(&[entry(1, 2), entry(2, 1)], &reordered), Err("a history only grows"));
}
