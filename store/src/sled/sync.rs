//! Makes sled's own syncs survive power loss, and spares the disk those that it does not need.
//!
//! On Linux, sled takes a write for stable once `sync_file_range` returns, though that call makes
//! neither a file's growth nor the disk's cache durable. It then reuses segments on the strength of
//! that, and a power cut can make its recovery erase everything since the last start. A later sync
//! of ours would come too late, so this defines the C symbol itself. The linker prefers it to
//! libc's, and sled then behaves as it does on other systems.

use std::cell::Cell;
use std::ffi::{c_int, c_uint};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// The name that sled gives its thread. `.ci/power-cut.sh` checks that an idle node does not sync.
const FLUSHER: &str = "log flusher";

/// sled deadlocks if a truncation waits behind writes that occupy all seven of its threads.
const SYNCS_AT_ONCE: u64 = 4;

/// How many syncs of the log have begun and ended. The stores of a process share sled's threads.
static BEGUN: AtomicU64 = AtomicU64::new(0);
static ENDED: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static ACTIVITY_SEEN: Cell<u64> = const { Cell::new(0) };
}

/// Holds a writer back while a slow disk is behind.
pub(super) fn wait_for_the_disk() {
    while BEGUN.load(Relaxed).saturating_sub(ENDED.load(Relaxed)) >= SYNCS_AT_ONCE {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// `.ci/power-cut.sh` checks that an installed binary uses this and never the system call.
#[expect(unsafe_code, reason = "it replaces a C function that only sled calls")]
#[unsafe(no_mangle)]
extern "C" fn sync_file_range(fd: c_int, _offset: i64, _bytes: i64, _flags: c_uint) -> c_int {
    BEGUN.fetch_add(1, Relaxed);
    // SAFETY: `fdatasync` touches no memory, and fails cleanly on a bad descriptor. It sets `errno`
    // as the caller expects.
    let result = unsafe { libc::fdatasync(fd) };
    ENDED.fetch_add(1, Relaxed);
    result
}

/// sled's flusher must turn often to clean a busy log, and syncs at each turn. This leaves that out
/// while nothing is written. Otherwise it must stay, as it slows the flusher to the disk's pace.
#[expect(unsafe_code, reason = "sled has no setting for this")]
#[unsafe(no_mangle)]
extern "C" fn fsync(fd: c_int) -> c_int {
    let activity = BEGUN.load(Relaxed) + ENDED.load(Relaxed);
    if std::thread::current().name() == Some(FLUSHER) && ACTIVITY_SEEN.replace(activity) == activity
    {
        return 0;
    }
    // SAFETY: As above.
    unsafe { libc::syscall(libc::SYS_fsync, fd) as c_int }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;
    use std::{fs, thread};

    use super::FLUSHER;

    /// `/dev/null` cannot be synced, so a sync of it succeeds only if it is left out.
    #[test]
    fn the_flusher_syncs_after_a_write() {
        let turn = || {
            let null = fs::File::open("/dev/null").unwrap();
            super::sync_file_range(null.as_raw_fd(), 0, 0, 0);
            null.sync_all().unwrap_err();
        };
        thread::Builder::new().name(FLUSHER.into()).spawn(turn).unwrap().join().unwrap();
        tempfile::tempfile().unwrap().sync_all().unwrap();
    }

    /// The system call fails for an unknown flag, and `fdatasync` never sees it.
    #[test]
    #[expect(unsafe_code, reason = "it calls the symbol as sled does")]
    fn libcs_name_leads_to_a_real_sync() {
        let sync = |file: &std::fs::File| {
            // SAFETY: The descriptor is open, and no memory is passed.
            unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, u32::MAX) }
        };
        assert_eq!(sync(&tempfile::tempfile().unwrap()), 0);
        assert_eq!(sync(&std::fs::File::open("/dev/null").unwrap()), -1);
    }
}
