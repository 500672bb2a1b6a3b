"""The rule that turns probabilities into a class."""

import numpy as np
from numpy.typing import NDArray

from tabwright.core.record import Record
from tabwright.core.stats import Floats


class Decision(Record):
    positive: int | None = None
    """With two classes, the position of the one that is sought."""
    threshold: float = 0.5
    costs: tuple[float, float] | None = None
    """Of a false positive and of a false negative."""
    balance: tuple[float, ...] | None = None
    """With more classes, a factor for each class's probability."""

    def classes_of(self, probabilities: Floats) -> NDArray[np.intp]:
        if self.positive is None:
            return (probabilities if self.balance is None else probabilities * self.balance).argmax(axis=1)
        return np.where(probabilities[:, self.positive] >= self.threshold, self.positive, 1 - self.positive)
