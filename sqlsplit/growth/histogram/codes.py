"""The pass over the rows that most of the time goes into: it counts codes by node and stratum.

Each node that is counted gets a run of *slots*, one for each stratum. A slot and a code are two small numbers, which
DuckDB can count in an array.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from sqlsplit.backends import Table
from sqlsplit.backends.batches import materialize_all
from sqlsplit.growth.histogram import from_source
from sqlsplit.growth.in_place import InPlace
from sqlsplit.growth.layout import LOCATION, BitField, Layout, Rows
from sqlsplit.growth.nodes import LevelNode
from sqlsplit.sql import commas, union

# Codes are counted together for as long as their counts stay in the cache, and are far fewer than the rows.
_MOST_COUNTS = 2**15
ROWS_PER_COUNT = 32
_CACHE_BYTES = 2**21


def count_codes(rows: Rows, first_slots: Mapping[LevelNode, int]) -> Table:
    """A local table of `(slot, stratum, feature, code, weight, ...)`, where `slot` is the node's first."""
    slots = len(first_slots) * rows.layout.criterion.strata
    # Each feature in a statement has an array of counts in each thread.
    array_bytes = (64 * slots) << min(max(field.bits for field in rows.layout.fields), 12)
    at_once = max(1, min(64, rows.backend.memory // (4 * array_bytes)))
    if next(iter(first_slots)).features is not None:
        queries = _of_drawn_features(rows, first_slots, slots, at_once)
    elif isinstance(rows, InPlace):
        counted, members = from_source.count_query(rows, first_slots)
        queries = _unbundled(rows, [counted], members)
    else:
        queries = _of_every_feature(rows, first_slots, slots, at_once)
    return materialize_all(rows.backend.local, queries, "counts")


def _of_every_feature(rows: Rows, first_slots: Mapping[LevelNode, int], slots: int, at_once: int) -> Iterator[str]:
    backend, layout = rows.backend, rows.layout
    records = sum(node.records for node in first_slots)
    counts = min(records / ROWS_PER_COUNT, _MOST_COUNTS)
    bundles = list(enumerate(_bundles(layout, int(math.log2(counts / slots))).items()))
    members = [
        (key, feature, layout.fields[feature].shift - field.shift, layout.fields[feature].mask)
        for key, (field, features) in bundles
        for feature in features
    ]
    listed = [(node.id, slot) for node, slot in first_slots.items()]

    def queries(nodes: Table) -> Iterator[str]:
        for start in range(0, len(bundles), at_once):
            fields = {key: field for key, (field, _) in bundles[start : start + at_once]}
            # With the `| 0`, DuckDB copies a joined word once, and not again for each feature in it.
            words = [f"word{word} | 0 AS word{word}" for word in sorted({field.word for field in fields.values()})]
            codes = {key: (f"((word{f.word} >> {f.shift}) & {f.mask})", f.bits) for key, f in fields.items()}
            with _group_by_each(rows, nodes, words, codes, slots, records) as counted:
                yield counted

    with backend.upload({"node": "INT", "first_slot": "INT"}, listed, "slots") as nodes:
        yield from _unbundled(rows, queries(nodes), members)


def _unbundled(rows: Rows, queries: Iterable[str], members: Sequence[from_source.Member]) -> Iterator[str]:
    with rows.backend.local.upload(dict.fromkeys(["key", "feature", "shift", "mask"], "INT"), members, "bundles") as of:
        for counted in queries:
            yield from _by_feature(rows, counted, "(code >> shift) & mask", f"JOIN {of} USING (key)")


def _bundles(layout: Layout, most_bits: int) -> dict[BitField, list[int]]:
    """Runs of features whose codes sit side by side, and can be counted as one wider code."""
    bundles: dict[BitField, list[int]] = {}
    last = BitField(word=-1)
    for feature in sorted(layout.coded, key=lambda index: (layout.fields[index].word, layout.fields[index].shift)):
        field, members = layout.fields[feature], [feature]
        if (last.word, last.shift + last.bits) == (field.word, field.shift) and last.bits + field.bits <= most_bits:
            field, members = replace(last, bits=last.bits + field.bits), [*bundles.pop(last), feature]
        bundles[last := field] = members
    return bundles


def _of_drawn_features(rows: Rows, first_slots: Mapping[LevelNode, int], slots: int, at_once: int) -> Iterator[str]:
    """In a forest each node has drawn its own features. All nodes' first draws are counted together, and so on."""
    backend, layout = rows.backend, rows.layout
    drawn = {slot: (node.id, node.features or ()) for node, slot in first_slots.items()}
    named = [(slot, *draw) for slot, (_, features) in drawn.items() for draw in enumerate(features)]
    count, bits = len(drawn[0][1]), max(field.bits for field in layout.fields)
    with backend.local.upload({"first_slot": "INT", "draw": "INT", "feature": "INT"}, named, "draws") as features_drawn:
        naming = f"JOIN {features_drawn} ON draw = key AND first_slot = slot - slot % {layout.criterion.strata}"
        for start in range(0, count, at_once):
            draws = range(start, min(start + at_once, count))
            types = {f"{name}_{draw}": type_ for draw in draws for name, type_ in LOCATION.items()}
            located = [
                (node, slot, *(value for draw in draws for value in layout.locations[features[draw]]))
                for slot, (node, features) in drawn.items()
            ]
            inputs = [f"{layout.code_sql(suffix=f'_{draw}')} AS code{draw}" for draw in draws]
            codes = {draw: (f"code{draw}", bits) for draw in draws}
            with (
                backend.upload({"node": "INT", "first_slot": "INT", **types}, located, "slots") as nodes,
                _group_by_each(rows, nodes, inputs, codes, slots, sum(node.records for node in first_slots)) as counted,
            ):
                yield from _by_feature(rows, counted, "code", naming)


@contextmanager
def _group_by_each(
    rows: Rows, nodes: Table, inputs: list[str], codes: dict[int, tuple[str, int]], slots: int, records: float
) -> Iterator[str]:
    backend, amounts = rows.backend, rows.layout.amounts
    columns = commas(["first_slot + stratum AS slot", *inputs, *amounts])
    sums = rows.layout.totals
    slotted = f"SELECT {columns} FROM {rows.table} JOIN {nodes} USING (node)"
    # DuckDB fills all the arrays at once from a query, but one after another from a table. That is worth a copy of the
    # rows if the arrays would not stay in the cache together.
    array_bytes = 8 * (1 + 2 * len(amounts)) * sum(slots << bits for _, bits in codes.values())
    fits = records * rows.layout.row_bytes < backend.memory / 8
    if backend.is_embedded and array_bytes > _CACHE_BYTES and fits:
        with backend.materialize(slotted, "slotted") as table:
            each = (backend.dialect.group_by_each(f"FROM {table}", {key: codes[key]}, sums, slots) for key in codes)
            yield union(f"({query})" for query in each)
    else:
        yield backend.dialect.group_by_each(slotted, codes, sums, slots)


def _by_feature(rows: Rows, counted: str, code: str, join: str) -> Iterator[str]:
    """One local query. A warehouse sends its counts as they are, since a row for each feature would be more."""
    strata, sums = rows.layout.criterion.strata, rows.layout.totals
    types = dict.fromkeys(["slot", "key", "code"], "INT") | dict.fromkeys(sums, "DOUBLE")
    with rows.backend.collect(counted, types) as counts:
        yield f"""
            SELECT slot - slot % {strata} AS slot, slot % {strata} AS stratum, feature, CAST({code} AS INT) AS code,
                {commas(f"CAST({name} AS DOUBLE) AS {name}" for name in sums)}
            FROM {counts} AS counted {join}"""
