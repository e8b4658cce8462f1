"""Past each limit comes a quick refusal, also with little memory."""

import duckdb
import pytest

import sqlsplit
from sqlsplit import limits


def wide(columns):
    return "SELECT " + ", ".join(f"1 AS x{place}" for place in range(columns)) + ", 1 AS y"


PAST = {
    "classes": f"SELECT 1 AS x, 'c' || n AS y FROM range({10 * limits.CLASSES}) AS t(n)",
    "categories": f"SELECT 'c' || n AS x, n % 2 AS y FROM range({10 * limits.CATEGORIES}) AS t(n)",
    "features": wide(limits.FEATURES + 1),
    "columns": wide(limits.COLUMNS),
}


@pytest.mark.parametrize("limit", PAST)
def test_a_refusal_names_the_limit(limit):
    con = duckdb.connect(config={"memory_limit": "250MB", "temp_directory": "", "threads": 2})
    with pytest.raises(sqlsplit.SqlsplitError, match=f"the limit is {getattr(limits, limit.upper()):,}"):
        sqlsplit.CART().fit(con.sql(PAST[limit]), "y", features="x" if limit == "categories" else None)


def test_a_file_with_too_many_columns(tmp_path):
    (path := tmp_path / "wide.csv").write_text(",".join(f"x{place}" for place in range(limits.COLUMNS + 1)) + "\n")
    with pytest.raises(sqlsplit.SqlsplitError, match=f"the limit is {limits.COLUMNS:,}"):
        sqlsplit.CART().fit(path, "x0")
