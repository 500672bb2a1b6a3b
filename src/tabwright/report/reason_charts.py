"""The reasons for a few typical rows."""

from tabwright.core.errors import TabwrightError
from tabwright.core.formatting import percent, short_number
from tabwright.prediction.model import SupervisedModel
from tabwright.prediction.reasons.examples import typical_rows
from tabwright.report.drawing import Bar, Chart, bars


def reason_charts(model: SupervisedModel) -> list[Chart]:
    try:
        rows = typical_rows(model)
    except TabwrightError:  # A step of the user's may refuse made-up rows, and the run must still be saved.
        return []
    written = percent if model.labels else short_number
    return [
        Chart(
            f"A {row.title} case: {row.subject} is {written(row.prediction)}",
            bars(
                [
                    Bar(fact, e, "+" * (e > 0) + short_number(float(f"{e:.2g}")), muted=e < 0)
                    for fact, e in row.reasons
                ]
            ),
        )
        for row in rows
        if row.reasons
    ]
