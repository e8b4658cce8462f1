"""Spark's SQL."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from sqlsplit.backends.constants import Columns
from sqlsplit.backends.dialect import FEW_OPTIONS, Dialect
from sqlsplit.backends.json_tables import declaration, json_records
from sqlsplit.backends.translation import SERVER_REWRITES, is_days_between, template
from sqlsplit.sql import Expr, call, commas, constant, sql, text


def _text(node: Expr) -> Expr | None:
    """Spark fills in `${name}` even inside quotes. An escaped brace is still a brace."""
    return exp.Var(this=node.sql("spark").replace("${", "$\\{")) if node.is_string and "${" in node.name else None


def _name(node: exp.Identifier) -> Expr | None:
    """The same for a name, which takes escapes only as a string."""
    spelled = _text(text(node.sql("spark"))) if "${" in node.name else None
    return spelled and exp.Var(this=f"IDENTIFIER({spelled.name})")


def _zip(node: exp.Select) -> None:
    """Several lists in one SELECT are unnested side by side, where Spark would pair each with each."""
    lists = [column for column in node.expressions if isinstance(column.this, exp.Explode)]
    if len(lists) > 1:
        zipped = exp.Anonymous(this="arrays_zip", expressions=[column.this.this for column in lists])
        names = [column.args["alias"] for column in lists]
        lists[0].replace(exp.Aliases(this=exp.Anonymous(this="inline", expressions=[zipped]), expressions=names))
        for column in lists[1:]:
            column.pop()


def _floor(node: exp.Floor) -> Expr | None:
    """A user's own number may be too large for a BIGINT, and is then whole already."""
    value = node.this.this if isinstance(node.this, exp.Cast) else node.this
    whole = "CAST($node AS DOUBLE)"
    return template(
        f"CASE WHEN abs($this) < 9e18 THEN {whole} ELSE $this END" if isinstance(value, exp.Column) else whole
    )(node)


def _microseconds(moment: str) -> str:
    """A timestamp without a zone must not pass through the session's, which may have no such time of day."""
    plain = f"CAST(CAST({moment} AS TIMESTAMP_NTZ) - TIMESTAMP_NTZ '1970-01-01' AS DECIMAL(20, 6)) * 1000000"
    return f"IF(typeof({moment}) = 'timestamp', unix_micros(CAST({moment} AS TIMESTAMP)), {plain})"


class SparkDialect(Dialect):
    name = "spark"
    binary_collation = "UTF8_BINARY"
    groups_sets_quickly = False  # Each set would be hashed by the columns of all.
    iso_weekday = "dow_iso"
    loops_over_arrays = True  # Its recursion stops early, and it would number the rows on one machine.
    rewrites = SERVER_REWRITES | {
        exp.Literal: _text,
        exp.Select: _zip,
        exp.Identifier: _name,
        # These would give a BIGINT, whose square can overflow.
        exp.Floor: _floor,
        exp.Ceil: template("CAST($node AS DOUBLE)"),
        exp.Sub: lambda node: sql("CAST($days AS INT)", days=node) if is_days_between(node) else None,
        "hash": template(f"xxhash64($arguments) & {2**63 - 1}"),
        "epoch_us": lambda node: exp.Var(this=f"({_microseconds(node.expressions[0].sql('spark'))})"),
    }

    def in_utc(self, value: Expr) -> Expr:
        return exp.Var(this=f"TIMESTAMP_NTZ '1970-01-01' + UNIX_SECONDS({self.render(value)}) * INTERVAL 1 SECOND")

    def place_among(self, value: Expr, options: Sequence[Expr]) -> Expr:
        if len(options) <= FEW_OPTIONS:
            return super().place_among(value, options)
        pairs = [part for place, option in enumerate(options, 1) for part in (option, constant(place))]
        return call("try_element_at", call("map", *pairs), value)

    def table(self, columns: Columns) -> Expr:
        document, fields = json_records(columns, self), declaration(columns, self)
        return exp.Select(expressions=[exp.Var(this=f"inline(from_json({document}, 'ARRAY<STRUCT<{fields}>>'))")])

    def parsed_json(self, quoted: str, type_: str) -> str:
        return f"FROM_JSON({quoted}, '{type_}')"

    def group_by_keys(self, rows: str, keys: Mapping[str, str], sums: Mapping[str, str]) -> str:
        return f"""
            SELECT dense, {commas(f"{total} AS {name}" for name, total in sums.items())}
            FROM (SELECT unnest([{commas(keys.values())}]) AS dense, slotted.* FROM ({rows}) AS slotted) AS unnested
            GROUP BY dense"""
