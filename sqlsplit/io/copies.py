"""Temporary copies of the files that DuckDB cannot read without a download: workbooks and other encodings."""

import csv
import datetime as dt
import gzip
import re
import shutil
import warnings
import zipfile
from pathlib import Path

from sqlsplit import feedback
from sqlsplit.backends import Backend
from sqlsplit.errors import SourceError, listing, suggest
from sqlsplit.io.files import File, option


def as_utf8(backend: Backend, path: str, encoding: str) -> str:
    """A copy in UTF-8, in which every line ends in LF."""
    opener = gzip.open if path.lower().endswith(".gz") else open
    copy = _place_for(backend, path)
    try:
        with (
            opener(path, "rt", encoding=encoding) as original,
            open(copy, "w", encoding="utf-8", newline="") as written,
        ):
            shutil.copyfileobj(original, written)
    except (LookupError, UnicodeError, OSError, EOFError) as error:
        raise SourceError(f"Cannot read {path!r} with the encoding {encoding!r}: {error}.") from error
    return copy


def sheet_as_csv(backend: Backend, path: str, file: File) -> str:
    try:
        import openpyxl
    except ImportError as error:
        raise SourceError(f"Reading {path!r} needs openpyxl: pip install 'sqlsplit[xlsx]'.") from error
    copy = _place_for(backend, path)
    try:
        # The warnings are about styles and other parts that hold no data.
        with open(path, "rb") as original, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(original, read_only=True, data_only=True)
            sheets = {sheet.title: sheet for sheet in book.worksheets if file.sheet or sheet.sheet_state == "visible"}
            sheet = sheets[_choose_sheet(list(sheets), path, file.sheet)]
            sheet.reset_dimensions()  # Some programs state too small a size.
            rows = [[_as_text(cell.value, cell.number_format, file) for cell in row] for row in sheet.iter_rows()]
        _check_formulas(path)
        width = max(map(len, rows), default=0)
        with open(copy, "w", encoding="utf-8", newline="") as written:
            csv.writer(written, lineterminator="\n").writerows(
                row + [""] * (width - len(row)) if any(row) else [] for row in rows
            )
    except (SourceError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
        raise SourceError(f"Cannot read the workbook {path!r}: {error}.") from error
    return copy


def _choose_sheet(titles: list[str], path: str, wanted: str | None) -> str:
    if wanted is None and len(titles) > 1:
        feedback.notice(f"Read the first of the sheets {listing(titles)}. For another, use {option('sheet', ...)}.")
    for title in titles:
        if wanted is None or title.casefold() == wanted.casefold():
            return title
    raise SourceError(f"{path!r} has no sheet {wanted!r}. {suggest(wanted or '', titles)}")


def _check_formulas(path: str) -> None:
    """Programs such as pandas write formulas without computing them, and openpyxl reads those as empty cells."""
    uncomputed = re.compile(rb'(?<!t="str")><f[^<]*(</f>)?(<v ?/>|<v></v>)?</c>')
    with zipfile.ZipFile(path) as book:
        if any(uncomputed.search(book.read(part)) for part in book.namelist() if part.startswith("xl/worksheets/")):
            feedback.notice(f"{path!r} has formulas with no value, which count as missing. Open it and save it again.")


def _as_text(value: object, shown_as: str | None, file: File) -> str:
    if type(value) is int and shown_as and not shown_as.strip("0"):  # A code, such as 00501.
        return str(value).zfill(len(shown_as))
    if isinstance(value, dt.timedelta):
        value = value / dt.timedelta(hours=1)
    if isinstance(value, dt.datetime) and value.time() == dt.time():
        return value.date().isoformat()
    if isinstance(value, float):
        return repr(value).replace(".", file.decimal or ".")
    return "" if value is None else str(value).replace("\r\n", "\n")


def _place_for(backend: Backend, path: str) -> str:
    """A path for the copy, in folders that are named as the file's Hive partitions."""
    folder = backend.scratch_folder().joinpath(*(part for part in Path(path).parent.parts if "=" in part))
    folder.mkdir(parents=True, exist_ok=True)
    return str(folder / "copy")
