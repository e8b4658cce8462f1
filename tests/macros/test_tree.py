"""Growing a tree in DuckDB's SQL alone."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import sqlsplit
from tests import reference
from tests.macros import tables
from tests.synthetic import messy, planted


@pytest.fixture(scope="module")
def db():
    with duckdb.connect() as con:
        con.execute((reference.ROOT / "sql" / "duckdb.sql").read_text())
        tables.create_all(con)
        yield con


def grow(con, source, **options):
    """Stores the model as `model`, and opens it. A frame is stored as `given`."""
    if not isinstance(source, str):
        con.execute("DROP TABLE IF EXISTS given")
        con.from_df(source.rename(columns={"label": "class"})).create("given")
        source = "given"
    named = "".join(f', "{name}" := {"NULL" if value is None else repr(value)}' for name, value in options.items())
    con.execute(f"CREATE OR REPLACE TABLE model AS FROM sqlsplit_tree('{source}', 'class'{named})")
    return sqlsplit.load_table("model", con=con)


def assert_as_python(con, source, **options):
    grow(con, source, prune=None, **options)
    tables.assert_grows_as_python("model", source if isinstance(source, str) else "given", con, **options)


@pytest.mark.parametrize("name", [*(name.replace("-", "_") for name in reference.EXPECTED), "odd_names", "amounts"])
def test_unpruned_it_equals_pythons(db, name):
    assert_as_python(db, name, max_depth=3, min_samples_leaf=3)


@pytest.mark.parametrize("seed", [0, 1, 2, 5])
def test_it_equals_pythons_to_the_last_leaf_of_a_random_table(db, seed):
    table = messy(seed, 80, classes=(2, 3, 6)[seed % 3], categories=(5, 12)[seed % 2])
    task = "regression" if seed > 3 else "classification"
    assert_as_python(db, table, max_depth=30, min_samples_leaf=(1, 1, 4, 6)[seed % 4], task=task)


def test_values_stay_text_and_keys_are_left_out(db):
    assert_as_python(db, "odd_values", max_depth=30, min_samples_leaf=1)
    assert_as_python(db, "typed", min_samples_leaf=1)
    assert_as_python(db, "typed", features=tables.DECLARED[:3], categorical=tables.DECLARED[:3], max_depth=1)


@pytest.mark.parametrize(
    "name", ["float", "fine_decimal", "infinite", "minus_infinite", "bigint", "date", "zoned", "nanoseconds"]
)
def test_each_type_has_pythons_threshold(db, name):
    assert_as_python(db, "typed", features=[name], max_depth=2, min_samples_leaf=1)


def test_a_file_a_view_and_a_table_named_like_a_step_give_one_tree(db, tmp_path):
    db.from_arrow(tables.write_hidden_nan(tmp_path / "rows.parquet")).create("cells")
    db.execute("CREATE VIEW examples AS FROM cells ORDER BY x DESC")
    sources = [str(tmp_path / "rows.parquet"), "cells", "examples"]
    [text] = {str(grow(db, source, min_samples_leaf=1)) for source in sources}
    assert "missing" in text


@pytest.mark.parametrize("columns", [{"x": [1, 2], "label": ["a", "a"]}, {"label": ["a", "b"]}])
def test_with_nothing_to_learn_there_is_only_a_root(db, columns):
    assert grow(db, pd.DataFrame(columns), min_samples_leaf=1).n_leaves == 1


def test_python_reports_on_it(db, tmp_path):
    grow(db, "penguins").report(tmp_path / "tree.html")
    assert "flipper_length_mm" in (tmp_path / "tree.html").read_text()


def test_bins_limit_the_thresholds_and_keep_the_counts_true(db):
    table = planted(0, 3000)
    model = grow(db, table, prune=None, max_bins=8, max_depth=6, min_samples_leaf=1, features=["a"])
    nodes = model.nodes()
    thresholds = nodes.threshold.dropna().astype(float)
    assert sorted(thresholds) == pytest.approx(np.arange(1, 8) / 8, abs=0.03)
    assert db.sql('SELECT "rows" FROM model WHERE feature IS NULL ORDER BY node').df()["rows"].tolist() == list(
        np.bincount(np.searchsorted(sorted(thresholds), table.a))
    )


def test_pruning_finds_a_planted_tree(db):
    model = grow(db, planted(0, 3000), max_depth=5)
    assert model.n_leaves == 4
    assert set(model.nodes().feature.dropna()) == {"a", "b", "colour"}


@pytest.mark.parametrize("name", ["wdbc", "amounts"])
def test_pruning_gives_pythons_estimates(db, name):
    model = grow(db, name, max_depth=3)
    expected = sqlsplit.CART(max_depth=3, min_samples_leaf=20).fit(name, "class", con=db)
    pd.testing.assert_frame_equal(model.nodes(), expected.nodes(), rtol=1e-12, atol=1e-6)


def test_pruning_learns_no_category_or_key_by_heart(db):
    random = np.random.default_rng(0)
    person = random.integers(0, 100, 2000)
    table = pd.DataFrame(
        {
            "customer_id": person,
            "contact": [f"p{number}@example.com" for number in person],
            "town": [f"t{number}" for number in random.integers(0, 600, 2000)],
            "label": random.integers(0, 2, 100)[person],
        }
    )
    assert grow(db, table).n_leaves == 1
    assert grow(db, table, prune=None, features=["town"]).n_leaves > 1


def test_rare_categories_go_with_unseen_ones(db):
    towns = [f"big{n % 14}" for n in range(700)] + [f"small{n // 2}" for n in range(100)]
    model = grow(db, pd.DataFrame({"town": towns, "label": [town[0] == "s" for town in towns]}))
    assert "small" not in str(db.table("model").fetchall())
    assert model.predict(pd.DataFrame({"town": ["new", "big3"]})).df().prediction.tolist() == [True, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'clas'", "clas"),
        ("'class', features := ['flot']", "flot"),
        ("'class', features := ['nested']", "Cannot split on nested"),
        ("'nested'", "The target nested is"),
        ("'class', max_depth := 31", "max_depth must be a whole number from 1 to 30, not 31"),
        ("'class', min_samples_leaf := 0.5", "min_samples_leaf must be a whole number"),
        ("'class', max_bins := 1", "max_bins must be a whole number from 2"),
        ("'class', prune := 'mdl'", "prune must be auto or NULL, not mdl"),
    ],
)
def test_mistakes_are_named(db, arguments, message):
    with pytest.raises(duckdb.Error, match=message):
        db.execute(f"FROM sqlsplit_tree('typed', {arguments})").fetchall()
