//! `railstock verify`: reads a whole backup and checks it, with no cluster.

use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use clap::builder::BoolishValueParser;
use futures::channel::mpsc;
use futures::stream::{self, BoxStream};
use futures::{SinkExt, StreamExt, TryStreamExt};
use railstock_client::Error;
use railstock_proto::api::{BackupResponse, BackupSummary};
use railstock_router::BackupReader;
use tonic::{Response, Status};

use super::location::{Location, Source};
use super::series::Series;
use crate::client::failure;
use crate::client::output;

/// Each read is a round trip to a bucket.
const READ_BYTES: u64 = 8 << 20;
const PIECE_BYTES: usize = 256 << 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file or s3://BUCKET/KEY. A folder or prefix means the newest of a schedule's backups there
    #[arg(value_name = "SRC", value_parser = Location::parser())]
    location: Location,
    /// Print what it holds, or the failure, as JSON
    #[arg(long, env = "RAILSTOCK_JSON", value_parser = BoolishValueParser::new())]
    json: bool,
}

pub(crate) async fn run(Args { location, json }: Args) -> Result<()> {
    let verified = verify(&location).await;
    if let (true, Err(error)) = (json, &verified) {
        output::print(&output::json("Failure", &failure::describe(error))?)?;
    }
    let Verified { location, summary, .. } = verified?;
    let response = BackupResponse { data: Vec::new(), summary: Some(summary) };
    output::print(&if json {
        output::json("BackupResponse", &response)?
    } else {
        super::describe(&format!("{location} is sound"), response.summary.as_ref())?
    })
}

/// A backup that has been read to its end, and found sound.
pub(crate) struct Verified {
    /// The backup itself, and never a folder.
    pub(crate) location: Location,
    pub(crate) summary: BackupSummary,
    source: Arc<Source>,
}

impl Verified {
    /// Reads it once more, and makes a call that takes its bytes as a stream of requests.
    pub(crate) async fn upload<R, T>(
        &self,
        request: impl Fn(Vec<u8>) -> R,
        call: impl AsyncFnOnce(mpsc::Receiver<R>) -> Result<Response<T>, Status>,
    ) -> Result<T> {
        let bar = output::progress_bar(
            "{bar:30} {bytes}/{total_bytes} sending",
            self.summary.size_bytes,
        )?;
        // A stream of requests cannot fail, so the reading stays out here, where its error can be told.
        let (mut sender, requests) = mpsc::channel(0);
        let reading = async move {
            let mut pieces = pieces(&self.location, &self.source);
            while let Some(data) = pieces.try_next().await? {
                bar.inc(data.len() as u64);
                if sender.send(request(data.into())).await.is_err() {
                    break;
                }
            }
            anyhow::Ok(())
        };
        tokio::select! {
            biased;
            Err(error) = reading => Err(error),
            response = call(requests) => Ok(response.map_err(Error::from)?.into_inner()),
        }
    }
}

/// A folder means the newest of its series. An older one never stands in for it unasked.
pub(crate) async fn verify(location: &Location) -> Result<Verified> {
    let (location, source) = open(location).await?;
    let source = Arc::new(source);
    let bar = output::progress_bar("{bar:30} {bytes}/{total_bytes} checking", source.size())?;
    let unsound = || format!("cannot use {location}");
    let (mut reader, mut pieces) = (BackupReader::default(), pieces(&location, &source));
    while let Some(data) = pieces.try_next().await? {
        reader.verify(&data).with_context(unsound)?;
        bar.inc(data.len() as u64);
    }
    let summary = reader.finish().with_context(unsound)?;
    Ok(Verified { location, summary, source })
}

async fn open(location: &Location) -> Result<(Location, Source)> {
    if let Some(source) = location.open().await? {
        return Ok((location.clone(), source));
    }
    let series = Series(location.clone());
    let none = || format!("{location} is no backup, and holds none that is named by its time");
    let newest = series.at(series.times().await?.pop().with_context(none)?);
    let source = newest.open().await?.with_context(|| format!("{newest} is no backup"))?;
    Ok((newest, source))
}

fn pieces(location: &Location, source: &Arc<Source>) -> BoxStream<'static, Result<Bytes>> {
    let (unreadable, source) = (format!("cannot read {location}"), source.clone());
    let starts = stream::iter((0..source.size()).step_by(READ_BYTES as usize));
    let reads = starts.then(move |start| {
        let source = source.clone();
        async move { source.read(start..source.size().min(start + READ_BYTES)).await }
    });
    let reads = reads.map_err(move |error| error.context(unreadable.clone()));
    reads.map_ok(|data| stream::iter(cut(data).map(Ok))).try_flatten().boxed()
}

fn cut(mut data: Bytes) -> impl Iterator<Item = Bytes> {
    std::iter::from_fn(move || {
        (!data.is_empty()).then(|| data.split_to(data.len().min(PIECE_BYTES)))
    })
}
