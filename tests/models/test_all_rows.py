"""A learner that is given a sample, and the other rows in partitions, learns what it would from all."""

from dataclasses import replace

import numpy as np
import pytest

from tabwright.models import Boosting, Linear
from tabwright.models.ordered import Ordered
from tabwright.models.samples import FitOptions
from tests.learning_cases import InParts, samples


@pytest.mark.parametrize(
    ("learner", "kind", "directions"),
    [
        *((Linear(strength=1), kind, ()) for kind in (2, 3, "squared", "deviance", "quantile", "relative")),
        (Linear(strength=50, penalty="l1"), "squared", ()),
        (Linear(strength=1, class_weight="balanced"), 2, (1, 1, 0, 0, 0)),
        (Ordered(regressor=Linear(strength=1), ranks=(0, 1, 2), sharpness=3), 3, ()),
        (Boosting(rounds=30, learning_rate=0.2), "deviance", ()),
    ],
)
def test_it_fits_all_the_rows_as_well_as_in_memory(learner, kind, directions):
    rows = replace(samples(kind), directions=directions)
    sample = rows.take(np.arange(-1, 300))
    found, in_memory, sampled = (
        rows.loss(learner.fit(given, options)[0].predict(rows.x))
        for given, options in (
            (sample, FitOptions(all_rows=InParts(rows))),
            (rows, FitOptions()),
            (sample, FitOptions()),
        )
    )
    assert abs(found - in_memory) < 0.15 * (sampled - in_memory)
