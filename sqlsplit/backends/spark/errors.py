"""Turns Spark's errors into ours."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

from sqlsplit.errors import EngineError, RoomError


@contextmanager
def explaining() -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JError) as error:
        if re.search("OutOfMemory|No space left", str(error)):
            raise RoomError(f"Spark ran out of room: {cause(error)} Give it more memory or disk.") from error
        raise EngineError(f"Spark failed: {cause(error)}") from error


def cause(error: Exception) -> str:
    lines = [line for line in str(error).splitlines() if line and not line.startswith("An error occurred while")]
    return "".join(lines[:1]).strip(":;. ") + "."
