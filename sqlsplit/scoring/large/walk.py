"""The large scorer for engines that join well: each pair of a row and a tree joins its way down, a level at a time."""

from collections.abc import Sequence

from sqlglot import exp

from sqlsplit.backends import Dialect
from sqlsplit.backends.constants import Columns, Constants
from sqlsplit.backends.widening import ROW, Layers
from sqlsplit.scoring.conditions import value_of
from sqlsplit.scoring.large.flat import EVERY_FLAG, Flat, Level
from sqlsplit.scoring.large.leaves import Answers, answers_of
from sqlsplit.scoring.output import Output
from sqlsplit.sql import Expr, Steps, bisect_case, chain, commas, constant, sql


def walk_query(
    flat: Flat, table: Expr, outputs: Sequence[Output], dialect: Dialect, layers: Layers, counts_if: str
) -> Expr:
    """As `score`."""
    model, walk = flat.model, _Walk(flat, dialect, counts_if)
    inputs, recurses = flat.places.columns(dialect), len(flat.levels) > dialect.most_joins
    walked = walk.recursive() if recurses else walk.unrolled()

    answers = answers_of(flat, tuple(outputs))
    answered = walk.answered(answers)
    *helpers, added = [answers.read(), *layers]
    layered = {
        f"sqlsplit_layer{n + 1}": f"SELECT source.*, $layer{n} FROM sqlsplit_layer{n} AS source {dialect.fence}"
        for n in range(len(helpers))
    }

    steps = {
        "sqlsplit_source": "SELECT * FROM $table AS source",
        "sqlsplit_numbered": dialect.numbered_rows,
        "sqlsplit_inputs": f"SELECT {ROW}, $inputs FROM $numbered AS source",
        **walked,
        "sqlsplit_layer0": answered,
        **layered,
        "sqlsplit_scored": f"SELECT * FROM sqlsplit_layer{len(helpers)}",
    }
    return sql(
        chain(steps, dialect.scored_rows).replace("WITH", "WITH RECURSIVE" if recurses else "WITH", 1),
        table=table,
        features=[value_of(model.features[index].base, dialect) for index in model.tested] or [constant(0.0)],
        numbered=flat.places.with_long_lists(exp.to_table("sqlsplit_numbered"), dialect),
        unnumbered=flat.places.with_long_lists(exp.to_table("sqlsplit_source"), dialect),
        inputs=inputs,
        input_names=[exp.column(column.alias) for column in inputs],
        inputs_match=exp.NullSafeEQ(
            this=exp.Tuple(expressions=[exp.column(column.alias) for column in inputs]),
            expression=exp.Tuple(expressions=[column.this.copy() for column in inputs]),
        ),
        added=added,
        **{f"layer{n}": layer for n, layer in enumerate(helpers)},
        **walk.tables,
    )


class _Walk:
    """Steps that lead to `sqlsplit_ends`: each walk's `ROW`, the `node` that it reached, and its `share` of the row."""

    def __init__(self, flat: Flat, dialect: Dialect, counts_if: str) -> None:
        self._flat = flat
        self._dialect = dialect
        self._counted = f"JOIN sqlsplit_numbered AS source USING ({ROW}) WHERE {counts_if}" if counts_if else ""
        self.tables: dict[str, Expr] = {}

    def unrolled(self) -> Steps:
        """A join for each level, through which the rows stream with their inputs in lists."""
        flat = self._flat
        lists, number, flag = self._lists()
        carried = commas([ROW, *lists, *(f"walk.sqlsplit_value{place}" for place in sorted(flat.places.typed))])
        listed = commas(f"[{commas(items)}] AS {name}" for name, items in lists.items())
        rows = f"(SELECT *, {listed} FROM sqlsplit_inputs)"
        # Unlike a listed table, a range tells the planner its size, which keeps the walks on the streaming side.
        steps = {"sqlsplit_level0": self._start(carried, rows, f"range({len(flat.model.trees)}) AS trees (tree)")}
        spares, leaf = [level.nodes[0] for level in flat.levels], "0"
        for depth, (level, spare, next_spare) in enumerate(zip(flat.levels, spares, [*spares[1:], 0], strict=True)):
            # A walk that ends keeps its leaf apart, and goes on from one level's spare to the next.
            more = [
                f"CASE WHEN jump = 0 THEN {next_spare} ELSE node + jump END AS child",
                f"CASE WHEN jump = 0 AND node > {spare} THEN node ELSE 0 END AS leaf",
            ]
            if next(iter(flat.leaves)) < spare + len(level.nodes):  # Some walk may have ended by now.
                leaf = "tests.leaf" if leaf == "0" else "walk.leaf | tests.leaf"
            tables, moved, join = self._step(level, str(depth), more, number, flag)
            steps |= tables
            steps[f"sqlsplit_level{depth + 1}"] = f"""
                SELECT {carried}, {moved}, {leaf} AS leaf FROM sqlsplit_level{depth} AS walk
                JOIN sqlsplit_tests{depth} AS tests ON tests.node = walk.node {join}"""
        share = ", share" * flat.model.spreads
        return steps | {"sqlsplit_ends": f"SELECT {ROW}, node | leaf AS node{share} FROM {list(steps)[-1]}"}

    def _lists(self) -> tuple[dict[str, list[str]], str, str]:
        """A row's inputs as named lists, and how a test reads its number and its flag there."""
        flat = self._flat
        numbers, flags = flat.places.each("number"), flat.places.each("flag")
        if not any(level.reads_flags for level in flat.levels):
            return {"sqlsplit_numbers": numbers}, "sqlsplit_numbers[place]", ""
        if len(flat.model.trees) == 1:
            lists = {"sqlsplit_numbers": numbers, "sqlsplit_flags": flags}
            return lists, "sqlsplit_numbers[place]", "sqlsplit_flags[place]"
        # Pairs take longer to build, but one look-up reads both.
        pairs = [f"{{'number': {number}, 'flag': {flag}}}" for number, flag in zip(numbers, flags, strict=True)]
        return {"sqlsplit_pairs": pairs}, "sqlsplit_pairs[place].number", "sqlsplit_pairs[place].flag"

    def recursive(self) -> Steps:
        model = self._flat.model
        trees = self._table("trees", {"tree": Constants("INT", range(len(model.trees)))})
        numbers, flags = self._flat.places.each("number"), self._flat.places.each("flag")
        places = [str(place) for place in range(1, len(numbers))]
        number, flag = bisect_case("place", places, numbers), bisect_case("place", places, flags)
        steps, moved, join = self._step(self._flat.all_levels, "", ["node + jump AS child"], number, flag)
        # Snowflake wants the columns of a recursive table named.
        steps[f"sqlsplit_walk ({ROW}, node{', share' * model.spreads})"] = f"""
            {self._start(ROW, "sqlsplit_inputs", f"{trees} AS trees")}
            UNION ALL
            SELECT walk.{ROW}, {moved} FROM sqlsplit_walk AS walk
            JOIN sqlsplit_tests AS tests ON tests.node = walk.node AND jump <> 0
            JOIN sqlsplit_inputs AS inputs ON inputs.{ROW} = walk.{ROW} {join}"""
        return steps | {"sqlsplit_ends": "SELECT * FROM sqlsplit_walk"}

    def answered(self, answers: Answers) -> str:
        """A query for each `ROW` and its sums."""
        flat, model = self._flat, self._flat.model
        columns = {"node": Constants("INT", list(flat.leaves)), **answers.columns}
        if answers.is_by_class:
            columns["label"] = Constants("INT", [model.adds_to[flat.trees[number - 1]] for number in flat.leaves])
        rows = f"sqlsplit_ends JOIN ({self._by_node('leaves', columns)}) AS leaves USING (node)"
        if answers.is_by_class:
            return self._by_class(rows, answers)
        total = "{}" if model.is_plain else "sum(round(share * {}))" if model.spreads else "sum({})"
        sums = commas(f"{total.format(column)} AS {name}" for name, (column, _) in answers.sums.items())
        return f"SELECT {ROW}, {sums} FROM {rows} {'' if model.is_plain else f'GROUP BY {ROW}'}"

    def _by_class(self, ends: str, answers: Answers) -> str:
        """Each class is summed in a row of its own first, so that a tree's value is not tried on every class."""
        totals = commas(f"sum({column}) AS {column}" for column in answers.columns)
        rows = f"(SELECT {ROW}, label, {totals} FROM {ends} GROUP BY {ROW}, label) AS by_class"
        if not self._dialect.picks_from_lists:
            sums = [f"sum(CASE WHEN label = {c} THEN {x} ELSE 0e0 END) AS {n}" for n, (x, c) in answers.sums.items()]
            return f"SELECT {ROW}, {commas(sums)} FROM {rows} GROUP BY {ROW}"
        places = {label: place for place, label in enumerate(sorted(set(self._flat.model.adds_to)), 1)}
        lists = commas(f"list({column} ORDER BY label ASC) AS {column}" for column in answers.columns)
        sums = [f"{f'{x}[{places[c]}]' if c in places else '0e0'} AS {n}" for n, (x, c) in answers.sums.items()]
        return f"SELECT {ROW}, {commas(sums)} FROM (SELECT {ROW}, {lists} FROM {rows} GROUP BY {ROW}) AS listed"

    def _start(self, carried: str, rows: str, trees: str) -> str:
        share = ", CAST(1 AS DOUBLE) AS share" * self._flat.model.spreads
        start = f"SELECT {carried}, CAST(tree + 1 AS INT) AS node{share}"
        return f"{start} FROM {rows} AS walk CROSS JOIN {trees} {self._counted}"

    def _step(self, level: Level, suffix: str, more: Sequence[str], number: str, flag: str) -> tuple[Steps, str, str]:
        """The level's tables, the columns of a walk after it, and the join that finds its branches.

        The tests get `more` columns, among which is their first `child`.
        """
        places, columns, steps = self._flat.places, level.test_columns, {}
        more = [*more, *(f"{places.typed_cut(p, f'text{p}', self._dialect)} AS cut{p}" for p in level.typed)]
        node, share, join = f"child + {level.side(number, flag)}", "share", ""
        if level.forks:
            columns = {**columns, "fork": level.fork_column}
            more.append("CASE WHEN fork = 0 THEN 0 ELSE node END AS parent")
            branches = self._table(f"branches{suffix}", level.branch_columns)
            steps[f"sqlsplit_branches{suffix}"] = f"SELECT * FROM {branches} AS listed"
            # The mask lets every walk find a branch. DuckDB would pass on the others apart, in ever smaller batches.
            join = f"""
                LEFT JOIN sqlsplit_branches{suffix} AS branches
                ON branches.parent = tests.parent AND branches.flag = ({flag} & fork)"""
            found = "coalesce({}, {})" if EVERY_FLAG in level.forks.values() else "{}"
            node, share = f"{node} + {found.format('further', 0)}", f"share * {found.format('portion', 1)}"
        steps[f"sqlsplit_tests{suffix}"] = self._by_node(f"tests{suffix}", columns, more)
        return steps, f"{node} AS node" + f", {share} AS share" * self._flat.model.spreads, join

    def _by_node(self, name: str, columns: Columns, more: Sequence[str] = ()) -> str:
        """A query for a table that is joined to by its `node`, in the order of those."""
        # The remainder changes no node. It tells the planner their range, so that it can look them up in an array.
        values = columns["node"].values
        first, last = (int(next((n for n in each if n is not None), 0)) for each in (values, reversed(values)))
        node = f"{first} + (node - {first}) % {last - first + 1} AS node"
        node = node if self._dialect.most_joins else "node"  # SQLite makes no index on an expression.
        kept = commas([node, *(column for column in columns if column != "node"), *more])
        return f"SELECT {kept} FROM {self._table(name, columns)} AS listed"

    def _table(self, name: str, columns: Columns) -> str:
        self.tables[name] = self._dialect.table(columns)
        return f"${name}"
