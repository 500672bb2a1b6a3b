"""What the names of tables and columns say about keys and times."""

from tabwright.io.values.identifiers import is_named_like_code, is_named_like_key, words_of

_KEY_WORDS = {"id", "key", "pk", "fk", "sk", "uuid", "guid", "no", "nr", "num", "number", "code", "ref", "cd"}
_OF_NO_ENTITY = {"row", "line", "record", "serial", "seq", "sequence", "entry", "index", "idx", "column"}
_OF_NO_ENTITY |= {"unnamed", "n", "s", "sr", "sl", "event", "log", "rownames", "rowid", "level"}
_SYNONYMS = (
    {"customer", "client", "buyer", "member", "user", "account", "subscriber", "shopper", "cust", "acct"},
    {"product", "item", "sku", "article"},
    {"store", "shop", "branch", "outlet"},
    {"employee", "staff", "rep", "agent", "manager"},
    {"supplier", "vendor", "seller"},
)
TIME_UNITS = {"year", "yr", "season", "quarter", "month", "week", "day", "hour", "minute", "period", "step"}
CLOCK_WORDS = {"time", "timestamp", "ts", "date", "datetime", "epoch", "dt", "t", "at", "when", "unix"}
_MEASURES = {"quantity", "qty", "count", "amount", "price", "age", "size", "score", "rank", "rating", "total"}
_MEASURES |= {"value", "weight", "height", "points", "units", "days", "stock"}

_MADE = {"creat", "placed", "record", "logged", "posted", "occur", "insert", "entered", "submit", "regist"}
_MADE |= {"signup", "signed", "joined", "opened", "booked", "issued", "event", "purchas", "transact"}
_LATER = {"ship", "deliver", "clos", "resolv", "refund", "return", "cancel", "churn", "due", "requir"}
_LATER |= {"finish", "complet", "discharg", "checkout", "dropoff", "arriv", "paid", "settl", "approv"}
_LATER |= {"expect", "termin", "death", "died", "deadline", "until", "delet", "stop", "answer", "respon"}
_LATER |= {"expir", "estim"}
_OVERWRITTEN = {"last", "updat", "modif", "final", "recent", "latest", "chang", "edited", "next", "current"}
_BIRTH = {"birth", "born", "dob", "built", "model", "found", "manufact", "releas"}


def singular(word: str) -> str:
    """
    >>> [singular(word) for word in ("orders", "categories", "addresses", "people", "status")]
    ['order', 'category', 'address', 'person', 'status']
    """
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("sses", "xes", "ches", "shes")):
        return word[:-2]
    return "person" if word == "people" else word if word.endswith(("ss", "us")) else word.removesuffix("s")


def subject_of(column: str) -> tuple[str, ...]:
    """What a key identifies, if its name says.

    >>> subject_of("BillingCustomerID"), subject_of("userid"), subject_of("row_id"), subject_of("id")
    (('billing', 'customer'), ('user',), (), ())
    """
    words = [word for word in words_of(column) if word not in _KEY_WORDS]
    if len(words) == len(words_of(column)) and is_named_like_key(column) and len(words[-1]) > 4:
        words[-1] = words[-1].removesuffix("id")
    return (
        () if all(w in _OF_NO_ENTITY or not w or w.isdigit() for w in words) else tuple(map(singular, words))
    )


def table_words(table: str) -> tuple[str, ...]:
    filler = ("dim", "tbl", "fact", "data", "dataset", "table", "list", "master", "info", "export")
    return tuple(singular(word) for word in words_of(table) if word not in filler and not word.isdigit())


def name_one_thing(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Whether one subject ends with the other, as `billing customer` does with `customer`."""
    shorter, longer = sorted((first, second), key=len)
    return bool(shorter) and (longer[-len(shorter) :] == shorter or "".join(first) == "".join(second))


def names_its_table(column: str, table: str) -> bool:
    """As `id` or `customer_no` does in `customers`."""
    return not (subject := subject_of(column)) or name_one_thing(subject, table_words(table)[-1:])


def may_name_one_thing(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Whether they end in synonyms, or one in an abbreviation of the other."""
    if not first or not second:
        return False
    short, long = sorted((first[-1], second[-1]), key=len)
    return (len(short) >= 3 and long.startswith(short)) or any({short, long} <= each for each in _SYNONYMS)


def plain_words(column: str) -> list[str]:
    """
    >>> plain_words("yearid"), plain_words("paid_at")
    (['year'], ['paid', 'at'])
    """
    return [
        word[:-2] if word.endswith("id") and word[:-2] in TIME_UNITS else word for word in words_of(column)
    ]


def is_measure(column: str) -> bool:
    """Whether it is named as a quantity or a time is, and so is no key, whatever its values.

    >>> [is_measure(name) for name in ("yearID", "season_ticket_id", "unit_price", "stock_code")]
    [True, False, True, False]
    """
    words = plain_words(column)
    if len(subject := [word for word in words if word not in _KEY_WORDS]) < len(words):
        return bool(subject) and subject[-1] in TIME_UNITS | CLOCK_WORDS
    return not (TIME_UNITS | CLOCK_WORDS | _MEASURES).isdisjoint(words)


def is_code(column: str) -> bool:
    """Whether its numbers name things, so that their sum means nothing."""
    is_named = is_named_like_code(column) or not {"upc", "ean", "gtin", "via"}.isdisjoint(words_of(column))
    return is_named and not is_measure(column)


def says_made(column: str, table: str) -> bool:
    """Whether a date is named for the making of the record: `created_at`, or `order_date` in `orders`."""
    words = [word for word in words_of(column) if word not in CLOCK_WORDS | {"on", "utc", "of", "day"}]
    own = [word[:5] for word in table_words(table)[-1:]]
    return (
        not words or all(w[:5] in own for w in words) or (_starts(column, _MADE) and not says_later(column))
    )


def says_later(column: str) -> bool:
    return _starts(column, _LATER) or not {"end", "ended", "ends", "out", "to"}.isdisjoint(words_of(column))


def says_overwritten(column: str) -> bool:
    """Such a date moves as time passes, so even that it lies in the past tells of the future."""
    return _starts(column, _OVERWRITTEN)


def says_birth(column: str) -> bool:
    return _starts(column, _BIRTH)


def share_a_stem(column: str, date: str) -> bool:
    """
    >>> share_a_stem("refund_amount", "refunded_at"), share_a_stem("shipName", "shippedDate")
    (True, False)
    """
    stems = {word[:5] for word in words_of(date) if len(word) >= 5 and _starts(word, _LATER)}
    return any(word[:5] in stems for word in words_of(column))


def _starts(column: str, stems: set[str]) -> bool:
    return any(word.startswith(tuple(stems)) for word in words_of(column))
