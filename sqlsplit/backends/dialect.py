"""How one engine spells what the builders need. This class has the standard way, and an engine overrides the rest."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import sqlglot
from sqlglot import exp

from sqlsplit.backends.constants import Columns, Constants
from sqlsplit.backends.translation import Rewrite, translate, with_recursion_on_top
from sqlsplit.backends.widening import ROW, Layers, stacked
from sqlsplit.schema.readings import look_alike, spells_another_type
from sqlsplit.sql import Expr, cast, commas, constant, named, sql, text

_LINE, _WIDTH = 80, 120
_INSERT_BYTES = 2_000  # Room for the names of the table and its columns.
PLAIN_NAME = re.compile("[A-Za-z_][A-Za-z0-9_$]*")
"""A name that needs no quotes, unless it is a reserved word."""
BEYOND_CALENDAR = dict.fromkeys(("DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"), "infinity|BC|^[0-9]{5}")
"""For `Dialect.lacks`, where years run from 1 to 9999."""
FEW_OPTIONS = 8
"""Up to this many constants are best tried in turn."""


class Dialect:
    name: ClassVar[str]
    """As users call it. Up to any hyphen, it is sqlglot's name too."""
    rewrites: ClassVar[Mapping[object, Rewrite]] = {}
    """By the type of a node, or the name of a function that sqlglot does not know."""
    binary_collation: ClassVar[str] = ""
    nan_equals_itself: ClassVar[bool] = True
    casts_numbers: ClassVar[bool] = False
    """Whether each double is written with a cast, as the engine would read a decimal."""
    reads_files: ClassVar[bool] = False
    """Whether a file's path can stand for a table."""
    has_macros: ClassVar[bool] = False
    create_view: ClassVar[str] = "CREATE OR REPLACE VIEW"
    create_table: ClassVar[str] = "CREATE TABLE {} ({})"
    create_as: ClassVar[str] = "CREATE TABLE {} AS {}"
    most_bytes: ClassVar[float] = math.inf
    """The longest statement that it takes with its default settings."""
    beyond_most_bytes: ClassVar[str] = ""
    """What becomes of a longer statement, unless it is sure to be refused."""
    most_view_bytes: ClassVar[float] = math.inf
    most_recursions: ClassVar[int | None] = None
    nests_recursion: ClassVar[bool] = True
    """Whether a subquery may be recursive."""
    lacks: ClassVar[Mapping[str, str]] = {}
    """For some of DuckDB's types, a pattern that finds the values that the engine cannot hold."""
    most_tests: ClassVar[float] = math.inf
    """How many tests of a row its compiler takes in one expression."""
    fence: ClassVar[str] = ""
    """Ends a subquery whose columns would otherwise be computed anew wherever they are read."""
    most_nesting: ClassVar[int] = 100
    """How many CASE expressions may lie within each other."""
    picks_from_lists: ClassVar[bool] = False
    """Whether a short list of constants is better read by its places than joined to."""
    most_joins: ClassVar[int] = 0
    """Up to this depth a large model is scored by a join for each level, and beyond it by a recursive query."""
    loops_over_arrays: ClassVar[bool] = False
    """Whether each row should rather walk a large model by itself, in a loop."""
    groups_sets_quickly: ClassVar[bool] = True
    """Whether GROUPING SETS is quicker than pairing each row with each of the keys."""
    has_median: ClassVar[bool] = True
    """Whether `percentile_disc` is an aggregate."""
    iso_weekday: ClassVar[str] = "isodow"
    """What EXTRACT calls the day of the week that counts from 1 for Monday."""
    # An engine may compute a common table twice. Sorted, the rows that could swap numbers score the same.
    numbered_rows: ClassVar[str] = f"SELECT *, row_number() OVER (ORDER BY $features) AS {ROW} FROM sqlsplit_source"
    """A template that numbers the rows which are to be scored."""
    scored_rows: ClassVar[str] = f"""
        SELECT source.* EXCLUDE ({ROW}), $added FROM sqlsplit_numbered AS source
        JOIN sqlsplit_scored AS scored ON scored.{ROW} = source.{ROW} ORDER BY source.{ROW} ASC"""
    """A template that gives those rows their scores, and takes their numbers away."""

    def render(self, query: Expr, *, pretty: bool = False, copy: bool = True) -> str:
        query = query.copy() if copy else query
        query = translate(query if self.nests_recursion else with_recursion_on_top(query), self.rewrites)
        strict = sqlglot.ErrorLevel.RAISE
        target = self.name.partition("-")[0]
        return query.sql(target, pretty=pretty, copy=False, unsupported_level=strict, max_text_width=_WIDTH)

    def table_name(self, name: str) -> str:
        """What a table or schema is called if it was made under this name without quotes."""
        return name

    def column_name(self, name: str) -> str:
        """The nearest name that a column may have."""
        return name

    def type_name(self, type_: str) -> str:
        return self.render(exp.DataType.build(type_, dialect="duckdb"))

    def number(self, value: float) -> Expr:
        return constant(float(value))

    def without_nan(self, value: Expr) -> Expr:
        """The number, or NULL in place of NaN."""
        if not self.nan_equals_itself:
            return sql("CASE WHEN $value = $value THEN $value END", value=value)
        return sql("NULLIF($value, CAST('NaN' AS DOUBLE))", value=value)

    def is_nan(self, value: Expr) -> Expr | None:
        """None if the engine has no NaN."""
        return sql("$value = CAST('NaN' AS DOUBLE)", value=value.copy())

    def is_hidden_nan(self, value: Expr) -> Expr | None:
        """The same for a table that has not been through `showing_nan`, if that needs a test of its own."""
        return None

    def decimal_without_nan(self, value: Expr) -> Expr:
        return value

    def showing_nan(self, table: Expr, floats: Sequence[str]) -> Expr:
        """The same table, in a form whose tests on these columns see every NaN."""
        return table

    def exact_text(self, value: Expr) -> Expr:
        """Text that equals only itself, whatever collation its column has."""
        as_text = cast(value, "TEXT")
        return sql(f"$value COLLATE {self.binary_collation}", value=as_text) if self.binary_collation else as_text

    def assumed_text(self, value: Expr, categories: Sequence[str]) -> Expr:
        """A column of text or an enum. With another type, the engine fails or converts the categories to it."""
        if look_alike(categories):
            return self.exact_text(value)
        word = next((name for name in categories if not spells_another_type(name)), None)
        if word is None or len(categories) <= FEW_OPTIONS:
            return value
        # Many categories are looked up by a function that takes no enum. Comparing with a word fails on other types.
        return sql("CASE WHEN $value = $word THEN $word ELSE CAST($value AS TEXT) END", value=value, word=text(word))

    def comparable(self, value: Expr, type_: str, *, ordered: bool) -> Expr:
        """A stored truth, date, time or interval, fit to be compared with a constant of its type."""
        return value

    def date_part(self, part: str, value: Expr, type_: str) -> Expr:
        """The `weekday` from 1 for Monday, the `hour` or the `month` of a date or timestamp. NULL if it is infinite."""
        moment = self.in_utc(value) if type_.endswith("ZONE") else value
        field = self.iso_weekday if part == "weekday" else part
        return cast(exp.Extract(this=exp.var(field.upper()), expression=moment), "INT")

    def in_utc(self, value: Expr) -> Expr:
        """What the clock shows in UTC at a timestamp with a zone, whatever the connection's settings."""
        return sql("$value AT TIME ZONE 'UTC'", value=value)

    def in_order(self, operand: str, type_: str) -> str:
        """A template for the operand as a value of the type, fit to be compared with another by size."""
        return f"CAST({operand} AS {type_})"

    def add_columns(self, table: Expr, layers: Layers) -> Expr:
        """The table's columns and the last layer."""
        *helpers, added = layers
        star = exp.Star(except_=[exp.column(helper.alias) for layer in helpers for helper in layer])
        own = exp.Column(this=star, table=exp.to_identifier("source"))
        return sql("SELECT $own, $added FROM $table AS source", own=own, added=added, table=stacked(table, helpers))

    def is_among(self, value: Expr, options: Sequence[Expr]) -> Expr:
        if len(options) == 1:
            return exp.EQ(this=value, expression=options[0])
        return exp.In(this=value, expressions=list(options))

    def place_among(self, value: Expr, options: Sequence[Expr]) -> Expr:
        """The place of the value among the options, from 1; NULL when it is not there."""
        cases = [exp.If(this=option, true=constant(place)) for place, option in enumerate(options, 1)]
        return exp.Case(this=value, ifs=cases) if cases else cast(exp.Null(), "INT")

    def known_place(self, value: Expr, options: Sequence[Expr]) -> Expr:
        """As `place_among`, for a value that is one of the options or NULL. That can be quicker."""
        return self.place_among(value, options)

    def compacted(self, value: Expr, options: Sequence[Expr]) -> Expr:
        """A value that is one of the options or NULL, in the type that is cheapest to store and sort."""
        return value

    def table(self, columns: Columns) -> Expr:
        """A query that returns the columns, which are of one length."""
        return self.readable_table(columns)

    def table_in_parts(self, columns: Columns) -> Iterator[Expr]:
        """Queries that between them return the columns, each short enough to go into an INSERT."""
        query, rows = self.table(columns), len(next(iter(columns.values())).values)
        if rows <= 1 or len(self.render(query).encode()) <= self.most_bytes - _INSERT_BYTES:
            yield query
            return
        for half in (slice(rows // 2), slice(rows // 2, None)):
            yield from self.table_in_parts({n: Constants(each.type, each.values[half]) for n, each in columns.items()})

    def readable_table(self, columns: Columns) -> Expr:
        """The same as VALUES, for people to read."""
        # These are the names that SQLite, which takes no others, gives the columns of VALUES.
        places = [f"column{place + 1}" for place in range(len(columns))]
        rows = list(zip(*(listed.values for listed in columns.values()), strict=True))
        body = [exp.Tuple(expressions=[constant(value) for value in row]) for row in rows or [(None,) * len(columns)]]
        if self.casts_numbers:  # Each column is cast as a whole, which will do for numbers of ordinary size.
            for cell in [cell for row in body for cell in row.expressions if cell.is_number and cell.name[-2:] == "e0"]:
                cell.replace(exp.Var(this=cell.name[:-2]))
        typed = [
            named(cast(exp.column(at), columns[name].type), name) for at, name in zip(places, columns, strict=True)
        ]
        query = exp.select(*typed).from_(self.values(body, places), copy=False)
        return query if rows else query.where(exp.false(), copy=False)

    def values(self, rows: Sequence[exp.Tuple], names: Sequence[str]) -> Expr:
        return exp.values(rows, alias="listed", columns=names)

    def array(self, listed: Constants) -> Expr:
        """For the dialects that loop over arrays."""
        document = listed.json
        if listed.type == "DOUBLE":
            document = document.replace("Infinity", '"Infinity"').replace('-"', '"-')
        quoted = self.render(exp.Paren(this=text(document)))
        return exp.Var(this=self.parsed_json(quoted, self.type_name(f"{listed.type}[]")))

    def gathered(self, rows: Expr, item: str, place: str) -> Expr:
        """A query for one array of the rows' items, in the order of their places."""
        return sql(f"SELECT array_agg({item} ORDER BY {place} ASC) FROM $rows AS listed", rows=rows)

    def parsed_json(self, quoted: str, type_: str) -> str:
        return f"CAST(JSON_PARSE{quoted} AS {type_})"

    def in_lines(self, expression: Expr) -> Expr:
        """Changes the expression's lists of constants to print a line at a time, rather than an element at a time."""
        for owner in list(expression.find_all(exp.Array, exp.In, exp.DataType, exp.Anonymous)):
            items = owner.expressions
            # A line break in a text would be indented along with its line.
            if len(items) > 2 and all(isinstance(item, exp.Literal) and "\n" not in item.name for item in items):
                lines: list[list[Expr]] = []
                width = _LINE
                for item in items:
                    if width >= _LINE:
                        lines.append([])
                        width = 0
                    lines[-1].append(item)
                    width += len(item.name) + 2 + 2 * item.is_string
                rendered = (self.render(exp.Tuple(expressions=line), copy=False)[1:-1] for line in lines)
                owner.set("expressions", [exp.Var(this=line) for line in rendered])
        return expression

    def group_by_each(
        self, rows: str, codes: Mapping[int, tuple[str, int]], sums: Mapping[str, str], slots: int
    ) -> str:
        """A template for `(slot, key, code, sums...)`, which groups the query `rows` by `slot` and each code in turn.

        This is most of the work of learning. Each code comes with its number of bits, and is never NULL.
        """
        # Most engines hash one dense whole number much faster than three.
        low = max(bits for _, bits in codes.values())
        high = low + max(codes).bit_length()
        rows = f"SELECT CAST(slot AS BIGINT) * {2**high} AS high, slotted.* FROM ({rows}) AS slotted"
        keys = {f"key{key}": f"high + {code} + {key << low}" for key, (code, _) in codes.items()}
        return f"""
            SELECT CAST(dense >> {high} AS INT) AS slot, CAST((dense & {2**high - 1}) >> {low} AS INT) AS key,
                CAST(dense & {2**low - 1} AS INT) AS code, {commas(sums)}
            FROM ({self.group_by_keys(rows, keys, sums)}) AS grouped"""

    def group_by_keys(self, rows: str, keys: Mapping[str, str], sums: Mapping[str, str]) -> str:
        """A template for `(dense, sums...)`, in which each row counts once under each of its keys."""
        keyed = f"SELECT slotted.*, {commas(f'{key} AS {name}' for name, key in keys.items())}"
        return f"""
            SELECT coalesce({commas(keys)}, 0) AS dense, {commas(f"{total} AS {name}" for name, total in sums.items())}
            FROM ({keyed} FROM ({rows} {self.fence}) AS slotted {self.fence}) AS keyed
            GROUP BY GROUPING SETS ({commas(f"({name})" for name in keys)})"""
