"""A reason in words: the row's own value, what is typical, and what that does to the prediction."""

import unicodedata
from datetime import datetime, time
from typing import Any

import polars as pl

from tabwright.core.formatting import short_number
from tabwright.prediction.model import SupervisedModel
from tabwright.prediction.reasons.background import Source
from tabwright.prediction.reasons.shapley import Positions

_LONGEST = 60
_TYPED_DIGITS = 9


def rough(value: Any) -> Any:
    """A made-up number, without its meaningless digits. A year keeps all four."""
    is_fine = isinstance(value, float) and (value % 1 or 10_000 <= abs(value) < 1e15)
    return float(f"{value:.3g}") if is_fine else value


class Wording:
    def __init__(self, model: SupervisedModel) -> None:
        self.model, format = model, model.assembly.format
        self.units = {c.name: "s" if c.duration else c.unit for c in format.columns} if format else {}

    def facts(self, source: Source, rows: pl.DataFrame, inputs: Positions) -> list[str]:
        """Such as `tenure is 2 (typically 29)`. `inputs` says which of the source's to name in each row."""
        facts = [""] * rows.height
        for place, name in enumerate(source.shown):
            typical, chosen = source.typical.get_column(name)[0], (inputs == place).nonzero()[0]
            is_amount = isinstance(typical, float)
            usual = self.value(name, rough(typical))
            for row, value in zip(chosen, rows.get_column(name).alias("").gather(chosen), strict=True):
                own = self.value(name, value)
                facts[row] = f"{name} is {own}" + f" (typically {usual})" * (is_amount and own != usual)
        return facts

    def value(self, name: str, value: Any) -> str:
        if value is None:
            return "missing"
        if isinstance(value, bool):
            return (self.model.assembly.outputs[name].words or ("no", "yes"))[value]
        if isinstance(value, datetime):
            return f"{value:%Y-%m-%d}" + f" {value:%H:%M %Z}".rstrip() * (value.time() != time())
        if not isinstance(value, int | float):
            text = " ".join(str(value).split())
            return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"
        is_typed = float(f"{value:.{_TYPED_DIGITS}g}") == value or (value % 1 == 0 and abs(value) < 1e15)
        number = f"{value:{',' * (abs(value) >= 10_000)}.15g}" if is_typed else short_number(value)
        unit = self.units.get(name, "")
        if unit and unicodedata.category(unit[-1]) == "Sc":
            return unit + number
        return f"{number}{' ' * (unit not in ('', '%'))}{unit}"

    def effect(self, effect: float, output: int) -> str:
        way = "raises" if effect > 0 else "lowers"
        return f"{way} {self.subject(output)}" + f" by {short_number(rough(abs(effect)))}" * (
            not self.model.labels
        )

    def subject(self, output: int) -> str:
        model = self.model
        if not model.labels:
            return f"the predicted {model.target.name}"
        label = model.labels[output if model.decision.positive is None else model.decision.positive]
        return f"the chance that {model.target.name} is {label}"
