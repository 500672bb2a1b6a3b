"""The recipe file: TOML that a person can write, with each step's reason as the comment above it."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, get_type_hints

import tomlkit
from tomlkit.exceptions import TOMLKitError

from tabwright import steps as built_in
from tabwright.core.errors import OptionError, TabwrightError, UsageError, quoted, suggestion
from tabwright.core.record import RECORD_CLASSES, record_name
from tabwright.core.step import Step
from tabwright.io.files.inputs import note_input
from tabwright.io.urls import is_url
from tabwright.recipe.notation import key_of, line_of, parse_selector, value_of
from tabwright.recipe.order import check_order
from tabwright.recipe.other_tables import READ_OPTIONS, OtherTable
from tabwright.recipe.outline import Address, Outline, outline_of

Contents = tuple[list[Step[Any]], list[str], dict[str, Any]]
"""The steps, their reasons and the other tables."""

_ABOUT = ("related", "time")
_UNFIT_FOR_COMMENTS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


def step_classes() -> dict[str, type[Step[Any]]]:
    """The steps that a file may name: ours, and any of the user's whose module is already imported."""
    own = {name: cls for name, cls in RECORD_CLASSES.items() if "." in name}
    known = ({name: getattr(built_in, name) for name in built_in.__all__} | own).items()
    return {name: cls for name, cls in known if isinstance(cls, type) and issubclass(cls, Step)}


def read_recipe(path: str | os.PathLike[str], tables: Mapping[str, Any] | None = None) -> Contents:
    """Read a recipe file. `tables` takes the place of the paths that it gives."""
    note_input(Path(path).expanduser())
    try:
        text = Path(path).expanduser().read_text(encoding="utf-8-sig")
    except OSError as error:
        raise TabwrightError(f"Cannot read the recipe {path}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise TabwrightError(f"{path} is not a recipe file, which is TOML saved as UTF-8 text.") from None
    return _Reader(Path(path).expanduser(), outline_of(text)).recipe(text, tables or {})


def to_toml(
    steps: Sequence[Step[Any]],
    reasons: Sequence[str],
    tables: Mapping[str, OtherTable],
    folder: str | os.PathLike[str] | None,
) -> str:
    blocks = []
    paths = {name: [_seen_from(folder, place) for place in table.places] for name, table in tables.items()}
    written = {name: places[0] if len(places) == 1 else places for name, places in paths.items()}
    if any(table.steps or table.reading or table.related or not table.places for table in tables.values()):
        for name, table in tables.items():
            header = f"tables.{key_of(name)}"
            path = line_of("path", written[name]) if table.places else '# Given as a frame. Add: path = "..."'
            options = {**table.reading, **{key: getattr(table, key) for key in _ABOUT if getattr(table, key)}}
            blocks.append([f"[{header}]", path, *(line_of(*item) for item in options.items())])
            blocks += _step_blocks(f"{header}.step", table.steps, table.reasons)
    elif tables:
        blocks.append(["[tables]", *(line_of(*item) for item in written.items())])
    blocks += _step_blocks("step", steps, reasons)
    return "\n".join("\n".join(block) + "\n" for block in blocks)


def _seen_from(folder: str | os.PathLike[str] | None, place: str) -> str:
    if folder is None or is_url(place):
        return place
    return os.path.relpath(os.path.realpath(place), os.path.realpath(folder))


def _step_blocks(header: str, steps: Sequence[Step[Any]], reasons: Sequence[str]) -> Iterator[list[str]]:
    for step, reason in zip(steps, reasons, strict=True):
        shown = _UNFIT_FOR_COMMENTS.sub(lambda found: ascii(found[0])[1:-1], reason.strip())
        comment = [f"# {line}".rstrip() for line in shown.split("\n")] if shown else []
        options = [line_of(*option) for option in step.given().items()]
        yield [*comment, f"[[{header}]]", line_of("use", record_name(type(step))), *options]


@dataclass(frozen=True)
class _Reader:
    path: Path
    outline: Outline

    def recipe(self, text: str, given: Mapping[str, Any]) -> Contents:
        try:
            document = tomlkit.parse(text).unwrap()
        except TOMLKitError as error:
            line = self.outline.repeated or getattr(error, "line", 1)
            reason = re.sub(r"\.?( at line \d+ col \d+)?$", "", str(error))
            raise TabwrightError(
                f"{self.path}, line {line}: This is not valid TOML: {reason}. "
                "Text goes in quotes, and each step starts with [[step]]."
            ) from None
        self.check_keys((), document, ["step", "tables"], "A recipe file has no section")
        entries = document.get("tables", {})
        with self.at(("tables",)):
            if not isinstance(entries, dict):
                raise UsageError('Write [tables], and then name = "file" for each.')
        tables = {name: self.table(name, entry, given.get(name)) for name, entry in entries.items()}
        steps, reasons = self.steps(("step",), document.get("step", []))
        return steps, reasons, tables | {name: given[name] for name in given if name not in tables}

    @contextmanager
    def at(self, address: Address) -> Iterator[None]:
        try:
            yield
        except TabwrightError as error:
            # An option's own line is more use than that of its step.
            line = self.outline.line((*address, error.option) if isinstance(error, OptionError) else address)
            raise TabwrightError(f"{self.path}, line {line}: {error}") from None

    def check_keys(self, address: Address, entry: Mapping[str, Any], known: list[str], lack: str) -> None:
        for key in entry:
            if key not in known:
                with self.at((*address, key)):
                    raise UsageError(f"{lack} {key!r}. {suggestion(key, known)}")

    def table(self, name: str, entry: Any, given: Any) -> OtherTable:
        address, entry = ("tables", name), entry if isinstance(entry, dict) else {"path": entry}
        self.check_keys(address, entry, ["path", "step", *_ABOUT, *READ_OPTIONS], "A table has no option")
        steps, reasons = self.steps((*address, "step"), entry.pop("step", []))
        with self.at(address):
            path = entry.pop("path", None)
            if given is None and path is not None:
                places = path if isinstance(path, list) else [path]
                if not all(isinstance(place, str) for place in places):
                    raise UsageError(f"The table {name!r} takes a path in quotes, or a list of them.")
                folder = self.path.resolve().parent
                given = [place if is_url(place) else folder / Path(place).expanduser() for place in places]
            try:
                about = {key: entry.pop(key) for key in _ABOUT if key in entry}
                return OtherTable(given, steps, reasons, entry, **about)
            except (TypeError, AttributeError):
                raise UsageError(f"One of the options {quoted(entry)} has the wrong type of value.") from None

    def steps(self, address: Address, entries: Any) -> tuple[list[Step[Any]], list[str]]:
        with self.at(address):
            if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
                raise UsageError(f"Start each step with [[{'.'.join(map(str, address))}]], in two brackets.")
        steps = []
        for position, entry in enumerate(entries):
            steps.append(self.step((*address, position), entry))
            with self.at((*address, position)):
                check_order(steps)
        return steps, [self.outline.comments.get((*address, position), "") for position in range(len(steps))]

    def step(self, address: Address, entry: dict[str, Any]) -> Step[Any]:
        classes, name = step_classes(), entry.pop("use", None)
        with self.at((*address, "use")):
            if not isinstance(name, str):
                raise UsageError('Say which step this is, with a line such as: use = "Impute"')
            if name not in classes:
                hint = (
                    "Import its module first (--import MODULE)." if "." in name else suggestion(name, classes)
                )
                raise UsageError(f"There is no step {name!r}. {hint}")
        known, hints, options = fields(classes[name]), get_type_hints(classes[name]), {}
        self.check_keys(address, entry, [option.name for option in known], f"{name} has no option")
        for key, written in entry.items():
            with self.at((*address, key)):
                is_selector = isinstance(written, str) and "(" in written and "Selector" in str(hints[key])
                options[key] = parse_selector(written) if is_selector else value_of(written)
        with self.at(address):
            return classes[name](**options)
