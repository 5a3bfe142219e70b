#!/usr/bin/env python3
"""Measures Railstock on the national timetable: at full size, for a long time, and overloaded.

Each command starts its own cluster on loopback. docs/benchmarks.md describes them.
"""

import argparse
import math
import random
import re
import signal
import subprocess
import time
import urllib.request
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import departures
import processes
import railstock
import results
from processes import BenchError, Process, note, positive
from railstock import Cluster, Report

USAGE_COLUMNS = {"node_mib": "Node MiB", "router_mib": "Router MiB", "disk_mib": "Disk MiB"}
Sample = dict[str, float]


@dataclass
class Findings:
    """Markdown for people, and everything for programs."""

    tables: list[str] = field(default_factory=list)
    record: dict[str, object] = field(default_factory=dict)

    def show(self, header: list[str], rows: list[list[str]]) -> None:
        self.tables.append(results.table(header, rows))
        print(self.tables[-1] + "\n", flush=True)


def nation(options: argparse.Namespace, share: int = 1) -> AbstractContextManager[Cluster]:
    """A cluster that sells the timetable, or one with `share` times fewer stations and trains."""
    stations, trains = max(8, options.stations // share), max(1, options.trains // share)
    timetable = f"--stations {stations} --trains {trains} --days {options.days}"
    return railstock.cluster(options, timetable, options.shards, options.replicas)


def watch(cluster: Cluster, bench: Process, period: float) -> tuple[Report, list[Sample]]:
    """Waits for `bench`, and samples memory and disk meanwhile."""
    start, samples = time.monotonic(), []
    while True:
        samples.append({"seconds": time.monotonic() - start, **cluster.usage()})
        try:
            bench.child.wait(period)
        except subprocess.TimeoutExpired:
            continue
        return railstock.finish(bench), samples


def rate(report: Report, call: str) -> str:
    refused = railstock.refusals(report)
    return f"{report['calls'][call]['per_second']:,.0f}" + (
        f" ({refused:,} refused)" if refused else ""
    )


def latency(outcome: Report | None) -> str:
    """Of a call's successes, or of one kind of refusal."""
    ms = outcome and outcome["latency_ms"]
    return f"{ms['p50']:.1f} / {ms['p99']:.1f} / {ms['max']:.1f}" if ms else "none"


def a_booking(cluster: Cluster) -> list[str]:
    """What `railstock book` needs for a ride on the last day."""
    schedule = cluster.command("train", "K1")["schedules"][0]
    stations = [stop["stationId"] for stop in schedule["stops"][:2]]
    return ["K1", *stations, schedule["serviceDates"][-1]]


def open_runs(cluster: Cluster, runs: int, flags: str = "") -> None:
    """Books once on each, so that what is measured next does not pay for opening them."""
    sweep = f"--spread sweep --count {runs} --duration 1h --no-audit"
    cluster.bench(f"book --batch 100 {flags} {sweep}")


def run_by_run(bookings: int, runs: int) -> str:
    """The flags to make that many bookings, with each run's share made at once."""
    burst = math.ceil(bookings / runs)
    return f"--spread sweep --burst {burst} --runs {runs} --count {bookings} --duration 6h"


def copy_every_run(runs: int) -> str:
    """The flags for enough searches that a router then has a copy of nearly every run."""
    return f"--staleness 1s --stream --count {runs // 2 + 1} --duration 1h"


def one_size(options: argparse.Namespace, share: int, record: dict[str, object]) -> dict[str, str]:
    column: dict[str, str] = {}
    batched = f"--batch {options.batch} --callers {options.callers}"
    with nation(options, share) as cluster:

        def bench(name: str, line: str) -> Report:
            report = record[name] = cluster.bench(f"{line} --no-audit")
            return report

        def usage(stage: str) -> None:
            time.sleep(options.settle)
            used = record[stage] = cluster.usage()
            text = "{node_mib:,.0f} ({node_peak_mib:,.0f}) / {router_mib:,.0f} / {disk_mib:,.0f}"
            column[f"MiB of node (peak) / router / disk, {stage}"] = text.format(**used)
            note(f"  {stage}: {text.format(**used)} MiB")

        def count() -> tuple[int, int]:
            """Also fails unless the cluster's own check passes."""
            shards = cluster.command("cluster", "check")["shards"]
            runs, bookings = (
                sum(int(it.get(key, 0)) for it in shards) for key in ("runs", "bookings")
            )
            return runs, bookings

        usage("with nothing sold")
        runs = max(1, options.trains // share) * options.days
        opened = bench("opening", f"book {batched} {run_by_run(runs, runs)}")
        column["Runs opened a second"] = rate(opened, "book")
        usage("with every run written to")
        filling = run_by_run(max(1, options.bookings // share), runs)
        filled = bench("filling", f"book {batched} {filling}")
        column["Bookings a second, while filling run by run"] = rate(filled, "book")
        usage("with the bookings")
        sold = sum(report["calls"]["book"]["succeeded"] for report in (opened, filled))
        column["Runs, bookings"] = f"{runs:,}, {sold:,}"

        booking = a_booking(cluster)
        for how in (signal.SIGKILL, signal.SIGTERM):
            seconds = record[f"restart after {how.name}"] = cluster.restart(how, booking)
            column[f"Seconds from start to a sale, after {how.name}"] = f"{seconds:.1f}"
        usage("after a restart")
        held = count()
        # Each restart sold one more.
        if held[0] != runs or held[1] < sold + 2:
            raise BenchError(f"{sold + 2} were sold on {runs} runs; runs and bookings held: {held}")

        # Reads come first, and each kind of booking adds a tenth at most, to keep the size.
        timed, most = f"--duration {options.seconds}s", max(1, options.bookings // share // 10)
        for name, call, flags in [
            ("Batched lookups", "lookup", f"{batched} {timed}"),
            ("Unary lookups", "lookup", timed),
            ("Searches by a new router", "search", copy_every_run(runs)),
            ("Searches on a stream", "search", f"--staleness 1s --stream {timed}"),
            ("Unary searches", "search", f"--staleness 1s {timed}"),
            ("The mix's searches", "mix", timed),
            ("Unary bookings", "book", f"--count {most} {timed}"),
            ("Batched bookings", "book", f"{batched} --count {most} {timed}"),
        ]:
            report = bench(name, f"{call} {flags}")
            column[f"{name} a second"] = rate(report, "search" if call == "mix" else call)
        usage("at the end")
    return column


def size(options: argparse.Namespace, findings: Findings) -> None:
    """Memory, disk, restart and throughput, at a tenth of the size and at all of it."""
    columns = {}
    for name, share in [("A tenth", 10), ("All", 1)]:
        if options.only in (None, name.split()[-1].lower()):
            note(name)
            record: dict[str, object] = {}
            findings.record[name] = record
            columns[name] = one_size(options, share, record)
    measures = next(iter(columns.values()))
    rows = [[measure, *(it[measure] for it in columns.values())] for measure in measures]
    findings.show(["", *columns], rows)


def spread(options: argparse.Namespace, findings: Findings) -> None:
    """Batched bookings over every run beside those on a few, and a crash in the midst of them."""
    runs, rows = options.trains * options.days, []
    book = f"book --batch {options.batch} --callers {options.callers} --no-audit"
    with nation(options) as cluster:
        cluster.bench(f"{book} {run_by_run(options.bookings, runs)}")
        for _ in range(options.rounds):
            timed = f"{book} --duration {options.seconds}s"
            reports = [cluster.bench(f"{timed} --runs {it}") for it in (runs, options.few)]
            wide, narrow = (report["calls"]["book"]["per_second"] for report in reports)
            rows.append([f"{wide:,.0f}", f"{narrow:,.0f}", f"{wide / narrow:.0%}"])
        findings.show([f"A second, on {runs:,} runs", f"On {options.few:,}", "Ratio"], rows)

        booking, peak_mib = a_booking(cluster), cluster.usage()["node_peak_mib"]
        with cluster.start_bench(f"{book} --duration 1m"):
            time.sleep(options.seconds)
        seconds = cluster.restart(signal.SIGKILL, booking)
        header = ["Peak MiB of the node", "Seconds from start to a sale, after SIGKILL"]
        findings.show(header, [[f"{peak_mib:,.0f}", f"{seconds:.1f}"]])
        findings.record |= {"rounds": rows, "check": cluster.command("cluster", "check")}


def soak(options: argparse.Namespace, findings: Findings) -> None:
    """Books and cancels for a long time, with memory and disk sampled."""
    kept = f"--retention {options.retention}s --feed-retention {options.retention}s"
    options.node_flags = f"{kept} {options.node_flags}"
    timetable = partial(departures.write, trains=options.seconds + 1)
    with railstock.cluster(options, timetable, options.shards, options.replicas) as cluster:
        # Each run is on the counter for one second. The audit would miss those that are deleted.
        sweep = f"--rate {options.rate} --spread sweep --burst {options.rate} --notice 1s"
        line = f"churn {sweep} --duration {options.seconds}s --raft-terms --no-audit"
        report, samples = watch(cluster, cluster.start_bench(line), options.period)
        findings.record["check"] = cluster.command("cluster", "check")
        checkpoints = cluster.checkpoints()
    findings.record |= {"report": report, "samples": samples, "checkpoints": checkpoints}
    shown = [*samples[: -1 : max(1, len(samples) // 20)], samples[-1]]
    rows = [[f"{it[key]:,.0f}" for key in ["seconds", *USAGE_COLUMNS]] for it in shown]
    findings.show(["Second", *USAGE_COLUMNS.values()], rows)
    calls = [
        [call, f"{it['succeeded']:,}", rate(report, call), latency(it)]
        for call, it in report["calls"].items()
    ]
    findings.show(["Call", "Succeeded", "A second", "p50 / p99 / max ms"], calls)


def overload(options: argparse.Namespace, findings: Findings) -> None:
    """Offers several times the peak of bookings, and then of lookups while holds are confirmed."""
    load = f"--batch {options.batch} --runs {options.runs} --seed 1"
    columns: dict[str, dict[str, str]] = {}
    for call in ("book", "lookup"):
        with nation(options) as cluster:
            runs = min(options.runs, options.trains * options.days)
            open_runs(cluster, runs, f"--runs {options.runs} --seed 1")
            timed = f"--duration {max(1, options.seconds // 3)}s --no-audit"
            began = time.monotonic()
            peak = cluster.bench(f"{call} {load} --callers {options.callers} {timed}")
            to_get_ready = timedelta(seconds=time.monotonic() - began - peak["seconds"])
            paying = f"confirm --rate {options.confirms} --runs 1000 --hold 1h --no-audit"
            calm = cluster.bench(f"{paying} --duration {max(1, options.seconds // 3)}s")
            before = cluster.usage()

            capacity = peak["calls"][call]["per_second"]
            start = datetime.now(UTC) + 3 * to_get_ready + timedelta(seconds=2)
            together = f"--duration {options.seconds}s --start-at {start.isoformat()}"
            pace = f"--rate {round(capacity * options.factor)} {together}"
            room = f"--in-flight {options.in_flight} --connections {options.connections}"
            flood = cluster.start_bench(f"{call} {load} {pace} {room} --raft-terms")
            payer = cluster.start_bench(f"{paying} {together}")
            report, samples = watch(cluster, flood, 0.5)
            paid, after = railstock.finish(payer), cluster.usage()

        outcomes = report["calls"][call]
        overloaded = outcomes["refused"].get("OVERLOADED")
        shed, sent = (
            overloaded["count"] if overloaded else 0,
            report["operations"] - report["unsent"],
        )
        # A flood of bookings ends early once it has asked for half of the places.
        lasted = report["operations"] / (capacity * options.factor)
        terms = report["raft_terms"].values()
        columns[f"A flood of {call}"] = {
            "Peak, a second": f"{capacity:,.0f}",
            "Sent, a second": f"{sent / lasted:,.0f}",
            "Not sent, at the limit in flight": f"{report['unsent'] / report['operations']:.1%}",
            "Sent late by, p50 / p99 / max ms": latency({"latency_ms": report["lateness_ms"]}),
            "Succeeded, a second": f"{outcomes['per_second']:,.0f}",
            "Succeeded, as a share of the peak": f"{outcomes['per_second'] / capacity:.0%}",
            "Successes, p50 / p99 / max ms": latency(outcomes),
            "OVERLOADED, of those sent": f"{shed / sent:.1%}",
            "OVERLOADED, p50 / p99 / max ms": latency(overloaded),
            "Other failures": f"{railstock.refusals(report) - shed:,}",
            "Confirms before, p50 / p99 / max ms": latency(calm["calls"].get("confirm")),
            "Confirms meanwhile, p50 / p99 / max ms": latency(paid["calls"].get("confirm")),
            "Holds and confirms refused meanwhile": f"{railstock.refusals(paid):,}",
            "Node MiB before": f"{before['node_mib']:,.0f}",
            "Node MiB at its peak": f"{after['node_peak_mib']:,.0f}",
            "Router MiB before": f"{before['router_mib']:,.0f}",
            "Router MiB at its peak": f"{after['router_peak_mib']:,.0f}",
            "Raft terms": ", ".join(f"{term['before']} to {term['after']}" for term in terms),
        }
        reports = {"peak": peak, "calm": calm, "flood": report, "confirms": paid}
        findings.record[call] = {**reports, "samples": samples}
    measures = next(iter(columns.values()))
    rows = [[measure, *(it[measure] for it in columns.values())] for measure in measures]
    findings.show(["", *columns], rows)


def search(options: argparse.Namespace, findings: Findings) -> None:
    """The latency of Search and SearchTransfers, for one caller and at half of their peak."""
    rows = []
    with nation(options) as cluster:
        cluster.bench(f"book --batch 100 --count {options.bookings} --duration 1h --no-audit")
        for call in ("search", "transfers"):
            for ends, flags in [("any stations", ""), ("hubs", f"--hubs {options.hubs}")]:
                line = f"{call} {flags} --duration {options.seconds}s --no-audit"
                line += f" --staleness {options.staleness}" if options.staleness else ""
                reports = {f"{n} at once": cluster.bench(f"{line} --callers {n}") for n in (1, 64)}
                half = max(1, round(reports["64 at once"]["calls"][call]["per_second"] / 2))
                reports["half of that rate"] = cluster.bench(f"{line} --rate {half}")
                findings.record[f"{call} between {ends}"] = reports
                for load, report in reports.items():
                    it = report["calls"][call]
                    found = [
                        f"{it['offers'] / it['succeeded']:.1f}",
                        f"{it['empty'] / it['succeeded']:.0%}",
                    ]
                    rows.append([call, ends, load, rate(report, call), latency(it), *found])
    header = ["Call", "Between", "Load", "A second", "p50 / p99 / max ms", "Offers each", "Empty"]
    findings.show(header, rows)


def stale(options: argparse.Namespace, findings: Findings) -> None:
    """Searches over every run, all written to, beside the same on a cluster of another release."""
    released = argparse.Namespace(**vars(options) | {"binary": options.beside, "router_flags": ""})
    runs, rows = options.trains * options.days, []
    with nation(options) as ours, nation(released) as theirs:
        for cluster in (ours, theirs):
            open_runs(cluster, runs)
        ours.bench(f"search {copy_every_run(runs)} --no-audit")
        loads = [(ours, "--staleness 1s --stream"), (theirs, "--staleness 1s"), (theirs, "")]
        for _ in range(options.rounds):
            timed = f"--duration {options.seconds}s --no-audit"
            reports = [cluster.bench(f"search {flags} {timed}") for cluster, flags in loads]
            rows.append([rate(report, "search") for report in reports])
    findings.show(["Up to 1 s old, on a stream", "The other release, up to 1 s old", "Exact"], rows)


def find(options: argparse.Namespace, findings: Findings) -> None:
    """The latency of FindBookings, and the search index's memory and time to be rebuilt."""
    runs, ids = options.trains * options.days, f"--passenger-ids {options.passengers}"
    http = f"{processes.LOOPBACK}:{processes.free_port()}"
    if options.shards * options.replicas == 1:
        options.node_flags += f" --http={http}"
    figures: dict[str, str] = {}
    with nation(options) as cluster:
        filling = run_by_run(options.bookings, runs)
        filled = cluster.bench(f"book --batch 100 --callers 16 --no-audit {filling} {ids}")
        figures["Named bookings a second"] = rate(filled, "book")
        for callers in (1, 64):
            line = f"find {ids} --callers {callers} --duration {options.seconds}s --no-audit"
            report = findings.record[f"{callers} at once"] = cluster.bench(line)
            it = report["calls"]["find"]
            figures[f"Finds a second, {callers} at once"] = rate(report, "find")
            figures[f"p50 / p99 / max ms, {callers} at once"] = latency(it)
            figures["Bookings that each finds"] = f"{it['offers'] / it['succeeded']:.1f}"
        figures["MiB of the node"] = f"{cluster.usage()['node_mib']:,.0f}"
        if http in options.node_flags:
            index_mib = max(metric(http, "railstock_node_search_index_bytes")) / 2**20
            figures["MiB of its search index, by its estimate"] = f"{index_mib:,.0f}"

        booking, began = a_booking(cluster), time.monotonic()
        to_sale = cluster.restart(signal.SIGKILL, booking)
        cluster.nodes[0].until("it finds", lambda: cluster.command("find", "passenger-0"))
        to_find = time.monotonic() - began
        figures["Seconds from a restart to a sale, to a find"] = f"{to_sale:.1f}, {to_find:.1f}"
    findings.record["figures"] = figures
    findings.show(["", "Measured"], [list(it) for it in figures.items()])


def metric(http: str, name: str) -> list[float]:
    """Its value for each set of labels, on the server that has its metrics at that address."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://{http}/metrics"
    ) as page:
        return [float(it) for it in re.findall(rf"^{name}\S+ (\S+)", page.read().decode(), re.M)]


def lag_ms(http: str) -> float:
    """How far the slowest shard's copies are behind on that router."""
    return 1_000 * max(metric(http, "railstock_cache_lag_seconds"), default=math.inf)


def following(options: argparse.Namespace, findings: Findings) -> None:
    """A node's processor time, and the routers' lag, as stale searches grow beside steady sales."""
    rows, runs = [], options.trains * options.days
    with nation(options) as cluster:
        open_runs(cluster, runs)
        routers: list[tuple[Process, str, str]] = []
        for count in (1, options.routers):
            while len(routers) < count:
                routers.append(cluster.add_router())
                warm = f"search {copy_every_run(runs)} --no-audit --addr {routers[-1][1]}"
                began = time.monotonic()
                filled = cluster.bench(warm)
                to_get_ready = timedelta(seconds=time.monotonic() - began - filled["seconds"])
            addresses = ",".join(address for _, address, _ in routers)
            for searches in (options.searches // 10, options.searches):
                start = datetime.now(UTC) + 3 * to_get_ready + timedelta(seconds=1)
                together = f"--duration {options.seconds}s --start-at {start.isoformat()}"
                loads = [f"book --rate {options.sales}", f"search --rate {searches}"]
                loads[1] += f" --staleness 1s --addr {addresses}"
                lines = (f"{it} --stream --no-audit {together}" for it in loads)
                selling, searching = map(cluster.start_bench, lines)
                time.sleep((start - datetime.now(UTC)).total_seconds())
                before, lags = cluster.nodes[0].processor_seconds(), []
                while searching.child.poll() is None:
                    lags.append(lag_ms(random.choice(routers)[2]))
                    time.sleep(random.uniform(0, 0.02))
                busy = (cluster.nodes[0].processor_seconds() - before) / options.seconds
                rates = rate(railstock.finish(selling), "book")
                found = rate(railstock.finish(searching), "search")
                p99 = sorted(lags)[len(lags) * 99 // 100]
                rows.append([str(count), rates, found, f"{busy:.0%}", f"{p99:.0f}"])
    findings.show(["Routers", "Sales", "Searches", "A node's core", "p99 lag, ms"], rows)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, dest="command")
    batch = (100, "items in a batch")
    callers = (16, "callers that send batches")
    numbers: dict[object, dict[str, tuple[int, str]]] = {
        size: {
            "bookings": (10_000_000, "on top of one for each run"),
            "seconds": (5, "for each figure of throughput"),
            "settle": (3, "seconds to wait before reading memory and disk"),
            "batch": batch,
            "callers": callers,
        },
        spread: {
            "bookings": (10_000_000, "made first"),
            "few": (1_000, "how many runs the others are beside"),
            "seconds": (10, "for each figure"),
            "rounds": (3, "of both figures"),
            "batch": (500, "items in a batch"),
            "callers": (8, "callers that send batches"),
        },
        soak: {
            "seconds": (20 * 60, "how long it lasts"),
            "rate": (2_000, "bookings a second"),
            "retention": (30, "seconds for which arrived runs and the feed are kept"),
            "period": (5, "seconds between samples"),
        },
        overload: {
            "seconds": (20, "how long each flood lasts"),
            "factor": (3, "how many times the peak is offered"),
            "runs": (50_000, "use at most this many"),
            "batch": batch,
            "callers": callers,
            "in-flight": (16_384, "the most calls in flight"),
            "connections": (4, "of the flood; each takes 4,096 calls at once"),
            "confirms": (100, "holds that are confirmed each second"),
        },
        search: {
            "bookings": (1_000_000, "made first"),
            "seconds": (5, "for each figure"),
            "hubs": (30, "how many of the busiest stations count as hubs"),
        },
        stale: {
            "seconds": (5, "for each figure"),
            "rounds": (3, "of all the figures"),
        },
        find: {
            "bookings": (10_000_000, "each with a passenger id and a reference"),
            "passengers": (3_000_000, "among whom they are shared"),
            "seconds": (10, "for each figure"),
        },
        following: {
            # Eight routers then hold every run, and two cores are not saturated.
            "stations": (300, "in the timetable"),
            "trains": (700, "a day"),
            "days": (30, "on sale"),
            "routers": (8, "beside one"),
            "sales": (500, "a second"),
            "searches": (4_000, "a second, beside a tenth of that"),
            "seconds": (10, "for each figure"),
        },
    }
    size_of = {
        "stations": (3_000, "in the timetable"),
        "trains": (7_000, "a day"),
        "days": (60, "on sale"),
    }
    shape = {
        "shards": (1, "in the cluster"),
        "replicas": (1, "of each shard"),
    }
    for measure in (size, spread, soak, overload, search, stale, find, following):
        text = measure.__doc__
        command = commands.add_parser(measure.__name__, help=text, description=text)
        command.set_defaults(measure=measure)
        railstock.add_flags(command)
        flags = shape | ({} if measure is soak else size_of) | numbers[measure]
        for name, (default, use) in flags.items():
            use += f" ({default:,})"
            command.add_argument(f"--{name}", type=positive, default=default, metavar="N", help=use)
        if measure is size:
            command.add_argument("--only", choices=["tenth", "all"], help="just this size")
        if measure is stale:
            command.add_argument("--beside", type=Path, required=True, help="the other's binary")
        if measure is search:
            command.add_argument("--staleness", help="as in 1s; without it, counts are exact")
    return parser.parse_args()


def scale() -> None:
    options = parse()
    flags = {name: str(value) for name, value in vars(options).items() if name != "measure"}
    findings = Findings(record={"machine": processes.machine(), "options": flags})
    try:
        options.measure(options, findings)
    finally:
        # A long measurement that fails late still leaves what it found.
        results.save(options.out / f"{options.command}.json", findings.record)
    results.save(options.out / f"{options.command}.md", "\n\n".join(findings.tables))


if __name__ == "__main__":
    processes.main(scale)
