"""ClickHouse's SQL."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from sqlglot import exp

from sqlsplit.backends.constants import Columns, Constants
from sqlsplit.backends.dialect import BEYOND_CALENDAR, Dialect
from sqlsplit.backends.translation import Rewrite, calls, days_between, epoch_us, long_integers, template, types
from sqlsplit.sql import Expr, call, cast, column, commas, constant, named, sql, text

_ZONED = "DateTime64(6, 'UTC')"
# Every moment is held as an instant. One whose type names no zone stands for what the server's clock shows.
_MICROSECONDS = (
    "toUnixTimestamp64Micro(toDateTime64({0}, 6))"
    " + if(position(toTypeName({0}), '\\'') > 0, 0, timezoneOffset({0})) * 1000000"
)


def _cast(node: exp.Cast) -> Expr | None:
    """A cast from text reads no offset."""
    if node.to.args.get("kind") == _ZONED:
        return call("parseDateTime64BestEffort", node.this, exp.Literal.number(6), text("UTC"))
    return None


def _fold(node: exp.Reduce) -> Expr:
    """The result of each step must have the very type of the first value."""
    step = node.args["merge"]
    step.set("this", call("CAST", step.this, call("toTypeName", step.expressions[0].copy())))
    return call("arrayFold", step, node.this, node.args["initial"])


def _hash(node: Expr) -> Expr:
    """Within a tuple, a NULL does not make the hash NULL."""
    return call("toInt64", call("bitShiftRight", call("cityHash64", call("tuple", *node.expressions)), constant(1)))


def _with_plain_names(node: exp.Select) -> exp.Select:
    """A column that two joined tables have would keep its table's name in the result."""
    for own in list(node.expressions) if node.args.get("joins") else ():
        if isinstance(own, exp.Column) and own.table and not own.is_star:
            own.replace(exp.Alias(this=own.copy(), alias=own.this.copy()))
    return node


def _without_hiding(node: exp.Select) -> Expr | None:
    """An alias would hide the column of that name from the rest of its SELECT, so it is given by a query outside."""
    clauses = [*node.expressions, *filter(None, map(node.args.get, ("where", "having", "group")))]
    read = [
        (found.name, clause)
        for clause in clauses
        for found in clause.walk(prune=lambda inner: isinstance(inner, exp.Query))
        if isinstance(found, exp.Column) and not found.table
    ]
    aliases = {own.alias: own for own in node.expressions if own.alias}
    # In GROUP BY, a name may well mean the alias, unless that is an aggregate of the column.
    hiding = {
        name
        for name, clause in read
        if name in aliases and clause is not aliases[name]
        if not isinstance(clause, exp.Group) or aliases[name].find(exp.AggFunc)
    }
    if not hiding or node.is_star:
        return None
    outer: list[Expr] = []
    for place, own in enumerate(list(node.expressions)):
        name = own.args["alias"] if own.alias else own.this if isinstance(own, exp.Column) else None
        if name is None or own.alias in hiding:
            own.replace(named(own.unalias().copy(), f"unhidden{place}"))
            outer.append(exp.Alias(this=exp.column(f"unhidden{place}"), alias=name or f"value{place}"))
        else:
            own.replace(exp.Alias(this=own.unalias().copy(), alias=name.copy()))
            outer.append(exp.Column(this=name.copy()))
    found = exp.Select(expressions=outer, with_=node.args.pop("with_", None))
    return found.from_(node.subquery("unhidden", copy=False), copy=False)


class ClickHouseDialect(Dialect):
    name = "clickhouse"
    loops_over_arrays = True
    create_table = "CREATE TABLE {} ({}) ENGINE = MergeTree ORDER BY tuple()"
    create_as = "CREATE TABLE {} ENGINE = MergeTree ORDER BY tuple() AS {}"
    nan_equals_itself = False
    has_median = False
    most_bytes = 262_144
    beyond_most_bytes = "It will run only if max_query_size has been raised"
    most_tests = 400  # A query may have 50,000 elements.
    lacks = BEYOND_CALENDAR | {"TIME WITH TIME ZONE": "", "INTERVAL": ""}
    rewrites: ClassVar[Mapping[object, Rewrite]] = {
        exp.DataType: types(
            UBIGINT="UInt64",
            INT128="Int128",
            UINT128="UInt128",
            DATE="Date32",
            TIMESTAMPNTZ="DateTime64(6)",
            TIMESTAMP_NS="DateTime64(9)",
            TIMESTAMPTZ=_ZONED,
            TIME="Time64(6)",
            TIME_NS="Time64(9)",
        ),
        exp.Cast: _cast,
        exp.Literal: long_integers("Int256"),
        exp.BitwiseAnd: calls("bitAnd"),
        exp.BitwiseOr: calls("bitOr"),
        exp.BitwiseLeftShift: calls("bitShiftLeft"),
        exp.BitwiseRightShift: calls("bitShiftRight"),
        exp.Round: template("floor($this + 0.5)"),  # It rounds to even.
        exp.BitwiseXor: calls("bitXor"),
        exp.Sub: days_between,
        exp.CumeDist: lambda _: call("cume_dist"),
        exp.Select: lambda node: _without_hiding(_with_plain_names(node)),
        "hash": _hash,
        "epoch_us": epoch_us(_MICROSECONDS, "clickhouse"),
        exp.Reduce: _fold,
        # arrayFlatten would take apart the innermost arrays too.
        exp.Flatten: lambda node: call("arrayReduce", text("groupArrayArray"), node.this),
        exp.ZipWith: lambda node: call("arrayMap", node.args["function"], node.this, node.expression),
        "element_at": lambda node: call("arrayElement", *node.expressions),
        exp.GenerateSeries: lambda node: call("range", node.args["start"], node.args["end"] + 1),
    }

    def is_nan(self, value: Expr) -> Expr:
        return sql("$value <> $value", value=value.copy())

    def exact_text(self, value: Expr) -> Expr:
        return call("toString", value)  # A cast would make it Nullable, which takes three times as long to look up.

    def known_place(self, value: Expr, options: Sequence[Expr]) -> Expr:
        if not options or not options[0].is_string:
            return super().known_place(value, options)
        places = exp.Array(expressions=[constant(place) for place in range(1, len(options) + 1)])
        found = call("transform", value, exp.Array(expressions=list(options)), places, constant(0))
        return sql("nullif($found, 0)", found=found)

    def date_part(self, part: str, value: Expr, type_: str) -> Expr:
        moment = self.in_utc(value) if type_.endswith("ZONE") else value
        return cast(call({"weekday": "toDayOfWeek", "hour": "toHour", "month": "toMonth"}[part], moment), "INT")

    def in_utc(self, value: Expr) -> Expr:
        return call("toTimeZone", value, text("UTC"))

    def array(self, listed: Constants) -> Expr:
        """An array of literals counts as one element of the query, however long it is."""

        def spelled(value: Any) -> str:
            if isinstance(value, list | tuple):
                return f"[{','.join(map(spelled, value))}]"
            return "NULL" if value is None else self.render(text(value)) if isinstance(value, str) else repr(value)

        # An array cannot be NULL.
        values = [value or () for value in listed.values] if listed.type.endswith("[]") else listed.values
        return exp.Var(this=f"CAST({spelled(list(values))} AS {self.type_name(f'{listed.type}[]')})")

    def gathered(self, rows: Expr, item: str, place: str) -> Expr:
        # On its own, a NULL would be left out.
        items = exp.Var(this=f"arrayMap(pair -> pair.2, arraySort(pair -> pair.1, groupArray(({place}, {item}))))")
        return sql("SELECT $items FROM $rows AS listed", items=items, rows=rows)

    def table(self, columns: Columns) -> Expr:
        arrays = commas(f"{self.array(listed).name} AS {self.render(column(name))}" for name, listed in columns.items())
        return exp.select(*map(column, columns)).from_(exp.Var(this=f"(SELECT 1) AS one ARRAY JOIN {arrays}"))

    def group_by_each(
        self, rows: str, codes: Mapping[int, tuple[str, int]], sums: Mapping[str, str], slots: int
    ) -> str:
        """Keys of 16 bits are counted in an array, five times as fast. So a key does not say which code it holds."""
        keys, whose, sizes = [], [], []
        for key, (code, bits) in codes.items():
            narrowed = "toUInt16" if slots << bits <= 2**16 else "toInt64"
            keys.append(f"{narrowed}(assumeNotNull(slot * {2**bits} + {code})) AS key{key}")
            whose.append(f"WHEN grouping(key{key}) = 0 THEN {key}")
            sizes.append(f"WHEN grouping(key{key}) = 0 THEN {2**bits}")
        return f"""
            SELECT intDiv(dense, codes) AS slot, key, dense % codes AS code, {commas(sums)}
            FROM (
                SELECT CASE {" ".join(whose)} END AS key, CASE {" ".join(sizes)} END AS codes,
                    {" + ".join(f"coalesce(key{key}, 0)" for key in codes)} AS dense,
                    {commas(f"{total} AS {name}" for name, total in sums.items())}
                FROM (SELECT slotted.*, {commas(keys)} FROM ({rows}) AS slotted) AS keyed
                GROUP BY GROUPING SETS ({commas(f"(key{key})" for key in codes)})
            ) AS grouped"""
