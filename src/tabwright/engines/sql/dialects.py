"""How each database spells names, values and operations.

In a template, `{0}`, `{1}` and `{2}` are the operands, and `{constant}` is the operation's own constant.
Databases raise errors where we give a missing value, so a template guards its function.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cached_property
from typing import Any

import sqlglot
from sqlglot import exp

from tabwright.core.errors import TabwrightError, UsageError, suggestion
from tabwright.core.expr import EARLIEST_SECOND, LATEST_SECOND, Type, wall_clock

_FINITE = "<= 1.7976931348623157e308"  # Every database that has NaN sorts it above this.
# A database's own cast takes more than this, such as "1_0", "+-1" or "1f". A pattern must add its end.
_NUMBER = "^ *[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]?[0-9]?[0-9])? *"
_IN_CALENDAR = f"CASE WHEN {{0}} BETWEEN {EARLIEST_SECOND:.0f} AND {LATEST_SECOND:.0f} THEN "
_ZONED = ":[0-9][0-9]([.][0-9]+)? ?(Z|[+-][0-9][0-9](:?[0-9][0-9])*)$"
_MICROSECONDS = "CAST(FLOOR({0} * 1e6 + 5e-1) AS BIGINT)"


class NoSqlForm(TabwrightError):
    """The message completes the sentence "It ...". The caller names the step."""


@dataclass(frozen=True)
class Dialect:
    name: str
    """As sqlglot knows it."""
    title: str
    types: Mapping[str, str]
    templates: Mapping[str, str]
    most_columns: int = 10**9
    longest_name: int = 10**9
    fence: str = ""
    """Ends an inner query that must not be merged into the next, which would copy its expressions."""
    tells_case: bool = False
    spelt_by_number: str = r"[\x00-\x1f\\]"
    """Matches the characters whose meaning inside quotes could depend on the server's settings."""

    @cached_property
    def _writer(self) -> Any:
        return sqlglot.Dialect.get_or_raise(self.name).generator()

    def template(self, operation: str, lack: str) -> str:
        if operation not in self.templates:
            raise NoSqlForm(lack)
        return self.templates[operation]

    def quoted(self, name: str) -> str:
        if not name or "\0" in name or (self.name == "spark" and "${" in name):
            raise TabwrightError(f"{self.title} cannot hold the name {name!r}. Rename it.")
        return self._writer.sql(exp.to_identifier(name, quoted=True))

    def text(self, value: str) -> str:
        if "\0" in value and self.name == "postgres":
            raise NoSqlForm(f"holds the text {value!r}, and that database has no zero character")
        pieces = [
            self.templates["character"].format(ord(piece))
            if position % 2
            else self._writer.sql(exp.Literal.string(piece))
            for position, piece in enumerate(re.split(f"({self.spelt_by_number})", value))
            if piece or not value
        ]
        while len(pieces) > 1:  # In runs, since a long chain nests too deeply.
            pieces = [f"({' || '.join(pieces[i : i + 16])})" for i in range(0, len(pieces), 16)]
        return pieces[0]

    def number(self, value: float) -> str:
        # SQLite may miss the last bit of the shortest digits. An exponent makes a float, not a decimal.
        digits = f"{value:.17g}" if self.name == "sqlite" else repr(float(value))
        if self.name == "postgres":
            return f"{digits}::FLOAT8"
        return digits if "e" in digits else f"{digits}e0"

    def value(self, value: Any, type: Type) -> str:
        if value is None or (type == "number" and not abs(value) < float("inf")):
            return f"CAST(NULL AS {self.types[type]})"
        if type == "number":
            return self.number(value)
        if type == "boolean":
            return "TRUE" if value else "FALSE"
        if type == "text":
            return self.text(value)
        if isinstance(value, time):
            value = datetime.combine(date(1970, 1, 1), value)
        text = self.text(wall_clock(value).isoformat(" ", "microseconds"))
        return f"CAST({text} AS {self.types[type]})"


def _types(number: str, text: str, date: str) -> dict[str, str]:
    """Within a query, a time of day is that time on the first day of 1970."""
    return {"number": number, "boolean": "BOOLEAN", "text": text, "date": date, "time": date, "other": text}


def _shared(number: str, text: str, *, plain: str, scientific: str) -> dict[str, str]:
    """`plain` and `scientific` write a fraction by its shortest digits, without and with an exponent."""
    is_finite = f"ABS(CAST({{0}} AS {number})) {_FINITE}"
    return {
        "read number": f"CASE WHEN {is_finite} THEN CAST({{0}} AS {number}) END",
        "pass number": f"CASE WHEN {is_finite} THEN {{0}} END",
        "read boolean": "CAST({0} AS BOOLEAN)",
        # A column's own collation would outlast the cast, and might take "pro" for "Pro".
        "read text": f'(CAST({{0}} AS {text}) COLLATE "C")',
        "read date": "CAST({0} AS TIMESTAMP)",
        "write time": "CAST({0} AS TIME)",
        "write integer": "CAST({0} AS BIGINT)",
        "character": "CHR({0})",
        "add": "({0} + {1})",
        "subtract": "({0} - {1})",
        "multiply": "({0} * {1})",
        "divide": "({0} / NULLIF({1}, 0))",
        "power": "CASE WHEN ({0} = 0 AND {1} < 0) OR ({0} < 0 AND {1} <> FLOOR({1})) THEN NULL"
        " WHEN {1} * LN(NULLIF(ABS({0}), 0)) > 709.78 THEN NULL"
        " WHEN {1} * LN(NULLIF(ABS({0}), 0)) < -744 THEN 0e0 ELSE POWER({0}, {1}) END",
        "abs": "ABS({0})",
        "floor": "FLOOR({0})",
        "sqrt": "CASE WHEN {0} >= 0 THEN SQRT({0}) END",
        "log": "CASE WHEN {0} > 0 THEN LN({0}) END",
        "log1p": "CASE WHEN 1 + {0} = 1 THEN {0} WHEN {0} > -1 THEN LN(1 + {0}) * ({0} / (1 + {0} - 1)) END",
        "exp": "CASE WHEN {0} < -744 THEN 0e0 WHEN {0} <= 709.78 THEN EXP({0}) END",
        "expm1": "CASE WHEN {0} < -40 THEN -1e0 WHEN {0} > 709.78 THEN NULL WHEN ABS({0}) < 1e-15 THEN {0}"
        " WHEN ABS({0}) > 1 THEN EXP({0}) - 1 ELSE (EXP({0}) - 1) * {0} / LN(EXP({0})) END",
        "sin": "SIN({0})",
        "cos": "COS({0})",
        "equal": "({0} = {1})",
        "less": "({0} < {1})",
        "and": "({0} AND {1})",
        "or": "({0} OR {1})",
        "not": "(NOT {0})",
        "is_missing": "({0} IS NULL)",
        "fill": "COALESCE({0}, {1})",
        "where": "CASE WHEN {0} THEN {1} ELSE {2} END",
        "flag": f"CAST(CAST({{0}} AS INTEGER) AS {number})",
        "whole": f"CASE WHEN ABS({{0}}) < 9.223372036854775e18 THEN CAST(TRUNC({{0}}) AS {number}) END",
        "format number": "CASE WHEN {0} = FLOOR({0}) AND ABS({0}) <= 9007199254740992"
        f" THEN CAST(CAST({{0}} AS BIGINT) AS {text})"
        f" WHEN ABS({{0}}) >= 1e-5 AND ABS({{0}}) < 9007199254740992 THEN {plain}"
        f" ELSE REPLACE(REPLACE({scientific}, '.0e', 'e'), 'e-0', 'e-') END",
        "format boolean": "CASE WHEN {0} THEN 'true' WHEN NOT {0} THEN 'false' END",
        "seconds": f"CAST(EXTRACT(EPOCH FROM {{0}}) AS {number})",
        "part": f"CAST(FLOOR(EXTRACT({{constant}} FROM {{0}})) AS {number})",
        "weekday": "ISODOW",
        "day_of_year": "DOY",
        "left": "SUBSTR({0}, 1, {constant})",
        "length": f"CAST(LENGTH({{0}}) AS {number})",
        "contains": "(LENGTH(REPLACE({0}, {1}, '')) < LENGTH({0}))",
        "concat": "({0} || {1})",
    }


_AND_FINITE = f" AND ABS(TRY_CAST({{0}} AS DOUBLE)) {_FINITE} THEN TRY_CAST({{0}} AS DOUBLE) END"
_DUCKDB = _shared(
    "DOUBLE",
    "VARCHAR",
    plain="RTRIM(CAST(CAST(CAST({0} AS VARCHAR) AS DECIMAL(38, 21)) AS VARCHAR), '0')",
    scientific="CAST({0} AS VARCHAR)",
) | {
    "parse": f"CASE WHEN REGEXP_MATCHES({{0}}, '{_NUMBER}$')" + _AND_FINITE,
    "instant": f"CASE WHEN REGEXP_MATCHES(CAST({{0}} AS VARCHAR), '{_ZONED}')"
    " THEN EPOCH_US(CAST({0} AS TIMESTAMPTZ)) / 1e6 END",
    "format date": "STRFTIME({0}, '%Y-%m-%d %H:%M:%S')",
    "from_seconds": _IN_CALENDAR + f"MAKE_TIMESTAMP({_MICROSECONDS}) END",
    # Its own function knows neither the dotted capital I nor the final sigma.
    "lower": "LOWER(REGEXP_REPLACE(REPLACE({0}, 'İ', 'i\u0307'), '(\\pL)Σ(\\PL|$)', '\\1ς\\2', 'g'))",
    "replace": "REGEXP_REPLACE({0}, {constant}, 'g')",
    "normalize NFC": "NFC_NORMALIZE({0})",
}
_POSTGRES = _shared(
    "FLOAT8", "TEXT", plain="CAST(CAST(CAST({0} AS TEXT) AS NUMERIC) AS TEXT)", scientific="CAST({0} AS TEXT)"
) | {
    "less text": '({0} COLLATE "C" < {1})',
    # Its cast fails on a number that is too small or too large for a float.
    "parse": f"CASE WHEN {{0}} !~ '{_NUMBER}$' THEN NULL WHEN ABS(CAST({{0}} AS NUMERIC)) < 3e-324 THEN 0"
    f" WHEN ABS(CAST({{0}} AS NUMERIC)) {_FINITE} THEN CAST({{0}} AS FLOAT8) END",
    "instant": f"CASE WHEN PG_TYPEOF({{0}}) = 'timestamptz'::REGTYPE OR CAST({{0}} AS TEXT) ~ '{_ZONED}'"
    " THEN CAST(EXTRACT(EPOCH FROM CAST({0} AS TIMESTAMPTZ)) AS FLOAT8) END",
    "format date": "TO_CHAR({0}, 'YYYY-MM-DD HH24:MI:SS')",
    "from_seconds": _IN_CALENDAR + "(TO_TIMESTAMP(FLOOR({0})) AT TIME ZONE 'UTC')"
    " + FLOOR(({0} - FLOOR({0})) * 1e6 + 0.5) * INTERVAL '1 microsecond' END",
    # The database's own locale may know only the letters of ASCII.
    "lower": '(LOWER({0} COLLATE "und-x-icu") COLLATE "C")',
    "replace": "REGEXP_REPLACE({0}, {constant}, 'gp')",
    **{f"normalize {form}": f"NORMALIZE({{0}}, {form})" for form in ("NFC", "NFKC", "NFD", "NFKD")},
}
_SHORTEST = (
    "CASE WHEN CAST(PRINTF('%!.15g', {0}) AS REAL) = {0} THEN PRINTF('%!.15g', {0})"
    " WHEN CAST(PRINTF('%!.16g', {0}) AS REAL) = {0} THEN PRINTF('%!.16g', {0})"
    " WHEN {0} IS NOT NULL THEN PRINTF('%!.17g', {0}) END"
)
# The comparison turns text into a number only if it is one, where a cast alone would make 0 of "n/a".
_IF_NUMBER = f"CASE WHEN CAST({{0}} AS NUMERIC) = {{0}} AND ABS(CAST({{0}} AS REAL)) {_FINITE}"
_TINY = "CASE WHEN ABS({0}) < 1e-4 THEN RTRIM(PRINTF('%.19f', {0}), '0')"
_HAS_OFFSET = "{0} GLOB '*:*[+-][0-9][0-9]:[0-9][0-9]'"
_SQLITE = (
    _shared("REAL", "TEXT", plain=f"{_TINY} ELSE {_SHORTEST} END", scientific=_SHORTEST)
    | {
        "read number": _IF_NUMBER + " THEN CAST({0} AS REAL) END",
        "pass number": _IF_NUMBER + " THEN CAST({0} AS NUMERIC) END",
        "parse": _IF_NUMBER + " AND {0} NOT GLOB '*[^ 0-9.eE+-]*' THEN CAST({0} AS REAL) END",
        # TRUE would mean the table's column of that name, if it had one.
        "read boolean": "CASE WHEN LOWER(TRIM({0})) IN ('1', '1.0', 'true', 't', 'yes', 'y') THEN 1"
        " WHEN LOWER(TRIM({0})) IN ('0', '0.0', 'false', 'f', 'no', 'n') THEN 0 END",
        "read text": "(CAST({0} AS TEXT) COLLATE BINARY)",
        "read date": "CASE WHEN {0} GLOB '????-??-?????:??:??.[0-9][0-9][0-9][0-9][0-9][0-9]'"
        " THEN DATETIME(SUBSTR({0}, 1, 19)) || SUBSTR({0}, 20)"
        " ELSE STRFTIME('%Y-%m-%d %H:%M:%f', {0}) || '000' END",  # Its own functions stop at milliseconds.
        "clock of date": f"(CASE WHEN {_HAS_OFFSET} THEN SUBSTR({{0}}, 1, LENGTH({{0}}) - 6)"
        " WHEN {0} GLOB '*Z' THEN RTRIM({0}, 'Z') ELSE {0} END)",
        # Its own functions round a fraction to milliseconds, so that is added apart.
        "instant": f"CASE WHEN {_HAS_OFFSET} OR {{0}} GLOB '*Z' THEN CASE WHEN SUBSTR({{0}}, 20, 1) = '.'"
        " THEN STRFTIME('%s', SUBSTR({0}, 1, 19) || LTRIM(SUBSTR({0}, 21), '0123456789'))"
        " + CAST(SUBSTR({0}, 20) AS REAL) ELSE CAST(STRFTIME('%s', {0}) AS REAL) END END",
        "write time": "SUBSTR({0}, 12)",
        "character": "CHAR({0})",
        "format date": "SUBSTR({0}, 1, 19)",
        "seconds": "(STRFTIME('%s', SUBSTR({0}, 1, 19)) + CAST(SUBSTR({0}, 20) AS REAL))",
        "from_seconds": _IN_CALENDAR + "DATETIME(FLOOR({0} + 5e-7), 'unixepoch')"
        " || PRINTF('.%06d', ({0} - FLOOR({0} + 5e-7)) * 1e6 + 0.5) END",
        "part": "CAST(STRFTIME('{constant}', SUBSTR({0}, 1, 19)) AS REAL)",
        "part weekday": "CAST((STRFTIME('%w', SUBSTR({0}, 1, 19)) + 6) % 7 + 1 AS REAL)",
        "year": "%Y",
        "month": "%m",
        "day": "%d",
        "day_of_year": "%j",
        "hour": "%H",
        "minute": "%M",
        "second": "%S",
    }
)
_SPARK = _shared(
    "DOUBLE",
    "STRING",
    plain="TRIM(TRAILING '0' FROM CAST(CAST({0} AS DECIMAL(38, 21)) AS STRING))",
    scientific="REPLACE(REPLACE(CAST({0} AS STRING), 'E-', 'e-'), 'E', 'e+')",
) | {
    "read text": "CAST({0} AS STRING)",
    "read date": "CAST({0} AS TIMESTAMP_NTZ)",
    "write time": "DATE_FORMAT({0}, 'HH:mm:ss.SSSSSS')",
    "floor": "CASE WHEN ABS({0}) < 1e18 THEN CAST(FLOOR({0}) AS DOUBLE) ELSE {0} END",
    "whole": "CAST(TRY_CAST({0} AS BIGINT) AS DOUBLE)",
    "parse": f"CASE WHEN {{0}} RLIKE '(?s){_NUMBER}(?!.)'" + _AND_FINITE,
    "instant": f"CASE WHEN TYPEOF({{0}}) = 'timestamp' OR CAST({{0}} AS STRING) RLIKE '{_ZONED}'"
    " THEN UNIX_MICROS(CAST({0} AS TIMESTAMP)) / 1e6 END",
    "format date": "SUBSTR(CAST({0} AS STRING), 1, 19)",
    # TIMESTAMPDIFF goes through the session's zone, which moves an hour that its clocks skipped.
    "seconds": "CAST(CAST({0} - TIMESTAMP_NTZ '1970-01-01' AS DECIMAL(18, 6)) AS DOUBLE)",
    "from_seconds": _IN_CALENDAR + "TIMESTAMP_NTZ '1970-01-01'"
    " + MAKE_DT_INTERVAL(0, 0, 0, CAST({0} AS DECIMAL(18, 6))) END",
    "weekday": "DOW_ISO",
    "lower": "LOWER({0})",
    "replace": "REGEXP_REPLACE({0}, {constant})",
}

DIALECTS = {
    "duckdb": Dialect("duckdb", "DuckDB", _types("DOUBLE", "VARCHAR", "TIMESTAMP"), _DUCKDB),
    "postgres": Dialect(
        "postgres",
        "PostgreSQL",
        _types("FLOAT8", "TEXT", "TIMESTAMP"),
        _POSTGRES,
        most_columns=1600,
        longest_name=63,
        fence="OFFSET 0",
        tells_case=True,
    ),
    "sqlite": Dialect(
        "sqlite",
        "SQLite",
        _types("REAL", "TEXT", "TEXT"),
        _SQLITE,
        most_columns=2000,
        fence="LIMIT -1 OFFSET 0",
    ),
    "spark": Dialect(
        "spark",
        "Spark SQL",
        _types("DOUBLE", "STRING", "TIMESTAMP_NTZ"),
        _SPARK,
        # Its quote needs a backslash, which a setting can turn off, and it fills in ${variables}.
        spelt_by_number=r"[\x00-\x1f\x7f\\']|\$(?=\{)",
    ),
}


def dialect_named(name: str) -> Dialect:
    key = str(name).lower().replace("postgresql", "postgres")
    if key not in DIALECTS:
        raise UsageError(f"There is no SQL dialect {name!r}. {suggestion(key, DIALECTS)}")
    return DIALECTS[key]
