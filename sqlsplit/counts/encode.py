"""Reads the examples once, into the packed working table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlsplit.counts.codings import choose_codings
from sqlsplit.counts.layout import PAIRING, Layout
from sqlsplit.data.dataset import Dataset
from sqlsplit.errors import SourceError
from sqlsplit.sql import commas, double

BINS_PAY_FROM = 50_000
"""Below this many rows, sorting raw values is quicker than binning them and refining."""
SEARCH_BINS = 255


def many_values(records: float, features: int) -> bool:
    """Whether so many ordered features make bins pay on fewer rows."""
    return records * features >= 8 * BINS_PAY_FROM


def useful_bins(records: float) -> float:
    """For an exact search in a node of this size.

    A bound rules a bin out only if the bin is smaller than the noise in the counts, which is the root of the rows.
    """
    return 3.2 * math.sqrt(records)


@dataclass(frozen=True)
class Encoding:
    max_bins: int | None = None
    class_weights: Sequence[float] = ()
    raw_only: bool = False
    """For a search that needs every distinct value."""
    root_only: bool = False
    """For a search of one node. It can afford finer bins, and needs them if it refines even useless features."""
    fractional: bool = False
    """Whether rows will be divided."""
    resampled: bool = False
    """Whether rows will be drawn several times."""


def encode(dataset: Dataset, encoding: Encoding, table: str, *carried: str) -> Layout:
    """Write `scratch.<table>`, with every row at its root."""
    dataset.backend.view("examples", f"SELECT * FROM {dataset.in_numbers(*carried)}")
    many = many_values(dataset.totals.records, sum(feature.ordered for feature in dataset.features))
    worth_binning = dataset.largest.records >= BINS_PAY_FROM / (3 if many else 1) and not encoding.raw_only
    bins = encoding.max_bins or (SEARCH_BINS if worth_binning else None)
    weighted = bool(dataset.roles.weight or encoding.class_weights)
    # Leaves room for a bootstrap's weights to add up to more than the rows do.
    unit = 2.0 ** (50 - math.ceil(math.log2(dataset.largest.rows)))
    finer = 2 ** max(round(math.log2(useful_bins(dataset.largest.records) / SEARCH_BINS)), 0)
    # In a tree, more would take room in every row, and pay only near the root.
    finer = min(4 * finer, 128) if encoding.root_only else min(finer, 16)
    layout = Layout(
        choose_codings(dataset, bins, exact=encoding.max_bins is None, finer=finer),
        ordered=tuple(feature.ordered for feature in dataset.features),
        has_missing=tuple(field.may_be_missing for field in dataset.fields),
        classes=dataset.classes,
        has_weight=weighted or encoding.fractional or encoding.resampled or bool(dataset.roles.frequency),
        has_size=weighted,
        row_size=unit if encoding.fractional else 1.0,
        pairable=not (weighted or encoding.fractional) and dataset.largest.rows < PAIRING / 2,
    )
    size = f"copies * {double(layout.row_size)}"
    importance = f"{dataset.totals.importance} * factor"
    weight = f"copies * greatest(round({importance} * {double(unit)}), 1)" if weighted else size
    columns = [
        "node",
        *(f"CAST({amount} AS DOUBLE) AS {name}" for name, amount in zip(layout.amounts, (weight, size), strict=False)),
        "CAST(label AS SMALLINT) AS label",
        *(f"{_pack(layout, word)} AS {name}" for word, name in enumerate(layout.words)),
        *(f"{_narrowed(index, dataset.fields[index].span)} AS x{index}" for index in layout.raws),
        *carried,
    ]
    factors = encoding.class_weights or [1.0] * dataset.classes
    shares = [(label, factor / max(factors)) for label, factor in enumerate(factors)]
    dataset.backend.load("classes", {"label": "INT", "factor": "DOUBLE"}, shares)
    # The join also frees DuckDB from the source's row order. Keeping that order leaves half-empty row groups,
    # which the first UPDATE would stop to merge.
    query = f"SELECT {commas(columns)} FROM scratch.examples JOIN scratch.classes USING (label)"
    dataset.backend.create_large(table, query, dataset.totals.records * layout.row_bytes)
    return _checked(dataset, layout, table)


def _checked(dataset: Dataset, layout: Layout, table: str) -> Layout:
    """The layout, now that the table shows which features do have missing values."""
    unsure = [index for index, field in enumerate(dataset.fields) if field.feature.family == "float"]
    figures = [f"count({word})" for word in layout.words]
    for index in unsure:
        slot = layout.slots[index]
        codes = f"min(p{slot.word} & {slot.mask << slot.shift}) = 0"
        figures.append(f"count(x{index}) < count(*)" if layout.codings[index].raw else codes)
    found = dataset.backend.aggregate(figures, f"scratch.{table}")
    # A value that the codings do not know leaves its word NULL.
    if set(found[: len(layout.words)]) != {dataset.totals.records}:
        raise SourceError("The source changed while it was being read. Try again, or fit on a copy of it.")
    seen = dict(zip(unsure, found[len(layout.words) :], strict=True))
    return replace(layout, has_missing=tuple(seen.get(index, flag) for index, flag in enumerate(layout.has_missing)))


def _narrowed(index: int, span: tuple[int, int] | None) -> str:
    """Raw values are most of the table, and whole numbers seldom need all their bytes."""
    for bits, type_ in ((15, "SMALLINT"), (31, "INT")):
        if span and max(map(abs, span)) < 2**bits:
            return f"CAST(x{index} AS {type_})"
    return f"x{index}"


def _pack(layout: Layout, word: int) -> str:
    terms = []
    for index, (coding, slot) in enumerate(zip(layout.codings, layout.slots, strict=True)):
        if slot.word == word and coding.size:
            code = f"CAST({coding.sql(f'x{index}')} AS BIGINT)"
            terms.append(f"({f'coalesce({code}, 0)' if layout.has_missing[index] else code} * {2**slot.shift})")
    return " | ".join(terms) or "CAST(0 AS BIGINT)"
