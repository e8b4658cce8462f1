import json
from dataclasses import replace
from pathlib import Path

import pytest

import sqlsplit
from sqlsplit import C45, C50, CART, Model, RandomForest, SqlsplitError
from tests.synthetic import messy

CART_FILE = Path(__file__).with_name("version1") / "cart.json"


@pytest.mark.parametrize(
    "learner", [CART(class_weight={0: 2}), C45(), C50(rules=True, costs={(0, 1): 2}), RandomForest(n_trees=3)], ids=repr
)
def test_a_saved_model_opens_whole(learner, tmp_path):
    table = messy(0)
    model = learner.fit(table, "label")
    model.save(tmp_path / "model.json")
    loaded = sqlsplit.load(tmp_path / "model.json")
    assert (loaded.to_text(None), loaded.parameters, loaded.classes) == (
        model.to_text(None),
        model.parameters,
        [0, 1, 2],
    )
    assert loaded.predict(table).df().equals(model.predict(table).df())
    assert [file.name for file in tmp_path.iterdir()] == ["model.json"]


def test_a_model_keeps_its_positive_class_and_roles(con, tmp_path):
    roles = {"frequency": "how many", "time": "day"}
    model = Model(replace(CART(max_depth=1).fit(messy(0), "label")._ensemble, positive=0, roles=roles))
    model.save(tmp_path / "model.json")
    sqlsplit.save_table(model, "nodes", con=con)
    for loaded in (sqlsplit.load(tmp_path / "model.json"), sqlsplit.load_table("nodes", con=con)):
        assert (loaded._ensemble.positive, loaded._ensemble.roles) == (0, roles)
    header = json.loads(con.sql("SELECT max(model) FROM nodes").fetchall()[0][0])
    assert (header["positive"], header["roles"]) == (0, roles)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": "1"}, "no format version"),
        ({"positive": 3}, "positive class"),
        ({"roles": {"colour": "x"}}, "colour.*roles"),
        ({"smoothing": -1}, ">= 0.*smoothing"),
        ({"class_weights": [1]}, "do not match the classes"),
        ({"target": {"name": "y", "type": "DATE", "classes": ["2024-01-01", "2024-01-02", "x"]}}, "not a DATE"),
        ({"target": {"name": "y", "type": "VARCHAR", "classes": ["a", "b", "a"]}}, "two classes are the same"),
        ({"trees": [{"vote": 1, "nodes": []}]}, "cut short"),
        ({"trees": [{"vote": 1, "nodes": [{"rows": 1, "counts": [1, 0, 0]}] * 2}]}, "to spare"),
        ({"parameters": {"a": [[[[[[[[1]]]]]]]]}}, "nested too deeply"),
    ],
)
def test_damage_is_described(change, message, tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(json.loads(CART_FILE.read_text()) | change))
    with pytest.raises(SqlsplitError, match=f"is damaged: .*{message}"):
        sqlsplit.load(tmp_path / "model.json")


def test_what_is_not_a_model_is_named_as_such(tmp_path):
    good = CART_FILE.read_text()
    later = json.dumps(json.loads(good) | {"version": 99})
    for text, message in ((good[:200], "damaged"), ("[]", "not a sqlsplit model"), (later, "Upgrade sqlsplit")):
        (tmp_path / "model.json").write_text(text)
        with pytest.raises(SqlsplitError, match=message):
            sqlsplit.load(tmp_path / "model.json")
