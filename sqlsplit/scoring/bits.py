"""Tests categories by bit masks. It reads less well than a list of names, but looks each value up only once."""

from collections import defaultdict

from sqlglot import exp

from sqlsplit.engine import dialects
from sqlsplit.engine.sql import Expr, constant, named, sql
from sqlsplit.scoring.conditions import value_of
from sqlsplit.splits.split import Split
from sqlsplit.trees.classifier import Classifier

_BITS = 62


def category_codes(model: Classifier) -> dict[int, dict[str, int]]:
    """For each feature, a number from 1 for each category that the model tests."""
    codes: dict[int, dict[str, int]] = defaultdict(dict)
    for split in (node.split for root in model.trees for node in root.nodes() if node.split):
        for name in (name for group in split.groups for name in group):
            codes[split.feature].setdefault(name, len(codes[split.feature]) + 1)
    return codes


def code_of(model: Classifier, index: int, codes: dict[str, int], dialect: str) -> Expr:
    feature = model.features[index]
    return dialects.place_among(value_of(feature, dialect, list(codes)), list(map(feature.literal, codes)), dialect)


class Bits:
    def __init__(self, model: Classifier, dialect: str) -> None:
        self._codes = {index: codes for index, codes in category_codes(model).items() if len(codes) <= _BITS}
        self.columns = [
            named(sql("CAST(1 AS BIGINT) << $code", code=code_of(model, index, codes, dialect)), _name(index))
            for index, codes in self._codes.items()
        ]
        """To be added to the rows before they are tested."""

    def takes(self, split: Split, branch: int) -> Expr | None:
        if not (codes := self._codes.get(split.feature)):
            return None
        mask = constant(sum(1 << codes[name] for name in split.groups[branch]))
        masked = exp.Paren(this=exp.BitwiseAnd(this=exp.column(_name(split.feature)), expression=mask))
        return exp.NEQ(this=masked, expression=constant(0))


def _name(index: int) -> str:
    return f"sqlsplit_bit{index}"
