//! Crashes and bugs that tests ask for by name in `RAILSTOCK_FAULT`, to reach moments that a kill
//! from outside would rarely hit, and to show that the checks can fail. Release builds have none.

use std::sync::LazyLock;

pub fn planted(name: &str) -> bool {
    static ASKED: LazyLock<String> =
        LazyLock::new(|| std::env::var("RAILSTOCK_FAULT").unwrap_or_default());
    cfg!(debug_assertions) && ASKED.split(',').any(|asked| asked == name)
}

/// Ends the process with no clean-up, as `kill -9` would.
pub fn crash_point(name: &str) {
    if planted(name) {
        tracing::error!(name, "crashing as asked");
        std::process::exit(137);
    }
}
