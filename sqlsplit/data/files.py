"""Finds data files, and picks the one DuckDB call that reads them."""

import glob
import os
import re
from dataclasses import dataclass
from pathlib import Path

from sqlglot import exp

from sqlsplit.engine.sql import Expr, sql, text
from sqlsplit.errors import SourceError, suggest

_SUFFIX = re.compile(r"\.(parquet|pq|csv|tsv|txt|jsonl|ndjson|json)(\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True)
class File:
    """A source that is surely a path, never a table's name."""

    path: str | os.PathLike[str]

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def is_path(source: str | os.PathLike[str]) -> bool:
    if not isinstance(source, str):
        return True
    return bool(_SUFFIX.search(source)) or "/" in source or os.sep in source or "*" in source


def reader(path: str) -> tuple[Expr, bool]:
    """The table that the files hold, and whether its columns are untyped text."""
    paths = _matches(os.path.expanduser(path))
    suffix = _SUFFIX.search(paths[0])
    if not suffix:
        raise SourceError(f"Cannot tell the format of {paths[0]!r}: name it .parquet, .csv, .tsv or .jsonl.")
    compression = f"compression = '{'gzip' if suffix[2] else 'none'}'"
    merge = f"union_by_name = {len(paths) > 1}"
    match suffix[1].lower():
        case "parquet" | "pq":
            call = f"read_parquet($paths, {merge})"
        case "jsonl" | "ndjson" | "json":
            call = f"read_json($paths, sample_size = -1, {compression}, {merge})"
        case _:
            call = f"read_csv($paths, header = true, all_varchar = true, {compression}, {merge})"
    names = [text(name) for name in paths]
    query = sql(f"SELECT * FROM {call}", paths=names[0] if len(names) == 1 else exp.Array(expressions=names))
    return query.args["from_"].this, call.startswith("read_csv")


def named_by(path: str) -> list[str]:
    """The file itself, the Parquet files in a folder, or the files that a pattern matches."""
    if os.path.isfile(path):
        return [path]
    pattern = os.path.join(glob.escape(path), "**", "*.parquet") if os.path.isdir(path) else path
    return sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))


def _matches(path: str) -> list[str]:
    if "://" in path:
        return [path]
    if not (found := named_by(path)):
        folder = Path(path).parent
        nearby = [str(file) for file in folder.glob("*") if _SUFFIX.search(file.name)]
        raise SourceError(f"There is no file {path!r}. {suggest(path, nearby) if nearby else 'Check the path.'}")
    # DuckDB reads every path as a pattern, and a lazy result must survive a change of folder.
    return [glob.escape(os.path.abspath(name)) for name in found]
