"""Candidates for one set of training rows: the portfolio's or the user's, each with a whole recipe."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tabwright.automl import portfolio
from tabwright.automl.portfolio import Design
from tabwright.automl.racing import Weights
from tabwright.automl.screening import CandidateBuilder
from tabwright.automl.self_training import self_training_pair
from tabwright.evaluation.candidate import Candidate
from tabwright.models import Learner, as_learner

_REPEATS_TO_GIVE_UP = 30


class Proposals:
    """Gives the race its next candidate: the portfolio's first, and then variations of those that help."""

    def __init__(self, builder: CandidateBuilder, models: object, most: int | None) -> None:
        self.builder, self.data = builder, builder.data
        listed = [] if models is None else list(models) if isinstance(models, list | tuple) else [models]
        self.named = [portfolio.constrained(as_learner(each), self.data) for each in listed]
        # Learners given as objects are used as they are. Those given by name are tuned.
        self.fixed = [
            learner for learner, given in zip(self.named, listed, strict=True) if not isinstance(given, str)
        ]
        # Each further candidate is another chance to overfit the folds, so few rows allow few candidates.
        self.most = most or 14 + len(self.data) // 12
        self.random = np.random.default_rng(builder.seed)
        self.designs: dict[str, Design] = {}
        self.seen: set[str] = set()
        self.names: Counter[str] = Counter()
        self.count = 0  # Baselines are not counted.
        pair = self_training_pair(self.data, self.named, self.fixed)
        self.most += len(pair) - (bool(pair) and bool(self.named))
        self.opening = self._opening([*pair, *self.named])

    def _opening(self, required: Sequence[Learner]) -> Iterator[tuple[Design, bool]]:
        """The first designs, and whether each has to run."""
        yield from (((portfolio.usual_preprocessing(learner), learner), True) for learner in required)
        if not self.named:
            yield from (((portfolio.SMOOTH, baseline()), True) for baseline in portfolio.BASELINES)
            designs = portfolio.opening(self.data, bool(self.builder.planner.groupings))
            yield from ((design, place < min(2, self.most)) for place, design in enumerate(designs))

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
        candidate = self.builder.candidate(name, *design)
        if (key := repr((candidate.steps, candidate.learner))) in self.seen:
            return None
        self.seen.add(key)
        self.names[family] += 1
        self.count += not is_baseline
        self.designs[name] = design
        return replace(candidate, is_baseline=is_baseline)
