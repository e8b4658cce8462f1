"""Tables that the macros must read as Python does. Each has its target in the column `class`."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlsplit
from sqlsplit import to_table
from sqlsplit.criteria.scores import ALWAYS, ON_REQUEST
from tests import reference
from tests.synthetic import messy

VALUES = ["a,a", "O'Hara", "back\\slash", "", "NULL", "{{ x }}", "{% endraw %}", "{#", "<script>", "100%", "A,A", "nan"]
NAMES = ["distance, km", "a.b", 'say "hi"', "select", "âge", "rowid", "node", "n", "it's {{ x }}", "feature", "label"]

TYPES = {
    "float": "CAST(k / 10 AS FLOAT)",
    "decimal": "CAST(k / 10 AS DECIMAL(5, 2))",
    "fine_decimal": "CAST('-0.1' || lpad(CAST(k AS TEXT), 28, '0') AS DECIMAL(38, 30))",
    "adjacent": "1e0 + k * power(2, -52)",
    "infinite": "CASE WHEN k > 20 THEN 'inf'::DOUBLE WHEN k > 18 THEN 'nan'::DOUBLE ELSE k END",
    "minus_infinite": "CASE WHEN k <= 20 THEN '-inf'::DOUBLE ELSE k END",
    "vast": "(k - 20) * 8e306",
    "bigint": "9007199254740972 + k",
    "date": "DATE '1969-12-01' + CAST(3 * k AS INT)",
    "timestamp": "TIMESTAMP '2024-01-01' + to_seconds(k * 1001)",
    "seconds": "CAST(TIMESTAMP '2024-01-01' + to_seconds(k) AS TIMESTAMP_S)",
    "zoned": "TIMESTAMPTZ '2024-01-01 00:00:00+00' + to_hours(k)",
    "open_ended": "CASE WHEN k > 35 THEN TIMESTAMP '9999-12-31' ELSE TIMESTAMP '2024-01-01' + to_days(k) END",
    "nanoseconds": "make_timestamp_ns(1700000000000000000 + 100 * k)",
    "time": "TIME '10:00' + to_minutes(k)",
    "interval": "to_hours(5 * k)",
    "boolean": "k > 22",
    "enum": "CAST(CASE WHEN k > 17 THEN 'z' ELSE 'a' END AS ENUM('z', 'a'))",
    "no_case": "CASE WHEN k > 20 THEN 'a' ELSE 'A' END COLLATE NOCASE",
    "constant": "1",
    "one_value_or_missing": "CASE WHEN k > 25 THEN 1e0 END",
    "never_a_number": "CAST(NULL AS DOUBLE)",
    "never_text": "CAST(NULL AS TEXT)",
    "nested": "[k]",
    "running_key": "i",
    "text_key": "'id' || i",
}
DECLARED = ["decimal", "infinite", "date", "running_key", "text_key"]


def amounts(rows):
    """A numeric target near a billion, with noise of 1."""
    table, noise = messy(2, rows), np.random.default_rng(0).normal(size=rows)
    table["class"] = 1e9 + table.pop("label") + np.sin(9 * table.smooth.fillna(0)) + noise
    return table


def create_all(con):
    """Returns the tables' names."""
    frames = {name.replace("-", "_"): reference.frame(name) for name in reference.EXPECTED}
    table = messy(1, 400).rename(columns={"label": "class"})
    columns = [table[name] for name in ("smooth", "coarse", "skewed", "count", "kind", "weight")]
    odd = {name: np.roll(columns[place % 6], place // 6) for place, name in enumerate(NAMES)}
    frames |= {"messy": table, "amounts": amounts(400), "odd_names": table[["class"]].assign(**odd)}
    for name, frame in frames.items():
        con.from_df(frame).create(name)
    con.execute("CREATE TABLE odd_values (x TEXT, class TEXT)")
    con.executemany("INSERT INTO odd_values VALUES (?, ?)", [(None, "none"), *zip(VALUES, VALUES[::-1], strict=True)])
    con.execute(f"""
        CREATE TABLE typed AS
        SELECT {", ".join(f'{value} AS "{name}"' for name, value in TYPES.items())},
            CASE WHEN i % 31 > 0 THEN (i % 40 > 20) <> (i % 17 = 0) END AS class
        FROM (SELECT range AS i, CASE WHEN i % 23 > 0 THEN i % 40 END AS k FROM range(200))""")
    return [*frames, "odd_values", "typed"]


def write_hidden_nan(path):
    """A Parquet file whose statistics omit its NaNs, as pyarrow's do. Returns the same rows with NULL for NaN."""
    k = np.arange(120) % 12
    columns = {
        "x": np.where(k < 3, np.nan, k),
        "single": np.where(k % 4 == 0, np.nan, k).astype("float32"),
        "constant_or_nan": np.where(k < 5, np.nan, 1.0),
        "single_constant": np.where(k > 9, np.nan, 1).astype("float32"),
        "class": np.where(k == 11, np.nan, (k < 3) | (k > 8)),
    }
    pq.write_table(pa.table(columns), path)
    return pa.table({name: pa.array(values, from_pandas=True) for name, values in columns.items()})


def assert_ranks_as_python(found, source, con, **options):
    measures = [measure for measure in ALWAYS + ON_REQUEST if found[measure].notna().any()]
    expected = sqlsplit.rank(source, "class", con=con, measures=measures, **options)
    assert found.feature.tolist() == expected.feature.tolist()
    for measure in expected.columns[2:]:
        assert found[measure].tolist() == pytest.approx(expected[measure].tolist(), rel=1e-9, abs=1e-9), measure
    numbers = [isinstance(threshold, float) for threshold in expected.threshold]
    np.testing.assert_array_equal(found.threshold[numbers], expected.threshold[numbers].astype(float))


def assert_grows_as_python(model, source, con, max_depth=4, min_samples_leaf=20, **options):
    """`model` names a table that the macro grew with `prune` NULL. All its columns but the header are compared."""
    expected = sqlsplit.CART(prune=None, max_depth=max_depth, min_samples_leaf=min_samples_leaf)
    expected = expected.fit(source, "class", con=con, **options)
    assert sqlsplit.load_table(model, con=con).features == expected.features
    found, wanted = (rows.order("node").to_arrow_table() for rows in (con.table(model), to_table(expected, con=con)))
    assert found.schema == wanted.schema
    for name in set(found.column_names) - {"model"}:
        for own, other in zip(found[name].to_pylist(), wanted[name].to_pylist(), strict=True):
            if name == "prediction" and not expected.classes:
                own, other = float(own), float(other)
            assert own == other or own == pytest.approx(other, rel=1e-6 if name == "variance" else 1e-13), name
