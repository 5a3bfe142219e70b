//! Names, times and dates as people type them, and lists as people read them.

use jiff::civil::Date;
use smallvec::SmallVec;
use unicode_normalization::UnicodeNormalization;

use crate::limits;

/// Text as it is compared: trimmed, in lower case, and with one form for what looks the same, such
/// as full-width digits. It is UTF-8 on the stack, to keep lookups quick.
pub(crate) type Folded = SmallVec<[u8; 256]>;

pub(crate) fn fold(text: &str) -> Folded {
    let text = text.trim();
    if text.is_ascii() {
        let mut folded = Folded::from_slice(text.as_bytes());
        folded.make_ascii_lowercase();
        return folded;
    }
    let mut folded = Folded::new();
    for letter in text.nfkc().flat_map(char::to_lowercase) {
        folded.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
    }
    folded
}

pub(crate) fn fold_to_string(text: &str) -> String {
    String::from_utf8_lossy(&fold(text)).into_owned()
}

/// Folded, and without the accents that a foreign keyboard lacks.
pub(crate) fn plain(text: &str) -> String {
    let mut plain = String::new();
    for letter in fold_to_string(text).nfd() {
        match letter {
            '\u{300}'..='\u{36f}' => {}
            // Unicode does not take these apart.
            'æ' => plain.push_str("ae"),
            'œ' => plain.push_str("oe"),
            'ß' => plain.push_str("ss"),
            'đ' => plain.push('d'),
            'ı' => plain.push('i'),
            'ł' => plain.push('l'),
            'ø' => plain.push('o'),
            _ => plain.push(letter),
        }
    }
    plain.nfc().collect()
}

/// A time of a trip as GTFS has it, without the seconds.
pub(crate) fn clock(seconds: u32) -> String {
    format!("{:02}:{:02}", seconds / 3_600, seconds / 60 % 60)
}

/// The start of a user's text, short enough to quote or to compare with every name.
pub(crate) fn clip(text: &str) -> &str {
    text.char_indices().nth(64).map_or(text, |(end, _)| &text[..end])
}

/// "a, b, c", ending in "and 5 more" if it is long.
pub(crate) fn list(mut items: impl Iterator<Item = String>) -> String {
    let shown = items.by_ref().take(12).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Reads "H:MM" or "H:MM:SS". The hours may pass 24.
pub(crate) fn seconds(text: &str) -> Option<u32> {
    let number = |digits: &str| {
        digits.parse::<u32>().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let sixtieths = |digits: &str| number(digits).filter(|&value| value < 60 && digits.len() == 2);
    let (hours, rest) = text.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':').unwrap_or((rest, "00"));
    number(hours)?.checked_mul(3_600)?.checked_add(sixtieths(minutes)? * 60 + sixtieths(seconds)?)
}

/// A time of a trip, or what is wrong with it.
pub(crate) fn trip_seconds(text: &str) -> Result<u32, String> {
    match seconds(text) {
        Some(seconds) if seconds <= limits::TRIP_SECONDS => Ok(seconds),
        Some(_) => {
            Err(format!("is after {}:00:00, which is the limit", limits::TRIP_SECONDS / 3_600))
        }
        None => Err("is not a time like 08:05:00, or 25:10:00 for the next day".into()),
    }
}

/// Reads a date with the year first. Other orders are ambiguous.
pub(crate) fn date(text: &str) -> Option<Date> {
    let (year, rest) = text.split_at_checked(4)?;
    let (month, day) = match rest.strip_prefix(['-', '/', '.']) {
        Some(rest) => rest.split_once(['-', '/', '.'])?,
        None => rest.split_at_checked(2).filter(|_| rest.len() == 4)?,
    };
    Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok()
}
