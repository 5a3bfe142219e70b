"""Child processes and scratch folders that do not outlive the script, and what they use."""

import argparse
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

HERE = Path(__file__).resolve().parent
LOOPBACK = "127.0.0.1"
TIMEOUT_SECONDS = 600
# The caller's own settings must not point a child at another server.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("RAILSTOCK_", "PG", "REDISCLI_"))
}


class BenchError(Exception):
    """A failure that needs no traceback."""


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def main(work: Callable[[], None]) -> None:
    """Runs a script, so that SIGTERM and SIGHUP clean up as Ctrl-C does."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        work()
    except (BenchError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("interrupted")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def run(command: Sequence[object], may_fail: bool = False, **options: Any) -> str:  # noqa: ANN401
    """The stdout of a command that must succeed, or if it `may_fail`, at least print something."""
    words = [str(word) for word in command]
    ended = subprocess.run(words, capture_output=True, text=True, env=ENVIRONMENT, **options)
    if ended.returncode != 0 and not (may_fail and ended.stdout):
        raise BenchError(f"`{' '.join(words)}` failed:\n{ended.stderr}{ended.stdout[:4000]}")
    return str(ended.stdout)


class Process:
    """A command in the background, with its output in files. Leaving a `with` ends it."""

    def __init__(
        self,
        command: Sequence[object],
        log: Path,
        stop_signal: signal.Signals = signal.SIGKILL,
        **options: Any,  # noqa: ANN401
    ) -> None:
        self.name = log.name
        self.stdout, self.stderr = log.with_suffix(".out"), log.with_suffix(".err")
        self._stop_signal = stop_signal
        with self.stdout.open("w") as stdout, self.stderr.open("w") as stderr:
            words = [str(word) for word in command]
            self.child = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env=ENVIRONMENT,
                **options,
            )

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(self._stop_signal)

    def stop(self, how: signal.Signals) -> None:
        self.child.send_signal(how)
        try:
            self.child.wait(60)
        except subprocess.TimeoutExpired:
            self.child.kill()
            self.child.wait()

    def failure(self) -> BenchError:
        output = self.stderr.read_text()[-4000:] + self.stdout.read_text()[:4000]
        return BenchError(f"{self.name} ended with {self.child.returncode}:\n{output}")

    def until(self, what: str, check: Callable[[], T | None]) -> T:
        """Asks until `check` gives a value. A `BenchError` from it means not yet."""
        deadline, cause = time.monotonic() + TIMEOUT_SECONDS, ""
        while time.monotonic() < deadline:
            if self.child.poll() is not None:
                raise self.failure()
            try:
                if (value := check()) is not None:
                    return value
            except BenchError as error:
                cause = f": {error}"
            time.sleep(0.02)
        raise BenchError(f"gave up waiting until {what}{cause}")

    def memory_mib(self, field: str = "VmRSS") -> float:
        """Resident memory now, or with "VmHWM" at its peak."""
        if self.child.poll() is not None:
            raise self.failure()
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def processor_seconds(self) -> float:
        """Its own and the kernel's, since it started."""
        fields = Path(f"/proc/{self.child.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    kind = run(["stat", "--file-system", "--format=%T", parent]).strip()
    if kind in ("tmpfs", "ramfs"):
        raise BenchError(f"{parent} is in memory, where a sync is free; name a disk with --scratch")
    with tempfile.TemporaryDirectory(prefix="railstock-bench-", dir=parent) as name:
        # PostgreSQL may run as another user.
        Path(name).chmod(0o711)
        yield Path(name).resolve()


def disk_mib(folder: Path) -> float:
    """The blocks in use, so that a sparse file counts for what it takes."""
    blocks = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            try:
                blocks += Path(parent, name).stat().st_blocks
            except FileNotFoundError:
                continue
    return blocks * 512 / 2**20


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {next(models, os.uname().machine)}, {gib:.0f} GiB"
