"""A timetable whose trains leave one a second from now on, so that runs end within a soak."""

from datetime import UTC, datetime, timedelta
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
    """As `railstock bench generate` does. Each train takes a second from stop to stop."""
    now = datetime.now(UTC)
    first = int((now + LEAD - now.replace(hour=0, minute=0, second=0)).total_seconds())

    def stop_time(train: int, stop: int) -> str:
        minutes, seconds = divmod(first + train + stop, 60)
        time = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        return f"T{train},{time},{time},S{stop},{stop}"

    files = {
        "agency": ["agency_name,agency_url,agency_timezone", "Soak,https://example.org,UTC"],
        "calendar_dates": ["service_id,date,exception_type", f"today,{now:%Y%m%d},1"],
        "routes": ["route_id,route_short_name,route_type", "line,line,2"],
        "stops": [
            "stop_id,stop_name,stop_lat,stop_lon",
            *(f"S{stop},Station {stop},{stop},0" for stop in range(STOPS)),
        ],
        "trips": [
            "route_id,service_id,trip_id,trip_short_name",
            *(f"line,today,T{train},T{train}" for train in range(trains)),
        ],
        "stop_times": [
            "trip_id,arrival_time,departure_time,stop_id,stop_sequence",
            *(stop_time(train, stop) for train in range(trains) for stop in range(STOPS)),
        ],
    }
    (folder / "gtfs").mkdir(parents=True)
    for name, lines in files.items():
        (folder / "gtfs" / f"{name}.txt").write_text("\n".join(lines) + "\n")
    (folder / "fleet.toml").write_text(FLEET)
