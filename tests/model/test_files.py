import json
from pathlib import Path

import pytest

import sqlsplit
from sqlsplit import C45, C50, CART, RandomForest, SqlsplitError
from tests.synthetic import messy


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


def test_a_file_of_format_version_1_opens():
    model = sqlsplit.load(Path(__file__).with_name("version1.json"))
    assert model.rules().rule.tolist()[0] == "age = 31..40"
    assert (model.n_leaves, model.classes) == (5, [False, True])


def test_what_is_not_a_model_is_named_as_such(tmp_path):
    good = Path(__file__).with_name("version1.json").read_text()
    later = json.dumps(json.loads(good) | {"version": 99})
    for text, message in ((good[:200], "damaged"), ("[]", "not a sqlsplit model"), (later, "Upgrade sqlsplit")):
        (tmp_path / "model.json").write_text(text)
        with pytest.raises(SqlsplitError, match=message):
            sqlsplit.load(tmp_path / "model.json")
