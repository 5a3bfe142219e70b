//! Several rides as they are typed: `X1 Amberley Dunlin then R7 Dunlin Fenmere`.

use anyhow::{Context, Result, anyhow, bail, ensure};
use railstock_client::Client;
use railstock_proto::api::{Place, Ride};

use super::{clock, parse};

/// How a command writes its list of rides.
pub(super) struct Syntax {
    /// Messages call one of them by these two, as in "a part".
    pub(super) article: &'static str,
    pub(super) noun: &'static str,
    /// The word between two.
    pub(super) separator: &'static str,
    pub(super) keys: &'static [&'static str],
}

#[derive(Default)]
pub(super) struct Part {
    /// Its date is empty until `fill_dates`, unless one was typed.
    pub(super) ride: Ride,
    pub(super) class: Option<String>,
    pub(super) seats: Vec<Place>,
    pub(super) wishes: Vec<String>,
}

pub(super) fn parse(words: &[String], syntax: &Syntax) -> Result<Vec<Part>> {
    let Syntax { article, noun, separator, keys } = syntax;
    let read = |words: &[String]| {
        ensure!(!words.is_empty(), "{separator:?} must have {article} {noun} on each side");
        part(words, keys).with_context(|| format!("in the {noun} {:?}", words.join(" ")))
    };
    words.split(|word| word == separator).map(read).collect()
}

/// A part with no date has that of the one before it, and the first is today at its origin.
pub(super) async fn fill_dates(parts: &mut [Part], client: &Client) -> Result<()> {
    let mut last = None;
    for Part { ride, .. } in parts {
        let own = Some(ride.date.clone()).filter(|date| !date.is_empty());
        ride.date = clock::date_or_today(own.or(last), &ride.origin, client).await?;
        last = Some(ride.date.clone());
    }
    Ok(())
}

fn part(words: &[String], keys: &[&str]) -> Result<Part> {
    let [train, origin, destination, rest @ ..] = words else {
        bail!("write TRAIN ORIGIN DESTINATION [DATE]")
    };
    let mut part = Part::default();
    let (mut date, mut departure) = (None, None);
    for word in rest {
        match word.split_once('=') {
            None => {
                parse::date(word).map_err(|_| {
                    anyhow!("{word:?} is not a date, YYYY-MM-DD; quote a name that has a space")
                })?;
                once(&mut date, "the date", word)?;
            }
            Some(("class", class)) => once(&mut part.class, "class=", class)?,
            Some(("departure", time)) => once(&mut departure, "departure=", time)?,
            Some(("prefer", wishes)) if keys.contains(&"prefer") => {
                part.wishes.extend(wishes.split(',').map(str::to_owned));
            }
            Some(("seat", seats)) if keys.contains(&"seat") => {
                for seat in seats.split(',') {
                    part.seats.push(parse::place(seat).map_err(anyhow::Error::msg)?);
                }
            }
            Some((key, _)) => bail!("the keys are {}, not {key:?}", keys.join(", ")),
        }
    }
    part.ride = Ride {
        train: train.clone(),
        date: date.unwrap_or_default(),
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
