"""Reads a dataset once, into the working table."""

import math
from dataclasses import dataclass, replace

from sqlsplit.criteria.criterion import Criterion
from sqlsplit.data.dataset import Dataset
from sqlsplit.growth.binning import sizes
from sqlsplit.growth.binning.codings import choose_codings
from sqlsplit.growth.in_place import in_place
from sqlsplit.growth.layout import Layout, Rows
from sqlsplit.sql import commas, double


@dataclass(frozen=True)
class Encoding:
    max_bins: int | None = None
    raw_only: bool = False
    """For a search that needs every distinct value."""
    root_only: bool = False
    """For a search of one node, which can afford finer bins."""
    fractional: bool = False
    """Whether rows will be divided among branches."""
    resampled: bool = False
    """Whether rows will be drawn by their `id`, some of them several times."""
    only_counted: bool = False
    """Whether rows will only be counted and routed, for which an engine needs no working table."""


def encode(dataset: Dataset, criterion: Criterion, encoding: Encoding) -> Rows:
    """The working table, with every row at its root."""
    backend, records, carried = dataset.backend, dataset.largest.records, ["id"] * encoding.resampled
    wide = sum(field.feature.ordered and not field.spans_under(sizes.SEARCH_BINS) for field in dataset.fields)
    is_sparse = sizes.sparse_pays(criterion.strata, records)
    raw_only = encoding.raw_only or is_sparse  # A sparse search has no bound.
    bins = sizes.search_bins(records, dataset.totals.records * wide) if not raw_only else None
    weighted = bool(dataset.roles.is_weighted or criterion.stratum_weights)
    # The heaviest row weighs this. It leaves room for a bootstrap's weights to add up to more than the rows do.
    unit = 2.0 ** (50 - math.ceil(math.log2(dataset.largest.rows)))
    factors = criterion.stratum_weights or [1.0] * criterion.strata
    shares = [(stratum, factor / max(factors)) for stratum, factor in enumerate(factors)]

    with (
        dataset.in_numbers(*carried) as numbers,
        backend.upload({"stratum": "INT", "factor": "DOUBLE"}, shares, "strata") as strata,
    ):
        finer = sizes.subdivisions(records, root_only=encoding.root_only)
        codings = choose_codings(dataset, numbers, encoding.max_bins or bins, exact=not encoding.max_bins, finer=finer)
        bounded = any(coding.raw and coding.bins for coding in codings)
        layout = Layout(
            criterion.sized_for(dataset.largest.rows, unit if weighted else 1, bounded=bounded),
            codings,
            has_weight=weighted or encoding.fractional or encoding.resampled or bool(dataset.roles.frequency),
            has_size=weighted,
            row_size=unit if encoding.fractional else 1.0,
            is_sparse=is_sparse,
        )
        size = double(layout.row_size)
        weight = f"greatest(round({dataset.totals.importance} * factor * {double(unit)}), 1)" if weighted else size
        amounts = {"weight": weight, "size": size} | layout.criterion.amounts(weight)
        summed = [f"CAST(copies * ({amounts[name]}) AS DOUBLE) AS {name}" for name in layout.amounts]
        table_bytes = dataset.totals.records * layout.row_bytes
        if encoding.only_counted and backend.counts_in_place(table_bytes):
            return in_place(dataset, layout, summed, [share for _, share in shares])
        columns = [
            "node",
            *summed,
            "CAST(stratum AS SMALLINT) AS stratum",
            *["label"] * criterion.has_variance,
            *(f"{pack(layout, word)} AS {name}" for word, name in enumerate(layout.words)),
            *(f"{_narrowed(index, dataset.fields[index].span)} AS x{index}" for index in layout.raws),
            *carried,
        ]
        # The join also frees DuckDB from the source's row order. Keeping that order leaves half-empty row groups,
        # which the first UPDATE would stop to merge.
        query = f"SELECT {commas(columns)} FROM {numbers} JOIN {strata} ON stratum = {criterion.stratum}"
        table = backend.materialize(query, "rows", size=table_bytes)
    return _with_missing_floats_found(dataset, Rows(backend, table, layout))


def _with_missing_floats_found(dataset: Dataset, rows: Rows) -> Rows:
    """Whether a float column holds NaN is cheaper to see here than in the source."""
    layout, tests = rows.layout, {}
    for index, (feature, field) in enumerate(zip(dataset.features, layout.fields, strict=True)):
        if feature.family == "float":
            lowest_code = f"min(word{field.word} & {field.mask << field.shift})"
            tests[index] = f"count(x{index}) < count(*)" if layout.codings[index].raw else f"{lowest_code} = 0"
    found = dict(zip(tests, rows.backend.aggregate(list(tests.values()), str(rows.table)), strict=True))
    codings = [replace(coding, has_missing=found.get(i, coding.has_missing)) for i, coding in enumerate(layout.codings)]
    return replace(rows, layout=replace(layout, codings=tuple(codings)))


def _narrowed(index: int, span: tuple[int, int] | None) -> str:
    """Raw values are most of the table, and whole numbers seldom need all their bytes."""
    for bits, type_ in ((15, "SMALLINT"), (31, "INT")):
        if span and max(map(abs, span)) < 2**bits:
            return f"CAST(x{index} AS {type_})"
    return f"x{index}"


def pack(layout: Layout, word: int) -> str:
    terms = []
    for index, (coding, field) in enumerate(zip(layout.codings, layout.fields, strict=True)):
        if field.word == word and coding.size:
            code = f"CAST({coding.sql(f'x{index}')} AS BIGINT)"
            terms.append(f"({f'coalesce({code}, 0)' if coding.has_missing else code} * {2**field.shift})")
    return " | ".join(terms) or "CAST(0 AS BIGINT)"
