"""`tabwright refit`."""

from pathlib import Path
from typing import Annotated

from tabwright.cli.arguments import AsJson, Data, Overwrite, Saved, option
from tabwright.cli.flags import with_flags
from tabwright.cli.terminal import progress_bar, show_json
from tabwright.options import RefitOptions


@with_flags(RefitOptions)
def refit(
    saved: Saved,
    data: Data,
    options: RefitOptions,
    out: Annotated[Path, option("--out", "DIR", "The new run's folder.")],
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Train a run's design on new rows with no search, and compare it with the old model."""
    from tabwright.api.folder import check_run_folder
    from tabwright.api.load import load
    from tabwright.api.run import Run

    old = load(saved, Run)
    check_run_folder(out, "train", overwrite)
    with progress_bar() as progress:
        from tabwright.cli.results import show_run

        run = old.refit(data, **options.given(), progress=progress)
        run.save(out, overwrite=overwrite)
    if as_json:
        show_json(run.summary)
    else:
        show_run(run.summary, out)
