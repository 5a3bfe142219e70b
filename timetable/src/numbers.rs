//! Train numbers as operators print them: "D3136/D3137", "04142", "1510/1", "EC 120 Morning Star".

use railstock_stock::Name;
use smallvec::SmallVec;

use crate::text::fold_to_string;

/// One number in a print, folded.
#[derive(Clone, Debug)]
pub(crate) struct Number {
    /// The letters before it, as in "EC 120" or "G101". It may be empty.
    category: Name,
    /// Without leading zeros. A print with no digits is all serial.
    pub(crate) serial: Name,
    /// Whether the serial is a word of its own, and so names the train without its category.
    stands_alone: bool,
}

pub(crate) type Numbers = SmallVec<[Number; 2]>;

/// The texts between a print's slashes.
pub(crate) fn pieces(printed: &str) -> impl Iterator<Item = &str> {
    printed.split('/').map(str::trim).filter(|piece| !piece.is_empty())
}

/// The names that a print has letter for letter: each piece, and the whole.
pub(crate) fn written(printed: &str) -> impl Iterator<Item = &str> {
    pieces(printed).chain(printed.contains('/').then_some(printed))
}

/// Every name that a print answers to, folded.
pub(crate) fn spellings(printed: &str) -> impl Iterator<Item = String> {
    let derived = read(printed).into_iter().flat_map(|number| {
        let Number { category, serial, stands_alone } = &number;
        let spaced = (!category.is_empty()).then(|| format!("{category} {serial}"));
        [Some(number.key()), spaced, stands_alone.then(|| serial.to_string())]
    });
    written(printed).map(fold_to_string).chain(derived.flatten())
}

/// The key of a caller's text, if that is one number.
pub(crate) fn key(text: &str) -> Option<String> {
    read(text).first().filter(|_| !text.contains('/')).map(Number::key)
}

pub(crate) fn has_digits(text: &str) -> bool {
    text.contains(char::is_numeric)
}

/// Bare digits after a slash have the category of the number before, and replace its last digits.
pub(crate) fn read(printed: &str) -> Numbers {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let mut numbers = Numbers::new();
    for piece in pieces(printed).map(fold_to_string) {
        numbers.push(
            match numbers.last().filter(|it| is_digits(&it.serial) && is_digits(&piece)) {
                Some(before) => {
                    let kept = &before.serial[..before.serial.len().saturating_sub(piece.len())];
                    Number { serial: format!("{kept}{piece}").into(), ..before.clone() }
                }
                None => Number::in_text(&piece),
            },
        );
    }
    for Number { serial, .. } in &mut numbers {
        let zeros = serial.bytes().take_while(|&byte| byte == b'0').count();
        *serial = serial[zeros.min(serial.len().saturating_sub(1))..].into();
    }
    numbers
}

impl Number {
    /// The word with the most digits is the number, since a line's name may stand beside it.
    fn in_text(text: &str) -> Number {
        let is_in_word = |letter: char| letter.is_alphanumeric() || "-_.".contains(letter);
        let words: Vec<_> = text.split(|it| !is_in_word(it)).filter(|it| !it.is_empty()).collect();
        let digits = |at: &usize| words[*at].bytes().filter(u8::is_ascii_digit).count();
        let Some(at) = (0..words.len()).max_by_key(digits).filter(|at| digits(at) > 0) else {
            return Number { category: Name::default(), serial: text.into(), stands_alone: true };
        };
        let serial = words[at].trim_start_matches(|letter: char| !letter.is_ascii_digit());
        let letters = &words[at][..words[at].len() - serial.len()];
        let before = words[..at].last().filter(|word| letters.is_empty() && !has_digits(word));
        Number {
            category: before.unwrap_or(&letters).trim_end_matches(['-', '_', '.']).into(),
            serial: serial.into(),
            stands_alone: !letters.ends_with(char::is_alphabetic),
        }
    }

    /// It is the same for "EC 120", "ec120" and "EC 0120".
    pub(crate) fn key(&self) -> String {
        format!("{}{}", self.category, self.serial)
    }

    /// "120" may be "EC 120", which is not "IC 120".
    pub(crate) fn may_be(&self, other: &Number) -> bool {
        let is_short_for = |one: &Number, of: &Number| one.category.is_empty() && of.stands_alone;
        self.serial == other.serial
            && (self.category == other.category
                || is_short_for(self, other)
                || is_short_for(other, self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_print_is_read_as_its_operator_means_it() {
        for (printed, keys) in [
            ("D3136/D3137", "d3136 d3137"),
            ("1510/1", "1510 1511"),
            ("D3136/7", "d3136 d3137"),
            ("1510/09", "1510 1509"),
            ("999/1000", "999 1000"),
            ("IC 114/131", "ic114 ic131"),
            ("04142", "4142"),
            ("000", "0"),
            ("EC 120 Morning Star", "ec120"),
            ("EC-0120", "ec120"),
            ("RE 1 (4711)", "4711"),
            ("1A23", "1a23"),
            ("120-2", "120-2"),
            ("Ｇ１", "g1"),
            ("Night Owl", "night owl"),
        ] {
            assert_eq!(Vec::from_iter(read(printed).iter().map(Number::key)).join(" "), keys);
        }
    }
}
