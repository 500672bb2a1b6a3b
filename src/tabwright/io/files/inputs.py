"""No output replaces an input of its own job.

Whatever opens a file or a table notes it, and whatever will write one claims it. Within a job, the second of
two that clash is refused, so an output that is claimed first stops the job as soon as the input is opened.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from tabwright.core.errors import UsageError

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class DatabaseTable:
    database: str
    """The same for every URL of one database."""
    name: str


Place = Path | DatabaseTable


@dataclass
class _JobPlaces:
    inputs: dict[Place, None] = field(default_factory=dict)
    outputs: dict[Place, str] = field(default_factory=dict)
    """With their names as the user gave them."""


_JOB: ContextVar[_JobPlaces | None] = ContextVar("job", default=None)
_REMEMBERED = "_input_places"


@contextmanager
def one_job(*continued: object) -> Iterator[_JobPlaces]:
    """Start a job, or join the one under way. It takes on the inputs that the `continued` were made from."""
    job = _JOB.get() or _JobPlaces()
    token = _JOB.set(job)
    try:
        for result in continued:
            note_input(*getattr(result, "__dict__", {}).get(_REMEMBERED, ()))
        yield job
    finally:
        _JOB.reset(token)


def remembers_inputs(function: Callable[P, R]) -> Callable[P, R]:
    """For a job whose result is saved later. The paths stay in memory, and reach no saved file."""

    @wraps(function)
    def remembering(*arguments: P.args, **options: P.kwargs) -> R:
        with one_job(*arguments, *options.values()) as job:
            result = function(*arguments, **options)
        vars(result)[_REMEMBERED] = tuple(job.inputs)
        return result

    return remembering


def note_input(*places: Place) -> None:
    if job := _JOB.get():
        for place in places:
            place = place.absolute() if isinstance(place, Path) else place
            for output, name in job.outputs.items():
                _check_apart(output, name, place)
            job.inputs[place] = None


def claim_output(output: Place, name: str) -> None:
    if job := _JOB.get():
        for place in job.inputs:
            _check_apart(output, name, place)
        job.outputs[output] = name


def is_input(path: Path) -> bool:
    job = _JOB.get() or _JobPlaces()
    return any(isinstance(place, Path) and _is_same(place, path) for place in job.inputs)


def _check_apart(output: Place, name: str, place: Place) -> None:
    if not isinstance(output, Path) or not isinstance(place, Path):
        if output != place:
            return
        clash, remedy = "is also an input", "Name another with --out-table."
    elif _is_same(output, place):
        clash, remedy = f"is also the input {place}", "Write to another place."
    elif os.path.isdir(output) and _holds(output, place):
        clash, remedy = f"holds the input {place}", "Write to another folder, or move the input out."
    else:
        return
    raise UsageError(f"The output {name} {clash}, so not even --overwrite replaces it. {remedy}")


def _holds(folder: Path, file: Path) -> bool:
    """A recipe file does not count: writing a folder never replaces one that was read."""
    if file.suffix == ".toml" or not os.path.exists(file):
        return False
    named = Path(os.path.realpath(file.parent), file.name)
    return any(_is_same(folder, each) for each in {*named.parents, *Path(os.path.realpath(file)).parents})


def _is_same(first: Path, second: Path) -> bool:
    """By any name: a link of either kind, or another case on a disk that ignores it."""
    try:
        return os.path.samefile(first, second)
    except (OSError, ValueError):
        return False
