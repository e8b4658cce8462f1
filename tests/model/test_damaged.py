"""A damaged model file gives only SqlsplitError, whatever is then done with it."""

import json
import random
from contextlib import suppress

import duckdb
import pytest

import sqlsplit
from sqlsplit import SqlsplitError, limits

ROWS = """
    SELECT n % 7 * 1.5 AS amount, ['a', 'b', NULL][n % 3 + 1] AS kind, DATE '2024-01-01' + CAST(n % 5 AS INT) AS day,
        CAST(n % 7 > 3 AS INT) + CAST(n % 3 = 0 OR n % 5 = 4 AS INT) AS label FROM range(105) AS t(n)"""
LEARNERS = [sqlsplit.CART(prune=None), sqlsplit.C45(), sqlsplit.C50(rules=True), sqlsplit.RandomForest(n_trees=2)]
LEARNERS += [sqlsplit.GradientBoosting(n_trees=1, max_depth=2)]
TRIALS, USED = 50, 3
ODD = [None, True, -1, 0, 1, 2, 10**400, 1e99, 1e-320, float("nan"), "", "nan", "\ud800", "2024-13-45", "DATE", "TIME"]
ODD += [
    "DECIMAL(99,99)",
    "INT); DROP TABLE t; --",
    "rules",
    "forest",
    "tree",
    "additive",
    "log",
    [],
    [[]],
    [0, 0, 0],
    {},
    {"a": {}},
]


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def use(model, con, folder):
    for job in (
        lambda: (str(model).encode(), model.nodes(), model.rules(), model.importance(), model.to_dot()),
        model.pruning_path,
        lambda: model.to_sql("t", "postgres"),
        lambda: model.predict("t", con=con).fetchall(),
        lambda: model.to_sql("t", reasons=1),
        lambda: model.evaluate("t", con=con),
        lambda: model.save(folder / "again.json"),
    ):
        with suppress(SqlsplitError):
            job()


@pytest.mark.parametrize("seed", range(len(LEARNERS)))
def test_any_damage_gives_our_error_or_a_working_model(seed, tmp_path):
    con, path, chance = duckdb.connect(), tmp_path / "model.json", random.Random(seed)
    con.execute(f"CREATE TABLE t AS {ROWS}")
    LEARNERS[seed].fit("t", "label", con=con).save(path)
    original, refused = path.read_text(), 0
    for trial in range(TRIALS):
        document = json.loads(original)
        outside_trees = [place for place in places({**document, "trees": []}) if place[1] not in document]
        holder, key = chance.choice(chance.choice([list(places(document)), outside_trees]))
        if chance.random() < 0.15:
            del holder[key]
        else:
            holder[key] = chance.choice(ODD)
        path.write_text(json.dumps(document))
        try:
            model = sqlsplit.load(path)
        except SqlsplitError:
            refused += 1
        else:
            if trial - refused < USED:  # Using a model takes far longer than refusing one.
                use(model, con, tmp_path)
    assert TRIALS / 2 < refused < TRIALS
    assert con.table("t").shape[0] == 105


@pytest.mark.parametrize(
    "content", [b"", b"[" * 200_000, b'{"format": "sqlsplit model", "ver', b"\x80\x04", b"9" * 9999], ids=len
)
def test_what_is_not_json_is_refused(content, tmp_path):
    (path := tmp_path / "model.json").write_bytes(content)
    with pytest.raises(SqlsplitError, match="not valid JSON"):
        sqlsplit.load(path)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (path := tmp_path / "model.json").open("wb") as file:
        file.truncate(limits.MODEL_BYTES + 1)
    with pytest.raises(SqlsplitError, match="larger than the limit"):
        sqlsplit.load(path)
