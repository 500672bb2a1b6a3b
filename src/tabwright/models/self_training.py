"""Self-training: learning from unlabelled rows too, with a model's surest predictions as pseudo-labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from tabwright.core.stats import Floats
from tabwright.models.learner import Learner, Predictor, Tuned
from tabwright.models.samples import FitOptions, OutOfTime, Samples

_SHARES = (0.2, 0.4, 0.6, 0.8, 0.9, 0.95)
"""How much of the unlabelled rows each round takes in."""
_OF_TEACHER = "teacher."


class SelfTraining(Learner):
    """The teacher makes pseudo-labels, round by round, and the student learns from them and the real ones."""

    student: Any
    """The learner that makes the final model."""
    teacher: Any
    """Both are learners of one kind, whose open options are tuned apart."""

    name = "self_training"
    simplicity = 9
    tasks = ("classification",)

    @property
    def can_be_monotone(self) -> bool:
        return bool(self.student.can_be_monotone)

    @classmethod
    def of(cls, learner: Learner) -> Self:
        return cls(student=learner, teacher=learner)

    def settled(self, tuned: Sequence[Tuned], growth: float = 1.0) -> Self:
        teachers = [
            {name.removeprefix(_OF_TEACHER): v for name, v in each.items() if name.startswith(_OF_TEACHER)}
            for each in tuned
        ]
        students = [
            {name: v for name, v in each.items() if not name.startswith(_OF_TEACHER)} for each in tuned
        ]
        return self.replace(
            teacher=self.teacher.settled(teachers, growth), student=self.student.settled(students, growth)
        )

    def fit(self, rows: Samples, fit_options: FitOptions) -> tuple[Predictor, Tuned]:
        return self.fit_beside(rows, rows.x[:0], fit_options)

    def fit_beside(
        self, rows: Samples, unlabelled: Floats, fit_options: FitOptions
    ) -> tuple[Predictor, Tuned]:
        if not len(unlabelled) or np.ptp(rows.y) == 0:
            return self.student.fit(rows, fit_options)
        if self.student.open_options() and not fit_options.can_tune:
            # Left to itself, the student would hold out pseudo-labels and be tuned on them.
            return self._tune_then_fit(
                rows, fit_options, lambda own, some, how: own.fit_beside(some, unlabelled, how)
            )
        predictor, first = self.teacher.fit(rows, fit_options)
        teacher, later = self.teacher.settled([first]), replace(fit_options, validation=rows)
        for share in _SHARES[:-1]:
            if fit_options.is_spent:
                raise OutOfTime
            predictor = teacher.fit(_with_pseudo_labels(rows, unlabelled, predictor, share), later)[0]
        predictor, tuned = self.student.fit(
            _with_pseudo_labels(rows, unlabelled, predictor, _SHARES[-1]), fit_options
        )
        return predictor, {**tuned, **{_OF_TEACHER + name: value for name, value in first.items()}}


def _with_pseudo_labels(rows: Samples, unlabelled: Floats, predictor: Predictor, share: float) -> Samples:
    """The surest predictions of each class, in the real labels' proportions, so that no class takes over."""
    chances = predictor.predict(unlabelled)
    predicted = chances.argmax(axis=1)
    others = np.where(np.arange(rows.classes) == predicted[:, None], 0, chances).sum(axis=1)
    quotas = np.round(share * len(unlabelled) * rows.constant()).astype(int)
    surest = np.argsort(others, kind="stable")
    taken = np.concatenate([surest[predicted[surest] == label][:quota] for label, quota in enumerate(quotas)])
    return replace(
        rows,
        x=np.vstack([rows.x, unlabelled[taken]]),
        y=np.concatenate([rows.y, predicted[taken]]),
        weight=np.concatenate([rows.weight, 1 - others[taken]]),
    )
