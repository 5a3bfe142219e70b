//! Runs that were sold apart turn out to be one train.

use railstock_proto::v1::update_run_request::change::Kind;
use railstock_proto::v1::*;

use crate::support::railway::{Day, FLEET, Files};
use crate::support::*;

/// The test railway with G7 listed twice, and G9 in two halves that are linked. Each has two seats.
pub(crate) fn with_copies_and_halves() -> Files {
    let mut files = Files::new();
    for (trip, number, stops) in [
        ("copy-1", "G7", [("NOR", 12), ("SEA-1", 14)]),
        ("copy-2", "G7", [("NOR", 12), ("SEA-1", 14)]),
        ("half-1", "G9", [("EAS", 15), ("RIV", 16)]),
        ("half-2", "G9", [("RIV", 16), ("VI2", 17)]),
    ] {
        files.append("trips.txt", &format!("main,daily,{trip},{number}\n"));
        for (stop, hour) in stops {
            files.append(
                "stop_times.txt",
                &format!("{trip},{hour}:00:00,{hour}:00:00,{stop},{hour},0\n"),
            );
        }
    }
    files
        .0
        .insert("transfers.txt", "from_trip_id,to_trip_id,transfer_type\nhalf-1,half-2,4\n".into());
    files
}

/// A sale on each copy and each half, while they are four runs.
pub(crate) struct SoldApart(Vec<(BookRequest, Booking)>);

impl SoldApart {
    fn day() -> Day {
        Day::from_today(3)
    }

    pub(crate) async fn sell(api: &Api) -> SoldApart {
        let mut sales = Vec::new();
        for (trip, from, to) in [
            ("copy-1", "NOR", "SEA"),
            ("copy-2", "NOR", "SEA"),
            ("half-1", "EAS", "RIV"),
            ("half-2", "RIV", "VI2"),
        ] {
            let mut request = sale(&SoldApart::day().ride(trip, from, to));
            request.passengers.extend((trip == "half-2").then(|| seat("1:1B")));
            sales.push((request.clone(), api.book(request).await.unwrap()));
        }
        SoldApart(sales)
    }

    pub(crate) async fn assert_are_merged(self, api: &Api) {
        let (files, day) = (with_copies_and_halves(), SoldApart::day());
        let ids = Vec::from_iter(self.0.iter().map(|(_, booking)| &booking.id));
        let twice = format!(
            "G7 on {day}: 1A in car 1 is sold twice, to bookings {} and {}",
            ids[0], ids[1]
        );
        for dry_run in [true, false, false] {
            let options = ImportTimetableRequest { dry_run, ..Default::default() };
            let done = api.import_as(&files, options).await.unwrap();
            let conflicts =
                Vec::from_iter(done.warnings.iter().filter(|it| it.contains("sold twice")));
            assert_eq!((conflicts, done.changes.unwrap().bookings_displaced), (vec![&twice], 0));
        }
        for (request, booking) in &self.0 {
            let again = api.book(request.clone()).await.unwrap();
            assert_eq!(
                (&again.id, again.state(), places(&again)),
                (&booking.id, BookingState::Confirmed, places(booking))
            );
        }

        let [copy, whole, second] =
            [("G7", "NOR", "SEA"), ("G9", "EAS", "VI2"), ("G9", "RIV", "VI2")]
                .map(|(train, from, to)| day.ride(train, from, to));
        assert_eq!(api.search("RIV", "VI2", day).await.unwrap().len(), 1);
        assert_eq!(
            [api.left(&copy).await, api.left(&whole).await, api.left(&second).await],
            [1, 0, 1]
        );
        let on_merged = Ride { run: self.0[3].1.run.clone(), ..second.clone() };
        let closed = assert_refused(api.book(sale(&on_merged)).await, "QUOTA_REACHED");
        assert!(closed.message().contains("merged-into-another-run"), "{closed}");
        let blocked =
            assert_refused(api.book(party(&second, &[seat("1:1B")])).await, "PLACE_TAKEN");
        assert!(blocked.message().contains("blocks the place"), "{blocked}");

        api.cancel(ids[3]).await.unwrap();
        api.import(&files).await.unwrap();
        assert_eq!(places(&api.book(sale(&whole)).await.unwrap()), ["1:1B"]);
        assert_eq!(api.left(&day.next().ride("G9", "EAS", "VI2")).await, 2);

        let run = self.0[1].1.run.clone();
        let removal = UpdateRunRequest { run, ..update([Kind::RemoveCar("1".into())]) };
        let refusal = assert_refused(api.operations().update_run(removal).await, "WRONG_STATE");
        assert!(refusal.message().contains("is merged into"), "{refusal}");
        let car = Car { label: "9".into(), ..api.run(&copy).await.cars.remove(0) };
        let longer = api.change(&copy, [Kind::AddCar(car)]).await.unwrap().run.unwrap();
        assert!(matches!(&longer.rules[..], [rule] if rule.name.starts_with("sold-on-t")));
        let (removal, first) = (Kind::RemoveCar("1".into()), longer.cars[0].clone());
        let coupled = Kind::AddCar(Car { origin: "NOR".into(), ..first });
        for (changes, cause) in [
            (vec![removal.clone()], &ids[1][..]),
            (vec![removal, coupled], ids[1]),
            (
                vec![Kind::DeleteRule(longer.rules[0].name.clone())],
                "keeps the places of a merged run",
            ),
        ] {
            let refusal = assert_refused(api.change(&copy, changes).await, "WRONG_STATE");
            assert!(refusal.message().contains(cause), "{refusal}");
        }
        api.change(&copy, [Kind::RemoveCar("9".into())]).await.unwrap();
        let cancellation = update([Kind::SetState(RunState::Cancelled.into())]);
        let cancellation = UpdateRunRequest { allow_displacement: true, ..cancellation };
        let displaced = api.update(&copy, cancellation).await.unwrap().displaced;
        assert_eq!(Vec::from_iter(displaced.iter().map(|it| &it.id)), ids[..2]);
    }
}

#[tokio::test]
async fn nobody_is_displaced_and_a_seat_that_is_sold_twice_is_reported() {
    let apart = with_copies_and_halves().replace("trips.txt", "copy-2,G7", "copy-2,G8").replace(
        "transfers.txt",
        ",4",
        ",5",
    );
    let server = Server::dev(&apart);
    let api = Api::new(&server.addr);
    SoldApart::sell(&api).await.assert_are_merged(&api).await;
}

#[tokio::test]
async fn an_import_reseats_nobody_into_a_place_that_a_merged_run_has_sold() {
    let with_cars = |files: Files, train: &str, letters: &str| {
        let car =
            format!("[cars]\nown = [{{ class = 'second', rows = 1, letters = '{letters}' }}]");
        let first = "[[assign]]\ntrains = [\"G1\"]";
        let own = format!("[consists.own]\ncars = ['own']\n[[assign]]\ntrains = ['{train}']");
        let own = format!("{own}\nconsist = 'own'\n{first}");
        files.replace(FLEET, "[cars]", &car).replace(FLEET, first, &own)
    };
    let apart = with_copies_and_halves().replace("trips.txt", "copy-2,G7", "copy-2,G8");
    let server = Server::dev(&with_cars(apart, "G8", "C"));
    let api = Api::new(&server.addr);
    let [selling, merged] = ["G7", "G8"].map(|it| Day::from_today(3).ride(it, "NOR", "SEA"));
    let reseated = api.book(sale(&selling)).await.unwrap();
    let stays = api.book(sale(&merged)).await.unwrap();
    let warnings = api.import(&with_copies_and_halves()).await.unwrap().warnings;
    let lacks = format!("booking {} has 1C in car 1, which the train lacks", stays.id);
    assert!(warnings.iter().any(|it| it.contains(&lacks)), "{warnings:?}");

    api.import(&with_cars(with_copies_and_halves(), "G7", "CD")).await.unwrap();
    assert_eq!(places(&api.booking(&stays.id).await.unwrap()), ["1:1C"]);
    assert_eq!(places(&api.booking(&reseated.id).await.unwrap()), ["1:1D"]);
    assert_eq!(api.left(&selling).await, 0);
}

#[tokio::test]
async fn new_labels_and_station_ids_displace_nobody() {
    let server = Server::dev(&Files::new());
    let api = Api::new(&server.addr);
    let request = sale(&Day::from_today(3).ride("G5", "NOR", "RIV"));
    let booking = api.book(request.clone()).await.unwrap();

    let mut files = Files::new().replace("trips.txt", "trip-g5,G5", "x,IC 77").replace(
        "stop_times.txt",
        "trip-g5,",
        "x,",
    );
    files.0.values_mut().for_each(|text| *text = text.replace("RIV", "8001"));
    api.import(&files).await.unwrap();
    let again = api.book(request).await.unwrap();
    assert_eq!(
        (&again.id, &again.train[..], &again.destination),
        (&booking.id, "IC 77", &booking.destination)
    );
    assert_eq!(api.left(&Day::from_today(3).ride("77", "NOR", "8001")).await, 1);
}
