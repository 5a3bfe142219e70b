#!/usr/bin/env python3
"""Runs the same work on Railstock, Redis and PostgreSQL, and prints the ratios.

Every server is started here, on loopback and on empty folders, and syncs every write.
docs/benchmarks.md describes the rows and the method.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import TypeVar

import peers
import processes
import railstock
import results
from processes import BenchError, note, positive
from railstock import Cluster, Report
from results import Comparison, Figure

T = TypeVar("T")

CALLERS = 64
TRAINS_PER_LINE = 50
# Each peer gets the best of these in a short trial. For Redis: connections, and pipeline depth.
REDIS_PIPELINES = [(4, 100), (16, 100), (64, 16), (16, 1_000)]
REDIS_IN_FLIGHT = [(CALLERS // depth, depth) for depth in (1, 4, 16, 32, CALLERS)]
POSTGRES_CALLERS = [16, 32, CALLERS]
# With more, rides begin to sell out.
MOST_BOOKINGS_A_DAY = 1_200_000
# The full size, and the size with --quick.
SIZES = {
    "bookings": (500_000, 20_000, "for each batched or pipelined figure"),
    "unary-bookings": (150_000, 3_000, "for each unary figure"),
    "lookups": (500_000, 20_000, "for each pipelined figure of Redis; a tenth for PostgreSQL"),
    "seconds": (5, 1, "for each of our figures that fills no train"),
    "steady-bookings": (1_000_000, 3_000, "at a fixed rate, in row 8"),
}


def best(setups: Sequence[T], trial: Callable[[T], float]) -> T:
    rates = [trial(setup) for setup in setups]
    note("  trials: " + ", ".join(f"{a}: {b:,.0f}/s" for a, b in zip(setups, rates, strict=True)))
    return setups[rates.index(max(rates))]


def timetable(days: int = 1) -> str:
    stations = peers.RUNS // TRAINS_PER_LINE * peers.STOPS
    alike = f"--stops {peers.STOPS} --seats {peers.SEATS}"
    return f"--stations {stations} --trains {peers.RUNS} --days {days} {alike}"


class Round:
    """One pass over the rows. A figure that several rows need is measured once."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.reports: dict[str, Report] = {}
        self.unary = f"--callers {CALLERS} --connections {options.connections}"
        self.batched = (
            f"--batch {options.batch} --callers {options.batch_callers} "
            f"--connections {options.connections}"
        )
        self.batches = f"{options.batch_callers} callers × {options.batch}"
        self.timed = f"--duration {options.seconds}s"

    def bench(self, name: str, cluster: Cluster, line: str) -> Report:
        report = self.reports[name] = cluster.bench(line)
        return report

    def rate(self, name: str, cluster: Cluster, line: str, call: str) -> float:
        report = self.bench(name, cluster, line)
        if railstock.refusals(report) * 100 > report["operations"]:
            raise BenchError(f"over 1% of `{line}` was refused: {report['calls']}")
        return float(report["calls"][call]["per_second"])

    def book(self, name: str, flags: str, count: int, replicas: int = 1) -> float:
        with railstock.cluster(self.options, timetable(), replicas=replicas) as cluster:
            return self.rate(name, cluster, f"book {flags} --count {count} --duration 1h", "book")

    @cached_property
    def batched_bookings(self) -> Figure:
        rate = self.book("batched bookings", self.batched, self.options.bookings)
        return Figure("Railstock", rate, setup=self.batches)

    @cached_property
    def unary_bookings(self) -> Figure:
        rate = self.book("unary bookings", self.unary, self.options.unary_bookings)
        return Figure("Railstock", rate)

    @cached_property
    def streamed_bookings(self) -> Figure:
        rate = self.book("streamed bookings", f"{self.unary} --stream", self.options.bookings)
        return Figure("Railstock", rate)

    @cached_property
    def reads(self) -> dict[str, float]:
        """On trains as full as the peers' are for their lookups."""
        with railstock.cluster(self.options, timetable()) as cluster:
            fill = f"--count {self.options.bookings} --duration 1h"
            cluster.bench(f"book {self.batched} {fill} --no-audit")
            lines = {
                "batched lookups": ("lookup", self.batched),
                "unary lookups": ("lookup", self.unary),
                "streamed lookups": ("lookup", f"{self.unary} --stream"),
                "health checks": ("ping", self.unary),
                "searches": ("search", f"{self.unary} --stream --staleness 1s"),
            }
            return {
                name: self.rate(name, cluster, f"{call} {flags} {self.timed}", call)
                for name, (call, flags) in lines.items()
            }

    @cached_property
    def redis(self) -> dict[str, Figure]:
        note("  Redis")
        bookings, lookups = self.options.bookings, self.options.lookups
        unary = self.options.unary_bookings
        with peers.redis(self.options.scratch) as redis:

            def pipelined(
                work: Callable[[int, int, int], float], count: int, setups: list[tuple[int, int]]
            ) -> Figure:
                callers, depth = best(setups, lambda setup: work(count // 8, *setup))
                rate = work(count, callers, depth)
                return Figure("Redis, pipelined", rate, setup=f"{callers} callers × {depth}")

            return {
                "unary bookings": Figure("Redis", redis.book(unary, CALLERS, 1)),
                "batched bookings": pipelined(redis.book, bookings, REDIS_PIPELINES),
                "streamed bookings": pipelined(redis.book, bookings, REDIS_IN_FLIGHT),
                "batched lookups": pipelined(redis.look_up, lookups, REDIS_PIPELINES),
                "streamed lookups": pipelined(redis.look_up, lookups, REDIS_IN_FLIGHT),
                "unary lookups": Figure("Redis", redis.look_up(lookups // 2, CALLERS, 1)),
            }

    @cached_property
    def postgres(self) -> dict[str, Figure]:
        note("  PostgreSQL")
        bookings, lookups = self.options.unary_bookings, self.options.lookups // 10
        with peers.postgres(self.options.scratch) as postgres:

            def at_best(work: Callable[[int, int], float], count: int) -> Figure:
                callers = best(POSTGRES_CALLERS, lambda callers: work(count // 8, callers))
                return Figure("PostgreSQL", work(count, callers), setup=f"{callers} callers")

            return {
                "unary bookings": at_best(postgres.book, bookings),
                "unary lookups": at_best(postgres.look_up, lookups),
            }

    def one_replica(self) -> list[Comparison]:
        ours, redis = self.batched_bookings, self.redis["batched bookings"]
        return [Comparison(1, "Batched bookings, one replica", ours, redis, at_least=6)]

    def three_replicas(self) -> list[Comparison]:
        rate = self.book("three replicas", self.batched, self.options.bookings, replicas=3)
        ours, redis = Figure("Railstock", rate, setup=self.batches), self.redis["batched bookings"]
        return [Comparison(2, "Batched bookings, three replicas", ours, redis, at_least=3)]

    def unary_booking(self) -> list[Comparison]:
        work, ours = f"Unary bookings, {CALLERS} callers", self.unary_bookings
        return [
            Comparison(3, work, ours, self.redis["unary bookings"], at_least=1),
            Comparison(3, work, ours, self.postgres["unary bookings"], at_least=2),
        ]

    def batched_lookups(self) -> list[Comparison]:
        ours = Figure("Railstock", self.reads["batched lookups"], setup=self.batches)
        redis = self.redis["batched lookups"]
        return [Comparison(4, "Batched exact lookups", ours, redis, at_least=9)]

    def unary_lookups(self) -> list[Comparison]:
        work = f"Unary exact lookups, {CALLERS} callers"
        ours = Figure("Railstock", self.reads["unary lookups"])
        empty = Figure("An empty gRPC call", self.reads["health checks"])
        return [
            Comparison(5, work, ours, empty, at_least=0.5),
            Comparison(5, work, ours, self.redis["unary lookups"]),
            Comparison(5, work, ours, self.postgres["unary lookups"]),
        ]

    def searches(self) -> list[Comparison]:
        setup = f"{self.reads['searches']:,.0f} searches/s"
        counts = self.reports["searches"]["calls"]["search"]["offers_per_second"]
        ours, redis = Figure("Railstock", counts, setup=setup), self.redis["batched lookups"]
        return [Comparison(6, "Train counts by Search, up to 1 s old", ours, redis, at_least=10)]

    def hot_run(self) -> list[Comparison]:
        def churn(label: str, runs: int) -> Figure:
            with railstock.cluster(self.options, timetable()) as cluster:
                line = f"churn --runs {runs} {self.unary} {self.timed}"
                return Figure(label, self.rate(f"churn on {runs}", cluster, line, "cancel"))

        hot, spread = churn("One run", 1), churn(f"{peers.RUNS:,} runs", peers.RUNS)
        return [Comparison(7, "Booking and cancelling on one hot run", hot, spread)]

    def steady(self) -> list[Comparison]:
        def at_half(kind: str, peak: Figure, flags: str, most_ms: int) -> Comparison:
            rate, count = max(1, round(peak.value / 2)), self.options.steady_bookings
            with railstock.cluster(self.options, timetable(-(-count // MOST_BOOKINGS_A_DAY))) as it:
                load = f"--rate {rate} {flags} --connections {self.options.connections}"
                before = it.checkpoints()
                report = self.bench(
                    f"steady {kind}", it, f"book {load} --count {count} --duration 1h"
                )
                checkpoints = it.checkpoints() - before
            lost = report["unsent"] + railstock.refusals(report)
            setup = f"{rate:,}/s for {report['seconds']:.0f} s, {checkpoints} checkpoints"
            setup += f", {lost:,} unsent or refused" if lost else ""
            p99 = Figure("Railstock", report["calls"]["book"]["latency_ms"]["p99"], "ms", setup)
            work = f"p99 of {kind} bookings at half of their peak"
            return Comparison(8, work, p99, at_most=most_ms, valid=checkpoints > 0 and not lost)

        return [
            at_half("streamed", self.streamed_bookings, "--stream", 5),
            at_half("batched", self.batched_bookings, f"--batch {self.options.batch}", 10),
        ]

    def journeys(self) -> list[Comparison]:
        # With two shards, half of the journeys cross between them.
        with railstock.cluster(self.options, timetable(), shards=2) as cluster:

            def median(label: str, call: str) -> Figure:
                report = self.bench(label, cluster, f"{call} --callers 1 {self.timed}")
                return Figure(label, report["calls"][call]["latency_ms"]["p50"], "ms")

            # Opens every run, so that neither figure pays for that.
            cluster.bench(f"book --spread sweep --batch 100 --count {peers.RUNS} --no-audit")
            single, journey = median("One booking", "book"), median("Two-part journey", "journey")
        return [
            Comparison(9, "Median latency of a journey, one caller", journey, single, at_most=4)
        ]

    def streamed_booking(self) -> list[Comparison]:
        work = f"Bookings on a stream, {CALLERS} callers"
        ours, redis = self.streamed_bookings, self.redis["streamed bookings"]
        return [Comparison(10, work, ours, redis, at_least=1.5)]

    def streamed_lookups(self) -> list[Comparison]:
        work = f"Exact lookups on a stream, {CALLERS} callers"
        ours = Figure("Railstock", self.reads["streamed lookups"])
        return [Comparison(11, work, ours, self.redis["streamed lookups"], at_least=1.5)]


ROWS: dict[int, Callable[[Round], list[Comparison]]] = {
    1: Round.one_replica,
    2: Round.three_replicas,
    3: Round.unary_booking,
    4: Round.batched_lookups,
    5: Round.unary_lookups,
    6: Round.searches,
    7: Round.hot_run,
    8: Round.steady,
    9: Round.journeys,
    10: Round.streamed_booking,
    11: Round.streamed_lookups,
}


def rows(text: str) -> list[int]:
    chosen = sorted({positive(word) for word in text.split(",")})
    if not set(chosen) <= set(ROWS):
        raise argparse.ArgumentTypeError(f"the rows are 1 to {len(ROWS)}")
    return chosen


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    railstock.add_flags(parser)
    add = parser.add_argument
    add("--only", type=rows, default=list(ROWS), metavar="1,3", help="these rows")
    add("--quick", action="store_true", help="tiny sizes, to see that everything runs")
    add("--rounds", type=positive, default=1, help="run it all this often, and show the medians")
    add("--batch", type=positive, default=100, help="items in each of our batches (100)")
    add("--batch-callers", type=positive, default=16, help="callers that send them (16)")
    add("--connections", type=positive, default=1, help="to our router (1)")
    for name, (full, _, use) in SIZES.items():
        add(f"--{name}", type=positive, metavar="N", help=f"{use} ({full:,})")
    options = parser.parse_args()
    for name, (full, quick, _) in SIZES.items():
        field = name.replace("-", "_")
        setattr(options, field, getattr(options, field) or (quick if options.quick else full))
    if not all(
        1_000 <= n <= MOST_BOOKINGS_A_DAY for n in (options.bookings, options.unary_bookings)
    ):
        parser.error(f"--bookings and --unary-bookings are from 1,000 to {MOST_BOOKINGS_A_DAY:,}")
    return options


def compare() -> None:
    options = parse()
    rounds = [Round(options) for _ in range(options.rounds)]
    found: dict[tuple[int, int], list[Comparison]] = {}
    failures = []
    for each in rounds:
        for row in options.only:
            note(f"row {row}")
            try:
                for line, comparison in enumerate(ROWS[row](each)):
                    found.setdefault((row, line), []).append(comparison)
            except BenchError as error:
                note(f"error: {error}")
                failures.append(row)

    # Both sides of a ratio come from the same round.
    medians = [sorted(same, key=lambda it: it.score)[len(same) // 2] for same in found.values()]
    header = ["Row", "Work", "Railstock", "Beside", "Ratio", "Target", "Met"]
    table = results.table(header, [comparison.cells() for comparison in medians])
    caption = f"{processes.machine()}, shared by all processes. Every write is synced."
    print(f"{table}\n\n{caption}", flush=True)
    record = {
        "machine": processes.machine(),
        "peers": peers.versions(),
        "options": {name: str(value) for name, value in vars(options).items()},
        "rows": [{**asdict(it), "score": it.score, "met": it.met} for it in medians],
        "scores": [[it.score for it in same] for same in found.values()],
        "reports": [each.reports for each in rounds],
    }
    results.save(options.out / "compare.md", f"{table}\n\n{caption}")
    results.save(options.out / "compare.json", record)
    results.save(options.out / "compare.svg", results.chart(medians, caption))
    if failures:
        raise BenchError(f"these rows could not be measured: {sorted(set(failures))}")


if __name__ == "__main__":
    processes.main(compare)
