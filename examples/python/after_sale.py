"""What can follow a sale: one passenger changes train, the railway disrupts the others, and a
customer waits for a place."""

from datetime import datetime, timedelta

import grpc

from calls import check, retry, watch
from railstock.v1 import inventory_pb2 as api
from railstock.v1.inventory_pb2_grpc import InventoryServiceStub
from railstock.v1.operations_pb2 import ReaccommodateRequest, UpdateRunRequest
from railstock.v1.operations_pb2_grpc import OperationsServiceStub
from railstock.v1.timetable_pb2 import GetTimetableRequest
from railstock.v1.timetable_pb2_grpc import TimetableServiceStub
from railstock.v1.types_pb2 import BOOKING_STATE_CONFIRMED as CONFIRMED
from railstock.v1.types_pb2 import BOOKING_STATE_REPLACED as REPLACED
from railstock.v1.types_pb2 import BOOKING_STATE_WAITLISTED as WAITLISTED
from railstock.v1.types_pb2 import Booking, Ride, RunId


def run(channel: grpc.Channel, order: str, date: str) -> None:
    client = InventoryServiceStub(channel)
    rides = [
        Ride(train=train, date=date, origin="Juniper", destination="Cloverdale")
        for train in ("X2", "X4")
    ]
    family = retry(client.Book, paid(order, "family", rides[0], ["ann", "bo", "cy"])).booking
    change_one_ticket(client, family, paid(order, "one", rides[1], ["bo"]))
    disrupt(OperationsServiceStub(channel), order, family.run)
    find_replacement(client, family)

    now = retry(TimetableServiceStub(channel).GetTimetable, GetTimetableRequest()).now
    wait(client, order, rides, until=now.ToDatetime() + timedelta(hours=1))


def paid(order: str, step: str, ride: Ride, names: list[str]) -> api.BookRequest:
    """These customers have already paid."""
    return api.BookRequest(
        request_id=f"{order}/{step}",
        ride=ride,
        seat_class="second",
        passengers=[api.Passenger(id=f"{order}/{name}") for name in names],
        confirm=True,
    )


def read(client: InventoryServiceStub, booking_id: str) -> Booking:
    return retry(client.GetBooking, api.GetBookingRequest(booking_id=booking_id)).booking


def change_one_ticket(
    client: InventoryServiceStub, family: Booking, request: api.BookRequest
) -> None:
    """Without `replaces_tickets`, the whole family would give up its tickets."""
    request.MergeFrom(api.BookRequest(replaces=family.id, replaces_tickets=[2]))
    new = retry(client.Book, request).booking
    old = read(client, family.id)
    check(old.state == CONFIRMED and old.tickets[1].replaced_by == new.id, "one ticket is replaced")
    print(f"Ticket 2 of {old.id} is now {new.id} on {new.train}")


def disrupt(operations: OperationsServiceStub, order: str, run: RunId) -> None:
    """This is the railway's part, which a shop's token may not play."""

    def update(step: str, change: UpdateRunRequest.Change) -> None:
        request = UpdateRunRequest(
            request_id=f"{order}/{step}", run=run, changes=[change], allow_displacement=True
        )
        retry(operations.UpdateRun, request)

    update("skip", UpdateRunRequest.Change(skip_stop="Cloverdale"))
    request = ReaccommodateRequest(request_id=f"{order}/rebook", runs=[run])
    for response in operations.Reaccommodate(request, timeout=60):
        check(not any(it.HasField("failure") for it in response.results), "all have a train")
    update("reinstate", UpdateRunRequest.Change(reinstate=UpdateRunRequest.Stretch()))


def find_replacement(client: InventoryServiceStub, family: Booking) -> None:
    """A real shop hears of both bookings from the feed, and issues the new tickets."""
    old = read(client, family.id)
    check(old.state == REPLACED, "the displaced booking is replaced")
    new = read(client, old.replaced_by)
    check(new.state == CONFIRMED and len(new.tickets) == 2, "both have new tickets")
    print(f"The railway moved the other two from {old.train} to {new.train}")


def wait(client: InventoryServiceStub, order: str, rides: list[Ride], until: datetime) -> None:
    """Two tours fill first class. A customer waits for either train, and one tour cancels."""
    tours = [fill(client, order, ride) for ride in rides]
    cursor = next(watch(client, "")).cursor

    options = [api.WaitOption(ride=ride, seat_class="first") for ride in rides]
    request = api.JoinWaitlistRequest(request_id=f"{order}/wait", options=options, confirm=True)
    request.wait_until.FromDatetime(until)
    joined = retry(client.JoinWaitlist, request).wait
    check(joined.state == WAITLISTED, "the customer waits")

    retry(client.Cancel, api.CancelRequest(booking_id=tours[1].id, all=True))
    changes = (booking for response in watch(client, cursor) for booking in response.bookings)
    served = next(it for it in changes if it.wait_id == joined.id and it.state == CONFIRMED)
    check(served.run == tours[1].run, "the train with room is taken")
    print(f"The wait {joined.id} was served on {served.train}")
    retry(client.Cancel, api.CancelRequest(booking_id=tours[0].id, all=True))


def fill(client: InventoryServiceStub, order: str, ride: Ride) -> Booking:
    """Sells all that is left of first class."""
    left = retry(client.GetAvailability, api.GetAvailabilityRequest(ride=ride)).availability
    count = next(it.available for it in left.classes if it.seat_class == "first")
    request = api.BookRequest(
        request_id=f"{order}/tour", ride=ride, seat_class="first", count=count, confirm=True
    )
    return retry(client.Book, request).booking
