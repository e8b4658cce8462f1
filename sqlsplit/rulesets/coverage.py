"""The queries that test rows against rules. The rows must have an `id`."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from sqlsplit.backends import Table
from sqlsplit.backends.batches import materialize_all
from sqlsplit.data.dataset import Dataset
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.rulesets.clauses import Clause, Rule
from sqlsplit.scoring.conditions import takes
from sqlsplit.scoring.held_out import on_aliases
from sqlsplit.sql import Expr, bisect_case, commas, double, named, sql

_RULES_AT_ONCE = 200


def by_label(values: Sequence[float]) -> str:
    """SQL for the value at the place `label`."""
    return bisect_case("label", list(map(str, range(len(values)))), [double(value) for value in values])


def weighed(rows: Dataset, class_weights: Sequence[float] = ()) -> Expr:
    """The rows with their class's place as `label`, and a `weight` on the scale where the average row weighs 1."""
    columns = commas(["id", "copies", *(field.alias for field in rows.fields)])
    placed = f"SELECT {columns}, $label AS label, {rows.totals.importance} AS share FROM ({rows.rows}) AS chosen"
    weight = f"copies * share * {by_label(class_weights or [1.0])}"
    [(total,)] = rows.backend.fetch(sql(f"SELECT sum({weight}) FROM ({placed}) AS placed", label=rows.label))
    scaled = f"{weight} * {double(rows.totals.rows / total)}"
    return sql(f"SELECT {columns}, label, {scaled} AS weight FROM ({placed}) AS placed", label=rows.label)


def failures(model: Ensemble, rows: Dataset, rules: Sequence[Rule], source: Expr) -> Iterator[Expr]:
    """Queries for `(rule, failed, id, label, weight, copies)`, with a row for each pair of a row and a rule.

    `source` is the `weighed` rows. `failed` has a bit set for each of the rule's clauses that the row fails.
    """
    dialect, features = rows.backend.dialect, on_aliases(model, rows).features

    def fails(clause: Clause) -> Expr:
        holds = takes(features[clause.split.feature], clause.split, clause.branch, dialect)
        return exp.Case(ifs=[exp.If(this=holds, true=sql("0").copy())], default=sql("CAST(1 AS BIGINT)").copy())

    for start in range(0, len(rules), _RULES_AT_ONCE):
        batch = rules[start : start + _RULES_AT_ONCE]
        numbers = {c: n for n, c in enumerate(dict.fromkeys(clause for rule in batch for clause in rule.clauses))}
        masks = [" + ".join(f"f{numbers[c]} * {2**bit}" for bit, c in enumerate(rule.clauses)) for rule in batch]
        yield sql(
            f"""
            SELECT UNNEST([{commas(range(start, start + len(batch)))}]) AS rule, UNNEST([{commas(masks)}]) AS failed,
                id, label, weight, copies
            FROM (SELECT id, label, weight, copies, $fails FROM $source AS weighed) AS tested""",
            fails=[named(fails(clause), f"f{number}") for clause, number in numbers.items()],
            source=source,
        )


def coverage(model: Ensemble, rows: Dataset, rules: Sequence[Rule], class_weights: Sequence[float] = ()) -> Table:
    """`(rule, id, label, weight, copies)` for each rule that a row meets.

    A row that meets none is listed under the default, whose number follows the last rule's.
    """
    backend, source = rows.backend, weighed(rows, class_weights)
    default = f"SELECT {len(rules)} AS rule, id, label, weight, copies FROM $source AS weighed"
    if not rules:
        return backend.materialize(sql(default, source=source), "coverage")
    meeting = "SELECT rule, id, label, weight, copies FROM $pairs AS pairs WHERE failed = 0"
    queries = (sql(meeting, pairs=pairs) for pairs in failures(model, rows, rules, source))
    with materialize_all(backend, queries, "met") as met:
        both = f"SELECT * FROM {met} UNION ALL {default} ANTI JOIN {met} AS met USING (id)"
        return backend.materialize(sql(both, source=source), "coverage")


def count_covered(rows: Dataset, covered: Table, rules: int) -> list[Node]:
    """For each rule number of a `coverage` table, a leaf with the rows that are listed under it."""
    counts, sizes = [[0.0] * rows.classes for _ in range(rules)], [0.0] * rules
    query = f"SELECT rule, label, sum(weight), sum(copies) FROM {covered} GROUP BY rule, label"
    for rule, label, weight, copies in rows.backend.fetch(query):
        # Rounded, as the order of a floating-point sum varies with the threads.
        counts[rule][label] = float(f"{weight:.9g}")
        sizes[rule] += copies
    return [Node(tuple(own), size) for own, size in zip(counts, sizes, strict=True)]
