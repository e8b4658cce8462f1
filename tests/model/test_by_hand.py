"""What no learner need produce still comes back whole from a file and a table."""

import json
from dataclasses import replace

import pytest
from msgspec.structs import astuple

import sqlsplit
from sqlsplit.errors import ModelError
from sqlsplit.model.tree import Split
from tests.model import by_hand

MODELS = by_hand.CLASSIFIERS | by_hand.REGRESSORS


def contents(model):
    nodes = [node for tree in model._ensemble.trees for node in tree.nodes()]
    stored = [(n.counts, n.rows, n.value, n.mean, n.variance, n.split and astuple(n.split)) for n in nodes]
    return model._ensemble.target, model._ensemble.features, model._ensemble.base, model._ensemble.adds_to, stored


def stored_column(model, name):
    return [value for (value,) in sqlsplit.to_table(model).order("node").select(name).fetchall()]


@pytest.mark.parametrize("name", MODELS)
def test_it_comes_back_whole(con, tmp_path, name):
    MODELS[name].save(tmp_path / "model.json")
    sqlsplit.save_table(MODELS[name], "nodes", con=con)
    assert contents(sqlsplit.load(tmp_path / "model.json")) == contents(MODELS[name])
    assert contents(sqlsplit.load_table("nodes", con=con)) == contents(MODELS[name])


def test_a_table_predicts_by_the_values():
    assert stored_column(MODELS["values"], "prediction") == ["a", "b", "c", "b", "c", "a"]
    assert stored_column(MODELS["values"], "probabilities")[4] == [0.1, 0.3, 0.6]


@pytest.mark.parametrize("name", ["unseen", "unseen though spreading"])
def test_a_table_says_which_branch_takes_unseen_categories(name):
    assert stored_column(MODELS[name], "takes_unseen") == [None, True, False]
    assert stored_column(MODELS[name], "missing_share") == ([None, 1, 0] if name == "unseen" else [None, 0.25, 0.75])


def test_a_table_of_a_numeric_target_has_no_probabilities():
    assert list(map(float, stored_column(MODELS["one tree"], "prediction")))[1:] == [-2.5, 1 / 3]
    assert stored_column(MODELS["one tree"], "probabilities") == [None] * 3


def test_a_copy_keeps_the_variances():
    assert [node.variance for node in by_hand.stump(0, 1.0, 2.0).copy().nodes()] == [1.5, 0.25, 0.25]


def test_a_copy_keeps_the_values():
    assert [node.value for node in by_hand.valued().copy().nodes()] == [node.value for node in by_hand.valued().nodes()]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("one tree", {"value": None}),
        ("one tree", {"counts": [1, 1]}),
        ("one tree", {"variance": -1}),
        ("unseen", {"unseen": 1}),
        ("unseen", {"unseen": 2}),
        ("logit", {"value": None}),
        ("logit", {"value": [1, 1]}),
        ("log", {"value": [1e300]}),
        ("softmax", {"counts": [1, 1, 1]}),
        ("values", {"unseen": 0}),
        ("values", {"value": [0.5, 0.5]}),
        ("values", {"value": [-1, 1, 1]}),
    ],
)
def test_a_damaged_root_is_refused(tmp_path, name, change):
    MODELS[name].save(path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    document["trees"][0]["nodes"][0] |= change
    path.write_text(json.dumps(document))
    with pytest.raises(ModelError, match="is damaged"):
        sqlsplit.load(path)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("logit", {"link": "log"}, "link 'log' does not suit"),
        ("softmax", {"link": "logit"}, "link 'logit' does not suit"),
        ("softmax", {"base": [0, 0]}, "base does not match"),
        ("logit", {"spreads": True}, "cannot vote or spread"),
        ("log", {"kind": "tree"}, "takes no link"),
        ("log", {"trees": [{"vote": 1, "adds_to": 1, "nodes": []}]}, "adds to an unknown score"),
    ],
)
def test_damage_to_an_additive_model_is_described(tmp_path, name, change, message):
    MODELS[name].save(path := tmp_path / "model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ModelError, match=f"is damaged: .*{message}"):
        sqlsplit.load(path)


@pytest.mark.parametrize(("name", "version"), [("logit", 3), ("ranks", 2)])
def test_only_an_additive_model_needs_the_latest_format(tmp_path, name, version):
    MODELS[name].save(path := tmp_path / "model.json")
    assert {json.loads(path.read_text())["version"], *stored_column(MODELS[name], "format_version")} == {version}


def test_an_additive_model_shows_what_its_nodes_add():
    tree = by_hand.stump(5, -1.0, 3.0)
    tree.value, target = (1.0,), replace(by_hand.CLASSES, categories=("a", "b"))
    other = by_hand.stump(0, 0.0, 2.0)
    other.split = Split(1, groups=(("v1",), ("v2",)))
    fields = {"kind": "additive", "link": "logit", "base": (0.0,), "adds_to": (0, 0), "positive": 0}
    model = by_hand.model_of(tree, other, target=target, **fields)
    assert str(model).splitlines()[1:] == [
        "Each tree adds to the log odds of y = a. The first tree:",
        "all rows: -1 (4 rows)",
        "├─ id <= 5: +1 (2 rows)",
        "└─ id > 5: -3 (2 rows)",
    ]
    assert model.rules()[["adds", "to_class"]].to_numpy().tolist() == [[1, "a"], [-3, "a"], [0, "a"], [-2, "a"]]
    assert model.nodes().adds.tolist() == [-1, 1, -3, -1, 0, -2]
    assert model.importance().to_numpy().tolist() == [["id", 0.8], ["node", 0.2]]
    assert "<span>Adds</span>" in model._repr_html_()
