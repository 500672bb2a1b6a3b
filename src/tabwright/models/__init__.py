"""Learners. Each fits a table of numbers, and keeps what it learned as plain data."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from tabwright.core.errors import UsageError, suggestion
from tabwright.models.learner import Baseline, Learner

# The learners and the saved records of each module, which is imported when one of them is first used.
# A new learner is named here, in `__all__`, and under `TYPE_CHECKING`.
_MODULES = {
    "bayes": ("NaiveBayes", "Likelihoods"),
    "boosting": ("Boosting", "BoostedTrees"),
    "estimator": ("Estimator",),
    "forests": ("Tree", "RandomForest", "ExtraTrees", "AdaBoost", "TreeAverage", "TreeMedian", "Trees"),
    "kernel": ("Kernel",),
    "linear": ("Linear", "Discriminant", "WeightedSum"),
    "neighbours": ("Neighbours", "NearestRows"),
    "network": ("Network", "Layers"),
    "ordered": ("Ordered", "OrderedClasses"),
    "self_training": ("SelfTraining",),
    "similarity": ("SimilarityMachine",),
    "svm": ("SVM",),
}
__all__ = [
    "SVM",
    "AdaBoost",
    "Baseline",
    "Boosting",
    "Discriminant",
    "Estimator",
    "ExtraTrees",
    "Kernel",
    "Learner",
    "Linear",
    "NaiveBayes",
    "Neighbours",
    "Network",
    "RandomForest",
    "Tree",
    "as_learner",
]

if TYPE_CHECKING:
    from tabwright.models.bayes import NaiveBayes
    from tabwright.models.boosting import Boosting
    from tabwright.models.estimator import Estimator
    from tabwright.models.forests import AdaBoost, ExtraTrees, RandomForest, Tree
    from tabwright.models.kernel import Kernel
    from tabwright.models.linear import Discriminant, Linear
    from tabwright.models.neighbours import Neighbours
    from tabwright.models.network import Network
    from tabwright.models.svm import SVM
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return define(name)

    def __dir__():
        return __all__


def define(record: str) -> Any:
    """The class of a learner or a saved predictor. Any other name imports nothing, and gives None."""
    module = next((module for module, records in _MODULES.items() if record in records), None)
    return module and getattr(import_module(f"{__name__}.{module}"), record)


@cache
def by_name() -> dict[str, Learner]:
    """What `--model` can name."""
    classes = filter(None, (define(name) for name in __all__ if name != "Estimator"))
    named = {each.name: each() for each in (Baseline, *classes)}
    return named | {
        "logistic": named["linear"],
        "ridge": named["linear"],
        "lasso": named["linear"].replace(penalty="l1"),
        "lightgbm": named["boosting"],
        "gradient_boosting": named["boosting"],
        "decision_tree": named["tree"],
        "mlp": named["network"],
        "neural_network": named["network"],
    }


def as_learner(given: Any) -> Learner:
    """A learner from its name, from a scikit-learn estimator, or as it is."""
    if isinstance(given, Learner):
        return given
    if isinstance(given, str):
        if (name := given.lower().replace("-", "_")) not in by_name():
            raise UsageError(f"There is no model named {given!r}. {suggestion(given, by_name())}")
        return by_name()[name]
    if isinstance(given, type) or not hasattr(given, "get_params"):
        raise UsageError(f"{given!r} is not a learner. Give a name, a learner or a scikit-learn estimator.")
    return define("Estimator")(estimator=given)
