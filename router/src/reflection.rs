//! The public API's messages in the form that serde can write as JSON, and read.

use std::sync::LazyLock;

use prost::Message;
use prost_reflect::{DescriptorPool, DeserializeOptions, DynamicMessage, MessageDescriptor};
use railstock_shard::convert::Malformed;

pub(crate) static API: LazyLock<DescriptorPool> = LazyLock::new(|| {
    DescriptorPool::decode(railstock_proto::DESCRIPTORS).expect("the build made them")
});

/// `message` is the `railstock.v1` message called `name`.
pub fn reflected(name: &str, message: &impl Message) -> Result<DynamicMessage, Malformed> {
    Ok(DynamicMessage::decode(kind(name)?, &*message.encode_to_vec())?)
}

/// The reverse of [`reflected`]. Fields of a later release are passed over.
pub fn from_json<M: Message + Default>(
    name: &str,
    json: serde_json::Value,
) -> Result<M, Malformed> {
    let options = DeserializeOptions::new().deny_unknown_fields(false);
    let message = DynamicMessage::deserialize_with_options(kind(name)?, json, &options);
    Ok(message.map_err(Malformed::new)?.transcode_to()?)
}

fn kind(name: &str) -> Result<MessageDescriptor, Malformed> {
    let unknown = || Malformed::new(format_args!("the API has no message called {name}"));
    API.get_message_by_name(&format!("railstock.v1.{name}")).ok_or_else(unknown)
}
