//! One connection to each node, shared by all calls.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tonic::service::interceptor::InterceptedService;

use crate::env::Env;
use crate::error::CallError;
use crate::exchange::{Exchange, NodeClient};
use crate::traces;
use crate::transport::{self, MESSAGE_BYTES, Peers};

/// Nodes come and go, so connections are forgotten once there are this many.
const CONNECTIONS: usize = 1_024;

pub(crate) struct Connections {
    env: Env,
    peers: Peers,
    /// An ordered map closes them in the same order each time, which a simulation needs.
    open: Mutex<BTreeMap<String, Arc<Exchange>>>,
}

impl Connections {
    pub(crate) fn new(env: Env, peers: Peers) -> Connections {
        Connections { env, peers, open: Mutex::default() }
    }

    pub(crate) fn to(&self, address: &str) -> Result<NodeClient, CallError> {
        Ok(self.exchange(address)?.node.clone())
    }

    pub(crate) fn exchange(&self, address: &str) -> Result<Arc<Exchange>, CallError> {
        let mut open = self.open.lock();
        if let Some(exchange) = open.get(address) {
            return Ok(exchange.clone());
        }
        if open.len() >= CONNECTIONS {
            open.clear();
        }
        let channel = transport::channel(&self.env, address, &self.peers)?;
        let node = NodeClient::new(InterceptedService::new(channel, traces::carry))
            .max_decoding_message_size(MESSAGE_BYTES);
        Ok(open.entry(address.to_owned()).or_insert(Exchange::new(node).into()).clone())
    }
}
