"""A rule's clauses, and the query that finds which of them each row fails."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node, Split
from sqlsplit.scoring.conditions import takes
from sqlsplit.scoring.held_out import on_aliases
from sqlsplit.sql import Expr, bisect_case, commas, double, named, sql

MOST_CLAUSES = 62  # One bit each.
_RULES_AT_ONCE = 200


@dataclass(frozen=True)
class Clause:
    """A known value takes `branch` of the split. Anything else takes the other, and fails."""

    split: Split
    branch: int


@dataclass(frozen=True)
class Rule:
    clauses: tuple[Clause, ...]
    label: int


def rules_of(model: Ensemble) -> Iterator[tuple[Rule, Node]]:
    """A rule for each leaf with rows. Of two clauses that bound a feature the same way, the later is stricter."""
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


def class_weighted(model: Ensemble) -> str:
    """SQL for the `weight` of a row, multiplied by that of its class."""
    factors = [double(factor) for factor in model.class_weights] or ["1e0"]
    return f"weight * {bisect_case('label', list(map(str, range(len(factors)))), factors)}"


def failures(model: Ensemble, rows: Dataset, rules: Sequence[Rule]) -> Iterator[Expr]:
    """Queries for `(id, rule, failed, label, weight, copies)`, with a row for each pair of a numbered row and a rule.

    `failed` has a bit set for each of the rule's clauses that the row fails.
    """
    dialect, features = rows.backend.dialect, on_aliases(model, rows).features
    for start in range(0, len(rules), _RULES_AT_ONCE):
        batch = rules[start : start + _RULES_AT_ONCE]
        numbers = {c: n for n, c in enumerate(dict.fromkeys(clause for rule in batch for clause in rule.clauses))}
        fails = [
            named(
                exp.Case(
                    ifs=[
                        exp.If(this=takes(features[c.split.feature], c.split, c.branch, dialect), true=sql("0").copy())
                    ],
                    default=sql("CAST(1 AS BIGINT)").copy(),
                ),
                f"f{n}",
            )
            for c, n in numbers.items()
        ]
        masks = [" + ".join(f"f{numbers[c]} * {2**bit}" for bit, c in enumerate(rule.clauses)) for rule in batch]
        yield sql(
            f"""
            SELECT UNNEST([{commas(range(start, start + len(batch)))}]) AS rule, UNNEST([{commas(masks)}]) AS failed,
                label, weight, copies, id
            FROM (
                SELECT $label - 1 AS label, copies * {rows.totals.importance} AS weight, copies, $fails, id
                FROM ({rows.rows}) AS chosen
            ) AS tested""",
            label=place_of(rows.target, "label", dialect),
            fails=fails,
        )
