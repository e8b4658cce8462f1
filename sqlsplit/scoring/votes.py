"""Scoring by several leaves: those of many trees, or of the branches that a missing value is spread over."""

from functools import lru_cache, partial

from sqlsplit.backends import Dialect, widening
from sqlsplit.backends.widening import Layers
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.scoring.flat import flat_of
from sqlsplit.scoring.inline import add, blend, descend, fits_inline
from sqlsplit.scoring.step import Answers
from sqlsplit.scoring.walk import walk_query
from sqlsplit.sql import Expr, constant, named


def vote_names(model: Ensemble) -> list[str]:
    return [f"sqlsplit_votes{label}" for label in range(len(model.labels))]


def votes_query(model: Ensemble, table: Expr, layers: Layers, dialect: Dialect, counts_if: str = "") -> Expr:
    """The table's columns and the last of the layers.

    These may read the votes for each class, which are in proportion to its probability. `counts_if` is a condition
    on the `source` row and the number of a `tree`.
    """
    if counts_if or not fits_inline(model, dialect, voting=True):
        return walk_query(_answers(model), table, layers, dialect, counts_if)
    follow = blend if model.spreads else descend

    def of_tree(tree: int, label: int) -> Expr:
        return follow(model, model.trees[tree], lambda node: constant(_votes(model, tree, node)[label]), dialect)

    sums = [
        named(add([of_tree(tree, label) for tree in range(len(model.trees))]), name)
        for label, name in enumerate(vote_names(model))
    ]
    return widening.row_by_row(table, [sums, *layers], dialect)


def _votes(model: Ensemble, tree: int, node: Node) -> list[float]:
    return [model.votes[tree] * probability for probability in model.probabilities(node)]


@lru_cache(maxsize=2)
def _answers(model: Ensemble) -> Answers:
    # Whole numbers add up to the same in any order, so the threads cannot change a result.
    unit = 2**52 // int(sum(model.votes) + 1)
    return Answers.of(flat_of(model), dict.fromkeys(vote_names(model), "DOUBLE"), partial(_votes, model), unit)
