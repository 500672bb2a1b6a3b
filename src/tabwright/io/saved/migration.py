"""Files of format version 1, rewritten as version 2 before any record is built.

Version 1 saved a run as one record, with its summary inside. Version 2 saves the model as a record, and the
summary as plain JSON beside it.
"""

import json
from typing import Any

_RENAMED = {
    "Brought": "JoinedColumn",
    "Clusters": "ClusterModel",
    "Deck": "DonorValues",
    "Dice": "HashSampler",
    "Face": "HashedColumn",
    "Flags": "OneHotLevels",
    "GapModel": "FillModel",
    "GapModels": "FillModels",
    "Model": "Pipeline",
    "PredictionBands": "PredictionIntervals",
    "Run": "SupervisedModel",
    "Term": "FillTerm",
    "Verdicts": "SelectedColumns",
}
_RENAMED_FIELDS = {"identifiers": "keys", "bands": "intervals", "guess": "baseline"}


def from_version_1(content: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The content, and the files beside it. Records that nothing refers to any more are never built."""
    records = [[_RENAMED.get(name, name), fields] for name, fields in content["records"]]
    content = content | {"records": records}
    root: Any = records[content["root"]["record"]] if "record" in content["root"] else [None]
    if root[0] not in ("SupervisedModel", "ClusterModel"):
        return content, {}

    def added(name: str, fields: dict[str, Any]) -> dict[str, int]:
        records.append([name, fields])
        return {"record": len(records) - 1}

    model = root[1] = {_RENAMED_FIELDS.get(name, name): value for name, value in root[1].items()}
    summary, intake = _plain(model.pop("summary"), records), records[model.pop("intake")["record"]][1]
    profile = _plain(model.pop("profile"), records) if "profile" in model else summary["profile"]
    assembly = records[intake["assembly"]["record"]][1] | {"format": intake["format"]}
    references = [_reference(column, profile["rows"]) for column in profile["columns"]] if profile else []
    model["assembly"], model["numbered"] = added("FittedRecipe", assembly), False
    model["reference"] = [added("ColumnReference", each) for each in references]
    if root[0] == "SupervisedModel":
        model["labels"], model["metric"] = summary["classes"], summary["metric"]
        summary["is_nested"] = "nested" in summary["scored_on"]  # Version 1 said so only in words.
    return content, {"summary.json": json.dumps(summary), "recipe.toml": model.pop("recipe_text")}


def _reference(column: dict[str, Any], rows: int) -> dict[str, Any]:
    found = {name: column[name] for name in ("name", "kind", "missing", "filled", "levels")} | {"rows": rows}
    if numbers := column["numbers"]:
        found |= {name: numbers[name] for name in ("percentiles", "at_or_below")}
        found["deviation"] = float(numbers["deviation"])
    return found


def _plain(value: Any, records: list[Any]) -> Any:
    """A saved value as plain JSON, in which a number that is not finite is text."""
    match value:
        case list() | {"list": _}:
            return [_plain(item, records) for item in (value["list"] if isinstance(value, dict) else value)]
        case {"record": position}:
            return {name: _plain(item, records) for name, item in records[position][1].items()}
        case {"dict": pairs}:
            return dict(zip(*_plain(pairs, records), strict=True))
        case {"float": text}:
            return text
    return value
