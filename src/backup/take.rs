//! `railstock backup`: the file gets its name only once it is whole, checked and on the disk.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use railstock_client::Error;
use railstock_proto::api::cluster_service_client::ClusterServiceClient;
use railstock_proto::api::{BackupRequest, BackupResponse};
use railstock_router::BackupReader;

use crate::client::Connection;
use crate::client::output::{self, printable};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file to write. It must not exist
    file: PathBuf,
}

pub(crate) async fn run(Args { file: path }: Args, connection: &Connection) -> Result<()> {
    let name = path.display();
    ensure!(path.symlink_metadata().is_err(), "{name} exists, and a backup never overwrites");
    let unwritable = || format!("cannot write {name}");
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let folder_handle = File::open(folder).with_context(unwritable)?;
    let partial =
        tempfile::Builder::new().prefix("railstock-").suffix(".partial").tempfile_in(folder);
    let mut partial = partial.with_context(unwritable)?;

    let write = |data: &[u8]| partial.write_all(data).with_context(unwritable);
    let response = tokio::select! {
        response = receive(connection, write) => response?,
        // Returning removes the partial file, which dying would not.
        Ok(()) = tokio::signal::ctrl_c() => bail!("interrupted; nothing was written"),
    };
    partial.as_file().sync_all().with_context(unwritable)?;
    partial.persist_noclobber(&path).map_err(|it| it.error).with_context(unwritable)?;
    folder_handle.sync_all().with_context(unwritable)?;

    connection.show("BackupResponse", &response, |response| {
        let contents = super::describe(response.summary.as_ref())?;
        Ok(printable(&format!("Wrote {name}: {contents}.")))
    })
}

/// Returns the last response, which has the summary.
async fn receive(
    connection: &Connection,
    mut write: impl FnMut(&[u8]) -> Result<()>,
) -> Result<BackupResponse> {
    const UNSOUND: &str = "the backup did not arrive sound";
    let mut service = ClusterServiceClient::new(connection.client().await?.channel());
    let bar = output::progress_bar("{bytes} written", 0)?;
    let mut reader = BackupReader::default();
    let mut responses =
        service.backup(BackupRequest::default()).await.map_err(Error::from)?.into_inner();
    while let Some(response) = responses.message().await.map_err(Error::from)? {
        reader.verify(&response.data).context(UNSOUND)?;
        write(&response.data)?;
        bar.inc(response.data.len() as u64);
    }
    Ok(BackupResponse { data: Vec::new(), summary: Some(reader.finish().context(UNSOUND)?) })
}
