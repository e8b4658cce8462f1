"""On odd names, values and types, `predict`, the exported SQL and a reloaded model agree."""

import random
from itertools import cycle

import pytest

import sqlsplit

NAMES = ["distance, km", "a.b", 'say "hi"', "select", "âge", "rowid", "node", "n", "$x", "{{ x }}", "label", "c0", "id"]
VALUES = {
    "DOUBLE": ["-inf", "inf", "nan", "0.1", "0.10000000000000002", "5e-324", "1.7e308"],
    "FLOAT": ["0.1", "0.2", "inf", "nan", "-3e38"],
    "DECIMAL(4,2)": ["0.1", "0.11", "-99.99"],
    "DECIMAL(38,20)": ["1", "1.00000000000000000001", "-5"],
    "BIGINT": [2**53, 2**53 + 1, -(2**63), 2**63 - 1],
    "HUGEINT": [10**38, 10**38 + 1, -(10**38)],
    "UBIGINT": [0, 2**64 - 1, 2**64 - 2],
    "DATE": ["2024-02-29", "infinity", "-infinity", "0044-03-15 (BC)", "12345-01-01"],
    "TIMESTAMP": ["2024-01-01 00:00:00.000001", "2024-01-01", "1500-01-01", "infinity"],
    "TIMESTAMP_S": ["2024-01-01 00:00:01", "2024-01-01", "1969-12-31 23:59:59"],
    "TIMESTAMP_MS": ["2024-01-01 00:00:00.001", "2024-01-01", "1969-12-31 23:59:59.999"],
    "TIMESTAMP_NS": ["2024-01-01 00:00:00.000000001", "2024-01-01", "2024-01-01 00:00:00.000000002"],
    "TIMESTAMPTZ": ["2024-10-27 02:30:00+02", "2024-10-27 02:30:00+01", "1950-01-01 00:00:00+00"],
    "TIME": ["00:00:00", "24:00:00", "12:00:00.000001", "12:00:00"],
    "INTERVAL": ["1 day", "25 hours", "-1 year", "2 months"],
    "BOOLEAN": ["true", "false"],
    "UUID": [f"{digit * 8}-0000-0000-0000-{digit * 12}" for digit in "08f"],
    "ENUM('z', 'a', 'A')": ["z", "a", "A"],
    "VARCHAR": ["a,a", "O'Hara", "back\\slash", "", "NULL", "{{ x }}", "100%", "$x", "nul\0here", "two\nlines", " "],
}
CART = sqlsplit.CART(prune=None, min_samples_leaf=1)
OTHERS = [sqlsplit.ID3(), sqlsplit.C45(prune=None), sqlsplit.RandomForest(n_trees=3, out_of_bag=False)]


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def agreed_rows(model, con, folder):
    model.save(folder / "model.json")
    relations = [
        model.predict("t", con=con),
        con.sql(model.to_sql("t")),
        sqlsplit.load(folder / "model.json").predict("t", con=con),
    ]
    first, *others = [sorted(r.select("CAST(COLUMNS(*) AS TEXT)").fetchall(), key=repr) for r in relations]
    for rows in others:
        assert [row[:4] for row in rows] == [row[:4] for row in first]
        assert [float(p) for row in rows for p in row[4:]] == pytest.approx([float(p) for r in first for p in r[4:]])
    return first


@pytest.mark.parametrize(("type_", "learner"), list(zip(VALUES, cycle(OTHERS))), ids=str)
def test_every_type_as_a_feature_and_as_a_label(type_, learner, con, tmp_path):
    chance = random.Random(type_)
    other_type = chance.choice(list(VALUES))
    name, other, target = chance.sample(NAMES, 3)
    con.execute("SET TimeZone = 'Europe/Berlin'")
    con.execute(f"CREATE TABLE t ({quoted(name)} {type_}, {quoted(other)} {other_type}, {quoted(target)} INT)")
    rows = [
        (
            None if value is None else str(value),
            str(chance.choice(VALUES[other_type])),
            -1 if value in (None, "nan") else n,
        )
        for n, value in enumerate([*VALUES[type_], None])
        for _ in range(4)
    ]
    con.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
    for each in (CART, learner):
        scored = agreed_rows(each.fit("t", target, con=con, features=[name, other]), con, tmp_path)
        assert len(scored) == len(rows)
        if each in (CART, OTHERS[0]):
            assert all(row[2] == row[3] for row in scored)
    by_category = CART.fit("t", target, con=con, features=name, categorical=name)
    assert all(row[2] == row[3] for row in agreed_rows(by_category, con, tmp_path))
    as_label = CART.fit("t", name, con=con, features=target, categorical=name)
    assert all(row[0] in (row[3], None, "nan") for row in agreed_rows(as_label, con, tmp_path))
