"""Drops the rules that correct too few errors to be worth their length."""

import math
from collections.abc import Sequence

from sqlsplit.backends.batches import materialize_all
from sqlsplit.data.dataset import Dataset
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.rulesets.clauses import Rule, class_weighted, failures
from sqlsplit.sql import chain, sql

_ERRORS_PER_BIT = 0.05
"""What a bit of a rule's description must save. Far below a true coding cost, as rules repeat each other."""

_STEPS = {
    "votes": "SELECT id, claimed, sum(vote) AS votes FROM firing GROUP BY id, claimed",
    "places": "SELECT *, row_number() OVER (PARTITION BY id ORDER BY votes DESC, claimed) AS place FROM votes",
    "podium": """
        SELECT id, max(CASE WHEN place = 1 THEN claimed END) AS winner, max(votes) AS lead,
            max(CASE WHEN place = 2 THEN claimed END) AS runner_up,
            coalesce(max(CASE WHEN place = 2 THEN votes END), 0) AS next_best
        FROM places GROUP BY id""",
}
# For each rule, the weight of the rows that would turn wrong without it, less those that would turn right.
_WORTH = """
    SELECT rule, sum(weight * (CAST(label = winner AS INT) - CAST(label = coalesce(runner_up, fallback) AS INT)))
    FROM firing JOIN podium USING (id)
    WHERE claimed = winner AND lead - vote <= next_best
    GROUP BY rule"""


def select(model: Ensemble, rows: Dataset, rules: Sequence[Rule], scale: float) -> list[Rule]:
    """`rows` have an `id`. `scale` turns a weight into rows."""
    backend = rows.backend
    met = f"SELECT id, rule, label, {class_weighted(model)} AS weight FROM $pairs AS pairs WHERE failed = 0"
    covers = materialize_all(backend, (sql(met, pairs=pairs) for pairs in failures(model, rows, rules)), "covers")
    laplace = f"(sum(CAST(label = claimed AS INT) * weight) * {scale!r} + 1) / (sum(weight) * {scale!r} + 2)"
    claims = [(number, rule.label) for number, rule in enumerate(rules)]
    with backend.upload({"rule": "INT", "claimed": "INT"}, claims, "claims") as claimed:
        votes = backend.fetch_pairs(
            f"SELECT rule, round({laplace} * 1e6) FROM {covers} JOIN {claimed} USING (rule) GROUP BY rule"
        )
    fallback = model.prediction(model.trees[0])
    bits = math.log2(len(model.features)) + 3  # A clause names a feature, and a side or some categories.
    while votes:
        types = {"rule": "INT", "claimed": "INT", "vote": "DOUBLE", "fallback": "INT"}
        with backend.upload(types, [(n, rules[n].label, v, fallback) for n, v in votes.items()], "voters") as voters:
            firing = {"firing": f"SELECT * FROM {covers} JOIN {voters} USING (rule)"}
            worth = backend.fetch_pairs(chain(firing | _STEPS, _WORTH))
        profits = {n: round(worth.get(n, 0) * scale, 6) - _ERRORS_PER_BIT * bits * len(rules[n].clauses) for n in votes}
        losers = sorted((profit, votes[n], n) for n, profit in profits.items() if profit <= 0)
        if not losers:
            break
        # Rules that stand in for each other must not go together, so only a few go at a time.
        for _, _, number in losers[: 1 + len(losers) // 25]:
            del votes[number]
    covers.free()
    return [rules[number] for number in sorted(votes, key=lambda n: (rules[n].label, -votes[n], n))]
