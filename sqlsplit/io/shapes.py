"""What the cells of a text file look like, counted by column in one pass over all of them."""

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
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_AMOUNT = r"[-+]?\d(?:[\d.,]|['\x{2019}\p{Zs}]\d{3})*"
_CURRENCY = r"([A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)\p{Zs}*"

# A decimal with many digits stands for all that begin like it, so that the groups stay few.
_SURVEY = """
    WITH cells AS (SELECT UNNEST($places) AS place, UNNEST($cells) AS raw FROM $source),
    different AS (
        SELECT place, min(raw) AS raw, count(*) AS uses FROM cells
        GROUP BY place, CASE
            WHEN strlen(raw) < 7 OR raw >= ':' OR raw IN ($marks) THEN raw
            WHEN regexp_full_match(raw, '-?[0-9]+[.][0-9]{4,}(e[-+][0-9]+)?') THEN left(raw, 3) || '.0000'
            ELSE raw END
    ),
    tidied AS (SELECT *, $tidy AS cell FROM different),
    bared AS (SELECT *, $bare AS bare FROM tidied)
    SELECT place, $shape AS shape, sum(uses), count(*),
        min(cell), arg_min(bare, cell), bool_or(cell <> raw), bool_or(bare <> cell)
    FROM bared WHERE cell IS NOT NULL GROUP BY place, shape
"""


@dataclass(frozen=True)
class Seen:
    """A column's cells of one shape."""

    rows: int
    different: int
    example: str
    bare_example: str
    untidy: bool
    """Whether `cells.tidy` changes some."""
    adorned: bool
    """Whether `cells.bare` changes some."""


Shapes = dict[str, Seen]
"""By the type that the cells can have, or in lower case by why they have none."""


def survey(backend: Backend, table: Expr, names: Sequence[str], file: File) -> dict[str, Shapes]:
    query = sql(
        _SURVEY,
        places=exp.Array(expressions=[constant(place) for place in range(len(names))]),
        cells=exp.Array(expressions=[column(name) for name in names]),
        marks=cells.blanks(file),
        tidy=cells.tidy(sql("raw")),
        bare=cells.bare(sql("cell"), file),
        shape=_shape(file),
        source=table,
    )
    found: dict[str, Shapes] = {name: {} for name in names}
    for place, shape, *seen in backend.fetch_apart(query) if names else ():
        found[names[place]][shape] = Seen(*seen)
    return found


def _patterns(file: File) -> dict[str, str]:
    """The first that matches names a cell's shape."""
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
        "other date": rf"(?i)(\d\d?[-/.]\d\d?[-/.]|\d\d?[-. ]+{_MONTH}[-., ]+|{_MONTH}[. ]+\d\d?,? )"
        r"(\d\d)?\d\d([ T,].*)?|(19|20)\d\d\.[01]\d\.[0-3]\d( .*)?",
        "other time": r"(?i)\d\d?:\d\d(:\d\d)? ?[ap]m",
        "other number": r"[-+]?(\d+[.,]\d+([eE][-+]?\d+)?|\d{1,3}(,\d\d)*([.,'\x{2019}\p{Zs}]\d{3})+([.,]\d+)?)",
        "ordinal": r"\d+(st|nd|rd|th)",
        "accounting": rf"\(({_CURRENCY})?{_AMOUNT}\)|{_AMOUNT}-",
        "with unit": rf"-?{_CURRENCY}{_AMOUNT}|"
        rf"{_AMOUNT}(\p{{Zs}}\pL|\p{{Zs}}?[\p{{Ll}}\p{{Sc}}%°])[\pL/²³.]*",
        "total": r"(?i)(grand )?totals?:?|sum|summe|gesamt",
    }


def _shape(file: File) -> Expr:
    tests = [("blank", sql("cell IN ($marks)", marks=cells.blanks(file)))]
    for shape, formats in cells.date_formats(file).items():
        tests += [(shape, sql("$moment IS NOT NULL", moment=cells.as_moment(sql("bare").copy(), formats)))]
    for shape, pattern in _patterns(file).items():
        real = f" AND TRY_CAST(bare AS {shape}) IS NOT NULL" if shape.startswith(("DATE", "TIME")) else ""
        tests += [(shape, sql(f"regexp_full_match(bare, $pattern){real}", pattern=text(pattern)))]
    return exp.Case(ifs=[exp.If(this=test, true=text(shape)) for shape, test in tests], default=text("word"))
