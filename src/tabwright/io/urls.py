"""Database URLs, as far as they can be handled without a database library."""

import re
from urllib.parse import unquote

_URL = re.compile(r"[A-Za-z][\w+.-]+:/")
_SECRET_SETTING = re.compile(r"(?i)(?:password|passwd|pwd|secret|token)(?:=|%3D)([^&;]+)")


def is_url(place: object) -> bool:
    """Also true of a URL that has been through `Path`, which joins its slashes."""
    return bool(_URL.match(str(place)))


def public_name(url: str) -> str:
    """A URL without its password or its settings, even if it is malformed.

    >>> public_name("postgresql://ann:p@ss/w@db/shop?sslmode=require")
    'postgresql://ann:***@db/shop'
    """
    url = _SECRET_SETTING.sub("", url)
    url = re.sub(r"^([^:]+:/+[^:/]*):.*@", r"\1:***@", url, flags=re.DOTALL).partition("?")[0]
    # With the host left out, the password stands where a port would.
    return url if "@" in url else re.sub(r"^([^:]+://[^:/\[]+):(?![0-9]+(/|$)).*", r"\1:***", url)


def without_secrets(message: str, url: str) -> str:
    """A driver's message, which may quote the URL or, if it was badly escaped, pieces of its password."""
    secrets = _SECRET_SETTING.findall(url)
    if found := re.match(r"[^:]+:/+[^:/]*:(.*)@", _SECRET_SETTING.sub("", url), flags=re.DOTALL):
        secrets += [found[1], *re.split(r"[@:/?#]", found[1])]
    for secret in sorted(
        {form for each in secrets for form in (each, unquote(each)) if form}, key=len, reverse=True
    ):
        message = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", "***", message)
    return message
