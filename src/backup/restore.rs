//! `railstock restore`: reads the file twice, so that a bad one is refused before anything changes.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;

use anyhow::{Context, Result};
use railstock_client::Error;
use railstock_proto::api::RestoreRequest;
use railstock_proto::api::cluster_service_client::ClusterServiceClient;
use railstock_router::BackupReader;

use crate::client::Connection;
use crate::client::output::{self, printable};

const PIECE_BYTES: u64 = 256 << 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file that `railstock backup` wrote
    file: PathBuf,
}

pub(crate) async fn run(args: Args, connection: &Connection) -> Result<()> {
    let name = args.file.display();
    let mut file = File::open(&args.file).with_context(|| format!("cannot read {name}"))?;
    let size = verify(&mut file).with_context(|| format!("cannot restore {name}"))?;

    let mut service = ClusterServiceClient::new(connection.client().await?.channel());
    let bar = output::progress_bar("{bar:30} {bytes}/{total_bytes} restoring", size)?;
    let sent = bar.clone();
    // If this second reading fails, the router finds the file truncated.
    let requests = pieces(file).map_while(Result::ok).map(move |data| {
        sent.inc(data.len() as u64);
        RestoreRequest { data }
    });
    let response = service.restore(futures::stream::iter(requests)).await.map_err(Error::from);
    bar.finish_and_clear();

    connection.show("RestoreResponse", &response?.into_inner(), |response| {
        let contents = super::describe(response.summary.as_ref())?;
        Ok(printable(&format!("Restored {name}: {contents}.")))
    })
}

/// Returns the file's size, and leaves it at its start.
fn verify(file: &mut File) -> Result<u64> {
    let bar =
        output::progress_bar("{bar:30} {bytes}/{total_bytes} checking", file.metadata()?.len())?;
    let mut reader = BackupReader::default();
    for data in pieces(&*file) {
        let data = data?;
        reader.verify(&data)?;
        bar.inc(data.len() as u64);
    }
    let size = reader.finish()?.size_bytes;
    file.rewind().context("it is read twice, so it cannot be a pipe")?;
    Ok(size)
}

fn pieces(mut file: impl Read) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    std::iter::from_fn(move || {
        let mut data = Vec::new();
        let read = file.by_ref().take(PIECE_BYTES).read_to_end(&mut data);
        read.map(|size| (size > 0).then_some(data)).transpose()
    })
}
