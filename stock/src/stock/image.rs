//! A stock as plain numbers, whole or in part, from which a router makes and updates its copy.

use std::sync::Arc;

use super::Stock;
use crate::place_set::Words;
use crate::{Damage, Plan, Time};

/// A stock without its plan, for sending and comparing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StockImage {
    /// A bitset of free places per leg, in train order, each filled up with zeros to a whole word.
    pub free: Vec<u64>,
    /// The standing places left on each leg. Empty where the train has none.
    pub standing: Vec<u32>,
    /// The live tickets of each rule that is a quota, and then on each leg of those that count by leg.
    pub quota_used: Vec<u32>,
}

impl Stock {
    pub fn from_image(
        plan: Arc<Plan>,
        day_start: Time,
        image: StockImage,
    ) -> Result<Stock, Damage> {
        let mut stock = Stock::new(plan, day_start);
        stock.grid = stock.grid.with_image(&image.free).ok_or(Damage::Bitsets)?;
        stock.set_counts(image)?;
        Ok(stock)
    }

    pub fn image(&self) -> StockImage {
        self.image_with(self.grid.image().to_vec())
    }

    pub(crate) fn take_changed(&mut self) -> Option<Words> {
        self.changed.take()
    }

    /// An image with only some words of each leg.
    pub fn excerpt(&self, words: Words) -> StockImage {
        self.image_with(self.grid.words(words))
    }

    /// Takes an [excerpt](Stock::excerpt) of a stock with the same plan.
    pub fn overwrite(&mut self, words: Words, excerpt: StockImage) -> Result<(), Damage> {
        self.grid.set_words(words, &excerpt.free).ok_or(Damage::Bitsets)?;
        self.set_counts(excerpt)
    }

    fn image_with(&self, free: Vec<u64>) -> StockImage {
        let standing = self.standing.iter().map(|&left| left.into()).collect();
        StockImage { free, standing, quota_used: self.quota_counters().to_vec() }
    }

    fn set_counts(&mut self, image: StockImage) -> Result<(), Damage> {
        if image.standing.len() != self.standing.len() {
            return Err(Damage::StandingCounts);
        }
        for (room, left) in self.standing.iter_mut().zip(image.standing) {
            let left = u16::try_from(left).ok().filter(|it| *it <= self.plan.consist.standing());
            *room = left.ok_or(Damage::StandingCounts)?;
        }
        if image.quota_used.len() != self.quota_counters().len() {
            return Err(Damage::QuotaCounts);
        }
        if let Some(rules) = &mut self.rules {
            rules.set_counters(image.quota_used);
        }
        Ok(())
    }
}
