"""Picks the reader for a file's format."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sqlsplit.backends import Backend
from sqlsplit.errors import ParameterError, SourceError, listing
from sqlsplit.io import copies, files
from sqlsplit.io.column_types import typed
from sqlsplit.io.delimited import read_delimited
from sqlsplit.io.files import File
from sqlsplit.io.read_calls import describe, read_call, struct
from sqlsplit.schema.columns import Column, Feature
from sqlsplit.sql import Expr, sql

_FORMATS = {"pq": "parquet", "tsv": "csv", "txt": "csv", "jsonl": "json", "ndjson": "json", "xlsm": "xlsx"}
_CELL_OPTIONS = {"decimal", "thousands", "strip", "accounting", "date_format", "missing", "text"}
_ROW_OPTIONS = {"skip", "skip_units", "skip_footer", "header", "names"}
_OPTIONS = {
    "parquet": set(),
    "json": _CELL_OPTIONS | {"encoding"},
    "csv": _CELL_OPTIONS | _ROW_OPTIONS | {"encoding", "delimiter", "quote", "pad_rows"},
    "xlsx": _CELL_OPTIONS | _ROW_OPTIONS | {"sheet"},
}


def find_files(backend: Backend, file: File) -> tuple[list[str], str]:
    """The files to read, and their format."""
    path = os.fspath(file)
    paths = _locate_remote(backend, file) if "://" in path else files.locate(path)
    backend.watch(repr(path), partial(files.stamps, paths))
    return paths, _format_of(file, paths)


def _locate_remote(backend: Backend, file: File) -> list[str]:
    """DuckDB lists the files of a folder or a pattern. An address that names one file is passed on as it is."""
    path = os.fspath(file)
    if "*" not in path and not path.endswith("/") and (files.SUFFIX.search(path) or file.delimiter):
        return [path]
    pattern = path if "*" in path else f"{path.rstrip('/')}/**"
    found = [name for (name,) in backend.fetch_apart(sql("SELECT * FROM $found", found=read_call("glob", [pattern])))]
    if paths := sorted(found if "*" in path else files.data_files(found, path)):
        return paths
    raise SourceError(f"There are no data files at {path!r}. Check the address.")


def read_parquet(backend: Backend, paths: Sequence[str]) -> tuple[Expr, tuple[Column, ...]]:
    # The statistics that most writers store leave NaN out.
    table = read_call("read_parquet", paths, can_have_nan=True, union_by_name=len(paths) > 1)
    return table, tuple(Column.of(*column) for column in describe(backend, table).items())


def read_text(
    backend: Backend, paths: Sequence[str], format_: str, file: File, expected: Sequence[Feature]
) -> tuple[Expr, tuple[Column, ...]]:
    if format_ == "xlsx":
        paths, file = [copies.sheet_as_csv(backend, path, file) for path in paths], replace(file, delimiter=",")
    elif file.encoding:
        paths = [copies.as_utf8(backend, path, file.encoding) for path in paths]
    if format_ == "json":
        table = _read_json(backend, paths)
        types = describe(backend, table)
    else:
        table, types, file = read_delimited(backend, paths, file)
    return typed(backend, table, types, file, expected)


def _format_of(file: File, paths: Sequence[str]) -> str:
    formats = set()
    for path in paths:
        if suffix := files.SUFFIX.search(path):
            formats.add(_FORMATS.get(suffix[1].lower(), suffix[1].lower()))
        elif file.delimiter:
            formats.add("csv")
        else:
            raise SourceError(
                f"Cannot tell the format of {path!r}. Save it as .parquet, .csv, .tsv, .jsonl or .xlsx; "
                f"or, for delimited text, use {files.option('delimiter', ',')}."
            )
    if len(formats) > 1:
        raise SourceError(f"{os.fspath(file)!r} holds several formats: {listing(sorted(formats))}. Narrow it down.")
    [format_] = formats
    given = {name for name, default in vars(File(file.path)).items() if getattr(file, name) != default}
    for name in given - _OPTIONS[format_]:
        raise ParameterError(f"The option {name} does not apply to a {format_} file.")
    return format_


def _read_json(backend: Backend, paths: Sequence[str]) -> Expr:
    # By default DuckDB samples the records, and folds many or rare keys into one map.
    whole = read_call(
        "read_json",
        paths,
        sample_size=-1,
        union_by_name=True,
        map_inference_threshold=-1,
        field_appearance_threshold=0,
        hive_partitioning=False,
        records="true",
    )
    # Strings stay text for now: DuckDB would guess the order of a date's parts.
    types = {
        name: "VARCHAR" if type_ in ("JSON", "UUID") or Column(name, type_).is_moment else type_
        for name, type_ in describe(backend, whole).items()
    }
    return read_call("read_json", paths, columns=struct(types), records="true", hive_types_autocast=False)
