import io
import sys

import pandas as pd
import pytest

from sqlsplit import CART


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
