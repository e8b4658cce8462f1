"""Steps that read a table whose columns are unknown when the macro is written.

`$name` stands for a macro's argument. Where a step holds the user's columns, its own start with `sqlsplit_`.
"""

from sqlsplit import limits
from sqlsplit.data.columns import FAMILIES, READ_AS_TEXT, Family
from sqlsplit.engine.sql import Steps

SOURCE = {"sqlsplit_source": "SELECT * FROM $source"}
"""It comes first, so that no step can hide a table of the same name."""

EACH = "COLUMNS(sqlsplit_rows.* EXCLUDE (sqlsplit_segment, sqlsplit_label))"
"""An expression that holds this is repeated for each feature of `sqlsplit_rows`."""

STREAMED = ("sqlsplit_source", "sqlsplit_rows", "observations")
"""The steps that are as large as the table, and so are read again rather than kept."""


def named(argument: str) -> str:
    return f"COLUMNS([${argument}])"


def is_of(type_: str, *families: Family) -> str:
    return f"regexp_full_match({type_}, '{'|'.join(FAMILIES[family] for family in families)}')"


def is_text(type_: str) -> str:
    return f"regexp_full_match({type_}, 'VARCHAR|{READ_AS_TEXT}', 's')"


def among(argument: str, name: str) -> str:
    """Whether a column's name is in the argument's list, in any letter case."""
    return f"list_contains([lower(given) FOR given IN CAST(${argument} AS VARCHAR[])], lower({name}))"


def as_text(value: str) -> str:
    """Text that equals only itself, with NaN as NULL."""
    text = f'CAST({value} AS VARCHAR) COLLATE "binary"'
    is_nan = f"{is_of(f'typeof({value})', 'float')} AND isnan(TRY_CAST({value} AS DOUBLE))"
    return f"CASE WHEN {is_nan} THEN NULL ELSE {text} END"


def fail(message: str) -> str:
    return f"error('sqlsplit: ' || {message})"


def for_each(expression: str) -> str:
    """A list with the value of the expression for each feature."""
    return f"list_value(UNPACK({expression}))"


def small(fields: str, source: str) -> str:
    """A query that the planner takes for small, as it passes through one list. A join then holds it, not the table."""
    return f"SELECT unnest(list(struct_pack({fields})), max_depth := 2) FROM {source}"


def feature_steps() -> Steps:
    """`sqlsplit_rows` has the labelled rows, `labels` the size of each class, and `features` a row a column."""
    ordered: list[Family] = [family for family in FAMILIES if family not in ("boolean", "text")]
    no_rows = fail("'No row has a value in the target ' || $target || '.'")
    too_many = fail(
        f"'The target ' || $target || ' has over {limits.CLASSES:,} values. Cut it into bands, or merge some.'"
    )
    continuous = fail("'The target ' || $target || ' looks continuous. Cut it into bands, or name it in categorical.'")
    unusable = fail("'Cannot rank ' || column_name || ', which is ' || column_type || '. Unnest or cast it.'")
    return SOURCE | {
        # The target stays among the features until the next steps, as COLUMNS fails obscurely when it finds none.
        "sqlsplit_rows": f"""
            SELECT $segment AS sqlsplit_segment, {as_text(named("target"))} AS sqlsplit_label,
                COLUMNS(lambda name: lower(name) = lower($target)
                    OR NOT {among("exclude", "name")} AND ($features IS NULL OR {among("features", "name")}))
            FROM sqlsplit_source WHERE sqlsplit_label IS NOT NULL""",
        "labels": """
            SELECT sqlsplit_segment AS segment, sqlsplit_label AS label, count(*) AS weight,
                CAST(row_number() OVER () AS INT) AS kind
            FROM sqlsplit_rows GROUP BY 1, 2""",
        "target": f"""
            SELECT count(DISTINCT label) AS classes, sum(weight) AS all_rows,
                bool_and(coalesce(TRY_CAST(label AS DOUBLE) % 1 = 0, false)) AS whole,
                (SELECT {is_of("column_type", *ordered)} FROM (DESCRIBE SELECT {named("target")} FROM sqlsplit_source))
                    AND NOT {among("categorical", "$target")} AS may_be_quantity
            FROM labels""",
        # Reading the listed columns makes DuckDB name any that is not there.
        "checks": f"""
            SELECT CASE WHEN classes = 0 THEN {no_rows}
                WHEN may_be_quantity AND classes > least(if(whole, 100, 12), greatest(if(whole, 20, 4), all_rows / 2))
                    THEN {continuous}
                WHEN classes > {limits.CLASSES} THEN {too_many} ELSE true END AS passed
            FROM target WHERE EXISTS (DESCRIBE
                SELECT COLUMNS(list_concat([$target], $features, $exclude, $categorical)) FROM sqlsplit_source)""",
        "features": f"""
            SELECT row_number() OVER () AS feature, column_name AS name, column_type AS type,
                {is_text("column_type")} AS is_text,
                $features IS NULL AND NOT {among("categorical", "column_name")} AS may_be_key,
                CASE WHEN lower(column_name) = lower($target) THEN NULL
                    WHEN {is_of("column_type", *ordered)} THEN NOT {among("categorical", "column_name")}
                    WHEN is_text OR column_type = 'BOOLEAN' THEN false
                    WHEN $features IS NOT NULL THEN {unusable} END AS ordered
            FROM (DESCRIBE SELECT {EACH} FROM sqlsplit_rows), checks WHERE passed""",
        "segments": "SELECT segment, sum(weight) AS all_rows FROM labels GROUP BY segment",
    }
