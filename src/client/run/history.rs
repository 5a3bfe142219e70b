//! `railstock run --history`: a paragraph for each revision of a run.

use anyhow::Result;
use jiff::SignedDuration;
use jiff::tz::TimeZone;
use railstock_client::Client;
use railstock_proto::api::update_run_request::Stretch;
use railstock_proto::api::update_run_request::change::Kind;
use railstock_proto::api::{
    ListRunChangesRequest, ListRunChangesResponse, Run, RunChange, RunState,
};

use super::text::station_name;
use crate::client::output::{counted, printable};
use crate::client::{Connection, clock, operations, rules};

pub(super) async fn show(run: Run, client: &Client, connection: &Connection) -> Result<()> {
    let mut request = ListRunChangesRequest { run: run.id.clone(), ..Default::default() };
    let mut all = ListRunChangesResponse::default();
    loop {
        let page = client.call(request.clone()).await?;
        all.changes.extend(page.changes);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    connection.show("ListRunChangesResponse", &all, |all| {
        if all.changes.is_empty() {
            return Ok(printable(&format!("{} has no recorded changes.", run.train)));
        }
        let zone = operations::departure(&run)?.time_zone().clone();
        let paragraphs = all.changes.iter().map(|change| paragraph(change, &run, &zone));
        Ok(paragraphs.collect::<Result<Vec<_>>>()?.join("\n\n"))
    })
}

fn paragraph(change: &RunChange, run: &Run, zone: &TimeZone) -> Result<String> {
    let time = zone.to_datetime(clock::instant(change.time.unwrap_or_default())?).strftime("%F %T");
    let mut heading = format!("Revision {} at {time}", change.revision);
    let timetable = if change.by_timetable { "a new timetable" } else { "" };
    for (word, text) in [(", by ", &*change.actor), (", with ", timetable), (": ", &change.reason)]
    {
        heading.extend([word, text].into_iter().filter(|_| !text.is_empty()));
    }
    let of_timetable = [
        (change.renumbered, "changed its number"),
        (change.stops_changed, "changed its stops"),
        (change.retimed, "changed its times"),
        (change.closing_time_changed, "changed when its sale closes"),
    ];
    let mut lines = Vec::from_iter(of_timetable.iter().filter(|it| it.0).map(|it| it.1.to_owned()));
    lines.extend(change.changes.iter().flat_map(|it| &it.kind).map(|it| line(it, run)));
    lines.extend(change.standing.map(|places| format!("set its standing places to {places}")));
    for (fate, count) in [("reseated", change.reseated), ("displaced", change.displaced)] {
        lines.extend(
            (count > 0).then(|| format!("{fate} {}", counted(count, "booking", "bookings"))),
        );
    }
    Ok(Vec::from_iter([heading].iter().chain(&lines).map(|line| printable(line))).join("\n  "))
}

fn line(change: &Kind, run: &Run) -> String {
    match change {
        Kind::AddCar(car) => {
            let stretch = rules::stretch(&car.origin, &car.destination);
            format!("added car {} of type {} {stretch}", car.label, car.r#type).trim_end().into()
        }
        Kind::RemoveCar(label) => format!("removed car {label}"),
        Kind::ReplaceConsist(name) => format!("took the consist {name}"),
        Kind::PutRule(rule) => format!("put {}", rules::sentence(rule)),
        Kind::DeleteRule(name) => format!("deleted the rule {name}"),
        Kind::Delay(delay) => {
            let from = at_station("from", &delay.origin, run);
            match clock::duration(delay.duration.unwrap_or_default()) {
                SignedDuration::ZERO => format!("put it on time{from}"),
                late => format!("delayed it by {late:#}{from}"),
            }
        }
        Kind::SkipStop(station) => format!("had it skip {}", station_name(run, station)),
        Kind::CancelBetween(stretch) => format!("cancelled it{}", from_to(stretch, run)),
        Kind::Reinstate(stretch) => format!("reinstated it{}", from_to(stretch, run)),
        Kind::SetState(state) => {
            format!(
                "set it to {}",
                operations::state(RunState::try_from(*state).unwrap_or_default())
            )
        }
    }
}

fn from_to(Stretch { origin, destination, .. }: &Stretch, run: &Run) -> String {
    at_station("from", origin, run) + &at_station("to", destination, run)
}

/// " from Dunlin", or nothing for an end of the route that was left open.
fn at_station(preposition: &str, id: &str, run: &Run) -> String {
    if id.is_empty() { String::new() } else { format!(" {preposition} {}", station_name(run, id)) }
}
