"""Reports and notebook drawings as Chromium shows them."""

import pandas as pd
import pytest

import sqlsplit

HOSTILE = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "</style></pre></svg>",
    "{{ 7 * 7 }}",
    r"$\broken{$",
    "O'Hara &amp; 100%",
    "日本語",
]
COLUMN, TARGET = '<u onclick="x">a</u>', "</title><marquee>"


@pytest.fixture(scope="module")
def hostile():
    rows = pd.DataFrame({COLUMN: HOSTILE * 10, TARGET: HOSTILE * 10})
    return rows, sqlsplit.ID3().fit(rows, TARGET)


def clipped(page):
    """The elements that run off the page, or hide part of their width."""
    return page.evaluate(
        """[...document.querySelectorAll("html, main, main :is(div, table, pre, summary, p)")]
            .filter(e => e.getBoundingClientRect().right > innerWidth + 1 || e.scrollWidth > e.clientWidth + 1)
            .map(e => e.tagName + "." + e.className)"""
    )


def test_hostile_names_and_labels_are_shown_as_text(hostile, path, visit):
    rows, model = hostile
    model.report(path, rows, title=TARGET, positive=HOSTILE[0])
    page = visit(path)
    assert page.title() == page.inner_text("h1") == TARGET
    assert page.inner_text(".positive") == HOSTILE[0]
    for label in HOSTILE:
        assert f"{COLUMN} = {label}" in page.inner_text("#tree")
        assert f"{COLUMN} = {label}" in page.text_content("#segments")
        assert label in page.inner_text(".confusion")
    assert COLUMN in page.inner_text("#ranking")
    assert page.text_content("#sql pre") == model.to_sql("new_rows")
    assert page.locator("script, img, u, marquee").count() == 0
    assert page.locator("svg").count() == 3
    assert clipped(visit(path, width=360)) == []


def test_a_large_tree_unfolds_in_view_and_prints_whole(path, visit):
    sqlsplit.CART(max_depth=6).fit("tests/data/adult.csv.gz", "class", exclude="fold").report(path)
    for width in (1200, 360):
        page = visit(path, width)
        nodes, visible = page.locator("li .node"), page.locator("li .node:visible")
        shown = visible.count()
        assert shown <= 31 < nodes.count()
        page.locator(".unfold:visible").first.click()
        assert visible.count() == shown + 2
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert clipped(page) == []
    page = visit(path, 700)
    page.emulate_media(media="print")
    assert visible.count() == nodes.count()
    assert page.locator("#sql pre").evaluate("pre => 0 < pre.scrollHeight && pre.scrollHeight <= pre.clientHeight")
    assert clipped(page) == []


def test_a_cut_list_of_categories_opens_by_keyboard_and_on_paper(path, visit):
    rows = pd.DataFrame({"town": [f"town{n:02}" for n in range(30)] * 2, "y": [True, False] * 30})
    sqlsplit.CART(prune=None).fit(rows, "y").report(path)
    page = visit(path)
    assert "town28" not in page.inner_text("#tree")
    for fold in page.locator("#tree .more summary").all():
        fold.press("Enter")
    assert all(town in page.inner_text("#tree") for town in rows.town)
    page = visit(path)
    page.emulate_media(media="print")
    assert all(town in page.inner_text("#tree") for town in rows.town)


def test_moving_the_cutoff_shows_what_predict_would_reach(con, noisy, path, visit):
    model = sqlsplit.CART(prune=None, max_depth=3).fit(con.sql("FROM noisy WHERE noise < 99"), "y", exclude="answer")
    test = con.sql("FROM noisy WHERE noise >= 50")
    model.report(path, test=test)
    page, seen = visit(path), set()
    page.locator(".slider input").first.click()
    for _ in range(3):
        cutoff, rows, precision, recall = page.locator(".slider b:visible").all_inner_texts()
        scored = model.predict(test, cutoff=float(cutoff)).df()
        reached, positive = scored.prediction == "yes", scored.y == "yes"
        assert (rows, precision, recall) == (
            str(reached.sum()),
            f"{positive[reached].mean():.1%}",
            f"{reached[positive].mean():.1%}",
        )
        seen.add(rows)
        page.keyboard.press("ArrowRight")
    assert len(seen) == 3


def test_bars_show_the_class_shares(path, visit):
    sqlsplit.ID3().fit("warehouse/seeds/buyers.csv", "buyer").report(path)
    root = visit(path).locator(".shares").first
    widths = [part.bounding_box()["width"] / root.bounding_box()["width"] for part in root.locator("i").all()]
    assert widths == pytest.approx([5 / 14, 9 / 14], abs=0.01)


def test_notebook_drawings_show_text_and_style_only_themselves(hostile, path, visit):
    rows, model = hostile
    path.write_text(
        f"<!DOCTYPE html><meta charset=utf-8>{model._repr_html_()}{model.evaluate(rows)._repr_html_()}", "utf-8"
    )
    page = visit(path)
    for label in HOSTILE:
        assert label in page.inner_text(".tree")
        assert label in page.inner_text(".confusion")
    assert page.locator("script, img, u, marquee").count() == 0
    unscoped = page.evaluate(
        r"""[...document.styleSheets].flatMap(sheet => [...sheet.cssRules])
            .flatMap(rule => rule.selectorText ? [rule] : [...rule.cssRules])
            .flatMap(rule => rule.selectorText.replace(/\(.*?\)/g, "").split(", "))
            .filter(selector => !/^(main)?\.sqlsplit\b/.test(selector))"""
    )
    assert unscoped == []
