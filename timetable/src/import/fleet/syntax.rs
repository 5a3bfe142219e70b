//! The fleet file as it is written. Its rules are in [`super::rules`].

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::{Spanned, Value};

use super::rules::Rule;

pub(super) type Named<T> = BTreeMap<Spanned<String>, T>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    pub(super) sale: Sale,
    pub(super) cities: Named<Vec<Spanned<String>>>,
    pub(super) cars: Named<Vec<Spanned<Section>>>,
    pub(super) consists: Named<Consist>,
    pub(super) assign: Vec<Assign>,
    pub(super) rule: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Sale {
    pub(super) presale_days: Option<Spanned<u16>>,
    pub(super) close_minutes_before: u16,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Section {
    pub(super) class: Spanned<String>,
    pub(super) rows: u16,
    pub(super) letters: Option<String>,
    pub(super) berths: Option<Vec<Spanned<String>>>,
    pub(super) seats: Option<u16>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Consist {
    pub(super) cars: Vec<Spanned<String>>,
    #[serde(default)]
    pub(super) standing: u16,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Assign {
    pub(super) trains: Vec<Spanned<String>>,
    pub(super) consist: Spanned<String>,
    pub(super) from_date: Option<Spanned<Value>>,
    pub(super) to_date: Option<Spanned<Value>>,
}
