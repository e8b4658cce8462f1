"""The columns that raised a row's score most.

Each step down a tree changes the score from the parent's to the child's, and the change is credited to the column that
the parent tests. So a row's contributions add up to its score, less that of the roots.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial

from sqlglot import exp

from sqlsplit.backends.widening import Layers
from sqlsplit.errors import ParameterError
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.positive import Cutoff
from sqlsplit.model.tree import Node
from sqlsplit.scoring.combine import by_prediction
from sqlsplit.scoring.output import Output, columns_of
from sqlsplit.sql import Expr, cast, commas, constant, double, greatest, named, sql, text

_ROUNDING = 1e-12
"""A contribution that is no larger, beside the scores, is taken for none."""
_MOST_SUMS = 1_000
_CLASS = "sqlsplit_class"


class Reasons:
    def __init__(self, model: Ensemble, label: int | None) -> None:
        """The score is that of the class `label`, or without one that of each row's predicted class."""
        if model.kind == "rules":
            raise ParameterError("reasons needs trees, and this model is a rule set. Fit it without rules.")
        self._model = model
        self._label = 0 if model.is_regression else label
        self._parents = {child: node for node in model.nodes for child in node.children}
        tested = {index: model.features[index].base.name for index in model.tested}
        self.columns = list(dict.fromkeys(tested.values()))
        self._places = {index: self.columns.index(name) for index, name in tested.items()}
        has_probabilities = not (model.is_regression or model.is_additive)
        largest = 1.0 if has_probabilities else max(abs(node.value[0]) for node in model.nodes if node.value)
        self._least = _ROUNDING * largest * sum(model.votes)
        self._sums = cache(self._sums_for)

    def _score(self, label: int) -> Callable[[Node], float]:
        model = self._model
        if model.is_additive:  # With many classes, `Output.trees_of` picks the class.
            sign = -1 if model.link == "logit" and not label else 1
            return lambda node: sign * (node.value or (0.0,))[0]
        return model.mean if model.is_regression else cache(lambda node: model.probabilities(node)[label])

    def _on_the_way(self, score: Callable[[Node], float], node: Node) -> list[float]:
        """Each column's contribution from the root down to the node."""
        found, after = [0.0] * len(self.columns), score(node)
        while (parent := self._parents.get(node)) and parent.split:
            before = score(parent)
            found[self._places[parent.split.feature]] += after - before
            node, after = parent, before
        return found

    def of_leaves(self, names: Sequence[str]) -> list[Output]:
        """For a model in which a single leaf answers for a row, and so has the same reasons for all its rows."""
        scores = cache(self._score)

        def leading(node: Node) -> list[str | None]:
            found = self._on_the_way(scores(self._model.prediction(node) if self._label is None else self._label), node)
            raised = sorted((place for place, part in enumerate(found) if part > self._least), key=lambda p: -found[p])
            return [*(self.columns[place] for place in raised), *[None] * len(names)]

        return columns_of(leading, names, listed_as="VARCHAR", cast_to="TEXT")

    @property
    def _labels(self) -> Sequence[int]:
        return range(len(self._model.labels)) if self._label is None else [self._label]

    def sums(self) -> list[Output]:
        """Each column's contribution, for each class that may be needed, times the sum of the votes."""
        if self._label is None and len(self._labels) * len(self.columns) > _MOST_SUMS:
            raise ParameterError(
                f"The model has {len(self._labels):,} classes and tests {len(self.columns):,} columns, which is too "
                "many to give reasons for every class. Name one as positive."
            )
        return [output for label in self._labels for output in self._sums(label)]

    def _sums_for(self, label: int) -> list[Output]:
        names = [f"sqlsplit_credit{label}_{place}" for place in range(len(self.columns))]
        if self._model.link != "softmax":
            return columns_of(partial(self._on_the_way, self._score(label)), names, quoted=False)
        return columns_of(self._in_its_tree, names, quoted=False, trees_of=label)

    def _in_its_tree(self, node: Node) -> list[float]:
        """Where each class has its own trees. All share this function, so that the leaves' values are stored once."""
        return self._on_the_way(self._score(0), node)

    def ranked(self, names: Sequence[str], cutoff: Cutoff | None) -> Layers:
        """Helpers that read `sums` and `combine.tally`, and a last layer with the reasons."""
        layers: list[list[Expr]] = []
        credits = [output.name for output in self._sums(self._labels[0])]
        if self._label is None and credits:
            place = by_prediction(self._model, cutoff, {label: constant(label) for label in self._labels})
            credits = [f"sqlsplit_credit{n}" for n in range(len(credits))]
            cases = [[f"WHEN {c} THEN {self._sums(c)[n].name}" for c in self._labels] for n in range(len(credits))]
            picked = [
                _helper(f"CASE {_CLASS} {' '.join(own)} END", name) for own, name in zip(cases, credits, strict=True)
            ]
            layers += [[named(place, _CLASS)], picked]
        taken: list[str] = []
        for turn in range(min(len(names), len(credits))):
            left = [
                f"CASE WHEN {place} IN ({commas(taken)}) THEN 0e0 ELSE {credit} END" if taken else credit
                for place, credit in enumerate(credits, 1)
            ]
            most = f"sqlsplit_most{turn}"
            finds = " ".join(f"WHEN {credit} = {most} THEN {place}" for place, credit in enumerate(left, 1))
            taken.append(f"sqlsplit_reason{turn}")
            layers.append([_helper(greatest(left), most)])
            layers.append([_helper(f"CASE WHEN {most} <= {double(self._least)} THEN 0 {finds} END", taken[-1])])
        found = [*map(self._name_at, taken), *(cast(exp.Null(), "TEXT") for _ in names)]
        return [*layers, [named(value, name, quoted=True) for name, value in zip(names, found, strict=False)]]

    def _name_at(self, place: str) -> Expr:
        cases = [exp.If(this=constant(number), true=text(name)) for number, name in enumerate(self.columns, 1)]
        return exp.Case(this=exp.column(place), ifs=cases)


def _helper(formula: str, name: str) -> Expr:
    return named(sql(formula).copy(), name)


reasons_of = lru_cache(maxsize=2)(Reasons)
"""The large scorer remembers the values of their sums."""
