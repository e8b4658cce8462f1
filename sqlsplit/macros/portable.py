"""What the dbt package's portable macros need to know of each engine, as Python's own dialects have it."""

from typing import Any

from sqlglot import exp

from sqlsplit.backends import Dialect, dialect_named
from sqlsplit.evaluation import curves
from sqlsplit.sql import Expr, cast, chain, sql, text

ADAPTERS = {
    "default": "trino",
    "bigquery": "bigquery",
    "clickhouse": "clickhouse",
    "redshift": "redshift",
    "snowflake": "snowflake",
    "spark": "spark",
}
"""Each adapter's dialect. Trino's is the nearest to standard SQL."""

_TYPES = [
    *("BOOLEAN", "VARCHAR", "FLOAT", "DOUBLE", "DECIMAL(38, 37)", "DATE", "INTERVAL"),
    *(f"{sign}{size}" for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")),
    *("TIME", "TIME_NS", "TIME WITH TIME ZONE"),
    *("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS", "TIMESTAMP WITH TIME ZONE"),
]
# An array's element at a place from 1, a text split into an array, and a row for each `item` of `holder.items`.
_ARRAYS = {
    "trino": ("element_at({}, {})", "split({}, {})", "item FROM {} CROSS JOIN UNNEST(holder.items) AS listed (item)"),
    "bigquery": ("{}[SAFE_ORDINAL({})]", "split({}, {})", "item FROM {} CROSS JOIN UNNEST(holder.items) AS item"),
    "clickhouse": ("{}[{}]", "splitByString({1}, {0})", "item FROM {} ARRAY JOIN holder.items AS item"),
    "redshift": (
        "CAST({}[{} - 1] AS DOUBLE PRECISION)",
        "split_to_array({}, {})",
        "CAST(listed AS VARCHAR(MAX)) AS item FROM {}, holder.items AS listed",
    ),
    "snowflake": (
        "CAST(GET({}, {} - 1) AS DOUBLE)",
        "split({}, {})",
        "CAST(listed.value AS VARCHAR) AS item FROM {}, LATERAL FLATTEN(INPUT => holder.items) AS listed",
    ),
    "spark": (
        "try_element_at({}, {})",
        "split({}, {})",
        "item FROM {} LATERAL VIEW explode(holder.items) listed AS item",
    ),
}
# The first pattern that matches a column's type, in lower case, gives its kind.
_KINDS = {
    "text": "(var)?char.*|(fixed)?string.*|text|enum.*",
    "boolean": "bool(ean)?",
    "float": "real|float4|float32",
    "number": "u?(tiny|small|big)?int(eger)?[0-9]*|number.*|(big)?numeric.*|decimal.*|double.*|float.*",
    "date": "date(32)?",
    "zoned timestamp": "timestamp.* with time zone|timestamp_?l?tz.*|datetime.*'.*",
    "timestamp": "timestamp.*|datetime.*",
    "zoned time": "time.* with time zone|timetz",
    "time": "time.*",
    "interval": "interval.*",
}
_OWN_KINDS = {"bigquery": {"zoned timestamp": "timestamp"}, "spark": {"zoned timestamp": "timestamp", "float": "float"}}


def engine_facts(name: str) -> dict[str, Any]:
    """The SQL is about `sqlsplit_value`."""
    dialect, value = dialect_named(name), exp.column("sqlsplit_value")
    types = [type_ for type_ in _TYPES if dialect.lacks.get(type_) != ""]
    kinds = _KINDS | {kind: f"{own}|{_KINDS[kind]}" for kind, own in _OWN_KINDS.get(name, {}).items()}
    moments = {"timestamp": "TIMESTAMP", "zoned timestamp": "TIMESTAMP WITH TIME ZONE"}
    return {
        "kinds": {kind: f"(nullable[(]|lowcardinality[(])*({pattern})[)]*" for kind, pattern in kinds.items()},
        "casts": {type_: dialect.render(cast(value, type_)) for type_ in types},
        "try_double": dialect.render(sql("TRY_CAST(sqlsplit_value AS DOUBLE)")),
        "infinity": dialect.render(cast(text("Infinity"), "DOUBLE")),
        "date_parts": {
            kind: {part: dialect.render(dialect.date_part(part, value, type_)) for part in ("weekday", "hour", "month")}
            for kind, type_ in moments.items()
        },
        **dict(zip(("element", "split", "unnested"), _ARRAYS[name], strict=True)),
        "auc": _from_points(dialect, f"SELECT segment, {curves.AUC} AS auc FROM running GROUP BY segment"),
        "roc": _from_points(dialect, curves.WHOLE_ROC, thinned=curves.thinned("segment")),
    }


def _from_points(dialect: Dialect, result: str, **more: str) -> str:
    """Common tables that lead from `points` to `measured`."""
    query = sql(chain(curves.curve_steps("segment") | more | {"measured": result}, "SELECT 1")).copy()
    return ",\n".join(dialect.render(_without_named_windows(step)) for step in query.args["with_"].expressions)


def _without_named_windows(step: Expr) -> Expr:
    """Snowflake and Redshift have no WINDOW clause."""
    for named in step.this.args.pop("windows", None) or ():
        for window in step.find_all(exp.Window):
            window.replace(exp.Window(**named.copy().args | {"this": window.this, "over": "OVER"}))
    return step
