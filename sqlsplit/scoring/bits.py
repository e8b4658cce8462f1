"""Tests categories by bit masks. It reads less well than a list of names, but looks each value up only once."""

from sqlglot import exp

from sqlsplit.backends import Dialect
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Split
from sqlsplit.scoring.conditions import value_of
from sqlsplit.sql import Expr, constant, named, sql

BITS = 62
"""The most categories that a mask holds. A BIGINT's other two bits are its sign, and one for missing values."""


def bit_of(model: Ensemble, index: int, dialect: Dialect) -> Expr:
    """The bit of a row's category, or NULL if no test names it."""
    feature, codes = model.features[index], model.category_codes[index]
    code = dialect.place_among(value_of(feature, dialect, list(codes)), list(map(feature.literal, codes)))
    return sql("CAST(1 AS BIGINT) << $code", code=dialect.in_lines(code))


class Bits:
    def __init__(self, model: Ensemble, dialect: Dialect) -> None:
        self._codes = {index: codes for index, codes in model.category_codes.items() if len(codes) <= BITS}
        self.columns = [named(bit_of(model, index, dialect), _name(index)) for index in self._codes]
        """To be added to the rows before they are tested."""

    def takes(self, split: Split, branch: int) -> Expr | None:
        if not (codes := self._codes.get(split.feature)):
            return None
        mask = constant(sum(1 << codes[name] for name in split.groups[branch]))
        masked = exp.Paren(this=exp.BitwiseAnd(this=exp.column(_name(split.feature)), expression=mask))
        return exp.NEQ(this=masked, expression=constant(0))


def _name(index: int) -> str:
    return f"sqlsplit_bit{index}"
