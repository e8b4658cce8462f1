"""Writes out formulas with their numbers filled in."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from sqlsplit.criteria.impurity import ENTROPY, GINI, Impurity
from sqlsplit.views.console import aligned

if TYPE_CHECKING:
    import pandas as pd

_MOST_TERMS = 12

Parts = list[tuple[str, list[float]]]


def table_lines(table: pd.DataFrame, *, of_means: bool, most: int = _MOST_TERMS) -> Iterator[str]:
    parts = _parts(table)
    shown = [*parts[:most], ("all", _pooled(parts) if of_means else _class_totals(parts))]
    rows = [[str(table.index.name), *map(str, table.columns), *["all"] * (not of_means)]]
    for name, row in shown:
        rows.append([name, _count(row[0]), _mean(row[1])] if of_means else [name, *map(_count, [*row, sum(row)])])
    if len(parts) > most:
        rows.insert(-1, [f"… {len(parts) - most:,} more", *[""] * (len(rows[0]) - 1)])
    yield from aligned(rows)


def worked_lines(table: pd.DataFrame, scores: Mapping[str, float]) -> Iterator[str]:
    parts = _parts(table)
    yield from _entropy_lines(parts, "all")
    yield f"gain = {scores['entropy']:.6f} - {scores['conditional_entropy']:.6f} = {scores['gain']:.6f}"
    yield from _ratio_lines(parts, scores)
    yield ""
    for name, counts in parts[:_MOST_TERMS]:
        squares = _terms((f"({_count(count)}/{_count(sum(counts))})²" for count in counts if count), " - ")
        yield f"gini({name}) = 1 - {squares} = {_of(GINI, counts):.6f}"
    yield f"gini = {_average(GINI, parts)} = {scores['gini']:.6f}"
    yield ""
    rows = _count(sum(_class_totals(parts)))
    yield f"mutual_information = {scores['gain']:.6f} × ln 2 = {scores['mutual_information']:.6f}"
    yield f"deviance = 2 × {rows} × {scores['mutual_information']:.6f} = {scores['deviance']:.6f}"
    yield f"chi2 = {_terms(_pearson_terms(parts), ' + ')} = {scores['chi2']:.6f}"


def band_lines(table: pd.DataFrame, entropy: float, gain: float) -> Iterator[str]:
    yield f"conditional_entropy = {_average(ENTROPY, _parts(table))} = {entropy - gain:.6f}"
    yield f"gain = {entropy:.6f} - {entropy - gain:.6f} = {gain:.6f}"


def variance_lines(table: pd.DataFrame, variance: float, gain: float) -> Iterator[str]:
    parts = _parts(table)
    rows, mean = _pooled(parts)
    terms = (f"{_count(size)}/{_count(rows)} × ({_mean(own)} - {_mean(mean)})²" for _, (size, own) in parts)
    yield f"explained = {_terms(terms, ' + ')} = {gain * variance:.7g}"
    yield f"gain = explained / variance = {gain * variance:.7g} / {variance:.7g} = {gain:.6f}"


def chance_lines(gains: Sequence[tuple[float, float]]) -> Iterator[str]:
    """From the gain, and the gain beyond chance, of the parts and of any bands."""
    names = ["at the threshold:", "in bands:"] if len(gains) > 1 else ["adjusted_gain ="]
    for name, (gain, adjusted) in zip(names, gains, strict=True):
        yield f"{name} gain - chance = {gain:.6f} - {gain - adjusted:.6f} = {adjusted:.6f}"
    if len(gains) > 1:
        yield f"adjusted_gain = the greater = {max(adjusted for _, adjusted in gains):.6f}"


def quinlan_lines(table: pd.DataFrame, unpenalised: float, scores: Mapping[str, float]) -> Iterator[str]:
    """C4.5 measures the gain among the known rows, and charges for a threshold or subset."""
    parts = _parts(table)
    known = [part for part, name in zip(parts, table.index, strict=True) if name is not None]
    yield from _entropy_lines(known, "known")
    before, rows = _of(ENTROPY, _class_totals(known)), sum(_class_totals(known))
    after = sum(ENTROPY.loss(counts) for _, counts in known) / rows
    share = f"{_count(rows)}/{_count(sum(_class_totals(parts)))}"
    yield f"gain = {share} × ({before:.6f} - {after:.6f}) = {unpenalised:.6f}"
    if penalty := unpenalised - scores["gain"]:
        yield f"less log2(candidate splits) / rows: {unpenalised:.6f} - {penalty:.6f} = {scores['gain']:.6f}"
    yield from _ratio_lines(parts, scores)
    yield "The highest gain ratio wins, among the features whose gain is at least average."


def _entropy_lines(parts: Parts, whole: str) -> Iterator[str]:
    for name, counts in [(whole, _class_totals(parts)), *parts[:_MOST_TERMS]]:
        yield f"entropy({name}) = {_entropy(counts)} = {_of(ENTROPY, counts):.6f}"
    average = sum(ENTROPY.loss(counts) for _, counts in parts) / sum(_class_totals(parts))
    yield f"conditional_entropy = {_average(ENTROPY, parts)} = {max(average, 0):.6f}"


def _ratio_lines(parts: Parts, scores: Mapping[str, float]) -> Iterator[str]:
    yield f"split_info = {_entropy([sum(counts) for _, counts in parts])} = {scores['split_info']:.6f}"
    yield f"gain_ratio = {scores['gain']:.6f} / {scores['split_info']:.6f} = {scores['gain_ratio']:.6f}"


def _pearson_terms(parts: Parts) -> Iterator[str]:
    totals = _class_totals(parts)
    for _, counts in parts:
        for count, total in zip(counts, totals, strict=True):
            if expected := sum(counts) * total / sum(totals):
                yield f"({_count(count)} - {_count(expected)})²/{_count(expected)}"


def _entropy(counts: Sequence[float]) -> str:
    shares = [f"{_count(count)}/{_count(sum(counts))}" for count in counts if count]
    return "-" + _terms((f"{share} log2({share})" for share in shares), " - ")


def _average(impurity: Impurity, parts: Parts) -> str:
    rows = _count(sum(_class_totals(parts)))
    return _terms((f"{_count(sum(counts))}/{rows} × {_of(impurity, counts):.6f}" for _, counts in parts), " + ")


def _terms(terms: Iterable[str], operator: str) -> str:
    listed = list(terms)
    return operator.join(listed[:_MOST_TERMS] + ["…"] * (len(listed) > _MOST_TERMS))


def _of(impurity: Impurity, counts: Sequence[float]) -> float:
    return max(0.0, float(impurity.loss(counts)) / sum(counts))


def _parts(table: pd.DataFrame) -> Parts:
    return [
        ("missing" if name is None else str(name), list(map(float, row))) for name, *row in table.itertuples(name=None)
    ]


def _class_totals(parts: Parts) -> list[float]:
    return [sum(column) for column in zip(*(counts for _, counts in parts), strict=True)]


def _pooled(parts: Parts) -> list[float]:
    """The rows and the mean of all parts, from those of each."""
    rows = sum(size for _, (size, _) in parts)
    return [rows, sum(size / rows * mean for _, (size, mean) in parts)]


def _mean(number: float) -> str:
    """A large one keeps its decimals, in which alone the parts may differ."""
    return _count(number) if abs(number) >= 100 else f"{number:.6g}"


def _count(number: float) -> str:
    return f"{number:.3f}".rstrip("0").rstrip(".")
