//! Processes of the binary: servers, which die with their owner, and commands, which run to an end.

use std::io::{Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;
use std::{env, fs, thread};

use rustix::process::{Pid, kill_process};
use tempfile::TempDir;

pub(crate) use rustix::process::Signal;

use super::railway::Files;
use super::{PATIENCE, POLL_INTERVAL, Web};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_railstock");
const LOG_LINES_SHOWN: usize = 60;

/// The binary, untouched by the settings of whoever runs the tests.
pub(crate) fn railstock(args: &[&str]) -> Command {
    command(BINARY, args)
}

/// The same for any release's binary.
pub(crate) fn command(binary: &str, args: &[&str]) -> Command {
    let mut command = Command::new(binary);
    for (name, _) in env::vars_os() {
        if ["RAILSTOCK_", "AWS_", "OTEL_"].iter().any(|it| name.to_string_lossy().starts_with(it)) {
            command.env_remove(name);
        }
    }
    command.args(args).stdin(Stdio::null());
    command
}

/// How a command ended.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) status: ExitStatus,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// Runs a command to its end.
pub(crate) fn run(command: &mut Command) -> Outcome {
    let files = [(); 2].map(|()| tempfile::tempfile().unwrap());
    command.stdout(files[0].try_clone().unwrap()).stderr(files[1].try_clone().unwrap());
    let status = Process(command.spawn().unwrap()).wait();
    let [stdout, stderr] = files.map(|mut file| {
        let mut text = String::new();
        file.rewind().and_then(|()| file.read_to_string(&mut text)).unwrap();
        text
    });
    Outcome { status, stdout, stderr }
}

impl Outcome {
    /// The stdout of a command that must succeed.
    #[track_caller]
    pub(crate) fn success(self) -> String {
        assert!(self.status.success(), "{self:#?}");
        self.stdout
    }

    /// The stderr of a command that must fail, and not by a panic.
    #[track_caller]
    pub(crate) fn failure(self) -> String {
        assert!(matches!(self.status.code(), Some(1 | 2)), "{self:#?}");
        self.stderr
    }

    #[track_caller]
    pub(crate) fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// A `dev`, `node` or `router` on a port of its own.
pub(crate) struct Server {
    pub(crate) addr: String,
    name: String,
    process: Process,
    output: TempDir,
}

impl Server {
    /// Returns once it is listening.
    pub(crate) fn start(args: &[&str]) -> Server {
        Server::start_with(args, &[])
    }

    pub(crate) fn start_with(args: &[&str], env: &[(String, String)]) -> Server {
        Server::start_binary(BINARY, args, env)
    }

    pub(crate) fn start_binary(binary: &str, args: &[&str], env: &[(String, String)]) -> Server {
        let mut server =
            Server::launch(binary, &[args, &["--listen", "127.0.0.1:0"]].concat(), env);
        let first = server.await_stdout(|stdout| Some(stdout.split_once('\n')?.0.to_owned()));
        server.addr = first.strip_prefix("listening on ").expect(&first).to_owned();
        server
    }

    /// A process that keeps running, but has no gRPC port.
    pub(crate) fn spawn(args: &[&str]) -> Server {
        Server::launch(BINARY, args, &[])
    }

    fn launch(binary: &str, args: &[&str], env: &[(String, String)]) -> Server {
        let output = TempDir::new().unwrap();
        let file = |name| fs::File::create(output.path().join(name)).unwrap();
        let mut command = command(binary, args);
        command.stdout(file("stdout")).stderr(file("stderr"));
        // A killed `dev` cannot remove the data that it keeps there.
        command.env("TMPDIR", output.path()).envs(env.iter().cloned());
        let process = Process(command.spawn().unwrap());
        Server { addr: String::new(), name: args.join(" "), process, output }
    }

    /// A `dev` that has `files` on sale.
    pub(crate) fn dev(files: &Files) -> Server {
        let saved = files.save();
        let mut server =
            Server::start(&["dev", "--timetable", &saved.gtfs, "--fleet", &saved.fleet]);
        server.suggestions();
        server
    }

    /// The lines to paste that `dev` prints once it can sell.
    pub(crate) fn suggestions(&mut self) -> Vec<String> {
        self.await_stdout(|stdout| {
            let indented = stdout.lines().filter_map(|line| line.strip_prefix("  "));
            let lines: Vec<_> = indented.map(str::to_owned).collect();
            (!lines.is_empty() && stdout.ends_with("\n\n")).then_some(lines)
        })
    }

    /// Its `--http` port.
    pub(crate) fn web(&mut self) -> Web {
        let url = self.await_stdout(|stdout| {
            Some(stdout.split_once(" at ")?.1.split_once('\n')?.0.to_owned())
        });
        Web { url, authority: None, token: None }
    }

    /// Waits until `find` sees what it wants in everything printed so far.
    pub(crate) fn await_stdout<T>(&mut self, find: impl Fn(&str) -> Option<T>) -> T {
        poll("a server's output", || {
            let found = find(&self.read("stdout"));
            let ended = self.process.0.try_wait().unwrap();
            assert!(found.is_some() || ended.is_none(), "`{}` ended: {ended:?}", self.name);
            found
        })
    }

    /// Sends `signal` and waits for the process to end.
    pub(crate) fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.wait()
    }

    pub(crate) fn signal(&mut self, signal: Signal) {
        assert_eq!(self.process.0.try_wait().unwrap(), None, "`{}` had ended", self.name);
        kill_process(Pid::from_child(&self.process.0), signal).unwrap();
    }

    pub(crate) fn wait(&mut self) -> ExitStatus {
        self.process.wait()
    }

    pub(crate) fn pid(&self) -> u32 {
        self.process.0.id()
    }

    pub(crate) fn log(&self) -> String {
        self.read("stderr")
    }

    pub(crate) fn has_panicked(&self) -> bool {
        self.log().contains("panicked at")
    }

    /// Shows the log if the test is failing, and fails the test if the log has a panic.
    pub(crate) fn review_log(&self) {
        let log = self.log();
        if thread::panicking() {
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
            eprintln!("---- `{}` at {} ----\n{tail}", self.name, self.addr);
        } else {
            assert!(!self.has_panicked(), "`{}` panicked:\n{log}", self.name);
        }
    }

    fn read(&self, stream: &str) -> String {
        let path = self.output.path().join(stream);
        String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.review_log();
    }
}

/// A child that cannot outlive its test.
struct Process(Child);

impl Process {
    fn wait(&mut self) -> ExitStatus {
        poll("a process to end", || self.0.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn poll<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(POLL_INTERVAL / 4);
    }
}
