//! Rules in words: as a table, and each in a sentence.

use jiff::SignedDuration;
use railstock_proto::api::rule::Kind;
use railstock_proto::api::{Place, Places, Rides, Rule};

use super::output::{Table, counted};

/// More seats of one car are shown as a count, with the first and the last.
const SEATS_SHOWN: usize = 4;

/// What a rule says. A part that it lacks is empty.
#[derive(Default)]
struct Words {
    kind: &'static str,
    subject: String,
    scope: String,
    buyers: String,
    /// For a quota, its tickets and its maximum.
    used: Option<(u32, String)>,
    starts: String,
    lapses: String,
}

impl Words {
    fn of(rule: &Rule) -> Words {
        let words = match &rule.kind {
            Some(Kind::Quota(it)) => Words {
                kind: "quota",
                subject: if it.seat_class.is_empty() { "any class" } else { &it.seat_class }.into(),
                scope: rides(&it.rides),
                buyers: buyers(&[
                    ("", &it.products),
                    ("seller ", &it.sellers),
                    ("not ", &it.except_products),
                    ("not seller ", &it.except_sellers),
                ]),
                used: Some((
                    it.used,
                    format!("{}{}", it.max(), if it.per_leg { " a leg" } else { "" }),
                )),
                ..Words::default()
            },
            Some(Kind::Reserve(it)) => Words {
                kind: "reserve",
                subject: places(&it.places),
                scope: rides(&it.rides),
                buyers: buyers(&[("", &it.products), ("seller ", &it.sellers)]),
                ..Words::default()
            },
            Some(Kind::Block(it)) => Words {
                kind: "block",
                subject: places(&it.places),
                scope: stretch(&it.origin, &it.destination),
                ..Words::default()
            },
            None => Words { kind: "unknown", ..Words::default() },
        };
        Words { starts: before(rule.applies_before), lapses: before(rule.release_before), ..words }
    }
}

/// It has columns for buyers and for starts only where some rule has those.
pub(super) fn table(rules: &[Rule]) -> Table {
    let words = Vec::from_iter(rules.iter().map(Words::of));
    let has_buyers = words.iter().any(|it| !it.buyers.is_empty());
    let has_starts = words.iter().any(|it| !it.starts.is_empty());
    let shown = |cells: [&str; 8]| {
        let is_shown = [true, true, true, true, has_buyers, true, has_starts, true];
        let cells = cells.into_iter().zip(is_shown).filter(|(_, is_shown)| *is_shown);
        Vec::from_iter(cells.map(|(cell, _)| if cell.is_empty() { "-" } else { cell }.to_owned()))
    };
    let mut table =
        Table::new(shown(["Rule", "Kind", "Of", "Where", "For", "Used", "Starts", "Lapses"]));
    for (rule, Words { kind, subject, scope, buyers, used, starts, lapses }) in
        rules.iter().zip(words)
    {
        let used = used.map(|(used, max)| format!("{used}/{max}")).unwrap_or_default();
        let scope = if scope.is_empty() { "anywhere" } else { &scope };
        table.row(shown([&rule.name, kind, &subject, scope, &buyers, &used, &starts, &lapses]));
    }
    table
}

/// "quota saver: at most 20, second, for saver, lapses 24h before"
pub(super) fn sentence(rule: &Rule) -> String {
    let Words { kind, subject, scope, buyers, used, starts, lapses } = Words::of(rule);
    let max = used.map(|(_, max)| max).unwrap_or_default();
    let parts = [
        ("at most ", max),
        ("", subject),
        ("", scope),
        ("for ", buyers),
        ("starts ", starts),
        ("lapses ", lapses),
    ];
    let parts =
        parts.iter().filter(|(_, it)| !it.is_empty()).map(|(word, it)| format!("{word}{it}"));
    format!("{kind} {}: {}", rule.name, Vec::from_iter(parts).join(", "))
}

/// "24h before", or nothing.
pub(super) fn before(duration: Option<prost_types::Duration>) -> String {
    let words =
        |it: prost_types::Duration| format!("{:#} before", SignedDuration::from_secs(it.seconds));
    duration.map(words).unwrap_or_default()
}

fn buyers(lists: &[(&str, &Vec<String>)]) -> String {
    let given = lists.iter().filter(|(_, names)| !names.is_empty());
    Vec::from_iter(given.map(|(word, names)| format!("{word}{}", names.join(" or ")))).join(", ")
}

fn places(places: &Option<Places>) -> String {
    let Some(Places { cars, seats, .. }) = places else { return String::new() };
    let seats = seats.chunk_by(|one, other| one.car == other.car).map(|seats| match seats {
        [first, .., last] if seats.len() > SEATS_SHOWN => {
            let count = counted(seats.len() as u64, "place", "places");
            format!("{count} from {} to {}", place(first), place(last))
        }
        _ => Vec::from_iter(seats.iter().map(place)).join(", "),
    });
    Vec::from_iter(cars.iter().map(|label| format!("car {label}")).chain(seats)).join(", ")
}

pub(super) fn place(Place { car, seat, .. }: &Place) -> String {
    format!("{car}:{seat}")
}

fn rides(rides: &Option<Rides>) -> String {
    let Some(Rides { origins, destinations, and_beyond, .. }) = rides else { return String::new() };
    let stretch = stretch(&origins.join(" or "), &destinations.join(" or "));
    if *and_beyond && !destinations.is_empty() { stretch + " and beyond" } else { stretch }
}

pub(super) fn stretch(origin: &str, destination: &str) -> String {
    match (origin, destination) {
        ("", "") => String::new(),
        (_, "") => format!("from {origin}"),
        ("", _) => format!("to {destination}"),
        _ => format!("{origin} to {destination}"),
    }
}
