"""The cutoffs that a page offers."""

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal

from sqlsplit.evaluation.evaluation import Evaluation

_SHARES = [0.01, 0.025, *(step / 20 for step in range(1, 21))]


@dataclass(frozen=True)
class Stop:
    """A place on the slider."""

    cutoff: str
    rows: float
    share: float
    precision: float
    recall: float
    lift: float
    chosen: bool


def stops(quality: Evaluation) -> list[Stop]:
    """About one for each 5% of the rows. The slider starts at the evaluation's own cutoff, or else at the best F1."""
    if quality.focus is None or math.isnan(quality.auc):
        return []
    table = quality.cutoffs
    places = {int((table["share"] - share).abs().argmin()) for share in _SHARES}
    if quality.cutoff is None:
        f1 = (table["precision"] * table["recall"] / (table["precision"] + table["recall"])).fillna(0)
        chosen = max(sorted(places), key=lambda place: f1[place])
    else:
        chosen = max(int((table["cutoff"] >= quality.cutoff).sum()) - 1, 0)
    below = [*table["cutoff"][1:], -1.0]
    return [
        Stop(_shortest(below[place], cutoff), rows, share, precision, recall, lift, place == chosen)
        for place, (cutoff, rows, share, precision, recall, lift) in enumerate(table.itertuples(index=False))
        if place in places or place == chosen
    ]


def _shortest(below: float, cutoff: float) -> str:
    """The cutoff in as few digits as reach the same rows. It is rounded down, or its own rows would not reach it."""
    floors = (Decimal(repr(cutoff)).quantize(Decimal(10) ** -digits, ROUND_FLOOR) for digits in range(2, 18))
    return next((f"{floor:f}" for floor in floors if float(floor) > below), repr(cutoff))
