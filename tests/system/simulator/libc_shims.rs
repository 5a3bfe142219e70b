//! Gives the simulator's thread a simulated clock and seeded chance, beneath every library.
//!
//! Railstock takes both from `Env`. But tokio, openraft, h2 and the standard library ask the C
//! library, so this binary defines those two functions itself. Other threads get the real ones.

#![expect(unsafe_code, reason = "it replaces two C functions")]

use std::cell::Cell;
use std::ffi::{c_int, c_uint, c_void};
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

/// A simulation begins at noon in Shanghai on 1 January 2030.
const EPOCH: Duration = Duration::from_secs(1_893_470_400);

thread_local! {
    static ELAPSED: Cell<Option<Duration>> = const { Cell::new(None) };
    /// How far the wall clock has been put forward.
    static SKIPPED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    static CHANCE: Cell<Option<u64>> = const { Cell::new(None) };
}

/// The thread must be new, so that nothing in it has drawn from the real source yet.
pub(super) fn take_over_thread(seed: u64) {
    CHANCE.set(Some(seed));
    set_elapsed(Duration::ZERO);
}

pub(super) fn set_elapsed(elapsed: Duration) {
    ELAPSED.set(Some(elapsed));
}

/// Lets time pass for every wall clock at once, and for no timer.
pub(super) fn skip(duration: Duration) {
    SKIPPED.set(SKIPPED.get() + duration);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: libc::clockid_t, time: *mut libc::timespec) -> c_int {
    let Some(now) = ELAPSED.get().map(|elapsed| EPOCH + elapsed) else {
        // SAFETY: The caller's arguments go unchanged to the system call of the same name.
        return unsafe { libc::syscall(libc::SYS_clock_gettime, clock, time) as c_int };
    };
    let now = if clock == libc::CLOCK_REALTIME { now + SKIPPED.get() } else { now };
    let now = libc::timespec { tv_sec: now.as_secs() as _, tv_nsec: now.subsec_nanos().into() };
    // SAFETY: The caller gives a place for the time.
    unsafe { time.write(now) };
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(buffer: *mut c_void, length: usize, flags: c_uint) -> isize {
    let Some(mut state) = CHANCE.get() else {
        // SAFETY: The caller's arguments go unchanged to the system call of the same name.
        return unsafe { libc::syscall(libc::SYS_getrandom, buffer, length, flags) as isize };
    };
    for index in 0..length {
        state = xxh3_64(&state.to_le_bytes());
        // SAFETY: The caller gives room for `length` bytes.
        unsafe { buffer.cast::<u8>().add(index).write(state as u8) };
    }
    CHANCE.set(Some(state));
    length as isize
}
