"""A large model as tables of tests, branches and leaves, and the formula that leads a row through them.

Nodes are numbered from 1, level by level across all trees, and siblings follow each other. A row gives each feature
a number, which is its ordered value, and a flag, which says that the value is missing or which category it is. The row
jumps to a node's first child, and goes one further if its number is above the cut or its flag is in the bit mask.

Any other way is a branch, which is looked up by node and flag: a third child, categories too many for a mask, and the
parts into which a missing value is spread.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from sqlglot import exp

from sqlsplit.backends import Dialect
from sqlsplit.backends.constants import Columns, Constants, of_rows
from sqlsplit.backends.widening import joined
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.scoring.bits import BITS, category_codes, code_of
from sqlsplit.scoring.conditions import is_missing, value_of
from sqlsplit.sql import Expr, cast, named, sql

MISSING = 1
"""The flag of a missing value. That of an ordered value or an unseen category is 0."""


class Test(NamedTuple):
    node: int | None
    """None where a rule abstains. As that matches no join, the walks that get there are dropped."""
    jump: int = 0
    """How far off the first child is. A leaf jumps to itself."""
    place: int = 1
    """Which of the row's numbers and flags it reads, from 1."""
    cut: float | str = math.inf
    """Text is a value of the feature's own type."""
    mask: int = 0


@dataclass
class Level:
    tests: list[Test] = field(default_factory=list)
    branches: list[tuple[int, int, int, float]] = field(default_factory=list)

    @cached_property
    def test_columns(self) -> Columns:
        """Thresholds that a double cannot hold get a column `text<place>` for each feature."""
        columns = dict(of_rows(dict.fromkeys(Test._fields, "INT") | {"place": "BIGINT", "mask": "BIGINT"}, self.tests))
        columns["cut"] = Constants("DOUBLE", [math.inf if isinstance(t.cut, str) else t.cut for t in self.tests])
        for place in self.typed:
            texts = [t.cut if t.place == place and isinstance(t.cut, str) else None for t in self.tests]
            columns[f"text{place}"] = Constants("TEXT", texts)
        return columns

    @cached_property
    def branch_columns(self) -> Columns:
        return of_rows({"parent": "INT", "flag": "BIGINT", "further": "INT", "portion": "DOUBLE"}, self.branches)

    @cached_property
    def typed(self) -> list[int]:
        return sorted({test.place for test in self.tests if isinstance(test.cut, str)})

    def next_node(self, node: str, number: str, flag: str, read: Callable[[str], str] = str) -> str:
        """Where a test leads, before any branch leads further. `read` gives its columns."""
        tests = [f"{number} > {read('cut')}", f"({flag} & {read('mask')}) <> 0"]
        tests += [f"coalesce(sqlsplit_value{place} > {read(f'cut{place}')}, false)" for place in self.typed]
        return f"{node} + {read('jump')} + CAST({' OR '.join(tests)} AS INT)"


class Flat:
    def __init__(self, model: Ensemble) -> None:
        self.model = model
        self.places = {index: place for place, index in enumerate(model.tested, 1)}
        self.leaves: dict[int, Node] = {}
        self.votes = list(model.votes)
        """For each node, that of its tree."""
        self.levels: list[Level] = []
        """Without the last, unless that holds the roots: no walk goes on from there."""
        self._flags = {
            index: {name: 1 << code if len(codes) <= BITS else 2 * code for name, code in codes.items()}
            for index, codes in category_codes(model).items()
        }
        self._joined = {index: flags for index, flags in self._flags.items() if len(flags) > BITS} | {
            index: {name: rank for rank, name in enumerate(model.features[index].base.categories, 1)}
            for index in model.tested
            if model.features[index].is_rank
        }
        """What is looked up by a join: flags that are too many for a bit mask, and ranks."""
        self._queue, done = list(model.trees), 0
        while waiting := self._queue[done:]:
            # Each level starts with a spare leaf. Walks that have ended join to it, as an outer join would be slower.
            self.levels.append(level := Level([Test(done)]))
            level.tests += [self._test(number, node, level) for number, node in enumerate(waiting, done + 1)]
            done += len(waiting)
        self.levels = self.levels[:-1] or self.levels

    @cached_property
    def all_levels(self) -> Level:
        tests = [test for level in self.levels for test in level.tests[1:]]
        return Level(tests, [branch for level in self.levels for branch in level.branches])

    def _test(self, number: int, node: Node, level: Level) -> Test:
        if not (split := node.split):
            if self.model.kind == "rules" and node.is_empty:
                return Test(None)
            self.leaves[number] = node
            return Test(number)
        below = node.children
        if split.groups:  # An unseen category has no flag, so the node that answers for it comes first.
            unseen = node.as_leaf() if self.model.keeps_unseen(split) else below[node.default_branch]
            below = [unseen, *(child for child in below if child is not unseen)]
        jump, further = len(self._queue) + 1 - number, {child: offset for offset, child in enumerate(below)}
        self._queue += below
        self.votes += [self.votes[number - 1]] * len(below)

        flags, mask = self._flags.get(split.feature, {}), 0
        missing = None if self.model.spreads else node.missing_branch
        for branch, child in enumerate(node.children):
            group = split.groups[branch] if branch < len(split.groups) else ()
            if self.model.spreads and child.weight:
                level.branches.append((number, MISSING, further[child], child.weight / node.weight))
            if further[child]:
                taken_by = [*map(flags.__getitem__, group), *[MISSING] * (branch == missing)]
                if further[child] == 1 and len(flags) <= BITS:
                    mask = sum(taken_by)
                else:
                    level.branches += [(number, flag, further[child], 1) for flag in taken_by]
        cut = math.inf if split.threshold is None else split.threshold
        cut = self.model.features[split.feature].spelt(cut) if isinstance(cut, str) else cut
        return Test(number, jump, self.places[split.feature], cut, mask)

    def with_flags(self, table: Expr, dialect: Dialect) -> Expr:
        """The table, joined to the long lists of categories."""
        for index, flags in self._joined.items():
            feature, name = self.model.features[index].base, exp.column("name")
            pairs = [(feature.spelt(category), flag) for category, flag in flags.items()]
            # An engine with coarser types may take two categories for one, which must not double a row.
            listed = sql(
                f"""SELECT $name AS sqlsplit_category{index}, min(flag) AS sqlsplit_joined{index}
                FROM $listed AS listed GROUP BY 1""",
                name=dialect.exact_text(name) if feature.family == "text" else cast(name, feature.type),
                listed=dialect.table(of_rows({"name": "TEXT", "flag": "BIGINT"}, pairs)),
            )
            on = sql(f"sqlsplit_category{index} = $value", value=value_of(feature, dialect, list(flags)))
            table = joined(table, listed, f"sqlsplit_flags{index}", on, "LEFT")
        return table

    def inputs(self, dialect: Dialect) -> list[Expr]:
        """The named columns that a walk reads of a row of `with_flags`. Numbers and flags are never NULL."""
        inputs, codes = [], category_codes(self.model)
        for index, place in self.places.items():
            feature, number, flag = self.model.features[index], "0e0", "0"
            if feature.derived and feature.is_rank:
                value = sql(f"coalesce(sqlsplit_joined{index}, {feature.derived.unlisted})").copy()
            else:
                value = value_of(feature, dialect)
            parts = {"missing": is_missing(feature, dialect), "value": value}
            if len(codes.get(index, ())) > BITS:
                flag = f"coalesce(sqlsplit_joined{index}, 0)"
            elif index in codes:
                parts["code"] = code_of(self.model, index, codes[index], dialect)
                flag = "coalesce(CAST(1 AS BIGINT) << $code, 0)"
            elif feature.is_number:
                parts["lowest"] = dialect.number(-math.inf)
                number = "CASE WHEN $missing THEN $lowest ELSE CAST($value AS DOUBLE) END"
            flag = f"CAST(CAST($missing AS INT) + {flag} AS BIGINT)"
            inputs.append(named(sql(number, **parts), f"sqlsplit_number{place}"))
            inputs.append(named(sql(flag, **parts), f"sqlsplit_flag{place}"))
            if place in self.all_levels.typed:
                inputs.append(named(sql("CASE WHEN NOT $missing THEN $value END", **parts), f"sqlsplit_value{place}"))
        return inputs or [sql("0e0 AS sqlsplit_number1").copy(), sql("0 AS sqlsplit_flag1").copy()]

    def input_names(self, kind: str) -> list[str]:
        """Those of the numbers, or of the flags."""
        return [f"sqlsplit_{kind}{place}" for place in self.places.values() or [1]]

    def typed_cut(self, place: int, text: str, dialect: Dialect) -> str:
        return dialect.in_order(text, self.model.features[self.model.tested[place - 1]].type)


flat_of = lru_cache(maxsize=2)(Flat)
"""A model is often asked about one batch of rows after another."""
