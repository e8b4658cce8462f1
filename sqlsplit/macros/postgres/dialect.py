"""PostgreSQL needs the columns' names, which dbt looks up. Their types it finds within the query.

A row's features travel as one array of text, so the query hardly grows with the table's width, and no limit on
columns or grouping sets comes into play.
"""

import re
from collections.abc import Sequence

from sqlsplit.macros.dialect import AMOUNT, HAS_ORDER, KIND, NUMBERS, WITH_KINDS, Dialect
from sqlsplit.macros.postgres import values
from sqlsplit.macros.postgres.values import canonical, is_of, type_of
from sqlsplit.sql import Steps

_DECIMAL = r"-?[0-9]+(?:[.][0-9]+)?"


def _for_each(expression: str) -> str:
    """An array with the expression's value for each of the Jinja list `chosen`."""
    return f"ARRAY[{{% for column in chosen %}}{expression}{{{{ ', ' if not loop.last }}}}{{% endfor %}}]"


def _unnested(ordered: bool) -> str:
    """Each value of the ordered features, or of the others. The table is not read if there are none.

    COALESCE keeps the join a left join, whose size the planner does not underrate.
    """
    wanted = "ordered" if ordered else "NOT ordered"
    return f"""(
                    SELECT {KIND} AS kind, {AMOUNT} AS amount,
                        unnest(sqlsplit_values) AS value, generate_series(1, {{{{ chosen | length }}}}) AS feature
                    FROM {WITH_KINDS} WHERE (SELECT bool_or({wanted}) FROM features)
                ) AS cells LEFT JOIN features USING (feature) WHERE coalesce({wanted}, false) AND value IS NOT NULL"""


class Postgres(Dialect):
    adapter = "postgres"
    keeping = "MATERIALIZED "  # Or a nested loop may work the step out again for each row.

    def preamble(self, arguments: Sequence[str]) -> str:
        lines = [
            "set columns = sqlsplit._columns(relation)",
            "set grouping = sqlsplit._postgres_grouping(columns, group_by)",
        ]
        if "target" in arguments:
            lines.append("do sqlsplit._steady_planner()")
            wanted = "features, exclude" if "features" in arguments else "[feature], []"
            lines.append(f"set chosen = sqlsplit._chosen(relation, columns, target, {wanted}, categorical)")
            lines.append("if not chosen %}{{ return(sqlsplit._stand_in(relation, relation)) }}{% endif")
        return "\n".join(f"{{%- {line} %}}" for line in lines)

    def spelled(self, query: str) -> str:
        # Left bare, 1e0 is a `numeric`, whose arithmetic is slow.
        return re.sub(r"\b\d+(\.\d+)?e-?\d+\b", r"\g<0>::float8", query).replace(" AS DOUBLE)", " AS float8)")

    def column(self, argument: str) -> str:
        return f"{{{{ sqlsplit._column(columns, {argument}) }}}}"

    def contains(self, text: str, pattern: str) -> str:
        return f"{text} ~ '{pattern}'"

    def is_number(self, value: str) -> str:
        return is_of(type_of(value), *NUMBERS)

    def as_number(self, value: str) -> str:
        return f"nullif(CASE {values.from_number(f'CAST({value} AS text)', type_of(value))} END, 'NaN')"

    def is_nan(self, number: str) -> str:
        return f"CAST({number} AS DOUBLE) = 'NaN'"

    def as_text(self, value: str) -> str:
        return canonical(f'CAST({value} AS text) COLLATE "C"', type_of(value))

    def parsed(self, text: str) -> str:
        return f"CAST(substring({text} FROM '^(?:{_DECIMAL}(?:e[-+]?[0-9]+)?|-?Infinity)$$') AS DOUBLE)"

    def fail(self, message: str, type_: str) -> str:
        # A failed cast shows its text. The subquery keeps the planner from trying it in advance.
        return f"CAST(CAST((SELECT 'sqlsplit: ') || {message} AS int) AS {type_})"

    def reading_steps(self) -> Steps:
        families = " ".join(f"WHEN {is_of('type', family)} THEN '{family}'" for family in values.TYPES)
        return {
            "sqlsplit_rows": f"""
                SELECT * FROM (
                    SELECT $segment AS sqlsplit_segment, {self.as_text(self.column("target"))} AS sqlsplit_label,
                        {self.as_number(self.column("target"))} AS sqlsplit_number,
                        {_for_each('CAST({{ column.sql }} AS text) COLLATE "C"')} AS sqlsplit_values
                    FROM sqlsplit_source
                ) AS chosen WHERE sqlsplit_label IS NOT NULL""",
            "described": f"""
                SELECT *, CASE {families}
                    WHEN (SELECT typcategory IN ('S', 'E') FROM pg_type WHERE oid = type) THEN 'text' END AS family
                FROM unnest(
                    {_for_each("{{ sqlsplit._literal(column.name) }}")},
                    (SELECT {_for_each(type_of("{{ column.sql }}"))} FROM sqlsplit_source LIMIT 1),
                    {_for_each("{{ column.is_target }}")},
                    {_for_each("{{ column.is_declared }}")}
                ) WITH ORDINALITY AS listed (name, type, is_target, is_declared, feature)""",
        }

    def category_steps(self) -> Steps:
        return {
            "spellings": f"""
                SELECT kind, feature, value, CAST(count(*) AS DOUBLE) AS weight, sum(amount) AS total
                FROM {_unnested(ordered=False)}
                GROUP BY kind, feature, value""",
            "tallies": f"""
                SELECT kind, feature, part, sum(weight) AS weight, sum(total) AS total FROM (
                    SELECT *, {canonical("value", "type")} AS part FROM spellings JOIN features USING (feature)
                ) AS named WHERE part IS NOT NULL GROUP BY kind, feature, part""",
        }

    def ordered_values(self) -> str:
        # OFFSET keeps the later steps from parsing a value anew each time they use it.
        return f"""
            SELECT kind, feature, amount, {values.number("value", "type")} AS number,
                {values.exact_text("value", "type")} AS exact
            FROM {_unnested(ordered=True)} AND value <> 'NaN' OFFSET 0"""

    def cells(self) -> str:
        return f"""
            SELECT id, feature,
                CASE WHEN {HAS_ORDER} AND value <> 'NaN' THEN {values.number("value", "type")} END AS number,
                CASE WHEN NOT ordered THEN {canonical("value", "type")}
                    WHEN value <> 'NaN' THEN {values.exact_text("value", "type")} END AS exact
            FROM (
                SELECT sqlsplit_segment AS id, unnest(sqlsplit_values) AS value,
                    generate_series(1, {{{{ chosen | length }}}}) AS feature
                FROM sqlsplit_rows
            ) AS unnested LEFT JOIN features USING (feature) WHERE coalesce(ordered IS NOT NULL, false) OFFSET 0"""

    def stored_type(self) -> str:
        cases = " ".join(f"WHEN {values.is_type('type', own)} THEN '{name}'" for own, name in values.STORED.items())
        spelt = "upper(replace(CAST(type AS text), ' without time zone', ''))"
        return f"CASE WHEN family = 'text' THEN 'VARCHAR' {cases} ELSE {spelt} END"

    def in_order(self, number: str, exact: str) -> str:
        digits = f"CASE WHEN {exact} IS NULL THEN CAST({number} AS numeric)"
        return f"{number}, {digits} WHEN {exact} ~ '^{_DECIMAL}$$' THEN CAST({exact} AS numeric) END, {exact}"

    def shortened(self, number: str) -> str:
        return f"CAST(CAST({number} AS numeric) AS DOUBLE)"

    def value_at(self, type_: str, number: str) -> str:
        return values.value_at(type_, number)
