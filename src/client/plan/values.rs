//! The CSV file in which staff say what a ticket between two stations is worth.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};
use railstock_client::Client;
use railstock_planner::PairValue;
use railstock_proto::api::{ListStationsRequest, Station};

use super::report::Plan;
use crate::client::output;
use crate::security::read_text;

const HEADER: &str = "origin,destination,value";
/// Values only rank the rides, and with this bound no sum of them overflows.
const MAX_VALUE: f64 = 1e15;

pub(super) async fn read(file: &Path, client: &Client) -> Result<Vec<PairValue>> {
    let (text, mut stations) = (read_text(file)?, Vec::new());
    let mut request = ListStationsRequest { page_size: 1_000, ..ListStationsRequest::default() };
    loop {
        let page = client.call(request.clone()).await?;
        stations.extend(page.stations);
        if page.next_page_token.is_empty() {
            return parse(&text, &stations).with_context(|| format!("in {file:?}"));
        }
        request.page_token = page.next_page_token;
    }
}

/// A file may serve many trains, so a class that these lack is no error. It may be a slip, though.
pub(super) fn warn_of_unused_classes(values: &[PairValue], plans: &[Plan]) {
    let legs = plans.iter().flat_map(|plan| &plan.proposal.legs);
    let known = BTreeSet::from_iter(legs.map(|leg| leg.seat_class.to_lowercase()));
    let named = BTreeSet::from_iter(values.iter().map(|it| it.seat_class.clone()));
    for class in named.difference(&known).filter(|class| !class.is_empty()) {
        output::note(&format!(
            "warning: the values name the class {class:?}, which no planned run has"
        ));
    }
}

fn parse(text: &str, stations: &[Station]) -> Result<Vec<PairValue>> {
    let mut reader = ReaderBuilder::new();
    reader.has_headers(false).flexible(true).trim(Trim::All);
    let mut rows =
        reader.from_reader(text.as_bytes()).into_records().collect::<Result<Vec<_>, _>>()?;
    rows.retain(|row| row.iter().any(|cell| !cell.is_empty()));
    // The reader's own count lags behind empty lines and CRLF.
    let line = |row: &StringRecord| {
        let rest = &text[row.position().map_or(0, |it| it.byte() as usize)..];
        let before = &text[..text.len() - rest.trim_start_matches(['\u{feff}', '\r', '\n']).len()];
        format!("line {}", 1 + before.replace("\r\n", "\n").matches(['\r', '\n']).count())
    };
    let [header, rows @ ..] = &rows[..] else { bail!("it is empty; begin with the line {HEADER}") };
    let columns = Columns::new(header).with_context(|| line(header))?;
    ensure!(!rows.is_empty(), "it has no values");

    let (names, mut seen, mut values) = (Names::new(stations), HashMap::new(), Vec::new());
    for row in rows {
        let it = columns.read(row, &names).with_context(|| line(row))?;
        let key = (it.origin_id.clone(), it.destination_id.clone(), it.seat_class.clone());
        let (value, first) = *seen.entry(key).or_insert((it.value, row));
        ensure!(value == it.value, "{}: {} gives this ride another value", line(row), line(first));
        values.push(it);
    }
    Ok(values)
}

struct Columns {
    origin: usize,
    destination: usize,
    value: usize,
    class: Option<usize>,
    count: usize,
}

impl Columns {
    fn new(header: &StringRecord) -> Result<Columns> {
        let find = |name: &str| {
            let mut found = (0..header.len()).filter(|at| header[*at].eq_ignore_ascii_case(name));
            let first = found.next();
            ensure!(found.next().is_none(), "two columns are called {name}");
            Ok(first)
        };
        let needed = |name| {
            find(name)?.with_context(|| {
                format!("there is no column {name}; the first line must name {HEADER}, with commas")
            })
        };
        Ok(Columns {
            origin: needed("origin")?,
            destination: needed("destination")?,
            value: needed("value")?,
            class: find("class")?,
            count: header.len(),
        })
    }

    fn read(&self, row: &StringRecord, names: &Names) -> Result<PairValue> {
        let cell = |at: usize| row.get(at).unwrap_or_default();
        ensure!(
            row.iter().skip(self.count).all(str::is_empty),
            "it has more cells than there are columns; write numbers like 1234.5, and quote a name that has a comma"
        );
        let (origin, destination) =
            (names.id(cell(self.origin))?, names.id(cell(self.destination))?);
        ensure!(origin != destination, "the origin and the destination are the same");
        let value = cell(self.value).parse().ok().filter(|it| (0.0..=MAX_VALUE).contains(it));
        Ok(PairValue {
            origin_id: origin.to_owned(),
            destination_id: destination.to_owned(),
            seat_class: self.class.map(cell).unwrap_or_default().to_lowercase(),
            value: value.with_context(|| {
                format!(
                    "{:?} is not a value; write a number of 0 or more, like 1234.5",
                    cell(self.value)
                )
            })?,
        })
    }
}

/// The stations that each text names, best match first: an id as it is, in any case, and a name.
struct Names<'a>([HashMap<String, BTreeSet<&'a str>>; 3]);

impl<'a> Names<'a> {
    fn new(stations: &'a [Station]) -> Names<'a> {
        let mut names = Names(Default::default());
        for Station { id, name, member_ids, aliases, .. } in stations {
            let ids = member_ids.iter().chain([id]);
            let texts = ids.clone().map(|it| (0, it.clone()));
            let texts = texts.chain(ids.chain([name]).map(|it| (1, it.to_lowercase())));
            for (rank, text) in texts.chain(aliases.iter().map(|it| (2, it.to_lowercase()))) {
                names.0[rank].entry(text).or_default().insert(id);
            }
        }
        names
    }

    fn id(&self, text: &str) -> Result<&'a str> {
        let ([ids, names, aliases], lower) = (&self.0, text.to_lowercase());
        let found = ids.get(text).or(names.get(&lower)).or(aliases.get(&lower));
        match Vec::from_iter(found.into_iter().flatten().copied())[..] {
            [id] => Ok(id),
            [] if text.is_empty() => Err(anyhow!("a station is missing")),
            [] => Err(anyhow!("no station is called {text:?}; `railstock stations` lists them")),
            ref ids => Err(anyhow!("{text:?} names several stations; write {}", ids.join(" or "))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<Vec<String>, String> {
        let stations = [("AMB", "Amberley"), ("DUN", "Dunlin"), ("H1", "Halt"), ("H2", "Halt")];
        let station = |(id, name): (&str, &str)| Station {
            id: id.into(),
            name: name.into(),
            ..Station::default()
        };
        let values = parse(text, &stations.map(station)).map_err(|error| format!("{error:#}"))?;
        let shown = |it: PairValue| {
            format!("{} {} {} {}", it.origin_id, it.destination_id, it.value, it.seat_class)
        };
        Ok(values.into_iter().map(shown).collect())
    }

    #[test]
    fn it_reads_what_a_spreadsheet_saves() {
        let text = "\u{feff}Value,Origin,DESTINATION,Class,Note\r\n,,,,\r\n12.5, amberley ,dun\r\n\r\n30,AMB,H2,First,x\r\n";
        assert_eq!(parsed(text).unwrap(), ["AMB DUN 12.5 ", "AMB H2 30 first"]);
    }

    #[test]
    fn an_error_names_its_line() {
        for (row, cause) in [
            ("AMB,Dunlim,1", "no station is called \"Dunlim\""),
            ("AMB,Halt,1", "write H1 or H2"),
            ("AMB,H1,12,50", "more cells"),
            ("AMB,H1,-1", "\"-1\" is not a value"),
            ("AMB,H1,NaN", "\"NaN\" is not a value"),
            ("Amberley,Dunlin,2", "line 2 gives this ride another value"),
        ] {
            let error = parsed(&format!("{HEADER}\r\nAMB,DUN,1\r\n\r\n{row}\r\n")).unwrap_err();
            assert!(error.starts_with("line 4: ") && error.contains(cause), "{error}");
        }
        assert!(parsed("origin;destination;value\n").unwrap_err().contains("with commas"));
    }
}
