"""How a trading system calls: again until the outcome is known, and with a feed that resumes."""

import random
import sys
import time
from collections.abc import Iterator
from typing import TypeVar, cast

import grpc
from google.rpc.error_details_pb2 import ErrorInfo, RetryInfo
from grpc_status import rpc_status

from railstock.v1 import inventory_pb2 as api
from railstock.v1.inventory_pb2_grpc import InventoryServiceStub

Request = TypeVar("Request")
Response = TypeVar("Response")
Detail = TypeVar("Detail", ErrorInfo, RetryInfo)

TRANSIENT = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
}


def retry(call: "grpc.UnaryUnaryMultiCallable[Request, Response]", request: Request) -> Response:
    """Sends the same request until it is decided. If this gives up, the outcome is unknown."""
    for attempt in range(7):
        try:
            return call(request, timeout=15)
        except grpc.RpcError as error:
            if error.code() not in TRANSIENT:
                raise
            asked = detail(error, RetryInfo()).retry_delay.ToTimedelta().total_seconds()
            time.sleep(asked + random.uniform(0, 0.2 * 2**attempt))
    return call(request, timeout=15)


def detail(error: grpc.RpcError, wanted: Detail) -> Detail:
    """Fills in `wanted`, if the failure carries a detail of that type."""
    status = rpc_status.from_call(cast(grpc.Call, error))
    for packed in status.details if status else []:
        packed.Unpack(wanted)
    return wanted


def watch(client: InventoryServiceStub, cursor: str) -> Iterator[api.WatchBookingsResponse]:
    """The feed for a minute, resumed from the last cursor whenever it breaks."""
    deadline = time.monotonic() + 60
    while (left := deadline - time.monotonic()) > 0:
        try:
            for response in client.WatchBookings(
                api.WatchBookingsRequest(cursor=cursor), timeout=left
            ):
                yield response
                cursor = response.cursor
        except grpc.RpcError as error:
            # CURSOR_EXPIRED here would mean: reconcile.
            if error.code() not in TRANSIENT:
                raise
        time.sleep(1)
    sys.exit("the feed did not bring what was expected")


def check(holds: bool, claim: str) -> None:
    if not holds:
        sys.exit(f"it is not so that {claim}")
