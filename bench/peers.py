"""Redis and PostgreSQL selling the same seats, each driven by its own benchmark tool."""

import csv
import os
import pwd
import re
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from string import Template
from typing import Any

from processes import HERE, LOOPBACK, BenchError, Process, free_port, run, scratch_folder

RUNS, STOPS, SEATS = 1_000, 16, 1_000

REDIS_SETTINGS = {
    "appendonly": "yes",
    "appendfsync": "always",
    # Neither snapshots nor rewrites of the log compete with the load.
    "save": "",
    "auto-aof-rewrite-percentage": "0",
    # A hash table finds a request id sooner than the list that a small hash would be.
    "hash-max-listpack-entries": "0",
    "latency-tracking": "no",
}
POSTGRES_SETTINGS = {
    "fsync": "on",
    "synchronous_commit": "on",
    "wal_sync_method": "fdatasync",
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    "shared_buffers": "1GB",
    # Neither checkpoints nor vacuums compete with the load.
    "max_wal_size": "16GB",
    "checkpoint_timeout": "1h",
    "autovacuum": "off",
    "wal_level": "minimal",
    "max_wal_senders": "0",
    "jit": "off",
    # An index scan stops at the first free seat, and is planned once.
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "plan_cache_mode": "force_generic_plan",
}


def _require(program: str, package: str) -> None:
    if shutil.which(program) is None:
        raise BenchError(f"{program} is missing; `apt-get install {package}`")


def _booked(peer: str, audit: list[str], requests: int) -> int:
    """Checks that a peer really sold what it was asked to, and no seat twice."""
    bookings, legs, bits = map(int, audit)
    if legs != bits:
        raise BenchError(f"{peer}'s bookings cover {legs} legs, but its stock has {bits} taken")
    if not 0.99 * requests <= bookings <= 1.01 * requests:
        raise BenchError(f"{peer} made {bookings} bookings for {requests} requests")
    return bookings


class Redis:
    def __init__(self, port: int) -> None:
        self._server = ["-h", LOOPBACK, "-p", str(port)]

    def book(self, count: int, callers: int, pipeline: int) -> float:
        """Empties the stock and sells `count` seats. Returns the bookings a second."""
        count = _whole_pipelines(count, pipeline)
        self.command("FCALL", "reset", "0")
        # One random number has too few values to be a request id.
        call = ["book", "0", "__rand_int____rand_int__", "__rand_int__"]
        rate = self._benchmark(call, count, callers, pipeline)
        booked = _booked("Redis", self.command("FCALL", "audit", "0").split(), count)
        return rate * min(1.0, booked / count)

    def look_up(self, count: int, callers: int, pipeline: int) -> float:
        call = ["lookup", "0", "__rand_int__"]
        return self._benchmark(call, _whole_pipelines(count, pipeline), callers, pipeline)

    def command(self, *words: str) -> str:
        return run(["redis-cli", "-e", *self._server, *words])

    def _benchmark(self, call: list[str], count: int, callers: int, pipeline: int) -> float:
        # A multiple of the runs times the rides, so that each is as likely as any other.
        choices = RUNS * STOPS * (STOPS - 1) // 2
        load = ["-n", count, "-c", callers, "-P", pipeline, "-r", (2**31 - 1) // choices * choices]
        output = run(["redis-benchmark", *self._server, *load, "--csv", "FCALL", *call])
        return float(next(csv.DictReader(output.splitlines()))["rps"])


def _whole_pipelines(count: int, pipeline: int) -> int:
    return -(-count // pipeline) * pipeline


@contextmanager
def redis(scratch: Path) -> Iterator[Redis]:
    _require("redis-server", "redis-server")
    with scratch_folder(scratch) as folder:
        port = free_port()
        settings = {"bind": LOOPBACK, "port": port, "dir": folder, **REDIS_SETTINGS}
        flags = [word for name, value in settings.items() for word in (f"--{name}", value)]
        with Process(["redis-server", *flags], folder / "redis") as server:
            # By its own log, so that no command goes to another server that took the port.
            server.until("Redis is ready", lambda: _logged(server.stdout, "Ready to accept"))
            peer = Redis(port)
            library = Template((HERE / "redis.lua").read_text())
            peer.command(
                "FUNCTION", "LOAD", library.substitute(runs=RUNS, stops=STOPS, seats=SEATS)
            )
            yield peer


class Postgres:
    def __init__(self, programs: Path, port: int) -> None:
        self._programs = programs
        self._server = ["-h", LOOPBACK, "-p", str(port), "-U", "bench"]

    def book(self, count: int, callers: int) -> float:
        """Empties the stock and sells `count` seats. Returns the bookings a second."""
        self._psql("-v", f"runs={RUNS}", "-v", f"seats={SEATS}", "-f", HERE / "postgres.sql")
        rate, requests = self._pgbench("postgres-book.sql", count, callers)
        audit = self._psql("-c", "SELECT * FROM audit()").split("|")
        return rate * _booked("PostgreSQL", audit, requests) / requests

    def look_up(self, count: int, callers: int) -> float:
        return self._pgbench("postgres-lookup.sql", count, callers)[0]

    def _psql(self, *words: object) -> str:
        quiet = ["-XAtq", "-v", "ON_ERROR_STOP=1"]
        return run([self._programs / "psql", *self._server, *quiet, *words, "postgres"])

    def _pgbench(self, script: str, count: int, callers: int) -> tuple[float, int]:
        each = -(-count // callers)
        load = ["-n", "-M", "prepared", "-c", callers, "-t", each, "--random-seed=1"]
        work = ["-D", f"runs={RUNS}", "-D", f"stops={STOPS}", "-f", HERE / script]
        output = run([self._programs / "pgbench", *self._server, *load, *work, "postgres"])
        rate = re.search(r"^tps = ([\d.]+)", output, re.MULTILINE)
        if rate is None:
            raise BenchError(f"pgbench gave no rate:\n{output}")
        return float(rate[1]), each * callers


def _postgres_programs() -> Path:
    """Debian keeps the server off the PATH."""
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(installed, key=lambda path: float(path.parts[-3]), default=None)
    if newest is None:
        _require("initdb", "postgresql")
    return (newest or Path(shutil.which("initdb") or "").resolve()).parent


@contextmanager
def postgres(scratch: Path) -> Iterator[Postgres]:
    programs = _postgres_programs()
    with scratch_folder(scratch) as folder:
        data, port = folder / "data", free_port()
        data.mkdir(0o700)
        owner: dict[str, Any] = {"cwd": data}
        # It refuses to run as root.
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(data, nobody.pw_uid, nobody.pw_gid)
            owner |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        run([programs / "initdb", "-D", data, "-U", "bench", "-A", "trust", "--no-locale"], **owner)
        settings = [f"--{name}={value}" for name, value in POSTGRES_SETTINGS.items()]
        command = [programs / "postgres", "-D", data, "-p", port, *settings]
        # SIGQUIT ends its children too.
        with Process(command, folder / "postgres", signal.SIGQUIT, **owner) as server:
            server.until("PostgreSQL is ready", lambda: _logged(server.stderr, "ready to accept"))
            yield Postgres(programs, port)


def versions() -> dict[str, str]:
    """Of the peers that are installed."""
    found = {}
    if shutil.which("redis-server"):
        found["redis"] = run(["redis-server", "--version"]).strip()
    with suppress(BenchError):
        found["postgres"] = run([_postgres_programs() / "postgres", "--version"]).strip()
    return found


def _logged(log: Path, text: str) -> bool | None:
    return text in log.read_text() or None
