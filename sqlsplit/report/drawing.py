"""A tree as an outline, cut to a size that a page can hold."""

from dataclasses import dataclass

from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.report.listing import Wording, class_of, predicted_text, worded
from sqlsplit.report.palette import DISTINCT
from sqlsplit.views.conditions import branch_condition
from sqlsplit.views.text import unfolded
from sqlsplit.views.wording import value_text

_BRANCHES_AT_FIRST = 30
_MOST_DEPTH = 40  # Browsers limit how deeply elements nest.


@dataclass(frozen=True)
class Branch:
    test: Wording
    rows: float
    bar: list[tuple[int, float]]
    """The colours and widths of its parts: the commonest classes' shares, or where its value lies among the leaves'."""
    observed: str
    predicted: str
    leaves: int
    children: list["Branch"]
    is_open: bool
    left_out: int
    """The leaves below it that are not drawn."""


def draw(model: Ensemble, root: Node, most: int) -> Branch:
    """About `most` branches, those with the most rows. The top ones start open and the rest folded."""
    drawn, opened = unfolded(root, most), unfolded(root, _BRANCHES_AT_FIRST)

    def level(node: Node) -> tuple[int, float]:
        return model.addend(node) if model.is_additive else (0, node.mean)

    levels = [level(leaf)[1] for leaf in root.leaves()]
    least, greatest = min(levels), max(levels)

    def bar(node: Node) -> list[tuple[int, float]]:
        if model.is_regression or model.is_additive:
            colour, value = level(node)
            return [(colour, max(value - least, 0) / (greatest - least or 1))]
        present = [(place, share) for place, share in enumerate(model.shares(node)) if share and node.rows]
        return sorted(sorted(present, key=lambda pair: -pair[1])[:DISTINCT])

    def branch(node: Node, test: Wording, depth: int) -> Branch:
        children = [
            branch(child, worded(branch_condition(model, node, place)), depth + 1)
            for place, child in enumerate(node.children[:most] if node in drawn and depth < _MOST_DEPTH else [])
        ]
        return Branch(
            test,
            node.rows,
            bar(node),
            _observed(model, node) if node.rows and not model.is_additive else "",
            "" if node.split and not model.is_additive else predicted_text(model, node),
            len(node.leaves()),
            children,
            is_open=node in opened,
            left_out=sum(len(child.leaves()) for child in node.children[len(children) :]),
        )

    return branch(root, Wording("", "all rows", "all rows"), 0)


def _observed(model: Ensemble, node: Node) -> str:
    if model.is_regression:
        return value_text(model, node.mean)
    place, name = class_of(model, node)
    return f"{value_text(model, model.shares(node)[place])} {name}"
