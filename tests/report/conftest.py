import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a file, and fails the test if the page asks for anything else or the browser complains."""
    page = browser.new_page()
    visited, requests, complaints = [], [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)

    def open_file(path, width=1200):
        visited.append(path.as_uri())
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        return page

    yield open_file
    page.close()
    assert requests == visited
    assert complaints == []


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def noisy(con):
    """`y` follows `x` in four rows of five, and `answer` is a copy of it."""
    con.execute(
        """CREATE TABLE noisy AS SELECT *, y AS answer FROM (
            SELECT (i % 4)::DOUBLE AS x, (hash(i) % 1000) / 7 AS noise,
                CASE WHEN (i % 4 > 1) <> (hash(i, 1) % 5 = 0) THEN 'yes' ELSE 'no' END AS y
            FROM range(120) AS rows (i))"""
    )
    return "noisy"
