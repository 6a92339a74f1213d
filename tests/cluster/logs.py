"""The sidecars' logs, from the node: they need no API server, and outlive their pods."""

import json
import threading
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Self, TextIO

from cluster import Json, Namespace

JSON_LOGS = {"log": {"format": "json"}}
"""The chart values that `Logs` needs."""


class Logs:
    def __init__(self, namespace: Namespace) -> None:
        self._pattern = f"{namespace.name}_*/leasehold/*.log"
        self._files: dict[Path, TextIO] = {}
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._keep_opening)

    def __enter__(self) -> Self:
        self._open_new_files()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        print(*self.lines(), sep="\n")  # pytest shows it for a failure
        for file in self._files.values():
            file.close()

    def _keep_opening(self) -> None:
        while not self._stop.wait(0.3):
            self._open_new_files()

    def _open_new_files(self) -> None:
        with suppress(FileNotFoundError):
            for path in Path("/var/log/pods").glob(self._pattern):
                if path not in self._files:
                    self._files[path] = path.open()

    def lines(self) -> list[Json]:
        """In the order of the sidecars' own timestamps, each with its `pod` and `uid`."""
        found = []
        for path, file in list(self._files.items()):
            _, pod, uid = path.parents[1].name.split("_")
            file.seek(0)
            for line in file.read().split("\n")[:-1]:
                *_, text = line.split(" ", 3)  # after the runtime's time, stream and tag
                found.append(json.loads(text) | {"pod": pod, "uid": uid})
        return sorted(found, key=lambda line: datetime.fromisoformat(line["timestamp"]))

    def leads(self) -> list[Json]:
        """Each `became leader`. Fails if two leads overlap, or one is lost and not given up."""
        leads, leader = [], None
        for line in self.lines():
            assert line["message"] != "lost the lead", line
            if line["message"] == "became leader":
                assert leader is None, f"{leader} still led at {line}"
                leads.append(line)
                leader = line["uid"]
            elif line["message"] == "stepped down" and line["uid"] == leader:
                leader = None
        return leads
