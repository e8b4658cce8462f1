"""A tree as nested cards, cut to a size that a page can hold."""

from dataclasses import dataclass

from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.report.palette import DISTINCT
from sqlsplit.views.conditions import amount, branch_condition, category
from sqlsplit.views.text import unfolded, verdict

_CARDS_AT_FIRST = 30
_DEPTH_AT_FIRST = 4  # What fits across the page.
_MOST_DEPTH = 40  # Browsers limit how deeply elements nest.
_MOST_CATEGORIES = 3


@dataclass(frozen=True)
class Card:
    condition: str
    full_condition: str
    predicted: int
    label: str
    figures: str
    shares: list[tuple[int, float]]
    """The commonest classes' places and shares, in the order of the classes."""
    leaves: int
    children: list["Card"]
    is_open: bool
    left_out: str
    """What lies below the card but is not drawn."""


def draw(model: Ensemble, root: Node, most: int) -> Card:
    """About `most` cards, of the nodes with the most rows. The top ones start open and the rest folded."""
    drawn, opened = unfolded(root, most), unfolded(root, _CARDS_AT_FIRST)

    def card(node: Node, condition: str, full_condition: str, depth: int) -> Card:
        children = []
        for branch, child in enumerate(node.children[:most] if node in drawn and depth < _MOST_DEPTH else []):
            test = branch_condition(model, node, branch)
            children.append(card(child, test.text(_MOST_CATEGORIES), test.text(10 * _MOST_CATEGORIES), depth + 1))
        hidden = sum(len(child.leaves()) for child in node.children[len(children) :])
        predicted = model.prediction(node)
        label = category(model.target, model.target.categories[predicted])
        return Card(
            condition,
            full_condition,
            predicted,
            label,
            verdict(model, node).removeprefix(f"{label} (").removesuffix(")"),
            _main_shares(model, node),
            len(node.leaves()),
            children,
            is_open=node in opened and depth < _DEPTH_AT_FIRST,
            left_out=amount(hidden, "leaf", "leaves") if hidden else "",
        )

    return card(root, "all rows", "all rows", 0)


def _main_shares(model: Ensemble, node: Node) -> list[tuple[int, float]]:
    present = [(place, share) for place, share in enumerate(model.shares(node)) if share and node.rows]
    return sorted(sorted(present, key=lambda pair: -pair[1])[:DISTINCT])
