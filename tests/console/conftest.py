"""A secured cluster of real processes, and Chromium pointed at its console."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import pytest
from selenium import webdriver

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


class Cluster:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder, self._stack = folder, stack
        self._env = {f"RAILSTOCK_{name}": str(folder / file) for name, file in FILES.items()}
        self.run("secrets", folder)
        self._env["RAILSTOCK_JOIN"] = self.add_node("a")
        self.run("cluster", "init")
        self._env["RAILSTOCK_ADDR"], self.url = self._serve(2, "router", "--http=127.0.0.1:0")
        self.run("import", self._timetable(), "--fleet", ROOT / "src/demo/fleet.toml")

    def run(self, *words: object) -> str:
        command = [str(word) for word in (BINARY, *words)]
        return subprocess.check_output(command, env=self._env, text=True, timeout=60)

    def ask(self, *words: object) -> Any:  # noqa: ANN401
        return json.loads(self.run(*words, "--json"))

    def token(self, role: str) -> str:
        return (self.folder / f"{role}.token").read_text().strip()

    def add_node(self, shard: str, **env: str) -> str:
        return self._serve(1, "node", f"--shard={shard}", f"--data={self.folder / shard}", **env)[0]

    def _serve(self, lines: int, *words: str, **env: str) -> list[str]:
        """The addresses that it announces."""
        command = [str(BINARY), *words, "--listen=127.0.0.1:0"]
        server = subprocess.Popen(command, env=self._env | env, stdout=subprocess.PIPE, text=True)
        self._stack.enter_context(server)
        self._stack.callback(server.kill)
        assert server.stdout
        return [server.stdout.readline().split()[-1] for _ in range(lines)]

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
