"""What every way of walking a flat model shares: a row's inputs, the move to the next node, and the answers."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sqlsplit.backends import Dialect, constants
from sqlsplit.model.tree import Node
from sqlsplit.scoring.bits import BITS, category_codes, code_of
from sqlsplit.scoring.conditions import is_missing, value_of
from sqlsplit.scoring.flat import BLANK, MISSING, Flat
from sqlsplit.sql import Expr, sql


@dataclass(frozen=True)
class Answers:
    flat: Flat
    columns: constants.Columns
    """A value for each of the flat model's ends."""
    unit: int | None
    """Votes are summed as whole numbers, this many to 1. Without it, each row reaches one end."""

    @classmethod
    def of(
        cls,
        flat: Flat,
        types: Mapping[str, str],
        answer: Callable[[int, Node], Sequence[str | float]],
        unit: int | None = None,
    ) -> "Answers":
        """`answer` takes a tree's number and a node."""
        values = [value for number, node in flat.ends.items() for value in answer(flat.trees[number - 1], node)]
        columns = {
            name: constants.Constants(types[name], values[place :: len(types)]) for place, name in enumerate(types)
        }
        return cls(flat, columns, unit)

    def in_units(self, vote: str) -> str:
        return f"round({vote} * {self.unit})"


def inputs_of(flat: Flat, dialect: Dialect) -> dict[str, Expr]:
    """The columns that a walk reads of a row. Numbers and flags are never NULL."""
    model, codes = flat.model, category_codes(flat.model)
    inputs = {f"sqlsplit_number{BLANK}": sql("0e0").copy(), f"sqlsplit_flag{BLANK}": sql("CAST(0 AS BIGINT)").copy()}
    for index, place in flat.places.items():
        feature, number, flag = model.features[index], "0e0", "0"
        parts = {"missing": is_missing(feature, dialect), "value": value_of(feature, dialect)}
        if index in codes:
            parts["code"] = code_of(model, index, codes[index], dialect)
            flag = "coalesce(CAST(1 AS BIGINT) << $code, 0)" if len(codes[index]) <= BITS else "coalesce(2 * $code, 0)"
        elif feature.is_number:
            parts["lowest"] = dialect.number(-math.inf)
            number = "CASE WHEN $missing THEN $lowest ELSE CAST($value AS DOUBLE) END"
        flag = f"CAST(CASE WHEN $missing THEN {MISSING} ELSE {flag} END AS BIGINT)"
        inputs |= {f"sqlsplit_number{place}": sql(number, **parts), f"sqlsplit_flag{place}": sql(flag, **parts)}
        if index in flat.typed:
            inputs[f"sqlsplit_value{index}"] = parts["value"]
    return inputs


def by_place(flat: Flat, kind: str) -> list[str]:
    """The names of the inputs' numbers, or of their flags."""
    return [f"sqlsplit_{kind}{place}" for place in (BLANK, *flat.places.values())]


def typed_cuts(flat: Flat, dialect: Dialect, field: Callable[[str], str] = str) -> dict[int, str]:
    """By feature, a node's threshold in that feature's own type. `field` reads a column of the node."""
    features = flat.model.features
    return {index: dialect.in_order(field(f"text{index}"), features[index].type) for index in sorted(flat.typed)}


def move(
    nodes: constants.Columns, number: str, flag: str, cuts: Mapping[int, str], field: Callable[[str], str] = str
) -> str:
    """How far the next node is, before any detour."""
    flagged = [f"({flag} & {field(name)}) <> 0" for name in nodes if name.startswith("mask")]
    typed = [f"coalesce(sqlsplit_value{index} > {cut}, false)" for index, cut in cuts.items()]
    second = " OR ".join([f"{number} > {field('cut')}", *flagged[:1], *typed])
    moved = f"{field('jump')} + CAST({second} AS INT)"
    further = " + ".join(f"{2**bit} * CAST({test} AS INT)" for bit, test in enumerate(flagged) if bit)
    # Most walks are at an ordered value or a leaf, and can skip these.
    return f"{moved} + CASE WHEN {flag} = 0 THEN 0 ELSE {further} END" if further else moved
