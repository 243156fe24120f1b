"""A progress bar that appears only on a terminal, and only once a run has turned out to be long."""

import sys
import threading
import time
from typing import Any

PATIENCE_SECONDS = 2


class ProgressBar:
    def __init__(self) -> None:
        self._start, self._done, self._lock = time.monotonic(), 0.0, threading.Lock()
        self._bar: Any = None

    def advance(self, share: float) -> None:
        with self._lock:
            self._done += share
            if self._bar is None and sys.stderr.isatty() and time.monotonic() - self._start > PATIENCE_SECONDS:
                from rich.console import Console
                from rich.progress import Progress

                self._bar = Progress(console=Console(stderr=True), transient=True)
                self._bar.add_task("checking", total=1)
                self._bar.start()
            if self._bar:
                self._bar.update(self._bar.task_ids[0], completed=self._done)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
