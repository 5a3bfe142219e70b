//! What a Rust trading system uses to call Railstock.
//!
//! Make one [`Client`] for the process, and clone it freely. It spreads calls over the routers,
//! shares one stream to each among all its callers, and repeats a call whose outcome is unknown.
//!
//! ```no_run
//! use railstock_client::{Client, Credentials, api};
//!
//! let routers = ["router-1:12306", "router-2:12306"];
//! let client = Client::connect(routers, Credentials::default()).await?;
//! let booking_id = "t7-20270301-12-0000beef".into();
//! match client.call(api::ConfirmRequest { booking_id, ..Default::default() }).await {
//!     Ok(response) => println!("{:?}", response.booking),
//!     Err(error) if error.outcome_is_unknown() => println!("ask again later: {error}"),
//!     Err(error) => println!("refused with {:?}", error.reason()),
//! }
//! ```

mod call;
mod channel;
mod client;
mod connector;
mod credentials;
mod error;
mod feed;
mod retry;
mod router;
mod stream;

pub use call::Call;
pub use channel::Channel;
pub use client::Client;
pub use credentials::Credentials;
pub use error::Error;
pub use feed::Feed;
pub use railstock_proto::api;
pub use tonic::Code;
pub use tonic::transport::{Certificate, ClientTlsConfig};
