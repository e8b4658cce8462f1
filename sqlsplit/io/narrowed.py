"""The rows that `--query` and `--where` choose."""

from dataclasses import dataclass

import sqlglot
from sqlglot import exp

from sqlsplit.backends import Dialect
from sqlsplit.errors import SourceError
from sqlsplit.io.files import File
from sqlsplit.sql import Expr, as_written, sql


@dataclass(frozen=True)
class Narrowed:
    """Rows chosen by SQL that the user wrote: a query, which may read the base as `source`, then a condition."""

    base: str | File | None
    where: str | None
    query: str | None


def narrowed_table(base: Expr | None, chosen: Narrowed, dialect: Dialect) -> Expr:
    try:
        rows = sqlglot.parse_one(chosen.query, read=dialect.name) if chosen.query else sql("SELECT * FROM source")
        where = sqlglot.parse_one(chosen.where, read=dialect.name, into=exp.Condition) if chosen.where else exp.true()
    except sqlglot.errors.SqlglotError as error:
        raise SourceError(f"Cannot read the SQL that chooses the rows: {str(error).splitlines()[0]}") from error
    if not isinstance(rows, exp.Query):
        raise SourceError("The query must be a single SELECT.")
    # As text, they are safe from the rewrites that are meant for our own templates.
    parts = {
        "rows": as_written(rows.sql(dialect.name)),
        "where": exp.Var(this=where.sql(dialect.name)),
    }
    template = "SELECT * FROM $rows AS chosen WHERE $where"
    if base is None:
        return sql(template, **parts)
    return sql(f"WITH source AS (SELECT * FROM $base) {template}", base=base, **parts)
