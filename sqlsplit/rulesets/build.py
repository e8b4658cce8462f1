"""Builds the rule set, and puts it in the form of trees so that all that is done with trees works on it."""

import math
from dataclasses import replace

from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.data.folds import one_by_one
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.rulesets.clauses import Rule, failures, rules_of
from sqlsplit.rulesets.generalise import generalise
from sqlsplit.rulesets.select import select
from sqlsplit.sql import sql

_MOST_RULES = 2_000
_MOST_PAIRS = 20_000_000  # Of a row and a rule. Beyond this, the rules are simplified on a sample.
_DEFAULT_VOTE = 1e-4  # Too small to matter unless no rule fires.


def rules_from(tree: Ensemble, dataset: Dataset, confidence: float) -> Ensemble:
    root, backend = tree.trees[0], dataset.backend
    rules = [rule for rule, _ in sorted(rules_of(tree), key=lambda pair: -pair[1].rows)[:_MOST_RULES]]
    factors = tree.class_weights or [1.0] * dataset.classes
    backend.load("factors", {"label": "INT", "factor": "DOUBLE"}, list(enumerate(factors)))
    units = one_by_one(dataset, seed=0)
    if rules:
        stride = math.ceil(units.tally.records * len(rules) / _MOST_PAIRS)
        sample = units.with_rows(f"SELECT * FROM ({units.rows}) AS units WHERE id % {stride} = 0")
        weights, _ = _totals(sample)
        scale = sample.tally.rows / sum(weight * factor for weight, factor in zip(weights, factors, strict=True))
        rules = select(tree, sample, generalise(tree, sample, rules, scale, confidence), scale)

    scale = units.tally.rows / sum(_totals(units)[0])
    covers = "SELECT id, rule, label, weight, copies FROM $pairs AS pairs WHERE failed = 0"
    backend.load("covers", {"id": "BIGINT", "rule": "INT", "label": "INT", "weight": "DOUBLE", "copies": "DOUBLE"}, [])
    for pairs in failures(tree, units, rules, ", id"):
        backend.append("covers", sql(covers, pairs=pairs))
    counts, sizes = [[0.0] * dataset.classes for _ in rules], [0.0] * len(rules)
    for rule, label, weight, copies in backend.fetch(
        "SELECT rule, label, sum(weight), sum(copies) FROM scratch.covers GROUP BY 1, 2"
    ):
        counts[rule][label], sizes[rule] = round(weight * scale, 9), sizes[rule] + copies
    trees = [_chain(root, rule, Node(tuple(own), size)) for rule, own, size in zip(rules, counts, sizes, strict=True)]

    # The default follows the rows that no rule covers, and failing those, all the rows.
    left, size = _totals(
        replace(units, rows=f"SELECT * FROM ({units.rows}) AS units ANTI JOIN scratch.covers USING (id)")
    )
    default = Node(tuple(round(w * scale, 9) for w in left) if size else root.counts, size)
    return replace(
        tree, kind="rules", spreads=False, trees=(*trees, default), votes=(*[1.0] * len(trees), _DEFAULT_VOTE)
    )


def _totals(rows: Dataset) -> tuple[list[float], float]:
    """The weight of each class, and the number of rows."""
    query = (
        f"SELECT $label - 1, sum(copies * {rows.tally.importance}), sum(copies) FROM ({rows.rows}) AS chosen GROUP BY 1"
    )
    found = rows.backend.fetch(sql(query, label=place_of(rows.target, "label", rows.backend.dialect)))
    weights = {label: weight for label, weight, _ in found}
    return [weights.get(label, 0.0) for label in range(rows.classes)], float(sum(copies for _, _, copies in found))


def _chain(root: Node, rule: Rule, covered: Node) -> Node:
    """A tree in which the rows that meet the rule reach `covered`, and all others an empty leaf."""
    node = covered
    for clause in reversed(rule.clauses):
        empty = Node((0.0,) * len(root.counts), 0.0)
        node = Node(root.counts, root.rows, clause.split, [empty, node] if clause.branch else [node, empty])
    return node
