"""DuckDB's SQL, in which the templates are written."""

from collections.abc import Callable, Mapping, Sequence

from sqlglot import exp

from sqlsplit.backends.constants import Columns
from sqlsplit.backends.dialect import Dialect
from sqlsplit.backends.duckdb.connection import quoted
from sqlsplit.backends.widening import ROW
from sqlsplit.sql import Expr, call, column, commas, constant, named, sql, text, union

_UNSIGNED = {8: "UTINYINT", 16: "USMALLINT", 32: "UINTEGER"}
_LONG_LIST = 64
_CACHED_COUNTS = 2**16


class DuckDBDialect(Dialect):
    name = "duckdb"
    binary_collation = '"binary"'
    reads_files = True
    has_macros = True
    picks_from_lists = True
    most_joins = 64  # It joins on small integers by array look-ups, and streams the rows where recursion stores them.
    numbered_rows = f"SELECT *, row_number() OVER () AS {ROW} FROM sqlsplit_source"

    def showing_nan(self, table: Expr, floats: Sequence[str]) -> Expr:
        """DuckDB would settle a test from a Parquet file's statistics, which most writers compute without the NaNs."""
        if not floats:
            return table
        # A factor that is always 1, but that the planner cannot know to be. It also keeps the column's type.
        same = [named(sql("$value * sign(1 + random())", value=column(name)), name, quoted=True) for name in floats]
        query = sql("SELECT $star FROM $table", star=exp.Star(replace=same), table=table)
        # No apostrophe here: DuckDB would take it for a quote, and then flatten no-break spaces in real literals.
        query.add_comments(["The values stay the same, but NaN can no longer hide behind Parquet statistics."])
        return query

    def is_nan(self, value: Expr) -> Expr:
        return call("ISNAN", value.copy())

    def is_hidden_nan(self, value: Expr) -> Expr:
        return sql("CAST($value AS TEXT) LIKE '%nan'", value=value.copy())

    def assumed_text(self, value: Expr, categories: Sequence[str]) -> Expr:
        # A connection's default collation would reach the comparison. COALESCE fails on numbers, truths and dates.
        return sql(f"coalesce($value, CAST(NULL AS TEXT)) COLLATE {self.binary_collation}", value=value)

    def in_utc(self, value: Expr) -> Expr:
        return call("MAKE_TIMESTAMP", call("EPOCH_US", value))  # AT TIME ZONE would follow the connection's calendar.

    def is_among(self, value: Expr, options: Sequence[Expr]) -> Expr:
        if len(options) <= 4:
            return super().is_among(value, options)
        # DuckDB plans a longer IN as a join over all rows, even inside a branch that few rows reach.
        return self._searched(value, options, lambda part: call("LIST_CONTAINS", _listed(part), value.copy()))

    def place_among(self, value: Expr, options: Sequence[Expr]) -> Expr:
        if not options:
            return super().place_among(value, options)
        if len(options) > _LONG_LIST and options[0].is_string:
            # A cast to an ENUM that fails takes as long as writing out all its members.
            places = {option.name: place for place, option in enumerate(options, 1)}

            def place_in(part: Sequence[Expr]) -> Expr:
                found = call("LIST_POSITION", _listed(part), value.copy())
                return call("LIST_EXTRACT", _listed([constant(places[option.name]) for option in part]), found)

            return self._searched(value, options, place_in)
        if len(options) > 4 and options[0].is_string:
            # A cast to an ENUM is a hash look-up, where LIST_POSITION would try each option in turn.
            return sql("CAST(ENUM_CODE($member) AS INT) + 1", member=_member(value, options))
        return call("LIST_POSITION", _listed(options), value)

    def _searched(self, value: Expr, options: Sequence[Expr], within: Callable[[Sequence[Expr]], Expr]) -> Expr:
        """Halves a long list of texts or whole numbers until the part that could hold the value is short."""
        if len(options) <= _LONG_LIST or not isinstance(options[0], exp.Literal):
            return within(options)
        is_text = options[0].is_string
        ordered = sorted(options, key=lambda option: option.name if is_text else int(option.name))
        exact = self.exact_text(value.copy()) if is_text and not isinstance(value, exp.Collate) else value
        low, high = ordered[: len(ordered) // 2], ordered[len(ordered) // 2 :]
        is_low = exp.LTE(this=exact.copy(), expression=low[-1].copy())
        lower = exp.If(this=is_low, true=self._searched(value, low, within))
        return exp.Case(ifs=[lower], default=self._searched(value, high, within))

    def known_place(self, value: Expr, options: Sequence[Expr]) -> Expr:
        member = self.compacted(value, options)
        return self.place_among(value, options) if member is value else call("ENUM_CODE", member)

    def compacted(self, value: Expr, options: Sequence[Expr]) -> Expr:
        if not options or not options[0].is_string:
            return value
        # An unused member takes the code 0, as adding 1 to each code would take half as long again.
        return _member(value, [text(max(option.name for option in options) + " (unused)"), *options])

    def table(self, columns: Columns) -> Expr:
        # From a subquery, the texts are parsed as the query runs. The planner would take ten times as long over them.
        texts = commas(f"{quoted(listed.json)} AS json{place}" for place, listed in enumerate(columns.values()))
        unpacked = commas(
            f"""UNNEST(FROM_JSON(json{place}, '["{listed.type}"]')) AS {name}"""
            for place, (name, listed) in enumerate(columns.items())
        )
        # As text, since sqlglot would take longer to write this than DuckDB takes to run it.
        return exp.select(exp.Var(this=unpacked)).from_(exp.Var(this=f"(SELECT {texts}) AS texts"), copy=False)

    def group_by_each(
        self, rows: str, codes: Mapping[int, tuple[str, int]], sums: Mapping[str, str], slots: int
    ) -> str:
        # A GROUP BY of its own, on two small integers, lets DuckDB count in an array.
        totals = commas(f"{total} AS {name}" for name, total in sums.items())
        each = (
            f"SELECT slot, {key} AS key, {_narrow(*code, slots)} AS code, {totals} FROM slotted GROUP BY code, slot"
            for key, code in codes.items()
        )
        shared = "MATERIALIZED" if len(codes) > 1 else "NOT MATERIALIZED"
        return f"WITH slotted AS {shared} ({rows})\n{union(each)}"


def _listed(options: Sequence[Expr]) -> Expr:
    return exp.Array(expressions=list(options))


def _member(value: Expr, options: Sequence[Expr]) -> Expr:
    return exp.TryCast(this=value, to=exp.DataType(this=exp.DataType.Type.ENUM, expressions=list(options)))


def _narrow(code: str, bits: int, slots: int) -> str:
    """DuckDB sizes the array by what it can prove of the code's range. It understands a type, and a remainder."""
    width = 8 if bits <= 8 else 16 if bits <= 16 else 32
    typed = f"CAST({code} AS {_UNSIGNED[width]})"
    return typed if bits == width or slots << width <= _CACHED_COUNTS else f"{typed} % {2**bits}"
