"""Decides what each column of a text file is. DuckDB's own guess would silently lose values."""

from collections import defaultdict
from collections.abc import Sequence

from sqlglot import exp

from sqlsplit.data.columns import Column
from sqlsplit.engine import Engine
from sqlsplit.engine.sql import Expr, column, commas, named, sql

_MISSING = commas(f"'{mark}'" for mark in ("na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "--", "."))

_SHAPES = f"""
    SELECT place, CASE
        WHEN lower(cell) IN ({_MISSING}) THEN 'missing'
        WHEN lower(cell) IN ('true', 'false') THEN 'BOOLEAN'
        WHEN cell >= 'A' AND lower(cell) NOT IN ('inf', 'infinity') THEN 'VARCHAR'
        WHEN regexp_full_match(cell, '[+-]?(0|[1-9][0-9]{{0,17}})') THEN 'BIGINT'
        WHEN regexp_full_match(cell, '[0-9]+') OR contains(cell, '_') THEN 'VARCHAR'
        WHEN TRY_CAST(cell AS DOUBLE) IS NOT NULL THEN 'DOUBLE'
        WHEN regexp_full_match(cell, '[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}') AND TRY_CAST(cell AS DATE) IS NOT NULL
            THEN 'DATE'
        WHEN cell LIKE '____-__-__%' AND TRY_CAST(cell AS TIMESTAMP) IS NOT NULL THEN 'TIMESTAMP'
        WHEN cell LIKE '%:%' AND TRY_CAST(cell AS TIME) IS NOT NULL THEN 'TIME'
        ELSE 'VARCHAR' END AS shape
    FROM (
        SELECT DISTINCT place, cell
        FROM (SELECT UNNEST($places) AS place, UNNEST($cells) AS cell FROM $source)
    )
    WHERE cell IS NOT NULL
    GROUP BY place, shape
"""

_WIDEST = {frozenset({"BIGINT", "DOUBLE"}): "DOUBLE", frozenset({"DATE", "TIMESTAMP"}): "TIMESTAMP"}


def typed(engine: Engine, table: Expr, columns: Sequence[Column], expected: Sequence[Column]) -> Expr:
    """The table with each text column cast to the type that all its cells share, or that is expected."""
    cells = [sql("NULLIF(trim($cell), '')", cell=_as_text(source)) for source in columns]
    query = sql(
        _SHAPES,
        places=sql(f"[{commas(range(len(columns)))}]").copy(),
        cells=exp.Array(expressions=[cell.copy() for cell in cells]),
        source=table,
    )
    shapes: dict[int, set[str]] = defaultdict(set)
    for place, shape in engine.fetch(query):
        shapes[place].add(shape)
    wanted = {feature.name.casefold(): feature for feature in expected}
    outputs = []
    for place, (source, cell) in enumerate(zip(columns, cells, strict=True)):
        found = frozenset(shapes[place] - {"missing"})
        type_ = next(iter(found)) if len(found) == 1 else _WIDEST.get(found, "VARCHAR")
        if feature := wanted.get(source.name.casefold()):
            type_ = "DOUBLE" if feature.family == "integer" and type_ == "DOUBLE" else feature.type
        if type_ == "VARCHAR":
            value = sql("nfc_normalize($cell)", cell=cell)
        elif "missing" in shapes[place]:
            value = sql(f"CAST(CASE WHEN lower($cell) NOT IN ({_MISSING}) THEN $cell END AS {type_})", cell=cell)
        else:
            value = sql(f"CAST($cell AS {type_})", cell=cell)
        outputs.append(named(value, source.name, quoted=True))
    return sql("SELECT $outputs FROM $source", outputs=outputs, source=table)


def _as_text(source: Column) -> Expr:
    # Hive partitions arrive typed.
    return column(source.name) if source.type == "VARCHAR" else sql("CAST($c AS TEXT)", c=column(source.name))
