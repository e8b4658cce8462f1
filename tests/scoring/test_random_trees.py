"""Trees of every shape that the format allows, which no one learner would grow, against the oracle."""

import math
import random

import pytest

from sqlsplit.model.tree import Node, Split
from sqlsplit.schema.columns import Feature
from tests.model.by_hand import model_of
from tests.scoring import oracle
from tests.scoring.test_dialects import database, use_scorer  # noqa: F401

FEATURES = (Feature("x", "DOUBLE", True), Feature("few", "VARCHAR", False), Feature("many", "VARCHAR", False))
NAMES = {1: [f"v{number}" for number in range(8)], 2: [f"v{number}" for number in range(150)]}
ROWS = """
    SELECT range AS id, CASE WHEN range % 7 > 0 THEN CAST(range % 11 AS DOUBLE) END AS x,
        CASE WHEN range % 5 > 0 THEN 'v' || range % 9 END AS few,
        CASE WHEN range % 13 > 0 THEN 'v' || range END AS many
    FROM range(160)"""


def random_split(chance, spreads):
    feature, branches = chance.randrange(3), 2
    if feature:
        names, branches = chance.sample(NAMES[feature], len(NAMES[feature]) * 3 // 4), chance.randint(2, 5)
        groups = tuple(tuple(names[branch::branches]) for branch in range(branches))
        test = {"groups": groups, "unseen": chance.choice([None, chance.randrange(branches)])}
    elif not spreads and chance.random() < 0.2:
        return Split(0, missing=1), 2
    else:
        test = {"threshold": chance.choice([-math.inf, *map(float, range(10))])}
    missing = None if spreads else chance.choice([None, *range(branches + 1)])
    return Split(feature, missing=missing, **test), branches + (missing == branches)


def random_tree(chance, spreads, depth=4):
    if not depth or chance.random() < 0.1 * (4 - depth):
        counts = tuple(float(chance.randint(1, 9)) for _ in range(3))
        return Node(counts, sum(counts))
    split, branches = random_split(chance, spreads)
    children = [random_tree(chance, spreads, depth - 1) for _ in range(branches)]
    counts = tuple(map(sum, zip(*(child.counts for child in children), strict=True)))
    return Node(counts, sum(counts), split, children)


@pytest.mark.parametrize("database", ["duckdb", "duckdb recursing", "sqlite"], indirect=True)
@pytest.mark.parametrize("spreads", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_random_trees(database, con, monkeypatch, seed, spreads):  # noqa: F811
    use_scorer(monkeypatch, "large")
    chance = random.Random(seed)
    model = model_of(*(random_tree(chance, spreads) for _ in range(1 + seed % 2)), features=FEATURES, spreads=spreads)
    found = database.query(model.to_sql(database.put(ROWS), database.dialect)).sort_values("id")
    wanted = [p for _, row in con.sql(ROWS).df().iterrows() for p in oracle.probabilities(model._ensemble, row)]
    assert found.filter(like="probability").to_numpy(float).ravel() == pytest.approx(wanted, abs=1e-9)
