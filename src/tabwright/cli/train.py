"""`tabwright train`."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from tabwright.cli.framing import planning_options, splitting_options
from tabwright.cli.groups import takes
from tabwright.cli.options import AsJson, Data, Overwrite, option
from tabwright.cli.reading import reading_options
from tabwright.core.errors import UsageError
from tabwright.io.options import ReadOptions

_MODELS = (
    "linear, lasso, discriminant, naive_bayes, knn, tree, random_forest, extra_trees, adaboost, boosting, "
    "svm, kernel, network, baseline"
)
_METRICS = (
    "log_loss (the default), brier, roc_auc, pr_auc, accuracy, balanced_accuracy, precision, recall, f1 or "
    "cost; for a number, rmse (the default), mse, mae or r2."
)


@takes(planning=planning_options, splitting=splitting_options, reading=reading_options)
def train(
    data: Data,
    reading: ReadOptions,
    planning: dict[str, Any],
    splitting: dict[str, Any],
    target: Annotated[str, option("--target", "COL", "The column to predict.")],
    out: Annotated[
        Path | None, option("--out", "DIR", "The run folder. By default, a new one in runs/.")
    ] = None,
    budget: Annotated[
        float, option("--budget", "SECONDS", "Time for the whole job. The default is 60.")
    ] = 60,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    metric: Annotated[str | None, option("--metric", "NAME", _METRICS, "Scoring")] = None,
    positive: Annotated[
        str | None, option("--positive", "CLASS", "The class that is sought.", "Scoring")
    ] = None,
    cost: Annotated[
        str | None, option("--cost", "FP:FN", "The costs of a false alarm and of a miss.", "Scoring")
    ] = None,
    threshold: Annotated[
        float | None,
        option("--threshold", "P", "Predict the positive class from this probability.", "Scoring"),
    ] = None,
    test: Annotated[
        str | None, option("--test", "FILE", "Score on these labelled rows, and seal none.", "Scoring")
    ] = None,
    independent: Annotated[
        bool,
        option(
            "--independent", None, "New rows are drawn like these: do not score by time or group.", "Scoring"
        ),
    ] = False,
    model: Annotated[
        list[str] | None, option("--model", "NAME", f"Choose among these only: {_MODELS}.", "Search")
    ] = None,
    member: Annotated[
        str | None,
        option(
            "--member", "NAME", "Ship one candidate, or best or simplest, in place of the blend.", "Search"
        ),
    ] = None,
    candidates: Annotated[
        int | None,
        option(
            "--candidates", "N", "Try N candidates with no clock, so that the run repeats exactly.", "Search"
        ),
    ] = None,
    threads: Annotated[
        int | None, option("--threads", "N", "By default, one for each core.", "Search")
    ] = None,
    keep_rows: Annotated[
        bool,
        option("--keep-rows", None, "Let the model hold training rows and rare levels.", "Responsible use"),
    ] = False,
    use: Annotated[
        str | None,
        option("--use", "PURPOSE", "Such as hiring: gives the likely EU AI Act tier.", "Responsible use"),
    ] = None,
    sensitive: Annotated[
        list[str] | None,
        option("--sensitive", "COL", "Compare errors between this column's groups.", "Responsible use"),
    ] = None,
) -> None:
    """Find a good model, score it honestly and save it."""
    from tabwright.api.folder import check_run_folder
    from tabwright.cli.terminal import progress_bar
    from tabwright.core import formatting as plain

    costs = _costs(cost)
    if out:
        check_run_folder(out, "train", overwrite, planning["recipe"])
    with progress_bar() as progress:
        from tabwright.api.train import train
        from tabwright.cli.results import show_run

        run = train(
            data,
            target,
            progress=progress,
            read=asdict(reading),
            budget=budget,
            **planning,
            **splitting,
            metric=metric,
            positive=positive,
            cost=costs,
            threshold=threshold,
            test=test,
            independent=independent,
            model=model,
            member=member,
            candidates=candidates,
            threads=threads,
            keep_rows=keep_rows,
            use=use,
            sensitive=sensitive or (),
        )
        out = out or _new_run_folder(target)
        run.save(out, overwrite=overwrite)
    if as_json:
        print(plain.as_json(run.summary), end="")
    else:
        show_run(run.summary, out)


def _costs(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        false_positive, false_negative = map(float, text.split(":"))
    except ValueError:
        raise UsageError(f"--cost takes two numbers, such as 1:5, not {text!r}.") from None
    return false_positive, false_negative


def _new_run_folder(target: str) -> Path:
    from tabwright.core.schema import unused_name

    name = re.sub(r"\W+", "_", target).strip("_").lower()[:60] or "run"
    return Path("runs", unused_name(name, [path.name for path in Path("runs").glob("*")]))
