//! The flags of `railstock run` that change a run. Those that give rules are in [`super::rules`], and
//! those for a bad day in [`super::disruption`].

use clap::builder::BoolishValueParser;
use railstock_proto::api::update_run_request::Change;
use railstock_proto::api::update_run_request::change::Kind;
use railstock_proto::api::{Car, RunState};

use super::fields::{Fields, Parsed};
use super::{disruption, rules};

/// `command` begins its example.
pub(super) fn help(command: &str) -> String {
    format!(
        "Cars and rules (* marks a key that may be repeated):
  --add-car LABEL,type=TYPE[,from=STATION][,to=STATION]
{}

{}

Examples:
  railstock {command} --add-car 6,type=second --quota short,max=20,to=Cloverdale,release=1d
  railstock {command} --delay 25m,from=Dunlin --cancel-between from=Ivybank --allow-displacement",
        rules::HELP,
        disruption::HELP
    )
}

#[derive(clap::Args)]
pub(super) struct Changes {
    /// Replace every car with a consist from the fleet file
    #[arg(long, env = "RAILSTOCK_CONSIST", value_name = "NAME")]
    consist: Option<String>,
    /// Take off the car with this label
    #[arg(long, env = "RAILSTOCK_REMOVE_CAR", value_name = "LABEL")]
    remove_car: Vec<String>,
    /// Couple a car, for the whole route or a part of it: 9,type=second,from=Dunlin
    #[arg(long, env = "RAILSTOCK_ADD_CAR", value_name = "CAR", value_parser = car)]
    add_car: Vec<Car>,
    /// Delete the rule with this name
    #[arg(long, env = "RAILSTOCK_DELETE_RULE", value_name = "NAME")]
    delete_rule: Vec<String>,
    #[command(flatten)]
    rules: rules::Flags,
    #[command(flatten)]
    disruption: disruption::Disruption,
    /// Stop new sales; bookings stand
    #[arg(long, env = "RAILSTOCK_SUSPEND", value_parser = BoolishValueParser::new())]
    #[arg(conflicts_with_all = ["resume", "cancel"])]
    suspend: bool,
    /// Sell a suspended or cancelled run again
    #[arg(long, env = "RAILSTOCK_RESUME", value_parser = BoolishValueParser::new())]
    #[arg(conflicts_with = "cancel")]
    resume: bool,
    /// Cancel the run, which displaces every booking
    #[arg(long, env = "RAILSTOCK_CANCEL", value_parser = BoolishValueParser::new())]
    cancel: bool,
}

impl Changes {
    /// Cars come before rules and removals before additions, so that a label can be used again and
    /// a rule can name a new car.
    pub(super) fn in_order(self) -> Vec<Change> {
        let states = [
            self.suspend.then_some(RunState::Suspended),
            self.resume.then_some(RunState::Running),
            self.cancel.then_some(RunState::Cancelled),
        ];
        (self.consist.into_iter().map(Kind::ReplaceConsist))
            .chain(self.remove_car.into_iter().map(Kind::RemoveCar))
            .chain(self.add_car.into_iter().map(Kind::AddCar))
            .chain(self.delete_rule.into_iter().map(Kind::DeleteRule))
            .chain(self.rules.in_order().map(Kind::PutRule))
            .chain(self.disruption.in_order())
            .chain(states.into_iter().flatten().map(|state| Kind::SetState(state.into())))
            .map(|kind| Change { kind: Some(kind) })
            .collect()
    }
}

fn car(text: &str) -> Parsed<Car> {
    let fields = Fields::parse(text, &["type", "from", "to"])?;
    Ok(Car {
        label: fields.name.to_owned(),
        r#type: fields.one("type")?.ok_or("give its type from the fleet file, as type=second")?,
        origin: fields.one("from")?.unwrap_or_default(),
        destination: fields.one("to")?.unwrap_or_default(),
        ..Default::default()
    })
}
