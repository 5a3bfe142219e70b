//! Replays the logs that releases have recorded, and expects their answers and their states.
//!
//! A log holds requests, and every replica decides them again. So a failure here means that an
//! upgrade would move sold seats or split a shard. Make the change depend on the shard's
//! [`Version`], and never record a released log again.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::path::Path;

use bytes::Bytes;
use prost::Message;
use prost::encoding::{WireType, encode_key};
use railstock_proto::internal as pb;
use xxhash_rust::xxh3::xxh3_64;

use super::recorder;
use super::replica::Replica;
use crate::Version;

/// The log of each release. Its expected values came from that release's own code.
const LOGS: [(&str, &[u8]); 2] =
    [("1", include_bytes!("logs/1.lz4")), ("2", include_bytes!("logs/2.lz4"))];

/// The kinds of command and of write that have been added since the last release.
const UNRELEASED: [&str; 0] = [];

/// The entries of a cluster's shards, in the order in which they were applied. A file holds this
/// message, compressed with LZ4 after its size.
#[derive(Message)]
struct Log {
    #[prost(message, repeated, tag = "1")]
    steps: Vec<Step>,
}

#[derive(Message)]
pub(super) struct Step {
    #[prost(int64, tag = "1")]
    pub(super) stamp: i64,
    #[prost(bytes = "bytes", tag = "2")]
    pub(super) command: Bytes,
    /// The hash of the encoded outcome.
    #[prost(fixed64, tag = "3")]
    pub(super) outcome: u64,
    /// The shard's hash after this step. Only some steps have it, as it is slow to compute.
    #[prost(fixed64, optional, tag = "4")]
    pub(super) state: Option<u64>,
    #[prost(uint32, tag = "5")]
    pub(super) shard: u32,
}

impl Step {
    fn command(&self) -> pb::command::Kind {
        pb::Command::decode(&*self.command).unwrap().kind.unwrap()
    }

    fn writes(&self) -> Vec<pb::Write> {
        let pb::command::Kind::Writes(batch) = self.command() else { return Vec::new() };
        batch.writes.into_iter().map(|write| Message::decode(write).unwrap()).collect()
    }
}

fn steps(file: &[u8]) -> Vec<Step> {
    Log::decode(&*lz4_flex::decompress_size_prepended(file).unwrap()).unwrap().steps
}

fn variant_name(value: impl Debug) -> String {
    format!("{value:?}").chars().take_while(|letter| letter.is_alphanumeric()).collect()
}

/// Names every variant of a message's `oneof`, by trying an empty value in each field.
fn every_kind<M: Message + Default, K: Debug>(kind: fn(M) -> Option<K>) -> Vec<String> {
    let empty =
        [(WireType::Varint, 1), (WireType::LengthDelimited, 1), (WireType::SixtyFourBit, 8)];
    let fields = (1..256).flat_map(|number| empty.map(|value| (number, value)));
    let kinds = fields.filter_map(|(number, (wire_type, zeros))| {
        let mut bytes = Vec::new();
        encode_key(number, wire_type, &mut bytes);
        bytes.resize(bytes.len() + zeros, 0);
        kind(M::decode(&*bytes).ok()?)
    });
    kinds.map(variant_name).collect()
}

#[test]
fn a_released_log_replays_to_the_same_answers_and_state() {
    for (version, file) in LOGS {
        let mut shards = BTreeMap::<_, Replica>::new();
        for (number, step) in steps(file).into_iter().enumerate() {
            let shard = shards.entry(step.shard).or_default();
            let outcome = shard.apply(step.stamp, step.command.clone());
            let answers = outcome.answers.iter().flat_map(|it| pb::Answer::decode(&**it));
            assert!(
                xxh3_64(&outcome.encode_to_vec()) == step.outcome,
                "step {number} of log {version} ({}) has another outcome than it had: {:?} {}\n\
                 writes: {:?}\nanswers now: {:?}",
                variant_name(step.command()),
                outcome.verdict(),
                outcome.message,
                step.writes().into_iter().flat_map(|it| it.kind).collect::<Vec<_>>(),
                answers.flat_map(|it| it.kind).collect::<Vec<_>>(),
            );
            assert!(
                step.state.is_none_or(|hash| hash == shard.hash()),
                "by step {number} of log {version}, shard {} stores other records than it did",
                step.shard,
            );
            if step.state.is_some() {
                shard.restart();
            }
        }
    }
}

#[test]
fn the_logs_have_every_released_kind_of_command_and_write() {
    let mut missing = BTreeSet::from_iter(every_kind(|it: pb::Command| it.kind));
    missing.extend(every_kind(|it: pb::Write| it.kind));
    for step in LOGS.iter().flat_map(|(_, file)| steps(file)) {
        missing.remove(&variant_name(step.command()));
        for write in step.writes() {
            missing.remove(&variant_name(write.kind.unwrap()));
        }
    }
    assert_eq!(missing, UNRELEASED.map(String::from).into());
}

#[test]
#[ignore = "run it once for a release, and add the file that it writes to LOGS"]
fn record_a_log_of_the_newest_version() {
    let version = Version::NEWEST;
    let log = Log { steps: recorder::record(version) }.encode_to_vec();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(file!());
    let path = source.with_file_name(format!("logs/{version}.lz4"));
    std::fs::write(path, lz4_flex::compress_prepend_size(&log)).unwrap();
}
