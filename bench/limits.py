#!/usr/bin/env python3
"""Measures how long one caller at the API's limits holds up the sales of other runs.

It starts a shard of three nodes on loopback, and needs examples/python/requirements.txt.
"""

import argparse
import signal
import statistics
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import departures
import processes
import railstock
import results
from caller import Caller, Fields

STOPS, CARS, CAR_SEATS = 256, 64, 128
SEATS = CARS * CAR_SEATS
FLEET = f"""[cars]
coach = [{{ class = "second", rows = {CAR_SEATS // 4}, letters = "AC DF" }}]
wide = [{{ class = "second", rows = {CAR_SEATS // 8}, letters = "ABCD EFGH" }}]

[consists]
short = {{ cars = ["coach"] }}
largest = {{ cars = {["coach"] * CARS} }}
shorter = {{ cars = {["wide"] * (CARS - 4)} }}
ordinary = {{ cars = {["coach"] * 8} }}

[[assign]]
trains = ["L*"]
consist = "largest"

[[assign]]
trains = ["*"]
consist = "ordinary"
"""
DAYS = [date.today() + timedelta(days=ahead) for ahead in range(2, 7)]

# A case prepares its run, yields, makes the calls that are measured, and yields what they got.
Case = Callable[["Train"], Iterator[str]]


def timetable(folder: Path) -> None:
    """The largest train, and ordinary ones between the two hubs, where the bystander books."""
    trains = {"L1": [f"S{stop}" for stop in range(STOPS)]}
    trains |= {f"T{number}": ["H0", "H1"] for number in range(10)}
    times = {
        train: [(stop, 8 * 3600 + 120 * at) for at, stop in enumerate(stops)]
        for train, stops in trains.items()
    }
    departures.write_feed(folder, times, DAYS, FLEET)


class Train:
    """One run of the largest train."""

    def __init__(self, caller: Caller, day: date) -> None:
        self.caller, self._day = caller, day
        run = caller.call("GetAvailability", {"ride": self.ride()}).availability.run
        self._run = {"train_id": run.train_id, "service_date": run.service_date}

    def ride(self, start: int = 0, end: int = STOPS - 1) -> Fields:
        stops = {"origin": f"S{start}", "destination": f"S{end}"}
        return {"train": "L1", "date": str(self._day), **stops}

    def order(self, start: int = 0, end: int = STOPS - 1, **more: object) -> Fields:
        order = {"request_id": uuid.uuid4().hex, "ride": self.ride(start, end)}
        return order | {"seat_class": "second", "confirm": True, **more}

    def book(self, orders: list[Fields]) -> Counter[str]:
        """Sends again those that are refused as OVERLOADED, and counts the outcomes."""
        outcomes: Counter[str] = Counter()
        while orders:
            batch, orders = orders[:1_000], orders[1_000:]
            answers = self.caller.call("BatchBook", {"requests": batch}).results
            reasons = [answer.failure.reason or "OK" for answer in answers]
            orders += [it for it, why in zip(batch, reasons, strict=True) if why == "OVERLOADED"]
            outcomes.update(reasons)
        return outcomes

    def prepare(self, orders: list[Fields]) -> None:
        if (outcomes := self.book(orders))["OK"] != len(orders):
            raise processes.BenchError(f"could not prepare the run: {tally(outcomes)}")

    def left(self, start: int = 0, end: int = STOPS - 1) -> int:
        answer = self.caller.call("GetAvailability", {"ride": self.ride(start, end)})
        return int(answer.availability.classes[0].available)

    def waitlisted(self) -> int:
        return int(self.caller.call("GetRun", {"run": self._run}).run.waitlisted)

    def retime(self) -> None:
        """Has the run leave each stop a minute later."""
        times = [f"{at // 60}:{at % 60:02}" for at in range(8 * 60 + 1, 8 * 60 + 2 * STOPS, 2)]
        stops = [{"station": f"S{stop}", "departure": at} for stop, at in enumerate(times)]
        runs = {"train": "L1", "from_date": str(self._day), "to_date": str(self._day)}
        self.caller.call("PutTrain", {"runs": runs, "stops": stops, "consist": "largest"})

    def update(self, changes: list[Fields], **more: object) -> str:
        request = {"request_id": uuid.uuid4().hex, "run": self._run, "changes": changes, **more}
        done = self.caller.call("UpdateRun", request)
        return f"{len(done.reseated):,} reseated, {len(done.displaced):,} displaced"


def tally(outcomes: Counter[str]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in outcomes.most_common())


def from_now(seconds: float) -> str:
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def nothing(_: Train) -> Iterator[str]:
    """No other caller."""
    yield ""
    time.sleep(2)
    yield ""


def empty_items(train: Train) -> Iterator[str]:
    """Batches of 16 MiB of empty items, 16 at once."""
    yield ""
    yield tally(Counter(train.caller.flood("BatchBook", [b"\n\0" * 2**23] * 64, 16)))


def consist(train: Train) -> Iterator[str]:
    """A shorter consist for a full train, as a dry run and then for real."""
    cuts = [1 + seat * 97 % (STOPS - 2) for seat in range(SEATS)]
    train.prepare([order for cut in cuts for order in (train.order(0, cut), train.order(cut))])
    yield ""
    changes = [{"replace_consist": "shorter"}]
    train.update(changes, allow_displacement=True, validate_only=True)
    yield train.update(changes, allow_displacement=True)


def expiries(train: Train) -> Iterator[str]:
    """600 holds that expire beside 2,000 parties that wait for a taken seat."""
    seat = {"place": {"car": "1", "seat": "1A"}}
    hold = train.caller.call("Book", train.order(passengers=[seat], confirm=False)).booking
    train.prepare([train.order() for _ in range(SEATS - 601)])
    lengths = [f"{4 + number / 1_000:.3f}s" for number in range(600)]
    train.prepare([train.order(confirm=False, hold_duration=length) for length in lengths])
    # A party can wait for a seat only while that is free, and its companion lacks one.
    train.caller.call("Cancel", {"booking_id": hold.id, "all": True})
    parties = [train.order(passengers=[seat, {}], wait_until=from_now(3_600)) for _ in range(2_000)]
    train.prepare([*parties, train.order(passengers=[seat])])
    yield ""
    time.sleep(4)
    yield f"{train.left():,} seats are left"


def dead_holds(train: Train) -> Iterator[str]:
    """Sales on a run with 150,000 expired holds, in turn with the same on a new run."""
    legs, hold = range(150), {"confirm": False, "hold_duration": "1s"}
    for leg in legs:
        train.prepare([train.order(leg, leg + 1, **hold) for _ in range(1_000)])
    time.sleep(3)
    if train.left() != SEATS:
        raise processes.BenchError("the holds have not all expired")
    millis: dict[Train, list[float]] = {train: [], Train(train.caller, DAYS[1]): []}
    yield ""
    for leg in legs:
        for run, times in millis.items():
            orders = [run.order(leg, leg + 1) for _ in range(100)]
            batch, began = run.caller.encode("BatchBook", {"requests": orders}), time.monotonic()
            answers = run.caller.call("BatchBook", batch).results
            times.append(1e3 * (time.monotonic() - began))
            if any(answer.failure.reason for answer in answers):
                raise processes.BenchError("a sale was refused")
    old, new = map(statistics.median, millis.values())
    yield f"a median of {old:.2f} ms for 100, and {new:.2f} on the new run"


def waiters(train: Train) -> Iterator[str]:
    """100 sales beside 9,000 waiters, timed rules and a party that allows seat changes."""
    train.prepare([train.order(0, 2, count=64) for _ in range(SEATS // 64)])
    quota = {"rides": {"origins": ["S9"]}, "seat_class": "second", "max": SEATS}
    rules = [{"name": f"r{n}", "quota": quota, "release_before": f"{n + 1}s"} for n in range(20)]
    train.update([{"put_rule": rule} for rule in rules])
    wait = from_now(3_600)
    train.prepare([train.order(0, 2 + n % 250, wait_until=wait) for n in range(9_000)])
    train.prepare([train.order(count=2, max_seat_changes=2, wait_until=wait)])
    yield ""
    yield tally(sum((train.book([train.order(9, 20)]) for _ in range(100)), Counter[str]()))


def more_cars(train: Train) -> Iterator[str]:
    """Cars are added for 10,000 waiting parties."""
    train.update([{"replace_consist": "short"}])
    train.prepare([train.order(count=64) for _ in range(CAR_SEATS // 64)])
    rides = [(n * 97 % 200, n * 97 % 200 + 1 + n % 50) for n in range(10_000)]
    wait = from_now(3_600)
    train.prepare([train.order(*ride, count=2, wait_until=wait) for ride in rides])
    yield ""
    train.update([{"replace_consist": "largest"}])
    yield f"{train.waitlisted():,} still wait"


def seat_changes(train: Train) -> Iterator[str]:
    """A refund beside 10,000 large waiting parties that would need too many seat changes."""
    # Each seat of one car is sold on one leg in 53, so every leg has room.
    seats = [f"{row}{letter}" for row in range(1, CAR_SEATS // 4 + 1) for letter in "ACDF"]
    places = [{"place": {"car": "1", "seat": seat}} for seat in seats]
    legs = [(it, leg) for at, it in enumerate(places) for leg in range(at % 53, STOPS - 1, 53)]
    train.prepare([train.order(leg, leg + 1, passengers=[it]) for it, leg in legs])
    last = train.caller.call("Book", train.order(count=64)).booking
    train.prepare([train.order(count=64) for _ in range((SEATS - len(places)) // 64 - 1)])
    party = {"max_seat_changes": 3, "wait_until": from_now(3_600)}
    for size in range(100, 75, -1):
        rides = [(start, STOPS - 1 - short) for start in range(20) for short in range(20)]
        train.prepare([train.order(start, end, count=size, **party) for start, end in rides])
    yield ""
    train.caller.call("Cancel", {"booking_id": last.id, "ticket_numbers": [1]})
    yield f"{train.waitlisted():,} still wait"


def bookings(train: Train) -> Iterator[str]:
    """A run of 2 million bookings gets a new rule, and then new times."""
    for leg in range(244):
        orders = [train.order(leg, leg + 1, request_id=f"{leg} # {n}") for n in range(512)]
        batch = train.caller.encode("BatchBook", {"requests": orders})
        for turn in range(SEATS // len(orders)):
            train.caller.call("BatchBook", batch.replace(b" # ", b" %x " % turn))
    yield ""
    quota = {"rides": {"origins": ["S9"]}, "seat_class": "second", "max": SEATS}
    train.update([{"put_rule": {"name": "all", "quota": quota}}])
    train.retime()
    yield f"{train.left(243, 244):,} seats are left on the last full leg"


def refusals(train: Train) -> Iterator[str]:
    """A million orders for a train that is sold out."""
    train.prepare([train.order(count=64) for _ in range(SEATS // 64)])
    # Encoding each batch anew would take longer than answering it.
    orders = [train.order(request_id=f"#### {number}") for number in range(1_000)]
    batch, outcomes = train.caller.encode("BatchBook", {"requests": orders}), Counter[str]()
    yield ""
    for turn in range(1_000):
        answers = train.caller.call("BatchBook", batch.replace(b"####", b"%04d" % turn)).results
        outcomes.update(answer.failure.reason for answer in answers)
    yield tally(outcomes)


def seat_maps(train: Train) -> Iterator[str]:
    """1,000 seat maps at once."""
    train.prepare([train.order()])
    request = train.caller.encode("GetSeatMap", {"ride": train.ride()})
    yield ""
    yield tally(Counter(train.caller.flood("GetSeatMap", [request] * 1_000, 1_000)))


def streams(train: Train) -> Iterator[str]:
    """256 streams that read the feed from 20,000 events back."""
    cursor = train.caller.cursor()
    train.prepare([train.order(at, at + 1) for at in range(200) for _ in range(100)])
    yield ""
    with ThreadPoolExecutor(256) as threads:
        read = threads.map(lambda _: sum(map(len, train.caller.watch(cursor, 8))), range(256))
        yield f"{sum(read) / 2**20:,.0f} MiB read"


CASES: list[Case] = [
    nothing,
    empty_items,
    consist,
    expiries,
    dead_holds,
    waiters,
    more_cars,
    seat_changes,
    bookings,
    refusals,
    seat_maps,
    streams,
]


def measure(options: argparse.Namespace, case: Case) -> list[str]:
    with railstock.cluster(options, timetable, replicas=3) as cluster:
        steps = case(Train(Caller(cluster.address), DAYS[0]))
        next(steps)
        bystander = cluster.start_bench("churn --hubs 2 --rate 100 --duration 1h --raft-terms")
        time.sleep(1)
        began = time.monotonic()
        outcome, seconds = next(steps), time.monotonic() - began
        bystander.child.send_signal(signal.SIGINT)
        report, memory = railstock.finish(bystander), cluster.usage()["router_peak_mib"]
    slowest = max(call["latency_ms"]["max"] for call in report["calls"].values())
    elections = sum(term["after"] - term["before"] for term in report["raft_terms"].values())
    figures = [slowest, railstock.refusals(report), elections, memory]
    return [
        str(case.__doc__).rstrip("."),
        outcome,
        f"{seconds:.1f}",
        *(f"{it:,.0f}" for it in figures),
    ]


def limits() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    railstock.add_flags(parser)
    parser.add_argument("--only", choices=[case.__name__ for case in CASES], help="just this case")
    options = parser.parse_args()
    rows = []
    for case in CASES:
        if options.only in (None, case.__name__):
            rows.append(measure(options, case))
            processes.note(" | ".join(rows[-1]))
    header = [
        "Case",
        "It got",
        "Seconds",
        "Slowest other call, ms",
        "Other calls refused",
        "Elections",
        "Router's peak, MiB",
    ]
    print(table := results.table(header, rows))
    results.save(options.out / "limits.md", table)


if __name__ == "__main__":
    processes.main(limits)
