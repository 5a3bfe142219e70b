//! Values that several flags take. An error says how to write one.

use jiff::civil::{Date, Weekday};
use jiff::{SignedDuration, Span, SpanRelativeTo};
use railstock_proto::api::Place;

pub(super) fn place(text: &str) -> Result<Place, &'static str> {
    let (car, seat) = text.split_once(':').ok_or("write the car and the seat, such as 3:12F")?;
    Ok(Place { car: car.to_owned(), seat: seat.to_owned(), ..Default::default() })
}

pub(crate) fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    text.parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .map_err(|_| "write a duration, such as 90s, 2h or 3d")
}

pub(super) fn date(text: &str) -> Result<Date, &'static str> {
    // The parser would also take a date with a time, and drop the time.
    let date = text.parse().ok().filter(|_| text.len() == "YYYY-MM-DD".len());
    date.ok_or("write a date, YYYY-MM-DD")
}

/// Its English name, or the first three letters or more.
pub(super) fn weekday(text: &str) -> Result<Weekday, &'static str> {
    let text = text.trim().to_lowercase();
    let is_named =
        |day: &Weekday| text.len() >= 3 && format!("{day:?}").to_lowercase().starts_with(&text);
    Weekday::Monday.cycle_forward().take(7).find(is_named).ok_or("write days such as mon,fri")
}
