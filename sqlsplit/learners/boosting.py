"""C5.0's boosting: each member is learned with more weight on the rows that the last one got wrong."""

from collections.abc import Callable
from dataclasses import replace

from sqlsplit import feedback
from sqlsplit.data.columns import Column
from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.engine.sql import commas, double, sql
from sqlsplit.scoring.held_out import on_aliases, predict_places
from sqlsplit.trees.classifier import Classifier

_REWEIGHED = Column("weight", "DOUBLE")


def boost(learn: Callable[[Dataset], Classifier], dataset: Dataset, trials: int) -> Classifier:
    """It stops early when a member makes no errors, or does no better than chance."""
    members, rows = [], dataset
    for trial in range(trials):
        with feedback.stage("Boosting", trial, trials):
            members.append(learn(rows))
        if trial + 1 == trials or not (reweighed := _reweigh(rows, members[-1], dataset.nesting)):
            break
        rows = reweighed
    first = members[0]
    if first.kind == "rules":
        rules = [rule for member in members for rule in zip(member.trees[:-1], member.votes, strict=False)]
        trees, votes = zip(*rules, (first.trees[-1], first.votes[-1]), strict=True)
        return replace(first, trees=trees, votes=votes)
    trees = tuple(member.trees[0] for member in members)
    return replace(first, trees=trees, votes=(1.0,) * len(trees), kind="boosted" if len(trees) > 1 else "tree")


def _reweigh(rows: Dataset, member: Classifier, nesting: int) -> Dataset | None:
    """Move a quarter of the gap between the right and the wrong rows' weight over to the wrong ones."""
    engine, table = rows.engine, f"boosted{nesting}"
    columns = commas(["label", "copies", *(field.alias for field in rows.fields)])
    judged = sql(
        f"SELECT {columns}, {rows.tally.importance} AS weight, predicted <> $label - 1 AS wrong FROM $scored AS scored",
        label=place_of(rows.target, "label", engine.dialect),
        scored=predict_places(on_aliases(member, rows), sql(rows.rows), engine.dialect),
    )
    engine.create(f"{table}_judged", judged)
    totals = f"SELECT wrong, sum(copies * weight), sum(copies), max(weight) FROM scratch.{table}_judged GROUP BY wrong"
    # Rounded, as the order of a floating-point sum varies with the threads.
    sums = {wrong: [float(f"{value:.9g}") for value in values] for wrong, *values in engine.fetch(sql(totals))}
    if len(sums) < 2 or sums[True][0] >= sums[False][0]:
        return None
    (right, _, heaviest_right), (wrong, wrong_rows, heaviest_wrong) = sums[False], sums[True]
    moved = (right - wrong) / 4
    added, kept = moved / wrong_rows, 1 - moved / right
    weight = f"CASE WHEN wrong THEN weight + {double(added)} ELSE weight * {double(kept)} END"
    engine.create(table, sql(f"SELECT {columns}, {weight} AS weight FROM scratch.{table}_judged"))
    return replace(
        rows.without_groups(),
        rows=f"SELECT * FROM scratch.{table}",
        roles=replace(rows.without_groups().roles, weight=_REWEIGHED),
        tally=replace(rows.tally, heaviest=max(heaviest_wrong + added, heaviest_right * kept)),
        nesting=nesting + 1,
    )
