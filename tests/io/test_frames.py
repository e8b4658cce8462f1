"""A frame is read as well as a file: every cell counts, and the index is carried but not learned from."""

import datetime as dt
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sqlsplit
from sqlsplit.backends import connect
from sqlsplit.io.narrowed import Narrowed
from sqlsplit.io.sources import open_source
from sqlsplit.schema.names import CommaList
from sqlsplit.sql import sql

LEARNER = sqlsplit.CART(prune=None, min_samples_leaf=1)
DAY, MARCH, NOON = dt.date(2024, 3, 1), dt.datetime(2024, 3, 1), dt.datetime(2024, 3, 1, 12)
EAST = NOON.replace(tzinfo=dt.timezone(dt.timedelta(hours=9)))


def read(source, con=None, **options):
    """The opened source, and its values by column."""
    with connect(con, source) as backend:
        opened = open_source(backend, source, **options)
        rows = backend.fetch(sql("SELECT * FROM $source", source=opened.table))
    return opened, {column.name: [row[place] for row in rows] for place, column in enumerate(opened.columns)}


@pytest.mark.parametrize(
    ("usual", "rare", "type_", "expected"),
    [
        (1, 1.4, "DOUBLE", 1.4),
        (1, 2**53 + 1, "BIGINT", 2**53 + 1),
        (1, 10**30 + 1, "DECIMAL(31,0)", 10**30 + 1),
        (np.int64(1), np.float32(1.5), "DOUBLE", 1.5),
        (1, "many", "VARCHAR", "many"),
        (True, 2, "BIGINT", 2),
        (True, pd.NA, "BOOLEAN", None),
        ("a", 7, "VARCHAR", "7"),
        ("a", pd.NaT, "VARCHAR", None),
        (None, 2.5, "DOUBLE", 2.5),
        (1.5, pd.NA, "DOUBLE", None),
        (Decimal("1.5"), Decimal("1234.0001"), "DECIMAL(8,4)", Decimal("1234.0001")),
        (Decimal("1.5"), Decimal("1E-7"), "DECIMAL(8,7)", Decimal("1E-7")),
        (Decimal("1.5"), Decimal("NaN"), "DECIMAL(2,1)", None),
        (Decimal("1.5"), 0.25, "DOUBLE", 0.25),
        (DAY, None, "DATE", None),
        (DAY, NOON, "TIMESTAMP", NOON),
        (DAY, dt.datetime(9999, 12, 31, 1), "TIMESTAMP", dt.datetime(9999, 12, 31, 1)),
        (NOON.replace(tzinfo=dt.UTC), EAST, "TIMESTAMP WITH TIME ZONE", EAST),
        (NOON, EAST, "VARCHAR", "2024-03-01 12:00:00+09:00"),
        (DAY, "soon", "VARCHAR", "soon"),
    ],
    ids=repr,
)
def test_one_cell_among_many_objects_counts(usual, rare, type_, expected):
    cells = [usual] * 5000
    cells[2] = rare
    opened, values = read(pd.DataFrame({"v": pd.Series(cells, dtype=object)}))
    assert (opened.columns[0].type.removesuffix("_NS").removesuffix("_S"), values["v"][2]) == (type_, expected)


PANDAS_TYPES = {
    "cut": (pd.cut([1, 9, np.nan], [0, 5, 10]), ["(0, 5]", "(5, 10]", None]),
    "intervals": (pd.arrays.IntervalArray.from_breaks([0, 1, 2, 3]), ["(0, 1]", "(1, 2]", "(2, 3]"]),
    "numbered bins": (pd.cut([1, 9, np.nan], [0, 5, 10], labels=[1, 2]), [1, 2, None]),
    "periods": (pd.PeriodIndex(["2024-03", None, "2024-04"], freq="M"), [MARCH, None, MARCH.replace(month=4)]),
    "sparse": (pd.arrays.SparseArray([0, 4, 0]), [0, 4, 0]),
    "nullable": (pd.array([2**53 + 1, None, 1]), [2**53 + 1, None, 1]),
    "arrow": (pd.array([1, None, 3], dtype="int64[pyarrow]"), [1, None, 3]),
    "objects": (np.array([1, "a", None], dtype=object), ["1", "a", None]),
    "words": (np.array(["a", np.nan, "b"], dtype=object), ["a", None, "b"]),
    "decimals": (np.array([Decimal("0.1"), None, 3]), [Decimal("0.1"), None, 3]),
    7: ([True, False, True], [True, False, True]),
}


def of_every_type():
    frame = pd.DataFrame({name: values for name, (values, _) in PANDAS_TYPES.items()})
    return frame.set_axis(pd.Index([30, 10, 10], name="id"))


EVERY_VALUE = {"id": [30, 10, 10]} | {str(name): values for name, (_, values) in PANDAS_TYPES.items()}


@pytest.mark.parametrize("left_out", [[], ["arrow"]], ids=["through Arrow", "through NumPy"])
def test_the_types_of_pandas(left_out):
    frame = of_every_type().drop(columns=left_out)
    assert read(frame)[1] == {name: values for name, values in EVERY_VALUE.items() if name not in left_out}
    pd.testing.assert_frame_equal(frame, of_every_type().drop(columns=left_out))


def test_the_types_of_pandas_on_spark(spark):
    frame = of_every_type().drop(columns="periods")
    assert read(frame, spark)[1] == {name: values for name, values in EVERY_VALUE.items() if name != "periods"}


def test_a_model_scores_the_types_that_it_learned_from():
    for name in ("cut", "periods", "decimals"):
        frame = of_every_type()[[name]].dropna().assign(y=["a", "b"]).reset_index(drop=True)
        assert LEARNER.fit(frame, "y").predict(frame).select("prediction").fetchall() == [("a",), ("b",)]


@pytest.mark.parametrize("names", [["a", "a"], ["a", "A"], [1, "1"]], ids=str)
def test_columns_that_cannot_be_told_apart_are_refused(names):
    with pytest.raises(sqlsplit.SqlsplitError, match=r"2 columns named .* Rename"):
        read(pd.DataFrame([[1, 2]], columns=names))


SHOPS = pd.DataFrame({"shop": ["p", "q", "r"], "week": [7, 3, 4], "x": [1, 2, 3]}, index=[5, 1, 2])


@pytest.mark.parametrize(
    ("frame", "index"),
    [
        (SHOPS, []),
        (SHOPS.set_index("shop"), ["shop"]),
        (SHOPS.set_index(["shop", "week"]), ["shop", "week"]),
        (SHOPS.set_index("shop", append=True), ["level_0", "shop"]),
        (SHOPS.set_index("shop", drop=False), []),
        (pa.table(SHOPS.set_index("shop")), ["shop"]),
        (pa.table(SHOPS), ["__index_level_0__"]),
        (pl.DataFrame({"Unnamed: 0": [0], "shop": ["p"], "week": [1], "x": [1]}), ["Unnamed: 0"]),
    ],
    ids=lambda given: str(given) if isinstance(given, list) else "",
)
def test_an_index_is_carried(frame, index):
    opened, values = read(frame)
    assert (opened.index, values.keys()) == ({*index}, {*index, *SHOPS})


@pytest.mark.parametrize(
    ("frame", "name", "index"),
    [
        (SHOPS, "rows.parquet", ["__index_level_0__"]),
        (SHOPS.reset_index(drop=True).rename_axis("line"), "rows.parquet", []),
        (SHOPS.set_index(["shop", "week"]), "rows.parquet", ["shop", "week"]),
        (SHOPS, "rows.csv", ["unnamed_1"]),
        (SHOPS, "rows.xlsx", ["unnamed_1"]),
    ],
    ids=lambda given: "" if isinstance(given, pd.DataFrame) else str(given),
)
def test_a_saved_index_is_recognised(frame, name, index, tmp_path):
    path = tmp_path / name
    getattr(frame, {".parquet": "to_parquet", ".csv": "to_csv", ".xlsx": "to_excel"}[path.suffix])(path)
    assert read(path)[0].index == read(Narrowed(str(path), "x > 1", None))[0].index == {*index}


def test_a_saved_index_on_spark(spark, tmp_path):
    SHOPS.set_index("shop").to_parquet(tmp_path / "rows.parquet")
    assert read(tmp_path / "rows.parquet", spark)[0].index == {"shop"}


TEXTS = {
    "charges": ["29.85", " ", "20", " -1e3 "],
    "marked": ["1.5", "?", "N/A", None],
    "codes": ["1", "2", "", "."],
    "padded": ["250.1", "038.9", "401.9", "428.0"],
    "versions": ["1.2", "1.3", "1.3.1", "2"],
    "empty": ["", " ", None, None],
    "Label": ["0.5", "1.0", "0.5", "1.0"],
}
AS_NUMBERS = TEXTS | {"charges": [29.85, None, 20, -1000], "marked": [1.5, None, None, None]}


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, lambda texts: pa.table(texts).to_reader()])
def test_text_that_holds_decimals_is_learned_from_as_numbers(kind):
    opened, values = read(kind(TEXTS), categorical=["label", None])
    assert (values, opened.from_text) == (AS_NUMBERS, {"charges", "marked"})
    assert read(kind(TEXTS), categorical=[CommaList("label,charges")])[0].from_text == {"marked"}


def test_text_that_holds_decimals_on_postgres(pg):
    pg.execute(f"CREATE TEMP TABLE texts ({', '.join(f'{chr(34)}{name}{chr(34)} text' for name in TEXTS)})")
    pg.cursor().executemany(
        f"INSERT INTO texts VALUES ({', '.join(['%s'] * len(TEXTS))})", zip(*TEXTS.values(), strict=True)
    )
    assert read("texts", pg, categorical=["label"])[1] == AS_NUMBERS


def test_text_that_holds_decimals_on_spark(spark):
    assert read(pd.DataFrame(TEXTS), spark, categorical=["label"])[1] == AS_NUMBERS


@pytest.mark.parametrize(("usual", "last", "found"), [("1.5", "none left", set()), ("1", "2.5", {"v"})])
def test_the_last_text_counts(usual, last, found):
    assert read(pd.DataFrame({"v": [usual] * 5000 + [last]}), categorical=[])[0].from_text == found


def test_a_column_that_a_file_keeps_as_text_stays_text(tmp_path):
    (path := tmp_path / "rows.csv").write_text("v\n1.10\n1.1\n")
    file = sqlsplit.File(path, text="v")
    for source in (file, Narrowed(file, "true", None)):
        assert read(source, categorical=[])[1] == {"v": ["1.10", "1.1"]}


def test_scored_text_is_read_as_the_model_learned_it():
    numbers = LEARNER.fit(pd.DataFrame({"v": [2.0, 2.0, 10.5], "y": ["a", "a", "b"]}), "y")
    scored = numbers.predict(pd.DataFrame({"v": ["10.50", "3", " "]}))
    assert scored.select("v, prediction").fetchall() == [("10.50", "b"), ("3", "a"), (None, "a")]
    with pytest.raises(sqlsplit.SqlsplitError, match="'v'"):
        numbers.predict(pd.DataFrame({"v": ["10.50", "ten"]}))
    codes = pd.DataFrame({"v": ["1.10", "1.1"], "y": ["a", "b"]})
    assert LEARNER.fit(codes, "y", categorical="v").evaluate(codes).accuracy == 1


def test_pandas_is_not_imported_for_other_sources():
    program = "import sys, sqlsplit; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
