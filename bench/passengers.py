#!/usr/bin/env python3
"""Measures a re-accommodation after a storm, and what the check of passengers costs a booking.

It needs examples/python/requirements.txt.
"""

import argparse
import json
import random
import shutil
import statistics
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import count, islice, pairwise
from pathlib import Path
from typing import Any

import processes
import railstock
import results
from caller import Caller, Fields

# A railstock.v1.Run.
Run = Any

FULL, CANCELLED_TRAINS, SALES_A_SECOND = 0.8, 40, 2_000
PARTIES, LARGEST_PARTY = (1, 1, 1, 1, 1, 1, 2, 2, 2, 3), 100
ALL_RUNS = 'passenger_conflicts = "all-runs"'
CALLS = {
    "Unary, one caller": "--callers 1",
    "Unary, 64 callers": "--callers 64",
    "On a stream, 64 callers": "--callers 64 --stream",
    "Batches of 100, 16 callers": "--callers 16 --batch 100",
}
IDS = count()


def runs_on(caller: Caller, day: date) -> Iterator[Run]:
    request: Fields = {"service_date": str(day), "page_size": 200}
    while page := caller.call("ListRuns", request):
        yield from page.runs
        if not page.next_page_token:
            return
        request["page_token"] = page.next_page_token


def run_id(run: Run) -> Fields:
    return {"train_id": run.id.train_id, "service_date": run.id.service_date}


def order(run: Run, first: int, last: int, seat_class: str, party: Fields) -> Fields:
    """A sale from the beginning of one leg to the end of another."""
    origin, destination = run.legs[first].origin, run.legs[last].destination
    ride = {"run": run_id(run), "origin": origin.station_id, "destination": destination.station_id}
    fields = {"request_id": f"fill-{next(IDS)}", "ride": ride, "seat_class": seat_class}
    return fields | {"confirm": True} | party


def groups(run: Run) -> Iterator[Fields]:
    """Fills a run in few bookings, which leaves the same room on every leg."""
    for seat_class, places in run.legs[0].capacity.items():
        for left in range(round(FULL * places), 0, -LARGEST_PARTY):
            yield order(run, 0, len(run.legs) - 1, seat_class, {"count": min(left, LARGEST_PARTY)})


def travellers(run: Run, rng: random.Random) -> Iterator[Fields]:
    """Fills a run with small named parties, two or three after each other in each seat."""
    for seat_class, places in run.legs[0].capacity.items():
        left, legs = round(FULL * places), len(run.legs)
        while left > 0:
            size = min(left, rng.choice(PARTIES))
            left -= size
            stops = {0, legs, rng.randint(0, legs), rng.randint(0, legs)}
            for first, end in pairwise(sorted(stops)):
                party = [{"id": f"traveller-{next(IDS)}"} for _ in range(size)]
                yield order(run, first, end - 1, seat_class, {"passengers": party})


def sell(caller: Caller, orders: Iterable[Fields], batch: int) -> None:
    rest = iter(orders)
    batches = iter(lambda: list(islice(rest, batch)), [])
    encoded = (caller.encode("BatchBook", {"requests": it}) for it in batches)
    if failed := set(caller.flood("BatchBook", encoded, 4)) - {"OK"}:
        raise processes.BenchError(f"filling the trains failed: {failed}")


def load(runs: Iterable[Run]) -> str:
    legs = [leg for run in runs for leg in run.legs]
    taken = sum(sum(leg.taken.values()) for leg in legs)
    return f"{taken / sum(sum(leg.capacity.values()) for leg in legs):.0%}"


def stricken(runs: list[Run]) -> list[Run]:
    """The trains that leave the busiest station one after another, from nine in the morning."""
    calls = [(leg.origin, run) for run in runs for leg in run.legs]
    busiest = Counter(call.station_id for call, _ in calls).most_common(1)[0][0]
    leaving = [(it.local_time[11:], run) for it, run in calls if it.station_id == busiest]
    later = sorted((it for it in leaving if it[0] >= "09"), key=lambda it: it[0])
    return list({run.id.train_id: run for _, run in later}.values())[:CANCELLED_TRAINS]


def storm(options: argparse.Namespace) -> str:
    def copied(folder: Path) -> None:
        shutil.copytree(options.gtfs, folder / "gtfs")
        shutil.copy(options.fleet, folder / "fleet.toml")

    day, rng = options.now.date() + timedelta(days=2), random.Random(1)
    offset = round((options.now - datetime.now(UTC)).total_seconds())
    options.node_flags += f" --clock-offset={offset}s"
    with railstock.cluster(options, copied if options.gtfs else "", shards=2) as cluster:
        caller = Caller(cluster.address)
        that_day, next_day = (list(runs_on(caller, day + timedelta(days=it))) for it in (0, 1))
        cancelled = stricken(that_day)
        sell(caller, (it for run in cancelled for it in travellers(run, rng)), 500)
        others = (run for run in that_day + next_day if run not in cancelled)
        sell(caller, (it for run in others for it in groups(run)), 20)
        full = load(runs_on(caller, day))

        sales = cluster.start_bench(f"book --rate {SALES_A_SECOND} --duration 40s --no-audit")
        time.sleep(15)
        began, change = time.monotonic(), {"changes": [{"set_state": "RUN_STATE_CANCELLED"}]}
        for run in cancelled:
            request = {"request_id": "storm", "run": run_id(run), "allow_displacement": True}
            caller.call("UpdateRun", request | change)
        lines = [f"At {full} full, cancelling took {time.monotonic() - began:.1f} s."]
        trains = ",".join(run.train.split("/")[0] for run in cancelled)
        classes = ",".join({it for run in cancelled for it in run.legs[0].capacity} - {"standing"})
        rows = [
            reaccommodate(cluster, "A dry run", trains, day, "--dry-run"),
            reaccommodate(cluster, "In their own class", trains, day),
            reaccommodate(cluster, "The rest, in any", trains, day, f"--other-class={classes}"),
        ]
        sold = railstock.finish(sales)["calls"]["book"]
        cluster.command("cluster", "check")
    header = ["", "Passengers placed", "Left over", "Median delay", "Worst", "Seconds"]
    lines.append(results.table(header, rows))
    lines.append(f"Meanwhile {sold['succeeded']:,} were sold, in {sold['latency_ms']} ms.")
    return "\n\n".join(lines)


def reaccommodate(cluster: railstock.Cluster, what: str, *words: object) -> list[str]:
    # It fails if anybody is left over, and still prints its report.
    summary = json.loads(cluster.attempt("reaccommodate", *words))["summary"]
    passengers = [f"{summary[it]['passengers']:,}" for it in ("placed", "left")]
    delays = [summary[f"{it}DelaySeconds"] or 0 for it in ("median", "worst")]
    minutes = [f"{seconds / 60:.0f} min" for seconds in delays]
    return [what, *passengers, *minutes, f"{summary['elapsedSeconds']:.1f}"]


def named_bookings(options: argparse.Namespace, sale_keys: str) -> list[float]:
    """How many a second each kind of call makes. No two have the same passenger."""

    def alike(folder: Path) -> None:
        sizes = "--stations 2400 --trains 1000 --days 1 --stops 12 --seats 1000"
        processes.run([options.binary, "bench", "generate", folder, *sizes.split()])
        fleet = folder / "fleet.toml"
        fleet.write_text(fleet.read_text().replace("[sale]", f"[sale]\n{sale_keys}"))

    rates = []
    for flags in CALLS.values():
        with railstock.cluster(options, alike) as cluster:
            report = cluster.bench(f"book {flags} --passenger-ids 1000000000 --duration 4s")
            rates.append(report["calls"]["book"]["per_second"])
    return rates


def conflict_check(options: argparse.Namespace) -> str:
    rounds = [[named_bookings(options, keys) for keys in ("", ALL_RUNS)] for _ in range(3)]
    rows = []
    for at, name in enumerate(CALLS):
        pairs = [(off[at], on[at]) for off, on in rounds]
        rates = [f"{statistics.median(it):,.0f}" for it in zip(*pairs, strict=True)]
        rows.append([name, *rates, f"{statistics.median(off / on for off, on in pairs):.1f}×"])
    return results.table(["Named bookings a second", "Without", "With the check", "Cost"], rows)


def passengers() -> None:
    measures = {"storm": storm, "check": conflict_check}
    parser = argparse.ArgumentParser(description=__doc__)
    railstock.add_flags(parser)
    add = parser.add_argument
    add("measure", choices=measures)
    add("--gtfs", type=Path, help="a feed's folder for the storm; by default an invented railway")
    add("--fleet", type=Path, help="its fleet file")
    add("--now", type=datetime.fromisoformat, default=datetime.now(UTC), help="with an offset")
    options = parser.parse_args()
    if bool(options.gtfs) != bool(options.fleet) or options.now.tzinfo is None:
        parser.error("give --gtfs and --fleet together, and --now with an offset")
    print(report := measures[options.measure](options))
    results.save(options.out / f"passengers-{options.measure}.md", report)


if __name__ == "__main__":
    processes.main(passengers)
