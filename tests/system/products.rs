//! Products, the rules that match them, and the demand that a run records.

use railstock_proto::api::*;

use crate::support::{self, Desk, grown};

fn sale(desk: &Desk, origin: &str, destination: &str, product: &str) -> BookRequest {
    BookRequest {
        product: product.into(),
        ..grown(support::sale(&desk.ride("G1", origin, destination)))
    }
}

/// The second-class seats that are left with no product, for a saver, and for a tour.
async fn left(desk: &Desk, origin: &str, destination: &str) -> [u32; 3] {
    let (origin, destination, date) = (origin.into(), destination.into(), desk.day.to_string());
    let products = ["tour", "saver", "tour"].map(String::from).into();
    let request = SearchRequest { origin, destination, date, products, ..Default::default() };
    let offers = desk.client.call(request).await.unwrap().offers;
    let offer = offers.into_iter().find(|offer| offer.train == "G1").unwrap();
    let second = &offer.availability.unwrap().classes[1];
    assert_eq!(second.by_product.len(), 2);
    [second.available, second.by_product["saver"], second.by_product["tour"]]
}

#[tokio::test]
async fn one_search_counts_each_product_and_each_count_is_what_sells() {
    let desk = Desk::open();
    assert_eq!(left(&desk, "NOR", "SEA").await, [20; 3]);
    let rules = "--quota saver,max=2,per=leg,product=saver --reserve tour,count=6,class=second,product=tour,to=RIV";
    desk.command(&format!("run G1 DAY {rules}")).success();
    assert_eq!(left(&desk, "NOR", "RIV").await, [14, 2, 20]);
    assert_eq!(left(&desk, "RIV", "SEA").await, [20, 2, 20]);

    let passengers =
        ["", "tour", ""].map(|it| Passenger { product: it.into(), ..Default::default() }).into();
    let party = BookRequest { passengers, ..sale(&desk, "NOR", "RIV", "saver") };
    let tickets = desk.client.call(party).await.unwrap().booking.unwrap().tickets;
    assert_eq!(Vec::from_iter(tickets.iter().map(|it| &it.product)), ["saver", "tour", "saver"]);
    assert_eq!(left(&desk, "NOR", "RIV").await, [12, 0, 17]);
    assert_eq!(left(&desk, "RIV", "SEA").await[1], 2);
    let refused = desk.client.call(sale(&desk, "NOR", "SEA", "saver")).await.unwrap_err();
    assert!(refused.to_string().contains(r#"the quota "saver" is used up"#), "{refused}");

    for (product, free) in [("", 12), ("tour", 17)] {
        let request =
            GetSeatMapRequest { ride: sale(&desk, "NOR", "RIV", "").ride, product: product.into() };
        let seats = desk.client.call(request).await.unwrap().seats;
        assert_eq!(seats.iter().filter(|it| it.free && it.seat_class == "second").count(), free);
    }
    let shown = desk.command("book G1 NOR RIV DAY --product tour --count 17").success();
    assert!(shown.contains("second (tour)"), "{shown}");
    assert_eq!(left(&desk, "NOR", "RIV").await, [0; 3]);
}

#[tokio::test]
async fn a_product_is_part_of_its_request_and_of_each_part_of_a_journey() {
    let desk = Desk::open();
    let first = sale(&desk, "NOR", "SEA", "saver");
    desk.client.call(first.clone()).await.unwrap();
    let other = desk.client.call(BookRequest { product: "flex".into(), ..first }).await;
    assert_eq!(other.unwrap_err().reason(), Some("REQUEST_ID_REUSED"));

    let rides = [desk.ride("G1", "NOR", "RIV"), desk.ride("G5", "LAK", "SEA")];
    let mut request: BookJourneyRequest = grown(support::journey(&rides.each_ref()));
    request.parts[1].product = "saver".into();
    let parts = desk.client.call(request).await.unwrap().journey.unwrap().bookings;
    assert_eq!([&parts[0].tickets[0].product, &parts[1].tickets[0].product], ["", "saver"]);
}

#[tokio::test]
async fn rules_that_could_never_work_are_refused_with_their_cause() {
    let desk = Desk::open();
    for (flag, cause) in [
        ("--quota q,max=1,start=1d,release=2d", "released before it applies"),
        ("--reserve r,count=2,class=second", "kept from nobody"),
        ("--reserve r,count=21,class=second,product=tour", "only 20 places"),
        ("--reserve r,count=1,class=standing,product=tour", "no seats or berths of class"),
        ("--reserve r,count=9,class=first,car=2,product=tour", "only 0 places"),
        ("--reserve r,count=2,product=tour", "count= and class= together"),
    ] {
        let message = desk.command(&format!("run G1 DAY {flag}")).failure();
        assert!(message.contains(cause), "{flag}: {message}");
    }
    let products = (0..17).map(|it| it.to_string()).collect();
    let request = GetAvailabilityRequest {
        ride: sale(&desk, "NOR", "SEA", "").ride,
        products,
        ..Default::default()
    };
    assert_eq!(desk.client.call(request).await.unwrap_err().reason(), Some("LIMIT_EXCEEDED"));
}

#[tokio::test]
async fn demand_counts_what_was_sold_given_back_and_refused() {
    let desk = Desk::open();
    let run = Some(grown(desk.run_id(&desk.ride("G5", "NOR", "SEA")).await));
    assert_eq!(desk.client.call(GetDemandRequest { run: run.clone() }).await.unwrap().pairs, []);
    let returned = desk.command("book G5 NOR SEA DAY --json").json();
    desk.cancel(returned["booking"]["id"].as_str().unwrap()).await.unwrap();
    desk.command("book G5 NOR RIV DAY --count 2").success();
    desk.command("book G5 NOR SEA DAY --count 2").failure();

    let demand = desk.client.call(GetDemandRequest { run }).await.unwrap();
    let totals = demand.pairs.iter().map(|it| {
        (
            it.destination_stop_index,
            [&it.sold, &it.released, &it.refused].map(|it| it.iter().sum::<u32>()),
        )
    });
    assert_eq!(Vec::from_iter(totals), [(1, [2, 0, 0]), (3, [0, 1, 2])]);
    let period = demand.pairs[0].sold.iter().position(|&sold| sold > 0).unwrap();
    let departure = demand.run.unwrap().legs[0].origin.as_ref().unwrap().time.unwrap();
    let left = departure.seconds - demand.now.unwrap().seconds;
    assert!(demand.periods[period].seconds <= left + 60, "{left} is not in period {period}");
    assert!(
        period == 0 || left <= demand.periods[period - 1].seconds,
        "{left} is not in period {period}"
    );
}
