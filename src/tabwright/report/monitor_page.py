"""The page of `monitor`."""

from tabwright.analysis.monitoring import Checks
from tabwright.core.formatting import figure
from tabwright.evaluation.confidence_intervals import Estimate
from tabwright.evaluation.metrics import metric_named
from tabwright.report.drawing import Bar, Chart, bars
from tabwright.report.templating import templates


def render(checks: Checks) -> str:
    def bar(name: str, score: Estimate | None, muted: bool = False) -> list[Bar]:
        return [Bar(name, score.value, figure(score.value), (score.low, score.high), muted)] if score else []

    charts, training = [], bar("in training", checks.expected, muted=True)
    if found := checks.evaluation:
        metric = metric_named(checks.metric, checks.classes)
        title = f"{metric.label[:1].upper()}{metric.label[1:]}"
        note = f"{'Higher' if metric.higher_is_better else 'Lower'} is better. A line is a 95% interval."
        now = bar("now", found.test.get(metric.name))
        constant = bar("a constant, now", found.baseline.get(metric.name), muted=True)
        charts.append(Chart(title, bars([*now, *training, *constant]), note))
        if checks.periods:
            periods = [each for period in checks.periods for each in bar(period.name, period.score)]
            charts.append(Chart(f"{title} by {checks.time}", bars([*training, *periods])))
    return templates().get_template("monitor.html").render(checks=checks, charts=charts)
