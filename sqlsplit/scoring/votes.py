"""Scoring by several leaves: those of many trees, or of the branches that a missing value is spread over."""

from sqlsplit.engine import dialects
from sqlsplit.engine.sql import Expr, commas, constant, named, sql
from sqlsplit.scoring.inline import add, blend, descend, fits_inline
from sqlsplit.scoring.walk import ROW, Walk
from sqlsplit.trees.classifier import Classifier
from sqlsplit.trees.nodes import Node


def vote_names(model: Classifier) -> list[str]:
    return [f"sqlsplit_votes{label}" for label in range(len(model.labels))]


def votes_query(model: Classifier, table: Expr, dialect: str, counts_if: str = "") -> Expr:
    """The table's columns and the votes for each class, which are in proportion to its probability.

    `counts_if` is a condition on the `source` row and the number of a `tree`.
    """
    names = vote_names(model)

    def votes(tree: int, node: Node) -> list[float]:
        return [model.votes[tree] * probability for probability in model.probabilities(node)]

    if fits_inline(model, voting=True) and not counts_if:
        follow = blend if model.spreads else descend

        def of_tree(tree: int, label: int) -> Expr:
            return follow(model, model.trees[tree], lambda node: constant(votes(tree, node)[label]), dialect)

        sums = [
            named(add([of_tree(tree, c) for tree in range(len(model.trees))]), name) for c, name in enumerate(names)
        ]
        return sql("SELECT source.*, $sums FROM $table AS source", sums=sums, table=table)

    walk = Walk(model, dialect)
    types = {"node": "INT", "tree": "INT"} | dict.fromkeys(names, "DOUBLE")
    answers = dialects.inline_table(types, [(end, tree, *votes(tree, node)) for end, tree, node in walk.ends], dialect)
    # Whole numbers add up to the same in any order, so the threads cannot change a result.
    unit = 2**52 // int(sum(model.votes) + 1)
    totals = commas(f"sum(round(share * {name} * {unit})) AS {name}" for name in names)
    chosen = f"JOIN sqlsplit_numbered AS source ON source.{ROW} = walk.id WHERE {counts_if}" if counts_if else ""
    result = f"""
        SELECT $source, {commas(f"totals.{name}" for name in names)}
        FROM sqlsplit_numbered AS source JOIN (
            SELECT walk.id, {totals} FROM sqlsplit_walk AS walk JOIN sqlsplit_answers USING (node) {chosen}
            GROUP BY walk.id
        ) AS totals ON totals.id = source.{ROW}
        ORDER BY source.{ROW}"""
    return walk.query(table, answers, result, source=dialects.star_except("source", [ROW], dialect))
