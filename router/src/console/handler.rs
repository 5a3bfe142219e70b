//! What the handlers of the console's data are given, and how they answer.

use std::collections::HashMap;
use std::sync::Arc;

use prost::Message;
use prost_reflect::SerializeOptions;
use railstock_net::ShardClient;
use railstock_proto::api;
use railstock_shard::convert::Malformed;
use railstock_timetable::RunKey;
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::dispatch::Dispatcher;
use crate::failure::Outcome;
use crate::gate::Tokens;
use crate::limits::CONSOLE_PLANS;
use crate::reflection::reflected;
use crate::request::fields;
use crate::services::inventory::{Bookings, Finder, Search};
use crate::services::operations::Operations;
use crate::services::rpc::Context;
use crate::views::Views;
use crate::workers::Workers;

/// A request's query string, and whom it is for.
pub(super) struct Parameters {
    pub(super) query: HashMap<String, String>,
    pub(super) call: Context,
}

impl Parameters {
    pub(super) fn take(&mut self, name: &str) -> String {
        self.query.remove(name).unwrap_or_default()
    }

    pub(super) fn run_id(&mut self) -> api::RunId {
        api::RunId { train_id: self.take("train"), service_date: self.take("date") }
    }

    pub(super) fn run(&mut self) -> Outcome<RunKey> {
        fields::run("run", Some(&self.run_id()))
    }
}

pub(crate) struct Console {
    pub(crate) tokens: Arc<Tokens>,
    /// It bounds the requests that are being answered.
    pub(crate) turns: Semaphore,
    pub(crate) client: Arc<ShardClient>,
    pub(crate) views: Arc<Views>,
    pub(crate) dispatcher: Arc<Dispatcher>,
    pub(crate) search: Arc<Search>,
    pub(crate) bookings: Arc<Bookings>,
    pub(crate) finder: Arc<Finder>,
    pub(crate) operations: Operations,
    pub(crate) workers: Workers,
    pub(crate) planning: Planning,
}

pub(crate) struct Planning {
    pub(super) turns: Arc<Semaphore>,
    pub(super) workers: Workers,
}

impl Planning {
    pub(crate) fn new(workers: &Workers) -> Planning {
        Planning { turns: Semaphore::new(CONSOLE_PLANS).into(), workers: workers.with_own_queue() }
    }
}

/// A `railstock.v1` message, with every field present.
pub(super) fn as_json(name: &str, message: &impl Message) -> Outcome<Value> {
    let message = reflected(name, message)?;
    let options =
        SerializeOptions::new().skip_default_fields(false).stringify_64_bit_integers(false);
    let value = message.serialize_with_options(serde_json::value::Serializer, &options);
    Ok(value.map_err(Malformed::new)?)
}
