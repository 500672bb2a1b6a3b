"""A run in MLflow: its options, scores and report, and its model as a `pyfunc` that holds no pickle."""

import math
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from tabwright.api.folder import DESIGN_FILE, MODEL_FILE, SUMMARY_FILE
from tabwright.api.load import load
from tabwright.api.run import Run
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.formatting import as_json

try:
    import mlflow
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
    from mlflow.types.schema import AnyType
except ImportError:
    raise TabwrightError("MLflow takes an extra. Install it with: pip install 'tabwright[mlflow]'") from None

__all__ = ["log_run", "save_model"]


def log_run(run: Run, name: str = "model", **options: Any) -> Any:
    """Log to the active MLflow run, or to a new one. The result's `model_uri` is what MLflow loads.

    `options`, such as `registered_model_name`, go to `mlflow.pyfunc.log_model`.
    """
    with _as_pyfunc(run) as model, nullcontext() if mlflow.active_run() else mlflow.start_run():
        summary = run.summary
        given = summary.provenance.options if summary.provenance else {}
        mlflow.log_params({**given, "target": summary.target, "task": summary.task, "metric": summary.metric})
        scores = {
            f"{part}_{metric}{end}": value
            for part, found in (("test", summary.test), ("baseline", summary.baseline))
            for metric, each in found.items()
            for end, value in (("", each.value), ("_low", each.low), ("_high", each.high))
        }
        mlflow.log_metrics({re.sub(r"[^\w.]+", "_", k): v for k, v in scores.items() if math.isfinite(v)})
        # Not the run folder, whose list of suspect labels names training rows.
        texts = {"report.html": run.report(), SUMMARY_FILE: as_json(summary), DESIGN_FILE: run.recipe_text}
        for file, text in texts.items():
            mlflow.log_text(text, file)
        return mlflow.pyfunc.log_model(name=name, **model | options)


def save_model(run: Run, path: str | PathLike[str], **options: Any) -> None:
    """Write a folder that `mlflow.pyfunc.load_model` opens. `options` go to `mlflow.pyfunc.save_model`."""
    with _as_pyfunc(run) as model:
        mlflow.pyfunc.save_model(str(path), **model | options)


@contextmanager
def _as_pyfunc(run: Run) -> Iterator[dict[str, Any]]:
    if not isinstance(run, Run):
        raise UsageError(
            "MLflow takes a model that predicts a target from each row's columns, as train gives."
        )
    needed = [column.name for column in run.needed_columns]
    # Any type, since the model reads values as training did, and MLflow would refuse 3 for 3.0.
    anything = AnyType()  # type: ignore[no-untyped-call]
    columns = [
        ColSpec(anything, name, required=name in needed) for name in dict.fromkeys([*run.model.keys, *needed])
    ]
    outputs = run.empty_prediction().schema
    kinds = {name: ColSpec("double" if t.is_float() else anything, name) for name, t in outputs.items()}
    with tempfile.TemporaryDirectory() as folder:
        run.save(file := Path(folder, MODEL_FILE))
        yield {
            "loader_module": __name__,
            "data_path": str(file),
            "signature": ModelSignature(
                Schema(list(columns)),
                Schema(list(kinds.values())),
                ParamSchema([ParamSpec("reasons", "long", 0)]),
            ),
            "pip_requirements": [f"tabwright[mlflow]=={version('tabwright')}"],
        }


class _Pyfunc:
    def __init__(self, run: Run) -> None:
        self.run = run

    def get_raw_model(self) -> Run:
        return self.run

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> Any:
        return self.run.predict(model_input, **params or {})


def _load_pyfunc(path: str) -> _Pyfunc:
    """MLflow calls this by its name."""
    return _Pyfunc(load(path, Run))
