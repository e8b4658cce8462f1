"""A file's own mark for missing values means the same when the model scores another file."""

import sqlsplit


def test_the_mark_is_saved_and_applied(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("x,y\n" + "1,low\n9,high\n-999,high\n" * 20)
    sqlsplit.CART().fit(sqlsplit.File(path, missing=["-999"]), "y").save(tmp_path / "model.json")
    model = sqlsplit.load(tmp_path / "model.json")
    assert model.evaluate(path).accuracy == 1
    assert model.evaluate(sqlsplit.File(path, missing=["?"])).accuracy < 1
