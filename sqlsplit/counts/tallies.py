"""The pass over the rows that most of the time goes into: it counts codes by node and class."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from sqlsplit.backends import Backend
from sqlsplit.counts.groups import Group
from sqlsplit.counts.layout import LOCATION, Layout, Slot
from sqlsplit.sql import commas

# Codes are tallied together for as long as their counts stay in the cache, and far fewer than the rows.
_MOST_COUNTS = 2**15
_ROWS_PER_COUNT = 32


def tally(backend: Backend, layout: Layout, seats: Mapping[Group, int]) -> None:
    """Store `scratch.tallies (seat, label, feature, code, amounts...)`. A seat plus a label is a small number."""
    places = len(seats) * layout.classes
    # Each feature in a statement has an array of counts in each thread.
    array_bytes = (64 * places) << min(max(slot.bits for slot in layout.slots), 12)
    at_once = max(1, min(64, backend.memory // (4 * array_bytes)))
    queries = _of_every_feature if next(iter(seats)).features is None else _of_drawn_features
    for number, query in enumerate(queries(backend, layout, seats, places, at_once)):
        (backend.append if number else backend.create)("tallies", query)


def _of_every_feature(
    backend: Backend, layout: Layout, seats: Mapping[Group, int], places: int, at_once: int
) -> Iterator[str]:
    backend.load("seats", {"node": "INT", "seat": "INT"}, [(group.id, seat) for group, seat in seats.items()])
    counts = min(sum(group.records for group in seats) / _ROWS_PER_COUNT, _MOST_COUNTS)
    bundles = list(enumerate(_bundles(layout, int(math.log2(counts / places))).items()))
    members = [
        (key, feature, layout.slots[feature].shift - slot.shift, layout.slots[feature].mask)
        for key, (slot, features) in bundles
        for feature in features
    ]
    backend.load("bundles", dict.fromkeys(["key", "feature", "shift", "mask"], "INT"), members)
    for start in range(0, len(bundles), at_once):
        slots = {key: slot for key, (slot, _) in bundles[start : start + at_once]}
        # The `| 0` gathers the joined rows once, rather than once for each feature.
        words = [f"p{word} | 0 AS p{word}" for word in sorted({slot.word for slot in slots.values()})]
        codes = {key: (f"((p{slot.word} >> {slot.shift}) & {slot.mask})", slot.bits) for key, slot in slots.items()}
        tallies = backend.dialect.group_by_each(_seated(layout, words), codes, _sums(layout), places)
        yield _by_seat(layout, tallies, "(code >> shift) & mask", "JOIN scratch.bundles USING (key)")


def _bundles(layout: Layout, most_bits: int) -> dict[Slot, list[int]]:
    """Runs of features whose codes sit side by side, and can be tallied as one wider code."""
    bundles: dict[Slot, list[int]] = {}
    last = Slot(word=-1)
    for feature in sorted(layout.coded, key=lambda index: (layout.slots[index].word, layout.slots[index].shift)):
        slot, members = layout.slots[feature], [feature]
        if (last.word, last.shift + last.bits) == (slot.word, slot.shift) and last.bits + slot.bits <= most_bits:
            slot, members = replace(last, bits=last.bits + slot.bits), [*bundles.pop(last), feature]
        bundles[last := slot] = members
    return bundles


def _of_drawn_features(
    backend: Backend, layout: Layout, seats: Mapping[Group, int], places: int, at_once: int
) -> Iterator[str]:
    """Each node has its own features. `scratch.seats` locates them, and `scratch.draws` names them."""
    drawn = {seat: (group.id, group.features or ()) for group, seat in seats.items()}
    named = [(seat, *draw) for seat, (_, features) in drawn.items() for draw in enumerate(features)]
    backend.load("draws", {"seat": "INT", "draw": "INT", "feature": "INT"}, named)
    naming = f"JOIN scratch.draws ON draws.draw = key AND draws.seat = slot - slot % {layout.classes}"
    count, bits = len(drawn[0][1]), max(slot.bits for slot in layout.slots)
    for start in range(0, count, at_once):
        draws = range(start, min(start + at_once, count))
        types = {f"{name}_{draw}": type_ for draw in draws for name, type_ in LOCATION.items()}
        located = [
            (node, seat, *(value for draw in draws for value in layout.locations[features[draw]]))
            for seat, (node, features) in drawn.items()
        ]
        backend.load("seats", {"node": "INT", "seat": "INT", **types}, located)
        seated = _seated(layout, [f"{layout.code_sql(suffix=f'_{draw}')} AS code{draw}" for draw in draws])
        codes = {draw: (f"code{draw}", bits) for draw in draws}
        yield _by_seat(layout, backend.dialect.group_by_each(seated, codes, _sums(layout), places), "code", naming)


def _sums(layout: Layout) -> dict[str, str]:
    return {name: f"sum({name})" for name in layout.amounts} or {"weight": "count(*)"}


def _seated(layout: Layout, inputs: list[str]) -> str:
    columns = commas(["seat + label AS slot", *inputs, *layout.amounts])
    return f"SELECT {columns} FROM scratch.rows JOIN scratch.seats USING (node)"


def _by_seat(layout: Layout, tallies: str, code: str, join: str) -> str:
    doubles = commas(f"CAST({name} AS DOUBLE) AS {name}" for name in layout.amounts or ["weight"])
    return f"""
        SELECT slot - slot % {layout.classes} AS seat, slot % {layout.classes} AS label, feature,
            CAST({code} AS INT) AS code, {doubles}
        FROM ({tallies}) AS tallies {join}"""
