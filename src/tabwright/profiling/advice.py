"""What stands out in a profile, each with the step that would deal with it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tabwright.core.disclosure import masked
from tabwright.core.errors import counted, quoted
from tabwright.core.findings import Finding, Quote, Tally
from tabwright.profiling.columns import ColumnProfile
from tabwright.profiling.table import Advice, Profile

_MANY_LEVELS = 30
_REDUNDANT = 0.95
_FOR_READING = {
    "identifier": "Drop",
    "sentinel": "MarkMissing",
    "suspect_zeros": "MarkMissing",
    "possible_missing": "MarkMissing",
    "spelling": "MergeSpellings",
    "missing_target": "DropMissing",
    "unreadable": "SetType",
}
_FOR_SHAPES = {
    "J-shaped": ("j_shape", "J-shaped: most values lie at one end", 'Transform(method="quantile") or Bin'),
    "long-tailed": ("long_tail", "Long-tailed: a few large values can dominate", "Transform"),
    "skewed": ("skew", "Skewed to one side", "Transform"),
}


def advised(profile: Profile, from_reading: Sequence[Finding] = ()) -> Profile:
    public = profile.public
    found = [
        *_about_the_target(profile),
        *_about_columns(profile),
        *_about_the_table(profile),
        *(masked(Advice(**vars(f), step=_FOR_READING.get(f.kind, "tw.read")), public) for f in from_reading),
    ]
    return replace(profile, findings=tuple(sorted(found, key=lambda finding: not finding.serious)))


def _about(kind: str, what: str, step: str, columns: Sequence[ColumnProfile]) -> Iterator[Advice]:
    if names := tuple(column.name for column in columns):
        yield Advice(kind, f"{what} ({quoted(names, most=6)}).", names, step=step)


def _about_the_target(profile: Profile) -> Iterator[Advice]:
    if profile.target is None:
        return
    target, name = profile.by_name[profile.target], (profile.target,)
    if target.missing:
        rows = Tally(target.missing, "row has", "rows have")
        yield Advice.of(
            "unlabelled", rows, f" no {target.name!r} to learn from.", columns=name, step="DropMissing"
        )
    if target.levels and target.levels[0][1] >= 4 * target.levels[-1][1]:
        (most, many), (least, few) = target.levels[0], target.levels[-1]
        larger = (f"The classes are imbalanced: {counted(many, 'row')} of ", Quote.of(most))
        smaller = (f" to {few:,} of ", Quote.of(least), ", so accuracy alone would mislead.")
        yield Advice.of("imbalance", *larger, *smaller, columns=name, step="Undersample, Oversample or Smote")
    for each in profile.with_target:
        if each.strength >= 0.98 and each.rows >= 30:
            message = f"{each.second!r} almost determines the target. Is it known at prediction time?"
            yield Advice("leak", message, (each.second,), True, step="Drop")


def _about_columns(profile: Profile) -> Iterator[Advice]:
    features = [column for column in profile.columns if column.role == "feature"]
    constant = [c for c in features if c.kind != "other" and c.distinct + bool(c.missing) <= 1]
    yield from _about("constant", "Empty, or the same in every row", "DropConstant", constant)
    incomplete = [c for c in features if c.missing and c.filled]
    sparse = [c for c in incomplete if c.missing > profile.rows / 2]
    yield from _about("mostly_missing", "Missing in most rows", "FlagMissing or DropMissing", sparse)
    partly_missing = [c for c in incomplete if c.missing <= profile.rows / 2]
    yield from _about("missing", "Missing in some rows", "Impute", partly_missing)
    numbers = [(c, c.numbers) for c in features if c.kind == "number" and c.numbers and c.distinct > 10]
    for shape, (kind, what, step) in _FOR_SHAPES.items():
        yield from _about(kind, what, step, [c for c, summary in numbers if summary.shape == shape])
    far = [c for c, summary in numbers if summary.far_out and not summary.shape]
    yield from _about("outliers", "Outliers, over 3 interquartile ranges out", "Clip or FlagOutliers", far)
    many = [c for c in features if c.kind == "category" and c.distinct > _MANY_LEVELS]
    yield from _about("many_levels", f"Over {_MANY_LEVELS} levels", "TargetEncode or PoolRare", many)
    respelt = [
        c for c in features if len({" ".join(n.casefold().split()) for n, _ in c.levels}) < len(c.levels)
    ]
    yield from _about("spellings", "Levels that differ only in case or spaces", "MergeSpellings", respelt)
    texts = [c for c in features if c.kind == "text"]
    yield from _about("text", "Free text, which a model needs as numbers", "TfIdf", texts)
    dates = [c for c in features if c.kind in ("date", "time")]
    yield from _about("dates", "Dates or times, which a model needs in parts", "DateParts", dates)


def _about_the_table(profile: Profile) -> Iterator[Advice]:
    if profile.repeated_rows:
        least = "At least " if profile.described_rows < profile.rows else ""
        repeats = Tally(profile.repeated_rows, "row duplicates", "rows duplicate")
        yield Advice.of("repeated_rows", least, repeats, " an earlier row.", step="Deduplicate")
    if pairs := [each for each in profile.associations if each.strength >= _REDUNDANT and each.rows >= 30]:
        listed = "; ".join(f"{each.first!r} and {each.second!r}" for each in pairs[:4])
        rest = f"; and {counted(len(pairs) - 4, 'more pair')}" if len(pairs) > 4 else ""
        names = tuple(dict.fromkeys(name for each in pairs for name in (each.first, each.second)))
        step = "DropCorrelated" if all(each.measure == "spearman" for each in pairs) else "Drop"
        message = f"One of each pair almost determines the other: {listed}{rest}."
        message += " If one has fewer levels, drop that." * (step == "Drop")
        yield Advice("redundant", message, names, step=step)
    for pattern in profile.gap_patterns:
        columns = [profile.by_name[name] for name in pattern.columns]
        share = pattern.rows / profile.described_rows
        together = [c for c in columns if c.filled and share >= 0.8 * c.missing / profile.rows]
        if len(together) > 1 and pattern.rows >= 5:
            what = "Missing in the same rows, which suggests one cause"
            yield from _about("missing_together", what, "FlagMissing", together)
    geometry = profile.geometry
    if geometry and geometry.contrast is not None and geometry.contrast < 0 and geometry.columns > 10:
        message = (
            f"In {geometry.columns:,} numeric columns, a row's farthest neighbour is less than twice "
            "as far as its nearest, so distance-based methods will struggle."
        )
        yield Advice("distance_concentration", message, step="PCA or SelectByScore")
