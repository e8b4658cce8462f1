"""Models that sqlsplit 0.2.1 saved. The folder has each as a file, and all their tables and predictions as Parquet."""

import json
from pathlib import Path

import pandas as pd
import pytest

import sqlsplit

FOLDER = Path(__file__).with_name("version1")


@pytest.mark.parametrize("stored_as", ["file", "table"])
@pytest.mark.parametrize("name", ["cart", "weighted", "id3", "c45", "costs", "boosted", "rules", "forest"])
def test_it_opens_whole_and_predicts_as_it_did(con, name, stored_as, tmp_path):
    def rows_of(file):
        return con.read_parquet(str(FOLDER / file)).filter(f"name = '{name}'").select("* EXCLUDE (name)")

    file = FOLDER / f"{name}.json"
    model = sqlsplit.load(file) if stored_as == "file" else sqlsplit.load_table(rows_of("tables.parquet"), con=con)
    model.save(tmp_path / "again.json")
    added = {"version": 2, "positive": None, "roles": {}, "missing_marks": []}
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(file.read_text()) | added

    expected = rows_of("predictions.parquet")
    found = model.predict(expected.select("COLUMNS(lambda c: c NOT SIMILAR TO 'pr.*')"), con=con)
    pd.testing.assert_frame_equal(found.df(), expected.df(), rtol=0, atol=1e-12)
