"""The example warehouse, which installs the package from a local folder."""

import json
import shutil

import pytest
from sklearn.metrics import roc_auc_score

import sqlsplit
from tests import reference
from tests.dbt.project import database, dbt, results
from tests.model.kinds import assert_same_scores


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    copy = tmp_path_factory.mktemp("checkout")
    built = shutil.ignore_patterns("dbt_packages", "target", "logs", "*.duckdb", "package-lock.yml")
    for name in ("sql", "warehouse"):
        shutil.copytree(reference.ROOT / name, copy / name, ignore=built)
    dbt(copy / "warehouse", "deps")
    return copy / "warehouse"


def test_it_is_documented_on_an_empty_database_and_then_builds(warehouse):
    assert "WARNING" not in dbt(warehouse, "docs", "generate")  # It parses and compiles first.
    macros = json.loads((warehouse / "target" / "manifest.json").read_text())["macros"].values()
    public = [macro for macro in macros if macro["package_name"] == "sqlsplit" and "__" not in macro["name"]]
    assert [macro["name"] for macro in public if not macro["name"].startswith("_") and not macro["description"]] == []

    dbt(warehouse, "build")
    assert {result["status"] for result in results(warehouse).values()} == {"success", "pass"}
    with database(warehouse) as con:
        tree = sqlsplit.load_table("risk_tree", con=con)
        assert_same_scores(
            con.sql("SELECT * EXCLUDE (leaf) FROM scored_loans"), tree.predict("held_out_loans", con=con)
        )
        scored = con.table("scored_loans").df()
        area = roc_auc_score(scored.risk == "bad", scored.probability_bad)
        assert con.table("risk_auc").fetchall() == [(pytest.approx(area, abs=1e-12),)]
        expected, found = tree.segments("held_out_loans", con=con, positive="bad"), con.table("held_out_segments").df()
        assert dict(zip(found.segment, found.held_out_rate, strict=True)) == pytest.approx(
            dict(zip(expected.segment, expected.rate, strict=True))
        )
        assert con.table("risk_drivers").df().feature[0] == "checking_status"
