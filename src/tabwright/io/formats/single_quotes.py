"""Delimited text whose cells are in single quotes, as Weka and some databases write it."""

import re


def with_double_quotes(data: bytes, separator: str, sample_bytes: int) -> bytes:
    """Requote a file in which most lines have such a cell, and no cell starts with a double quote."""
    head, mark = data[:sample_bytes], re.escape(separator.encode())
    if b"'" not in head or re.search(rb'(?:^|\r|%b) *"' % mark, head, re.MULTILINE):
        return data
    start, end = rb"(?:(?<![^\r\n])|(?<=%b))" % mark, rb" *(?:%b|[\r\n]|\Z)" % mark
    # Inside a cell, a quote is doubled, escaped, or a bare apostrophe far from any edge.
    inner = rb"(?:\\'(?!%b)|[^'\r\n]|''|(?<!%b)'(?!%b))*+" % (end, mark, end)
    cell = re.compile(rb"%b *+'(%b)'(?=%b)" % (start, inner, end))
    lines = [line for line in head.splitlines() if line]
    if sum(bool(cell.search(line)) for line in lines) * 2 <= len(lines):
        return data
    return cell.sub(_requoted, data)


def _requoted(cell: re.Match[bytes]) -> bytes:
    return b'"%b"' % cell[1].replace(b"\\'", b"'").replace(b"''", b"'").replace(b'"', b'""')
