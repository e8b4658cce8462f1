"""Finds the columns in which pandas or R saved a frame's index."""

import json
import re
from collections.abc import Iterable, Sequence

from sqlsplit.backends import Backend
from sqlsplit.io.read_calls import read_call
from sqlsplit.sql import sql

_UNNAMED = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)?|unnamed_1")


def unnamed_index(names: Iterable[str]) -> frozenset[str]:
    """An index without a name gets one from whoever saves or reads it: Arrow, `pandas.read_csv`, or sqlsplit."""
    return frozenset(filter(_UNNAMED.fullmatch, names))


def arrow_index(rows: object) -> list[str]:
    # Other libraries' frames compute a schema when asked for it.
    schema = getattr(rows, "schema", None) if type(rows).__module__.startswith("pyarrow") else None
    return _listed(getattr(schema, "pandas_metadata", None) or {})


def parquet_index(backend: Backend, paths: Sequence[str]) -> frozenset[str]:
    """The index of the first file."""
    if not paths:
        return frozenset()
    query = sql("SELECT value FROM $pairs WHERE key = 'pandas'", pairs=read_call("parquet_kv_metadata", paths[:1]))
    return frozenset(name for (metadata,) in backend.fetch_apart(query) for name in _listed(json.loads(metadata)))


def _listed(metadata: dict[str, list[object]]) -> list[str]:
    """pandas lists a stored index by its name, and describes a range of numbers without storing it."""
    return [name for name in metadata.get("index_columns", ()) if isinstance(name, str)]
