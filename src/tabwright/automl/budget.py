"""The time that a job has left."""

import math
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from time import monotonic

_GRACE_SECONDS = 1.5


@dataclass(frozen=True)
class Clock:
    seconds: float = math.inf
    started: float = field(default_factory=monotonic)
    stop: threading.Event = field(default_factory=threading.Event)
    announce: Callable[[str], None] = lambda activity: None

    @property
    def deadline(self) -> float:
        return self.started + self.seconds

    @property
    def left(self) -> float:
        return 0.0 if self.stop.is_set() else max(self.deadline - monotonic(), 0.0)

    def part(self, share: float) -> "Clock":
        """A clock for the next piece of work, with a share of what is left."""
        return replace(self, seconds=self.left * share, started=monotonic())

    def with_grace(self) -> "Clock":
        """For work that should run a little over rather than be lost."""
        return replace(self, seconds=max(self.seconds * 1.03, monotonic() - self.started + _GRACE_SECONDS))

    @contextmanager
    def stopping_on_interrupt(self) -> Iterator[None]:
        """The first Ctrl-C spends the remaining time, so that the job wraps up. The second ends it."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return

        def wrap_up(*_: object) -> None:
            if self.stop.is_set():
                raise KeyboardInterrupt
            self.stop.set()
            self.announce("Keeping the best so far. Ctrl-C again to give up")

        before = signal.signal(signal.SIGINT, wrap_up)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, before)
