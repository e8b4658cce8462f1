"""A row's rule, read as a person would read it, holds for that row and for no row in another leaf."""

import math
import re

import numpy as np
import pandas as pd
import pytest

from sqlsplit import C45, C50, CART, ID3


def holds(rule, row):
    return all(meets(condition.strip("()"), row) for condition in rule.split(" and "))


def meets(condition, row):
    low, name, test, operand, or_missing = re.fullmatch(
        r"(?:(\S+) < )?(\w+) (<=|>|=|!=|in|not in|is) (.+?)( or missing)?", condition
    ).groups()
    if pd.isna(value := row[name]):
        return bool(or_missing) or operand == "missing"
    if test in ("<=", ">"):
        return (value <= float(operand)) == (test == "<=") and value > float(low or -math.inf)
    if test == "is":
        return operand == "known"
    return (value in operand.strip("{}").split(", ")) == (test in ("=", "in"))


@pytest.mark.parametrize("learner", [CART(prune=None, max_depth=5), ID3(max_depth=3), C45()], ids=repr)
@pytest.mark.parametrize("gaps_in_training", [0, 0.1])
def test_a_row_meets_its_own_rule_and_no_other(learner, gaps_in_training):
    random = np.random.default_rng(0)

    def table(kinds, gaps):
        rows = pd.DataFrame({"x": 1 + random.integers(0, 40, 300) / 1e8, "kind": random.choice(list(kinds), 300)})
        label = (rows.x > 1.0000002) ^ rows.kind.isin(["p", "q"]) ^ (random.random(300) < 0.1)
        return rows.mask(random.random(rows.shape) < gaps).assign(y=label)

    model = learner.fit(table("pqrst", gaps_in_training), "y")
    scored = model.predict(table("pqrstuv", 0.2), leaf=True).df()
    rules = set(scored.rule) | set(model.rules().rule)
    assert len(rules) > 3
    for row in scored.to_dict("records"):
        assert [rule for rule in rules if holds(rule, row)] == [row["rule"]]


def test_a_rule_stays_short_and_the_printed_tree_shows_training(con):
    rows = con.sql(
        "SELECT CAST(x AS FLOAT) AS x, y FROM (VALUES (0.7, 'a'), (0.8, 'b'), (0.8, 'b')) v (x, y), range(9)"
    )
    assert C45().fit(rows, "y").rules().rule.tolist() == ["x <= 0.7", "x > 0.7 or missing"]
    model = CART().fit(pd.DataFrame({"x": ["up", "down", "down"] * 20, "y": list("abb") * 20}), "y")
    assert set(model.rules().rule) == {"x = up", "x != up or missing"}
    assert "x = down:" in str(model)


def test_a_rule_sets_importance_counts_rows():
    rows = pd.DataFrame({"common": [0, 1] * 500, "rare": [0] * 960 + [1] * 40})
    rows["y"] = np.where(rows.rare == 1, "r", rows.common.astype(str))
    model = C50(rules=True).fit(rows, "y")
    rules = model.rules()
    covered = {name: rules.rows[rules.rule.str.contains(name)].sum() for name in ("common", "rare")}
    assert covered["common"] != covered["rare"]
    expected = {name: count / sum(covered.values()) for name, count in covered.items()}
    assert model.importance().set_index("feature").importance.to_dict() == pytest.approx(expected)
