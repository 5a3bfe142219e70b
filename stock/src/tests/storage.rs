//! What a checkpoint takes from a run, and what a run makes of damaged data.

use std::time::Duration;

use railstock_wire::Fields;

use super::*;
use crate::{
    Booking, BookingNumber, BookingState, ListedRefusal, PAGE_BOOKINGS, Page, Reason, Stock,
    StockImage,
};

fn run_with_holds(count: usize) -> Run {
    let mut run = Run::new(plan(3, 20, "ABC DF", 1), START);
    for id in 0..count {
        let hold = Some(Duration::from_secs(60));
        run.book(Request { hold, ..request(id, ride(0, 2)) }, START, true).unwrap();
    }
    run
}

#[test]
fn a_change_copies_only_its_own_page_from_under_a_checkpoint() {
    let mut run = run_with_holds(PAGE_BOOKINGS + 1);
    let checkpoint = run.pages().to_vec();
    run.confirm(BookingNumber(3), START).unwrap();
    assert_eq!(checkpoint[0], run_with_holds(PAGE_BOOKINGS).pages()[0]);
    assert_eq!(run.booking(BookingNumber(3)).unwrap().state, BookingState::Confirmed);
    assert!(Arc::ptr_eq(&checkpoint[1], &run.pages()[1]));
}

#[test]
fn bookings_are_listed_from_any_number() {
    let run = run_with_holds(70);
    for from in [0, 31, 32, 69, 70, 95, u32::MAX] {
        assert!(
            run.bookings_from(BookingNumber(from)).map(|it| it.number.0).eq(from..70),
            "{from}"
        );
    }
}

#[test]
fn restore_says_what_is_wrong_with_the_bookings() {
    type Spoil = fn(&mut Vec<Booking>);
    fn stand(booking: &mut Booking) {
        booking.tickets[0].class = "standing".into();
        booking.tickets[0].seatings[0].place = None;
    }
    let cases: [(Spoil, &str); 13] = [
        (|it| it[1].tickets = it[0].tickets.clone(), "booking 1 has 1A in car 1, which another"),
        (|it| it[1].tickets[0].seatings[0].place = Some(place("9", "1A")), "not on the train"),
        (|it| it[1].tickets[0].class = "first".into(), "a place outside its class"),
        (|it| it.iter_mut().for_each(stand), "booking 1 stands where there is no standing room"),
        (|it| it.iter_mut().for_each(|it| it.tickets[0].passenger = "li".into()), "on board"),
        (|it| it[1].number.0 = 2, "booking 2 is where booking 1 should be"),
        (|it| it[1].request_id = "0".into(), "request id \"0\" has two outcomes"),
        (|it| it[1].legs = ride(0, 3).legs, "beyond the last stop"),
        (|it| it[1].tickets[0].seatings[0].legs = ride(0, 9).legs, "do not add up to its ride"),
        (|it| it[1].tickets.clear(), "has no tickets"),
        (|it| it[1].tickets[0].cancelled = true, "all its tickets are cancelled"),
        (|it| it[1].expires = None, "does not match its state"),
        (|it| it.clear(), "page 0 has 0 bookings"),
    ];
    let run = run_with_holds(2);
    for (spoil, expected) in cases {
        let (mut bookings, mut page) =
            (run.bookings_from(BookingNumber(0)).collect(), Fields::default());
        spoil(&mut bookings);
        page.field(1, &bookings);
        let pages = vec![Page::from_bytes(page.0).unwrap().into()];
        let damage = Run::restore(
            run.stock().plan().clone(),
            START,
            pages,
            Default::default(),
            History::default(),
        )
        .unwrap_err();
        assert!(damage.to_string().contains(expected), "{damage}, not {expected}");
    }
}

#[test]
fn a_page_that_is_cut_short_overfull_or_not_of_bookings_is_damage() {
    let run = run_with_holds(PAGE_BOOKINGS);
    let whole = run.pages()[0].bytes();
    for bytes in [&whole[..whole.len() - 1], &whole.repeat(2), &[0x08, 1], &[0x0a, 2, 0x28, 99]] {
        let damage = Page::from_bytes(bytes.to_vec()).and_then(|page| {
            let (plan, history) = (run.stock().plan().clone(), History::default());
            Run::restore(plan, START, vec![page.into()], Default::default(), history)
        });
        assert!(matches!(damage, Err(Damage::Unreadable(_))), "{damage:?}");
    }
}

#[test]
fn restore_says_what_is_wrong_with_the_refusals() {
    let run = run_with_holds(1);
    let refusal = |(id, until): (&str, i64)| ListedRefusal {
        request_id: id.into(),
        fingerprint: 0,
        refusal: Reason::SoldOut.into(),
        until: Time(until),
    };
    for (refusals, damage) in [
        ([("a", 1), ("0", 1)], Damage::DuplicateRequest("0".into())),
        ([("a", 1), ("a", 1)], Damage::DuplicateRequest("a".into())),
        ([("a", 2), ("b", 1)], Damage::RefusalOrder("b".into())),
    ] {
        let (plan, pages) = (run.stock().plan().clone(), run.pages().to_vec());
        let refusals = StoredRefusals { list: refusals.map(refusal).into(), ..Default::default() };
        let outcome = Run::restore(plan, START, pages, refusals, History::default());
        assert_eq!(outcome.unwrap_err(), damage);
    }
}

#[test]
fn an_image_must_fit_its_plan() {
    type Spoil = fn(&mut StockImage);
    let cases: [(Spoil, Damage); 4] = [
        (|it| it.free.push(0), Damage::Bitsets),
        (|it| it.free[1] = u64::MAX, Damage::Bitsets),
        (|it| it.standing.clear(), Damage::StandingCounts),
        (|it| it.standing[0] = 2, Damage::StandingCounts),
    ];
    let run = run_with_holds(1);
    for (spoil, damage) in cases {
        let mut image = run.stock().image();
        spoil(&mut image);
        assert_eq!(
            Stock::from_image(run.stock().plan().clone(), START, image).unwrap_err(),
            damage
        );
    }
}

#[test]
fn a_stock_is_the_same_once_unpacked_and_is_packed_only_if_that_pays() {
    for (stops, sold, is_packed) in
        [(12, 0, true), (40, 70, true), (12, 900, false), (90, 1, false)]
    {
        let mut run = Run::new(plan(stops, 200, "ABC DF", 1), START);
        for id in 0..sold {
            run.book(request(id, ride(id % 3, stops - 1)), START, true).unwrap();
        }
        let packed = crate::stock::PackedStock::new(run.stock());
        let (unpacked, whole) = (packed.unpacked(), ride(0, stops - 1));
        assert_eq!(matches!(unpacked, std::borrow::Cow::Owned(_)), is_packed, "{stops}, {sold}");
        assert_eq!(unpacked.image(), run.stock().image());
        assert_eq!(
            unpacked.availability(whole, Default::default(), START),
            run.stock().availability(whole, Default::default(), START)
        );
    }
}
