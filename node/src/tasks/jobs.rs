//! The leader decides each job on a copy of its run, and then logs it. Applying that entry only puts
//! the copy in the run's place, so other runs sell meanwhile. The other replicas decide it again.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use railstock_net::CallError;
use railstock_proto::internal::command::Kind;
use railstock_shard::Job;
use railstock_timetable::RunKey;

use crate::replica::Replica;

const WORKERS: usize = 4;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

/// It never returns. The jobs end with the lead.
pub(super) async fn run(replica: &Replica) {
    let _ending = Ending(replica);
    let work = async || {
        loop {
            let run = replica.jobs.next().await;
            let answers = carry_out(replica, run).await;
            replica.machine.tend_cache(|state| state.cache.slow.forget_job(run));
            if let Err(error) = &answers {
                tracing::debug!(?run, cause = error.to_string(), "a job has failed");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
            replica.jobs.finish(run, answers.unwrap_or_default());
        }
    };
    join_all([(); WORKERS].map(|()| work())).await;
}

async fn carry_out(replica: &Replica, run: RunKey) -> Result<Vec<Bytes>, CallError> {
    // Earlier writes to the run are then applied, and the job's time is fresh.
    replica.tick().await?;
    let (writes, machine) = (replica.jobs.take_writes(run), replica.machine.clone());
    let decide = move || {
        let job = Job::new(run, writes).map_err(io::Error::other)?;
        let decided = machine.tend_cache(|state| state.begin_job(job))?.decide()?;
        let (entry, answers) = (decided.entry.clone(), decided.answers.clone());
        if !decided.changes_run() {
            return Ok((None, answers));
        }
        match machine.tend_cache(|state| state.keep_result(run, decided.into())) {
            Some(_) => Err(io::Error::other("its run or its shard has changed")),
            None => Ok((Some(entry), answers)),
        }
    };
    let (entry, answers) = replica.blocking(decide).await?;
    let Some(entry) = entry else { return Ok(answers) };
    replica.env.crash_point("job-decided");
    Ok(replica.commit(Kind::Job(entry)).await?.answers)
}

struct Ending<'a>(&'a Replica);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        for run in self.0.jobs.clear() {
            self.0.machine.tend_cache(|state| state.cache.slow.forget_job(run));
        }
    }
}
