"""C5.0's boosting: each member is learned with more weight on the rows that the last one got wrong."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace

from sqlsplit import feedback
from sqlsplit.backends import Table
from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.schema.columns import Column
from sqlsplit.scoring.held_out import on_aliases, predict_places
from sqlsplit.sql import commas, double, sql

_REWEIGHED = Column("weight", "DOUBLE")


@dataclass(frozen=True)
class _Side:
    """The rows that a member got right, or those that it got wrong."""

    weight: float = 0.0
    rows: float = 0.0
    heaviest: float = 0.0


def boost(learn: Callable[[Dataset, int | None], Ensemble], dataset: Dataset, trials: int) -> Ensemble:
    """`learn` takes a cap on leaves. It stops early when a member makes no errors, or gets half the weight wrong."""
    members: list[tuple[Ensemble, float]] = []
    rows = dataset
    with ExitStack() as in_use:
        for trial in range(trials):
            with feedback.stage("Boosting", trial, trials):
                # Left unchecked, later members would grow huge around the few rows that are only noise.
                member = learn(rows, _leaves(members[0][0]) + 1 if members else None)
            judged = _judge(member, rows)
            in_use.close()  # The rows of the round before have been read for the last time.
            right, wrong = _sides(dataset, in_use.enter_context(judged))
            if members and wrong.weight >= right.weight:
                break
            # As in AdaBoost, a member's say is the log of its odds of being right.
            half_a_row = (right.weight + wrong.weight) / rows.totals.rows / 2
            members.append((member, max(math.log((right.weight + half_a_row) / (wrong.weight + half_a_row)), 0.01)))
            if not 0 < wrong.weight < right.weight:
                break
            rows = _reweigh(rows, judged, right, wrong)
    return _combine(members)


def _leaves(member: Ensemble) -> int:
    return sum(len(tree.leaves()) for tree in member.trees)


def _combine(members: list[tuple[Ensemble, float]]) -> Ensemble:
    first = members[0][0]
    if len(members) == 1:
        return first
    if first.kind != "rules":
        trees, votes = zip(*((member.trees[0], vote) for member, vote in members), strict=True)
        return replace(first, kind="boosted", trees=trees, votes=votes)
    rules = [(rule, vote) for member, vote in members for rule in member.trees[:-1]]
    trees, votes = zip(*rules, (first.trees[-1], first.votes[-1]), strict=True)
    return replace(first, trees=trees, votes=votes)


def _judge(member: Ensemble, rows: Dataset) -> Table:
    """The rows, each marked if `wrong`."""
    backend = rows.backend
    judged = sql(
        f"""SELECT {_columns(rows)}, {rows.totals.importance} AS weight, predicted <> $label - 1 AS wrong
        FROM $scored AS scored""",
        label=place_of(rows.target, "label", backend.dialect),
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
