"""A day at a ticket shop, on the demo railway. docs/trading.md explains each step, and the setup.

Start `railstock dev`, and then: python trading.py 127.0.0.1:12306
"""

import sys
import uuid
from collections import defaultdict
from collections.abc import Mapping

import grpc
from google.rpc.error_details_pb2 import ErrorInfo

import after_sale
from calls import check, detail, retry, watch
from railstock.v1 import inventory_pb2 as api
from railstock.v1.inventory_pb2_grpc import InventoryServiceStub
from railstock.v1.timetable_pb2 import GetTimetableRequest
from railstock.v1.timetable_pb2_grpc import TimetableServiceStub
from railstock.v1.types_pb2 import BOOKING_STATE_CONFIRMED as CONFIRMED
from railstock.v1.types_pb2 import BOOKING_STATE_HELD as HELD
from railstock.v1.types_pb2 import BOOKING_STATE_REPLACED as REPLACED
from railstock.v1.types_pb2 import Booking


def main(address: str) -> None:
    with grpc.insecure_channel(address) as channel:
        loaded = retry(TimetableServiceStub(channel).GetTimetable, GetTimetableRequest())
        date = loaded.timetable.last_date
        client = InventoryServiceStub(channel)

        # A real shop stores its order number before it calls, and its cursor after each response.
        order = f"order-{uuid.uuid4()}"
        cursor = next(watch(client, "")).cursor

        morning, noon = search(client, date)
        count_on_a_stream(client, [morning, noon])
        ticket = sell(client, f"{order}/ticket", morning)
        time_out_too_late(client, ticket)
        changed = change(client, f"{order}/change", noon, ticket)
        journey = connect(client, f"{order}/journey", date)

        confirmed = {booking.id: CONFIRMED for booking in (changed, *journey.bookings)}
        follow(client, cursor, {ticket.id: REPLACED, **confirmed})
        after_sale.run(channel, order, date)


def search(client: InventoryServiceStub, date: str) -> list[api.Offer]:
    """The first two trains that have room."""
    request = api.SearchRequest(origin="Amberley", destination="Juniper", date=date)
    offers = retry(client.Search, request).offers
    print(f"{len(offers)} trains go from Amberley to Juniper on {date}")
    return [offer for offer in offers if has_room(offer)][:2]


def count_on_a_stream(client: InventoryServiceStub, offers: list[api.Offer]) -> None:
    """A busy shop keeps one such stream open, and feeds it from a queue that its callers share."""
    requests = (
        api.ExchangeRequest(tag=tag, get_availability=api.GetAvailabilityRequest(ride=offer.ride))
        for tag, offer in enumerate(offers)
    )
    unanswered = dict(enumerate(offers))
    # Answers come in any order. If the stream broke, the unanswered calls would be sent again.
    for response in client.Exchange(requests, timeout=15):
        offer = unanswered.pop(response.tag)
        check(not response.HasField("failure"), f"it can count: {response.failure.message}")
        classes = response.get_availability.availability.classes
        print(f"{offer.train} has {sum(it.available for it in classes)} places left")
    check(not unanswered, "every call is answered before the stream ends")


def has_room(offer: api.Offer) -> bool:
    return any(it.seat_class == "second" and it.available >= 2 for it in offer.availability.classes)


def sell(
    client: InventoryServiceStub, request_id: str, offer: api.Offer, replaces: str = ""
) -> Booking:
    """Hold, pay, confirm."""
    request = api.BookRequest(
        request_id=request_id, ride=offer.ride, seat_class="second", count=2, replaces=replaces
    )
    held = retry(client.Book, request).booking
    check(held.state == HELD and len(held.tickets) == 2, "two places are held")
    # A shop that had crashed here would send the request again, and get the same booking.
    check(retry(client.Book, request).booking.id == held.id, "a retry books nothing more")

    pay(held.id)
    # HOLD_EXPIRED here would mean: give the money back.
    sold = retry(client.Confirm, api.ConfirmRequest(booking_id=held.id)).booking
    check(sold.state == CONFIRMED, "the booking is confirmed")
    print(f"Sold {sold.id} on {sold.train}")
    return sold


def pay(key: str) -> None:
    """Where a real shop charges the card, with the id as the payment's idempotency key."""
    print(f"Took payment for {key}")


def time_out_too_late(client: InventoryServiceStub, ticket: Booking) -> None:
    """The shop's payment timer fires after the payment came in. The ticket must stand."""
    try:
        retry(
            client.Cancel, api.CancelRequest(booking_id=ticket.id, all=True, unless_confirmed=True)
        )
    except grpc.RpcError as error:
        if detail(error, ErrorInfo()).reason != "WRONG_STATE":
            raise
    else:
        sys.exit("a paid ticket was cancelled")


def change(
    client: InventoryServiceStub, request_id: str, offer: api.Offer, old: Booking
) -> Booking:
    """A change is a sale that names the old booking, which stands until the new is confirmed."""
    new = sell(client, request_id, offer, replaces=old.id)
    old = retry(client.GetBooking, api.GetBookingRequest(booking_id=old.id)).booking
    check(old.state == REPLACED and old.replaced_by == new.id, "the old booking is replaced")
    print(f"It replaced {old.id}")
    return new


def connect(client: InventoryServiceStub, request_id: str, date: str) -> api.Journey:
    """No train goes from Amberley to Fenmere, so this sells two, both or neither."""
    query = api.SearchTransfersRequest(origin="Amberley", destination="Fenmere", date=date)
    found = retry(client.SearchTransfers, query).itineraries
    offers = next(it.offers for it in found if all(map(has_room, it.offers)))
    parts = [
        api.BookJourneyRequest.Part(ride=it.ride, seat_class="second", count=2) for it in offers
    ]
    held = retry(
        client.BookJourney, api.BookJourneyRequest(request_id=request_id, parts=parts)
    ).journey
    check(held.state == HELD and len(held.bookings) == 2, "both trains are held")

    pay(held.id)
    sold = retry(client.ConfirmJourney, api.ConfirmJourneyRequest(journey_id=held.id)).journey
    check(sold.state == CONFIRMED, "the journey is confirmed")
    print(f"Sold {sold.id} on {sold.bookings[0].train} and {sold.bookings[1].train}")
    return sold


def follow(client: InventoryServiceStub, cursor: str, expected: Mapping[str, int]) -> None:
    """Builds a ledger from the feed alone, until it agrees with what the shop was told."""
    ledger: defaultdict[str, Booking] = defaultdict(Booking)
    for response in watch(client, cursor):
        for booking in response.bookings:
            # A change may come twice, or after a later one.
            if booking.version > ledger[booking.id].version:
                ledger[booking.id] = booking
        if all(ledger[key].state == state for key, state in expected.items()):
            print(f"The feed agrees on all {len(expected)} bookings")
            return


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("give a router's address, as HOST:PORT")
    main(sys.argv[1])
