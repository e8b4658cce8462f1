"""SIGTERM ends the process as usual, and leaves no temporary file."""

import os
import signal
import subprocess
import sys

import pandas as pd
import pytest

import sqlsplit
from tests.backends.faults import before_statement

SCRIPT = """
import os, signal, sqlsplit
from sqlsplit.cli import main
from tests.backends.faults import before_statement

def terminate():
    assert os.listdir(os.environ["TMPDIR"])
    signal.raise_signal(signal.SIGTERM)

with before_statement({statement!r}, terminate):
    {call}
"""


@pytest.mark.skipif(os.name == "nt", reason="Windows ends a process without a signal.")
@pytest.mark.parametrize(
    ("statement", "call"),
    [
        ("GROUP BY", "sqlsplit.CART().fit(sqlsplit.File('rows.csv', encoding='cp1252'), 'y')"),
        ("^COPY", "main('predict model.json rows.csv --encoding cp1252 --output scored.csv'.split())"),
    ],
    ids=["library", "command line"],
)
def test_nothing_is_left(statement, call, tmp_path, pytestconfig):
    (rows := pd.DataFrame({"x": [1, 2], "y": ["a", "b"]})).to_csv(tmp_path / "rows.csv", index=False)
    sqlsplit.ID3().fit(rows, "y").save(tmp_path / "model.json")
    (temporary := tmp_path / "temporary").mkdir()
    before = set(tmp_path.rglob("*"))
    environment = os.environ | {"TMPDIR": str(temporary), "PYTHONPATH": str(pytestconfig.rootpath)}
    script = SCRIPT.format(statement=statement, call=call)
    ended = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True)
    assert (ended.returncode, ended.stderr) == (-signal.SIGTERM, b"")
    assert set(tmp_path.rglob("*")) == before


def test_a_programs_own_handler_is_left_alone():
    rows, received = pd.DataFrame({"x": [1, 2], "y": ["a", "b"]}), []
    before = signal.signal(signal.SIGTERM, lambda *_: received.append(True))
    try:
        with before_statement("GROUP BY", lambda: signal.raise_signal(signal.SIGTERM)):
            assert sqlsplit.ID3().fit(rows, "y").n_leaves == 2
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        sqlsplit.ID3().fit(rows, "y")
        assert (received, signal.getsignal(signal.SIGTERM)) == ([True], signal.SIG_DFL)
    finally:
        signal.signal(signal.SIGTERM, before)
