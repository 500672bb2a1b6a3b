"""Leaving out the features of related tables that new rows do not need, and the work behind them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from tabwright.core.operations import Across
from tabwright.core.schema import Schema
from tabwright.recipe.stage import Stage
from tabwright.recipe.table_origins import TableOrigin
from tabwright.steps.helpers.join_step import LinkStep


def related_features(
    stages: Sequence[Stage], origins: Mapping[str, TableOrigin], outputs: Schema
) -> set[str]:
    made = {each.column.name for stage in stages if _joins_related(stage, origins) for each in stage.state}
    return {column.name for column in outputs.features if column.name in made}


def without_unused(
    stages: Sequence[Stage], origins: Mapping[str, TableOrigin], outputs: Collection[str]
) -> tuple[Sequence[Stage], Mapping[str, TableOrigin]]:
    """The stages and the tables, making only what these outputs need."""
    wanted: dict[str, set[str]] = defaultdict(set)

    def pruned(stages: Sequence[Stage], live: set[str]) -> tuple[Stage, ...]:
        kept = []
        for stage in reversed(stages):
            if _joins_related(stage, origins):
                stage = replace(stage, state=tuple(each for each in stage.state if each.column.name in live))
                if not stage.state:
                    continue
            for table in stage.operation.tables if isinstance(stage.operation, Across) else ():
                if isinstance(stage.step, LinkStep):
                    wanted[table] |= stage.step.columns_read(stage.state)
                elif table in origins:
                    wanted[table].update(origins[table].prepared.names)
            live.update(stage.reads)
            kept.append(stage)
        return tuple(reversed(kept))

    stages, narrowed = pruned(stages, set(outputs)), {}
    for name, origin in reversed(list(origins.items())):
        if name in wanted:
            narrowed[name] = replace(origin, stages=pruned(origin.stages, wanted[name]))
    return stages, dict(reversed(narrowed.items()))


def _joins_related(stage: Stage, origins: Mapping[str, TableOrigin]) -> bool:
    return isinstance(step := stage.step, LinkStep) and step.table in origins and origins[step.table].related
