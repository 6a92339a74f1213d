"""A Valkey client, and one that writes throughout a test."""

import itertools
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Self

from cluster import PATIENCE, until

PORT = 6379
CONNECT_TIMEOUT = 3
"""Seconds. While a Service has no pod, an attempt can stick to an address that is gone."""


class Connection:
    def __init__(self, host: str) -> None:
        with socket.create_connection((host, PORT), CONNECT_TIMEOUT) as opened:
            opened.settimeout(PATIENCE)
            self._file = opened.makefile("rwb")  # keeps it open

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._file.close()

    def ask(self, command: str) -> list[str]:
        """The answer's strings. A number, a status or an error keeps its first character."""
        self._file.write(f"{command}\r\n".encode())
        self._file.flush()
        return self._read()

    def _read(self) -> list[str]:
        line = self._file.readline().decode()
        if not line.endswith("\n"):
            raise ConnectionResetError("the connection was closed")
        if line.startswith("*"):
            return [each for _ in range(int(line[1:])) for each in self._read()]
        if line.startswith("$"):
            return [self._file.read(int(line[1:]) + 2).decode().strip()]
        return [line.strip()]


def ask(host: str, command: str) -> list[str]:
    with Connection(host) as connection:
        return connection.ask(command)


def stored(host: str) -> set[int]:
    return {int(each) for each in ask(host, "SMEMBERS writes")}


@dataclass
class Seen:
    """What the writer saw during one event."""

    lost: set[int] = field(default_factory=set)
    errors: list[str] = field(default_factory=list)
    """The server's, such as READONLY."""
    refused: int = 0
    closed: int = 0
    longest_pause: float = 0

    def __str__(self) -> str:
        return (
            f"{len(self.lost)} writes lost, {len(self.errors)} errors, {self.refused} connections "
            f"refused, {self.closed} closed, no write for {self.longest_pause:.2f} s"
        )


class Writer:
    """Adds a new number to a set, again and again, and reconnects only when it is closed on."""

    def __init__(self, host: str) -> None:
        self.acknowledged: list[int] = []
        self._host = host
        self._seen = Seen()
        self._numbers = itertools.count()
        self._last_write = time.monotonic()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._keep_writing)

    def __enter__(self) -> Self:
        self._thread.start()
        self.goes_on()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _keep_writing(self) -> None:
        while not self._stop.wait(0.002):
            try:
                connection = Connection(self._host)
            except OSError:
                self._seen.refused += 1
                continue
            try:
                with connection:
                    while not self._stop.wait(0.002):
                        self._write(connection)
            except ConnectionError:
                self._seen.closed += 1

    def _write(self, connection: Connection) -> None:
        number = next(self._numbers)
        [answer] = connection.ask(f"SADD writes {number}")
        if answer != ":1":
            self._seen.errors.append(answer)
            return
        now = time.monotonic()
        self._seen.longest_pause = max(self._seen.longest_pause, now - self._last_write)
        self._last_write = now
        self.acknowledged.append(number)

    def goes_on(self) -> None:
        before = len(self.acknowledged)
        until(lambda: len(self.acknowledged) > before + 20, "writes go on")

    @contextmanager
    def through(self, event: str) -> Iterator[Seen]:
        """Gives what is seen until writes go on after the block. Earlier writes can be lost too."""
        kept = set(self.acknowledged) & stored(self._host)
        start = len(self.acknowledged)
        self._seen = seen = Seen()
        yield seen
        self.goes_on()
        self._seen = Seen()
        seen.lost = (kept | set(self.acknowledged[start:])) - stored(self._host)
        print(f"{event}: {len(self.acknowledged) - start} writes, {seen}")
