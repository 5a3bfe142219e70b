//! A stock that is only kept. Placement fills a train from its ends, so on a run that has sold little,
//! most words of the bitsets have every place free, and need no memory.

use std::borrow::Cow;

use super::Stock;
use crate::Words;

/// A larger train would take too long to unpack for each count.
const MOST_PLACE_LEGS: usize = 64 << 10;

pub struct PackedStock {
    stock: Stock,
    /// If it is set, the stock's grid has only these words.
    kept: Option<Words>,
}

impl Stock {
    /// The most memory that packing it could save.
    pub(crate) fn packable_bytes(&self) -> Option<usize> {
        Some(self.place_legs()).filter(|it| *it <= MOST_PLACE_LEGS).map(|it| it / 8)
    }
}

impl PackedStock {
    pub fn new(stock: &Stock) -> PackedStock {
        let (mut stock, places) = (stock.clone(), stock.layout().len());
        let kept = stock.packable_bytes().and_then(|_| stock.grid.pack(places));
        PackedStock { stock, kept }
    }

    pub fn unpacked(&self) -> Cow<'_, Stock> {
        let Some(words) = self.kept else { return Cow::Borrowed(&self.stock) };
        let mut stock = self.stock.clone();
        stock.grid.unpack(words, self.stock.layout().len());
        Cow::Owned(stock)
    }
}
