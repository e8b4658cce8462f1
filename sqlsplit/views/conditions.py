"""The tests on the way to a node, in words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.schema.columns import Feature
from sqlsplit.views.wording import category, figure


@dataclass(frozen=True)
class Condition:
    """What is known of one feature's value."""

    feature: Feature
    above: float | str | None = None
    upto: float | str | None = None
    among: tuple[str, ...] | None = None
    besides: tuple[str, ...] = ()
    """Without `among`: the only categories that do not meet it."""
    known: bool = True
    """Whether some known values meet it."""
    missing: bool = False
    """Whether a missing value meets it."""
    exact: bool = False
    """Whether thresholds are written with all the digits that can matter."""

    def narrowed(self, later: "Condition") -> "Condition":
        """This and a condition on the same feature further down the tree."""
        besides = dict.fromkeys(self.besides + later.besides)
        among = self.among if later.among is None else later.among
        if among is not None:
            allowed = set(among if self.among is None else self.among).difference(besides)
            among = tuple(name for name in among if name in allowed)
        return replace(
            later,
            above=self.above if later.above is None else later.above,
            upto=self.upto if later.upto is None else later.upto,
            among=among,
            besides=tuple(besides),
            known=self.known and later.known,
            missing=self.missing and later.missing,
        )

    def text(self, most: int | None = None) -> str:
        """With at `most` so many categories."""
        test = self.test(most)
        if self.above is not None and self.upto is not None and self.known:
            return f"{self._threshold(self.above)} < {self.feature.name} {test}"
        return f"{self.feature.name} {test}"

    def test(self, most: int | None = None) -> str:
        if not self.known or (self.among == () and self.missing):
            return "is missing"
        if self.among is not None:
            test = self._listed("=", "in", self.among, most)
        elif self.besides:
            test = self._listed("!=", "not in", self.besides, most)
        elif self.upto is not None:
            test = f"<= {self._threshold(self.upto)}"
        else:
            test = "is known" if self.above is None else f"> {self._threshold(self.above)}"
        return f"{test} or missing" if self.missing else test

    def _listed(self, for_one: str, for_many: str, categories: tuple[str, ...], most: int | None) -> str:
        is_short = self.feature.named_values or len(categories) - 1 == most  # "1 more" would save nothing.
        shown = categories if is_short else categories[:most]
        names = [category(self.feature, name) for name in shown]
        names += [f"… {len(categories) - len(names):,} more"] * (len(names) < len(categories))
        return f"{for_one} {names[0]}" if len(categories) == 1 else f"{for_many} {{{', '.join(names)}}}"

    def _threshold(self, value: float | str) -> str:
        if self.feature.is_whole and not isinstance(value, str):
            return str(math.floor(value))
        if isinstance(value, str) or not self.exact:
            return figure(value)
        # The shortest spelling that has the same values of the column on each side.
        same = _float_below if self.feature.type == "FLOAT" else float
        spellings = [figure(value), *(f"{value:.{digits}g}" for digits in range(7, 18))]
        return next(spelling for spelling in spellings if same(float(spelling)) == same(value))


def _float_below(value: float) -> float:
    """The greatest FLOAT that is at most the value. A FLOAT has 24 binary digits."""
    fraction, exponent = math.frexp(value)
    return math.ldexp(math.floor(fraction * 2**24), exponent - 24) if math.isfinite(value) else value


def branch_condition(model: Ensemble, node: Node, branch: int, *, exact: bool = False) -> Condition:
    """The branch as training saw it. An `exact` condition also holds for the values that training did not see."""
    assert node.split
    split = node.split
    # A clause of a rule set takes only the values that it names.
    takes_the_rest = exact and model.kind != "rules"
    missing = node.missing_branch if takes_the_rest else None if model.kind == "rules" else split.missing
    feature = model.features[split.feature]
    condition = Condition(feature.base if feature.is_rank else feature, missing=branch == missing, exact=exact)
    if branch >= split.known_branches:
        return replace(condition, known=False)
    groups, rest = split.groups, node.default_branch if takes_the_rest else split.unseen
    if feature.derived and feature.is_rank and split.threshold is not None:
        ranked, cut = feature.base.categories, max(math.floor(float(split.threshold)), 0)
        groups, rest = (ranked[:cut], ranked[cut:]), int(feature.derived.unlisted > float(split.threshold))
    if not groups:
        return replace(condition, above=split.threshold) if branch else replace(condition, upto=split.threshold)
    others = tuple(name for place, group in enumerate(groups) if place != branch for name in group)
    if possible := condition.feature.named_values:
        taken = set(possible).difference(others) if branch == rest else set(groups[branch])
        return replace(condition, among=tuple(name for name in possible if name in taken))
    return replace(condition, besides=others) if branch == rest else replace(condition, among=groups[branch])


def paths(model: Ensemble, root: Node, *, exact: bool = False) -> Iterator[tuple[Node, list[Condition]]]:
    """Each node, parents first, with one condition for each feature that is tested on the way to it."""
    stack: list[tuple[Node, dict[str, Condition]]] = [(root, {})]
    while stack:
        node, known = stack.pop()
        yield node, list(known.values())
        for branch, child in reversed(list(enumerate(node.children))):
            condition = branch_condition(model, node, branch, exact=exact)
            name = condition.feature.name
            stack.append((child, known | {name: known[name].narrowed(condition) if name in known else condition}))


def rule_text(conditions: list[Condition], most: int | None = None) -> str:
    bracket = len(conditions) > 1
    parts = [f"({c.text(most)})" if bracket and c.missing and c.known else c.text(most) for c in conditions]
    return " and ".join(parts) or "always"


def reached_leaves(model: Ensemble, root: Node, *, exact: bool = False) -> Iterator[tuple[int, Node, list[Condition]]]:
    """Each leaf that training rows reached, with its number among the nodes and its conditions."""
    for number, (node, conditions) in enumerate(paths(model, root, exact=exact)):
        if node.weight and not node.split:
            yield number, node, conditions
