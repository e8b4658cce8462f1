"""Prints results to standard output."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from sqlsplit.io.output import defused
from sqlsplit.views.console import aligned, for_console, printable
from sqlsplit.views.wording import figure

if TYPE_CHECKING:
    import pandas as pd


def write_for_programs() -> None:
    """SQL, CSV and JSON are UTF-8 whatever the console's encoding, as no stand-in for a character would do there."""
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]


def print_table(table: pd.DataFrame, format_: str) -> None:
    if format_ == "json":
        print_json([dict(zip(table.columns, row, strict=True)) for row in table.astype(object).itertuples(index=False)])
    elif format_ == "csv":
        write_for_programs()
        safe = table.astype(object).map(_csv_cell).rename(columns=_csv_cell)
        # Without `color`, click would take escape codes out of values that go to a file.
        click.echo(safe.to_csv(index=False, lineterminator="\n"), nl=False, color=True)
    else:
        rows = [tuple(table.columns), *table.astype(object).itertuples(index=False)]
        cells = [list(map(_cell, row)) for row in rows]
        left = [table[name].dtype.kind not in "fiu" for name in table.columns]
        click.echo(for_console("\n".join(aligned(cells, left))))


def _csv_cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return printable(defused(value)) if sys.stdout.isatty() else defused(value)


def _cell(value: object) -> str:
    if _is_missing(value):
        return ""
    return figure(value) if isinstance(value, float) else printable(str(value))


def print_json(value: object) -> None:
    write_for_programs()
    document = json.dumps(_plain(value), indent=2, ensure_ascii=False, default=str)
    # JSON itself escapes only some of the characters that steer a terminal.
    click.echo("".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in document))


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if _is_missing(value):
        return None
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def _is_missing(value: object) -> bool:
    return value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and math.isnan(value))
