#!/usr/bin/env python3
"""Measures what one seller's flood does to another's bookings, and an update of many runs.

It needs examples/python/requirements.txt.
"""

import argparse
import multiprocessing
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from itertools import cycle, takewhile
from pathlib import Path

import departures
import processes
import railstock
import results
from caller import Caller, Fields

TRAINS, LEGS, SECONDS, BATCH, BATCHES_AT_ONCE = 200, 11, 8, 1_000, 40
DAYS = [date.today() + timedelta(days=ahead) for ahead in range(2, 62)]
FLEET = """[sale]
presale_days = 70

[cars]
coach = [{ class = "second", rows = 20, letters = "ABC DF" }]

[consists]
train = { cars = ["coach", "coach", "coach", "coach", "coach", "coach", "coach", "coach"] }

[[assign]]
trains = ["*"]
consist = "train"
"""
SETTINGS = {
    "operator": "operate",
    "unnamed": "trade",
    "flooder": "trade name=flooder",
    "limited": "trade name=limited rate=2000",
    "kiosk": "trade name=kiosk",
}
# The flood's token and the bystander's.
CASES = {
    "No flood": (None, "kiosk"),
    "Tokens with no names": ("unnamed", "unnamed"),
    "Two sellers": ("flooder", "kiosk"),
    "Two sellers, the flood with a rate of 2,000": ("limited", "kiosk"),
}


def token(name: str) -> str:
    return name.ljust(24, "0")


def timetable(folder: Path) -> None:
    stops = [(f"S{stop}", 8 * 3600 + 1800 * stop) for stop in range(LEGS + 1)]
    departures.write_feed(folder, {f"T{number}": stops for number in range(TRAINS)}, DAYS, FLEET)


def order(request_id: str, number: int, leg: int) -> Fields:
    run = {"train": f"T{number % TRAINS}", "date": str(DAYS[number // TRAINS % 5])}
    ride = run | {"origin": f"S{leg}", "destination": f"S{leg + 1}"}
    return {"request_id": request_id, "ride": ride, "seat_class": "second", "confirm": True}


def flood(address: str, name: str, until: float) -> Counter[str]:
    """Keeps full batches under way, and sends each again at once if it is refused."""
    caller = Caller(address, token(name))
    orders = [[order(f"######## {it}", it, leg) for it in range(BATCH)] for leg in range(1, LEGS)]
    turns = enumerate(cycle([caller.encode("BatchBook", {"requests": it}) for it in orders]))

    def batches() -> Iterator[bytes]:
        for turn, batch in takewhile(lambda _: time.time() < until, turns):
            yield batch.replace(b"########", b"%08d" % turn)

    return caller.sustain("BatchBook", batches, BATCHES_AT_ONCE)


def bystander(address: str, name: str, until: float) -> list[float]:
    """The milliseconds that each of its bookings took. The flood leaves it the first leg."""
    caller, millis = Caller(address, token(name)), list[float]()
    while time.time() < until:
        request = caller.encode("Book", order(f"bystander {len(millis)}", len(millis), 0))
        began = time.monotonic()
        caller.call("Book", request)
        millis.append(1e3 * (time.monotonic() - began))
        time.sleep(0.01)
    return millis


def beside_a_flood(options: argparse.Namespace, case: str) -> list[str]:
    flooder, other = CASES[case]
    # The flood has a process of its own, so that the bystander never waits for Python's lock.
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with railstock.cluster(options, timetable) as cluster, pool:
        until = time.time() + SECONDS
        flooding = pool.submit(flood, cluster.address, flooder, until) if flooder else None
        time.sleep(2)
        millis = bystander(cluster.address, other, until)
        taken = flooding.result()["OK"] if flooding else 0
    figures = [taken * BATCH / SECONDS, statistics.median(millis), max(millis)]
    return [case, *(f"{it:,.0f}" for it in figures)]


def many_runs(options: argparse.Namespace) -> str:
    change = f"runs T* --from {DAYS[0]} --to {DAYS[-1]} --quota saver,max=20,product=saver".split()
    lines = []
    with railstock.cluster(options, timetable, replicas=3) as cluster:
        for what, flags in (("A dry run", ["--dry-run"]), ("The update", [])):
            began = time.monotonic()
            total = cluster.command(*change, *flags)["total"]
            lines.append(f"{what} of {total:,} runs took {time.monotonic() - began:.1f} s.")
    return "\n".join(lines)


def sellers() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    railstock.add_flags(parser)
    options = parser.parse_args()
    with processes.scratch_folder(options.scratch) as folder:
        lines = [(name, *line.partition(" ")[::2]) for name, line in SETTINGS.items()]
        text = "".join(f"{role} {token(name)} {rest}\n" for name, role, rest in lines)
        (folder / "tokens").write_text(text)
        options.router_flags += f" --tokens={folder / 'tokens'}"
        processes.ENVIRONMENT["RAILSTOCK_TOKEN"] = token("operator")
        rows = [beside_a_flood(options, case) for case in CASES]
        header = ["Case", "The flood's bookings a second", "Bystander's median, ms", "Slowest, ms"]
        print(report := f"{results.table(header, rows)}\n\n{many_runs(options)}")
    results.save(options.out / "sellers.md", report)


if __name__ == "__main__":
    processes.main(sellers)
