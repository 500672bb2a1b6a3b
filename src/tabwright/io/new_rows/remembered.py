"""How the training file was read, as a fallback for new files. These may well come from another writer."""

import codecs
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace

from tabwright.core.errors import TabwrightError
from tabwright.io.cells import Cells, name_key
from tabwright.io.format import TableFormat
from tabwright.io.options import LAYOUT_OPTIONS, ReadOptions

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def encoding_for(data: bytes, options: ReadOptions, expected: TableFormat | None) -> str | None:
    """The one that is given; else that of training, unless the bytes show themselves to be Unicode."""
    trained = expected.options.get("encoding") if expected else None
    if options.encoding or not trained or data.startswith(_MARKS):
        return options.encoding
    if (b"\0" in data[:100]) != (b"\0" in "a".encode(trained)):
        return None  # Only one of the two has several bytes to each letter.
    # Some encodings, such as ISO-2022-JP, use no byte beyond ASCII.
    for encoding in (trained,) if data.isascii() or b"\0" in data[:100] else ("utf-8", trained):
        with suppress(UnicodeError):
            data.decode(encoding)
            return encoding
    return None


def laid_out_like(
    read: Callable[[ReadOptions], Cells], options: ReadOptions, format: TableFormat, needed: Collection[str]
) -> Cells:
    """With the sheet, separator and header row that training was given, unless more is found without them."""
    told = {k: v for k, v in format.options.items() if k in LAYOUT_OPTIONS and getattr(options, k) is None}
    wanted = set(map(name_key, needed))

    def found(cells: Cells) -> int:
        return len(wanted.intersection(map(name_key, cells.frame.columns)))

    attempts = []
    if told:
        with suppress(TabwrightError):
            attempts.append(read(replace(options, **told)))
    if not attempts:
        return read(options)
    if found(attempts[0]) < len(wanted):
        with suppress(TabwrightError):
            attempts.append(read(options))
    return max(attempts, key=found)
