"""Outputs appear whole or not at all, and replace nothing unasked."""

import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tabwright.core.errors import TabwrightError

_HERE, _EXCHANGE = -100, 2  # Linux's AT_FDCWD and RENAME_EXCHANGE.


def check_free(path: Path, overwrite: bool) -> None:
    """Refuse a file that is taken. Call this before long work, so that the refusal comes first."""
    if path.is_dir():
        raise TabwrightError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not overwrite:
        raise _taken(path)


def check_free_folder(path: Path, overwrite: bool) -> None:
    if path.exists() and not path.is_dir():
        raise TabwrightError(f"{path} is a file. Name a folder to write.")
    if path.is_dir() and any(path.iterdir()):
        if not overwrite:
            raise _taken(path)
        if not any(path.glob("*.tabwright")):
            raise TabwrightError(
                f"{path} holds files but no earlier run, so it is left alone. Name a new folder."
            )
    with _scratch_beside(path):
        pass  # An unwritable place fails here, and not after the work.


@contextmanager
def new_file(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """Give a scratch path of the same name to write, and move it to `path` on success."""
    check_free(path, overwrite)
    with _scratch_beside(path) as scratch:
        yield scratch / path.name
        _sync(scratch / path.name)
        check_free(path, overwrite)
        os.replace(scratch / path.name, path.resolve())


@contextmanager
def new_folder(path: Path, overwrite: bool = False, outdates: Collection[str] = ()) -> Iterator[Path]:
    """Give a scratch folder to fill, and move it to `path` on success.

    Overwriting replaces files of the same name, removes those that it `outdates`, and keeps any other.
    """
    check_free_folder(path, overwrite)
    with _scratch_beside(path) as scratch:
        fresh = scratch / "new"
        fresh.mkdir()
        yield fresh
        for file in fresh.iterdir():
            _sync(file)
        check_free_folder(path, overwrite)
        place = path.resolve()
        if not place.exists() or not (overwrite or place == Path.cwd()):
            try:
                os.rename(fresh, place)
                return
            except OSError:  # Another run may have landed meanwhile.
                check_free_folder(path, overwrite)
        _replace_folder(fresh, place, outdates)


def _replace_folder(fresh: Path, place: Path, outdates: Collection[str]) -> None:
    """In one step where the system can. Otherwise file by file, with the model last."""
    own = sorted(os.listdir(fresh), key=lambda name: name.endswith(".tabwright"))
    # A shell that stands in the folder would be left in a deleted one.
    if sys.platform == "linux" and not Path.cwd().is_relative_to(place):
        with suppress(OSError, AttributeError):
            shutil.copytree(
                place,
                fresh,
                symlinks=True,
                ignore=lambda folder, _: [*own, *outdates] if Path(folder) == place else (),
                copy_function=os.link,
                dirs_exist_ok=True,
            )
            rename = ctypes.CDLL(None).renameat2
            if rename(_HERE, os.fsencode(fresh), _HERE, os.fsencode(place), _EXCHANGE) == 0:
                return
    for name in own:
        os.replace(fresh / name, place / name)
    for name in set(outdates) - set(own):
        (place / name).unlink(missing_ok=True)


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    parent = path.resolve().parent
    try:
        parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".tabwright-partial-", dir=parent))
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    except Exception as error:
        if not isinstance(error, OSError) and "(os error" not in str(error):  # Polars wraps some in its own.
            raise
        reason = getattr(error, "strerror", None) or error
        raise TabwrightError(f"Cannot write {path}: {reason}. Fix that, or choose another place.") from error


def _sync(file: Path) -> None:
    with file.open("rb+") as handle:
        os.fsync(handle.fileno())


def _taken(path: Path) -> TabwrightError:
    return TabwrightError(
        f"{path} already exists. Choose another name, or pass --overwrite (overwrite=True) to replace it."
    )
