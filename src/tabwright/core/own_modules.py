"""Importing the modules that hold a user's own steps. Only the user names one: a saved file never does."""

import sys
from importlib import import_module
from pathlib import Path

from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.record import RECORD_CLASSES


def own_modules() -> list[str]:
    """The user's modules that have defined a step or a record, which another process would need too."""
    modules = dict.fromkeys(cls.__module__ for cls in RECORD_CLASSES.values())
    return [name for name in modules if name in sys.modules and not name.startswith("tabwright.")]


def import_own(given: str) -> None:
    """`given` is a module's name, which may be in the current folder, or the path of a `.py` file."""
    file = Path(given).expanduser()
    folder, name = (file.parent, file.stem) if file.suffix == ".py" else (Path(), given)
    # Last, so that a stray `random.py` beside the data hides no library.
    if (place := str(folder.resolve())) not in sys.path:
        sys.path.append(place)
    try:
        module = import_module(name)
    except Exception as error:  # The user's code may raise anything.
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise UsageError(
                f"--import finds no module {given!r}. Name an installed one, or the path of a .py file."
            ) from None
        raise TabwrightError(f"Importing {given!r} failed with {type(error).__name__}: {error}") from error
    if file.suffix == ".py" and Path(getattr(module, "__file__", None) or "").resolve() != file.resolve():
        raise UsageError(f"--import {given} gets another module that is named {name!r}. Rename the file.")
