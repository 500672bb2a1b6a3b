"""The train job. Its steps are in `training.py`."""

from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, cast, overload

from tabwright.api.forecast import Forecast, forecast
from tabwright.api.run import Run
from tabwright.api.training import announcer, train_model
from tabwright.core.findings import warn_of
from tabwright.core.signatures import taking
from tabwright.io.files.inputs import remembers_inputs
from tabwright.options import TrainOptions

P = ParamSpec("P")


class _Train(Protocol[P]):
    """For type checkers: a horizon gives a forecast."""

    @overload
    def __call__(self, table: Any, /, target: str, *, horizon: int, **options: Any) -> Forecast: ...
    @overload
    def __call__(self, table: Any, /, *more: P.args, **options: P.kwargs) -> Run: ...


def _typed_by_horizon(function: Callable[Concatenate[Any, P], Run | Forecast]) -> _Train[P]:
    return cast(_Train[P], function)


@_typed_by_horizon
@remembers_inputs
@taking(TrainOptions)
def train(table: Any, options: TrainOptions) -> Run | Forecast:
    """Find a good model of `target`, and score it honestly. `table` is a path, a database URL or a frame.

    With a `horizon`, the result is a `Forecast`.
    """
    if options.horizon:
        return forecast(table, options, announcer(options))
    run = Run(*train_model(table, options))
    warn_of(run.summary.findings)
    return run
