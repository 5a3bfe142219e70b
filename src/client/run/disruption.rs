//! The flags that say how a run departs from its timetable: late, past a stop, or not all the way.

use railstock_proto::api::update_run_request::change::Kind;
use railstock_proto::api::update_run_request::{Delay, Stretch};

use super::fields::{Fields, Parsed};
use crate::client::{clock, parse};

pub(super) const HELP: &str = "Disruption:
  --delay DURATION[,from=STATION]
  STRETCH   from=STATION, to=STATION or both, with a comma; or all. An end that is left out is the route's";

#[derive(clap::Args)]
pub(super) struct Disruption {
    /// Run over a stretch after all, and call at all of its stops: from=Dunlin,to=Ivybank, or all
    #[arg(long, env = "RAILSTOCK_REINSTATE", value_name = "STRETCH", value_parser = stretch)]
    reinstate: Vec<Stretch>,
    /// Run this late from a station on, or from the start: 25m,from=Dunlin. 0m ends a delay
    #[arg(long, env = "RAILSTOCK_DELAY", value_name = "DELAY", value_parser = delay)]
    delay: Vec<Delay>,
    /// Pass this station, which displaces those who would board or alight there
    #[arg(long, env = "RAILSTOCK_SKIP_STOP", value_name = "STATION")]
    skip_stop: Vec<String>,
    /// Do not run over a stretch, which displaces those who would ride any of it: from=Dunlin
    #[arg(long, env = "RAILSTOCK_CANCEL_BETWEEN", value_name = "STRETCH", value_parser = stretch)]
    cancel_between: Vec<Stretch>,
}

impl Disruption {
    /// Reinstating comes first, so that one update can put a shorter cancellation in a longer one's place.
    pub(super) fn in_order(self) -> impl Iterator<Item = Kind> {
        (self.reinstate.into_iter().map(Kind::Reinstate))
            .chain(self.delay.into_iter().map(Kind::Delay))
            .chain(self.skip_stop.into_iter().map(Kind::SkipStop))
            .chain(self.cancel_between.into_iter().map(Kind::CancelBetween))
    }
}

fn delay(text: &str) -> Parsed<Delay> {
    let length = text.split(',').next().unwrap_or_default().trim();
    let duration = parse::duration(length).ok().filter(|it| !it.is_negative());
    let duration = duration.ok_or("begin with how late it is, as in 25m or 1h10m,from=Dunlin")?;
    Ok(Delay {
        origin: Fields::parse(text, &["from"])?.one("from")?.unwrap_or_default(),
        duration: Some(clock::wire_duration(duration)),
        ..Default::default()
    })
}

fn stretch(text: &str) -> Parsed<Stretch> {
    if text == "all" {
        return Ok(Stretch::default());
    }
    let fields = Fields::parse_unnamed(text, &["from", "to"])?;
    Ok(Stretch {
        origin: fields.one("from")?.unwrap_or_default(),
        destination: fields.one("to")?.unwrap_or_default(),
        ..Default::default()
    })
}
