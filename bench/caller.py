"""A gRPC client that needs no generated code. Requests are dicts, in protobuf's JSON form."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from processes import HERE, BenchError

Fields = dict[str, Any]
DEADLINE_SECONDS = 60


class Caller:
    def __init__(self, address: str, token: str = "") -> None:
        options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        self._channel = grpc.insecure_channel(address, options)
        self._metadata = [("authorization", f"Bearer {token}")] if token else []
        self._pool = descriptor_pool.DescriptorPool()
        api = (HERE.parent / "proto/released/v1.binpb").read_bytes()
        for file in descriptor_pb2.FileDescriptorSet.FromString(api).file:
            self._pool.Add(file)

    def encode(self, method: str, fields: Fields) -> bytes:
        message = self._message(f"{method}Request")
        return bytes(json_format.ParseDict(fields, message).SerializeToString())

    def send(self, method: str, request: bytes) -> bytes:
        others = {"PutTrain": "Timetable"}
        service = "Operations" if "Run" in method else others.get(method, "Inventory")
        stub: Any = self._channel.unary_unary(f"/railstock.v1.{service}Service/{method}")
        return bytes(stub(request, timeout=DEADLINE_SECONDS, metadata=self._metadata))

    def call(self, method: str, request: Fields | bytes) -> Any:  # noqa: ANN401
        """The response, as a message."""
        request = request if isinstance(request, bytes) else self.encode(method, request)
        response = self._message(f"{method}Response")
        try:
            response.ParseFromString(self.send(method, request))
        except grpc.RpcError as error:
            raise BenchError(f"{method} failed: {error.details()}") from error
        return response

    def flood(self, method: str, requests: Iterable[bytes], at_once: int) -> Iterator[str]:
        """The status code of each call."""
        with ThreadPoolExecutor(at_once) as threads:
            yield from threads.map(lambda request: self._code(method, request), requests)

    def sustain(
        self, method: str, requests: Callable[[], Iterable[bytes]], callers: int
    ) -> Counter[str]:
        """Each caller sends what `requests` gives it, one at a time. Counts the status codes."""

        def send_all(_: int) -> Counter[str]:
            return Counter(self._code(method, request) for request in requests())

        with ThreadPoolExecutor(callers) as threads:
            return sum(threads.map(send_all, range(callers)), Counter())

    def cursor(self) -> str:
        """Where the feed ends now."""
        response = self._message("WatchBookingsResponse")
        response.ParseFromString(next(self.watch("", DEADLINE_SECONDS)))
        return str(response.cursor)

    def watch(self, cursor: str, seconds: float) -> Iterator[bytes]:
        """The feed's responses, undecoded, for that long."""
        stub: Any = self._channel.unary_stream("/railstock.v1.InventoryService/WatchBookings")
        end = time.monotonic() + seconds
        try:
            yield from stub(self.encode("WatchBookings", {"cursor": cursor}), timeout=seconds)
        except grpc.RpcError as error:
            if time.monotonic() < end - 0.1:
                raise BenchError(f"WatchBookings failed: {error.details()}") from error

    def _code(self, method: str, request: bytes) -> str:
        try:
            self.send(method, request)
        except grpc.RpcError as error:
            return str(error.code().name)
        return "OK"

    def _message(self, name: str) -> Any:  # noqa: ANN401
        descriptor = self._pool.FindMessageTypeByName(f"railstock.v1.{name}")
        return message_factory.GetMessageClass(descriptor)()
