"""A large model as tables of tests, branches and leaves, and the formula that leads a row through them.

Nodes are numbered from 1, level by level across all trees, and siblings follow each other. A row gives each feature
a number, which is its ordered value, and a flag, which says that the value is missing or which category it is. The row
jumps to a node's first child, and goes one further if its number is above the cut or its flag is in the bit mask.

Any other way is a branch, which is looked up by node and flag: a third child, categories too many for a mask, and the
parts into which a missing value is spread.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from sqlglot import exp

from sqlsplit.backends import Dialect
from sqlsplit.backends.constants import Columns, Constants, of_rows
from sqlsplit.backends.widening import joined
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node, Split
from sqlsplit.scoring.bits import BITS, code_of
from sqlsplit.scoring.conditions import is_missing, value_of
from sqlsplit.sql import Expr, cast, double, named, sql

MISSING = 1
"""The flag of a missing value. That of an ordered value or an unseen category is 0."""


_HIGH = 1e308
_MISSING_HIGH = f"CASE WHEN {{flag}} = {MISSING} THEN {double(_HIGH)} ELSE {{number}} END"
_TEST = {"node": "INT", "jump": "INT", "place": "BIGINT", "cut": "DOUBLE", "mask": "BIGINT"}

Test = tuple[int | None, int, int, float, int]
"""Its `node`, how far off the first child is, which of the row's numbers and flags it reads, the cut and the mask.

A leaf jumps to itself. Where a rule abstains the node is None, so that no join matches and the walk is dropped.
"""

Branch = tuple[int, int, int, float]
"""Its node, the flag that takes it, how many nodes further it leads, and the portion of the row that goes there."""


@dataclass
class Level:
    tests: list[Test] = field(default_factory=list)
    branches: list[Branch] = field(default_factory=list)
    texts: dict[int | None, tuple[int, str]] = field(default_factory=dict)
    """By node, the place and the threshold of each test whose threshold a double cannot hold."""

    @cached_property
    def test_columns(self) -> Columns:
        """Each feature with such thresholds gets a column `text<place>`."""
        columns = dict(of_rows(_TEST, self.tests))
        for place in self.typed:
            own = {node: text for node, (at, text) in self.texts.items() if at == place}
            columns[f"text{place}"] = Constants("TEXT", [own.get(node) for node, *_ in self.tests])
        return columns

    @cached_property
    def branch_columns(self) -> Columns:
        return of_rows({"parent": "INT", "flag": "BIGINT", "further": "INT", "portion": "DOUBLE"}, self.branches)

    @cached_property
    def typed(self) -> list[int]:
        return sorted({place for place, _ in self.texts.values()})

    @cached_property
    def has_masks(self) -> bool:
        return any(self.test_columns["mask"].values)

    def next_node(self, node: str, number: str, flag: str, read: Callable[[str], str] = str) -> str:
        """Where a test leads, before any branch leads further. `read` gives its columns."""
        return f"{node} + {read('jump')} + {self.side(number, flag, read)}"

    def side(self, number: str, flag: str, read: Callable[[str], str] = str) -> str:
        """0 for a test's first child, and 1 for its second."""
        tests = [f"{number} > {read('cut')}", *[f"({flag} & {read('mask')}) <> 0"] * self.has_masks]
        tests += [f"coalesce(sqlsplit_value{place} > {read(f'cut{place}')}, false)" for place in self.typed]
        return f"CAST({' OR '.join(tests)} AS INT)"


class Flat:
    def __init__(self, model: Ensemble) -> None:
        self.model = model
        self.places = {index: place for place, index in enumerate(model.tested, 1)}
        self._blank = len(self.places) + 1
        """The place that a leaf reads, where every row has the number 0 and no flag."""
        self._variants: dict[tuple[int, str], int] = {}
        """Further places, each by the place that it is made from and a pattern for its number."""
        self.leaves: dict[int, Node] = {}
        self.trees = list(range(len(model.trees)))
        """For each node, the number of its tree."""
        self._stops: dict[Node, Node] = {}
        """For each leaf that was added for unseen categories, the node that answers for them."""
        self.levels: list[Level] = []
        """Without the last, unless that holds the roots: no walk goes on from there."""
        self._flags = {
            index: {name: 1 << code if len(codes) <= BITS else 2 * code for name, code in codes.items()}
            for index, codes in model.category_codes.items()
        }
        self._joined = {index: flags for index, flags in self._flags.items() if len(flags) > BITS} | {
            index: {name: rank for rank, name in enumerate(model.features[index].base.categories, 1)}
            for index in model.tested
            if model.features[index].is_rank and len(model.features[index].base.categories) > BITS
        }
        """What is looked up by a join: flags that are too many for a bit mask, and as many ranks."""
        self._queue, done = list(model.trees), 0
        while waiting := self._queue[done:]:
            # Each level starts with a spare leaf. Walks that have ended join to it, as an outer join would be slower.
            self.levels.append(level := Level([(done, 0, self._blank, 0, 0)]))
            level.tests += [
                self._test(number, node, node.split, level) if node.split else self._leaf(number, node)
                for number, node in enumerate(waiting, done + 1)
            ]
            done += len(waiting)
        self.levels = self.levels[:-1] or self.levels

    @cached_property
    def all_levels(self) -> Level:
        return Level(
            [test for level in self.levels for test in level.tests[1:]],
            [branch for level in self.levels for branch in level.branches],
            {node: text for level in self.levels for node, text in level.texts.items()},
        )

    @cached_property
    def typed(self) -> list[int]:
        """The places of the features that have thresholds which a double cannot hold."""
        return sorted({place for level in self.levels for place in level.typed})

    def _leaf(self, number: int, node: Node) -> Test:
        if self.model.kind == "rules" and node.is_empty:
            return None, 0, self._blank, 0, 0
        self.leaves[number] = self._stops.get(node, node)
        return number, 0, self._blank, 0, 0

    def _test(self, number: int, node: Node, split: Split, level: Level) -> Test:
        model, below, place = self.model, node.children, self.places[split.feature]
        flags, missing = self._flags.get(split.feature, {}), None if model.spreads else node.missing_branch
        cut, mask, first = split.threshold, 0, 0
        if split.groups:  # An unseen category has no flag, so the node that answers for it comes first.
            if model.keeps_unseen(split):
                below, first = [node.as_leaf(), *below], -1
                self._stops[below[0]] = node
            else:
                first = node.default_branch
                below = below[first:] + below[:first]
        jump = len(self._queue) + 1 - number
        self._queue += below
        self.trees += [self.trees[number - 1]] * len(below)

        if len(flags) <= BITS:
            second = (first + 1) % len(below)
            mask = MISSING * (second == missing)
            if second < len(split.groups):
                mask += sum(map(flags.__getitem__, split.groups[second]))
        if len(below) > 2 or len(flags) > BITS or model.spreads:
            level.branches += self._branches(number, node, split, first, len(below))

        if split.groups:
            return number, jump, place, 0, mask
        if isinstance(cut, str):
            level.texts[number] = place, model.features[split.feature].spelt(cut)
            return number, jump, place, math.inf, mask
        # A number of its own for missing values spares the mask, and so a third of the work if no test has one.
        if cut is None:
            return number, jump, self._variant(place, "CAST({flag} AS DOUBLE)") if mask else self._blank, 0, 0
        if mask and cut < _HIGH:
            return number, jump, self._variant(place, _MISSING_HIGH), cut, 0
        return number, jump, place, cut, mask

    def _variant(self, place: int, number: str) -> int:
        return self._variants.setdefault((place, number), self._blank + len(self._variants) + 1)

    def _branches(self, number: int, node: Node, split: Split, first: int, width: int) -> Iterator[Branch]:
        """The ways from the node that its mask does not hold. The branch `first` leads to the first of its nodes."""
        flags, missing = self._flags.get(split.feature, {}), None if self.model.spreads else node.missing_branch
        weight = node.weight
        for branch, child in enumerate(node.children):
            further = (branch - first) % width
            if self.model.spreads and child.weight:
                yield number, MISSING, further, child.weight / weight
            if further > (len(flags) <= BITS):
                for name in split.groups[branch] if branch < len(split.groups) else ():
                    yield number, flags[name], further, 1
                if branch == missing:
                    yield number, MISSING, further, 1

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
        inputs, codes = [], self.model.category_codes
        for index, place in self.places.items():
            feature, number, flag = self.model.features[index], "0e0", "0"
            if feature.derived and feature.is_rank and index in self._joined:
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
            if place in self.typed:
                inputs.append(named(sql("CASE WHEN NOT $missing THEN $value END", **parts), f"sqlsplit_value{place}"))
        blanks = {"number": "0e0", "flag": "CAST(0 AS BIGINT)"}
        return inputs + [named(sql(zero).copy(), f"sqlsplit_{kind}{self._blank}") for kind, zero in blanks.items()]

    def input_names(self, kind: str) -> list[str]:
        """The `number` or the `flag` at each place, in terms of the inputs."""
        own = [{each: f"sqlsplit_{each}{place}" for each in ("number", "flag")} for place in range(1, self._blank + 1)]
        varied = [own[place - 1] | {"number": number.format(**own[place - 1])} for place, number in self._variants]
        return [names[kind] for names in own + varied]

    def typed_cut(self, place: int, text: str, dialect: Dialect) -> str:
        return dialect.in_order(text, self.model.features[self.model.tested[place - 1]].type)


flat_of = lru_cache(maxsize=2)(Flat)
"""A model is often asked about one batch of rows after another."""
