//! A stock that is only kept. Placement fills a train from its ends, so on a run that has sold little,
//! most words of the bitsets are as they began, and need no memory.

use std::borrow::Cow;

use super::{Stock, empty_grid};
use crate::Words;

/// A larger train would take too long to unpack for each count.
const MOST_PLACE_LEGS: usize = 64 << 10;

pub struct PackedStock {
    stock: Stock,
    /// If it is set, the stock's grid has only these words.
    kept: Option<Words>,
}

impl PackedStock {
    pub fn new(stock: &Stock) -> PackedStock {
        let is_small = stock.place_legs() <= MOST_PLACE_LEGS;
        let kept = is_small.then(|| stock.grid.differing(&empty_grid(&stock.plan)));
        let mut stock = stock.clone();
        kept.inspect(|words| stock.grid.pack(*words));
        PackedStock { stock, kept }
    }

    pub fn unpacked(&self) -> Cow<'_, Stock> {
        let Some(words) = self.kept else { return Cow::Borrowed(&self.stock) };
        let mut stock = self.stock.clone();
        stock.grid.unpack(words, empty_grid(&stock.plan));
        Cow::Owned(stock)
    }
}
