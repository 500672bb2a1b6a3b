"""A few typical rows with their reasons, for the report. They are made up, so they disclose no one."""

from dataclasses import dataclass

import numpy as np

from tabwright.prediction.model import SupervisedModel
from tabwright.prediction.reasons.background import draw_rows, sources_of
from tabwright.prediction.reasons.explainer import explained, scores
from tabwright.prediction.reasons.shapley import Pool, sampled
from tabwright.prediction.reasons.wording import Wording, rough

_DRAWN, _SHOWN = 200, 5
_MOST_SOURCES = 150
"""A wider model would hold up its report."""
_PLACES = {"low": 0.1, "middling": 0.5, "high": 0.9}


@dataclass(frozen=True)
class Example:
    title: str
    subject: str
    prediction: float
    """The value, or the probability of the class that is explained."""
    reasons: list[tuple[str, float]]


def typical_rows(model: SupervisedModel) -> list[Example]:
    if len(model.inputs) > 4 * _MOST_SOURCES:  # Even to describe them takes a while.
        return []
    sources, wording = sources_of(model), Wording(model)
    if not 0 < len(sources) <= _MOST_SOURCES:
        return []
    pool, picks = Pool.of_background(sources), draw_rows(sources, _DRAWN, np.random.default_rng(0))
    score, outputs = explained(model, pool.rows(picks))
    chosen = np.argsort(score, kind="stable")[[int(place * _DRAWN) for place in _PLACES.values()]]
    picks, score, outputs = picks[chosen], score[chosen], outputs[chosen]
    orders = 2 * int(np.clip(400 // len(sources), 8, 32))
    values = sampled(lambda mixed: scores(model, pool.rows(mixed)), sources, picks, outputs, orders)
    # The model may list levels that a report does not.
    public = {column.name: dict(column.levels) for column in model.reference}
    examples = []
    for title, row, value, output, effects in zip(
        _PLACES, pool.rows(picks).iter_rows(named=True), score, outputs, values, strict=True
    ):
        reasons = []
        for place in np.argsort(-np.abs(effects), kind="stable")[: min(_SHOWN, np.count_nonzero(effects))]:
            name, fact = sources[place].shown[0], sources[place].name
            if len(sources[place].shown) == 1 and model.assembly.outputs[name].kind != "text":
                is_private = isinstance(row[name], str) and row[name] not in public.get(name, ())
                fact = f"{name} is {'a rarer value' if is_private else wording.value(name, rough(row[name]))}"
            reasons.append((fact, float(effects[place])))
        prediction = 1 / (1 + np.exp(-value)) if model.labels else value
        examples.append(Example(title, wording.subject(output), float(prediction), reasons))
    return examples
