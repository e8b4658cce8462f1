"""The values of a large model's leaves, as columns whose sums do not depend on the order of adding.

Threads add a row's votes in any order, which changes a sum of doubles. Whole numbers below 2^53 add up exactly.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from operator import mul

from sqlsplit.backends.constants import Columns, Constants
from sqlsplit.scoring.flat import Flat
from sqlsplit.scoring.output import Output
from sqlsplit.sql import Expr, double, sql

_EXACT_BITS = 52


def leaf_columns(flat: Flat, outputs: Sequence[Output]) -> tuple[Columns, list[Expr]]:
    """Columns with a row for each leaf, and the outputs in terms of those columns, or of their sums over the trees."""
    columns, formulas = _columns(flat, tuple(outputs))
    return columns, [each.column(each.typed(sql(text).copy())) for each, text in zip(outputs, formulas, strict=True)]


@lru_cache(maxsize=2)
def _columns(flat: Flat, outputs: Sequence[Output]) -> tuple[Columns, list[str]]:
    model, votes = flat.model, [flat.votes[number - 1] for number in flat.leaves]
    by_leaf = [output.value(node) for node in flat.leaves.values() for output in outputs]
    columns, formulas = {}, []
    for place, output in enumerate(outputs):
        name, values = f"sqlsplit_answer{place}", by_leaf[place :: len(outputs)]
        if model.is_plain:
            columns[name] = Constants(output.listed_as, values)
            formulas.append(name)
            continue
        # One part has 13 digits or so. That is enough for a probability, but numbers may be of very different sizes.
        every_part = _whole_parts(list(map(mul, votes, values)), len(model.trees))
        parts = dict(enumerate(islice(every_part, None if model.is_regression else 1)))
        columns |= {f"{name}_{n}": Constants("DOUBLE", wholes) for n, (wholes, _) in parts.items()}
        formulas.append(" + ".join(f"{name}_{n} * {double(unit)}" for n, (_, unit) in parts.items()))
    return columns, formulas


def _whole_parts(values: list[float], terms: int) -> Iterator[tuple[list[int], float]]:
    """Writes the values without loss as whole numbers of ever smaller units, any `terms` of which add up exactly."""
    while True:
        _, exponent = math.frexp(max(map(abs, values)))
        unit = max(2.0 ** (exponent + terms.bit_length() - _EXACT_BITS), math.ulp(0))
        wholes = [round(value / unit) for value in values]
        yield wholes, unit
        values = [value - whole * unit for value, whole in zip(values, wholes, strict=True)]
        if not any(values):
            return
