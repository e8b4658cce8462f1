"""A model of each kind, fitted on the tables of `tests.macros.tables`."""

from functools import cache

import duckdb
import pandas as pd

import sqlsplit
from tests.macros.tables import TYPES, create_all

TEXTBOOK = sqlsplit.CART(prune=None, min_samples_leaf=1)
LEARNERS = {
    "cart": sqlsplit.CART(),
    "root": sqlsplit.CART(min_samples_split=10**6),
    "weighted": sqlsplit.CART(prune=None, class_weight={2: 4}, smoothing=3),
    "id3": sqlsplit.ID3(),
    "c45": sqlsplit.C45(),
    "costs": sqlsplit.C50(costs={0: {1: 5}}),
    "boosted": sqlsplit.C50(trials=3),
    "rules": sqlsplit.C50(rules=True),
    "forest": sqlsplit.RandomForest(n_trees=5, class_weight={2: 4}),
}
_EXACT_TYPES = [name for name in TYPES if name not in ("nested", "running_key", "text_key", "never_text", "constant")]
STRANGERS = """
    CREATE TABLE strangers AS FROM messy UNION ALL
    SELECT * REPLACE ('nan'::DOUBLE AS smooth, NULL AS count) FROM messy UNION ALL
    SELECT * REPLACE (CASE WHEN count > 0 THEN 'unseen' END AS kind) FROM messy"""


@cache
def fit_all():
    """Each model and the table to score with it, by name."""
    create_all(con := duckdb.connect())
    models = {name: (learner.fit("messy", "class", con=con), "strangers") for name, learner in LEARNERS.items()}
    models |= {name: (TEXTBOOK.fit(name, "class", con=con), name) for name in ("odd_names", "odd_values")}
    models["soybean"] = sqlsplit.C45().fit("soybean", "class", con=con), "soybean"
    # One feature a node, so that every type is tested somewhere.
    forest = sqlsplit.RandomForest(n_trees=30, max_features=1, max_depth=2)
    # On PostgreSQL, categories that differ by nanoseconds would be one.
    for name, categorical in (
        ("ordered_types", []),
        ("category_types", [t for t in _EXACT_TYPES if t != "nanoseconds"]),
    ):
        models[name] = forest.fit("typed", "class", features=_EXACT_TYPES, categorical=categorical, con=con), "typed"
    return models


def assert_same_scores(found, expected):
    assert (found.columns, found.types) == (expected.columns, expected.types)
    added = "COLUMNS('^(new_)?(prediction|probability_)')"
    pd.testing.assert_frame_equal(found.select(added).df(), expected.select(added).df(), rtol=0, atol=1e-9)
