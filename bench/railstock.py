"""A Railstock cluster of separate processes on loopback, and `railstock bench` against it."""

import argparse
import json
import shlex
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from processes import (
    HERE,
    LOOPBACK,
    BenchError,
    Process,
    disk_mib,
    free_port,
    note,
    run,
    scratch_folder,
)

# What `railstock bench --json` prints.
Report = dict[str, Any]

# The flags of `railstock bench generate`, or what writes a timetable to a folder as it does.
Timetable = str | Callable[[Path], None]


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Those that every script takes."""
    built = HERE.parent / "target"
    add = parser.add_argument
    add("--binary", type=Path, default=built / "release/railstock", help="the railstock to measure")
    add("--scratch", type=Path, default=Path("/var/tmp"), help="a folder on a real disk")
    add("--out", type=Path, default=built / "bench", help="the folder for the results")
    add("--node-flags", default="", help='for each node: --node-flags="--checkpoint-bytes 8192"')
    add("--router-flags", default="", help="for the router, likewise")


class Cluster:
    def __init__(self, options: argparse.Namespace, folder: Path, stack: ExitStack) -> None:
        self._binary = options.binary.resolve()
        self._options, self._folder, self._stack = options, folder, stack
        self._shards: list[str] = []
        self._addresses: list[str] = []
        self._benches = self._routers = 0
        self.nodes: list[Process] = []

    def found(self, timetable: Timetable, shards: int, replicas: int) -> None:
        files = self._folder / "timetable"
        if isinstance(timetable, str):
            run([self._binary, "bench", "generate", files, *timetable.split()])
        else:
            timetable(files)
        self._shards = [f"s{shard}" for shard in range(shards) for _ in range(replicas)]
        self.nodes = [self._node(at, f"--listen={LOOPBACK}:0") for at in range(len(self._shards))]
        self._addresses = [_address(node) for node in self.nodes]
        run([self._binary, "cluster", "init", self._join()])
        self.router, self.address, _ = self.add_router()
        self.command("import", files / "gtfs", "--fleet", files / "fleet.toml")

    def add_router(self) -> tuple[Process, str, str]:
        """Returns once it answers, with its address and that of its metrics."""
        self._routers += 1
        http, flags = f"{LOOPBACK}:{free_port()}", shlex.split(self._options.router_flags)
        ports = [f"--listen={LOOPBACK}:0", f"--http={http}"]
        router = self._start(f"router-{self._routers}", "router", *ports, self._join(), *flags)
        address = _address(router)
        status = [self._binary, "cluster", "status", "--addr", address]
        router.until("the router answers", lambda: run(status))
        return router, address, http

    def command(self, *words: object) -> Any:  # noqa: ANN401
        """The JSON that a client command prints."""
        return json.loads(run([self._binary, *words, "--addr", self.address, "--json"]))

    def attempt(self, *words: object) -> str:
        """What a client command prints with --json, even if it then fails."""
        return run([self._binary, *words, "--addr", self.address, "--json"], may_fail=True)

    def bench(self, line: str) -> Report:
        return finish(self.start_bench(line))

    def start_bench(self, line: str) -> Process:
        """Each has another seed and calls the first router, unless `line` says otherwise."""
        self._benches += 1
        words = line.split() + ([] if "--seed" in line else ["--seed", str(self._benches)])
        note(f"  railstock bench {' '.join(words)}")
        name = f"bench-{self._benches}"
        address = [] if "--addr" in line else ["--addr", self.address]
        return self._start(name, "bench", *words, *address, "--json")

    def restart(self, how: signal.Signals, booking: list[str]) -> float:
        """Stops every node. Returns the seconds from starting them until `booking` is sold."""
        for node in self.nodes:
            node.stop(how)
        start = time.monotonic()
        listens = [f"--listen={address}" for address in self._addresses]
        self.nodes = [self._node(at, listen, self._join()) for at, listen in enumerate(listens)]
        for node in self.nodes:
            _address(node)
        self.nodes[0].until("it sells", lambda: self.command("book", *booking, "--confirm"))
        return time.monotonic() - start

    def usage(self) -> dict[str, float]:
        """In MiB, of the node that uses most."""
        folders = [self._folder / f"data-{at}" for at in range(len(self.nodes))]
        return {
            "node_mib": max(node.memory_mib() for node in self.nodes),
            "node_peak_mib": max(node.memory_mib("VmHWM") for node in self.nodes),
            "router_mib": self.router.memory_mib(),
            "router_peak_mib": self.router.memory_mib("VmHWM"),
            "disk_mib": max(disk_mib(folder) for folder in folders),
        }

    def checkpoints(self) -> int:
        """How many the first node has written since it started."""
        return self.nodes[0].stderr.read_text().count("wrote a checkpoint")

    def _join(self) -> str:
        return f"--join={','.join(self._addresses)}"

    def _node(self, at: int, *flags: str) -> Process:
        own = [f"--shard={self._shards[at]}", f"--data={self._folder}/data-{at}"]
        extra = shlex.split(self._options.node_flags)
        return self._start(f"node-{at}", "node", *own, *flags, *extra)

    def _start(self, name: str, *words: str) -> Process:
        return self._stack.enter_context(Process([self._binary, *words], self._folder / name))


@contextmanager
def cluster(
    options: argparse.Namespace, timetable: Timetable, shards: int = 1, replicas: int = 1
) -> Iterator[Cluster]:
    """A new cluster that sells that timetable."""
    if not options.binary.is_file():
        raise BenchError(f"there is no {options.binary}; `cargo build --release`, or use --binary")
    with scratch_folder(options.scratch) as folder, ExitStack() as stack:
        started = Cluster(options, folder, stack)
        started.found(timetable, shards, replicas)
        yield started


def finish(bench: Process) -> Report:
    """Waits for a `railstock bench`, whose audit must pass."""
    if bench.child.wait() != 0:
        raise bench.failure()
    report: Report = json.loads(bench.stdout.read_text())
    for warning in report["warnings"]:
        note(f"  warning: {warning}")
    return report


def refusals(report: Report) -> int:
    calls = report["calls"].values()
    return sum(refused["count"] for call in calls for refused in call["refused"].values())


def _address(server: Process) -> str:
    def announced() -> str | None:
        line, ended, _ = server.stdout.read_text().partition("\n")
        return line.removeprefix("listening on ") if ended else None

    return server.until(f"{server.name} listens", announced)
