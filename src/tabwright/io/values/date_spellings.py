"""The rarer spellings of dates and times, rewritten as the common ones. All text here is in lower case."""

import polars as pl

_WEEKDAY = (
    r"\p{L}+(?:di|dì|tag|dag|-feira)|dimanche|mittwoch|lunes|martes|mi[eé]rcoles|jueves|viernes|s[aá]ba[dt]o"
    "|domingo|domenica|lun|mar|mer|mi[eé]|jeu|jue|gio|ven|vie|sam|s[aá]b|dim|dom|seg|ter|qua|qui|sex"
    "|mo|di|mi|do|fr|sa|so|ma|wo|vr|za|zo"
)
_YEAR = "((?:19|20)[0-9]{2})"

Respellings = tuple[tuple[str, str], ...]

PACKED = (
    (
        r"^([12][0-9]{3})([01][0-9])([0-3][0-9])[t _]?"
        r"([0-2][0-9]):?([0-5][0-9]):?([0-5][0-9])(z?|[+-][0-9]{4})$",
        "$1-$2-$3 $4:$5:$6$7",
    ),
    (r"^([12][0-9]{3})([01][0-9])([0-3][0-9])$", "$1-$2-$3"),
    (r"^([0-9]{1,2})(\p{L}{3})([0-9]{2,4}):", "$1 $2 $3 "),
    (r"^([0-9]{1,2})(\p{L}{3})([0-9]{2,4})\b", "$1 $2 $3"),
)
"""Dates with no marks between their parts, which large exports often have."""
OF_TIMES = (
    (r"(?:오전|上午|午前) ?([0-9:]+)", " $1 am"),
    (r"(?:오후|下午|午後) ?([0-9:]+)", " $1 pm"),
    (r"π\.? ?μ\.?", "am"),
    (r"μ\.? ?μ\.?", "pm"),
    (r" ?uhr$", ""),
    (r"  ", " "),
    (r"^ ", ""),
)
OF_DATES = (
    *OF_TIMES,
    (r" ?(?:uur|hrs?\.?|hs\.?)$", ""),
    (r"^\[(.*)\]$", "$1"),
    (rf"^(?:{_WEEKDAY})\.?,? ([0-9]{{1,2}}.*[0-9]{{2}})", "$1"),
    # Java, JavaScript and Go follow the offset with the name of the zone.
    (r"(:[0-9.]+(?:z|(?: | gmt)?[+-][0-9]{2}:?[0-9]{2}))(?: ?\[[^\]]+\]| \([^)]+\)| [a-z]{3,5})$", "$1"),
    (r"^\p{L}{3} (\p{L}{3} [0-9]{1,2}) ([0-9:]{8}(?: \S+)?) ([0-9]{4})$", "$1 $3 $2"),
    # What comes between the date and the time: web servers have a colon, and DB2 a hyphen.
    (r"^([0-9]{1,4}[-/. ](?:\p{L}{3}|[0-9]{1,2})[-/. ][0-9]{2,4}):([0-9]{1,2}:[0-9]{2})", "$1 $2"),
    (r"^([0-9]{4}-[0-9]{2}-[0-9]{2})-([0-9]{2}[.:][0-9]{2}[.:][0-9]{2})", "$1 $2"),
    (r"^([^:]*),? (?:-|@|à|um|om|às|alle|a las?|kl\.?|klo) ([0-9]{1,2}[:h][0-9]{2})", "$1 $2"),
    (r"^([0-9]{1,4}\. ?[0-9]{1,2}\. ?(?:[0-9]{4}|[0-9]{1,2}))(?:\.| ?[гr]\.?)(,? |$)", "$1$2"),
    (r"^1(?:er|º|°) ", "1 "),
    # Months and quarters, as their first days.
    (rf"^(\p{{L}}{{3}}){_YEAR}$", "$1 $2"),
    (rf"^{_YEAR}-?m([0-9]{{1,2}})$", "$1-$2-1"),
    (rf"^{_YEAR} ?[年년] ?([0-9]{{1,2}}) ?[月월]$", "$1-$2-1"),
    (rf"^q([1-4])[-/ ]?{_YEAR}$", "${2}q$1"),
    *((rf"^{_YEAR}[-/ ]?q{quarter + 1}$", f"$1-{quarter * 3 + 1}-1") for quarter in range(4)),
)

NO_DATE = (
    r"^(?:[0_ ]*[-/.][0_ ]*[-/.][0_ ]*|0|0{8}|00?[-/.]0?1[-/.]1900|0?1/00?/1900)(?:[t ][0:. ]+(?:z|am)?)?$"
)
"""How databases, forms and spreadsheets show an empty date: `00.00.0000`, `__/__/____`, `1/0/1900`."""


def parts_of(text: pl.Series, pattern: str, *tries: Respellings) -> pl.DataFrame:
    """The groups of a pattern in each cell. Only the cells that do not fit it yet are rewritten."""
    tidy = text.str.to_lowercase().str.replace_all(r"\s+", " ")
    for respellings in tries:
        if len(rows := (~tidy.str.contains(pattern)).arg_true()):
            respelt = pl.col("text")
            for old, new in respellings:
                respelt = respelt.str.replace(old, new)
            tidy = tidy.scatter(rows, tidy.gather(rows).to_frame("text").select(respelt).to_series())
    return tidy.str.extract_groups(pattern).struct.unnest()
