"""Writes the report file."""

import os
from collections.abc import Callable

from sqlsplit.errors import ParameterError
from sqlsplit.io.output import PathLike, write_text
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.report.findings import Findings


def check_path(path: PathLike) -> None:
    """The ending lets a browser open the file, and keeps a report from replacing data passed in its place."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path).lower().endswith((".html", ".htm")):
        raise ParameterError(f"A report needs a file name that ends in .html, not {str(path)[:200]!r}.")


def write_report(
    path: PathLike, model: Ensemble, findings: Findings, title: str | None, to_sql: Callable[[str], str]
) -> None:
    """`to_sql` gives the query that scores a named table."""
    from sqlsplit.report.pages import report_page  # Only now, as matplotlib is slow to import.

    write_text(path, report_page(model, findings, title, to_sql))
