"""Large models as tables of nodes, which each pair of a row and a tree walks by joins, a level at a time."""

from sqlsplit.backends import Dialect, constants, widening
from sqlsplit.backends.constants import Constants
from sqlsplit.backends.widening import ROW, Layers
from sqlsplit.scoring.flat import Flat
from sqlsplit.scoring.fold import fold_query
from sqlsplit.scoring.step import Answers, by_place, inputs_of, move, typed_cuts
from sqlsplit.sql import Expr, Steps, bisect_case, commas, sql


def walk_query(answers: Answers, table: Expr, layers: Layers, dialect: Dialect, counts_if: str = "") -> Expr:
    """The table's columns and the last of the layers, which may read the answers by their names.

    `counts_if` is a condition on the `source` row and the number of a `tree`. A row for which none counts is left out.
    """
    flat = answers.flat
    way = dialect.way_to_follow(len(flat.moving_levels))
    if way == "fold":
        return fold_query(answers, table, layers, dialect, counts_if)
    walk = _Walk(flat, dialect, counts_if)
    steps = walk.unrolled() if way == "joins" else walk.recursive()
    steps |= {
        "sqlsplit_answered": _answered(answers, list(steps)[-1]),
        "sqlsplit_scored": "SELECT * FROM $scored AS scored",
    }
    query = widening.by_number(
        table,
        inputs_of(flat, dialect),
        steps,
        [column.alias for column in layers[-1]],
        dialect,
        answers=dialect.table({"node": Constants("INT", list(flat.ends)), **answers.columns}),
        scored=widening.stacked(sql("SELECT * FROM sqlsplit_answered").copy(), layers),
        **walk.tables,
    )
    query.args["with_"].set("recursive", way == "recursion")
    return query


def _answered(answers: Answers, ends: str) -> str:
    names, listed = list(answers.columns), "$answers"
    if answers.unit is None:
        return f"SELECT {commas([ROW, *names])} FROM {ends} JOIN {listed} AS answers USING (node)"
    if answers.flat.model.spreads:
        sums = [f"sum({answers.in_units(f'share * {name}')}) AS {name}" for name in names]
    else:
        listed = (
            f"(SELECT node, {commas(f'{answers.in_units(name)} AS {name}' for name in names)} FROM {listed} AS listed)"
        )
        sums = [f"sum({name}) AS {name}" for name in names]
    return f"SELECT {commas([ROW, *sums])} FROM {ends} JOIN {listed} AS answers USING (node) GROUP BY {ROW}"


class _Walk:
    """Steps whose last holds the `node` at which each walk ends, its `ROW`, and the `share` of the row that it has."""

    def __init__(self, flat: Flat, dialect: Dialect, counts_if: str) -> None:
        self._flat = flat
        self._dialect = dialect
        self._counted = f"JOIN sqlsplit_numbered AS source USING ({ROW}) WHERE {counts_if}" if counts_if else ""
        self._listed: Steps = {}
        self.tables: dict[str, Expr] = {}

    def unrolled(self) -> Steps:
        flat = self._flat
        pairs = zip(by_place(flat, "number"), by_place(flat, "flag"), strict=True)
        inputs = commas(f"{{'number': {number}, 'flag': {flag}}}" for number, flag in pairs)
        typed = [f"sqlsplit_value{index}" for index in flat.typed]
        carried = commas([ROW, "sqlsplit_list", *(f"walk.{name}" for name in typed)])
        # Unlike a listed table, a range tells the planner its size, which keeps the walks on the streaming side.
        steps = {
            "sqlsplit_level0": self._start(
                carried,
                f"(SELECT *, [{inputs}] AS sqlsplit_list FROM sqlsplit_inputs)",
                f"range({len(flat.levels[0])}) AS trees (tree)",
            )
        }
        for depth, (level, columns) in enumerate(zip(flat.levels, flat.columns_by_level, strict=False)):
            moved, join = self._move(
                columns, "sqlsplit_list[place].number", "sqlsplit_list[place].flag", f"detours{depth}"
            )
            at = f"greatest(walk.node, {level.start})" if next(iter(flat.ends)) < level.start else "walk.node"
            steps[f"sqlsplit_level{depth + 1}"] = f"""
                SELECT {carried}, {moved} FROM sqlsplit_level{depth} AS walk
                JOIN ({self._nodes(f"nodes{depth}", columns)}) AS nodes ON nodes.node = {at} {join}"""
        return self._listed | steps

    def recursive(self) -> Steps:
        flat = self._flat
        trees = self._table("trees", {"tree": Constants("INT", list(range(len(flat.levels[0]))))})
        steps = {"sqlsplit_nodes": self._nodes("nodes", flat.columns)}
        places = [str(place) for place in range(1, len(flat.places) + 2)]
        number, flag = (bisect_case("place", places, by_place(flat, kind)) for kind in ("number", "flag"))
        moved, join = self._move(flat.columns, number, flag, "detours")
        # Snowflake wants the columns of a recursive table named.
        columns = commas([ROW, "node"] + ["share"] * flat.model.spreads)
        steps[f"sqlsplit_walk ({columns})"] = f"""
            {self._start(ROW, "sqlsplit_inputs", f"{trees} AS trees")}
            UNION ALL
            SELECT walk.{ROW}, {moved} FROM sqlsplit_walk AS walk
            JOIN sqlsplit_nodes AS nodes ON nodes.node = walk.node AND jump <> 0
            JOIN sqlsplit_inputs AS inputs ON inputs.{ROW} = walk.{ROW} {join}"""
        return self._listed | steps | {"sqlsplit_ends": "SELECT * FROM sqlsplit_walk"}

    def _start(self, carried: str, rows: str, trees: str) -> str:
        share = ", CAST(1 AS DOUBLE) AS share" if self._flat.model.spreads else ""
        start = f"SELECT {carried}, CAST(tree + 1 AS INT) AS node{share}"
        return f"{start} FROM {rows} AS walk CROSS JOIN {trees} {self._counted}"

    def _move(self, nodes: constants.Columns, number: str, flag: str, detours: str) -> tuple[str, str]:
        """The columns of a walk that change, and the join that they need."""
        flat, join = self._flat, ""
        node = f"walk.node + {move(nodes, number, flag, {index: f'cut{index}' for index in sorted(flat.typed)})}"
        if "detour" in nodes:
            listed = self._table(detours, flat.detours_from(nodes["detour"].values))
            self._listed[f"sqlsplit_{detours}"] = f"SELECT * FROM {listed} AS listed"
            join = f"LEFT JOIN sqlsplit_{detours} AS detours ON origin = detour AND detours.flag = {flag}"
            node += " + coalesce(further, 0)"
        return commas([f"{node} AS node"] + ["share * portion AS share"] * flat.model.spreads), join

    def _nodes(self, name: str, columns: constants.Columns) -> str:
        cuts = [f"{cut} AS cut{index}" for index, cut in typed_cuts(self._flat, self._dialect).items()]
        return f"SELECT {commas(['*', *cuts])} FROM {self._table(name, columns)} AS listed"

    def _table(self, name: str, columns: constants.Columns) -> str:
        self.tables[name] = self._dialect.table(columns)
        return f"${name}"
