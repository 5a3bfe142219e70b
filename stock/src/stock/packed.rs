//! A stock that is only kept. Placement fills a train from its ends, so on a run that has sold little,
//! most words of the bitsets have every place free, and need no memory.

use std::borrow::Cow;

use super::Stock;
use crate::Words;

/// A larger train would take too long to unpack for each count.
const MOST_PLACE_LEGS: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct PackedStock {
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
    pub(crate) fn new(stock: &Stock) -> PackedStock {
        let (mut stock, places) = (stock.clone(), stock.layout().len());
        let kept = stock.packable_bytes().and_then(|_| stock.grid.pack(places));
        PackedStock { stock, kept }
    }

    pub(crate) fn unpacked(&self) -> Cow<'_, Stock> {
        match self.kept {
            None => Cow::Borrowed(&self.stock),
            Some(_) => Cow::Owned(self.clone().unpack()),
        }
    }

    pub(crate) fn unpack(self) -> Stock {
        let PackedStock { mut stock, kept } = self;
        if let Some(words) = kept {
            let places = stock.layout().len();
            stock.grid.unpack(words, places);
        }
        stock
    }
}
