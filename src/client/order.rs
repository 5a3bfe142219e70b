//! The flags that `book`, `journey book` and `wait join` share: who travels, and on what terms.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::BoolishValueParser;
use jiff::{SignedDuration, Timestamp};
use railstock_client::Client;
use railstock_proto::api::{GetSeatMapRequest, Passenger, Place, Ride};

use super::details::Details;
use super::{clock, output, parse, seats};

pub(super) const DEFAULT_CLASS: &str = "second";

#[derive(Clone, clap::Args)]
pub(super) struct Party {
    /// A class from the fleet file, or "standing" [default: second, or that of a seat asked for]
    #[arg(long, env = "RAILSTOCK_CLASS")]
    pub(super) class: Option<String>,
    /// How many travel [default: one for each passenger or seat that is named, else 1]
    #[arg(long, env = "RAILSTOCK_COUNT", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    count: Option<u16>,
    /// A passenger's id; repeat it for a party
    #[arg(long = "passenger", env = "RAILSTOCK_PASSENGER", value_name = "ID")]
    passengers: Vec<String>,
    /// A seat letter or a feature such as window; one for all, or one for each passenger
    #[arg(long = "prefer", env = "RAILSTOCK_PREFER", value_name = "WISH", value_delimiter = ',')]
    pub(super) wishes: Vec<String>,
    /// A feature that a place must have, such as wheelchair or table+window; one for all, or one for each passenger
    #[arg(
        long = "require",
        env = "RAILSTOCK_REQUIRE",
        value_name = "FEATURE",
        value_delimiter = ','
    )]
    required: Vec<String>,
    /// Sit as close as can be to this place, such as 21:45
    #[arg(long, env = "RAILSTOCK_NEAR", value_name = "CAR:SEAT", value_parser = parse::place)]
    near: Option<Place>,
    /// Take a place in this class too, such as bicycle; repeat it for more
    #[arg(long = "extra", env = "RAILSTOCK_EXTRA", value_name = "CLASS", value_delimiter = ',')]
    extra_classes: Vec<String>,
    /// A product such as saver, which rules may match; one for all, or one for each passenger
    #[arg(
        long = "product",
        env = "RAILSTOCK_PRODUCT",
        value_name = "PRODUCT",
        value_delimiter = ','
    )]
    products: Vec<String>,
}

#[derive(clap::Args)]
pub(super) struct Terms {
    /// Sell at once, with no hold
    #[arg(long, env = "RAILSTOCK_CONFIRM", value_parser = BoolishValueParser::new())]
    pub(super) confirm: bool,
    /// How long to hold, such as 90s or 2h [default: 10m]
    #[arg(long, env = "RAILSTOCK_HOLD", value_name = "DURATION", value_parser = parse::duration)]
    #[arg(conflicts_with = "confirm")]
    pub(super) hold: Option<SignedDuration>,
    /// Where no one seat is free all the way, allow this many changes of seat [default: 0]
    #[arg(long, env = "RAILSTOCK_MAX_SEAT_CHANGES", value_name = "N")]
    pub(super) max_seat_changes: Option<u32>,
    /// The same id with the same arguments never books twice [default: random]
    #[arg(long, env = "RAILSTOCK_REQUEST_ID", value_name = "ID")]
    pub(super) request_id: Option<String>,
    #[command(flatten)]
    pub(super) details: Details,
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub(super) struct WaitLimit {
    /// If it is sold out, join the waitlist for this long, such as 6h or 2d
    #[arg(long, env = "RAILSTOCK_WAIT", value_name = "DURATION", value_parser = parse::duration)]
    wait: Option<SignedDuration>,
    /// Or until then: YYYY-MM-DDTHH:MM on the origin's clock, unless it has a UTC offset
    #[arg(long, env = "RAILSTOCK_WAIT_UNTIL", value_name = "TIME")]
    wait_until: Option<String>,
}

impl Party {
    /// How many travel, if other arguments describe `elsewhere` of them.
    pub(super) fn size(&self, elsewhere: usize) -> Result<usize> {
        let described =
            [&self.passengers, &self.wishes, &self.required, &self.products].map(Vec::len);
        let described = described.into_iter().fold(elsewhere.max(1), usize::max);
        let size = self.count.map_or(described, usize::from);
        ensure!(
            size >= described,
            "--count is {size}, but the other arguments describe {described}"
        );
        Ok(size)
    }

    /// The nth `--passenger` gets the nth seat and the nth wish.
    pub(super) fn passengers(&self, size: usize, seats: &[Place]) -> Vec<Passenger> {
        (0..size).map(|index| self.passenger(index, seats.get(index).cloned())).collect()
    }

    fn passenger(&self, index: usize, place: Option<Place>) -> Passenger {
        // A place has a class of its own, which the default must not contradict.
        let default_class = if place.is_some() { "" } else { DEFAULT_CLASS };
        let own = |all: &[String]| all.get(if all.len() == 1 { 0 } else { index }).cloned();
        Passenger {
            id: self.passengers.get(index).cloned().unwrap_or_default(),
            seat_class: self.class.as_deref().unwrap_or(default_class).to_owned(),
            place,
            prefer: own(&self.wishes).unwrap_or_default(),
            require: own(&self.required)
                .iter()
                .flat_map(|it| it.split_terminator('+'))
                .map(Into::into)
                .collect(),
            near: self.near.clone(),
            product: own(&self.products).unwrap_or_default(),
            extra_classes: if index == 0 { self.extra_classes.clone() } else { Vec::new() },
        }
    }
}

impl WaitLimit {
    pub(super) async fn end(&self, origin: &str, client: &Client) -> Result<Option<Timestamp>> {
        if let Some(wait) = self.wait {
            let end = clock::now(client).await?.checked_add(wait);
            return end.map(Some).context("--wait is too long");
        }
        let Some(text) = &self.wait_until else { return Ok(None) };
        if let Ok(end) = text.parse() {
            return Ok(Some(end));
        }
        let Ok(local) = text.parse() else {
            bail!("--wait-until must be a time, such as 2026-12-26T07:30, not {text:?}")
        };
        Ok(Some(clock::zone(origin, client).await?.to_timestamp(local)?))
    }

    /// What a repeat must change, since the same --wait would end later and be another request.
    pub(super) fn advice(&self, end: Option<Timestamp>) -> String {
        let end = end.filter(|_| self.wait.is_some());
        end.map(|end| format!(", and --wait-until {end} in place of --wait")).unwrap_or_default()
    }
}

/// The API drops a wish that it cannot meet, which at a terminal may be a slip of the finger.
pub(super) async fn note_unknown_wishes(
    ride: Option<Ride>,
    passengers: &[Passenger],
    client: &Client,
) {
    let wishes = BTreeSet::from_iter(passengers.iter().map(|it| it.prefer.trim().to_lowercase()));
    if wishes.iter().all(String::is_empty) {
        return;
    }
    let Ok(map) = client.call(GetSeatMapRequest { ride, ..Default::default() }).await else {
        return;
    };
    let seats = map.seats;
    let features =
        BTreeSet::from_iter(seats.iter().flat_map(|it| &it.features).map(|it| it.to_lowercase()));
    let is_letter = |wish: &String| {
        wish.chars().count() == 1
            || seats.iter().any(|it| seats::letter(it).to_lowercase() == *wish)
    };
    for wish in
        wishes.iter().filter(|it| !it.is_empty() && !features.contains(*it) && !is_letter(it))
    {
        let known = Vec::from_iter(features.iter().map(String::as_str)).join(", ");
        output::note(&format!(
            "warning: no place on this train is {wish:?}; its features are {known}"
        ));
    }
}
