"""DuckDB finds a table's columns within the query, so its macros also work without dbt."""

from collections.abc import Sequence

from sqlsplit.macros.dialect import AMOUNT, KIND, NUMBERS, WITH_KINDS, Dialect
from sqlsplit.macros.duck import values
from sqlsplit.macros.duck.columns import EACH, UNFORESEEN_ONE, among, for_each, is_of, is_text
from sqlsplit.schema.columns import FAMILIES
from sqlsplit.sql import Steps, commas

_SLOTS = range(1, 33)
"""A GROUP BY for each column is twice as fast as unnesting them all, so the first columns each get one, by position."""


class DuckDB(Dialect):
    adapter = "duckdb"

    def preamble(self, arguments: Sequence[str]) -> str:
        return "{%- set grouping = sqlsplit._duckdb_grouping(group_by) %}"

    def column(self, argument: str) -> str:
        return f"COLUMNS([${argument}])"

    def listed(self, items: str) -> str:
        return f"[{items}]"  # COLUMNS refuses the keyword.

    def contains(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, '{pattern}')"

    def is_number(self, value: str) -> str:
        return is_of(f"typeof({value})", *NUMBERS)

    def as_number(self, value: str) -> str:
        is_nan = f"{is_of(f'typeof({value})', 'float')} AND {self.is_nan(value)}"
        return f"CASE WHEN {is_nan} THEN NULL WHEN {self.is_number(value)} THEN TRY_CAST({value} AS DOUBLE) END"

    def is_nan(self, number: str) -> str:
        return values.is_nan(number)

    def as_text(self, value: str) -> str:
        return values.canonical(value)

    def parsed(self, text: str) -> str:
        return f"TRY_CAST({text} AS DOUBLE)"

    def fail(self, message: str, type_: str) -> str:
        return f"error('sqlsplit: ' || {message})"

    def small(self, columns: Sequence[str], rows: str) -> str:
        # The planner takes what has passed through one list for small.
        return f"SELECT unnest(list(struct_pack({commas(columns)})), max_depth := 2) FROM {rows}"

    def reading_steps(self) -> Steps:
        families = " ".join(f"WHEN {is_of('type', family)} THEN '{family}'" for family in FAMILIES if family != "text")
        return {
            # The target stays among the features, as COLUMNS fails obscurely when it finds none.
            "sqlsplit_rows": f"""
                SELECT * FROM (
                    SELECT $segment AS sqlsplit_segment, {self.as_text(self.column("target"))} AS sqlsplit_label,
                        {self.as_number(self.column("target"))} AS sqlsplit_number,
                        COLUMNS(lambda name: lower(name) = lower($target)
                            OR NOT {among("exclude", "name")} AND ($features IS NULL OR {among("features", "name")}))
                    FROM sqlsplit_source
                ) WHERE sqlsplit_label IS NOT NULL""",
            # Reading the listed columns makes DuckDB name any that is not there.
            "described": f"""
                SELECT row_number() OVER () AS feature, column_name AS name, column_type AS type,
                    CASE {families} WHEN {is_text("type")} THEN 'text' END AS family,
                    lower(name) = lower($target) AS is_target, {among("categorical", "name")} AS is_declared
                FROM (DESCRIBE SELECT {EACH} FROM sqlsplit_rows) WHERE EXISTS (DESCRIBE
                    SELECT COLUMNS(list_concat([$target], $features, $exclude, $categorical)) FROM sqlsplit_source)""",
        }

    def _category(self, otherwise: str = "") -> str:
        type_ = f"typeof({EACH})"
        declared = f"len($categorical) > 0 AND {among('categorical', f'alias({EACH})')}"
        return (
            f"CASE WHEN {is_text(type_)} OR {type_} = 'BOOLEAN' OR {declared} THEN {self.as_text(EACH)}{otherwise} END"
        )

    def category_steps(self) -> Steps:
        category = self._category()
        slots, beyond = commas(f"c{slot}" for slot in _SLOTS), _SLOTS.stop
        sums = "count(*) AS weight, sum(amount) AS total"
        tallies = [f"SELECT kind, {n}, c{n}, {sums} FROM slots WHERE c{n} IS NOT NULL GROUP BY ALL" for n in _SLOTS]
        rest = f"SELECT kind, feature, part, {sums} FROM beyond_slots WHERE part IS NOT NULL GROUP BY ALL"
        return {
            # The `| 0` gathers the joined numbers once, rather than once for each column.
            "slots": f"""
                SELECT kind, amount, {slots}
                FROM (SELECT {KIND} | 0, {AMOUNT}, {category}, {commas(["CAST(NULL AS TEXT)"] * len(_SLOTS))}
                    FROM {WITH_KINDS}) AS padded (kind, amount, {slots})""",
            "beyond_slots": f"""
                SELECT kind, amount, unnest(range({beyond}, len(parts) + 1)) AS feature,
                    unnest(parts[{beyond}:]) AS part
                FROM (SELECT {KIND} AS kind, {AMOUNT} AS amount, {for_each(category)} AS parts
                    FROM {WITH_KINDS}
                    WHERE (SELECT max(feature) FROM features WHERE NOT ordered) >= {beyond})""",
            "tallies": "\nUNION ALL ".join([rest, *tallies]),
        }

    def ordered_values(self) -> str:
        return _unnested({"kind": KIND, "amount": AMOUNT}, values.exact_text(EACH), WITH_KINDS, "bool_or(ordered)")

    def cells(self) -> str:
        return _unnested({"id": "sqlsplit_segment"}, self._category(f" ELSE {values.exact_text(EACH)}"))

    def stored_type(self) -> str:
        return "CASE WHEN family = 'text' THEN 'VARCHAR' ELSE type END"

    def in_order(self, number: str, exact: str) -> str:
        # A column's decimals all have one scale, so their digits compare as integers.
        return f"{number}, TRY_CAST(replace({exact}, '.', '') AS HUGEINT) NULLS FIRST, {exact} NULLS FIRST"

    def shortened(self, number: str) -> str:
        return f"CAST(printf('%.15g', {number}) AS DOUBLE)"

    def value_at(self, type_: str, number: str) -> str:
        return values.value_at(type_, number)


def _unnested(columns: dict[str, str], text: str, rows: str = "sqlsplit_rows", needed: str = "true") -> str:
    """A row for each cell, with these columns of its row. The table is read only if the `features` show it `needed`."""
    return f"""
        SELECT {commas(columns)}, unnest(places) AS feature, unnest(numbers) AS number, unnest(texts) AS exact
        FROM (
            SELECT {commas(f"{value} AS {name}" for name, value in columns.items())}, sqlsplit_places AS places,
                {for_each(values.number(EACH, "sqlsplit_one"))} AS numbers,
                {for_each(text)} AS texts
            FROM {rows}, (
                SELECT {UNFORESEEN_ONE} AS sqlsplit_one,
                    list(CAST(feature AS SMALLINT) ORDER BY feature) AS sqlsplit_places
                FROM features HAVING {needed}
            )
        )"""
