"""Small timetables that `railstock bench generate` cannot make."""

from datetime import UTC, date, datetime, timedelta
from pathlib import Path

STOPS = 16
# Time to start a cluster and a generator before the first train leaves.
LEAD = timedelta(seconds=45)

FLEET = """[sale]
presale_days = 2
close_minutes_before = 0

[cars]
coach = [{ class = "second", rows = 200, letters = "ABC DF" }]

[consists.train]
cars = ["coach"]

[[assign]]
trains = ["*"]
consist = "train"
"""


def write(folder: Path, trains: int) -> None:
    """Trains that leave one a second from now on, and take a second from stop to stop."""
    now = datetime.now(UTC)
    first = int((now + LEAD - now.replace(hour=0, minute=0, second=0)).total_seconds())
    times = {
        f"T{train}": [(f"S{stop}", first + train + stop) for stop in range(STOPS)]
        for train in range(trains)
    }
    write_feed(folder, times, [now.date()], FLEET)


def write_feed(
    folder: Path, trains: dict[str, list[tuple[str, int]]], days: list[date], fleet: str
) -> None:
    """Each train has its stations, with the second of the day at which it calls there."""

    def stop_time(train: str, sequence: int, station: str, second: int) -> str:
        time = f"{second // 3600}:{second // 60 % 60:02}:{second % 60:02}"
        return f"{train},{time},{time},{station},{sequence}"

    stations = sorted({station for calls in trains.values() for station, _ in calls})
    files = {
        "agency": ["agency_name,agency_url,agency_timezone", "Bench,https://example.org,UTC"],
        "calendar_dates": [
            "service_id,date,exception_type",
            *(f"days,{day:%Y%m%d},1" for day in days),
        ],
        "stops": ["stop_id,stop_name", *(f"{it},Station {it}" for it in stations)],
        "trips": ["service_id,trip_id", *(f"days,{train}" for train in trains)],
        "stop_times": [
            "trip_id,arrival_time,departure_time,stop_id,stop_sequence",
            *(
                stop_time(train, sequence, *call)
                for train, calls in trains.items()
                for sequence, call in enumerate(calls)
            ),
        ],
    }
    (folder / "gtfs").mkdir(parents=True)
    for name, lines in files.items():
        (folder / "gtfs" / f"{name}.txt").write_text("\n".join(lines) + "\n")
    (folder / "fleet.toml").write_text(fleet)
