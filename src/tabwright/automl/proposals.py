"""Candidates for one set of training rows: the portfolio's or the user's, each with a whole recipe."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from tabwright.automl import portfolio
from tabwright.automl.portfolio import Design
from tabwright.automl.racing import Weights
from tabwright.automl.self_training import self_training_pair
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.dataset import Dataset
from tabwright.models import Boosting, Learner, as_learner
from tabwright.preparation.assembly import Assembled
from tabwright.preparation.planner import Choice, Planner, PreprocessingOptions, many_levelled
from tabwright.recipe.order import check_order

_REPEATS_TO_GIVE_UP = 30


class Designer:
    """Turns a style and a learner into a candidate."""

    def __init__(self, data: Dataset, assembled: Assembled, seed: int) -> None:
        self.data, self.seed, self.is_automatic = data, seed, assembled.automatic
        self.all_rows = assembled.fitting
        reasons = assembled.recipe.reasons[assembled.steps_done :] if assembled.recipe else ()
        self.own = [Choice(*pair) for pair in zip(assembled.steps_to_do, reasons, strict=True)]
        # Encodings have to come before rebalancing.
        self.finish_at = next((i for i, own in enumerate(self.own) if own.step.rebalances), len(self.own))

    @cached_property
    def planner(self) -> Planner:
        done = self.data.fitting(self.seed).through([own.step for own in self.own[: self.finish_at]])
        crowded = None
        if self.data.shareable:  # The final fit sees more rows, and so perhaps more levels.
            crowded = {*many_levelled(self.all_rows.table.frame, self.all_rows.schema)}
        return Planner(
            done.table.frame,
            done.schema,
            finishing=not self.is_automatic,
            crowded=crowded,
            after_steps=bool(self.own),
        )

    def candidate(self, name: str, style: PreprocessingOptions, learner: Learner) -> Candidate:
        planned = self.planner.plan(style if self.is_automatic else portfolio.DENSE, self.data.classes)
        choices = [*self.own[: self.finish_at], *planned, *self.own[self.finish_at :]]
        check_order([choice.step for choice in choices])
        return Candidate(name, [c.step for c in choices], learner, [c.reason for c in choices])

    def probe(self) -> Candidate:
        """A quick model that can memorise, for testing whether a split lets it."""
        rounds = 80 if self.data.classes <= 4 else 20
        return self.candidate(
            "probe",
            portfolio.TREES,
            Boosting(rounds=rounds, learning_rate=0.1, leaves=20, min_leaf=5, l2=3.0),
        )


class Proposals:
    """Gives the race its next candidate: the portfolio's first, and then variations of those that help."""

    def __init__(self, designer: Designer, models: object, most: int | None) -> None:
        self.designer, self.data = designer, designer.data
        listed = [] if models is None else list(models) if isinstance(models, list | tuple) else [models]
        self.named = [as_learner(each) for each in listed]
        # Learners given as objects are used as they are. Those given by name are tuned.
        self.fixed = [
            learner for learner, given in zip(self.named, listed, strict=True) if not isinstance(given, str)
        ]
        # Each further candidate is another chance to overfit the folds, so few rows allow few candidates.
        self.most = most or 14 + len(self.data) // 12
        self.random = np.random.default_rng(designer.seed)
        self.designs: dict[str, Design] = {}
        self.seen: set[str] = set()
        self.names: Counter[str] = Counter()
        self.count = 0
        pair = self_training_pair(self.data, self.named, self.fixed)
        self.most += len(pair) - (bool(pair) and bool(self.named))
        self.opening = chain(
            (((portfolio.usual_style(learner), learner), True) for learner in pair), self._opening()
        )

    def _opening(self) -> Iterator[tuple[Design, bool]]:
        if self.named:
            yield from (((portfolio.usual_style(learner), learner), True) for learner in self.named)
            return
        yield from (((portfolio.DENSE, baseline()), True) for baseline in portfolio.BASELINES)
        planner = self.designer.planner
        for place, design in enumerate(
            portfolio.opening(self.data, len(self.data.schema.features), bool(planner.groupings))
        ):
            yield design, place < min(2, self.most)

    def __call__(self, weights: Weights) -> Candidate | None:
        parents = [t for t in weights if weights[t] and self.designs[t.candidate.name][1] not in self.fixed]
        for _ in range(_REPEATS_TO_GIVE_UP):
            design, required = next(self.opening, (None, False))
            if not required and self.count >= self.most:
                return None
            if design is None and not parents:
                return None
            if design is None:
                chances = np.array([weights[parent] for parent in parents])
                parent = parents[self.random.choice(len(parents), p=chances / chances.sum())]
                design = portfolio.varied(self.designs[parent.candidate.name], self.data, self.random)
            if candidate := self._if_new(design):
                return replace(candidate, is_required=required)
        return None

    def _if_new(self, design: Design) -> Candidate | None:
        family, is_baseline = design[1].name, isinstance(design[1], portfolio.BASELINES)
        if is_baseline and self.names[family]:
            return None
        name = f"{family}_{self.names[family] + 1}" if self.names[family] else family
        candidate = self.designer.candidate(name, *design)
        if (key := repr((candidate.steps, candidate.learner))) in self.seen:
            return None
        self.seen.add(key)
        self.names[family] += 1
        self.count += not is_baseline
        self.designs[name] = design
        return replace(candidate, is_baseline=is_baseline)
