//! What a release stored opens, whole, in this one.
//!
//! Each zip in `formats/` was made by the first release of that format, and is never made again. It
//! has a killed node's `data` (checkpoints, and log after them), a `backup`, the instant `now`, and
//! in `answers.jsonl` what that release then answered to some commands. The shard in the second has been
//! rescued and given a replay, and it also has a `partial` backup.

use std::fs;
use std::io::Cursor;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

const SAMPLES: [&[u8]; 2] = [include_bytes!("formats/1.zip"), include_bytes!("formats/2.zip")];

struct Sample(TempDir);

impl Sample {
    fn unpack(zip: &[u8]) -> Sample {
        let folder = TempDir::new().unwrap();
        zip::ZipArchive::new(Cursor::new(zip)).unwrap().extract(&folder).unwrap();
        Sample(folder)
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    async fn assert_answers_of(&self, router: &Server) {
        let call = |line: &str| {
            let words: Vec<_> = line.split(' ').chain(["--json", "--addr", &router.addr]).collect();
            run(&mut railstock(&words))
        };
        let answers = self.read("answers.jsonl");
        assert!(answers.lines().count() > 10);
        for line in answers.lines() {
            let then: Value = serde_json::from_str(line).unwrap();
            let mut now = call(then["command"].as_str().unwrap()).json();
            // The first release gave no waiter's position.
            if let Some(Value::Object(booking)) = now.get_mut("booking")
                && then["answer"]["booking"]["waitlistPosition"].is_null()
            {
                booking.remove("waitlistPosition");
            }
            assert_eq!(now, then["answer"]);
            let booking = &then["answer"]["booking"];
            if let Some(id) = booking["tickets"][0]["passengerId"].as_str() {
                let find =
                    async || call(&format!("find {id}")).json()["bookings"].as_array().cloned();
                assert!(eventually("the version has risen", find).await.contains(booking), "{id}");
            }
        }
        call("cluster check").success();
    }
}

#[tokio::test]
async fn a_data_folder_opens() {
    for sample in SAMPLES.map(Sample::unpack) {
        let (data, now) = (sample.path("data"), sample.read("now"));
        let mut dev = Server::start(&["dev", "--data", &data, "--now", now.trim()]);
        dev.suggestions();
        sample.assert_answers_of(&dev).await;
    }
}

#[tokio::test]
async fn a_backup_is_restored() {
    let whole = SAMPLES.map(|zip| (zip, &["backup"][..]));
    for (zip, words) in whole.into_iter().chain([(SAMPLES[1], &["partial", "--partial"][..])]) {
        let sample = Sample::unpack(zip);
        let then: jiff::Timestamp = sample.read("now").trim().parse().unwrap();
        let offset = format!("--clock-offset={}", then.duration_since(jiff::Timestamp::now()));
        let node = Server::start(&["node", "--shard=a", "--data", &sample.path("new"), &offset]);
        let router = Server::start(&["router", "--join", &node.addr]);
        run(&mut railstock(&["cluster", "init", "--join", &node.addr])).success();
        Api::new(&router.addr).serving().await;
        run(railstock(&["restore", &sample.path(words[0]), "--addr", &router.addr])
            .args(&words[1..]))
        .success();
        sample.assert_answers_of(&router).await;
    }
}
