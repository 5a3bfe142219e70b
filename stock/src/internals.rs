//! What the benchmarks and tests need beyond the public API.

use std::sync::Arc;

use fearless_simd::Level;

use crate::{Amendments, Consist, Legs, Name, Plan, Station, Stock, Stop};

/// One of the instruction sets that the searches are compiled for.
#[derive(Clone, Copy, Debug)]
pub struct VectorPath {
    pub name: &'static str,
    level: Level,
}

impl VectorPath {
    /// Every path that this processor has. The first is the one that a stock takes by itself.
    pub fn available() -> Vec<VectorPath> {
        let best = Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let levels = [
            ("AVX-512", best.as_avx512().map(Level::Avx512)),
            ("AVX2", best.as_avx2().map(Level::Avx2)),
            ("SSE4.2", best.as_sse4_2().map(Level::Sse4_2)),
            ("baseline", Some(Level::baseline())),
        ];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        let levels = [("baseline", Some(best))];
        let path = |(name, level): (_, Option<_>)| Some(VectorPath { name, level: level? });
        levels.into_iter().filter_map(path).collect()
    }

    pub fn force(self, stock: &mut Stock) {
        stock.set_level(self.level);
    }
}

/// Takes the best-fitting place in the first class, with no booking, and gives its position.
pub fn choose_and_mark(stock: &mut Stock, legs: Legs) -> Option<u16> {
    let place = stock.grid().best_fit(stock.layout().class_places().first()?, legs)?;
    stock.take(Some(place), legs);
    Some(place.0)
}

/// A train that leaves a day after its day start, and calls every hour.
pub fn hourly_plan(stops: usize, consist: Consist) -> Plan {
    let stop = |index: u32| {
        let name = Name::from(index.to_string());
        let seconds = (24 + index) * 3_600;
        Stop {
            station: Arc::new(Station { id: name.clone(), name, zone: "UTC".into() }),
            arrival_seconds: seconds,
            departure_seconds: seconds,
            boarding: true,
            alighting: true,
            disruption: Default::default(),
        }
    };
    let stops = (0..).take(stops).map(stop).collect();
    Plan {
        train: "T1".into(),
        stops,
        consist: Arc::new(consist),
        close_before_seconds: 0,
        rules: Vec::new(),
        amendments: Amendments::default(),
        policy: Default::default(),
    }
}
