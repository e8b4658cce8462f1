"""A rule as a list of clauses, and as the tree in which a model stores it."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node, Split

MOST_CLAUSES = 62  # Queries give each of a rule's clauses one bit of a BIGINT.


@dataclass(frozen=True)
class Clause:
    """A row meets it if its value takes `branch` of the split. A missing value takes the other branch."""

    split: Split
    branch: int


@dataclass(frozen=True)
class Rule:
    clauses: tuple[Clause, ...]
    label: int


def rules_of(model: Ensemble) -> Iterator[tuple[Rule, Node]]:
    """A rule for each leaf with rows. Where a path bounds a feature twice on one side, only the tighter bound stays."""
    stack: list[tuple[Node, dict[tuple[int, int], Clause]]] = [(model.trees[0], {})]
    while stack:
        node, clauses = stack.pop()
        if not (split := node.split):
            if node.rows and clauses:
                yield Rule(tuple(clauses.values())[-MOST_CLAUSES:], model.prediction(node)), node
            continue
        for branch, child in reversed(list(enumerate(node.children))):
            if split.groups:
                clause = Clause(Split(split.feature, groups=(split.groups[branch],), missing=1), 0)
            else:
                clause = Clause(Split(split.feature, split.threshold, missing=1 - branch), branch)
            stack.append((child, clauses | {(split.feature, clause.branch): clause}))


def as_tree(root: Node, rule: Rule, covered: Node) -> Node:
    """A tree in which the rows that meet the rule reach `covered`, and all others an empty leaf."""
    node = covered
    for clause in reversed(rule.clauses):
        empty = Node((0.0,) * len(root.counts), 0.0)
        node = Node(root.counts, root.rows, clause.split, [empty, node] if clause.branch else [node, empty])
    return node


def as_rule(model: Ensemble, node: Node) -> Rule:
    """The rule that `as_tree` stored."""
    clauses = []
    while node.split:
        clauses.append(Clause(node.split, 1 - node.missing_branch))
        node = node.children[clauses[-1].branch]
    return Rule(tuple(clauses), model.prediction(node))
