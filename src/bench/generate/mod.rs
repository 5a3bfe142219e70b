//! `railstock bench generate`: writes an invented railway as a GTFS folder and a fleet file.

mod national;
mod uniform;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use jiff::tz::Offset;
use jiff::{Timestamp, ToSpan};

use crate::client::output::{self, counted, printable};

/// Beyond `--days`, so that the last day's night trains are on sale to their ends.
const SPARE_PRESALE_DAYS: u16 = 7;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A new or empty folder, which gets gtfs/ and fleet.toml
    folder: PathBuf,
    #[arg(long, env = "RAILSTOCK_STATIONS", value_name = "N", default_value_t = 3_000)]
    #[arg(value_parser = value_parser!(u32).range(8..=30_000))]
    stations: u32,
    /// Trains a day
    #[arg(long, env = "RAILSTOCK_TRAINS", value_name = "N", default_value_t = 7_000)]
    #[arg(value_parser = value_parser!(u32).range(1..=100_000))]
    trains: u32,
    /// Days of service, from tomorrow. All are on sale today
    #[arg(long, env = "RAILSTOCK_DAYS", value_name = "N", default_value_t = 60)]
    #[arg(value_parser = value_parser!(u16).range(1..=366))]
    days: u16,
    /// Make every train alike, on separate lines of this many stops
    #[arg(long, env = "RAILSTOCK_STOPS", value_name = "N", requires = "seats")]
    #[arg(value_parser = value_parser!(u32).range(2..=256))]
    stops: Option<u32>,
    /// With --stops, the seats of each train, all of one class
    #[arg(long, env = "RAILSTOCK_SEATS", value_name = "N", requires = "stops")]
    #[arg(value_parser = value_parser!(u32).range(1..=8_192))]
    seats: Option<u32>,
    /// The same seed and sizes give the same railway
    #[arg(long, env = "RAILSTOCK_SEED", value_name = "N", default_value_t = 1)]
    seed: u64,
}

struct Railway {
    stations: Vec<Station>,
    trains: Vec<Train>,
    /// The fleet file, but for `[sale]`.
    fleet: String,
}

struct Station {
    name: String,
    /// East and north, in kilometres.
    position: (f64, f64),
}

struct Train {
    /// Its first letter is its route.
    number: String,
    stops: Vec<Stop>,
}

/// Times are in minutes from the start of the service day.
struct Stop {
    station: usize,
    arrival: u32,
    departure: u32,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let railway = match args.stops.zip(args.seats) {
        Some((stops, seats)) => uniform::railway(args.stations, args.trains, stops, seats)?,
        None => national::railway(args.stations as usize, args.trains as usize, args.seed),
    };
    let folder = args.folder.display();
    let is_used = fs::read_dir(&args.folder).is_ok_and(|mut entries| entries.next().is_some());
    ensure!(!is_used, "{folder} is not empty; name a new folder");
    let (gtfs, fleet) = (args.folder.join("gtfs"), args.folder.join("fleet.toml"));
    write(&railway, args.days, &gtfs, &fleet).with_context(|| format!("cannot write {folder}"))?;

    let quoted = |path: &Path| {
        Ok::<_, shlex::QuoteError>(printable(&shlex::try_quote(&path.to_string_lossy())?))
    };
    let stops: usize = railway.trains.iter().map(|train| train.stops.len()).sum();
    output::print(&format!(
        "Wrote {} stations and {} a day, of {:.1} stops on average, for {}: {}.\n\
         To replace a cluster's timetable with it:\n\n  railstock import {} --fleet {}",
        railway.stations.len(),
        counted(args.trains, "train", "trains"),
        stops as f64 / f64::from(args.trains),
        counted(args.days, "day", "days"),
        counted(u64::from(args.trains) * u64::from(args.days), "run", "runs"),
        quoted(&gtfs)?,
        quoted(&fleet)?,
    ))
}

fn write(railway: &Railway, days: u16, gtfs: &Path, fleet: &Path) -> Result<()> {
    fs::create_dir_all(gtfs)?;
    let presale_days = days + SPARE_PRESALE_DAYS;
    fs::write(fleet, format!("[sale]\npresale_days = {presale_days}\n\n{}", railway.fleet))?;
    // No generated value needs quoting.
    let table = |name: &str, header: &str, rows: &mut dyn Iterator<Item = String>| {
        fs::write(gtfs.join(name), rows.fold(format!("{header}\n"), |text, row| text + &row + "\n"))
    };

    let agency = "Benchmark Railway,https://example.com,UTC".to_owned();
    table("agency.txt", "agency_name,agency_url,agency_timezone", &mut [agency].into_iter())?;

    let today = Offset::UTC.to_datetime(Timestamp::now()).date();
    let [first, last] = [1, i32::from(days)].map(|day| (today + day.days()).strftime("%Y%m%d"));
    table(
        "calendar.txt",
        "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date",
        &mut [format!("daily,1,1,1,1,1,1,1,{first},{last}")].into_iter(),
    )?;

    let mut stations = railway.stations.iter().enumerate().map(|(index, station)| {
        let degrees = |kilometres: f64| kilometres / 111.0;
        let (longitude, latitude) = (degrees(station.position.0), degrees(station.position.1));
        format!("{},{},{latitude:.4},{longitude:.4}", station_id(index), station.name)
    });
    table("stops.txt", "stop_id,stop_name,stop_lat,stop_lon", &mut stations)?;

    let numbers = || railway.trains.iter().map(|train| train.number.as_str());
    let routes: std::collections::BTreeSet<_> = numbers().map(|number| &number[..1]).collect();
    let mut routes = routes.into_iter().map(|route| format!("{route},{route},2"));
    table("routes.txt", "route_id,route_short_name,route_type", &mut routes)?;

    let mut trips = numbers().map(|number| format!("{},daily,{number},{number}", &number[..1]));
    table("trips.txt", "route_id,service_id,trip_id,trip_short_name", &mut trips)?;

    let mut stop_times = railway.trains.iter().flat_map(|Train { number, stops }| {
        stops.iter().enumerate().map(move |(sequence, stop)| {
            let [arrival, departure] = [stop.arrival, stop.departure]
                .map(|minutes| format!("{:02}:{:02}:00", minutes / 60, minutes % 60));
            format!("{number},{sequence},{},{arrival},{departure}", station_id(stop.station))
        })
    });
    let header = "trip_id,stop_sequence,stop_id,arrival_time,departure_time";
    Ok(table("stop_times.txt", header, &mut stop_times)?)
}

fn station_id(index: usize) -> String {
    format!("S{index}")
}

/// A town's name, different for each `index` below 32,768.
fn town(index: usize) -> String {
    const STARTS: &str = "Al Bar Bel Bran Cal Cor Dal Dor El Fal Fen Gar Glen Hal Hol Il \
                          Kel Kin Lan Lor Mar Mel Nor Or Pen Ral Ros Sal Tal Tor Val Wen";
    const MIDDLES: &str = "a an ar be da den do e en er ga i in is ka la \
                           le li ma mi na ne o on ra re ri sa ta te u ver";
    const ENDS: &str = "bank bridge brook burn bury by cliff combe croft field ford gate grove ham \
                        haven hill holm hurst mill moor mouth pool port shaw stead stoke stow \
                        thorpe wall well wick wood";
    // An odd factor permutes the indexes, so that neighbours do not rhyme.
    let mixed = index * 12_307 % (1 << 15);
    let syllable = |list: &'static str, shift: u32| list.split(' ').nth((mixed >> shift) % 32);
    [syllable(STARTS, 0), syllable(MIDDLES, 5), syllable(ENDS, 10)].into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn no_two_towns_share_a_name() {
        assert_eq!((0..1 << 15).map(super::town).collect::<BTreeSet<_>>().len(), 1 << 15);
    }
}
