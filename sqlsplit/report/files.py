"""Writes the report file."""

import os

from sqlsplit.api.model import Model
from sqlsplit.errors import ParameterError
from sqlsplit.io.output import PathLike, write_text
from sqlsplit.report.findings import Findings


def check_path(path: PathLike) -> None:
    """The ending lets a browser open the file, and keeps a report from replacing data passed in its place."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path).lower().endswith((".html", ".htm")):
        raise ParameterError(f"A report needs a file name that ends in .html, not {str(path)[:200]!r}.")


def write_report(path: PathLike, model: Model, findings: Findings, title: str | None, positive: object) -> None:
    from sqlsplit.report.pages import report_page  # Only now, as matplotlib is slow to import.

    write_text(path, report_page(model, findings, title, positive))
