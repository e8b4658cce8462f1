"""Copies tables between DuckDB and PostgreSQL, as text, without sqlsplit."""

import re

import pyarrow as pa

_TO_POSTGRES = {"DOUBLE": "float8", "FLOAT": "real", "TIMESTAMP_S": "timestamp(0)", "TIMESTAMP_NS": "timestamp"}
_TO_DUCKDB = {"float8": "DOUBLE", "int4": "INTEGER", "int8": "BIGINT", "bool": "BOOLEAN"}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def to_postgres(duck, postgres, name):
    table, columns, values = duck.table(name), [], []
    for column, type_ in zip(map(quoted, table.columns), map(str, table.types), strict=True):
        values.append(f"CAST({column} AS VARCHAR{'[]' * type_.endswith('[]')})")
        if type_.startswith("ENUM"):
            postgres.execute(f"CREATE TYPE {name}_{len(columns)} AS {type_}")
            type_ = f"{name}_{len(columns)}"
        columns.append(f"{column} {re.sub('^[A-Z_]+', lambda word: _TO_POSTGRES.get(word[0], word[0]), type_)}")
    postgres.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
    with postgres.cursor().copy(f"COPY {name} FROM STDIN") as copy:
        for row in table.select(", ".join(values)).fetchall():
            copy.write_row(row)


def to_duckdb(postgres, duck, name):
    """Columns of other types than the plainest arrive as text."""
    described = postgres.execute(f"SELECT * FROM {quoted(name)} LIMIT 0").description
    texts = ", ".join(f"CAST({quoted(column.name)} AS text)" for column in described)
    rows = postgres.execute(f"SELECT {texts} FROM {quoted(name)}").fetchall()
    columns = {f"c{place}": pa.array([row[place] for row in rows], pa.string()) for place in range(len(described))}
    typed = (
        f"CAST(c{place} AS {_TO_DUCKDB.get(column.type_display, 'VARCHAR')}) AS {quoted(column.name)}"
        for place, column in enumerate(described)
    )
    duck.from_arrow(pa.table(columns)).select(", ".join(typed)).create(quoted(name))
