"""The errors that files of every format share."""

from tabwright.core.errors import TabwrightError


def damaged(name: str, cause: object) -> TabwrightError:
    reason = str(cause).partition("\n")[0]
    return TabwrightError(f"{name} is damaged or cut short ({reason}). Save or copy it again.")


def empty(name: str) -> TabwrightError:
    return TabwrightError(f"{name} is empty. Check that it was saved in full.")
