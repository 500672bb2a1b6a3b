"""Bytes to text."""

import codecs
import re
from contextlib import suppress

from tabwright.core.errors import TabwrightError
from tabwright.core.findings import Finding, quotes
from tabwright.io.options import ReadOptions
from tabwright.io.table_format import TableFormat

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_SAMPLE_BYTES = 1 << 16
_STRAY = re.compile("[\udc80-\udcff]")
_ACCENT = re.compile("[A-Za-z][À-ž]|[À-ž][a-z]|[£°][0-9CF]")


def to_utf8(name: str, data: bytes, encoding: str | None) -> tuple[bytes, str | None, list[Finding]]:
    """Also returns the encoding, if it had to be guessed."""
    import chardet

    is_ascii = data.isascii()
    sample = data[:_SAMPLE_BYTES] if is_ascii else _telling_lines(data)
    if not is_ascii and not encoding and _is_damaged_utf8(sample):
        raise _stray_byte(name, data)
    era = chardet.EncodingEra.MODERN_WEB
    found = encoding or chardet.detect(sample, encoding_era=era, prefer_superset=True)["encoding"]
    if found is None:
        raise TabwrightError(
            f"{name} is not text, or any other kind of table that Tabwright reads. "
            "Save it as CSV, Excel, Parquet or JSON; or, if it is text, pass --encoding."
        )
    codec = codecs.lookup(found).name
    if is_ascii and codec in ("ascii", "cp1252", "utf-8"):
        return data, None, []
    try:
        text = data.decode(codec)
        data = data if codec == "utf-8" else text.encode()
    except UnicodeError as error:
        if codec.startswith("utf-8") and not encoding:
            raise _stray_byte(name, data) from None
        line = _line_at(data, getattr(error, "start", 0))
        raise TabwrightError(
            f"{name}, line {line}: this is not {found} text. Pass the right --encoding, such as cp1252."
        ) from None
    if is_ascii or encoding or codec.startswith("utf"):
        return data.removeprefix(codecs.BOM_UTF8), None, []
    return data, codec, [_guessed(name, found, sample.decode(codec, "replace"))]


def is_plain_utf8(data: bytes, options: ReadOptions, expected: TableFormat | None) -> bool:
    """Whether the bytes need no decoding. Zeros and escapes are signs of other encodings."""
    encoding = encoding_for(data, options, expected) or "utf-8"
    try:
        return data.decode() == data.decode(encoding) and b"\0" not in data and b"\x1b" not in data
    except UnicodeError:
        return False


def _is_damaged_utf8(sample: bytes) -> bool:
    """Whether some bytes are not UTF-8, though others are too much like it to be anything else."""
    text = sample.decode(errors="surrogateescape")
    if b"\0" in sample[:100] or not _STRAY.search(text):
        return False
    runs = re.findall(r"[^\x00-\x7f]+", text)
    damaged = sum(bool(_STRAY.search(run)) for run in runs)
    sound = [run for run in runs if not _STRAY.search(run)]
    # In the older encodings of East Asia, a word of one character is often valid UTF-8 by chance.
    telling = sum(len(run.encode()) > 2 for run in sound) + len(_ACCENT.findall(text))
    return telling >= damaged or len(sound) >= 10 * damaged


def _stray_byte(name: str, data: bytes) -> TabwrightError:
    text = data.decode(errors="surrogateescape")
    stray = _STRAY.search(text)
    assert stray is not None
    start = len(text[: stray.start()].encode())
    return TabwrightError(
        f"{name}, line {_line_at(data, start)}: the byte 0x{data[start]:02X} is not UTF-8, though other text "
        "in the file is. Correct that line. If the file has another encoding, pass --encoding "
        "(encoding= in Python)."
    )


def _line_at(data: bytes, offset: int) -> int:
    return (data.count(b"\n", 0, offset) or data.count(b"\r", 0, offset)) + 1


def _guessed(name: str, encoding: str, sample: str) -> Finding:
    """A few accents fit several encodings equally well, and only the user can tell which words are right."""
    words = dict.fromkeys(word[:30] for word in re.split(r'[\s,;|"]+', sample) if not word.isascii())
    is_western = codecs.lookup(encoding).name == "cp1252"
    remedy = "--encoding" if is_western else "--encoding, such as cp1252 for Western European text"
    advice = f". If that looks wrong, pass {remedy} (encoding= in Python)."
    parts = f"Read {name} as {encoding} text, which gives ", *quotes(words, most=3), advice
    return Finding.of("encoding", *parts, serious=not is_western, options=("encoding",))


def _telling_lines(data: bytes) -> bytes:
    """A table is mostly digits and plain labels, which drown out the few lines that show its encoding."""
    if b"\0" in data[:100]:  # With several bytes to each character, a line does not end at a byte.
        return data[:_SAMPLE_BYTES]
    sample, start = bytearray(), 0
    while start < len(data) and len(sample) < _SAMPLE_BYTES:
        end = data.find(b"\n", start + _SAMPLE_BYTES) + 1 or len(data)
        if not (block := data[start:end]).isascii():
            sample += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
        start = end
    return bytes(sample)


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
