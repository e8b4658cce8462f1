import re
from unittest.mock import ANY

import numpy as np
import pandas as pd
import pytest

import sqlsplit
from sqlsplit import C45
from tests import reference


def j48_lines(model):
    """Each branch as J48 prints it: depth, test, and for a leaf its class and weight."""
    for node in model.nodes().iloc[1:].itertuples():
        # J48 prints the first class when the weights differ by under 1e-6, as they can in a sliver of a row.
        label = ANY if 0 < node.rows < 0.01 else node.prediction
        yield (node.depth, node.condition, *((label, pytest.approx(node.rows, abs=0.0051)) if node.is_leaf else ()))


def parse_j48(text):
    for line in text.splitlines():
        test, label, weight = re.fullmatch(r"[| ]*(.*?)(?:: (.*) \(([\d.]+).*\))?", line).groups()
        yield (line.count("|") + 1, test, *((label, float(weight)) if label else ()))


LEARNERS = {"j48": C45(), "j48_unpruned": C45(prune=None)}


@pytest.mark.parametrize("key", LEARNERS)
@pytest.mark.parametrize("name", reference.EXPECTED)
def test_equals_j48(name, key):
    expected, table = reference.EXPECTED[name][key], reference.frame(name)
    model = LEARNERS[key].fit(table, "class", exclude="fold")
    assert (model.n_leaves, model.n_leaves + model.n_splits) == (expected["leaves"], expected["size"])
    assert model.nodes().feature[0] == expected["root"]
    assert list(parse_j48(expected["tree"])) == list(j48_lines(model))
    assert model.evaluate(table).accuracy == pytest.approx(expected["train_accuracy"], abs=1e-12)


@pytest.mark.parametrize(
    ("name", "key"),
    [("contact-lenses", "j48"), ("iris", "j48_unpruned"), ("penguins", "j48_unpruned"), ("vote", "j48")],
)
def test_held_out_accuracy_equals_j48s(name, key):
    accuracy = sqlsplit.cross_validate(LEARNERS[key], reference.frame(name), "class", folds="fold").accuracy
    assert accuracy == pytest.approx(reference.EXPECTED[name][key]["cv_accuracy"], abs=1e-12)


@pytest.mark.parametrize("scale", [1e-7, 1e-30])
def test_very_small_numbers_are_still_useful(scale):
    table = pd.DataFrame({"x": np.random.default_rng(0).random(200) * scale}).assign(y=lambda t: t.x > scale / 3)
    model = C45().fit(table, "y")
    assert (model.n_leaves, model.evaluate(table).accuracy) == (2, 1)


def test_a_missing_value_blends_the_branches_and_an_unseen_category_stops_at_its_node():
    table = pd.DataFrame({"x": ["p"] * 6 + ["q"] * 2 + ["r"] * 2, "y": list("aaaaabbbbb")})
    scored = C45(prune=None).fit(table, "y").predict(pd.DataFrame({"x": ["p", None, "new"]})).df()
    assert list(scored.probability_a) == pytest.approx([5 / 6, 0.5, 0.5])
