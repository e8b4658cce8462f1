"""A data file with the options for reading it, and the files that a path stands for."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from sqlsplit import checks
from sqlsplit.errors import ParameterError, SourceError, suggest

SUFFIX = re.compile(r"\.(parquet|pq|csv|tsv|txt|jsonl|ndjson|json|xlsx|xlsm)(\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True)
class File:
    """A path, folder or pattern, and how to read what it holds. A plain path reads as `File(path)` does."""

    path: str | os.PathLike[str]
    _: KW_ONLY
    skip: int = 0
    """Lines above the header, such as a title."""
    skip_units: int = 0
    """Rows between the header and the data."""
    skip_footer: int = 0
    """Rows below the data, such as totals."""
    header: bool | None = None
    """Whether the first line names the columns. Default: it does, but `names` replace no line that looks like data."""
    names: Sequence[str] = ()
    """Column names to use in place of the header's."""
    delimiter: str | None = None
    quote: str = '"'
    pad_rows: bool = False
    """Whether a short row's last values count as missing."""
    encoding: str | None = None
    """Any of Python's codecs. Default: UTF-8."""
    sheet: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    strip: Sequence[str] = ()
    """Units and signs to take off numbers, such as "kg", "$" or "%". The numbers are not scaled."""
    accounting: bool = False
    """Whether `(5)` and `5-` are negative numbers."""
    date_format: str | None = None
    """As for `strptime`."""
    missing: Sequence[str] = ()
    """Values that are missing in every column, also in text."""
    text: Sequence[str] = ()
    """Columns to keep as text, whatever they look like."""

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise ParameterError(f"A File needs a path, not {self.path!r}.")
        for name in ("skip", "skip_units", "skip_footer"):
            checks.whole(name, getattr(self, name), 0, 10**9)
        for name in ("delimiter", "quote", "encoding", "sheet", "date_format"):
            if not isinstance(value := getattr(self, name), str | None):
                raise ParameterError(f"{name} must be text, not {value!r}.")
        for name in ("names", "strip", "missing", "text"):
            value = getattr(self, name)
            listed = [value] if isinstance(value, str | int | float) else value or ()
            object.__setattr__(self, name, tuple(item if isinstance(item, str) else str(item) for item in listed))
        checks.one_of("decimal", self.decimal, (None, ".", ","))
        checks.one_of("thousands", self.thousands, (None, ",", ".", " ", "'"))
        if self.thousands == (self.decimal or "."):
            raise ParameterError(f"{self.thousands!r} cannot mark both decimals and thousands. Set decimal too.")

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def option(name: str, value: object = True) -> str:
    """A reading option for a message, as typed in Python and on the command line."""
    flag = f"--{'no-' * (value is False)}{name.replace('_', '-')}"
    if value is ...:
        return f"File(path, {name}=...) or {flag}"
    return f"File(path, {name}={value!r}) or {flag if isinstance(value, bool) else f'{flag} {value!r}'}"


def is_path(source: str | os.PathLike[str]) -> bool:
    if not isinstance(source, str):
        return True
    if source.endswith('"'):  # A quoted table name may hold anything.
        return False
    return bool(SUFFIX.search(source)) or "/" in source or os.sep in source or "*" in source


def named_by(path: str) -> list[str]:
    """The file itself, the data files in a folder, or the files that a pattern matches."""
    path = os.path.expanduser(path)
    if os.path.isfile(path):
        return [path]
    if not os.path.isdir(path):
        return sorted(filter(os.path.isfile, glob.glob(path, recursive=True)))
    return data_files(named_by(os.path.join(glob.escape(path), "**", "*")), path)


def data_files(paths: Sequence[str], folder: str) -> list[str]:
    """Spark and Delta keep their own records under names that start with an underscore."""
    found = [path for path in paths if SUFFIX.search(path) and not re.search(r"[/\\]_", path[len(folder) - 1 :])]
    return [path for path in found if path.lower().endswith((".parquet", ".pq"))] or found


def locate(path: str) -> list[str]:
    """Whole paths, as a lazy result must survive a change of folder."""
    if found := named_by(path):
        return [os.path.abspath(name) for name in found]
    if os.path.isdir(path):
        raise SourceError(f"The folder {path!r} holds no data files.")
    if os.path.exists(path):
        raise SourceError(f"{path!r} is a pipe or a device, which cannot be read twice. Save its rows to a file.")
    beside = glob.glob(os.path.join(glob.escape(str(Path(path).parent)), "*"))
    nearby = list(filter(SUFFIX.search, beside))
    raise SourceError(f"There is no file {path!r}. {suggest(path, nearby) if nearby else 'Check the path.'}")


def stamps(paths: Sequence[str]) -> list[tuple[int, int]]:
    """Differs once one of the files has changed or gone."""
    return [(status.st_size, status.st_mtime_ns) for status in map(os.stat, filter(os.path.exists, paths))]
