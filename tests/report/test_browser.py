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


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def test_hostile_names_and_labels_are_shown_as_text(hostile, path, visit):
    rows, model = hostile
    model.report(path, rows, title=TARGET, positive=HOSTILE[0])
    page = visit(path)
    assert page.title() == page.inner_text("h1") == TARGET
    assert page.inner_text(".positive") == HOSTILE[0]
    for label in HOSTILE:
        assert f"{COLUMN} = {label}" in page.inner_text("#tree")
        assert f"{COLUMN} = {label}" in page.text_content("#rules")
        assert label in page.inner_text(".confusion")
    assert COLUMN in page.inner_text("#ranking")
    assert page.text_content("pre") == model.to_sql("new_rows")
    assert page.locator("script, img, u, marquee").count() == 0
    assert page.locator("svg").count() == 3
    assert not overflows(visit(path, width=360))


def test_a_large_tree_starts_folded_and_unfolds_on_a_click(path, visit):
    sqlsplit.CART(max_depth=6).fit("tests/data/adult.csv.gz", "class", exclude="fold").report(path)
    for width in (1200, 360):
        page = visit(path, width)
        shown = page.locator(".node:visible").count()
        assert shown <= 31 < page.locator(".node").count()
        page.locator(".unfold:visible").first.click()
        assert page.locator(".node:visible").count() == shown + 2
        assert not overflows(page)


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
