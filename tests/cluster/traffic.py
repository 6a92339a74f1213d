"""A client that calls a Service throughout a test, each time on a new connection."""

import http.client
import threading
from typing import Self

from cluster import Pod, eventually, get

IN_A_ROW = 15
"""Traffic that is split between two pods gives this many equal answers once in 30,000 tries."""


class Traffic:
    def __init__(self, host: str, port: int = 8080) -> None:
        self.answers: list[str | None] = []
        """The name of the pod that answered, or None for a failed request."""
        self._address = host, port
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._call)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _call(self) -> None:
        while not self._stop.wait(0.1):
            try:
                answer = get(*self._address, "/")
                self.answers.append(answer.text if answer.status == 200 else None)
            except (OSError, http.client.HTTPException):
                self.answers.append(None)

    def reaches_only(self, pod: Pod) -> None:
        start = len(self.answers)

        def check() -> None:
            latest = self.answers[start:][-IN_A_ROW:]
            assert latest == [pod.name] * IN_A_ROW, f"expected {pod}, but got {latest}"

        eventually(check)
