"""Steps that open a model table."""

from typing import get_args

from sqlsplit.macros.dialect import Dialect
from sqlsplit.model.document import VERSION
from sqlsplit.model.ensemble import Kind
from sqlsplit.sql import Steps


def member(value: str, *path: str) -> str:
    """The text at a path of keys within a JSON value."""
    return f"({value}{''.join(f' -> {key!r}' for key in path[:-1])} ->> {path[-1]!r})"


def items(array: str, rows: str) -> str:
    """A table with each `item` of a JSON array and its `place` from 1, beside the columns of the rows that hold it."""
    return f"""(
                SELECT *, (listed -> (place - 1)) AS item FROM (
                    SELECT *, ({array}) AS listed FROM {rows}
                ) AS arrays, generate_series(1, CAST(json_array_length(listed) AS INT)) AS places (place)
            ) AS items"""


def stored_steps(dialect: Dialect, faults: dict[str, str]) -> Steps:
    """They define `nodes`, `header (document, is_regression)`, `classes (place, label)`, and the tested `features`.

    The `faults` are conditions on the `document`, with their messages.
    """
    every_model = {
        f"version > {VERSION}": "'The model has format version ' || version || '. Upgrade these macros.'",
        f"(whole AND all_nodes = CAST({member('document', 'nodes')} AS INT)) IS NOT TRUE": (
            "'The model is damaged: rows are missing or changed. Build it again.'"
        ),
        f"{member('document', 'kind')} NOT IN {get_args(Kind)}": (
            f"'This macro cannot read a model of the kind ' || {member('document', 'kind')} || '. Export it as SQL.'"
        ),
    }
    return {
        # The join adds the columns that a table of format version 1 lacks.
        "nodes": """
            SELECT * FROM sqlsplit_model NATURAL LEFT JOIN (
                SELECT -1 AS node, 0 AS unseen_branch, 0e0 AS mean, 0e0 AS variance, CAST(NULL AS FLOAT8[]) AS value
            ) AS later_columns""",
        "header": f"""
            SELECT document, coalesce({member("document", "target", "ordered")} = 'true', false) AS is_regression FROM (
                SELECT CAST(min(model) AS JSON) AS document, max(format_version) AS version, count(*) AS all_nodes,
                    count(model) = 1 AND count(*) = count(DISTINCT node) AS whole
                FROM nodes
            ) AS stored WHERE {dialect.checked(every_model | faults)}""",
        "classes": f"""
            SELECT place, (listed ->> (place - 1)) AS label
            FROM {items("document -> 'target' -> 'classes'", "header")}""",
        "features": f"""
            SELECT {member("item", "name")} AS feature, {member("item", "ordered")} = 'true' AS ordered,
                coalesce({member("item", "derived", "column")}, {member("item", "name")}) AS name,
                coalesce({member("item", "derived", "type")}, {member("item", "type")}) AS type,
                {member("item", "derived", "kind")} AS derivation, (item -> 'derived') AS derived
            FROM {items("document -> 'features'", "header")}
            WHERE {member("item", "name")} IN (SELECT feature FROM nodes)""",
    }
