import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner

import sqlsplit
from sqlsplit.cli import main
from tests import reference
from tests.model.kinds import assert_same_scores


@pytest.fixture(params=[sqlsplit.CART(), sqlsplit.RandomForest(n_trees=101, max_depth=2)], ids=["tree", "forest"])
def model(request, con):
    con.from_df(reference.frame("penguins")).create("penguins")
    return request.param.fit("penguins", "class", con=con)


@pytest.fixture
def export(model, tmp_path):
    model.save(tmp_path / "model.json")
    return lambda *options: CliRunner().invoke(main, ["export", str(tmp_path / "model.json"), *options])


def test_a_view_and_a_macro_score_as_the_model_does(con, model, export):
    con.execute(export("--format", "view", "--table", "penguins", "--name", "it's scored").stdout)
    con.execute(export("--format", "macro", "--name", "score", "--prefix", "new_").stdout)
    assert_same_scores(con.sql('FROM "it\'s scored"'), model.predict("penguins", con=con))
    assert_same_scores(con.sql("FROM score('penguins')"), model.predict("penguins", con=con, prefix="new_"))


def test_a_view_for_another_database(con, model, export):
    with closing(sqlite3.connect(":memory:")) as other:
        reference.frame("penguins").head(10).to_sql("input", other)
        other.execute(export("--format", "view", "--dialect", "sqlite").stdout)
        found = other.execute('SELECT prediction FROM scored ORDER BY "index"').fetchall()
    assert found == model.predict("penguins", con=con).select("prediction").fetchall()[:10]


def test_a_script_stores_the_model_and_defines_a_view(con, model, export):
    con.execute(export("--format", "view", "--table", "penguins", "--model-table", "nodes").stdout)
    assert_same_scores(con.table("scored"), model.predict("penguins", con=con))


def test_what_cannot_work_is_refused(export):
    assert "Only DuckDB has macros" in export("--format", "macro", "--dialect", "spark").stderr
    assert "cannot have the name of the table" in export("--format", "view", "--name", "input").stderr
