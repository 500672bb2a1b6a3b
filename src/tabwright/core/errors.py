"""The errors that Tabwright raises on purpose, and the wording that they share."""

from collections.abc import Iterable
from difflib import get_close_matches


class TabwrightError(Exception):
    """Something that the user can put right. The message names the cause and the remedy."""


class ColumnError(TabwrightError):
    """Its message names the column at fault, so a column step need not add that."""


class UsageError(TabwrightError):
    """The call itself is wrong, whatever the data: an unknown option, a value out of range."""


class OptionError(UsageError):
    """One option has a wrong value. The command line names it by its flag."""

    def __init__(self, option: str, problem: str, owner: str = "") -> None:
        super().__init__(option, problem, owner)
        self.option, self.problem, self.owner = option, problem, owner

    def __str__(self) -> str:
        return f"{self.owner}{self.option}={self.problem}"


def quoted(names: Iterable[object], most: int = 8) -> str:
    """List names for a message.

    >>> quoted(["a", "b", "c"], most=2)
    "'a', 'b' and 1 more"
    """
    shown = [repr(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """A count with its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def suggestion(name: str, choices: Iterable[str], most: int = 12) -> str:
    """The sentence that follows an unknown name: the nearest choice, or else the choices.

    >>> suggestion("chrun", ["age", "Churn"])
    "Did you mean 'Churn'?"
    """
    # Our own working columns start with a control character.
    folded = {choice.casefold(): choice for choice in choices if not choice.startswith("\x1f")}
    if "," in name and all(part.strip().casefold() in folded for part in name.split(",")):
        return "Give each name on its own: repeat the option, or in Python use a list."
    if nearest := get_close_matches(name.strip().casefold(), folded, n=1):
        return f"Did you mean {folded[nearest[0]]!r}?"
    return f"Choose from {quoted(folded.values(), most)}." if folded else "There is none to choose from."
