"""`tabwright train`."""

import re
from pathlib import Path
from typing import Annotated

from tabwright.cli.arguments import AsJson, Data, Overwrite, option
from tabwright.cli.flags import with_flags
from tabwright.cli.terminal import progress_bar, show_json
from tabwright.options import TrainOptions


@with_flags(TrainOptions)
def train(
    data: Data,
    options: TrainOptions,
    out: Annotated[
        Path | None, option("--out", "DIR", "The run folder. By default, a new one in runs/.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Find a good model, score it honestly and save it."""
    from tabwright.api.folder import check_run_folder

    if out:
        check_run_folder(out, "train", overwrite, options.recipe)
    with progress_bar() as progress:
        from tabwright.api.forecast import Forecast
        from tabwright.api.train import train
        from tabwright.cli.results import show_run

        run = train(data, **options.given(), progress=progress)
        out = out or _new_run_folder(options.target)
        run.save(out, overwrite=overwrite)
    if as_json:
        show_json(run.summary)
    elif isinstance(run, Forecast):
        from tabwright.cli.forecast import show_forecast

        show_forecast(run.summary, out)
    else:
        show_run(run.summary, out, has_related=run.model.assembly.has_related)


def _new_run_folder(target: str) -> Path:
    from tabwright.core.schema import unused_name

    name = re.sub(r"\W+", "_", target).strip("_").lower()[:60] or "run"
    return Path("runs", unused_name(name, [path.name for path in Path("runs").glob("*")]))
