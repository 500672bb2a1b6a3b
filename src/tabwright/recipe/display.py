"""Recipes as a notebook shows them. Users' text is escaped."""

from collections.abc import Iterable, Sequence
from html import escape
from textwrap import shorten

from tabwright.core.errors import counted, quoted
from tabwright.recipe.stage import Stage

_MOST_ROWS = 20


def recipe_html(steps: Sequence[object], reasons: Sequence[str]) -> str:
    items = (
        f"<code>{escape(shorten(repr(step), 400))}</code><br>{escape(reason)}"
        for step, reason in zip(steps, reasons, strict=True)
    )
    return _numbered(f"Recipe of {counted(len(steps), 'step')}", items)


def fitted_html(stages: Sequence[Stage], inputs: int, features: int) -> str:
    title = f"Fitted recipe: {counted(inputs, 'column')} in, {counted(features, 'feature')} out"
    return _numbered(title, map(_stage_html, stages))


def _stage_html(stage: Stage) -> str:
    text, learned = f"<b>{escape(stage.step.title)}</b> {escape(quoted(stage.columns))}", stage.learned()
    if not learned.height:
        return text
    part = f" ({_MOST_ROWS} of {learned.height:,} rows)" if learned.height > _MOST_ROWS else ""
    table = learned.head(_MOST_ROWS)._repr_html_()
    return f"{text}<details><summary>What it learned{part}</summary>{table}</details>"


def _numbered(title: str, items: Iterable[str]) -> str:
    return f"<b>{title}</b><ol>{''.join(f'<li>{item}</li>' for item in items)}</ol>"
