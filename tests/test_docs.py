"""The manual's examples run and print what it shows, and its links lead somewhere.

Each `console` and `python` block runs, and so does a `sql` block that has its output below it. Output that ends in
`...` is compared up to there. `make docs` writes the current output into the pages.
"""

import io
import os
import re
import shlex
import shutil
from contextlib import redirect_stdout
from urllib.parse import quote

import duckdb
import pytest
from click.testing import CliRunner

from sqlsplit.cli import main
from sqlsplit.sql import commas
from tests.reference import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def as_shown(output, shown):
    lines, shown = [line.rstrip() for line in output.rstrip().splitlines()], shown.splitlines()
    if shown[-1:] == ["..."] and len(lines) >= len(shown):
        lines[len(shown) - 1 :] = ["..."]
    return "".join(f"{line}\n" for line in lines)


@pytest.fixture
def replica(postgres):
    """The address of a read-only PostgreSQL session that sees the loans."""
    import psycopg

    loans = duckdb.read_csv(ROOT / "warehouse/seeds/loans.csv", auto_type_candidates=["BIGINT", "VARCHAR"])
    with psycopg.connect(postgres.url, autocommit=True) as con:
        con.execute("CREATE SCHEMA manual")
        con.execute(f"CREATE TABLE manual.loans ({commas(map('{} {}'.format, loans.columns, loans.types))})")
        con.cursor().executemany(
            f"INSERT INTO manual.loans VALUES ({commas('%s' for _ in loans.columns)})", loans.fetchall()
        )
        yield f"{postgres.url}&options={quote('-c search_path=manual -c default_transaction_read_only=on')}"
        con.execute("DROP SCHEMA manual CASCADE")


def run_commands(transcript, request):
    for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", transcript, re.MULTILINE):
        program, *arguments = shlex.split(command.replace("\\\n", ""))
        arguments = [request.getfixturevalue("replica") if "@replica/" in word else word for word in arguments]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert program == "sqlsplit"
        assert not result.exit_code or shown.startswith("Error"), result.output
        yield f"$ {command}{as_shown(result.output, shown)}"


def run_block(block, variables, request):
    """The block as it should stand in the page."""
    language, code, shown = block.groups()
    with redirect_stdout(output := io.StringIO()):
        if language == "console":
            return block[0].replace(code, "".join(run_commands(code, request)))
        if language == "python":
            exec(code, variables)
        elif language == "sql" and shown is not None:
            statements = re.sub(r"(?m)^\.read (.*)", lambda line: (ROOT / line[1]).read_text(), code)
            print(request.getfixturevalue("con").sql(statements))
        else:
            return block[0]
    if shown is None:
        return block[0]
    return f"```{language}\n{code}```\n\n```text\n{as_shown(output.getvalue(), shown)}```\n"


@each_page
def test_the_examples_print_what_is_shown(page, request, tmp_path, monkeypatch):
    for folder in ("warehouse/seeds", "tests/data", "sql", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    variables = {}
    current = BLOCK.sub(lambda block: run_block(block, variables, request), page.read_text())
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(current)
    assert page.read_text() == current, "Run `make docs`, and check that the words around the output still hold."


@each_page
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", target.read_text()))
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], path


def test_the_readme_lists_every_page_and_shows_the_demo():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
    assert "$ " + re.search(r"\$\(BIN\)/(sqlsplit .*\n)", (ROOT / "Makefile").read_text())[1] in readme


def test_the_dbt_models_that_are_shown_are_the_examples_own():
    shown = re.findall(r"(?s)-- (models/\S+)\n(.*?)\n(?:\n|```)", (ROOT / "docs/how-to/dbt.md").read_text())
    assert shown
    for path, model in shown:
        assert model in (ROOT / "warehouse" / path).read_text()
