"""Turns a tree into a rule set: a rule for each leaf, then shorter rules, then fewer."""

import math
from dataclasses import replace

from sqlsplit.data.dataset import Dataset
from sqlsplit.data.line import numbered_rows
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.rulesets.clauses import Rule, as_tree, rules_of
from sqlsplit.rulesets.coverage import count_covered, coverage
from sqlsplit.rulesets.generalise import generalise
from sqlsplit.rulesets.select import select

_MOST_RULES = 2_000
_MOST_PAIRS = 20_000_000  # With more pairs of a row and a rule than this, the rules are simplified on a sample.
_DEFAULT_VOTE = 1e-4  # The default always votes, but this is too little to matter unless no rule applies.


def rules_from(tree: Ensemble, dataset: Dataset, confidence: float) -> Ensemble:
    """The rules are listed class by class, the most confident first."""
    rules = [rule for rule, _ in sorted(rules_of(tree), key=lambda pair: -pair[1].rows)[:_MOST_RULES]]
    with numbered_rows(dataset, seed=0) as rows:
        rules = _simplified(tree, rows, rules, confidence) if rules else []
        with coverage(tree, rows, rules) as covered:
            *leaves, uncovered = count_covered(rows, covered, len(rules) + 1)

    def order(pair: tuple[Rule, Node]) -> tuple[int, float]:
        label = tree.prediction(pair[1])
        return label, -tree.probabilities(pair[1])[label]

    root = tree.trees[0]
    trees = [as_tree(root, rule, leaf) for rule, leaf in sorted(zip(rules, leaves, strict=True), key=order)]
    # The default follows the rows that no rule covers, or all the rows if there are none.
    default = uncovered if uncovered.weight else Node(root.counts, 0.0)
    votes = (*[1.0] * len(trees), _DEFAULT_VOTE)
    return replace(tree, kind="rules", spreads=False, trees=(*trees, default), votes=votes)


def _simplified(tree: Ensemble, rows: Dataset, rules: list[Rule], confidence: float) -> list[Rule]:
    stride = math.ceil(rows.totals.records * len(rules) / _MOST_PAIRS)
    sample = rows.with_rows(f"SELECT * FROM ({rows.rows}) AS numbered WHERE id % {stride} = 0")
    return select(tree, sample, generalise(tree, sample, rules, confidence))
