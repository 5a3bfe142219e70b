//! What a caller asks of counts, beside their rides.

use std::time::Duration;

use railstock_stock::{Audience, Name};

use super::fields::{self, at_most, required};
use crate::failure::Outcome;
use crate::limits::{COUNTED_PRODUCTS, LABEL_BYTES};
use crate::seller::Seller;

pub(crate) struct Wanted {
    pub(crate) seller: Name,
    /// In order, and each once.
    pub(crate) products: Vec<Name>,
    /// `None` if the counts must be exact.
    pub(crate) staleness: Option<Duration>,
}

impl Wanted {
    pub(crate) fn new(
        seller: &Seller,
        products: &[impl AsRef<str>],
        max_staleness: Option<prost_types::Duration>,
    ) -> Outcome<Wanted> {
        at_most("products", products.len(), COUNTED_PRODUCTS, "items")?;
        let product = |it: &_| required("products", AsRef::as_ref(it), LABEL_BYTES).map(Name::from);
        let mut products = products.iter().map(product).collect::<Outcome<Vec<_>>>()?;
        products.sort();
        products.dedup();
        let staleness =
            fields::duration("max_staleness", max_staleness)?.filter(|it| !it.is_zero());
        Ok(Wanted { seller: seller.name.clone(), products, staleness })
    }

    pub(crate) fn audience(&self) -> Audience<'_> {
        Audience { seller: &self.seller, products: &self.products }
    }
}
