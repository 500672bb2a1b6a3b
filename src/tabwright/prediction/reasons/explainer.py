"""A model's contributions for rows, and each row's largest ones as reasons."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from tabwright.core.frames import only
from tabwright.core.schema import namer
from tabwright.core.stats import Floats
from tabwright.prediction.ensemble import Ensemble
from tabwright.prediction.model import SupervisedModel
from tabwright.prediction.reasons.background import Source, draw_rows, sources_of
from tabwright.prediction.reasons.shapley import Pool, Positions, Shapley, in_blocks, stacked
from tabwright.prediction.reasons.wording import Wording

_ROUNDING = 1e-14


def scores(model: SupervisedModel, frame: pl.DataFrame) -> Floats:
    """The prediction, or the log-odds of the positive class or of each class."""
    return _as_scores(model, model.predicted(frame))


def _as_scores(model: SupervisedModel, predicted: Floats) -> Floats:
    if not model.labels:
        return predicted
    odds = np.log(predicted / (predicted @ (1 - np.eye(predicted.shape[1]))))
    return odds if model.decision.positive is None else odds[:, [model.decision.positive]]


def explained(model: SupervisedModel, frame: pl.DataFrame) -> tuple[Floats, Positions]:
    """The score that is explained in each row, and which of the model's scores that is."""
    predicted = model.predicted(frame)
    outputs = model.decision.classes_of(predicted) * (len(model.labels) > 2)
    return _as_scores(model, predicted)[np.arange(frame.height), outputs], outputs


class Explainer:
    """It learns about the model on first use, so keep it for further rows."""

    def __init__(self, model: SupervisedModel) -> None:
        self.model = model
        self._fitted: dict[Ensemble, Shapley] = {}

    @cached_property
    def sources(self) -> list[Source]:
        return sources_of(self.model)

    def contributions(self, frame: pl.DataFrame) -> pl.DataFrame:
        """For assembled rows."""
        values, base, _ = self._shapley(frame)
        names = [source.name for source in self.sources]
        return pl.DataFrame({**dict(zip(names, values.T, strict=True)), namer(names)("base"): base})

    def reasons(self, frame: pl.DataFrame, count: int) -> pl.DataFrame:
        """`reason_1`, `effect_1`, `why_1` and so on, largest first. A column with no effect is no reason."""
        values, _, outputs = self._shapley(frame)
        ranked = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :count]
        effects = np.take_along_axis(values, ranked, axis=1)
        ranked[effects == 0] = -1
        names, words = np.full(ranked.shape, None), np.full(ranked.shape, None)
        wording = Wording(self.model)
        for place, source in enumerate(self.sources):
            at = np.nonzero(ranked == place)
            rows, effect, output = frame[at[0]], effects[at], outputs[at[0]]
            facts = wording.facts(source, rows, self._leading_inputs(source, rows, effect, output))
            names[at] = source.name
            words[at] = [
                f"{fact}, which {wording.effect(e, o)}"
                for fact, e, o in zip(facts, effect, output, strict=True)
            ]
        columns = []
        for rank in range(ranked.shape[1]):
            effect = np.where(ranked[:, rank] < 0, np.nan, effects[:, rank])
            columns += [
                pl.Series(f"reason_{rank + 1}", names[:, rank].tolist(), pl.String),
                pl.Series(f"effect_{rank + 1}", effect, nan_to_null=True).round_sig_figs(4),
                pl.Series(f"why_{rank + 1}", words[:, rank].tolist(), pl.String),
            ]
        return pl.DataFrame(columns or None, height=frame.height)

    def reliance(self) -> dict[str, float]:
        """Each source's share of how far made-up rows' predictions move when its value is drawn anew."""
        if not (width := len(self.sources)):
            return {}
        pool, random = Pool.of_background(self.sources), np.random.default_rng(0)
        rows, others = (draw_rows(self.sources, max(6000 // width, 50), random) for _ in range(2))
        picks = np.concatenate([rows, *(np.where(np.arange(width) == i, others, rows) for i in range(width))])
        found = in_blocks(lambda some: scores(self.model, pool.rows(some)), picks).reshape(width + 1, -1)
        moves = np.abs(found[1:] - found[0]).mean(axis=1)
        return {s.name: float(move / (moves.sum() or 1)) for s, move in zip(self.sources, moves, strict=True)}

    def _shapley(self, frame: pl.DataFrame) -> tuple[Floats, Floats, Positions]:
        values = np.zeros((frame.height, len(self.sources)))
        if not frame.height:
            return values, np.empty(0), np.empty(0, np.intp)
        score, outputs = explained(self.model, frame)
        base = score.copy()
        for rows, ensemble, _ in self.model.parts(frame) if self.sources else ():
            if ensemble not in self._fitted:  # A made-up date must not hand a row to the other ensemble.
                alone = replace(self.model, ensemble=ensemble, within=None)
                self._fitted[ensemble] = Shapley(partial(scores, alone), self.sources)
            values[rows], base[rows] = self._fitted[ensemble](frame[rows], score[rows], outputs[rows])
        values[np.abs(values) <= _ROUNDING * (np.abs(score) + np.abs(base))[:, None]] = 0
        return values, base, outputs

    def _leading_inputs(
        self, source: Source, rows: pl.DataFrame, effects: Floats, outputs: Positions
    ) -> Positions:
        """Which of a source's inputs to name: the one whose typical value would undo most of the effect."""
        if len(source.shown) == 1 or not rows.height:
            return np.zeros(rows.height, np.intp)
        without = []
        for name in source.shown:
            typical = stacked(only(source.typical, [name]), only(rows.clear(), [name]))
            changed = rows.with_columns(typical[np.zeros(rows.height, np.intp)])
            without.append(scores(self.model, changed)[np.arange(rows.height), outputs])
        return (np.array(without) * np.sign(effects)).argmin(axis=0)
