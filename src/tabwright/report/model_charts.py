"""The charts of a model."""

from collections.abc import Iterator, Sequence

from tabwright.analysis.diagnosis import CurvePoint, Diagnosis
from tabwright.analysis.error_analysis import Residuals
from tabwright.analysis.partial_dependence import Effect
from tabwright.analysis.summary import Summary
from tabwright.core.errors import counted
from tabwright.core.formatting import figure, percent, short_number
from tabwright.evaluation.curves import OperatingPoint
from tabwright.evaluation.metrics import metric_named
from tabwright.profiling.columns import ColumnProfile
from tabwright.report.drawing import COLOURS, GREY, Bar, Chart, Plot, Points, bars
from tabwright.report.templating import part

Named = Iterator[tuple[str, Chart]]
_MOST_CLASSES = 12
_MARK = COLOURS[1]


def model_charts(run: Summary) -> dict[str, Chart]:
    charts = dict(_calibration(run))
    if run.curves.confusion:
        charts["confusion"] = _confusion(run)
    charts |= _ranking(run, run.curves.operating_points)
    charts |= _by_decile(run)
    if run.residuals:
        charts |= _residuals(run.residuals)
    if run.diagnosis:
        charts |= _diagnosis(run, run.diagnosis)
    if run.profile:
        charts |= {f"effect:{e.column}": _effect(run, e, run.profile.by_name[e.column]) for e in run.effects}
    if run.segments:
        charts["segments"] = _segments(run)
    return charts


def chosen_point(run: Summary) -> int:
    """The position of the model's own threshold among the operating points."""
    return [point.threshold for point in run.curves.operating_points].index(run.threshold or 0.0)


def _confusion(run: Summary) -> Chart:
    matrix, note = run.curves.confusion, "Shaded by the share of each actual class."
    if run.positive is not None:
        positive = run.classes.index(run.positive)
        order = [1 - positive, positive]
        kinds = [["true negatives", "type I errors"], ["type II errors", "true positives"]]
        note = f"For {run.positive!r}, a type I error is a false positive, and a type II a false negative."
    else:
        order = sorted(sorted(range(len(matrix)), key=lambda k: -sum(matrix[k]))[:_MOST_CLASSES])
        kinds = [[""] * len(order)] * len(order)
        note += f" The {len(order)} commonest of {len(matrix):,} classes." if len(order) < len(matrix) else ""
    cells = [
        [
            (matrix[i][j], matrix[i][j] / (sum(matrix[i]) or 1), kind)
            for j, kind in zip(order, row, strict=True)
        ]
        for i, row in zip(order, kinds, strict=True)
    ]
    return Chart("Confusion matrix", part("confusion", [run.classes[k] for k in order], cells), note)


def _ranking(run: Summary, points: Sequence[OperatingPoint]) -> Named:
    if not points:
        return
    positives, negatives = points[0].true_positives, points[0].false_positives  # At a threshold of 0.
    if not (positives and negatives):
        return
    roc = [(p.false_positives / negatives, p.true_positives / positives) for p in points]
    precise = [(0.0, 1.0)]
    for p in reversed(points):
        called = p.true_positives + p.false_positives
        precise.append((p.true_positives / positives, p.true_positives / called if called else 1.0))
    share = positives / (positives + negatives)
    plot = _rates("false positive rate", "true positive rate", chance=[(0, 0), (1, 1)])
    yield "roc", _curve(run, "roc_auc", "ROC curve", plot, [*roc, (0, 0)])
    plot = _rates("recall", "precision", chance=[(0, share), (1, share)])
    yield "precision_recall", _curve(run, "pr_auc", "Precision-recall curve", plot, precise[::-1])


def _by_decile(run: Summary) -> Named:
    if not (deciles := run.curves.deciles):
        return
    lifts = [Bar(f"{10 * k}% to {10 * k + 10}%", d.lift, f"{d.lift:.1f}×") for k, d in enumerate(deciles)]
    note = f"With rows ranked by probability: how much commoner {run.positive!r} is than in all rows."
    yield "lift", Chart("Lift by decile", bars(lifts), note)
    gains = [Bar(f"top {10 * k}%", d.gain, percent(d.gain)) for k, d in enumerate(deciles, start=1)]
    note = f"The share of all {run.positive!r} rows that you reach by going this far down the ranking."
    yield "gains", Chart("Gains by decile", bars(gains, 1), note)


def _rates(x: str, y: str, chance: Points) -> Plot:
    return Plot(x, y, write_x=percent, write_y=percent).including((0, 0), (1, 1)).line(chance, GREY, "chance")


def _curve(run: Summary, metric: str, title: str, plot: Plot, curve: list[tuple[float, float]]) -> Chart:
    """The slider moves the mark along the curve, which has a vertex for each threshold, in order."""
    plot.line(curve, COLOURS[0], "model").dots([curve[chosen_point(run)]], _MARK, "threshold", 6)
    note = f"The area under it is {figure(run.test[metric].value)}." if metric in run.test else ""
    return Chart(title, plot.drawn(title), note)


def _calibration(run: Summary) -> Named:
    points = [(each.predicted, each.observed) for each in run.curves.calibration]
    if len(points) < 2:
        return
    if run.classes:
        sought = "the likeliest class" if run.positive is None else repr(run.positive)
        plot = Plot("predicted probability", "observed share", write_x=percent, write_y=percent)
        title, ends = "Calibration", [0.0, 1.0]
        note = f"Well-calibrated probabilities of {sought} lie on the diagonal."
    else:
        plot, values = Plot("mean prediction", "mean actual value"), [v for point in points for v in point]
        title, ends = "Predicted and actual", [min(values), max(values)]
        note = "Each dot is a group of rows with similar predictions."
    plot.line(zip(ends, ends, strict=True), GREY, "perfect").line(points, COLOURS[0], "model", dots=True)
    yield "calibration", Chart(title, plot.drawn(title), note)


def _residuals(residuals: Residuals) -> Named:
    plot = Plot("actual − predicted", "rows").histogram(residuals.histogram)
    note = "Best narrow, and centred on 0."
    if beyond := residuals.histogram.beyond:
        note = f"{counted(beyond, 'row lies', 'rows lie')} beyond the axis."
    yield "residuals", Chart("Residuals", plot.drawn("Residuals"), note)
    bands, plot = residuals.bands, Plot("prediction", "actual − predicted")
    outline = [*((b.predicted, b.low) for b in bands), *((b.predicted, b.high) for b in reversed(bands))]
    plot.area(outline, COLOURS[0] + "30", "90% of rows").line([(b.predicted, 0) for b in bands], GREY)
    plot.line([(b.predicted, b.median) for b in bands], COLOURS[0], "median", dots=True)
    title, note = "Residuals by size of prediction", "Where the band is wider, the model is less sure."
    yield "residual_bands", Chart(title, plot.drawn(title), note)


def _diagnosis(run: Summary, found: Diagnosis) -> Named:
    label = metric_named(found.metric, len(run.classes)).label
    if rows := [Bar(i.column, i.share, percent(i.share)) for i in found.importance[:10] if i.share > 0]:
        note = f"Each column's share of the rise in {label} when columns are shuffled, one at a time."
        yield "importance", Chart("Feature importance (permutation)", bars(rows), note)
    if len(points := found.learning_curve) > 1:
        plot = _two_errors(Plot("training rows", label), [p.at for p in points], points)
        note = f"For the candidate {found.candidate!r}. Lower is better."
        yield "learning_curve", Chart("Learning curve", plot.drawn("Learning curve"), note)
    if len(points := found.validation_curve) > 1:
        # The values tried are far from evenly spaced, so each gets one place on the axis.
        places = list(range(len(points)))
        plot = Plot(
            f"{found.option}, from simple to complex",
            label,
            write_x=lambda at: short_number(points[int(at)].at),
        )
        body = _two_errors(plot, places, points).drawn("Validation curve", places)
        note = f"For the candidate {found.candidate!r}. Where the lines diverge, it is overfitting."
        yield "validation_curve", Chart("Validation curve", body, note)


def _two_errors(plot: Plot, places: Sequence[float], points: Sequence[CurvePoint]) -> Plot:
    plot.line(zip(places, [p.training for p in points], strict=True), COLOURS[1], "training rows", dots=True)
    plot.line(zip(places, [p.held_out for p in points], strict=True), COLOURS[0], "held-out rows", dots=True)
    return plot.including((places[0], 0))


def _effect(run: Summary, effect: Effect, column: ColumnProfile) -> Chart:
    write, several = percent if run.classes else figure, len(effect.means) > 1
    # One scale for all, so that a weak effect looks weak.
    every = [mean for each in run.effects for means in each.means.values() for mean in means]
    if effect.levels and several:
        return Chart(effect.column, part("shares", effect.levels, effect.means))
    if effect.levels:
        (means,) = effect.means.values()
        rows = [Bar(level, mean, write(mean)) for level, mean in zip(effect.levels, means, strict=True)]
        return Chart(effect.column, bars(sorted(rows, key=lambda bar: -bar.value), max(every)))
    plot = Plot(
        None,
        "probability" if run.classes else "prediction",
        write_x=column.written if column.kind in ("date", "time") else None,
        write_y=percent if run.classes else None,
    )
    for (name, means), colour in zip(effect.means.items(), COLOURS, strict=False):
        plot.line(zip(effect.values, means, strict=True), colour, name if several else "", dots=True)
    plot.including((effect.values[0], 0 if run.classes else min(every)), (effect.values[0], max(every)))
    return Chart(effect.column, plot.drawn(f"The effect of {effect.column}"))


def _segments(run: Summary) -> Chart:
    write, overall = percent if run.classes else figure, run.segments[0].overall
    rows = []
    for segment in run.segments:
        label, error = f"{segment.column}: {segment.label} ({counted(segment.rows, 'row')})", segment.error
        rows.append(Bar(label, error.value, write(error.value), (error.low, error.high)))
    rows.append(Bar("all rows", overall, write(overall), muted=True))
    note = f"{'Error rate' if run.classes else 'Mean absolute error'}, with its 95% interval."
    return Chart("Segments with the largest error", bars(rows), note)
