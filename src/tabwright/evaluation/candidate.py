"""A design to try: preprocessing steps and a learner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tabwright.core.step import Step
from tabwright.models.learner import Learner


@dataclass(frozen=True)
class Candidate:
    name: str
    steps: Sequence[Step[Any]]
    learner: Learner
    reasons: Sequence[str] = ()
    """Why each step is there."""
    preprocessing: Any = None
    """The options that its steps were planned by."""
    is_baseline: bool = False
    """Its role: a baseline is there to be beaten, and does not count among the candidates asked for."""
    is_required: bool = False
    """Whether it runs on every fold, whatever its first scores and the time."""
