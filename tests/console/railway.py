"""A railway far from the browser in time and place, with one long train and one tiny one."""

from pathlib import Path

ZONE = "Pacific/Kiritimati"
LONG_STOPS = [f"S{number}" for number in range(1, 21)]

FLEET = """
[sale]
presale_days = 120

[cars]
open = [{ class = "second", rows = 15, letters = "ABC DF" }]
small = [{ class = "second", rows = 5, letters = "AB CD" }]

[consists.long]
cars = [CARS]

[consists.tiny]
cars = ["small"]

[[assign]]
trains = ["L1"]
consist = "long"

[[assign]]
trains = ["*"]
consist = "tiny"
""".replace("CARS", '"open", ' * 16)


def write(folder: Path, stop_name: str) -> None:
    """Writes its GTFS files and fleet.toml. `stop_name` is that of the second stop."""
    names = {stop: f"Station {stop[1:]}" for stop in LONG_STOPS} | {"S2": stop_name}
    trains = {"L1": (3, LONG_STOPS), "T1": (9, LONG_STOPS[:4])}
    days = "monday,tuesday,wednesday,thursday,friday,saturday,sunday"
    files = {
        "agency.txt": ["agency_name,agency_url,agency_timezone", f"Far,https://example.com,{ZONE}"],
        "routes.txt": ["route_id,route_short_name,route_type", "main,M,2"],
        "calendar.txt": [
            f"service_id,{days},start_date,end_date",
            "daily,1,1,1,1,1,1,1,20310301,20310630",
        ],
        "stops.txt": ["stop_id,stop_name", *(f"{stop},{name}" for stop, name in names.items())],
        "trips.txt": [
            "route_id,service_id,trip_id,trip_short_name",
            *(f"main,daily,{train},{train}" for train in trains),
        ],
        "stop_times.txt": [
            "trip_id,arrival_time,departure_time,stop_id,stop_sequence",
            *(
                f"{train},{hour:02}:00:00,{hour:02}:00:00,{stop},{hour}"
                for train, (first_hour, stops) in trains.items()
                for hour, stop in enumerate(stops, first_hour)
            ),
        ],
        "fleet.toml": [FLEET],
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")
