"""C5.0's boosting: each member is learned with more weight on the rows that the last one got wrong."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from sqlsplit import feedback
from sqlsplit.backends import Table
from sqlsplit.backends.batches import materialize_all
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.line import numbered_rows
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.rulesets.clauses import as_rule
from sqlsplit.rulesets.coverage import count_covered, coverage, weighed
from sqlsplit.schema.columns import Column
from sqlsplit.scoring.held_out import on_aliases, predict_places
from sqlsplit.scoring.scorer import Output, lookup_query
from sqlsplit.sql import Expr, commas, double, sql

_REWEIGHED = Column("weight", "DOUBLE")
_CALIBRATION_STEPS = 5  # More steps fit the training rows better, but not new rows.

# Each row's weight is divided among the leaves that it reaches, in proportion to their votes for its own class.
# Votes and credits are whole numbers, which add up exactly in any order.
_CREDITS = """
    SELECT rule, label, sum(round(1e6 * weight * vote / total))
    FROM (
        SELECT rule, label, weight, vote, sum(vote) OVER (PARTITION BY id) AS total
        FROM {reached} JOIN {votes} USING (rule, label)
    ) AS pooled
    GROUP BY rule, label"""


@dataclass(frozen=True)
class _Side:
    """The rows that a member got right, or those that it got wrong."""

    weight: float = 0.0
    rows: float = 0.0
    heaviest: float = 0.0


def boost(learn: Callable[[Dataset, int | None], Ensemble], dataset: Dataset, trials: int) -> Ensemble:
    """`learn` takes the rows and a cap on leaves. Boosting ends early if a member errs on no weight, or on half."""
    members: list[tuple[Ensemble, float]] = []
    rows = dataset
    with ExitStack() as in_use:
        for trial in range(trials):
            with feedback.stage("Boosting", trial, trials):
                # Without a cap, later members would grow huge trees to fit the few rows that are only noise.
                member = learn(rows, _leaves(members[0][0]) + 1 if members else None)
            judged = _judge(member, rows)
            in_use.close()  # Frees the table of the round before, which nothing reads any more.
            right, wrong = _sides(dataset, in_use.enter_context(judged))
            if members and wrong.weight >= right.weight:
                break
            # As in AdaBoost, a member's vote is the log of its odds of being right.
            half_a_row = (right.weight + wrong.weight) / rows.totals.rows / 2
            members.append((member, max(math.log((right.weight + half_a_row) / (wrong.weight + half_a_row)), 0.01)))
            if not 0 < wrong.weight < right.weight:
                break
            rows = _reweigh(rows, judged, right, wrong)
    return _calibrate(_combine(members), dataset) if len(members) > 1 else members[0][0]


def _leaves(member: Ensemble) -> int:
    return sum(len(tree.leaves()) for tree in member.trees)


def _combine(members: list[tuple[Ensemble, float]]) -> Ensemble:
    first = members[0][0]
    if first.kind != "rules":
        trees, votes = zip(*((member.trees[0], vote) for member, vote in members), strict=True)
        return replace(first, kind="boosted", trees=trees, votes=votes)
    rules = [(rule, vote) for member, vote in members for rule in member.trees[:-1]]
    trees, votes = zip(*rules, (first.trees[-1], first.votes[-1]), strict=True)
    return replace(first, trees=trees, votes=votes)


def _calibrate(model: Ensemble, dataset: Dataset) -> Ensemble:
    """Refit the leaves' probabilities to the rows under their real weights.

    Later members saw a rare class as far commoner than it is. Counting each leaf's rows again would mend that, but
    would undo the boosting, as members would no longer make up for each other's errors. So the leaves are fitted
    together, as the parts of a mixture, by a few steps of expectation-maximisation.
    """
    backend, labels = dataset.backend, range(dataset.classes)
    votes = {
        leaf: vote
        for tree, vote in zip(model.trees, model.votes, strict=True)
        for leaf in tree.leaves()
        if leaf.rows or leaf is tree
    }
    leaves = list(votes)
    learned = [model.probabilities(leaf) for leaf in leaves]
    with numbered_rows(dataset, seed=0) as rows, _reached(model, rows, leaves) as reached:
        counted = count_covered(rows, reached, len(leaves))
        for _ in range(_CALIBRATION_STEPS):
            cast = [
                (number, label, float(math.ceil(2**30 * votes[leaf] * probability)))
                for number, leaf in enumerate(leaves)
                for label, probability in enumerate(model.probabilities(leaf))
            ]
            with backend.upload({"rule": "INT", "label": "INT", "vote": "DOUBLE"}, cast, "votes") as table:
                found = backend.fetch(_CREDITS.format(reached=reached, votes=table))
            credits = {(number, label): credit for number, label, credit in found}
            for number, leaf in enumerate(leaves):
                own = [credits.get((number, label), 0.0) for label in labels]
                # What the leaf learned counts as one more row, so no probability reaches 0.
                leaf.value = _mean([(counted[number].weight, own), (1.0, learned[number])])
    if model.kind == "rules":  # A rule is printed with the class shares of its rows.
        for leaf, real in zip(leaves, counted, strict=True):
            leaf.counts, leaf.rows = real.counts if real.weight else leaf.counts, real.rows
    else:  # A node with a split answers for the categories that it has not seen.
        for node in (node for tree in model.trees for node in reversed(tree.nodes()) if node.split):
            node.value = _mean([(child.rows, model.probabilities(child)) for child in node.children])
    return model


def _mean(parts: Sequence[tuple[float, Sequence[float]]]) -> tuple[float, ...]:
    """The weighted mean of lists of amounts by class, each taken as shares of its own sum."""
    scaled = [[weight * amount / (sum(amounts) or 1) for amount in amounts] for weight, amounts in parts]
    totals = [sum(column) for column in zip(*scaled, strict=True)]
    whole = sum(totals)
    return tuple(float(f"{total / whole:.9g}") for total in totals)


def _reached(model: Ensemble, rows: Dataset, leaves: list[Node]) -> Table:
    """The leaves that each row reaches, as a `coverage` table in which `rule` is a leaf's place in the list."""
    if model.kind == "rules":
        return coverage(model, rows, [as_rule(model, tree) for tree in model.trees[:-1]])
    numbers, source = {leaf: number for number, leaf in enumerate(leaves)}, weighed(rows)

    def of_tree(tree: Node) -> Expr:
        member = on_aliases(replace(model, kind="tree", trees=(tree,), votes=(1.0,)), rows)
        number = Output("rule", lambda leaf: numbers.get(leaf, -1), "INTEGER")
        scored = lookup_query(member, source, [number], rows.backend.dialect)
        return sql("SELECT rule, id, label, weight, copies FROM $scored AS scored WHERE rule >= 0", scored=scored)

    return materialize_all(rows.backend, map(of_tree, model.trees), "reached")


def _judge(member: Ensemble, rows: Dataset) -> Table:
    """The rows, with a column `wrong` that says whether the member misclassifies them."""
    backend = rows.backend
    judged = sql(
        f"""SELECT {_columns(rows)}, {rows.totals.importance} AS weight, predicted <> $label AS wrong
        FROM $scored AS scored""",
        label=rows.label,
        scored=predict_places(on_aliases(member, rows), sql(rows.rows), backend.dialect),
    )
    return backend.materialize(judged, "judged")


def _sides(dataset: Dataset, judged: Table) -> tuple[_Side, _Side]:
    totals = f"SELECT wrong, sum(copies * weight), sum(copies), max(weight) FROM {judged} GROUP BY wrong"
    # Rounded, as the order of a floating-point sum varies with the threads.
    sides = {wrong: _Side(*(float(f"{value:.9g}") for value in sums)) for wrong, *sums in dataset.backend.fetch(totals)}
    return sides.get(False, _Side()), sides.get(True, _Side())


def _reweigh(rows: Dataset, judged: Table, right: _Side, wrong: _Side) -> Dataset:
    """Move a quarter of the gap between the right and the wrong rows' weight over to the wrong ones."""
    moved = (right.weight - wrong.weight) / 4
    added, kept = moved / wrong.rows, 1 - moved / right.weight
    weight = f"CASE WHEN wrong THEN weight + {double(added)} ELSE weight * {double(kept)} END"
    rows = rows.without_groups()
    return replace(
        rows,
        rows=f"SELECT {_columns(rows)}, {weight} AS weight FROM {judged}",
        roles=replace(rows.roles, weight=_REWEIGHED),
        totals=replace(rows.totals, heaviest=max(wrong.heaviest + added, right.heaviest * kept)),
        is_part=True,
    )


def _columns(rows: Dataset) -> str:
    return commas(["label", "copies", *(field.alias for field in rows.fields)])
