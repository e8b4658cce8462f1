"""What the large scorers read of a row: at each place a number and a flag.

Each tested feature has a place. Its number is the feature's ordered value, and its flag says that the value is missing
or which category it is.
"""

import math

from sqlglot import exp

from sqlsplit.backends import Dialect
from sqlsplit.backends.constants import of_rows
from sqlsplit.backends.widening import joined
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.scoring.bits import BITS, bit_of
from sqlsplit.scoring.conditions import is_missing, rank_from, value_of, without_nan
from sqlsplit.sql import Expr, cast, constant, double, named, sql

MISSING = 1
"""The flag of a missing value. That of an ordered value or an unseen category is 0."""
HIGH = 1e308

_HIGH_IF_MISSING = f"CASE WHEN {{flag}} = {MISSING} THEN {double(HIGH)} ELSE {{number}} END"


class Places:
    def __init__(self, model: Ensemble) -> None:
        self._model = model
        self.of = {index: place for place, index in enumerate(model.tested, 1)}
        """By feature. There a missing value has the lowest number."""
        self.blank = len(self.of) + 1
        """The place that a leaf reads, where every row has the number 0 and no flag."""
        self.typed: set[int] = set()
        """The places whose value is needed in its own type too, for thresholds that a double cannot hold."""
        self._variants: dict[tuple[int, str], int] = {}
        """Further places, each by the place that it is made from and a pattern for its number."""
        self.flags = {
            index: {name: 1 << code if len(codes) <= BITS else 2 * code for name, code in codes.items()}
            for index, codes in model.category_codes.items()
        }
        self._joined = {index: flags for index, flags in self.flags.items() if len(flags) > BITS} | {
            index: {name: rank for rank, name in enumerate(model.features[index].base.categories, 1)}
            for index in model.tested
            if model.features[index].is_rank and len(model.features[index].base.categories) > BITS
        }
        """What is looked up by a join: flags that are too many for a bit mask, and as many ranks."""

    def high_if_missing(self, place: int) -> int:
        return self._variant(place, _HIGH_IF_MISSING)

    def one_if_missing(self, place: int) -> int:
        return self._variant(place, "CAST({flag} AS DOUBLE)")

    def _variant(self, place: int, number: str) -> int:
        return self._variants.setdefault((place, number), self.blank + len(self._variants) + 1)

    def with_long_lists(self, table: Expr, dialect: Dialect) -> Expr:
        """The table, joined to the long lists of categories."""
        for index, flags in self._joined.items():
            feature, name = self._model.features[index].base, exp.column("name")
            pairs = [(feature.spelt(category), flag) for category, flag in flags.items()]
            # An engine with coarser types may take two categories for one, which must not double a row.
            listed = sql(
                f"""SELECT $name AS sqlsplit_category{index}, min(flag) AS sqlsplit_joined{index}
                FROM $listed AS listed GROUP BY 1""",
                name=dialect.exact_text(name) if feature.family == "text" else cast(name, feature.type),
                listed=dialect.table(of_rows({"name": "TEXT", "flag": "BIGINT"}, pairs)),
            )
            on = sql(f"sqlsplit_category{index} = $value", value=value_of(feature, dialect, list(flags)))
            table = joined(table, listed, f"sqlsplit_flags{index}", on, "LEFT")
        return table

    def columns(self, dialect: Dialect) -> list[Expr]:
        """The named columns that a walk reads of a row of `with_long_lists`. Numbers and flags are never NULL."""
        inputs = []
        for index, place in self.of.items():
            feature = self._model.features[index]
            missing, number = is_missing(feature, dialect), self._number(index, dialect)
            flag = sql("CAST(CAST($missing AS INT) + $own AS BIGINT)", missing=missing, own=self._flag(index, dialect))
            inputs += [named(number, f"sqlsplit_number{place}"), named(flag, f"sqlsplit_flag{place}")]
            if place in self.typed:
                known = sql("CASE WHEN NOT $missing THEN $value END", missing=missing, value=value_of(feature, dialect))
                inputs.append(named(known, f"sqlsplit_value{place}"))
        blanks = {"number": "0e0", "flag": "CAST(0 AS BIGINT)"}
        return inputs + [named(sql(zero).copy(), f"sqlsplit_{kind}{self.blank}") for kind, zero in blanks.items()]

    def _number(self, index: int, dialect: Dialect) -> Expr:
        feature = self._model.features[index]
        if not (feature.ordered and feature.is_number):
            return sql("0e0").copy()
        if index in self._joined:
            value = rank_from(exp.column(f"sqlsplit_joined{index}"), feature, dialect)
        else:
            value = without_nan(value_of(feature, dialect), feature, dialect)
        return sql("coalesce(CAST($value AS DOUBLE), $lowest)", value=value, lowest=dialect.number(-math.inf))

    def _flag(self, index: int, dialect: Dialect) -> Expr:
        """Of a category that the tests name, and otherwise 0."""
        if not (codes := self._model.category_codes.get(index)):
            return constant(0)
        flag = bit_of(self._model, index, dialect) if len(codes) <= BITS else exp.column(f"sqlsplit_joined{index}")
        return sql("coalesce($flag, 0)", flag=flag)

    def each(self, kind: str) -> list[str]:
        """The `number` or the `flag` at each place, in terms of the `columns`."""
        own = [{each: f"sqlsplit_{each}{place}" for each in ("number", "flag")} for place in range(1, self.blank + 1)]
        varied = [own[place - 1] | {"number": number.format(**own[place - 1])} for place, number in self._variants]
        return [names[kind] for names in own + varied]

    def typed_cut(self, place: int, text: str, dialect: Dialect) -> str:
        return dialect.in_order(text, self._model.features[self._model.tested[place - 1]].type)
