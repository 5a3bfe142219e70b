//! Spreads out background work. At full speed it takes a core and the writer from the sales.

use std::time::Duration;

use railstock_net::Env;
use tokio::time::Instant;

const STINT: Duration = Duration::from_micros(500);
const REST_PER_WORK: u32 = 4;
const LONGEST_REST: Duration = Duration::from_millis(10);

pub(crate) struct Pace<'a> {
    env: &'a Env,
    working_since: Instant,
}

impl Pace<'_> {
    pub(crate) fn new(env: &Env) -> Pace<'_> {
        Pace { env, working_since: Instant::now() }
    }

    /// Call it between small steps. After each stint of them it blocks, if `may_rest`.
    pub(crate) fn step(&mut self, may_rest: impl FnOnce() -> bool) {
        let worked = self.working_since.elapsed();
        if worked >= STINT {
            if may_rest() {
                self.env.sleep_blocking((worked * REST_PER_WORK).min(LONGEST_REST));
            }
            self.working_since = Instant::now();
        }
    }
}
