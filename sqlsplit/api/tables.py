"""Keeps a model in a database table."""

from typing import Any

import msgspec

from sqlsplit.api.model import Model, ensemble_of
from sqlsplit.api.node_rows import COLUMNS, OPTIONAL, STORED, document_of, rows_of
from sqlsplit.backends import connect, constants
from sqlsplit.errors import ModelError, ParameterError
from sqlsplit.io.sources import open_source
from sqlsplit.io.table_names import stored_name
from sqlsplit.model.reading import from_document
from sqlsplit.sql import column, sql


def to_table(model: Model, *, con: Any = None) -> Any:
    """The model's node rows as a relation on the connection. A dbt Python model returns this."""
    with connect(con) as backend:
        return backend.lazy(backend.dialect.table(_node_columns(model)))


def save_table(model: Model, name: str, *, con: Any) -> None:
    """Store the model in the named table, in place of any model that was there."""
    if con is None:
        raise ParameterError("save_table needs the connection to store the model in, as con.")
    table = stored_name(name)
    with connect(con) as backend:
        backend.writer().write_constants(name, table, _node_columns(model), ["format_version", "node", "model"])


def load_table(source: object, *, con: Any = None) -> Model:
    """Open a model from the rows that `save_table` or `to_table` made: a table's name, a file or a relation."""
    origin = repr(source) if isinstance(source, str) else "The table"
    with connect(con, source) as backend:
        opened = open_source(backend, source)
        types = {found.name: found.type for found in opened.columns}
        stored = STORED | {name: type_ for name, type_ in OPTIONAL.items() if name in types}
        for name, type_ in stored.items():
            if types.get(name) != type_:
                raise ModelError(f"{origin} is not a sqlsplit model, as it has no {type_} column {name!r}.")
        columns = list(map(column, stored))
        query = sql("SELECT $columns FROM $nodes ORDER BY node ASC", columns=columns, nodes=opened.table)
        rows = [dict(zip(stored, row, strict=True)) for row in backend.fetch(query)]
    try:
        document = document_of(rows)
    except (msgspec.DecodeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise ModelError(f"{origin} is damaged: rows are missing or changed. Restore it, or fit it again.") from error
    return Model(from_document(document, origin))


def _node_columns(model: Model) -> constants.Columns:
    return constants.of_rows(COLUMNS, list(rows_of(ensemble_of(model))))
