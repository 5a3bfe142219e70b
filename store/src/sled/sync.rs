//! Makes sled's own syncs survive power loss.
//!
//! On Linux, sled takes a write for stable once `sync_file_range` returns, though that call makes
//! neither a file's growth nor the disk's cache durable. It then reuses segments on the strength of
//! that, and a power cut can make its recovery erase everything since the last start. A later sync
//! of ours would come too late, so this defines the C symbol itself. The linker prefers it to
//! libc's, and sled then behaves as it does on other systems.

use std::ffi::{c_int, c_uint};

/// `.ci/power-cut.sh` checks that an installed binary uses this and never the system call.
#[expect(unsafe_code, reason = "it replaces a C function that only sled calls")]
#[unsafe(no_mangle)]
extern "C" fn sync_file_range(fd: c_int, _offset: i64, _bytes: i64, _flags: c_uint) -> c_int {
    // SAFETY: `fdatasync` touches no memory, and fails cleanly on a bad descriptor. It sets `errno`
    // as the caller expects.
    unsafe { libc::fdatasync(fd) }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;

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
