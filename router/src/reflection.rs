//! The public API's messages in the form that serde can write as JSON.

use std::sync::LazyLock;

use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage};
use railstock_shard::convert::Malformed;

pub(crate) static API: LazyLock<DescriptorPool> = LazyLock::new(|| {
    DescriptorPool::decode(railstock_proto::DESCRIPTORS).expect("the build made them")
});

/// `message` is the `railstock.v1` message called `name`.
pub fn reflected(name: &str, message: &impl Message) -> Result<DynamicMessage, Malformed> {
    let unknown = || Malformed::new(format_args!("the API has no message called {name}"));
    let kind = API.get_message_by_name(&format!("railstock.v1.{name}")).ok_or_else(unknown)?;
    Ok(DynamicMessage::decode(kind, &*message.encode_to_vec())?)
}
