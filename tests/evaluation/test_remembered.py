"""A model's positive class and roles apply wherever it is used, unless the caller says otherwise."""

from dataclasses import replace

import pandas as pd
import pytest
from click.testing import CliRunner

from sqlsplit import CART, Model, explain
from sqlsplit.cli import main

ROWS = pd.DataFrame({"x": [1, 1, 2, 2], "y": ["bad", "good"] * 2, "n": [30, 70, 5, 95], "w": [9.0, 1, 1, 1]})


@pytest.fixture(scope="module")
def model():
    fitted = CART(prune=None).fit(ROWS, "y", frequency="n", features=["x"])
    return Model(replace(fitted._ensemble, positive=0, roles={"frequency": "n", "weight": "w"}))


def test_evaluation_uses_the_frequency_but_not_the_weight(model, caplog):
    quality = model.evaluate(ROWS)
    assert (quality.rows, quality.accuracy, quality.roles) == (200, 0.825, {"frequency": "n"})
    assert model.evaluate(ROWS, weight="w").accuracy == pytest.approx(165 / 440)
    assert model.evaluate(ROWS, frequency=None).rows == model.evaluate(ROWS, frequency=False).rows == 4
    assert not caplog.text
    assert model.evaluate(ROWS.drop(columns="n")).rows == 4
    assert "no column 'n'" in caplog.text


def test_permutation_importance_uses_them_too(model):
    rows = pd.concat([ROWS] * 10)
    found = model.permutation_importance(rows).importance[0]
    assert found == model.permutation_importance(rows, frequency="n").importance[0]
    assert found != pytest.approx(model.permutation_importance(rows, frequency=None).importance[0])


def test_the_positive_class_is_the_default(model, con):
    assert (model.positive, model.evaluate(ROWS).positive) == ("bad", "bad")
    assert model.evaluate(ROWS, positive="good").positive == "good"
    con.from_df(ROWS).create("t")
    for scored in (model.predict(ROWS, cutoff=0.2), con.sql(model.to_sql("t", cutoff=0.2))):
        assert scored.df().prediction.tolist() == ["bad", "bad", "good", "good"]
    assert set(model.predict(ROWS, cutoff=0.2, positive="good").df().prediction) == {"good"}


def test_every_view_shows_the_positive_class(model, tmp_path):
    model.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for view in (str(model), model.to_dot(), model._repr_html_(), page):
        assert "30% bad" in view
    assert model.rules().rate.tolist() == [0.3, 0.05]
    assert "Fitted with frequency: <b>n</b>" in page


def test_the_command_line_can_ignore_the_frequency(model, tmp_path):
    model.save(tmp_path / "model.json")
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    command = ["evaluate", f"{tmp_path}/model.json", f"{tmp_path}/rows.csv"]
    assert "on 200 rows" in CliRunner().invoke(main, command).stdout
    assert "on 4 rows" in CliRunner().invoke(main, [*command, "--frequency", "none"]).stdout


def test_a_grouped_table_gives_the_answers_of_its_rows():
    rows = ROWS.loc[ROWS.index.repeat(ROWS.n)].drop(columns="n")
    grouped, plain = CART().fit(ROWS, "y", frequency="n", features="x"), CART().fit(rows, "y", features="x")
    assert grouped.permutation_importance(ROWS).importance[0] == pytest.approx(
        plain.permutation_importance(rows).importance[0]
    )
    assert grouped.drift(ROWS, ROWS[ROWS.y == "bad"]).psi == pytest.approx(plain.drift(rows, rows[rows.y == "bad"]).psi)
    explained = explain(ROWS, "y", feature="x", model=grouped)
    assert explained.scores == pytest.approx(explain(rows, "y", feature="x", model=plain).scores)
