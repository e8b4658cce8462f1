"""Drops the rules that say too little about the labels to be worth their length.

A rule is worth the bits by which the log loss of the whole set would rise without it. Training errors would be a poor
measure: no rule of the commonest class corrects an error where the default is that class too, yet on new rows those
rules outvote the ones that reach too far.
"""

import math
from collections.abc import Sequence

from sqlsplit.data.dataset import Dataset
from sqlsplit.model.ensemble import Ensemble, weigh_classes
from sqlsplit.rulesets.clauses import Rule
from sqlsplit.rulesets.coverage import by_label, coverage
from sqlsplit.sql import chain, double

_PRICE = 0.1
"""The bits that a rule must save for each bit of its description. It is low as rules share many clauses."""

# The probability that a rule gives to each of its rows' own class, and the one that the row would get from no rule.
# They are scaled to whole numbers, which add up exactly in any order.
_ESTIMATES = """
    SELECT id, rule, weight,
        1 + round({whole} * (sum(weight) OVER (PARTITION BY rule, label) + {extra})
            / (sum(weight) OVER (PARTITION BY rule) + 1)) AS own,
        1 + round({whole} * {prior}) AS prior
    FROM {covered}"""
_POOLED = """
    SELECT *, sum(own) OVER (PARTITION BY id) AS total, count(*) OVER (PARTITION BY id) AS voters
    FROM {estimates} JOIN {kept} USING (rule)"""
_WORTH = """
    SELECT rule,
        sum(weight * ln(total / voters / CASE WHEN voters = 1 THEN prior ELSE (total - own) / (voters - 1) END))
    FROM pooled GROUP BY rule"""


def select(model: Ensemble, rows: Dataset, rules: Sequence[Rule]) -> list[Rule]:
    """`rows` have an `id`."""
    backend, root = rows.backend, weigh_classes(model.trees[0], model.class_weights)
    prior = by_label(model.probabilities(root))
    with coverage(model, rows, rules, model.class_weights) as covered:
        query = _ESTIMATES.format(covered=covered, whole=double(2**30), extra=double(1 / rows.classes), prior=prior)
        estimates = backend.materialize(query, "estimates")
    bits = math.log2(len(model.features)) + 3  # A clause names a feature, and a side or some categories.
    prices = {number: _PRICE * bits * len(rule.clauses) for number, rule in enumerate(rules)}
    while prices:
        with backend.upload({"rule": "INT"}, [(number,) for number in prices], "kept") as kept:
            worth = backend.fetch_pairs(chain({"pooled": _POOLED.format(estimates=estimates, kept=kept)}, _WORTH))
        profits = {number: round(worth.get(number, 0) / math.log(2) - price, 6) for number, price in prices.items()}
        if not (losers := sorted((profit, number) for number, profit in profits.items() if profit <= 0)):
            break
        # Two rules that cover the same rows each look useless while the other stays, so only a few go at a time.
        for _, number in losers[: 1 + len(losers) // 25]:
            del prices[number]
    estimates.free()
    return [rules[number] for number in prices]
