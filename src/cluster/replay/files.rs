//! Reads what `railstock watch --json` has written.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use railstock_proto::api::{Booking, WatchBookingsResponse};

use crate::client::output;

/// A response that has bookings begins with this, and no text within one can have it unescaped.
const START: &str = r#"{"bookings""#;

/// Keeps the highest version of each booking, by id.
pub(super) fn read(path: &Path, latest: &mut BTreeMap<String, Booking>) -> Result<()> {
    let (mut has_text, mut has_feed) = (false, false);
    for (line, number) in BufReader::new(File::open(path)?).split(b'\n').zip(1..) {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        has_text |= !line.trim().is_empty();
        has_feed |= line.contains(START) || line.contains(r#"{"cursor""#);
        // A reader that was killed leaves half a line, and the next may have written on from there.
        for (at, _) in line.match_indices(START) {
            let value = serde_json::Deserializer::from_str(&line[at..]).into_iter().next();
            let Some(Ok(value)) = value else {
                output::note(&format!(
                    "warning: line {number} of {path:?} is cut short, and is left out"
                ));
                continue;
            };
            let response = railstock_router::from_json("WatchBookingsResponse", value);
            let response: WatchBookingsResponse =
                response.with_context(|| format!("line {number}"))?;
            for booking in response.bookings {
                if latest.get(&booking.id).is_none_or(|known| known.version <= booking.version) {
                    latest.insert(booking.id.clone(), booking);
                }
            }
        }
    }
    ensure!(
        has_feed || !has_text,
        "it is not what `railstock watch --json` prints: a response on each line, in UTF-8"
    );
    Ok(())
}
