"""Two clusters of real processes, and Chromium pointed at their consoles."""

import base64
import hashlib
import json
import os
import secrets
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO, Any

import pytest
from selenium import webdriver

import railway

ROOT = Path(__file__).resolve().parents[2]
# Only a debug build has crash points.
BINARY = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/railstock"
MARKUP = "<img src=x onerror=alert(1)><b>Dunlin</b> & 'co' </li>"
DAY = (datetime.now(UTC) + timedelta(days=2)).date().isoformat()
FILES = {
    "PEER_CA": "peer-ca.crt",
    "PEER_CERT": "peer.crt",
    "PEER_KEY": "peer.key",
    "TLS_CA": "ca.crt",
    "TLS_CERT": "tls.crt",
    "TLS_KEY": "tls.key",
    "TOKENS": "tokens",
    "TOKEN_FILE": "operate.token",
}


class Processes:
    """Servers that stop with `stack`, and commands that call them."""

    url: str

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder, self._stack = folder, stack
        self._env: dict[str, str] = {}

    def run(self, *words: object) -> str:
        command = [str(word) for word in (BINARY, *words)]
        return subprocess.check_output(command, env=self._env, text=True, timeout=60)

    def ask(self, *words: object) -> Any:  # noqa: ANN401
        return json.loads(self.run(*words, "--json"))

    def sold_out(self, *words: object) -> None:
        with pytest.raises(subprocess.CalledProcessError) as refusal:
            self.ask("book", *words)
        assert "SOLD_OUT" in refusal.value.output

    def _spawn(self, *words: str, **env: str) -> IO[str]:
        command = [str(BINARY), *words, "--listen=127.0.0.1:0"]
        server = subprocess.Popen(command, env=self._env | env, stdout=subprocess.PIPE, text=True)
        self._stack.enter_context(server)
        self._stack.callback(server.kill)
        assert server.stdout
        return server.stdout


def announced(output: IO[str]) -> str:
    """The next address that a server prints."""
    return output.readline().split()[-1]


class Dev(Processes):
    """The far railway. It is 02:00 on 21 March there, and T1 has been full for three Mondays."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        super().__init__(folder, stack)
        gtfs = folder / "gtfs"
        gtfs.mkdir()
        railway.write(gtfs, MARKUP)
        self._start("2031-03-01T00:00:00Z", f"--timetable={gtfs}", f"--fleet={gtfs}/fleet.toml")
        for day in ("2031-03-03", "2031-03-10", "2031-03-17"):
            self.run("book", "T1", "S2", "S3", day, "--count=20", "--confirm")
            for _ in range(4):
                self.sold_out("T1", "S1", "S4", day, "--count=5")
        stack.close()
        self._start("2031-03-20T12:00:00Z")

    def _start(self, now: str, *flags: str) -> None:
        output = self._spawn("dev", f"--data={self.folder / 'data'}", f"--now={now}", *flags)
        self._env["RAILSTOCK_ADDR"], self.url = announced(output), announced(output)
        # It suggests commands once it sells.
        assert any("another terminal" in line for line in output)


class Cluster(Processes):
    """The demo railway, with TLS and tokens. The operator's is named ada."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        super().__init__(folder, stack)
        self._env = {f"RAILSTOCK_{name}": str(folder / file) for name, file in FILES.items()}
        self.run("secrets", folder)
        (folder / "staff.token").write_text(secrets.token_hex())
        grants = [f"{role} {self.token(role)}" for role in ("read", "staff", "trade", "operate")]
        (folder / "tokens").write_text("\n".join(grants) + " name=ada\n")
        self._env["RAILSTOCK_JOIN"] = self.add_node("a")
        self.run("cluster", "init")
        output = self._spawn("router", "--http=127.0.0.1:0")
        self._env["RAILSTOCK_ADDR"], self.url = announced(output), announced(output)
        self.run("import", self._timetable(), "--fleet", ROOT / "src/demo/fleet.toml")

    def token(self, role: str) -> str:
        return (self.folder / f"{role}.token").read_text().strip()

    def add_node(self, shard: str, **env: str) -> str:
        output = self._spawn("node", f"--shard={shard}", f"--data={self.folder / shard}", **env)
        return announced(output)

    def _timetable(self) -> Path:
        """The demo's, with markup in a station's name."""
        gtfs = Path(shutil.copytree(ROOT / "src/demo", self.folder / "gtfs"))
        stops = gtfs / "stops.txt"
        stops.write_text(stops.read_text().replace("Dunlin", MARKUP))
        days = "".join(f"{it},{DAY.replace('-', '')},1\n" for it in ("daily", "weekdays"))
        (gtfs / "calendar_dates.txt").write_text(f"service_id,date,exception_type\n{days}")
        return gtfs


@pytest.fixture(scope="session")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.fixture(scope="session")
def dev(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Dev]:
    with ExitStack() as stack:
        yield Dev(tmp_path_factory.mktemp("dev"), stack)


@pytest.fixture(scope="session")
def chromium(cluster: Cluster) -> Iterator[webdriver.Chrome]:
    key = ["openssl", "pkey", "-in", str(cluster.folder / "tls.key"), "-pubout", "-outform", "DER"]
    pin = base64.b64encode(hashlib.sha256(subprocess.check_output(key)).digest()).decode()
    options = webdriver.ChromeOptions()
    options.binary_location = "/usr/bin/chromium"
    for flag in (
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--ignore-certificate-errors-spki-list={pin}",
    ):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService("/usr/bin/chromedriver")) as browser:
        yield browser
