//! Plans in words: one in full, several as a table, or each in a line.

use std::borrow::Cow;
use std::collections::BTreeSet;

use railstock_planner::{CarAdvice, Measure, Proposal};

use super::report::{Failure, Plan, Report};
use crate::client::output::{Table, counted, printable};
use crate::client::rules::before;

pub(super) fn report(Report { plans, removals, failures }: &Report) -> String {
    let mut blocks = match &plans[..] {
        [] => Vec::new(),
        [plan] => in_full(&plan.proposal),
        _ => vec![summary(plans).to_string()],
    };
    // A train that is short every week would have the same advice on every date.
    let mut advised = BTreeSet::new();
    for Plan { proposal, .. } in plans {
        let is_new = |it: &&CarAdvice| advised.insert((&proposal.train, it.add_car.clone()));
        blocks.extend(proposal.cars.iter().filter(is_new).map(|it| car(proposal, it)));
    }
    if !removals.is_empty() {
        let deleted: usize = removals.iter().map(|it| it.deleted).sum();
        let runs = removals.iter().filter(|it| it.deleted > 0).count();
        let [rules, runs] =
            [counted(deleted as u64, "rule", "rules"), counted(runs as u64, "run", "runs")];
        blocks.push(format!("Deleted {rules} of the planner from {runs}."));
    }
    if !plans.is_empty() {
        let applied = plans.iter().filter(|plan| plan.is_applied).count();
        blocks.push(if applied > 0 {
            format!("Changed the rules of {}.", counted(applied as u64, "run", "runs"))
        } else if plans.iter().all(|plan| plan.proposal.changes().is_empty()) {
            "There is nothing to change.".to_owned()
        } else {
            "Nothing has changed yet: --apply does that.".to_owned()
        });
    }
    if !failures.is_empty() {
        blocks.push(Vec::from_iter(failures.iter().map(failure)).join("\n"));
    }
    blocks.join("\n\n")
}

pub(super) fn failure(Failure { train, service_date, message }: &Failure) -> String {
    printable(&format!("{train} on {service_date} failed: {message}"))
}

pub(super) fn line(proposal: &Proposal) -> String {
    let Proposal { train, service_date, .. } = proposal;
    let (set, deleted) =
        (counted(new_rules(proposal) as u64, "rule", "rules"), proposal.delete.len());
    printable(&format!(
        "{train} on {service_date}: set {set} and deleted {deleted}; {}",
        outlook(proposal)
    ))
}

/// What the plan should gain, or why it has no rules, as a clause.
pub(super) fn outlook(proposal: &Proposal) -> String {
    let unit = match proposal.measure {
        Measure::SeatHours => "seat-hours",
        Measure::Values => "in value",
    };
    let Proposal { value_with: with, value_without: without, .. } = proposal;
    let gain = gain(proposal).map(|gain| {
        format!("the rest of the sale should bring {with:.0} {unit}, against {without:.0} without the planner ({gain})")
    });
    Vec::from_iter(proposal.reason.iter().cloned().chain(gain)).join("; ")
}

fn gain(Proposal { value_with: with, value_without: without, .. }: &Proposal) -> Option<String> {
    (with > without && *without > 0.0).then(|| format!("{:+.1}%", (with / without - 1.0) * 100.0))
}

fn new_rules(proposal: &Proposal) -> usize {
    proposal.rules.iter().filter(|rule| !rule.is_set).count()
}

fn in_full(proposal: &Proposal) -> Vec<String> {
    let Proposal { train, service_date, learnt_from, .. } = proposal;
    let runs = counted(learnt_from.len() as u64, "earlier run", "earlier runs");
    let mut heading = vec![format!("{train} on {service_date}, forecast from {runs}")];
    heading.extend(proposal.classes.iter().map(|class| {
        let refusals = class.refusals_per_passenger;
        let refusals =
            refusals.map(|it| format!(", {it:.1} refusals for each passenger turned away"));
        let (name, level) = (&class.seat_class, class.level * 100.0);
        format!("Class {name}: {level:.0}% of the usual demand{}", refusals.unwrap_or_default())
    }));
    let mut blocks = vec![Vec::from_iter(heading.iter().map(|it| printable(it))).join("\n")];
    if !proposal.classes.is_empty() {
        blocks.push(legs(proposal).to_string());
    }
    if !proposal.rules.is_empty() || !proposal.delete.is_empty() {
        blocks.push(rules(proposal).to_string());
    }
    let outlook = outlook(proposal);
    let (first, rest) = outlook.split_at(outlook.ceil_char_boundary(1));
    blocks.push(format!("{}{rest}.", first.to_uppercase()));
    blocks
}

fn legs(proposal: &Proposal) -> Table {
    let mut table = Table::new(["Class", "From", "To", "Places", "Taken", "To come", "Demand"])
        .align_right(3..=6);
    let has_forecast = |class: &str| proposal.classes.iter().any(|it| it.seat_class == class);
    for leg in proposal.legs.iter().filter(|it| it.capacity > 0 && has_forecast(&it.seat_class)) {
        let demand = (f64::from(leg.taken) + leg.forecast) / f64::from(leg.capacity);
        table.row([
            &leg.seat_class,
            &leg.origin,
            &leg.destination,
            &leg.capacity.to_string(),
            &leg.taken.to_string(),
            &format!("{:.0}", leg.forecast),
            &format!("{:.0}%", demand * 100.0),
        ]);
    }
    table
}

fn rules(proposal: &Proposal) -> Table {
    let mut table = Table::new(["Rule", "Change", "Allows", "Lapses"]);
    for planned in &proposal.rules {
        let lapses = before(planned.rule.release_before);
        let lapses = if lapses.is_empty() { "-" } else { &lapses };
        let change = if planned.is_set { "keep" } else { "set" };
        table.row([&planned.name, change, &planned.description, lapses]);
    }
    proposal.delete.iter().for_each(|name| table.row([name, "delete", "-", "-"]));
    table
}

fn summary(plans: &[Plan]) -> Table {
    let mut table = Table::new(["Train", "Date", "Peak", "Rules", "Set", "Delete", "Gain", ""])
        .align_right(2..=6);
    for Plan { proposal, .. } in plans {
        let legs = proposal.legs.iter().filter(|leg| leg.capacity > 0);
        let demand = legs.map(|it| (f64::from(it.taken) + it.forecast) / f64::from(it.capacity));
        table.row([
            proposal.train.clone(),
            proposal.service_date.clone(),
            format!("{:.0}%", demand.fold(0.0, f64::max) * 100.0),
            proposal.rules.len().to_string(),
            new_rules(proposal).to_string(),
            proposal.delete.len().to_string(),
            gain(proposal).unwrap_or("-".to_owned()),
            proposal.reason.clone().unwrap_or_default(),
        ]);
    }
    table
}

fn car(Proposal { train, service_date, .. }: &Proposal, advice: &CarAdvice) -> String {
    let CarAdvice { seat_class, origin, destination, short_by, runs, places, .. } = advice;
    let quoted = |word| shlex::try_quote(word).unwrap_or(Cow::Borrowed(word));
    let lines = [
        format!(
            "On all {runs} earlier runs, {train} was short of {seat_class} from {origin} to {destination}, by about {short_by}. This adds {places}:"
        ),
        format!(
            "  railstock run {} {service_date} --add-car {}",
            quoted(train),
            quoted(&advice.add_car)
        ),
    ];
    lines.map(|line| printable(&line)).join("\n")
}
