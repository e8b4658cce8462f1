"""A file as people really save it gives the clean file's result, or a message with the option that does."""

import ast
import dataclasses
import datetime as dt
import gzip
import json
import re
import sys
import unicodedata

import openpyxl
import pytest

import sqlsplit
from sqlsplit import File, SqlsplitError

HEADER = ["town", "zip", "price", "size", "sold_on", "bought"]
ROWS = [
    [
        ["Liège", "NA", "Bad Ems"][n % 3],
        f"0050{n % 2}",
        1000.25 + 130 * n,
        None if n == 5 else 3 * n % 7,
        dt.date(2024, 1 + n % 12, 1 + n % 5),
        "yes" if (n > 11) != (n % 3 == 0) else "no",
    ]
    for n in range(24)
]
LEARNER = sqlsplit.CART(prune=None, min_samples_leaf=1)


def lines(separator=",", cell=str):
    return "".join(separator.join("" if v is None else cell(v) for v in row) + "\n" for row in [HEADER, *ROWS])


def prices(spell):
    return lambda value: spell(value) if isinstance(value, float) else str(value)


def dates(pattern):
    return lambda value: value.strftime(pattern) if isinstance(value, dt.date) else str(value)


CLEAN = lines()
TOP, _, BODY = CLEAN.partition("\n")
RECORDS = "".join(json.dumps(dict(zip(HEADER, row, strict=True)), default=str) + "\n" for row in ROWS)


@pytest.fixture
def write(tmp_path):
    def write(content, name="rows.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("clean") / "clean.csv"
    path.write_text(CLEAN, encoding="utf-8")
    return LEARNER.fit(path, "bought")


def assert_reads_as_clean(source, model):
    """A fit sees the same types, categories and first split, and scoring sees the same values."""
    learned = sqlsplit.CART(prune=None, max_depth=1).fit(source, "bought")
    assert learned._ensemble.features == model._ensemble.features
    assert learned.nodes().condition[1] == model.nodes().condition[1]
    assert model.predict(source).select(*HEADER, "prediction").fetchall() == [(*row, row[-1]) for row in ROWS]


SAME = {
    "clean.csv": CLEAN,
    "semicolons.csv": lines(";"),
    "bars.txt": lines("|"),
    "tabs.tsv": lines("\t"),
    "sep line.csv": "sep=^\n" + lines("^"),
    "sep line from Excel.csv": "\ufeffsep=;\r\n" + lines(";").replace("\n", "\r\n"),
    **{
        f"written by R {n}.csv": lines(mark, lambda v: f'"{v}"' if isinstance(v, str) else str(v))
        for n, mark in enumerate(";\t|")
    },
    "tabs beside values.csv": lines(cell=lambda value: f"\t{value}\u00a0"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "crlf then lf.csv": CLEAN.replace("\n", "\r\n", 8),
    "lf then crlf.csv": lines(cell=lambda value: f'"{value}"').replace("\n", "\r\n").replace("\r", "", 3),
    "no final line end.csv": CLEAN.rstrip(),
    "bom.csv": "\ufeff" + CLEAN,
    "quoted.csv": lines(cell=lambda value: f'"{value}"'),
    "spaces.csv": lines(cell=lambda value: f" {value} "),
    "empty rows.csv": f"{TOP}\n\n  \n{BODY},,,,,\n\n",
    "empty first line.csv": "\n" + CLEAN,
    "trailing separator.csv": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows.csv": f"{TOP}\n" + BODY.replace("\n", ",\n"),
    "trailing separator in header.csv": f"{TOP},\n{BODY}",
    "exponents.csv": lines(cell=prices(lambda price: f"{price:.8E}")),
    "one separate accent.csv": CLEAN.replace("Liège", unicodedata.normalize("NFD", "Liège"), 1),
    "missing mark.csv": CLEAN.replace(",,", ",n/a,"),
    "UPPER.CSV": CLEAN,
    "PACKED.CSV.GZ": gzip.compress(CLEAN.encode()),
    "packed.tsv.gz": gzip.compress(lines("\t").encode()),
    "it's a folder [1] (copy)/rows [2].csv": CLEAN,
    "records.jsonl": RECORDS,
    "bom.jsonl": "\ufeff" + RECORDS,
    "missing mark.jsonl": RECORDS.replace("null", '"?"'),
    "packed.ndjson.gz": gzip.compress(RECORDS.encode()),
    "array.json": f"[{','.join(RECORDS.splitlines())}]",
}


@pytest.mark.parametrize("name", SAME)
def test_other_forms_read_as_the_clean_file(name, write, model):
    assert_reads_as_clean(write(SAME[name], name), model)


SETTLED = {
    "title.csv": ("Sales\n\n" + CLEAN, "skip", {"skip": 2}),
    "padded title.csv": ("Sales,,,,,\n" + CLEAN, "skip", {"skip": 1}),
    "title and semicolons.csv": ("Sales\n" + lines(";"), "skip", {"skip": 1}),
    "units.csv": (f"{TOP}\n,,EUR,m²,,\n{BODY}", "skip_units", {"skip_units": 1}),
    "totals.csv": (CLEAN + "Total,,59886,70,,\n", "skip_footer", {"skip_footer": 1}),
    "note.csv": (CLEAN + "\nSource: our books\n", "skip_footer", {"skip_footer": 1}),
    "decimal commas.csv": (lines(";", prices(lambda p: str(p).replace(".", ","))), "decimal", {"decimal": ","}),
    "thousands.csv": (lines(cell=prices(lambda p: f'"{p:,}"')), "thousands", {"thousands": ","}),
    "thousands points.csv": (
        lines(";", prices(lambda p: f"{p:,}".translate(str.maketrans(",.", ".,")))),
        "thousands",
        {"thousands": ".", "decimal": ","},
    ),
    "thousands spaces.csv": (
        lines(cell=prices(lambda p: f"{p:,}".replace(",", "\u00a0"))),
        "thousands",
        {"thousands": " "},
    ),
    "units in cells.csv": (lines(cell=prices(lambda p: f"{p}\u00a0m²")), "strip", {"strip": "m²"}),
    "one percent sign.csv": (CLEAN.replace("1000.25", "1000.25%"), "strip", {"strip": "%"}),
    "currency.csv": (lines(cell=prices(lambda p: f'"${p:,}"')), "strip", {"strip": ["$", "€"], "thousands": ","}),
    "currency code.jsonl": (re.sub(r"(\d+\.25)", r'"USD \1"', RECORDS), "strip", {"strip": "USD"}),
    "stray word.csv": (CLEAN.replace(",,", ",unknown,"), "missing", {"missing": "unknown"}),
    "stray word.jsonl": (RECORDS.replace("null", '"unknown"'), "missing", {"missing": ["unknown"]}),
    "day first.csv": (lines(cell=dates("%d/%m/%Y")), "date_format", {"date_format": "%d/%m/%Y"}),
    "short years.csv": (lines(cell=dates("%m-%d-%y")), "date_format", {"date_format": "%m-%d-%y"}),
    "day first.jsonl": (re.sub(r"2024-(..)-(..)", r"\2-\1-2024", RECORDS), "date_format", {"date_format": "%d-%m-%Y"}),
    "windows.csv": (CLEAN.encode("cp1252"), "encoding", {"encoding": "cp1252"}),
    "wide.csv.gz": (gzip.compress(CLEAN.encode("utf-16")), "encoding", {"encoding": "utf-16"}),
    "some lone carriage returns.csv": (CLEAN.replace("\n", "\r", 5), "encoding", {"encoding": "utf-8"}),
    "duplicate names.csv": (CLEAN.replace("zip", "Price"), "names", {"names": HEADER}),
    "rows.dat": (lines("^"), "delimiter", {"delimiter": "^"}),
}


@pytest.mark.parametrize("name", SETTLED)
def test_an_ambiguous_file_names_the_option_that_settles_it(name, write, model):
    content, option, settled = SETTLED[name]
    path = write(content, name)
    with pytest.raises(SqlsplitError, match=rf"File\(path, {option}=.* or --{option.replace('_', '-')}"):
        LEARNER.fit(path, "bought")
    assert_reads_as_clean(File(path, **settled), model)


@pytest.fixture
def stump(write):
    return LEARNER.fit(write("x,y\n1,a\n2,a\n3,b\n", "stump.csv"), "y")


def values(stump, source, column="v"):
    return [value for (value,) in stump.predict(source).select(column).fetchall()]


STRAY_QUOTES = ['"3,b\n4,a', '3,"b\n4,a', '3,b,"c\n4,a', '3,"b\n4,"a"', '3,"b" c']


@pytest.mark.parametrize("row", ["3", "3,b,c", "3,b,c,d,e", "3,b,,d", *STRAY_QUOTES])
@pytest.mark.parametrize(("before", "end"), [(2, "\n"), (30_000, "\n"), (5000, "\r\n")])
def test_no_broken_row_is_dropped(row, before, end, write, stump):
    path = write("x,y\n" + f"1,a{end}" * before + row + "\n")
    with pytest.raises(SqlsplitError, match=r"as many fields|quote is not closed"):
        stump.predict(path)


@pytest.mark.parametrize("late", ["b", '"b\n7,c"'])
def test_a_file_that_threads_share_keeps_its_rows_in_order(late, write, stump, con):
    con.execute("SET threads = 2")
    rows = [f"{n},{late if n == 9_000 else 'a' * 1_000}\n" for n in range(10_000)]
    scored = stump.predict(write("x,y\n" + "".join(rows)), con=con)
    assert [x for (x,) in scored.select("x").fetchall()] == list(range(10_000))


@pytest.mark.parametrize("row", STRAY_QUOTES)
@pytest.mark.parametrize("options", [{"pad_rows": True}, {"skip_footer": 1}], ids=str)
def test_no_option_hides_a_stray_quote(row, options, write, stump):
    with pytest.raises(SqlsplitError, match="quote is not closed"):
        stump.predict(File(write("x,y\n" + "1,a\n" * 5000 + row + "\n"), **options))


def test_short_rows_can_be_padded_and_quotes_read_as_text(write, stump):
    assert values(stump, File(write("x,v\n1\n2,a\n"), pad_rows=True)) == [None, "a"]
    assert values(stump, File(write('x\tv\n1\t"a\n2\tb\n', "q.tsv"), quote="")) == ['"a', "b"]


def test_a_file_without_a_header_keeps_its_first_row(write, stump):
    assert values(stump, File(write("1,a\n2,b\n"), header=False, names=["x", "v"])) == ["a", "b"]


@pytest.mark.parametrize("content", ["1,a\n2,b\n", "NA,a\n2,a\n", "2023,2024\n2,b\n"])
def test_names_replace_no_line_that_looks_like_data(content, write, stump):
    file = File(write(content), names=["x", "v"])
    with pytest.raises(SqlsplitError, match=r"header=False\) or --no-header.*header=True"):
        stump.predict(file)
    assert values(stump, dataclasses.replace(file, header=True), "x") == [2]


def test_a_sep_line_may_also_be_skipped(write, model):
    assert_reads_as_clean(File(write("sep=;\n" + lines(";")), skip=1), model)


@pytest.mark.parametrize(
    "content",
    ["x,v\n1,a;b;c\n", 'x,v,"p;q;r"\n1,a;b;c,"s;t;u"\n', 'x,v,size (")\n1,a;b;c,5"\n', "x|v|w, km\n1|a;b;c|2,5\n"],
)
def test_marks_inside_values_are_not_taken_for_the_delimiter(content, write, stump):
    assert values(stump, write(content)) == ["a;b;c"]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_quoted_separators_and_line_breaks_are_text(end, write, stump):
    path = write(end.join(["x,v", '1,"a,b"', '2,"c\nd"', '3,"say ""e"""', "4,# f", ""]))
    assert values(stump, path) == ["a,b", "c\nd", 'say "e"', "# f"]


def test_a_line_break_in_the_header_loses_no_rows(write, stump):
    assert values(stump, write('x,"v\nw"\r\n1,a\r\n2,b\r\n'), "x") == [1, 2]


def test_a_comma_in_a_name_does_not_hide_the_semicolons(write, stump):
    assert stump.predict(write("x;distance, km\n1;2\n3;4\n")).columns[:2] == ["x", "distance, km"]


@pytest.mark.parametrize(("late", "first", "last"), [("2.6", 7.0, 2.6), ("00501", "7", "00501"), ("?", 7, None)])
def test_a_type_that_shows_late(late, first, last, write, stump):
    found = values(stump, write("x,v\n" + "1,7\n" * 30_000 + f"1,{late}\n"))
    assert (found[0], found[-1]) == (first, last)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["NA", "?", "EU"], ["NA", "?", "EU"]),
        (["NA", "?", "-inf", "1"], [None, None, float("-inf"), 1.0]),
        (["T", "F"], ["T", "F"]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["9007199254740993", str(10**30 + 1)], [9007199254740993, 10**30 + 1]),
        (["0.12345678", "0.12345679", "1_000"], ["0.12345678", "0.12345679", "1_000"]),
        (["2024-01-02", "2024-01-02 03:04"], [dt.datetime(2024, 1, 2), dt.datetime(2024, 1, 2, 3, 4)]),
        (["10:30", "23:59:59"], [dt.time(10, 30), dt.time(23, 59, 59)]),
        (["total", "partial"], ["total", "partial"]),
    ],
)
def test_cells_keep_their_meaning(cells, expected, write, stump):
    assert values(stump, write("x,v\n" + "".join(f"1,{cell}\n" for cell in cells))) == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["-$5", "$-6.5", "$ 7"], [-5, -6.5, 7]),
        (["5 kg", "6.5kg", "7", "8"], [5, 6.5, 7, 8]),
        (["1 200,5 €", "−3 €", "4 €"], [1200.5, -3, 4]),
        (["1,000.25", "2,000.5"], [1000.25, 2000.5]),
        (["1.000,25", "2.000,5"], [1000.25, 2000.5]),
        (["1'000", "1'000'000"], [1000, 10**6]),
        (["1.000.000", "2.000"], [10**6, 2000]),
        (["(5)", "6-", "7", "8", "-"], [-5, -6, 7, 8, None]),
        (["($1,200.50)", "$3", "$4", "$5"], [-1200.5, 3, 4, 5]),
        (["31.01.24"], [dt.date(2024, 1, 31)]),
        (["1/31/2024", "2/1/2024 9:30 PM"], [dt.datetime(2024, 1, 31), dt.datetime(2024, 2, 1, 21, 30)]),
        (["31/01/2024 09:30:15"], [dt.datetime(2024, 1, 31, 9, 30, 15)]),
        (["March 5, 2024"], [dt.date(2024, 3, 5)]),
        (["5-Mar-24"], [dt.date(2024, 3, 5)]),
        (["05MAR2024"], [dt.date(2024, 3, 5)]),
        (["2024-Mar-05"], [dt.date(2024, 3, 5)]),
        *(([month], [dt.date(2011, 12, 1)]) for month in ["Dec-2011", "Dec-11", "December 2011", "12/2011", "2011-12"]),
        (["2024.03.05"], [dt.date(2024, 3, 5)]),
        (["9:30 PM", "12:05 AM"], [dt.time(21, 30), dt.time(0, 5)]),
    ],
    ids=lambda values: str(values[0]),
)
def test_following_the_messages_gives_the_values(cells, expected, write, stump):
    file = File(write("x\tv\n" + "".join(f"{n % 2}\t{cell}\n" for n, cell in enumerate(cells)), "rows.tsv"))
    for _ in range(3):
        try:
            sqlsplit.rank(file, "x", features="v")
            break
        except SqlsplitError as error:
            advice = re.findall(r"File\(path, (\w+)=(.+?)\) or", str(error))
            file = dataclasses.replace(file, **{name: ast.literal_eval(value) for name, value in advice})
    assert values(stump, file) == expected


def test_a_date_that_reads_both_ways_is_offered_both(write):
    with pytest.raises(SqlsplitError, match=r"'%d/%m/%Y'; if the month comes first, '%m/%d/%Y'"):
        LEARNER.fit(write("v,y\n1/2/2024,a\n3/4/2024,b\n"), "y")


def test_units_come_off_numbers_only(write, stump):
    file = File(write("x,v\n3 m,5 m\n−1m,beam\n"), strip="m")
    assert stump.predict(file).select("x, v").fetchall() == [(3, "5 m"), (-1, "beam")]


def test_a_missing_mark_holds_for_numbers_in_json(write, stump):
    path = write('{"x": 1, "v": -999}\n{"x": 1, "v": 2}\n', "rows.jsonl")
    assert values(stump, File(path, missing=[-999, "unknown"])) == [None, 2]


def test_a_missing_mark_is_found_among_numbers_like_it(write, stump):
    assert values(stump, File(write("x,v\n1,-99.5000\n1,-9999.0000\n"), missing="-9999.0000")) == [-99.5, None]


def test_a_repeated_header_is_named(write):
    with pytest.raises(SqlsplitError, match="header is repeated"):
        LEARNER.fit(write(CLEAN + CLEAN), "bought")


def test_serial_numbers_are_not_scored_as_dates(write):
    model = LEARNER.fit(write("v,y\n2024-01-01,a\n2024-02-01,b\n"), "y")
    with pytest.raises(SqlsplitError, match=r"'45292'.*serial number"):
        model.predict(write("v\n45292\n"))
    assert values(model, File(write("v\n20240201\n"), date_format="%Y%m%d"), "prediction") == ["b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines(cell=prices(lambda price: f"{price} €")), "with a unit"),
        (lines(cell=prices(lambda price: f"${price}")), "with a unit"),
        (lines(";", prices(lambda price: f"{int(price):,}".replace(",", "."))), "thousands separator"),
        (CLEAN.replace("1000.25", "about 1000"), "'about 1000' among numbers"),
    ],
    ids=["unit", "currency", "grouped", "word"],
)
def test_spoiled_numbers_stop_a_fit_only_as_a_feature(content, message, write):
    path = write(content)
    with pytest.raises(SqlsplitError, match=f"'price'.*{message}.*categorical"):
        LEARNER.fit(path, "bought")
    with pytest.raises(SqlsplitError, match=message):
        LEARNER.fit(path, "bought", weight="price")
    assert "price" not in LEARNER.fit(path, "bought", exclude="price").features
    assert "price" in LEARNER.fit(path, "bought", categorical="PRICE").features
    assert LEARNER.fit(File(path, text="price"), "bought", features="price").depth > 0


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd"],
        ["36 months", "60 months"],
        ["Marketing 10", "Junior 18"],
        [f"PC {n}" if n % 4 == 0 else 100 + n for n in range(80)],
    ],
)
def test_codes_and_bands_are_plain_categories(cells, write):
    path = write("v,y\n" + "".join(f"{cell},{'ab'[n % 2]}\n" for n, cell in enumerate(cells)) * 4)
    assert LEARNER.fit(path, "y").evaluate(path).accuracy == 1


def test_labels_that_differ_in_case_are_pointed_out(write):
    model = LEARNER.fit(write(CLEAN.replace("yes", "Yes", 1)), "BOUGHT")
    assert any("'Yes', 'yes'" in notice and "letter case" in notice for notice in model.notices)


def test_a_scored_file_is_read_as_the_models_types(write, stump):
    codes = LEARNER.fit(write("v,y\n1.10,a\n1.1,b\nA,c\nB,c\nC,c\n"), "y")
    assert values(codes, write("V\n1.10\n1.1\n"), "prediction") == ["a", "b"]
    assert values(stump, write("x\n2.4\n2.6\n003\nNA\n"), "prediction") == ["a", "b", "b", "a"]
    assert values(stump, write("x,v\n,1\n"), "prediction") == ["a"]


def test_a_scored_file_matches_categories_learned_with_spaces(write, con):
    model = LEARNER.fit(con.sql("FROM (VALUES (' red', 'a'), (' blue', 'b'), (' blue', 'b')) AS t(v, y)"), "y")
    assert values(model, write("x,v\n1, red\n2,red\n3, blue\n"), "prediction") == ["a", "a", "b"]


@pytest.mark.parametrize("bad", ["three", '"2,5"', "3 kg"])
def test_a_bad_value_stops_predict_at_once(bad, write, stump):
    with pytest.raises(SqlsplitError, match=f"'x' holds '{bad.strip(chr(34))}'"):
        stump.predict(write("x,v\n" + "1,a\n" * 30_000 + f"{bad},a\n"))


def test_files_are_matched_by_column_name(write, tmp_path, stump):
    write("x,v\n1,a\n", "parts/year=2023/a.csv")
    write("v;x;w\nb;3;1\n", "parts/year=2024/b.csv")
    for source in (tmp_path / "parts", f"{tmp_path}/parts/*/*.csv"):
        found = stump.predict(source).select("x, v, w, year, prediction").order("x").fetchall()
        assert found == [(1, "a", None, 2023, "a"), (3, "b", 1, 2024, "b")]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_workbooks(tmp_path, model, caplog):
    path = workbook(tmp_path / "Book.XLSX", plain=[HEADER, *ROWS], titled=[["Sales"], [], HEADER, *ROWS, ["Total"]])
    assert_reads_as_clean(path, model)
    assert "first of the sheets" in caplog.text
    with pytest.raises(SqlsplitError, match="skip"):
        model.predict(File(path, sheet="titled"))
    assert_reads_as_clean(File(path, sheet="titled", skip=2, skip_footer=1), model)
    with pytest.raises(SqlsplitError, match="Did you mean 'titled'"):
        model.predict(File(path, sheet="title"))


@pytest.mark.parametrize(
    ("number", "shown_as", "expected"),
    [
        (45292, "dd/mm/yyyy", dt.date(2024, 1, 1)),
        (45292.75, "m/d/yy h:mm", dt.datetime(2024, 1, 1, 18)),
        (0.25, "h:mm AM/PM", dt.time(6)),
        (1.25, "[h]:mm:ss", 30),
        (501, "00000", "00501"),
        (0.15, "0%", 0.15),
        (45292, "General", 45292),
    ],
)
def test_a_workbooks_formats_say_what_its_numbers_are(number, shown_as, expected, tmp_path, stump):
    book = openpyxl.Workbook()
    book.active.append(["x", "v"])
    book.active.append([1, number])
    book.active["B2"].number_format = shown_as
    book.save(tmp_path / "book.xlsx")
    assert values(stump, tmp_path / "book.xlsx") == [expected]


def test_a_formula_that_was_never_computed_is_pointed_out(tmp_path, stump, caplog):
    assert values(stump, workbook(tmp_path / "plain.xlsx", rows=[["x", "v"], [1, None]])) == [None]
    assert "formulas" not in caplog.text
    assert values(stump, workbook(tmp_path / "sums.xlsx", rows=[["x", "v"], [1, "=A2+1"]])) == [None]
    assert "formulas with no value" in caplog.text


def test_a_workbook_without_openpyxl_names_the_extra(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(SqlsplitError, match=r"sqlsplit\[xlsx\]"):
        LEARNER.fit(write("", "book.xlsx"), "y")


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.jsonl", "a.parquet", "a.xlsx"])
@pytest.mark.parametrize("content", [b"", b"\n\n", bytes(range(256))], ids=["empty", "blank", "binary"])
def test_a_file_that_holds_no_table_is_refused(name, content, write):
    with pytest.raises(SqlsplitError, match=re.escape(name)):
        LEARNER.fit(write(content, name), "y")


def test_a_compressed_file_that_is_cut_short_is_refused(write, stump):
    packed = gzip.compress(("x\n" + "".join(f"{n}\n" for n in range(50_000))).encode())
    with pytest.raises(SqlsplitError, match=r"cut\.csv\.gz"):
        stump.predict(write(packed[: len(packed) // 2], "cut.csv.gz"))


@pytest.mark.parametrize(
    "options",
    [{"skip": -1}, {"decimal": ";"}, {"thousands": "."}, {"sheet": "a"}, {"encoding": "utf-9"}, {"text": "colour"},
     {"names": ["a"]}, {"date_format": "%Q"}, {"delimiter": "\n"}, {"skip": 99}, {"skip": "1"}],
    ids=str,
)  # fmt: skip
def test_a_wrong_option_is_refused(options, write):
    with pytest.raises(SqlsplitError):
        LEARNER.fit(File(write(CLEAN), **options), "bought")
