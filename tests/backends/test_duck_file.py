"""A working table that is larger than DuckDB's memory goes to a file of its own, and nothing else changes."""

import io
import signal

import duckdb
import pytest

import sqlsplit
from sqlsplit.backends.duckdb.backend import DuckDB
from tests.backends.faults import Saboteur, state
from tests.synthetic import messy, shape

TABLE = messy(3, rows=600)


@pytest.fixture
def little_memory(monkeypatch):
    return lambda: monkeypatch.setattr(DuckDB, "memory", 10_000)


def fit(learner, con):
    """The model's shape, and whether a file was used."""
    with sqlsplit.show_sql(log := io.StringIO()):
        model = learner.fit(TABLE, "label", con=con)
    return shape(model), "USING COMPRESSION" in log.getvalue()


@pytest.mark.parametrize(
    "learner",
    [sqlsplit.CART(min_samples_leaf=30), sqlsplit.C45(max_depth=2), sqlsplit.RandomForest(n_trees=2, max_depth=2)],
    ids=repr,
)
def test_the_tree_is_the_same_and_nothing_is_left(learner, little_memory, forced_bins, tmp_path):
    with duckdb.connect(config={"temp_directory": str(tmp_path / "not yet made")}) as con:
        before = state(con)
        expected, _ = fit(learner, con)
        little_memory()
        assert fit(learner, con) == (expected, True)
        assert state(con) == before
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "rule",
    [
        "SET temp_directory = ''",
        "SET temp_file_encryption = true",
        "SET max_temp_directory_size = '10KB'",
        "SET disabled_filesystems = 'LocalFileSystem'",
        "BEGIN; CREATE TABLE mine (x INT)",
    ],
)
def test_it_keeps_to_the_rules_of_the_connection(rule, little_memory, tmp_path):
    learner = sqlsplit.CART(max_depth=1)
    with duckdb.connect(config={"temp_directory": str(tmp_path)}) as con:
        expected, _ = fit(learner, con)
        con.execute(rule)
        little_memory()
        assert fit(learner, con) == (expected, False)
    assert not list(tmp_path.iterdir())


def test_a_read_only_database_stays_as_it_is(little_memory, tmp_path):
    duckdb.connect(path := tmp_path / "mine.duckdb").close()
    before = path.read_bytes()
    little_memory()
    with duckdb.connect(path, read_only=True) as con:
        assert fit(sqlsplit.CART(max_depth=2), con)[1]
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_at_any_use_of_the_file_leaves_nothing(little_memory, tmp_path):
    learner = sqlsplit.CART(prune=None, max_depth=1)
    little_memory()
    with duckdb.connect(config={"temp_directory": str(tmp_path)}) as con:
        before = state(con)
        with sqlsplit.show_sql(shown := io.StringIO()):
            learner.fit(TABLE, "label", con=con)
        statements = enumerate(shown.getvalue().split(";\n"), 1)
        uses = [number for number, text in statements if text.split()[:1] in (["ATTACH"], ["INSERT"], ["DETACH"])]
        assert len(uses) >= 3
        for number in uses:
            interrupt = Saboteur(number, lambda: signal.raise_signal(signal.SIGINT))
            with sqlsplit.show_sql(interrupt), pytest.raises(KeyboardInterrupt):
                learner.fit(TABLE, "label", con=con)
            assert (state(con), list(tmp_path.iterdir())) == (before, [])
