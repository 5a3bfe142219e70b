use railstock_timetable::{EditOptions, Feed, TrainDates, import};

use super::*;

const FLEET: &str = r#"
    cities = { Town = ["A"] }
    cars.coach = [{ class = "second", rows = 2, letters = "A B", numbers = ["1-4"], features.table = [3], compartment_rows = 2 }]
    consists.short = { cars = ["coach"], standing = 3 }
    assign = [{ trains = ["*"], consist = "short" }]
    rule = [{ name = "few", trains = ["*"], quota = { rides.origins = ["Town"], max = 1 } }]
    opening = [{ stations = ["Town"], time = "8:30" }]
"#;

fn imported(number: &str, previous: &Timetable) -> Timetable {
    let mut feed = Feed::default();
    for (name, text) in [
        ("agency.txt", "agency_timezone\nEurope/Berlin"),
        (
            "stops.txt",
            "stop_id,stop_name,location_type,parent_station\nA,Ash,1,\nA1,,0,A\nB,Box,0,",
        ),
        ("calendar_dates.txt", "service_id,date,exception_type\ns,20300101,1\ns,20300109,1"),
        ("trips.txt", &format!("trip_id,service_id,trip_short_name\nt,s,{number}")),
        (
            "stop_times.txt",
            "trip_id,stop_sequence,stop_id,arrival_time,departure_time,pickup_type,drop_off_type\n\
             t,1,A1,23:50,23:55,0,1\nt,2,B,25:00,25:00,1,0",
        ),
        (
            "transfers.txt",
            "from_stop_id,to_stop_id,transfer_type,min_transfer_time\nA1,B,2,60\nB,B,3,",
        ),
    ] {
        feed.append(name, text.as_bytes()).unwrap();
    }
    import(&feed, ("fleet.toml", FLEET.as_bytes()), previous, &Default::default())
        .unwrap()
        .timetable
}

#[test]
fn a_timetable_comes_back_as_it_went() {
    let first = imported("N1", &Timetable::default());
    let second = jiff::civil::date(2030, 1, 9);
    let runs = TrainDates::new("N1", None, (second, second), &[]).unwrap();
    let with_history = first
        .without_train(&runs, EditOptions { keep: true, ..Default::default() })
        .unwrap()
        .timetable;
    let Contents { retired, kept, set_aside, .. } = with_history.contents();
    assert_eq!([retired.len(), kept.len(), set_aside.len()], [1; 3]);
    for timetable in [Timetable::default(), with_history] {
        let bytes = encode_timetable(&timetable);
        let decoded = decode_timetable(&bytes).unwrap();
        assert_eq!(decoded, timetable);
        assert_eq!(encode_timetable(&decoded), bytes);
    }
}

#[test]
fn unsound_timetables_are_refused() {
    let sound =
        pb::Timetable::decode(encode_timetable(&imported("N1", &Timetable::default()))).unwrap();
    let faults: [fn(&mut pb::Timetable); 13] = [
        |wire| wire.zone = "Nowhere".into(),
        |wire| wire.stations.reverse(),
        |wire| wire.consists.clear(),
        |wire| wire.rules.clear(),
        |wire| wire.named_consists[0].consist = 9,
        |wire| wire.plans[0].stations[0] = 9,
        |wire| wire.plans[0].intervals[1] = u32::MAX,
        |wire| wire.calendars[0].weeks[0] = 0,
        |wire| wire.trips[0].plan = 9,
        |wire| wire.trips.push(wire.trips[0].clone()),
        |wire| wire.next_train = 0,
        |wire| wire.openings.clear(),
        |wire| wire.openings[0].seconds.push(0),
    ];
    for (index, fault) in faults.iter().enumerate() {
        let mut wire = sound.clone();
        fault(&mut wire);
        assert!(decode_timetable(&wire.encode_to_vec()).is_err(), "fault {index}");
    }
}
