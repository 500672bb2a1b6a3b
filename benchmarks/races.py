"""What a job of the speed benchmark is. To add one, decorate a function with `job`, in a module that
`speed.py` imports.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

Run = Callable[[], Any]
Contender = Callable[[], Run]
"""Builds its own input, untimed, and returns the work to time."""


@dataclass(frozen=True)
class Race:
    ours: Contender
    peers: Mapping[str, Contender]
    """The goal's peer in each of its promising settings, the most frugal first. The fastest counts."""
    check: Callable[[Any, Any], None]
    """Raises AssertionError unless our result and a peer's agree."""
    beside: Mapping[str, Contender] = field(default_factory=dict)
    """Other libraries, which are shown and checked but set no goal."""


@dataclass(frozen=True)
class Job:
    race: Callable[[int, int], Race]
    """From the numbers of rows and columns."""
    goal: float
    """The peer's time over ours."""
    rows: int
    columns: int
    calls: int = 1
    """How many runs make one timing, for work too short to time alone."""
    turns: int = 1
    """How many turns make one repeat. Many short ones meet the machine's changing pace alike."""
    memory_goal: float | None = None
    """The peer's peak memory over ours."""
    needs: tuple[int, int] | None = None
    """How many times the work is needed at ten times the rows, and the columns. None skips that trial."""

    def scaled_rows(self, scale: float) -> int:
        return max(round(self.rows * scale), min(self.rows, 300))


JOBS: dict[str, Job] = {}


def job(**details: Any) -> Callable[[Callable[[int, int], Race]], Callable[[int, int], Race]]:
    def register(race: Callable[[int, int], Race]) -> Callable[[int, int], Race]:
        JOBS[race.__name__] = Job(race, **details)
        return race

    return register
