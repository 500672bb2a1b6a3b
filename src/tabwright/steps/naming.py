"""Names for the columns that a step makes."""

from collections.abc import Callable, Iterable

from tabwright.core.schema import unused_name


def namer(taken: Iterable[str]) -> Callable[[str], str]:
    """A function that gives each wanted name, with a number added if it is taken or was given before.

    >>> fresh = namer(["a"])
    >>> fresh("a"), fresh("b"), fresh("b")
    ('a_2', 'b', 'b_2')
    """
    used = set(taken)

    def fresh(wanted: str) -> str:
        used.add(name := unused_name(wanted, used))
        return name

    return fresh
