"""Files of earlier format versions, rewritten as the current one before any record is built."""

from typing import Any

_RENAMED_IN_2 = {
    "Brought": "JoinedColumn",
    "Deck": "DonorValues",
    "Dice": "HashSampler",
    "Face": "HashedColumn",
}


def migrated(content: dict[str, Any], version: int) -> dict[str, Any]:
    if version < 2:
        content["records"] = [(_RENAMED_IN_2.get(name, name), fields) for name, fields in content["records"]]
    return content
