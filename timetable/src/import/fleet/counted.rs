//! Keeps the seats of counted rules where they are, and weighs the work of choosing them.

use foldhash::HashSet;
use railstock_stock::{Allotment, Places, Plan, Rule, RuleKind};

use super::mentions;
use super::rules::Asked;

/// About how many places and names it takes looking at to choose the seats of all of `asked`.
pub(super) fn steps<'a>(plan: &Plan, asked: impl Iterator<Item = &'a Asked>) -> usize {
    let places = plan.consist.places();
    let per_car = places.div_ceil(plan.consist.cars().len().max(1));
    let (mut choices, mut each) = (0, places);
    for Asked { rule, count } in asked {
        choices += usize::from(count.is_some());
        each += plan.stops.len() + mentions::count(rule);
        each += match count {
            Some((count, _)) => *count as usize,
            None => places.min(rule.mentions().cars().len() * per_car),
        };
    }
    choices * each
}

/// The rules of `plan`, in which those of `counted` keep the places of their namesakes in `earlier`
/// as far as they can. It is `None` if that leaves one of them too few.
pub(super) fn keeping(plan: &Plan, counted: &[&Asked], earlier: &[Rule]) -> Option<Vec<Rule>> {
    let (mut plan, mut turns) = (plan.clone(), Vec::new());
    for (position, rule) in plan.rules.iter_mut().enumerate() {
        let Some(asked) = counted.iter().find(|it| it.rule.name == rule.name) else { continue };
        let had = namesake(earlier, rule).and_then(places).cloned();
        turns.push((had.is_none(), position, *asked));
        if let RuleKind::Reserve { places, .. } | RuleKind::Block { places, .. } = &mut rule.kind {
            *places = had.unwrap_or_default();
        }
    }
    // New rules choose last, from what the others have left or given up.
    turns.sort_by_key(|&(is_new, position, _)| (is_new, position));
    for (_, position, Asked { rule, count }) in turns {
        let (count, class) = count.clone()?;
        let allotment = Allotment { rule: rule.clone(), count, class };
        plan.rules[position] = allotment.choose(&plan, |_, _| true).ok()?;
    }
    Some(plan.rules)
}

/// Whether any of `rules` names other places than its namesake in `earlier`.
pub(super) fn has_other_places(rules: &[Rule], earlier: &[Rule]) -> bool {
    rules != earlier
        && rules.iter().any(|it| namesake(earlier, it).is_some_and(|was| places(was) != places(it)))
}

/// Whether `rule` has given up a seat of its namesake in `earlier` for another.
pub(super) fn has_moved(rule: &Rule, earlier: &[Rule]) -> bool {
    let Some((was, is)) = namesake(earlier, rule).and_then(places).zip(places(rule)) else {
        return false;
    };
    let had = HashSet::from_iter(&was.seats);
    is.seats.iter().filter(|seat| had.contains(seat)).count() < had.len().min(is.seats.len())
}

pub(super) fn namesake<'a>(rules: &'a [Rule], rule: &Rule) -> Option<&'a Rule> {
    rules.iter().find(|it| it.name == rule.name)
}

fn places(rule: &Rule) -> Option<&Places> {
    match &rule.kind {
        RuleKind::Reserve { places, .. } | RuleKind::Block { places, .. } => Some(places),
        RuleKind::Quota { .. } => None,
    }
}
