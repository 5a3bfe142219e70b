//! The parts of a journey as they are typed: `X1 Amberley Dunlin then R7 Dunlin Fenmere`.

use anyhow::{Context, Result, anyhow, bail, ensure};
use railstock_proto::api::{Place, Ride};

use crate::client::parse;

pub(super) const HELP: &str = "\
A part with no DATE has that of the part before it, and the first is today at its origin.

Keys, for one part alone:
  class=CLASS          In place of --class
  prefer=WISH,...      In place of --prefer
  seat=CAR:SEAT,...    These places or none
  departure=HH:MM      Where the train leaves the origin more than once that day

Example:
  railstock journey book X1 Amberley Dunlin 2026-12-27 class=first then R7 Dunlin Fenmere departure=11:15 --count 2";

#[derive(Default)]
pub(super) struct Part {
    /// Without its date.
    pub(super) ride: Ride,
    pub(super) date: Option<String>,
    pub(super) class: Option<String>,
    pub(super) seats: Vec<Place>,
    pub(super) wishes: Vec<String>,
}

pub(super) fn parse(words: &[String]) -> Result<Vec<Part>> {
    let parts: Vec<_> = words.split(|word| word == "then").collect();
    ensure!(
        parts.len() > 1,
        "a journey has at least two parts, with the word \"then\" between them; `book` sells one ride"
    );
    let read = |words: &[String]| {
        ensure!(!words.is_empty(), "\"then\" must have a part on each side");
        part(words).with_context(|| format!("in the part {:?}", words.join(" ")))
    };
    parts.into_iter().map(read).collect()
}

fn part(words: &[String]) -> Result<Part> {
    let [train, origin, destination, rest @ ..] = words else {
        bail!("write TRAIN ORIGIN DESTINATION [DATE]")
    };
    let mut part = Part::default();
    let mut departure = None;
    for word in rest {
        match word.split_once('=') {
            None => {
                parse::date(word).map_err(|_| {
                    anyhow!("{word:?} is not a date, YYYY-MM-DD; quote a name that has a space")
                })?;
                once(&mut part.date, "the date", word)?;
            }
            Some(("class", class)) => once(&mut part.class, "class=", class)?,
            Some(("departure", time)) => once(&mut departure, "departure=", time)?,
            Some(("prefer", wishes)) => part.wishes.extend(wishes.split(',').map(str::to_owned)),
            Some(("seat", seats)) => {
                for seat in seats.split(',') {
                    part.seats.push(parse::place(seat).map_err(anyhow::Error::msg)?);
                }
            }
            Some((key, _)) => bail!("the keys are class, prefer, seat and departure, not {key:?}"),
        }
    }
    part.ride = Ride {
        train: train.clone(),
        origin: origin.clone(),
        destination: destination.clone(),
        departure: departure.unwrap_or_default(),
        ..Ride::default()
    };
    Ok(part)
}

fn once(slot: &mut Option<String>, name: &str, value: &str) -> Result<()> {
    ensure!(slot.replace(value.to_owned()).is_none(), "{name} is given twice");
    Ok(())
}
