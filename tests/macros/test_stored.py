"""The DuckDB macros that read a model table, beside what Python makes of the same model."""

import duckdb
import numpy as np
import pytest

import sqlsplit
from tests import reference
from tests.macros import tables
from tests.model import kinds
from tests.model.by_hand import CLASSIFIERS, REGRESSORS
from tests.model.test_version1 import FOLDER
from tests.scoring.other_types import CASES
from tests.scoring.test_derived import ZONED, calendar_model, moments

CODES = "SELECT range AS id, 'v' || nullif(range, 4) AS node FROM range(150)"
BY_HAND = {
    "zoned": (calendar_model(ZONED), moments(ZONED, ["'infinity'"])),
    "ranks": (CLASSIFIERS["ranks"], CODES),
    "unseen": (CLASSIFIERS["unseen apart from missing"], CODES),
    "exposed": (REGRESSORS["one tree"], CODES),
    "numbers": (REGRESSORS["near a billion"], CODES),
    **{name: ((CLASSIFIERS | REGRESSORS)[name], CODES) for name in ("logit", "softmax", "identity", "log")},
}


@pytest.fixture(scope="module")
def db():
    with duckdb.connect() as con:
        con.execute((reference.ROOT / "sql" / "duckdb.sql").read_text())
        tables.create_all(con)
        con.execute(kinds.STRANGERS)
        yield con


def store(con, model):
    con.execute("DROP TABLE IF EXISTS nodes")
    sqlsplit.save_table(model, "nodes", con=con)


def assert_predicts_as_python(con, model, source):
    found, expected = con.sql(f"FROM sqlsplit_predict('nodes', '{source}')"), model.predict(source, con=con)
    assert found.columns == [*con.table(source).columns, "prediction", "probabilities"]
    found = found.select("prediction, map_values(probabilities)").fetchall()
    expected = expected.select("prediction::VARCHAR, COLUMNS('^pr(ediction|obability_.*)$')").fetchall()
    if model.classes:
        assert [row[0] for row in found] == [row[0] for row in expected]
        np.testing.assert_allclose([row[1] for row in found], [row[2:] for row in expected], atol=1e-9)
    else:
        assert [float(row[0]) for row in found] == pytest.approx([row[1] for row in expected], rel=1e-13)


@pytest.mark.parametrize("name", ["root", "weighted", "id3", "c45", "costs", "rules", "forest"])
def test_every_kind_of_model_predicts_as_in_python(db, name):
    store(db, model := kinds.LEARNERS[name].fit("messy", "class", con=db))
    assert_predicts_as_python(db, model, "strangers")


@pytest.mark.parametrize("source", ["odd_names", "odd_values"])
def test_names_and_values_stay_text(db, source):
    store(db, model := kinds.TEXTBOOK.fit(source, "class", con=db))
    assert_predicts_as_python(db, model, source)


@pytest.mark.parametrize("as_categories", [False, True])
def test_every_type_is_compared_as_in_python(db, as_categories):
    features, forest = list(tables.TYPES)[:19], sqlsplit.RandomForest(n_trees=20, max_features=1, max_depth=2)
    store(db, model := forest.fit("typed", "class", features=features, categorical=features * as_categories, con=db))
    assert_predicts_as_python(db, model, "typed")


@pytest.mark.parametrize("name", BY_HAND)
def test_derived_features_and_numbers_predict_as_in_python(db, name):
    model, rows = BY_HAND[name]
    store(db, model)
    db.execute(f"CREATE OR REPLACE TABLE given AS {rows}")
    assert_predicts_as_python(db, model, "given")


@pytest.mark.parametrize("name", [*list(CASES)[::5], "large_integers_as_doubles", "double_categories_as_floats"])
def test_a_column_of_another_type_is_never_misread(db, name):
    store(db, CASES[name].model())
    db.execute(f"CREATE OR REPLACE TABLE given AS {CASES[name].rows()}")
    try:
        [(found,)] = db.sql(
            "SELECT string_agg(prediction, '' ORDER BY id) FROM sqlsplit_predict(nodes, given)"
        ).fetchall()
    except duckdb.InvalidInputException as error:
        found = str(error)
    assert found == CASES[name].expected or "The model learned x as" in found


def test_a_table_of_format_version_1_is_read(db):
    db.execute(f"CREATE OR REPLACE TABLE nodes AS FROM '{FOLDER}/tables.parquet' WHERE name = 'c45'")
    db.execute(f"""CREATE OR REPLACE TABLE given AS
        SELECT * RENAME (prediction AS was) FROM '{FOLDER}/predictions.parquet' WHERE name = 'c45'""")
    assert db.sql("SELECT bool_and(prediction = was::TEXT) FROM sqlsplit_predict(nodes, given)").fetchall() == [(True,)]
    assert db.sql("SELECT sum(share) FROM sqlsplit_segments(nodes)").fetchall() == [(pytest.approx(1),)]


@pytest.mark.parametrize(
    ("learner", "source", "options", "positive"),
    [
        (sqlsplit.CART(prune=None, max_depth=5), "credit_g", {}, "bad"),
        (sqlsplit.CART(prune=None, max_depth=4), "penguins", {}, None),
        (sqlsplit.CART(), "adult", {"features": ["occupation", "education", "age"]}, None),
        (sqlsplit.CART(prune=None, max_depth=5), "amounts", {"features": ["coarse", "count", "kind"]}, None),
        (sqlsplit.ID3(), "odd_values", {}, None),
        (sqlsplit.C45(), "vote", {}, None),
    ],
)
def test_segments_are_pythons_and_their_sql_selects_their_rows(db, learner, source, options, positive):
    model = learner.fit(source, "class", con=db, **options)
    store(db, model)
    found = db.execute("FROM sqlsplit_segments('nodes', positive := ?)", [positive]).df()
    expected = model.segments(positive=positive).rename(columns={"mean": "rate"})
    assert found.leaf.tolist() == expected.leaf.tolist()
    assert found.segment.tolist() == expected.segment.tolist()
    figures = ["rows", "share", "rate", "low", "high", "lift", "capture"]
    np.testing.assert_allclose(found[figures], expected[figures], rtol=1e-12, atol=1e-12)
    differences = " OR ".join(
        f"(({a}) IS TRUE) <> (({b}) IS TRUE)" for a, b in zip(found.sql, expected.sql, strict=True)
    )
    rows = "strangers" if source == "amounts" else source
    assert db.sql(f"SELECT count(*) FROM {rows} WHERE {differences}").fetchall() == [(0,)]


@pytest.mark.parametrize(
    ("name", "call", "message"),
    [
        ("id3", "predict(nodes, typed)", "The rows have no column"),
        ("id3", "predict(cut, messy)", "damaged"),
        ("id3", "predict(nodes, nodes)", "already have a column prediction"),
        ("id3", "segments(nodes, positive := 'maybe')", "There is no class maybe"),
        ("rules", "segments(nodes)", "Segments need a single tree"),
    ],
)
def test_mistakes_are_named(db, name, call, message):
    store(db, kinds.LEARNERS[name].fit("messy", "class", con=db))
    db.execute("CREATE OR REPLACE TABLE cut AS FROM nodes WHERE node <> 1")
    with pytest.raises(duckdb.Error, match=message):
        db.execute(f"FROM sqlsplit_{call}").fetchall()
