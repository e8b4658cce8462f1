"""The project's own promises about its docs and layout."""

import ast
import re
import shutil

import pytest

from tests.reference import ROOT

FOLDERS = (
    "engine data measures counts splits trees scoring pruning rulesets views evaluation models learners ranking "
    "selection macros report cli"
)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    for folder in ("warehouse/seeds", "tests/data", "sql"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)), {})


def test_imports_point_back_along_the_datas_way():
    order = FOLDERS.split()
    for file in ROOT.glob("sqlsplit/*/**/*.py"):
        own = order.index(file.relative_to(ROOT).parts[1])
        for statement in ast.parse(file.read_text()).body:
            if isinstance(statement, ast.ImportFrom) and statement.module.startswith("sqlsplit."):
                folder = statement.module.split(".")[1]
                assert folder not in order[own + 1 :], f"{file} imports {statement.module}"
