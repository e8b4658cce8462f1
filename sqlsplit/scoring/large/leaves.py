"""The values of a large model's leaves, as columns whose sums do not depend on the order of adding.

Threads add a row's votes in any order, which changes a sum of doubles. Whole numbers below 2^53 add up exactly.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from operator import mul

from sqlsplit.backends.constants import Constants
from sqlsplit.scoring.large.flat import Flat
from sqlsplit.scoring.output import Output, values_at
from sqlsplit.sql import Expr, double, sql

_EXACT_BITS = 52


@dataclass(frozen=True)
class Answers:
    outputs: Sequence[Output]
    columns: dict[str, Constants] = field(default_factory=dict)
    """They have a row for each leaf."""
    sums: dict[str, tuple[str, int | None]] = field(default_factory=dict)
    """What a scorer works out for each row: by name, a column and the `Output.trees_of` to sum it over."""
    formulas: list[str] = field(default_factory=list)

    @property
    def is_by_class(self) -> bool:
        return self.outputs[0].trees_of is not None

    def read(self) -> list[Expr]:
        """The outputs in terms of the sums."""
        pairs = zip(self.outputs, self.formulas, strict=True)
        return [output.column(output.typed(sql(formula).copy())) for output, formula in pairs]


@lru_cache(maxsize=2)
def answers_of(flat: Flat, outputs: tuple[Output, ...]) -> Answers:
    model, answers = flat.model, Answers(outputs)
    if model.is_plain:
        for place, (output, values) in enumerate(zip(outputs, values_at(flat.leaves.values(), outputs), strict=True)):
            answers.columns[f"sqlsplit_part{place}"] = Constants(output.listed_as, values)
            answers.sums[f"sqlsplit_answer{place}"] = f"sqlsplit_part{place}", None
        answers.formulas.extend(answers.sums)
        return answers

    votes = [model.votes[flat.trees[number - 1]] for number in flat.leaves]
    distinct = {(output.of_node, output.place): output for output in outputs}  # Some differ only in their trees.
    units: dict[object, dict[str, float]] = {key: {} for key in distinct}
    for key, values in zip(distinct, values_at(flat.leaves.values(), list(distinct.values())), strict=True):
        parts = _whole_parts(list(map(mul, votes, values)), len(model.trees))
        # One part has 13 digits or so. That is enough for a probability, but numbers may be of very different sizes.
        for wholes, unit in islice(parts, None if model.is_regression else 1):
            answers.columns[column := f"sqlsplit_part{len(answers.columns)}"] = Constants("DOUBLE", wholes)
            units[key][column] = unit
    for output in outputs:
        terms = []
        for column, unit in units[output.of_node, output.place].items():
            answers.sums[name := f"sqlsplit_answer{len(answers.sums)}"] = column, output.trees_of
            terms.append(f"{name} * {double(unit)}")
        answers.formulas.append(" + ".join(terms))
    return answers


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
