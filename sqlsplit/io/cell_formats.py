"""Counts the cells of each format, such as whole number, date or word, in every column of a text file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlsplit.backends import Backend
from sqlsplit.io import cells
from sqlsplit.io.files import File
from sqlsplit.sql import Expr, column, constant, sql, text

_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_DAY = r"\d{4}(-\d\d?-|/\d\d?/)\d\d?"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(r?uary|ch|il|e|y|ust|t|t?ember|ober)?"
_YEAR = r"(19|20)\d\d"
_AMOUNT = r"[-+]?\d(?:[\d.,]|['\x{2019}\p{Zs}]\d{3})*"
_CURRENCY = r"([A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)\p{Zs}*"

# Each distinct value is classified once. Long decimals are nearly all distinct, so they are grouped by their start.
_SURVEY = """
    WITH cells AS (SELECT UNNEST($places) AS place, UNNEST($cells) AS raw FROM $source),
    uniques AS (
        SELECT place, min(raw) AS raw, count(*) AS uses FROM cells
        GROUP BY place, CASE
            WHEN strlen(raw) < 7 OR raw >= ':' OR raw IN ($marks) THEN raw
            WHEN regexp_full_match(raw, '-?[0-9]+[.][0-9]{4,}(e[-+][0-9]+)?') THEN left(raw, 3) || '.0000'
            ELSE raw END
    ),
    tidied AS (SELECT *, $tidy AS cell FROM uniques),
    bared AS (SELECT *, $bare AS bare FROM tidied)
    SELECT place, $form AS form, sum(uses), count(*),
        min(cell), arg_min(bare, cell), bool_or(cell <> raw), bool_or(bare <> cell)
    FROM bared WHERE cell IS NOT NULL GROUP BY place, form
"""


@dataclass(frozen=True)
class Cells:
    """A column's cells of one format."""

    rows: int
    distinct: int
    example: str
    bare_example: str
    untidy: bool
    """Whether `cells.tidy` changes some."""
    adorned: bool
    """Whether `cells.bare` changes some."""


Formats = dict[str, Cells]
"""A column's cells by format. A format in capitals is a SQL type, and one in lower case cannot be cast as it is."""


def survey(backend: Backend, table: Expr, names: Sequence[str], file: File) -> dict[str, Formats]:
    query = sql(
        _SURVEY,
        places=exp.Array(expressions=[constant(place) for place in range(len(names))]),
        cells=exp.Array(expressions=[column(name) for name in names]),
        marks=cells.blanks(file),
        tidy=cells.tidy(sql("raw")),
        bare=cells.bare(sql("cell"), file),
        form=_format(file),
        source=table,
    )
    found: dict[str, Formats] = {name: {} for name in names}
    for place, form, *seen in backend.fetch_apart(query) if names else ():
        found[names[place]][form] = Cells(*seen)
    return found


def _patterns(file: File) -> dict[str, str]:
    """A regular expression for each format. A cell has the first format that matches."""
    point, mark = re.escape(file.decimal or "."), cells.thousands_mark(file)
    grouped = rf"|[1-9]\d{{0,2}}({mark}\d{{2,3}}){{0,4}}{mark}\d{{3}}" if mark else ""
    return {
        "BIGINT": rf"[-+]?(0|[1-9]\d{{0,17}}{grouped})",
        "HUGEINT": r"[-+]?[1-9]\d{18,37}",
        "code": r"\d+",
        **({} if file.decimal or file.delimiter != ";" else {"grouped or decimal": r"-?[1-9]\d{0,2}\.\d{3}"}),
        "DOUBLE": rf"(?i)[-+]?(((\d+{grouped})({point}\d*)?|{point}\d+)(e[-+]?\d+)?|inf|infinity)",
        "missing": f"(?i){cells.MISSING}",
        "BOOLEAN": "(?i)true|false",
        "DATE": _DAY,
        "TIMESTAMP": f"{_DAY}[ T]{_CLOCK}",
        "TIMESTAMP WITH TIME ZONE": rf"{_DAY}[ T]{_CLOCK}(Z| UTC|[-+]\d\d(:?\d\d)?)",
        "TIME": _CLOCK,
        "other date": rf"(?i)(\d\d?[-/.]\d\d?[-/.]|\d\d?[-/. ]*{_MONTH}[-/., ]*|{_MONTH}[-/. ]+\d\d?[-/, ]+)"
        rf"(\d\d)?\d\d([ T,].*)?|{_YEAR}(\.[01]\d\.|[-/ ]{_MONTH}[-/ ])[0-3]?\d( .*)?",
        "month": rf"(?i){_MONTH}[-/., ]*(\d\d|{_YEAR})|\d\d(\d\d)?[-/ ]{_MONTH}|"
        rf"(0?[1-9]|1[0-2])[-/]{_YEAR}|{_YEAR}[-/](0[1-9]|1[0-2])",
        "other time": r"(?i)\d\d?:\d\d(:\d\d)? ?[ap]m",
        "other number": r"[-+]?(\d+[.,]\d+([eE][-+]?\d+)?|\d{1,3}(,\d\d)*([.,'\x{2019}\p{Zs}]\d{3})+([.,]\d+)?)",
        "ordinal": r"\d+(st|nd|rd|th)",
        "accounting": rf"\(({_CURRENCY})?{_AMOUNT}\)|{_AMOUNT}-",
        "with unit": rf"-?{_CURRENCY}{_AMOUNT}|"
        rf"{_AMOUNT}(\p{{Zs}}\pL|\p{{Zs}}?[\p{{Ll}}\p{{Sc}}%°])[\pL/²³.]*",
        "total": r"(?i)(grand )?totals?:?|sum|summe|gesamt",
    }


def _format(file: File) -> Expr:
    tests = [("blank", sql("cell IN ($marks)", marks=cells.blanks(file)))]
    for form, patterns in cells.date_formats(file).items():
        tests += [(form, sql("$moment IS NOT NULL", moment=cells.as_moment(sql("bare").copy(), patterns)))]
    for form, pattern in _patterns(file).items():
        real = f" AND TRY_CAST(bare AS {form}) IS NOT NULL" if form.startswith(("DATE", "TIME")) else ""
        tests += [(form, sql(f"regexp_full_match(bare, $pattern){real}", pattern=text(pattern)))]
    return exp.Case(ifs=[exp.If(this=test, true=text(form)) for form, test in tests], default=text("word"))
