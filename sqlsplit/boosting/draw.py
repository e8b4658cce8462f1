"""Draws the pool from the working table."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace

from sqlsplit.backends import Backend, Table
from sqlsplit.boosting.losses import Loss
from sqlsplit.boosting.pool import ROW_SIZE, Pool
from sqlsplit.criteria.formula import Formula, total
from sqlsplit.data import hashing
from sqlsplit.growth.binning.codings import Coding
from sqlsplit.growth.layout import Layout, Rows
from sqlsplit.growth.nodes import LevelNode
from sqlsplit.sql import commas, double

_PRIME = 2**31 - 1


def draw_pool(rows: Rows, parts: Sequence[LevelNode], loss: Loss, most: int, seed: int) -> Pool:
    """From the working table: at most about `most` of the rows to learn from, and all that are held out."""
    backend, layout, first = rows.backend, rows.layout, parts[0]
    contents = commas(["node", "label", *layout.words])
    weight = "weight" if layout.has_weight else "1e0"
    in_steps = f"greatest(floor({weight} * {double(steps_for(first.node.rows) / first.row_weight)} + 0.5e0), 1)"
    given = f"""
        SELECT node, CAST({loss.label} AS DOUBLE) AS label, {commas(layout.words)}, {in_steps} AS weight,
            {"size" if layout.has_size else weight} * {double(ROW_SIZE)} AS size
        FROM {rows.table}"""
    # With the offset, labels of opposite signs differ.
    id_ = _id(["floor(least(abs(label + 0.3e0), 1e12) * 1e6)", *layout.words], seed)

    def merged(query: str) -> str:
        sums = "sum(weight) AS weight, sum(size) AS size, count(*) AS equals"
        return f"SELECT {contents}, {sums} FROM ({query}) AS apart GROUP BY {contents}"

    def thinned(query: str) -> str:
        """Half of the pool goes by how unusual a row's label is, so that a rare class stays."""
        per_step = double(most / first.node.rows / steps_for(first.node.rows) / 2)
        share = f"CASE WHEN node % 2 = 1 THEN 1e0 ELSE weight * (1 + {loss.surprise}) * {per_step} END"
        return f"""
            SELECT {contents}, floor(weight / share + 0.5e0) AS weight, floor(size / share + 0.5e0) AS size
            FROM (SELECT *, least({share}, 1) AS share FROM ({query}) AS every_row) AS chances
            WHERE {hashing.by_pair(id_, "0", seed)} < share * {hashing.RESOLUTION}"""

    records = sum(part.records if part.id % 2 else min(part.records, most) for part in parts)
    is_sample = first.records > most
    size = records * (layout.row_bytes + 16)
    drawn = backend.materialize(merged(thinned(given) if is_sample else given), "drawn", size=size)
    if is_sample and not _is_fair(backend, drawn, parts, most):
        drawn.free()
        drawn = backend.materialize(thinned(merged(given)), "drawn", size=size)
    codes = [
        f"CAST({_code(layout, index)} AS {_type(coding)}) AS x{index}" for index, coding in enumerate(layout.codings)
    ]
    with drawn:
        scores = [f"{double(score)} AS score{place}" for place, score in enumerate(loss.start)]
        query = f"SELECT node AS part, {id_} AS id, weight, size, label, {commas([*codes, *scores])} FROM {drawn}"
        pool = Pool(backend, drawn, layout.codings, loss, records)
        return replace(pool, table=backend.materialize(query, "pool", size=pool.size))


def steps_for(rows: float) -> float:
    """What an average row weighs. The sums of any sample then stay well below 2^53."""
    return 2.0 ** (46 - math.ceil(math.log2(rows)))


def _is_fair(backend: Backend, drawn: Table, parts: Sequence[LevelNode], most: int) -> bool:
    """Equal rows are drawn all or none. Where there are many, they have to be merged before the draw."""
    [(weight, equals)] = backend.fetch(f"SELECT sum(weight), avg(equals) FROM {drawn} WHERE node = 0")
    expected = parts[0].node.rows * steps_for(parts[0].node.rows)
    return bool(weight and equals < 1.25 and abs(weight / expected - 1) < 6 / math.sqrt(most))


def _code(layout: Layout, index: int) -> str:
    field = layout.fields[index]
    code = f"(word{field.word} >> {field.shift}) & {field.mask}"
    return f"NULLIF({code}, 0)" if layout.codings[index].has_missing else code


def _type(coding: Coding) -> str:
    return "SMALLINT" if coding.size < 2**15 else "INT"


def _id(numbers: Sequence[str], seed: int) -> str:
    """A whole number that looks random, from others that are not negative. All engines agree on it."""
    factors = random.Random(seed)
    terms = [
        Formula(f"CAST({number} AS BIGINT) % {_PRIME} * {factors.getrandbits(31)} % {_PRIME}") for number in numbers
    ]
    return f"CAST(({total(terms)}) % {_PRIME} AS BIGINT)"
