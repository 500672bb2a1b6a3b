"""Compressed files and archives, unpacked in memory and never past the limit."""

import bz2
import gzip
import io
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

from tabwright.core.errors import TabwrightError, suggestion
from tabwright.io import errors

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_OPENERS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](?:1AY|\x17rE)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": zstd.open,
}
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_DAMAGE = (zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, tarfile.TarError)


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OSError, EOFError, ValueError) as error:
        raise errors.damaged(name, error) from None
    except RuntimeError:  # How zipfile reports encryption, and Windows' Deflate64.
        raise TabwrightError(
            f"{name} has a password, or is packed in a way that Tabwright cannot undo. Unpack it first."
        ) from None


def decompressed(name: str, data: bytes, packed_size: int) -> bytes | None:
    """None if the data are not compressed."""
    opener = next((opener for magic, opener in _OPENERS.items() if re.match(magic, data)), None)
    if opener is None:
        return None
    result = io.BytesIO()
    with _unpacking(name), opener(io.BytesIO(data)) as stream:
        while chunk := stream.read(1 << 22):
            result.write(chunk)
            errors.check_unpacked(name, result.tell(), packed_size)
    return result.getvalue()


def is_workbook(name: str, data: bytes, packed_size: int) -> bool:
    if not data.startswith(_ZIP):
        return False
    with _unpacking(name), zipfile.ZipFile(io.BytesIO(data)) as archive:
        errors.check_unpacked(name, sum(member.file_size for member in archive.infolist()), packed_size)
        return any(member.startswith("xl/") or member == "content.xml" for member in archive.namelist())


def members(
    name: str, data: bytes, packed_size: int, is_table: Callable[[PurePath], bool], chosen: str | None
) -> dict[str, bytes] | None:
    """The table files of a zip or tar archive, or None if the data are neither."""

    def wanted(sizes: dict[str, int]) -> list[str]:
        errors.check_unpacked(name, sum(sizes.values()), packed_size)
        if chosen is None:
            return sorted(member for member in sizes if is_table(PurePath(member)) or len(sizes) == 1)
        if found := [member for member in sizes if chosen in (member, PurePath(member).name)]:
            return found
        raise TabwrightError(f"{name} holds no file {chosen!r}. {suggestion(chosen, sizes)}")

    with _unpacking(name):
        if data.startswith(_ZIP):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                sizes = {each.filename: each.file_size for each in archive.infolist() if not each.is_dir()}
                # Reading by size stops at what the archive declares, whatever its stream holds.
                return {member: archive.open(member).read(sizes[member] + 1) for member in wanted(sizes)}
        if data[257:263] in (b"ustar\0", b"ustar ") and b"\0" in data[:257]:
            with tarfile.open(fileobj=io.BytesIO(data)) as bundle:
                sizes = {each.name: each.size for each in bundle if each.isfile()}
                return {
                    member: file.read() for member in wanted(sizes) if (file := bundle.extractfile(member))
                }
    return None
