"""Builds the rule set, and puts it in the form of trees so that all that is done with trees works on it."""

import math
from dataclasses import replace

from sqlsplit.backends.batches import materialize_all
from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.data.folds import numbered_rows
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
    rules = [rule for rule, _ in sorted(rules_of(tree), key=lambda pair: -pair[1].rows)[:_MOST_RULES]]
    with numbered_rows(dataset, seed=0) as rows:
        rules = _simplified(tree, rows, rules, confidence) if rules else []
        covered, uncovered = _coverage(tree, rows, rules) if rules else ([], tree.trees[0])
    root = tree.trees[0]
    trees = [_as_tree(root, rule, node) for rule, node in zip(rules, covered, strict=True)]
    # The default follows the rows that no rule covers, and failing those, all the rows.
    default = Node(uncovered.counts if uncovered.rows else root.counts, uncovered.rows)
    votes = (*[1.0] * len(trees), _DEFAULT_VOTE)
    return replace(tree, kind="rules", spreads=False, trees=(*trees, default), votes=votes)


def _simplified(tree: Ensemble, rows: Dataset, rules: list[Rule], confidence: float) -> list[Rule]:
    stride = math.ceil(rows.totals.records * len(rules) / _MOST_PAIRS)
    sample = rows.with_rows(f"SELECT * FROM ({rows.rows}) AS numbered WHERE id % {stride} = 0")
    weights, _ = _totals(sample)
    factors = tree.class_weights or [1.0] * rows.classes
    scale = sample.totals.rows / sum(weight * factor for weight, factor in zip(weights, factors, strict=True))
    return select(tree, sample, generalise(tree, sample, rules, scale, confidence), scale)


def _coverage(tree: Ensemble, rows: Dataset, rules: list[Rule]) -> tuple[list[Node], Node]:
    """The rows that meet each rule, and those that meet none."""
    scale = rows.totals.rows / sum(_totals(rows)[0])
    counts, sizes = [[0.0] * rows.classes for _ in rules], [0.0] * len(rules)
    met = "SELECT id, rule, label, weight, copies FROM $pairs AS pairs WHERE failed = 0"
    queries = (sql(met, pairs=pairs) for pairs in failures(tree, rows, rules))
    with materialize_all(rows.backend, queries, "covers") as covers:
        by_rule = f"SELECT rule, label, sum(weight), sum(copies) FROM {covers} GROUP BY 1, 2"
        for rule, label, weight, copies in rows.backend.fetch(by_rule):
            counts[rule][label], sizes[rule] = round(weight * scale, 9), sizes[rule] + copies
        uncovered = f"SELECT * FROM ({rows.rows}) AS numbered ANTI JOIN {covers} AS covers USING (id)"
        left, size = _totals(replace(rows, rows=uncovered))
    covered = [Node(tuple(own), size) for own, size in zip(counts, sizes, strict=True)]
    return covered, Node(tuple(round(weight * scale, 9) for weight in left), size)


def _totals(rows: Dataset) -> tuple[list[float], float]:
    """The weight of each class, and the number of rows."""
    query = f"""
        SELECT $label - 1, sum(copies * {rows.totals.importance}), sum(copies)
        FROM ({rows.rows}) AS chosen GROUP BY 1"""
    found = rows.backend.fetch(sql(query, label=place_of(rows.target, "label", rows.backend.dialect)))
    weights = {label: weight for label, weight, _ in found}
    return [weights.get(label, 0.0) for label in range(rows.classes)], float(sum(copies for _, _, copies in found))


def _as_tree(root: Node, rule: Rule, covered: Node) -> Node:
    """A tree in which the rows that meet the rule reach `covered`, and all others an empty leaf."""
    node = covered
    for clause in reversed(rule.clauses):
        empty = Node((0.0,) * len(root.counts), 0.0)
        node = Node(root.counts, root.rows, clause.split, [empty, node] if clause.branch else [node, empty])
    return node
