"""Whether a saved model still holds, from its score on new rows."""

from typing import Literal

import numpy as np

from tabwright.core.formatting import figure
from tabwright.evaluation.confidence_intervals import Estimate

State = Literal["holds", "unclear", "worse", "broken"]
_MATTERS = 0.05


def judge(
    label: str,
    now: Estimate | None,
    then: Estimate | None,
    gain: Estimate | None,
    *,
    higher_is_better: bool = False,
    baseline: str = "a constant",
) -> tuple[State, str]:
    """The state, and a sentence. `then` is the score in training, and `gain` is that over the baseline."""
    if now is None or gain is None:
        return "unclear", f"The {label} cannot be estimated on these rows. Evaluate on more."
    scores = f"its {label} is {figure(now.value)}"
    is_worse = False
    if then:
        scores += f", against {figure(then.value)} in training"
        better, worse = (now, then) if higher_is_better else (then, now)
        noise = np.hypot(better.high - better.value, worse.value - worse.low)
        is_worse = worse.value - better.value > max(noise, _MATTERS * abs(then.value))
    if gain.high < 0 or (is_worse and gain.low <= 0):
        return "broken", f"The model no longer holds: {scores}, and it does not beat {baseline}. Train again."
    if is_worse:
        return "worse", f"The model has become worse: {scores}. It still beats {baseline}, but train again."
    if gain.low <= 0:
        return "unclear", f"On these rows the model cannot be told apart from {baseline}: {scores}."
    return "holds", f"The model holds: {scores}."
