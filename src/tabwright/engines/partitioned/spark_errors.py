"""Errors that come back from Spark, as messages of our own."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

from tabwright.core.errors import TabwrightError, UsageError

_SENT_ERROR = re.compile(r"tabwright-error:([0-9a-f]+)")


class JobFailed(TabwrightError):
    """For a cause that is not an error of ours, and so may pass."""


@contextmanager
def sending_errors() -> Iterator[None]:
    """Spark brings an executor's error back only as text, so ours carries its fields in a line of its own."""
    try:
        yield
    except TabwrightError as error:
        fields = json.dumps({"is_usage": isinstance(error, UsageError), "message": str(error)})
        error.add_note(f"tabwright-error:{fields.encode().hex()}")
        raise


@contextmanager
def explained(what: str = "A Spark job failed") -> Iterator[None]:
    """Raise an error of ours from an executor again as it was, and give the cause of any other."""
    try:
        yield
    except (PySparkException, Py4JError) as error:
        if sent := _SENT_ERROR.findall(str(error)):
            fields = json.loads(bytes.fromhex(sent[-1]))
            raise (UsageError if fields["is_usage"] else TabwrightError)(fields["message"]) from None
        causes = re.findall(r"^(?:Caused by: |: )?[\w.]+(?:Error|Exception): .*", str(error), re.MULTILINE)
        raise JobFailed(f"{what}: {(causes[-1] if causes else str(error))[:500]}") from error
