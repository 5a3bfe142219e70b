//! A record must read and write what prost does, and refuse what prost refuses.

use std::time::Duration;

use prost::Message;

use crate::{Fixed, Millis, Record, Unreadable, Zigzag, record};

#[derive(Debug, Default, PartialEq)]
struct Ours<'a> {
    text: &'a str,
    count: u32,
    signed: i32,
    hash: u64,
    wait: Option<Duration>,
    time: Option<prost_types::Timestamp>,
    names: Vec<&'a str>,
}

record! {
    Ours<'a> { 1 text, 2 count, 3 signed as Zigzag, 4 hash as Fixed, 5 wait as Millis, 6 time, 20 names }
}

#[derive(Clone, PartialEq, Message)]
struct Prosts {
    #[prost(string, tag = "1")]
    text: String,
    #[prost(uint32, tag = "2")]
    count: u32,
    #[prost(sint32, tag = "3")]
    signed: i32,
    #[prost(fixed64, tag = "4")]
    hash: u64,
    #[prost(uint64, optional, tag = "5")]
    wait: Option<u64>,
    #[prost(message, optional, tag = "6")]
    time: Option<prost_types::Timestamp>,
    #[prost(string, repeated, tag = "20")]
    names: Vec<String>,
}

fn samples() -> [Vec<u8>; 3] {
    let time = |seconds, nanos| Some(prost_types::Timestamp { seconds, nanos });
    let zeros =
        Prosts { wait: Some(0), time: time(0, 7), names: vec![String::new()], ..Prosts::default() };
    let extremes = Prosts {
        text: "é".repeat(64),
        count: u32::MAX,
        signed: i32::MIN,
        hash: u64::MAX,
        wait: Some(u64::MAX),
        time: time(i64::MIN, 0),
        names: vec!["a".into(), "b".into()],
    };
    [Prosts::default(), zeros, extremes].map(|it| it.encode_to_vec())
}

fn assert_agree(bytes: &[u8]) {
    let ours = Ours::read(bytes).map(|it| it.to_bytes());
    assert_eq!(ours.ok(), Prosts::decode(bytes).ok().map(|it| it.encode_to_vec()), "{bytes:?}");
}

#[test]
fn messages_end_to_end_are_merged_as_prost_merges_them() {
    for first in samples() {
        samples().iter().for_each(|second| assert_agree(&[&first[..], second].concat()));
    }
}

#[test]
fn a_message_that_is_cut_short_or_spoilt_is_read_as_prost_reads_it() {
    for sample in samples() {
        for at in 0..sample.len() {
            assert_agree(&sample[..at]);
            for byte in [0, 1, 0x08, 0x12, 0x3d, 0x7f, 0x80, 0xff] {
                assert_agree(&[&sample[..at], &[byte], &sample[at + 1..]].concat());
            }
        }
    }
}

#[test]
fn an_unknown_group_is_skipped_as_prost_skips_it() {
    let [start, end] = [3, 4].map(|wire_type| 15 << 3 | wire_type);
    for group in [&[start, 0x08, 1, end][..], &[start, start, end, end], &[start], &[end]] {
        assert_agree(&[group, &samples()[2]].concat());
    }
}

#[test]
fn a_field_that_is_a_record_is_required() {
    #[derive(Debug, Default)]
    struct Timed(prost_types::Timestamp);
    record!(Timed { 1 0 });
    assert_eq!(Timed::read(&[]).unwrap_err(), Unreadable("a field is missing"));
    assert_eq!(Timed::default().to_bytes(), [0x0a, 0]);
}
