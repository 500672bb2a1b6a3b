"""Finding the numbers in a piece of text, each with its unit and the word that follows."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from statistics import median
from typing import NamedTuple

# Each unit's size in the family's first. `/` separates the spellings of one unit. Where a column's units fit
# several families equally, as a lone `m` does, the first family wins.
_FAMILIES = {
    "magnitude": "k/thousand 1e3, l/lac/lakh 1e5, m/mn/mil/million 1e6, cr/crore 1e7, b/bn/billion 1e9",
    "duration": "ms 1e-3, s/sec/second 1, m/min/minute 60, h/hr/hour 3600, d/day 86400, w/wk/week 604800, "
    "mo/mth/month 2629800, y/yr/year 31557600",
    "data": "b/byte 1, kb/kib 1024, mb/mib 1048576, gb/gib 1073741824, tb/tib 1099511627776",
    "length": 'mm 1e-3, cm 0.01, m/meter/metre 1, km/kilometer/kilometre 1e3, in/inch/inche/" 0.0254, '
    "ft/foot/feet/' 0.3048, yd/yard 0.9144, mi/mile 1609.344",
    "mass": "mcg/ug/µg 1e-6, mg 1e-3, g/gm/gr/gram 1, kg/kilo/kilogram 1e3, t/tonne 1e6, oz/ounce 28.349523, "
    "lb/pound 453.59237, st/stone 6350.2932",
    "area": "sqm/sqmeter/sqmetre/m² 1, sqft/sqfoot/sqfeet/ft² 0.09290304, sqyd/sqyard 0.83612736, "
    "acre 4046.8564, ha/hectare 1e4, sqkm/km² 1e6, sqmi/sqmile 2589988.1, perch 25.292853",
    "volume": "ml/cc 1e-3, cl 0.01, dl 0.1, l/ltr/liter/litre 1, floz 0.029573530, gal/gallon 3.7854118",
    "frequency": "hz 1, khz 1e3, mhz 1e6, ghz 1e9",
    "power": "w/watt 1, kw 1e3, hp/bhp 745.69987, ps/cv 735.49875",
    "energy": "j 1, kj 1e3, kcal 4184, wh 3600, kwh 3.6e6",
    "torque": "nm 1, kgm 9.80665, lbft/ftlb 1.3558179",
    "speed": "kph/kmh/kmph 1, mph 1.609344, knot 1.852",
    "bit rate": "kbps 1, mbps 1e3, gbps 1e6",
}
FAMILIES = {
    family: {
        spelling: float(unit.split()[1])
        for unit in units.split(", ")
        for name in unit.split()[0].split("/")
        for spelling in ((name, name + "s") if len(name) > 1 and name != "ms" else (name,))
    }
    for family, units in _FAMILIES.items()
}
_KNOWN = {unit for units in FAMILIES.values() for unit in units}
_NUMBER = r"(?:[0-9]{1,20}(?:\.[0-9]{1,20})?|(?<![\w.])\.[0-9]{1,20})"
_WORD = r"(?!to ?[$£€₹¥]?[0-9])[^\W\d_]+²?"
_QUANTITY = re.compile(
    rf"(?P<sign>(?<![^ (:=])[-\u2212])?[$£€₹¥]?(?P<number>{_NUMBER})"
    rf"(?: ?(?P<unit>{_WORD}|['\"%])(?: (?P<word>{_WORD}))?)?"
)
_RANGE = re.compile(r" ?(?:-|\u2013|\u2014|~|to) ?")
_SQUARE = re.compile(r"(?<![^\W\d])(sq|fl)(?:uare)?\.? ?(?=[^\W\d])")
_THOUSANDS, _DECIMAL_COMMA = re.compile(r"(?<=\d),(?=(?:\d\d,)*\d{3}(?!\d))"), re.compile(r"(?<=\d),(?=\d)")
_DOTTED_THOUSANDS = re.compile(r"(?<=\d)\.(?=\d{3}(?!\d))")
_LONGEST = 300
"""Characters. The rest of a longer cell is prose."""


class Quantity(NamedTuple):
    value: float
    unit: str = ""
    word: str = ""
    """What follows the unit, such as `ssd`."""
    starts_range: bool = False
    """Whether the next quantity is the range's upper end."""
    is_in_code: bool = False
    """Whether it follows a letter, as in `i5`."""


@lru_cache(100_000)  # Every fold and every member of an ensemble reads the same cells.
def quantities_in(cell: str, decimal_comma: bool = False) -> tuple[Quantity, ...]:
    """
    >>> [q[:3] for q in quantities_in("128GB SSD + 1,024 sq. ft")]
    [(128.0, 'gb', 'ssd'), (1024.0, 'sqft', '')]
    """
    text = _SQUARE.sub(r"\1", " ".join(cell[:_LONGEST].lower().split()))
    if decimal_comma:
        text = _DECIMAL_COMMA.sub(".", _DOTTED_THOUSANDS.sub("", text))
    else:
        text = _THOUSANDS.sub("", text)
    found: list[Quantity] = []
    end = 0
    for match in _QUANTITY.finditer(text):
        value, start = float(match["number"]), match.start()
        if (
            found
            and not found[-1].is_in_code
            and (found[-1].unit or found[-1].value <= value)
            and _RANGE.fullmatch(text, end, match.end("sign") if match["sign"] else start)
        ):
            found[-1] = found[-1]._replace(starts_range=True, unit=found[-1].unit or match["unit"] or "")
        elif match["sign"]:
            value = -value
        is_in_code = text[start - 1 : start].isalpha() and not (found and end == start)
        found.append(Quantity(value, match["unit"] or "", match["word"] or "", False, is_in_code))
        end = match.end()
    # A date or a phone number has dashes too.
    if sum(each.starts_range for each in found) > 1 and not any(each.unit for each in found):
        return tuple(each._replace(starts_range=False) for each in found)
    return tuple(found)


def has_decimal_commas(cells: Iterable[str]) -> bool:
    """Whether commas between digits are mostly decimal marks, as in `1,5 kg`."""
    text = "\n".join(cells)
    thousands = len(_THOUSANDS.findall(text))
    points = len(re.findall(r"\d\.\d", text)) - len(_DOTTED_THOUSANDS.findall(text))
    return len(_DECIMAL_COMMA.findall(text)) - thousands > max(thousands, points)


def is_measurement(cell: str) -> bool:
    """Whether it has a number in a known unit, or is a range. A code seldom is.

    >>> [is_measurement(cell) for cell in ("12.5km", "1133-1384", "7590-VHVEG", "A12b", "2020-0001")]
    [True, True, False, False, False]
    """
    found = quantities_in(cell)
    if len(found) == 2 and found[0].starts_range:
        return found[0].value < found[1].value
    return bool(found) and found[0].unit in _KNOWN and not found[0].is_in_code


def families_of(rows: Mapping[str, int]) -> list[dict[str, float]]:
    """Units that convert to each other, from the rows that use each. The family's commonest unit comes first.

    >>> [family["h"] for family in families_of({"m": 9, "h": 5})]
    [60.0]
    """
    left, found = dict(rows), []
    while left:
        sizes = max(FAMILIES.values(), key=lambda sizes: sum(left.get(unit, 0) for unit in sizes))
        if not (own := [unit for unit in left if unit in sizes]):
            break
        base = min(own, key=lambda unit: (-left[unit], unit))
        free = [unit for unit in sizes if unit in left or unit not in rows]
        found.append({unit: sizes[unit] / sizes[base] for unit in (base, *free)})
        left = {unit: count for unit, count in left.items() if unit not in sizes}
    return found + [{unit: 1.0} for unit in sorted(left, key=lambda unit: (-left[unit], unit))]


def amount_of(
    found: Sequence[Quantity], sizes: Mapping[str, float], word: str = "", width: bool = False
) -> float | None:
    """The sum of the quantities in these units, with a range as its middle or its `width`.

    The unit `""` counts only in a cell that has nothing else. With a `word`, only those before it count.
    """
    total, start, is_alone = None, None, is_bare(found)
    for each in found:
        size = sizes.get(each.unit)
        if size is None or not (each.unit or is_alone):
            start = None
        elif each.starts_range:
            start = each.value * size
        else:
            low, high = each.value * size if start is None else start, each.value * size
            part = high - low if width else (low + high) / 2
            total, start = (total or 0.0) + part * (word in ("", each.word)), None
    return total


def is_bare(found: Sequence[Quantity]) -> bool:
    """One number or one range, with no unit."""
    return (
        bool(found) and len(found) == 1 + found[0].starts_range and not (found[0].unit or found[0].is_in_code)
    )


def with_bare(
    sizes: Mapping[str, float], cells: Iterable[Sequence[Quantity]], bare: Iterable[float]
) -> dict[str, float]:
    """The sizes in the unit that `bare` numbers are in: the one that makes them most like the other cells."""
    if sizes.keys() <= FAMILIES["magnitude"].keys():
        return {"": 1.0} | {unit: FAMILIES["magnitude"][unit] for unit in sizes}
    given = [value for found in cells if (value := amount_of(found, sizes)) and value > 0]
    bare = [value for value in bare if value > 0]
    typical = median(given) / median(bare) if given and bare else 1.0
    size = min(sizes.values(), key=lambda size: abs(math.log(size / typical)))
    return {"": 1.0} | {unit: own / size for unit, own in sizes.items()}
