import io
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

from sqlsplit import CART
from sqlsplit.cli import main


@pytest.mark.parametrize(
    ("encoding", "twig", "label"),
    [
        ("utf-8", "└─ x", "été 東"),
        ("cp437", "└─ x", r"été \u6771"),
        ("cp1252", "`- x", r"été \u6771"),
        ("ascii", "`- x", r"\xe9t\xe9 \u6771"),
    ],
)
def test_results_print_on_any_console(monkeypatch, encoding, twig, label):
    rows = pd.DataFrame({"x": ["東", "西"] * 30, "y": ["été 東", "hiver"] * 30})
    model = CART().fit(rows, "y")
    console = io.TextIOWrapper(io.BytesIO(), encoding=encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    print(model, model.evaluate(rows), model.drift(rows, rows))
    shown = console.buffer.getvalue().decode(encoding)
    assert twig in shown
    assert label in shown
    assert (console.encoding, console.errors) == (encoding, "strict")


def test_the_command_line_keeps_the_consoles_encoding_but_for_what_programs_read(tmp_path):
    rows, model = tmp_path / "rows.csv", tmp_path / "model.json"
    pd.DataFrame({"東": ["a", "b"] * 30, "y": ["été", "hiver"] * 30}).to_csv(rows, index=False)

    def printed(*arguments):
        result = CliRunner(charset="cp1252").invoke(main, list(map(str, arguments)), catch_exceptions=False)
        return result.stdout_bytes

    assert "été".encode("cp1252") in printed("fit", rows, "-t", "y", "--no-evaluate", "-o", model)
    assert rb"\u6771" in printed("rank", rows, "-t", "y")
    assert "東".encode() in printed("rank", rows, "-t", "y", "--format", "csv")
    assert "東".encode() in printed("export", model)
