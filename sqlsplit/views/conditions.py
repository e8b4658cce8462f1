"""The tests on the way to a node, in words."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.schema.columns import Feature


@dataclass(frozen=True)
class Condition:
    """What is known of one feature's value."""

    feature: Feature
    above: float | str | None = None
    upto: float | str | None = None
    among: tuple[str, ...] | None = None
    known: bool = True
    """Whether some known values meet it."""
    missing: bool = False
    """Whether training sent missing values this way."""

    def narrowed(self, later: "Condition") -> "Condition":
        """This and a condition further down the tree, which can only be stricter."""
        return replace(
            later,
            above=self.above if later.above is None else later.above,
            upto=self.upto if later.upto is None else later.upto,
        )

    def text(self, most: int | None = None) -> str:
        """With at `most` so many categories."""
        test = self.test(most)
        if self.above is not None and self.upto is not None and self.known:
            return f"{figure(self.above)} < {self.feature.name} {test}"
        return f"{self.feature.name} {test}"

    def test(self, most: int | None = None) -> str:
        if not self.known:
            return "is missing"
        if self.among is not None:
            shown = self.among if len(self.among) - 1 == most else self.among[:most]  # "1 more" would save nothing.
            names = [category(self.feature, name) for name in shown]
            names += [f"… {len(self.among) - len(names):,} more"] * (len(names) < len(self.among))
            test = f"= {names[0]}" if len(self.among) == 1 else f"in {{{', '.join(names)}}}"
        elif self.upto is not None:
            test = f"<= {figure(self.upto)}"
        else:
            test = "is known" if self.above is None else f"> {figure(self.above)}"
        return f"{test} or missing" if self.missing else test


def branch_condition(model: Ensemble, node: Node, branch: int) -> Condition:
    assert node.split
    split = node.split
    condition = Condition(model.features[split.feature], missing=split.missing == branch and model.kind != "rules")
    if branch >= split.known_branches:
        return replace(condition, known=False)
    if split.groups:
        return replace(condition, among=split.groups[branch])
    return replace(condition, above=split.threshold) if branch else replace(condition, upto=split.threshold)


def paths(model: Ensemble, root: Node) -> Iterator[tuple[Node, list[Condition]]]:
    """Each node, parents first, with one condition for each feature that is tested on the way to it."""
    stack: list[tuple[Node, dict[str, Condition]]] = [(root, {})]
    while stack:
        node, known = stack.pop()
        yield node, list(known.values())
        for branch, child in reversed(list(enumerate(node.children))):
            condition = branch_condition(model, node, branch)
            name = condition.feature.name
            stack.append((child, known | {name: known[name].narrowed(condition) if name in known else condition}))


def rule_text(conditions: list[Condition], most: int | None = None) -> str:
    bracket = len(conditions) > 1
    parts = [f"({c.text(most)})" if bracket and c.missing and c.known else c.text(most) for c in conditions]
    return " and ".join(parts) or "always"


def figure(value: float | str) -> str:
    """A threshold to six digits, but never so few that its units would be rounded."""
    if isinstance(value, str):
        return value
    return f"{value:.{max(6, len(f'{abs(value):.0f}') + 1) if abs(value) < 1e15 else 6}g}"


def category(feature: Feature, name: str) -> str:
    """Quoted where it would otherwise be invisible, or run into its neighbours."""
    if feature.family == "boolean":
        return str(feature.parse(name))
    return name if name and name == name.strip() and "," not in name else f'"{name}"'


def printable(text: str) -> str:
    """With control characters spelt out, so that a value cannot steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def amount(number: float, noun: str, plural: str = "") -> str:
    digits = f"{number:,.1f}".removesuffix(".0")
    return f"{digits} {noun if digits == '1' else plural or noun + 's'}"
