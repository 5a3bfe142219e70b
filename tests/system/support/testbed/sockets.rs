//! Finds the process at the other end of a loopback connection, from Linux's `/proc`.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::Instant;

/// The kernel may skip a row of a table that changes while it is read.
const READINGS: usize = 3;

/// A connection, by its caller's port and its listener's.
pub(super) type Ports = (u16, u16);

/// The kernel's table of TCP sockets. It is slow to read, so one reading serves many questions.
#[derive(Default)]
pub(super) struct Sockets {
    read_at: Option<Instant>,
    inodes: HashMap<Ports, u64>,
}

impl Sockets {
    /// The inode of the caller's socket, unless the caller has hung up.
    pub(super) fn inode(&mut self, ports: Ports, accepted_at: Instant) -> Option<u64> {
        // Ports are used again, so an older reading may show an earlier connection.
        let is_recent = self.read_at.is_some_and(|read_at| read_at > accepted_at);
        let known = self.inodes.get(&ports).copied().filter(|_| is_recent);
        known.or_else(|| {
            (0..READINGS).find_map(|_| {
                self.read();
                self.inodes.get(&ports).copied()
            })
        })
    }

    fn read(&mut self) {
        self.read_at = Some(Instant::now());
        let table = fs::read_to_string("/proc/net/tcp").expect("cutting links needs Linux");
        self.inodes = table.lines().skip(1).filter_map(parse_row).collect();
    }
}

fn parse_row(row: &str) -> Option<(Ports, u64)> {
    let columns: Vec<_> = row.split_whitespace().collect();
    let port =
        |column: usize| u16::from_str_radix(columns.get(column)?.split_once(':')?.1, 16).ok();
    Some(((port(1)?, port(2)?), columns.get(9)?.parse().ok()?))
}

pub(super) fn has_socket(pid: u32, inode: u64) -> bool {
    let socket = format!("socket:[{inode}]");
    let mut open = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    open.any(|file| fs::read_link(file.path()).is_ok_and(|target| target == Path::new(&socket)))
}
