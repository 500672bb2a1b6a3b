"""The train job. Its steps are in `training.py`."""

from typing import Any, cast

from tabwright.api.forecast import forecast
from tabwright.api.run import Run
from tabwright.api.training import announcer, train_model
from tabwright.core.findings import warn_of
from tabwright.core.signatures import taking
from tabwright.io.files.inputs import remembers_inputs
from tabwright.options import TrainOptions


@remembers_inputs
@taking(TrainOptions)
def train(table: Any, options: TrainOptions) -> Run:
    """Find a good model of `target`, and score it honestly. `table` is a path, a database URL or a frame.

    With a `horizon`, the result is a `Forecast`.
    """
    if options.horizon:
        return cast(Run, forecast(table, options, announcer(options)))
    run = Run(*train_model(table, options))
    warn_of(run.summary.findings)
    return run
