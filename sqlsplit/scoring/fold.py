"""Large models as arrays of nodes, which each row walks by itself in a loop."""

from collections import Counter
from itertools import accumulate

from sqlsplit.backends import Dialect, constants, widening
from sqlsplit.backends.constants import Constants
from sqlsplit.backends.widening import Layers
from sqlsplit.scoring.flat import Flat
from sqlsplit.scoring.step import Answers, by_place, inputs_of, move, typed_cuts
from sqlsplit.sql import Expr, commas, named, sql

_ENDS = "sqlsplit_ends"
# A walk is the number of its node. Where missing values are spread, it is a list of that and its share of the row.
_NODE, _SHARE = "CAST(element_at(walk, 1) AS INT)", "element_at(walk, 2)"


def fold_query(answers: Answers, table: Expr, layers: Layers, dialect: Dialect, counts_if: str) -> Expr:
    """As `walk_query`."""
    arrays = {name: dialect.array(column) for name, column in _columns(answers).items()}
    trees = f"list_filter($trees, lambda tree: {counts_if})" if counts_if else "$trees"
    if counts_if:
        table = sql(f"SELECT * FROM $table AS source WHERE array_length({trees}) > 0", table=table, **arrays)
    inputs = [named(value, name) for name, value in inputs_of(answers.flat, dialect).items()]
    ends = named(sql(_ends(answers.flat, trees, dialect), **arrays), _ENDS)
    answered = [named(sql(_answer(answers, name), **arrays), name) for name in answers.columns]
    return widening.row_by_row(table, [inputs, [ends], answered, *layers], dialect)


def _columns(answers: Answers) -> constants.Columns:
    flat, numbers = answers.flat, range(1, len(answers.flat.entries) + 1)
    columns = {"trees": Constants("INT", list(range(len(flat.levels[0])))), **flat.columns}
    for name, column in answers.columns.items():
        found = dict(zip(flat.ends, column.values, strict=True))
        columns[name] = Constants(column.type, [found.get(n, None if answers.unit is None else 0) for n in numbers])
    if flat.model.spreads:
        copies = Counter(entry.node for entry in flat.entries)
        columns["copies"] = Constants("INT", [copies[number] for number in numbers])
    if flat.detours:
        starts = dict(zip(flat.detours, accumulate(map(len, flat.detours.values()), initial=1), strict=False))
        columns["start"] = Constants("INT", [starts.get(entry.detour, 1) for entry in flat.entries])
        columns["span"] = Constants("INT", [len(flat.detours.get(entry.detour, ())) for entry in flat.entries])
        columns |= flat.detours_from(flat.detours)
    return columns


def _ends(flat: Flat, trees: str, dialect: Dialect) -> str:
    """The list of a row's finished walks."""
    start = "[CAST(tree + 1 AS DOUBLE), 1e0]" if flat.model.spreads else "tree + 1"
    walks = f"list_transform({trees}, lambda tree: {start})"
    if not (levels := len(flat.moving_levels)):
        return walks
    step = _step(flat, dialect)
    walked = f"reduce(generate_series(1, {levels}), {walks}, lambda walks, depth: {step}, lambda walks: walks)"
    for kind in ("number", "flag"):
        walked = _let(f"{kind}s", f"[{commas(by_place(flat, kind))}]", walked)
    return walked


def _step(flat: Flat, dialect: Dialect) -> str:
    def field(name: str) -> str:
        return f"element_at(${name}, entry)"

    flag = "element_at(flags, place)"
    moved = move(flat.columns, "element_at(numbers, place)", flag, typed_cuts(flat, dialect, field), field)
    if flat.detours:
        found = f"nullif(array_position(slice($flag, {field('start')}, {field('span')}), {flag}), 0)"
        moved += f" + coalesce(element_at($further, CAST({field('start')} + {found} - 1 AS INT)), 0)"
    moved = _let("place", f"CAST({field('place')} AS INT)", moved)
    if not flat.model.spreads:
        return f"list_transform(walks, lambda entry: entry + {moved})"
    entries = "generate_series(node, node + element_at($copies, node) - 1)"
    walk = f"[CAST(node + {moved} AS DOUBLE), {_SHARE} * {field('portion')}]"
    walks = _let("node", _NODE, f"list_transform({entries}, lambda entry: {walk})")
    return f"flatten(list_transform(walks, lambda walk: {walks}))"


def _answer(answers: Answers, name: str) -> str:
    if answers.unit is None:
        return f"element_at(${name}, element_at({_ENDS}, 1))"
    vote = f"{_SHARE} * element_at(${name}, {_NODE})" if answers.flat.model.spreads else f"element_at(${name}, walk)"
    return f"reduce({_ENDS}, 0e0, lambda total, walk: total + {answers.in_units(vote)}, lambda total: total)"


def _let(name: str, value: str, body: str) -> str:
    """Works the value out once. Were it a column, the planner might move it into the loop."""
    return f"element_at(list_transform([{value}], lambda {name}: {body}), 1)"
