"""SQL that turns the text in a file's cell into its value."""

import re
import unicodedata
from collections.abc import Sequence

from sqlglot import exp

from sqlsplit.io.files import File
from sqlsplit.io.output import FORMULA
from sqlsplit.schema.columns import Column
from sqlsplit.sql import Expr, cast, sql, text

MISSING = r"n/?a|n\.a\.|#n/a|<na>|-?nan|nat|null|none|nil|\\N|\?|--?|[.–—]"
"""Marks that mean a missing value among numbers and dates. Among words they are values, as NA may be a country."""

_CLOCKS = (" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def tidy(cell: Expr) -> Expr:
    """The cell in one Unicode form, without spaces or tabs around it or the apostrophe that guards a formula."""
    # Without a list of characters, trim takes off every kind of space but no tab, and is much faster.
    trimmed = "CASE WHEN contains($cell, chr(9)) THEN trim(trim($cell, chr(9) || ' ')) ELSE trim($cell) END"
    return _replace(sql(f"nfc_normalize({trimmed})", cell=cell.copy()), f"^'{FORMULA}", r"\1")


def bare(cell: Expr, file: File) -> Expr:
    """The cell with a plain minus sign, and without the units that `strip` names."""
    cell = sql("replace($cell, '−', '-')", cell=cell.copy())
    if file.accounting:
        cell = _replace(cell, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
    if file.strip:
        units = "|".join(map(_literally, file.strip))
        cell = _replace(cell, rf"^([-+]?)(?:{units})\p{{Zs}}*([-+]?[.,]?\d)", r"\1\2")
        cell = _replace(cell, rf"(\d)\p{{Zs}}*(?:{units})$", r"\1")
    return cell


def blanks(file: File) -> list[Expr]:
    """What is missing in every column."""
    return [text(mark) for mark in ("", *file.missing)]


def without_marks(cell: Expr, marks: Sequence[Expr]) -> Expr:
    for mark in marks:
        cell = sql("NULLIF($cell, $mark)", cell=cell, mark=mark)
    return cell


def without_missing(cell: Expr) -> Expr:
    return sql("CASE WHEN NOT regexp_full_match($cell, $marks, 'i') THEN $cell END", cell=cell, marks=text(MISSING))


def thousands_mark(file: File) -> str:
    """A regular expression for the mark. Spreadsheets put no-break spaces where people type plain ones."""
    return r"\p{Zs}" if file.thousands == " " else re.escape(file.thousands or "")


def date_formats(file: File) -> dict[str, list[str]]:
    """Formats for `strptime`, by the type that they give. The format of a date also serves for dates with a time."""
    if not (stated := file.date_format):
        return {}
    if re.search("%[zZ]", stated):
        return {"TIMESTAMP WITH TIME ZONE": [stated]}
    if not re.search("%-?[HIMSTXc]", stated):
        return {"DATE": [stated], "TIMESTAMP": [stated + clock for clock in _CLOCKS]}
    return {"TIMESTAMP" if re.search("%-?[bBcdjmxyY]", stated) else "TIME": [stated]}


def as_moment(cell: Expr, formats: Sequence[str]) -> Expr:
    return sql("try_strptime($cell, [$formats])", cell=cell, formats=[text(each) for each in formats])


def converted(cell: Expr, to: Column, file: File) -> Expr:
    if to.is_number and file.thousands:
        cell = sql("regexp_replace($cell, $mark, '', 'g')", cell=cell, mark=text(thousands_mark(file)))
    if to.is_number and file.decimal == ",":
        cell = sql("replace($cell, ',', '.')", cell=cell)
    if to.is_moment and file.date_format:
        stated = as_moment(cell.copy(), [each for formats in date_formats(file).values() for each in formats])
        return sql("coalesce($stated, $standard)", stated=cast(stated, to.type), standard=cast(cell, to.type))
    return cell if to.type == "VARCHAR" else cast(cell, to.type)


def spelt_as_learned(raw: Expr, cleaned: Expr, categories: Sequence[str]) -> Expr:
    """The cell as the model spells that category.

    A model that learned from a table may know a category with the very spaces or accents that `tidy` changes.
    """
    tidied = {name: unicodedata.normalize("NFC", name).strip(" \t") for name in categories}
    odd = [name for name in categories if tidied[name] != name]
    cases = [exp.If(this=text(tidied[name]), true=text(name)) for name in odd if tidied[name] not in tidied]
    respelt = exp.Case(this=cleaned, ifs=cases, default=cleaned.copy()) if cases else cleaned
    template = "CASE WHEN $raw IN ($odd) THEN $raw ELSE $respelt END"
    return sql(template, raw=raw, odd=[text(name) for name in odd], respelt=respelt) if odd else cleaned


def _replace(cell: Expr, pattern: str, by: str) -> Expr:
    return sql("regexp_replace($cell, $pattern, $by)", cell=cell, pattern=text(pattern), by=text(by))


def _literally(unit: str) -> str:
    return re.escape(unicodedata.normalize("NFC", unit).strip())
