"""Outputs appear whole or not at all, replace nothing unasked, and keep the permissions that they had."""

import ctypes
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tabwright.core.errors import TabwrightError, UsageError
from tabwright.io.files.inputs import claim_output

_HERE, _EXCHANGE = -100, 2  # Linux's AT_FDCWD and RENAME_EXCHANGE.
_ACL = "system.posix_acl_access"


def check_free(path: Path, overwrite: bool) -> None:
    """Refuse a file that is taken. Call this before long work, so that the refusal comes first."""
    place = _real(path)
    if os.path.isdir(place):
        raise TabwrightError(f"{path} is a folder. Name a file to write.")
    if os.path.exists(place) and not place.is_file():
        raise TabwrightError(f"{path} is a pipe or a device. Name a file, or - for standard output.")
    claim_output(place, str(path))
    if os.path.exists(place) and not overwrite:
        raise _taken(path)


def check_suffix(path: Path, *suffixes: str) -> None:
    """A file's name must not promise a format that it does not hold."""
    if path.suffix.lower() not in suffixes:
        raise UsageError(
            f"Cannot write {path} in the format that it names. End it in {' or '.join(suffixes)}."
        )


def check_free_folder(path: Path, overwrite: bool) -> None:
    place = _real(path)
    if os.path.exists(place) and not os.path.isdir(place):
        raise TabwrightError(f"{path} is a file. Name a folder to write.")
    claim_output(place, str(path))
    if os.path.isdir(place) and any(place.iterdir()):
        if not overwrite:
            raise _taken(path)
        if not any(place.glob("*.tabwright")):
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
        keep_access(_real(path), scratch / path.name)
        os.replace(scratch / path.name, _real(path))


@contextmanager
def new_folder(path: Path, overwrite: bool = False, outdates: Collection[str] = ()) -> Iterator[Path]:
    """Give a scratch folder to fill, and move it to `path` on success.

    Overwriting replaces files of the same name, removes those that it `outdates`, and keeps any other.
    """
    check_free_folder(path, overwrite)
    with _scratch_beside(path) as scratch:
        fresh, place = scratch / "new", _real(path)
        fresh.mkdir()
        can_swap = keep_access(place, fresh)  # First, since new files take their group and ACL from it.
        yield fresh
        for file in fresh.iterdir():
            _sync(file)
            keep_access(place / file.name, file)
        check_free_folder(path, overwrite)
        # A shell that stands in the folder would be left in a deleted one.
        can_swap = can_swap and not Path.cwd().is_relative_to(place)
        if not os.path.exists(place) or (can_swap and not overwrite):
            try:
                os.rename(fresh, place)
                return
            except OSError:  # Another run may have landed meanwhile.
                check_free_folder(path, overwrite)
        _replace_folder(fresh, place, outdates, can_swap)


def _replace_folder(fresh: Path, place: Path, outdates: Collection[str], can_swap: bool) -> None:
    """In one step where the system can. Otherwise file by file, with the model last."""
    own = sorted(os.listdir(fresh), key=lambda name: name.endswith(".tabwright"))
    if sys.platform == "linux" and can_swap:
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
            folders = (Path(folder) for folder, _, _ in os.walk(fresh))
            is_alike = all(keep_access(place / folder.relative_to(fresh), folder) for folder in folders)
            if is_alike and rename(_HERE, os.fsencode(fresh), _HERE, os.fsencode(place), _EXCHANGE) == 0:
                return
    for name in own:
        os.replace(fresh / name, place / name)
    for name in set(outdates) - set(own):
        (place / name).unlink(missing_ok=True)


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    parent = _real(path).parent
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


def _real(path: Path) -> Path:
    """Where a write lands. `absent/../a.csv` does not exist, though it leads to a file that may."""
    return Path(os.path.realpath(path))


def _sync(file: Path) -> None:
    with file.open("rb+") as handle:
        os.fsync(handle.fileno())


def _taken(path: Path) -> TabwrightError:
    return TabwrightError(
        f"{path} already exists. Choose another name, or pass --overwrite (overwrite=True) to replace it."
    )


def keep_access(old: Path, new: Path) -> bool:
    """Give `new` the mode, ACLs, group and owner of `old`, if that exists. False if it has another owner."""
    try:
        before = old.stat()
    except FileNotFoundError:
        return True
    for owners in ((-1, before.st_gid), (before.st_uid, -1)):
        with suppress(OSError, AttributeError):  # Only root can give a file away, and Windows has no chown.
            os.chown(new, *owners)
    with suppress(OSError, AttributeError):  # One inherited from the folder could let more people in.
        os.removexattr(new, _ACL)
    with suppress(OSError):  # Some shared disks have no modes.
        shutil.copystat(old, new)
        os.utime(new)
        if new.stat().st_gid != before.st_gid:  # The old group's rights must not pass to another.
            new.chmod(stat.S_IMODE(before.st_mode) & (~stat.S_IRWXG | (before.st_mode & stat.S_IRWXO) << 3))
    after = new.stat()
    return (after.st_uid, after.st_gid) == (before.st_uid, before.st_gid)
